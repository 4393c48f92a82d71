//! Clusters that follow an artifact, or that hold no credential.

use lab::{Cluster, Host, Lab, wait_until};
use serde_json::{Value, json};

use super::registry::{Registry, log_in};
use super::{clone, with_registry};
use crate::site::*;

const ARTIFACT_SOURCE: &str = "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/ocirepositories/flux-system";

pub(super) fn config_map(name: &str) -> (String, String) {
    let text = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: default}}\n");
    (format!("clusters/prod/{name}.yaml"), text)
}

pub(super) fn commit_app<H: Host>(site: &Site<H>, name: &str) {
    let (path, text) = config_map(name);
    site.repository().commit(&[(&path, &text)]);
}

/// The UID of the app's ConfigMap, which changes if it is pruned and made again.
pub(super) fn app<H: Host>(site: &Site<H>, name: &str) -> Option<Value> {
    Some(site.cluster().get(&format!("/api/v1/namespaces/default/configmaps/{name}"))?["metadata"]["uid"].take())
}

fn run<H: Host>(site: &Site<H>, flags: &str) -> lab::Program {
    with_registry(&site.lab, site.bootstrap(flags))
}

#[track_caller]
fn assert_follows_artifact<H: Host>(site: &Site<H>) {
    let cluster = site.cluster();
    assert_eq!(cluster.kustomization()["status"]["lastAppliedOriginRevision"], site.repository().revision());
    assert_eq!((cluster.get(Cluster::SOURCE), cluster.get(Cluster::SECRET)), (None, None));
    assert_eq!(site.host.keys(PROJECT), []);
}

#[test]
fn a_cluster_lives_on_a_real_registry_from_its_install_to_its_removal() {
    let site = Site::start(Lab::gitea);
    let (lab, host) = (&site.lab, site.host.hostname());
    let url = format!("oci://{host}/acme/fleet:prod");
    log_in(lab, &host, &site.host.token());
    let first = || run(&site, &format!("{MINIMAL} --sync-from={url} --wait=all"));
    first().args("--dry-run").run().succeeds().mentions(&[&format!("artifact {url}")]).never_shows("deploy key");
    first().run().succeeds().mentions(&[&site.repository().tip().unwrap()[..7]]);
    assert_follows_artifact(&site);
    site.sparing_the_cluster(|| run(&site, "--exit-code").run().succeeds().mentions(&["Nothing to change"]));
    let config = site.bowline("config").run().succeeds();
    config.mentions(&["provider: gitea", "repository: fleet", &format!("sync-from: {url}")]).never_shows("secret-name");

    commit_app(&site, "shop");
    let status = || with_registry(lab, site.command("status")).run();
    status().exits(PENDING).mentions(&["is behind the branch"]);
    clone(lab, &site.repository(), "checkout", "");
    with_registry(lab, bowline(lab, &format!("publish --tree=checkout --to={url} --ca-file=ca.crt"))).run().succeeds();
    site.cluster().reconcile(ARTIFACT_SOURCE);
    let applied = || site.cluster().kustomization()["status"]["lastAppliedOriginRevision"].take();
    wait_until("the published commit", || applied() == site.repository().revision());
    assert!(app(&site, "shop").is_some());
    status().succeeds().mentions(&[&url]);

    commit_app(&site, "till");
    run(&site, "").run().succeeds();
    assert_follows_artifact(&site);
    site.command("uninstall --yes --keep-namespace").run().succeeds();
    assert!(app(&site, "till").is_some() && site.cluster().get(ARTIFACT_SOURCE).is_none());
}

