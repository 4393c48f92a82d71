//! Writes `gotk-sync.yaml`.

use serde_json::{Value, json};

use super::sync::{
    DEFAULT_INTERVAL, DEFAULT_PERIOD, KUSTOMIZE_API, SOURCE_API, SyncObjects, is_sync_object, sparse_checkout,
};
use crate::error::{Error, Result};
use crate::object::Object;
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
    pub uses_github_app: bool,
    pub recurse_submodules: bool,
    pub sparse_checkout: Vec<ClusterPath>,
    /// What the cluster runs. A new file starts with the fields that the user had added there.
    pub running: SyncObjects,
}

/// Writes the file as flux does. In an existing one only fields whose meaning changes are touched.
pub fn render(options: &SyncOptions, existing: &str, origin: &str) -> Result<String> {
    let namespace = &*options.namespace;
    let new_objects = [
        templates::GIT_REPOSITORY.fill(&[
            ("namespace", json!(namespace)),
            ("interval", json!(options.interval.unwrap_or(DEFAULT_INTERVAL).to_string())),
            ("branch", json!(options.branch)),
            ("secret", json!(options.secret_name)),
            ("url", json!(options.url.to_string())),
        ]),
        templates::ROOT_KUSTOMIZATION.fill(&[
            ("namespace", json!(namespace)),
            ("interval", json!(options.period.unwrap_or(DEFAULT_PERIOD).to_string())),
            ("path", json!(options.path.in_flux_form())),
        ]),
    ];
    let mut text = if existing.trim().is_empty() { templates::SYNC_HEADER.to_owned() } else { existing.to_owned() };
    let present = super::objects_in(&text, origin)?;
    for (mut new, running) in
        new_objects.map(Object::new).into_iter().zip([&options.running.source, &options.running.kustomization])
    {
        for (field, value) in running.iter().flat_map(users_fields) {
            new.json["spec"][field] = value.clone();
        }
        if !present.iter().any(|object| is_sync_object(object, new.kind(), namespace)) {
            text = format!("{}\n{}", text.trim_end(), yaml::emit_all([&new.json]));
        }
    }
    let mut rendered = String::new();
    for piece in yaml::split(&text) {
        let found = SyncObjects::among(&super::objects_in(piece, origin)?, namespace);
        let mut document = piece.to_owned();
        for (field, value) in stale_fields(&found, options) {
            let path: Vec<&str> = field.split('.').collect();
            document = yaml::set(&document, &path, Some(&value).filter(|value| !value.is_null()))?;
        }
        if !stale_fields(&SyncObjects::among(&super::objects_in(&document, origin)?, namespace), options).is_empty() {
            return Err(Error::new(format!("cannot edit the objects in `{origin}`"))
                .hint("write each as a document of its own, not as an item of a List"));
        }
        rendered += &document;
    }
    Ok(rendered)
}

/// The fields of a live object's spec that neither Bowline nor the API server put there.
fn users_fields(live: &Object) -> impl Iterator<Item = (&String, &Value)> {
    let is_default =
        |field: &str, value: &Value| (field == "force" && value == false) || (field == "timeout" && value == "60s");
    let fields = live.at("/spec").as_object().into_iter().flatten();
    fields.filter(move |(field, value)| !OWN_FIELDS.contains(&field.as_str()) && !is_default(field, value))
}

/// The fields to set, or with null to remove.
fn stale_fields(found: &SyncObjects, wanted: &SyncOptions) -> Vec<(&'static str, Value)> {
    let interval = |object: &Object, asked: Option<GoDuration>, default| {
        let written = object.text("/spec/interval");
        let is_current = asked.map_or(!written.is_empty(), |asked| written.parse() == Ok(asked));
        ("spec.interval", is_current, json!(asked.unwrap_or(default).to_string()))
    };
    let when = |is_wanted: bool, value: Value| if is_wanted { value } else { Value::Null };
    let mut fields = Vec::new();
    if let Some(source) = &found.source {
        let secret = wanted.secret_name.as_deref();
        let folders: Value = wanted.sparse_checkout.iter().map(ClusterPath::to_string).collect();
        let has_branch = found.branch().map_or(found.pin().is_some(), |branch| branch == wanted.branch);
        let (recurses, is_sparse) = (wanted.recurse_submodules, !wanted.sparse_checkout.is_empty());
        fields.extend([
            ("apiVersion", source.api_version() == SOURCE_API, json!(SOURCE_API)),
            interval(source, wanted.interval, DEFAULT_INTERVAL),
            (
                "spec.provider",
                found.uses_github_app() == wanted.uses_github_app,
                when(wanted.uses_github_app, json!("github")),
            ),
            (
                "spec.recurseSubmodules",
                (source.at("/spec/recurseSubmodules") == true) == recurses,
                when(recurses, json!(true)),
            ),
            match found.named_branch() {
                Some(_) => ("spec.ref.name", has_branch, json!(format!("refs/heads/{}", wanted.branch))),
                None => ("spec.ref.branch", has_branch, json!(wanted.branch)),
            },
            ("spec.secretRef.name", found.secret_name() == secret, json!(secret)),
            ("spec.sparseCheckout", sparse_checkout(source) == wanted.sparse_checkout, when(is_sparse, folders)),
            ("spec.url", found.url().is_some_and(|url| url.is_equivalent(&wanted.url)), json!(wanted.url.to_string())),
        ]);
    }
    if let Some(kustomization) = &found.kustomization {
        let has_path = kustomization.at("/spec/path").is_string() && found.path().as_ref() == Some(&wanted.path);
        fields.extend([
            ("apiVersion", kustomization.api_version() == KUSTOMIZE_API, json!(KUSTOMIZE_API)),
            interval(kustomization, wanted.period, DEFAULT_PERIOD),
            ("spec.path", has_path, json!(wanted.path.in_flux_form())),
        ]);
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
            uses_github_app: false,
            recurse_submodules: false,
            sparse_checkout: Vec::new(),
            running: SyncObjects::default(),
        }
    }

    #[test]
    fn names_that_look_like_yaml_stay_text() {
        let text = render(&options(), "", "sync").unwrap();
        let read = SyncObjects::among(&crate::manifests::objects_in(&text, "sync").unwrap(), "flux-system");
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
        let objects = crate::manifests::objects_in(&render(&options(), "", "sync").unwrap(), "sync").unwrap();
        let list =
            yaml::emit(&json!({"apiVersion": "v1", "kind": "List", "items": [objects[0].json, objects[1].json]}));
        assert_eq!(render(&options(), &list, "sync").unwrap(), list);
        assert!(render(&SyncOptions { branch: "next".to_owned(), ..options() }, &list, "sync").is_err());
    }
}
