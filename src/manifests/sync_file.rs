//! Writes `gotk-sync.yaml`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::objects_in;
use super::sync::{DEFAULT_INTERVAL, DEFAULT_PERIOD, KUSTOMIZE_API, SOURCE_API, SyncObjects};
use super::sync_source::{ArtifactSource, Wish};
use crate::error::{Error, Result};
use crate::flux::{WrittenKustomization, WrittenSource};
use crate::object::Object;
use crate::settings::SyncRef;
use crate::values::{ClusterPath, DnsLabel, GoDuration, Provider, RepositoryUrl};
use crate::{templates, yaml};

/// The fields of either spec that a new file never takes from the cluster.
const OWN_FIELDS: [&str; 10] = [
    "interval",
    "path",
    "provider",
    "recurseSubmodules",
    "ref",
    "secretRef",
    "sourceRef",
    "sparseCheckout",
    "suspend",
    "url",
];

#[derive(Debug, Clone, PartialEq)]
pub struct SyncOptions {
    pub namespace: DnsLabel,
    pub provider: Provider,
    pub url: RepositoryUrl,
    pub branch: String,
    pub path: ClusterPath,
    /// If this is absent, the file keeps what it says, even a variable that Flux substitutes.
    pub interval: Option<GoDuration>,
    pub period: Option<GoDuration>,
    /// Absent for a source that fetches without a credential.
    pub secret_name: Option<String>,
    pub auth_provider: Wish<String>,
    /// The tag or range to follow, or within it `None` for the branch. If this is absent, a pin in the file stays.
    pub reference: Option<Option<SyncRef>>,
    pub artifact: Option<ArtifactSource>,
    /// The annotations that say where the repository is, for a source without a Secret.
    pub notes: BTreeMap<String, String>,
    pub recurse_submodules: bool,
    pub sparse_checkout: Vec<ClusterPath>,
    /// What the cluster runs. A new file starts with the fields that the user had added there.
    pub running: SyncObjects,
}

