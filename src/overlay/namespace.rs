//! Renames objects and moves them to a namespace.

use serde::Deserialize;
use serde_json::Value;

use super::field_spec::{Missing, Places, visit};
use super::resource::{Resource, as_text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Move {
    pub namespace: String,
    pub unset_only: bool,
    pub set_role_binding_subjects: Subjects,
}

/// Which subjects of a binding move along.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subjects {
    /// Those named `default`.
    #[default]
    DefaultOnly,
    AllServiceAccounts,
    None,
}

impl Move {
    pub fn apply(&self, resource: &mut Resource, places: Places<'_>) {
        resource.remember_identity();
        let is_namespaced = resource.current().namespace.is_some();
        let object = &mut resource.object;
        let mut paths = Vec::from_iter(is_namespaced.then_some(("metadata/namespace", Missing::Create)));
        if places.includes_usual {
            paths.extend(match (object.group(), object.kind()) {
                (_, "Namespace") => Some(("metadata/name", Missing::Create)),
                ("apiregistration.k8s.io", "APIService") => Some(("spec/service/namespace", Missing::Create)),
                ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                    Some(("spec/conversion/webhook/clientConfig/service/namespace", Missing::Skip))
                }
                _ => None,
            });
        }
        let is_binding = matches!(object.kind(), "RoleBinding" | "ClusterRoleBinding");
        // Kustomize has rules of its own for these two places, and ignores a configuration that names them.
        let is_reserved = |path: &str| path == "metadata/namespace" || is_binding && path == "subjects/namespace";
        let listed = places.listed_for(object.api_version(), object.kind());
        paths.extend(listed.iter().filter(|spec| !is_reserved(&spec.path)).map(|spec| (&*spec.path, spec.missing())));
        paths.retain(|(path, _)| *path != "metadata/name" || object.api_version() == "v1");

        let mut set = |field: &mut Value| {
            if !self.unset_only || field.is_null() || field == "" {
                *field = self.namespace.as_str().into();
            }
        };
        for (path, missing) in paths {
            visit(&mut object.json, path, missing, &mut set);
        }
        if is_binding {
            let moves = |subject: &&mut Value| match self.set_role_binding_subjects {
                Subjects::DefaultOnly => subject["name"] == "default",
                Subjects::AllServiceAccounts => subject["kind"] == "ServiceAccount",
                Subjects::None => false,
            };
            let subjects = object.json.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten();
            subjects.filter(moves).for_each(|subject| set(&mut subject["namespace"]));
        }
    }
}

#[derive(Clone, Copy)]
pub enum Affix {
    Prefix,
    Suffix,
}

pub fn add_to_name(resource: &mut Resource, affix: Affix, text: &str, places: Places<'_>) {
    let original = resource.original();
    let is_api_service = original.kind == "APIService" && resource.object.group() == "apiregistration.k8s.io";
    if is_api_service || matches!(original.kind, "CustomResourceDefinition" | "Namespace") {
        return;
    }
    let mut paths = Vec::from_iter(places.includes_usual.then_some(("metadata/name", Missing::Skip)));
    for spec in places.listed_for(original.api_version, original.kind) {
        if paths.iter().all(|(path, _)| *path != spec.path) {
            paths.push((&spec.path, spec.missing()));
        }
    }
    for (path, missing) in paths {
        if path == "metadata/name" {
            resource.remember_identity();
            match affix {
                Affix::Prefix => resource.prefixes.push(text.to_owned()),
                Affix::Suffix => resource.suffixes.push(text.to_owned()),
            }
        }
        visit(&mut resource.object.json, path, missing, &mut |name| {
            let old = if name.is_null() { String::new() } else { as_text(name) };
            *name = match affix {
                Affix::Prefix => format!("{text}{old}").into(),
                Affix::Suffix => format!("{old}{text}").into(),
            };
        });
    }
}
