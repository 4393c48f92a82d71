//! Places in objects, named by a kind and a path, and the `configurations` that add such places to kustomize's own.

use serde::Deserialize;
use serde_json::Value;

/// Selects kinds. An empty part selects any.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct KindSelector {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl KindSelector {
    pub fn selects(&self, api_version: &str, kind: &str) -> bool {
        let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        fits(&self.kind, kind) && {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            fits(&self.group, group) && fits(&self.version, version)
        }
    }
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct FieldSpec {
    #[serde(flatten)]
    pub kinds: KindSelector,
    pub path: String,
    pub create: bool,
}

impl FieldSpec {
    pub fn new(kind: &str, path: String) -> Self {
        Self { kinds: KindSelector { kind: kind.to_owned(), ..Default::default() }, path, create: false }
    }

    pub fn missing(&self) -> Missing {
        if self.create { Missing::Create } else { Missing::Skip }
    }
}

/// The places that hold the names of objects of one kind.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NameReference {
    #[serde(flatten)]
    pub target: KindSelector,
    pub field_specs: Vec<FieldSpec>,
}

/// The places that a build changes beyond kustomize's own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Configuration {
    pub name_prefix: Vec<FieldSpec>,
    pub name_suffix: Vec<FieldSpec>,
    pub namespace: Vec<FieldSpec>,
    pub common_labels: Vec<FieldSpec>,
    pub labels: Vec<FieldSpec>,
    pub template_labels: Vec<FieldSpec>,
    pub common_annotations: Vec<FieldSpec>,
    pub name_reference: Vec<NameReference>,
    pub var_reference: Vec<FieldSpec>,
    pub images: Vec<FieldSpec>,
    pub replicas: Vec<FieldSpec>,
}

impl Configuration {
    pub fn absorb(&mut self, other: Self) {
        add_new(&mut self.name_prefix, other.name_prefix);
        add_new(&mut self.name_suffix, other.name_suffix);
        add_new(&mut self.namespace, other.namespace);
        add_new(&mut self.common_labels, other.common_labels);
        add_new(&mut self.labels, other.labels);
        add_new(&mut self.template_labels, other.template_labels);
        add_new(&mut self.common_annotations, other.common_annotations);
        add_new(&mut self.name_reference, other.name_reference);
        add_new(&mut self.var_reference, other.var_reference);
        add_new(&mut self.images, other.images);
        add_new(&mut self.replicas, other.replicas);
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

/// Where a step makes its change.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    /// False for a plugin, which changes only the places that it lists.
    pub includes_usual: bool,
    pub listed: &'a [FieldSpec],
}

impl<'a> Places<'a> {
    pub fn listed_for(self, api_version: &str, kind: &str) -> Vec<&'a FieldSpec> {
        self.listed.iter().filter(|spec| !spec.path.is_empty() && spec.kinds.selects(api_version, kind)).collect()
    }
}

/// Whether a path is made where it is missing.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Create,
    Skip,
}

/// Calls `change` on each value at a slash-separated path. A list on the way stands for each of its items.
///
/// `\/` is a slash within a key, and a key that ends in `[]` is a list, which is never made.
pub fn visit(value: &mut Value, path: &str, missing: Missing, change: &mut dyn FnMut(&mut Value)) {
    if path.is_empty() {
        return change(value);
    }
    if let Value::Array(items) = value {
        return items.iter_mut().for_each(|item| visit(item, path, missing, change));
    }
    let path = path.trim_start_matches('/');
    let end = path.match_indices('/').map(|(at, _)| at).find(|at| !path[..*at].ends_with('\\'));
    let (step, rest) = end.map_or((path, ""), |end| (&path[..end], &path[end + 1..]));
    let unescaped = step.contains('\\').then(|| step.replace("\\/", "/"));
    let step = unescaped.as_deref().unwrap_or(step);
    if missing == Missing::Create && !step.ends_with("[]") && (value.is_object() || value.is_null()) {
        return visit(&mut value[step], rest, missing, change);
    }
    if let Some(child) = value.get_mut(step.trim_end_matches("[]")).filter(|child| !child.is_null()) {
        visit(child, rest, missing, change);
    }
}
