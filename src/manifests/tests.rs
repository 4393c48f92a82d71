//! Whole folders, from the options to the built objects and back.

use std::collections::BTreeMap;

use serde_json::json;

use super::build::Build;
use super::components::{self, ComponentOptions, small_release};
use super::compose::record_for;
use super::images::Digests;
use super::{ClusterRequest, FluxFolder, Inputs, Installed, selection};
use crate::credentials::secret::CredentialKind;
use crate::error::Result;
use crate::object::Object;
use crate::overlay::InProcessOnly;
use crate::settings::{OptionId, Settings};
use crate::state::{Address, Desired, Link, ManifestInputs};
use crate::values::{FluxVersion, Provider};

const COMPONENTS: &str = "prod/flux-system/gotk-components.yaml";
const FLAGS: &str = "prod/flux-system/gotk-components.flags";
const SYNC: &str = "prod/flux-system/gotk-sync.yaml";
const OVERLAY: &str = "prod/flux-system/kustomization.yaml";
const STOCK: &str = "resources: [gotk-components.yaml, gotk-sync.yaml]\n";
const ARTIFACT: &str = "sync-from=oci://r.test/fleet:prod";

#[derive(Default)]
struct Repository {
    files: BTreeMap<String, String>,
    inputs: Inputs,
    digests: Digests,
}

impl Repository {
    /// Commits what a run with these `NAME=VALUE` words would.
    fn run(&mut self, flags: &str) -> Result<Desired> {
        let mut given = Settings::default();
        for (name, value) in flags.split_whitespace().filter_map(|flag| flag.split_once('=')) {
            given.set_list(OptionId::named(name).unwrap(), value.split(','))?;
        }
        let folder = FluxFolder { cluster: "prod".parse()?, namespace: "flux-system".parse()? };
        let in_git = Installed::in_git(&self.files, &folder, &Default::default())?;
        let settings = given.over(&in_git.as_settings());
        let is_keyless = settings.has_value(OptionId::SyncFrom) || settings.has_value(OptionId::SyncAuth);
        let url: crate::values::RepositoryUrl = "https://git.test/fleet".parse()?;
        let link = Link {
            kind: if is_keyless { CredentialKind::Anonymous } else { CredentialKind::Token },
            provider: Provider::Git,
            address: Address::Plain(url.clone()),
            url,
            is_provisional: false,
            is_same_repository: true,
        };
        let request = ClusterRequest {
            given_for_this_run: vec![crate::OptionId::Allow],
            options: settings.options()?,
            settings,
            inputs: self.inputs.clone(),
            replaces_token: false,
        };
        let installed = in_git.components.as_ref().map_or(FluxVersion::new(2, 8, 8), |found| found.version.clone());
        let version = given.values(OptionId::Version).next().map_or(Ok(installed), str::parse)?;
        let selection = selection::select(&request.options, &in_git, version, &folder.namespace)?;
        let mut record = record_for(&request, &selection, &in_git)?;
        record.digests.append(&mut self.digests);
        let text = exported(&selection.components);
        let inputs = ManifestInputs {
            request: &request,
            folder: &folder,
            in_git: &in_git,
            earlier: &in_git,
            source: Some((&link, "main")),
        };
        let mut desired = inputs.composed(&InProcessOnly, &self.files, selection.components, record, &text)?;
        desired.warnings.extend(inputs.check_in_force(&given, &desired, &self.files, &InProcessOnly)?);
        for (path, text) in &desired.edits {
            match text {
                Some(text) => self.write(path, &text.whole()),
                None => drop(self.files.remove(path)),
            }
        }
        Ok(desired)
    }

    /// Runs, and checks that a second run without options changes nothing.
    #[track_caller]
    fn settle(&mut self, flags: &str) -> Desired {
        let desired = self.run(flags).unwrap();
        let inputs = std::mem::take(&mut self.inputs);
        assert_eq!(self.run("").unwrap().edits, BTreeMap::new());
        self.inputs = inputs;
        desired
    }

    #[track_caller]
    fn refusal(&mut self, flags: &str) -> String {
        self.run(flags).err().expect("the run is refused").to_string()
    }

    fn write(&mut self, path: &str, text: &str) {
        self.files.insert(path.to_owned(), text.to_owned());
    }
}