#[test]
fn a_cluster_moves_between_git_and_a_private_registry_and_nothing_is_pruned() {
    let site = Site::start(Lab::github);
    let (_registry, host, token) = (Registry::on(&site.host), site.host.hostname(), site.host.token());
    let to_artifact = format!("--sync-from=oci://{host}/private/fleet:prod");
    site.bootstrap(MINIMAL).run().succeeds();
    commit_app(&site, "shop");
    site.cluster().reconcile(Cluster::SOURCE);
    wait_until("the app", || app(&site, "shop").is_some());
    let shop = app(&site, "shop");

    site.read_only(run(&site, &to_artifact)).fails(&["denies access", "docker login"]);
    log_in(&site.lab, &host, &token);
    site.read_only(run(&site, &to_artifact)).fails(&["give the cluster a login", "--sync-creds"]);
    site.read_only(run(&site, &format!("{to_artifact} --sync-creds=pilot:wrong"))).fails(&["--sync-creds"]);
    let with_login = || run(&site, &to_artifact).env("BOWLINE_SYNC_CREDS", format!("pilot:{token}"));
    with_login().run().succeeds().never_shows(&token);
    assert_follows_artifact(&site);
    assert!(!site.repository().history().contains(&token));
    site.read_only(run(&site, "")).succeeds();
    site.cluster().delete(&format!("{NAMESPACE}/secrets/bowline-registry"));
    site.read_only(run(&site, "")).rejects(&["bowline-registry", "--sync-creds"]);
    with_registry(&site.lab, site.command("status")).run().exits(PENDING).mentions(&["--sync-creds=USER:PASSWORD"]);
    with_login().run().succeeds();

    run(&site, "--sync-from=").run().succeeds();
    site.assert_synced();
    site.assert_one_key(false);
    assert_eq!(site.cluster().names(&format!("{NAMESPACE}/secrets")), ["flux-system"]);
    assert_eq!(site.cluster().get(ARTIFACT_SOURCE), None);

    // The tag still holds a commit from before this app, which the cluster must never apply.
    commit_app(&site, "till");
    commit_app(&site, "desk");
    site.cluster().reconcile(Cluster::SOURCE);
    wait_until("the later apps", || app(&site, "desk").is_some());
    let desk = app(&site, "desk");
    // An earlier attempt with a mistyped tag has left its source, which the root does not read.
    site.cluster().apply(json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "OCIRepository",
        "metadata": {"name": "flux-system", "namespace": "flux-system"},
        "spec": {"url": format!("oci://{host}/private/fleet"), "ref": {"tag": "prd"}, "interval": "1h"},
    }));
    with_login().run().succeeds();
    assert_follows_artifact(&site);
    assert_eq!((app(&site, "shop"), app(&site, "desk")), (shop, desk));
}

#[test]
fn a_move_to_an_artifact_leaves_no_source_and_no_key_behind() {
    let site = Site::start(Lab::github);
    let (registry, host) = (Registry::on(&site.host), site.host.hostname());
    let url = format!("oci://{host}/fleet:prod");
    log_in(&site.lab, &host, &site.host.token());
    site.bootstrap(MINIMAL).run().succeeds();
    site.read_only(site.bootstrap("--sync-auth=none")).fails(&["private project", "--visibility=public"]);

    // The tag's own `gotk-sync.yaml` would point the cluster back to Git after the merge.
    clone(&site.lab, &site.repository(), "checkout", "");
    with_registry(&site.lab, bowline(&site.lab, &format!("publish --tree=checkout --to={url} --ca-file=ca.crt")))
        .run()
        .succeeds();
    site.read_only(run(&site, &format!("--sync-from={url} --pull-request"))).fails(&["does not exist yet"]);

    // The first attempt stops when the cluster has both sources.
    registry.intercept(|request, answer| {
        let is_from_bowline = request.header("user-agent").starts_with("bowline");
        Some(if is_from_bowline { answer() } else { super::registry::refusal(403, "DENIED") })
    });
    run(&site, &format!("--sync-from={url} --timeout=30s")).run().exits(1);
    registry.intercept(|_, answer| Some(answer()));
    run(&site, "").run().succeeds();
    assert_follows_artifact(&site);

    run(&site, "--sync-from=").run().succeeds();
    site.repository().git(&["tag", "v1", "main"]);
    run(&site, "--sync-ref=tag:v1 --allow=repoint").run().succeeds();
    run(&site, &format!("--sync-ref= --sync-from={url} --allow=repoint")).run().succeeds();
    wait_until("the old source to go", || site.cluster().get(Cluster::SOURCE).is_none());
    assert_follows_artifact(&site);
}