/// A field's path, whether it is as it should be, and its value otherwise. Null removes it.
pub(super) type Field = (&'static str, bool, Value);

/// Writes the file as flux does. In an existing one only fields whose meaning changes are touched.
pub fn render(options: &SyncOptions, existing: &str, origin: &str) -> Result<String> {
    let mut text = if existing.trim().is_empty() { templates::SYNC_HEADER.to_owned() } else { existing.to_owned() };
    let present = SyncObjects::among(&objects_in(&text, origin)?, &options.namespace);
    let (source, kustomization) = new_objects(options, &present)?;
    for (new, _) in [(&source, &present.source), (&kustomization, &present.kustomization)]
        .iter()
        .filter(|(_, found)| found.is_none())
    {
        text = format!("{}\n{}", text.trim_end(), yaml::emit_all([&new.json]));
    }
    let own = [present.source.as_ref().unwrap_or(&source), present.kustomization.as_ref().unwrap_or(&kustomization)]
        .map(Object::id);
    let follows_own_source = present.source.is_some() && present.other_source().is_none();
    let stale_among = |objects: &[Object]| {
        let is_converted = |object: &Object| object.kind() == source.kind() && object.name() == source.name();
        let ours = objects.iter().filter(|object| own.contains(&object.id()) || is_converted(object));
        Vec::from_iter(ours.flat_map(|object| stale_fields(object, options, follows_own_source)))
    };
    let mut rendered = String::new();
    for piece in yaml::split(&text) {
        let (mut document, mut objects) = (piece.to_owned(), objects_in(piece, origin)?);
        if let [old] = &objects[..]
            && old.id() == own[0]
            && old.kind() != source.kind()
        {
            let mut new = options.converted(old, source.clone())?;
            new.json["metadata"] = old.metadata().clone();
            let comments: String =
                piece.split_inclusive('\n').take_while(|line| line.starts_with(['#', '\u{feff}'])).collect();
            document = comments + &yaml::emit_all([&new.json]);
            objects = vec![new];
        }
        let stale = stale_among(&objects);
        for (field, value) in &stale {
            let path: Vec<&str> = field.split('.').collect();
            document = yaml::set(&document, &path, Some(value).filter(|value| !value.is_null()))?;
        }
        if !stale.is_empty() && !stale_among(&objects_in(&document, origin)?).is_empty() {
            return Err(Error::new(format!("cannot edit the objects in `{origin}`"))
                .hint("write each as a document of its own, not as an item of a List"));
        }
        rendered += &document;
    }
    Ok(rendered)
}

/// The two objects for a file that lacks them, under the names and with the user's fields of those that run.
fn new_objects(options: &SyncOptions, present: &SyncObjects) -> Result<(Object, Object)> {
    let (namespace, running) = (&*options.namespace, &options.running);
    let root = present.kustomization.as_ref().or(running.kustomization.as_ref());
    let source_name = present.source.as_ref().or(running.source.as_ref()).map(Object::name).or_else(|| {
        let adopted = WrittenKustomization::of(root.filter(|root| root.name() != namespace)?);
        (adopted.source_kind == options.source_kind()).then_some(adopted.source_name)
    });
    let source_name = source_name.unwrap_or(namespace);
    let mut source = options.new_source(source_name, options.interval.unwrap_or(DEFAULT_INTERVAL).to_string());
    let mut kustomization = Object::new(templates::ROOT_KUSTOMIZATION.fill(&[
        ("name", json!(root.map_or(namespace, Object::name))),
        ("namespace", json!(namespace)),
        ("interval", json!(options.period.unwrap_or(DEFAULT_PERIOD).to_string())),
        ("path", json!(options.path.in_flux_form())),
        ("source_kind", json!(source.kind())),
        ("source", json!(source_name)),
    ]));
    match &running.source {
        _ if present.source.is_some() => {}
        Some(live) if live.kind() != source.kind() => source = options.converted(live, source)?,
        Some(live) => {
            copy_users_fields(live, &mut source);
            if options.artifact.is_some() && live.spec()["secretRef"].is_object() {
                source.json["spec"]["secretRef"] = live.spec()["secretRef"].clone();
            }
        }
        None => {}
    }
    if let Some(live) = &running.kustomization {
        copy_users_fields(live, &mut kustomization);
    }
    Ok((source, kustomization))
}

fn copy_users_fields(live: &Object, new: &mut Object) {
    for (field, value) in users_fields(live) {
        new.json["spec"][field] = value.clone();
    }
}

/// The fields of a live object's spec that neither Bowline nor the API server put there.
fn users_fields(live: &Object) -> impl Iterator<Item = (&String, &Value)> {
    let is_default =
        |field: &str, value: &Value| (field == "force" && value == false) || (field == "timeout" && value == "60s");
    let fields = live.spec().as_object().into_iter().flatten();
    fields.filter(move |(field, value)| !OWN_FIELDS.contains(&field.as_str()) && !is_default(field, value))
}

/// The fields of the source or of the Kustomization to set, or with null to remove.
fn stale_fields(found: &Object, wanted: &SyncOptions, follows_own_source: bool) -> Vec<(&'static str, Value)> {
    let interval = |written: Option<&str>, asked: Option<GoDuration>, default| {
        let written = written.unwrap_or_default();
        let is_current = asked.map_or(!written.is_empty(), |asked| written.parse() == Ok(asked));
        ("spec.interval", is_current, json!(asked.unwrap_or(default).to_string()))
    };
    let kind = wanted.source_kind();
    let mut fields: Vec<Field> = Vec::new();
    if found.kind() == "Kustomization" {
        let spec = WrittenKustomization::of(found);
        let has_path = spec.path.is_some_and(|path| path.parse().as_ref() == Ok(&wanted.path));
        fields.extend([
            ("apiVersion", found.api_version() == KUSTOMIZE_API, json!(KUSTOMIZE_API)),
            interval(spec.interval, wanted.period, DEFAULT_PERIOD),
            ("spec.path", has_path, json!(wanted.path.in_flux_form())),
            ("spec.sourceRef.kind", !follows_own_source || spec.source_kind == kind, json!(kind)),
        ]);
    } else {
        fields.extend([
            ("apiVersion", found.api_version() == SOURCE_API, json!(SOURCE_API)),
            ("kind", found.kind() == kind, json!(kind)),
            interval(WrittenSource::of(found).interval, wanted.interval, DEFAULT_INTERVAL),
        ]);
        fields.extend(wanted.source_fields(found));
    }
    fields.into_iter().filter(|(_, is_current, _)| !is_current).map(|(field, _, value)| (field, value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options() -> SyncOptions {
        SyncOptions {
            provider: Provider::Github,
            namespace: "flux-system".parse().unwrap(),
            url: "git@example.com:acme/fleet".parse().unwrap(),
            branch: "1.0".to_owned(),
            path: "clusters/a: b".parse().unwrap(),
            interval: Some(DEFAULT_INTERVAL),
            period: None,
            secret_name: Some("flux-system".to_owned()),
            auth_provider: Wish::Keep,
            reference: None,
            artifact: None,
            notes: BTreeMap::new(),
            recurse_submodules: false,
            sparse_checkout: Vec::new(),
            running: SyncObjects::default(),
        }
    }

    #[test]
    fn names_that_look_like_yaml_stay_text() {
        let text = render(&options(), "", "sync").unwrap();
        let read = SyncObjects::among(&objects_in(&text, "sync").unwrap(), "flux-system");
        assert_eq!((read.branch(), read.path()), (Some("1.0"), Some(options().path)));
    }

    #[test]
    fn other_spellings_and_added_fields_are_left_alone() {
        let edited = render(&options(), "", "sync")
            .unwrap()
            .replace("1m0s", "60s # as agreed")
            .replace("acme/fleet", "acme/fleet.git")
            .replace("  prune: true\n", "  prune: false\n  retryInterval: 45s\n");
        assert_eq!(render(&options(), &edited, "sync").unwrap(), edited);
        let slower = SyncOptions { period: Some(GoDuration::minutes(20)), ..options() };
        assert_eq!(render(&slower, &edited, "sync").unwrap(), edited.replace("10m0s", "20m0s"));
    }

    #[test]
    fn a_pin_a_named_branch_and_a_variable_keep_their_form() {
        let stock = render(&options(), "", "sync").unwrap();
        let with_ref = |text: &str| stock.replace("branch: \"1.0\"", text).replace("10m0s", "${PERIOD:=10m}");
        for kept in [with_ref("tag: v1"), with_ref("name: refs/heads/1.0")] {
            assert_eq!(render(&options(), &kept, "sync").unwrap(), kept);
        }
        assert_eq!(
            render(&options(), &with_ref("name: refs/heads/old"), "sync").unwrap(),
            with_ref("name: refs/heads/1.0")
        );
    }

    #[test]
    fn a_list_is_refused_only_if_it_has_to_change() {
        let objects = objects_in(&render(&options(), "", "sync").unwrap(), "sync").unwrap();
        let list =
            yaml::emit(&json!({"apiVersion": "v1", "kind": "List", "items": [objects[0].json, objects[1].json]}));
        assert_eq!(render(&options(), &list, "sync").unwrap(), list);
        assert!(render(&SyncOptions { branch: "next".to_owned(), ..options() }, &list, "sync").is_err());
    }
}