/// The components of a release whose controllers have its minor version, and whose CRDs mention a variable.
fn exported(options: &ComponentOptions) -> String {
    let text = components::render(&small_release(), options).unwrap();
    text.replace(":v1.0.0", &format!(":v1.{}.0", options.version.0.minor)).replace("spaced.example.com", "${var}.test")
}

#[track_caller]
fn find<'a>(build: &'a Build, kind: &str, name: &str) -> &'a Object {
    build.objects.iter().find(|object| object.kind() == kind && object.name() == name).expect("the build has it")
}

fn has_argument(desired: &Desired, controller: &str, wanted: &str) -> bool {
    components::arguments(find(&desired.build, "Deployment", controller)).any(|argument| argument == wanted)
}

#[test]
fn variables_are_remembered_and_a_new_list_names_what_it_drops() {
    let mut repository = Repository::default();
    let desired = repository.settle("var=region=eu,replicas=3");
    let variables = find(&desired.build, "ConfigMap", "cluster-vars");
    assert_eq!(*variables.at("/data"), json!({"region": "eu", "replicas": "3"}));
    assert_eq!(variables.label("reconcile.fluxcd.io/watch"), Some("Enabled"));
    assert!(find(&desired.build, "Kustomization", "flux-system").at("/spec/postBuild").is_null());
    assert!(repository.settle("var=region=us").warnings[0].contains("`replicas`"));
    let old = repository.settle("version=v2.6.4");
    assert!(find(&old.build, "ConfigMap", "cluster-vars").labels().is_null());
    repository.settle("var=");
    assert_eq!(repository.files.len(), 3);
}

#[test]
fn substitution_keeps_the_users_sources_and_spares_what_is_not_theirs() {
    let mut repository = Repository::default();
    repository.settle("");
    let own = "  prune: true\n  postBuild:\n    substituteFrom: [{kind: Secret, name: own}]\n";
    repository.write(SYNC, &repository.files[SYNC].replace("  prune: true\n", own));
    let desired = repository.settle("substitute-vars=true var=a=${b}");
    let sources = find(&desired.build, "Kustomization", "flux-system").at("/spec/postBuild/substituteFrom");
    assert_eq!(*sources, json!([{"kind": "ConfigMap", "name": "cluster-vars"}, {"kind": "Secret", "name": "own"}]));
    let mentioning: Vec<&Object> =
        desired.build.all().filter(|object| object.whole().to_string().contains("${")).collect();
    assert_eq!(mentioning.len(), 6, "four CRDs, the variables and the record");
    assert!(
        mentioning.iter().all(|object| object.annotation("kustomize.toolkit.fluxcd.io/substitute") == Some("disabled"))
    );
}

#[test]
fn the_age_key_serves_every_kustomization_but_never_a_tenants() {
    let shares = |desired: Desired| has_argument(&desired, "kustomize-controller", "--sops-age-secret=sops-age");
    let mut repository = Repository::default();
    assert!(!shares(repository.settle("sops-age-key-file=key version=v2.6.4")));
    assert!(shares(repository.settle("version=v2.7.0")));
    assert!(!shares(repository.settle("multitenant=true")));
    assert!(shares(Repository::default().settle("sops-age-key-file=key")));
}

#[test]
fn a_source_changes_its_kind_in_both_directions_and_keeps_the_users_fields() {
    let mut repository = Repository::default();
    repository.settle("interval=2m");
    let as_git = repository.files[SYNC].replace("  interval: 2m0s\n", "  ignore: /docs\n  interval: 2m0s\n");
    repository.write(SYNC, &as_git);
    repository.inputs.artifact_login = Some(("me".to_owned(), "hunter2".into()));
    repository.inputs.cosign_key = Some(String::new());
    let sync = repository.settle(ARTIFACT).build.sync("flux-system");
    let spec = json!({
        "ignore": "/docs", "interval": "2m0s", "url": "oci://r.test/fleet", "ref": {"tag": "prod"},
        "secretRef": {"name": "bowline-registry"}, "verify": {"provider": "cosign", "secretRef": {"name": "bowline-cosign"}},
    });
    assert_eq!(*sync.source.as_ref().unwrap().spec(), spec);
    assert_eq!((sync.other_source(), sync.pin(), sync.branch()), (None, None, Some("main")));
    assert_eq!(sync.url(), "https://git.test/fleet".parse().ok());

    repository.inputs = Inputs::default();
    let sync = repository.settle("sync-auth=gcp sync-cosign-key-file=").build.sync("flux-system");
    assert_eq!((sync.auth_provider(), sync.artifact_secrets()), (Some("gcp"), Vec::new()));
    repository.settle("sync-from= sync-auth=");
    assert_eq!(repository.files[SYNC], as_git);
}