#[test]
fn nothing_is_committed_for_a_tag_that_cannot_or_may_not_be_written() {
    let site = Site::start(Lab::github);
    let (registry, host) = (Registry::on(&site.host), site.host.hostname());
    let repository = site.seed(&[]);
    let prepare =
        |flags: &str| with_registry(&site.lab, site.prepare(&format!("--sync-from=oci://{host}/fleet:prod {flags}")));
    prepare("").run().fails(&["denies access", "docker login"]);
    assert_eq!(repository.commit_count(), 1);

    log_in(&site.lab, &host, &site.host.token());
    registry.put_image("fleet:prod", "");
    site.read_only(prepare("")).fails(&["names no Git commit", "--allow=data-loss"]);
    site.read_only(prepare("--token-auth")).rejects(&["--token-auth", "--sync-from"]);
    prepare("--allow=data-loss").run().succeeds();
    let by_bootstrap = super::registry::digest(&registry.manifest("fleet:prod").unwrap());
    clone(&site.lab, &repository, "checkout", "");
    let publish = format!("publish --tree=checkout --to=oci://{host}/other:prod --ca-file=ca.crt");
    with_registry(&site.lab, bowline(&site.lab, &publish)).run().succeeds().mentions(&[&by_bootstrap]);
}

#[test]
fn an_artifact_that_needs_a_signature_is_pending_and_not_awaited() {
    let site = Site::start(Lab::github);
    let (registry, host) = (Registry::on(&site.host), site.host.hostname());
    log_in(&site.lab, &host, &site.host.token());
    let openssl = |line: &str| site.lab.program(lab::tool("openssl")).args(line).run().succeeds();
    openssl("genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out cosign.key");
    openssl("pkey -in cosign.key -pubout -out cosign.pub");
    let signed_for = |file: &str| {
        run(&site, &format!("{MINIMAL} --sync-from=oci://{host}/fleet:prod --sync-cosign-key-file={file}"))
    };
    site.read_only(signed_for("cosign.key")).rejects(&["public key"]);
    let outcome = site.sparing_the_cluster(|| signed_for("cosign.pub").run().exits(PENDING));
    outcome.mentions(&["cosign sign", &super::registry::digest(&registry.manifest("fleet:prod").unwrap())]);
    assert!(site.repository().read(SYNC).contains("provider: cosign"));
    site.read_only(run(&site, "")).rejects(&["bowline-cosign", "--sync-cosign-key-file"]);
}

#[test]
fn waves_with_a_tag_each_leave_nothing_for_the_next_run() {
    let site = Site::start(Lab::github);
    let (_registry, host) = (Registry::on(&site.host), site.host.hostname());
    log_in(&site.lab, &host, &site.host.token());
    let clusters = ["canary", "main"].map(|name| (name, site.lab.cluster(name)));
    let entries = clusters.iter().enumerate().map(|(wave, (name, cluster))| {
        json!({"name": name, "wave": wave, "kubeconfig": cluster.kubeconfig(), "sync-from": format!("oci://{host}/fleet:{name}")})
    });
    site.lab.write("fleet.yaml", format!("{}clusters: {}\n", site.config(), entries.collect::<Value>()));
    let line = format!("bootstrap --config=fleet.yaml {MINIMAL} --timeout=100s");
    let fleet = || with_registry(&site.lab, bowline(&site.lab, &line).host(&site.host));
    fleet().run().succeeds();
    assert_eq!(site.repository().commit_count(), 2);
    site.read_only(fleet().args("--dry-run --exit-code")).succeeds();
}

/// Only Git is written here, since a controller with a cloud's provider would look for that cloud.
#[test]
fn a_cloud_identity_is_refused_where_the_release_lacks_it() {
    let site = Site::with_stock_release(Lab::github);
    site.read_only(site.prepare("--sync-auth=gcp")).fails(&["--sync-auth=gcp", "GitRepository", "`azure`"]);
    site.prepare("--sync-auth=azure").run().succeeds();
    let sync = site.repository().read(SYNC);
    assert!(
        sync.contains("provider: azure") && sync.contains("url: https://") && !sync.contains("secretRef"),
        "{sync}"
    );
    site.read_only(site.prepare("")).succeeds();

    let (_registry, host) = (Registry::on(&site.host), site.host.hostname());
    log_in(&site.lab, &host, &site.host.token());
    with_registry(&site.lab, site.prepare(&format!("--sync-auth=gcp --sync-from=oci://{host}/fleet:prod")))
        .run()
        .succeeds();
    assert!(site.repository().read(SYNC).contains("provider: gcp"));
}
