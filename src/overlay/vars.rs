//! `vars`, the older way to copy a field: `$(NAME)` in arguments, variables and a few other places.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::field_spec::{Missing, visit};
use super::references::pod_spec;
use super::replacements::look_up;
use super::resource::{Identity, as_text};
use super::resources::{Names, Resources};
use crate::error::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Var {
    name: String,
    objref: ObjectReference,
    fieldref: FieldReference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectReference {
    kind: String,
    name: String,
    namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FieldReference {
    field_path: Option<String>,
}

impl Var {
    fn value(&self, resources: &Resources) -> Option<Value> {
        let ObjectReference { kind, name, namespace } = &self.objref;
        let fits = |identity: Identity<'_>| {
            let is_there = namespace.is_none() || identity.namespace == namespace.as_deref();
            is_there && identity.kind == kind && identity.name == name
        };
        let position = *resources.find(Names::Exactly(name), |resource| resource.was_ever(fits)).first()?;
        // An index follows its key here, as in `spec.ports[0].port`.
        static INDEX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[([0-9]+)\]").expect("the pattern is valid"));
        let path = INDEX.replace_all(self.fieldref.field_path.as_deref().unwrap_or("metadata.name"), ".$1");
        look_up(&resources.get(position)?.object.json, &path).cloned()
    }
}

pub fn expand_all(resources: &mut Resources) -> Result<()> {
    let mut values = BTreeMap::new();
    for var in &resources.vars {
        let invalid = |cause: &str, hint: &str| Error::new(format!("the var `{}` {cause}", var.name)).hint(hint);
        let value =
            var.value(resources).ok_or_else(|| invalid("leads nowhere", "check its `objref` and `fieldref`"))?;
        if values.insert(var.name.clone(), value).is_some() {
            return Err(invalid("is declared twice", "keep one of the two"));
        }
    }
    if values.is_empty() {
        return Ok(());
    }
    let configured = std::mem::take(&mut resources.configuration.var_reference);
    resources.change_all(|resource| {
        let object = &mut resource.object;
        let mut paths = usual_places(object.kind());
        for spec in configured.iter().filter(|spec| spec.kinds.selects(object.api_version(), object.kind())) {
            if !paths.contains(&spec.path) {
                paths.push(spec.path.clone());
            }
        }
        for path in paths {
            visit(&mut object.json, &path, Missing::Skip, &mut |found| match found {
                Value::Array(items) => items.iter_mut().for_each(|item| expand(item, &values)),
                Value::Object(fields) => fields.values_mut().for_each(|field| expand(field, &values)),
                scalar => expand(scalar, &values),
            });
        }
    });
    Ok(())
}

fn usual_places(kind: &str) -> Vec<String> {
    let (has_pods, others) = match kind {
        "Deployment" => (true, "spec/template/spec/volumes/nfs/server spec/template/metadata/annotations"),
        "DaemonSet" | "Job" | "ReplicaSet" => (true, "spec/template/spec/volumes/nfs/server"),
        "Pod" => (true, "spec/volumes/nfs/server"),
        "StatefulSet" => (true, "spec/volumeClaimTemplates/spec/nfs/server"),
        "CronJob" => (true, ""),
        "Ingress" => (false, "spec/rules/host spec/tls/hosts spec/tls/secretName"),
        "Service" => (false, "spec/ports/port spec/ports/targetPort"),
        "PersistentVolume" => (false, "spec/nfs/server"),
        _ => (false, ""),
    };
    let others = others.split_whitespace().chain(["metadata/labels", "metadata/annotations"]);
    let mut paths: Vec<String> = others.map(String::from).collect();
    if has_pods {
        for list in ["containers", "initContainers"] {
            let fields = ["args", "command", "env/value", "volumeMounts/mountPath"];
            paths.extend(fields.map(|field| format!("{}/{list}/{field}", pod_spec(kind))));
        }
    }
    paths
}

/// A string that is nothing but a var takes on the var's type.
fn expand(field: &mut Value, values: &BTreeMap<String, Value>) {
    static USE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\$|\$\(([^)]*)\)").expect("the pattern is valid"));
    let Some(text) = field.as_str() else { return };
    let scalar = |name: &str| values.get(name).filter(|value| !value.is_object() && !value.is_array());
    let replaced = |found: &Captures<'_>| match found.get(1) {
        Some(name) => scalar(name.as_str()).map_or_else(|| found[0].to_owned(), as_text),
        None => "$".to_owned(),
    };
    *field = match text.strip_prefix("$(").and_then(|rest| scalar(rest.strip_suffix(')')?)) {
        Some(value) => value.clone(),
        None => USE.replace_all(text, replaced).into_owned().into(),
    };
}