#[test]
fn what_an_artifact_cannot_do_is_refused() {
    let mut repository = Repository::default();
    assert!(repository.refusal(&format!("{ARTIFACT} sync-ref=tag:v1")).contains("`--sync-ref=`"));
    assert!(repository.refusal(&format!("{ARTIFACT} webhook-url=https://a.test")).contains("`--webhook-url=`"));
    repository.settle("");
    repository.write(SYNC, &repository.files[SYNC].replace("  url:", "  verify: {mode: HEAD}\n  url:"));
    assert!(repository.refusal(ARTIFACT).contains("`spec.verify`"));
}

#[test]
fn only_a_reference_that_the_option_made_is_its_to_remove() {
    let mut repository = Repository::default();
    let mut reference =
        |flags: &str| repository.settle(flags).build.sync("flux-system").source.unwrap().at("/spec/ref").clone();
    assert_eq!(reference("sync-ref=tag:1.0"), json!({"branch": "main", "tag": "1.0"}));
    assert_eq!(reference("sync-ref=semver:1.x"), json!({"branch": "main", "semver": "1.x"}));
    assert_eq!(reference("sync-ref="), json!({"branch": "main"}));
    repository.write(SYNC, &repository.files[SYNC].replace("branch: main", "tag: v1"));
    assert!(repository.run("sync-ref=").unwrap().edits.is_empty());
}

#[test]
fn a_pin_follows_an_image_to_a_mirror_and_ends_with_its_release() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let image = |desired: &Desired| components::image(find(&desired.build, "Deployment", "helm-controller")).to_owned();
    let mut repository = Repository::default();
    repository.write(
        OVERLAY,
        &format!("{STOCK}images: [{{name: ghcr.io/fluxcd/helm-controller, newName: m.test/helm-controller}}]\n"),
    );
    repository.digests.insert("m.test/helm-controller:v1.8.0".to_owned(), digest.clone());
    let desired = repository.settle("pin-digests=true version=v2.8.8");
    assert_eq!(image(&desired), format!("m.test/helm-controller:v1.8.0@{digest}"));
    assert_eq!(repository.files[COMPONENTS], exported(&desired.components));
    assert!(repository.run("version=v2.8.9").unwrap().record.digests.is_empty());
}

#[test]
fn options_that_a_bot_wipes_out_come_back_and_its_own_choices_stay() {
    let mut repository = Repository::default();
    let chosen = repository
        .settle("cluster-domain=corp.test toleration-keys=a,b network-policy=false log-level=debug")
        .components;
    let (version, log_level) = (FluxVersion::new(2, 9, 9), crate::settings::LogLevel::Error);
    repository
        .write(COMPONENTS, &exported(&ComponentOptions { version: version.clone(), log_level, ..Default::default() }));
    let desired = repository.settle("");
    assert_eq!(desired.components, ComponentOptions { version, log_level, ..chosen });
    assert!(desired.warnings[0].contains("`--toleration-keys=a,b`"), "{:?}", desired.warnings);
    repository.settle("cluster-domain= toleration-keys= network-policy= log-level=");
    assert_eq!(Vec::from_iter(repository.files.keys()), [COMPONENTS, SYNC, OVERLAY]);
}

#[test]
fn a_folder_without_the_flags_plans_no_change_and_may_still_show_them() {
    for trace in ["shards=a", "controller-proxy=http://proxy.test"] {
        let mut repository = Repository::default();
        repository.settle(&format!("cluster-domain=corp.test {trace}"));
        repository.files.remove(FLAGS).unwrap();
        assert!(repository.run("").unwrap().edits.is_empty());
        repository.write(COMPONENTS, &exported(&ComponentOptions::default()));
        assert_eq!(&*repository.settle("").components.cluster_domain, "corp.test", "{trace}");
    }
}

