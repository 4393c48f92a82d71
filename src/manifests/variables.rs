//! The ConfigMap `cluster-vars`, and what lets the root Kustomization fill its variables in.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::components::ComponentOptions;
use super::patches::Patch;
use crate::error::{Error, Result};
use crate::object::{Object, items};
use crate::settings::{Options, Variable, is_on, listed};
use crate::values::FluxVersion;
use crate::{templates, yaml};

pub const NAME: &str = "cluster-vars";
pub const FILE: &str = "cluster-vars.yaml";

/// From this release on, a label makes Flux apply a changed ConfigMap or Secret at once.
pub const WATCHES_INPUTS: FluxVersion = FluxVersion::new(2, 7, 0);
const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// Reads lines of `KEY=VALUE`, as in an `.env` file. Nothing in a value is expanded or unescaped.
pub fn parse_file(text: &str, origin: &str) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    for (index, line) in text.split(['\n', '\r']).map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let variable = parse_line(line).map_err(|error| error.within(format_args!("{origin}, line {}", index + 1)));
        variables.push(variable?);
    }
    Ok(variables)
}

fn parse_line(line: &str) -> Result<Variable> {
    let assignment = line.strip_prefix("export ").unwrap_or(line).split_once('=');
    let (name, value) = assignment.ok_or_else(|| Error::usage("expected the form `region=eu-1`"))?;
    let value = value.trim();
    let value = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].strip_suffix(quote).ok_or_else(|| {
            Error::usage("the line does not end with the quote that its value starts with")
                .hint("keep each value on one line, and comments on lines of their own")
        })?,
        _ => value,
    };
    Ok(Variable { name: name.trim().parse()?, value: value.to_owned() })
}

/// The ConfigMap, unless there is no variable and nothing refers to it.
pub fn config_map(options: &Options, components: &ComponentOptions) -> Option<Value> {
    let variables: BTreeMap<&str, &str> =
        listed(&options.inputs.var).map(|variable| (&*variable.name, &*variable.value)).collect();
    if variables.is_empty() && !is_on(options.inputs.substitute_vars) {
        return None;
    }
    Some(templates::VARIABLES.fill(&[
        ("name", json!(NAME)),
        ("namespace", json!(*components.namespace)),
        ("watch", json!((components.version >= WATCHES_INPUTS).then_some("Enabled"))),
        ("variables", json!((!variables.is_empty()).then_some(variables))),
    ]))
}

/// The fields that make the root Kustomization substitute. A patch replaces a list, so this one repeats the user's
/// entries, which come last and so win.
pub fn root_fields(root: &Object) -> Value {
    let is_ours = |entry: &Value| entry["kind"] == "ConfigMap" && entry["name"] == NAME;
    let mut sources = items(&root.spec()["postBuild"]["substituteFrom"]).to_vec();
    if !sources.iter().any(is_ours) {
        sources.insert(0, json!({"kind": "ConfigMap", "name": NAME}));
    }
    json!({"postBuild": {"substituteFrom": sources}})
}

/// A patch for a manifest that makes Flux leave its `${…}` alone.
pub fn opt_out() -> Value {
    json!({"metadata": {"annotations": {SUBSTITUTE: "disabled"}}})
}

/// Patches for those of Flux's CRDs whose descriptions hold `${…}`, which substitution would blank or fail on.
pub fn sparing_crds(components: &str) -> Result<Vec<Patch>> {
    let mut patches = Vec::new();
    for document in yaml::split(components).into_iter().filter(|text| text.contains("${") && yaml::is_crd(text)) {
        for crd in super::objects_in(document, "the components")? {
            if crd.annotation(SUBSTITUTE) != Some("disabled") {
                patches.extend(Patch::merging(crd.api_version(), crd.kind(), crd.name(), opt_out()));
            }
        }
    }
    Ok(patches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_as_people_write_env_files() {
        let text = "# the site\n\nregion = eu-1\rexport greeting=\"a # b \"\nprice='$5'\nurl=https://a/?b=c#d\nnone=\n";
        let read: Vec<String> = parse_file(text, "vars").unwrap().iter().map(Variable::to_string).collect();
        assert_eq!(read, ["region=eu-1", "greeting=a # b ", "price=$5", "url=https://a/?b=c#d", "none="]);
    }

    #[test]
    fn a_mistake_is_located_and_its_value_is_not_repeated() {
        for line in ["token: hunter2", "my-token=hunter2", "token=\"hunter2", "token='", "token=\"hunter2\" # note"] {
            let error = parse_file(&format!("a=b\n{line}\n"), "vars").unwrap_err().to_string();
            assert!(error.starts_with("vars, line 2: ") && !error.contains("hunter2"), "{error}");
        }
    }
}