#[test]
fn components_in_a_base_are_used_as_they_are_and_change_only_with_consent() {
    let mut repository = Repository::default();
    repository.write("base/gotk-components.yaml", &exported(&ComponentOptions::default()));
    repository.write("base/kustomization.yaml", "resources: [gotk-components.yaml]\n");
    repository.write(OVERLAY, "resources: [../../base, gotk-sync.yaml]\n");
    assert_eq!(Vec::from_iter(repository.settle("").edits.keys()), [SYNC]);
    assert!(has_argument(&repository.settle("size=medium"), "helm-controller", "--concurrent=10"));
    assert!(repository.refusal("log-level=debug").contains("`base/gotk-components.yaml`"));
    let changed = repository.settle("log-level=debug allow=shared-folder:prod");
    assert_eq!(Vec::from_iter(changed.edits.keys()), ["base/gotk-components.yaml"]);
}

#[test]
fn a_root_of_any_name_is_adopted_and_patched_under_its_name() {
    let mut repository = Repository::default();
    repository.settle("");
    let renamed = repository.files[SYNC].replace("  name: flux-system\n  namespace", "  name: platform\n  namespace");
    let renamed =
        renamed.replace("kind: GitRepository\n    name: flux-system", "kind: GitRepository\n    name: platform");
    repository.write(SYNC, &renamed);
    let build = repository.settle("multitenant=true").build;
    assert_eq!(repository.files[SYNC], renamed);
    assert_eq!(find(&build, "Kustomization", "platform").text("/spec/serviceAccountName"), "kustomize-controller");
    assert!(build.sync("flux-system").both().map(Object::name).eq(["platform"; 2]));

    repository.files.remove(SYNC);
    repository.write("prod/flux-system/root.yaml", &renamed);
    repository.write(OVERLAY, "resources: [gotk-components.yaml, root.yaml]\n");
    assert!(repository.refusal("").contains("root.yaml"));
}

#[test]
fn an_option_that_a_patch_overrides_is_refused_with_the_name_of_that_patch() {
    let patch =
        |kind: &str, operation: &str| format!("- target: {{kind: {kind}}}\n  patch: '- {{op: add, {operation}}}'\n");
    let harmless = patch("Deployment", "path: /spec/replicas, value: 1");
    let argument =
        |text: &str| patch("Deployment", &format!("path: /spec/template/spec/containers/0/args/-, value: {text}"));
    for (flag, overriding) in [
        ("sync-period=5m", patch("Kustomization", "path: /spec/interval, value: 30m")),
        ("branch=main", patch("GitRepository", "path: /spec/ref/branch, value: next")),
        ("log-level=debug", argument("--log-level=error")),
        ("controller-arg=helm-controller:--concurrent=2", argument("--concurrent=9")),
        ("feature-gate=helm-controller:OOMWatch=true", argument("--feature-gates=OOMWatch=false")),
        ("toleration-keys=a", patch("Deployment", "path: /spec/template/spec/tolerations, value: [{key: b}]")),
        ("node-selector=a=b", patch("Deployment", "path: /spec/template/spec/nodeSelector, value: {c: d}")),
    ] {
        let mut repository = Repository::default();
        repository.write(OVERLAY, &format!("{STOCK}patches:\n{harmless}"));
        repository.settle(flag);
        repository.write(OVERLAY, &format!("{STOCK}patches:\n{harmless}{overriding}{harmless}"));
        let (refusal, name) = (repository.refusal(flag), flag.split('=').next().unwrap());
        assert!(
            refusal.contains(&format!("`--{name}` has no effect: entry 2 of `patches` in `{OVERLAY}`")),
            "{refusal}"
        );
        let standing = repository.run(&format!("{flag} exact=true")).unwrap();
        assert!(standing.warnings.iter().any(|warning| warning.contains("has no effect")), "{flag}");
        repository.settle("");
    }
}

#[test]
fn an_upgrade_names_each_image_that_stays_and_is_refused_if_all_do() {
    let holding = |names: &[&str]| {
        let entries =
            names.iter().map(|name| format!("- {{name: ghcr.io/fluxcd/{name}-controller, newTag: v1.7.0}}\n"));
        format!("{STOCK}images:\n{}", entries.collect::<String>())
    };
    let mut repository = Repository::default();
    repository.write(OVERLAY, &holding(&["source", "kustomize", "helm", "notification"]));
    assert!(repository.settle("version=v2.7.0").warnings.is_empty());
    assert!(repository.refusal("version=v2.8.8").contains("entry 1 of `images`"));
    repository.write(OVERLAY, &holding(&["helm"]));
    let warnings = repository.settle("version=v2.8.8").warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("helm-controller:v1.7.0")), "{warnings:?}");
}
