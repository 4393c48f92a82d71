//! Variables and Secrets that are in place before the first sync, and folders as people have them.

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{Cluster, Lab, without_schemas};
use serde_json::json;

use crate::objects::pod;
use crate::site::*;

const SETTINGS: &str = "/api/v1/namespaces/default/configmaps/settings";

fn settings(data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: settings, namespace: default}}\ndata: {{{data}}}\n")
}

#[test]
fn the_root_fills_in_variables_and_spares_fluxs_crds() {
    let site = Site::with_stock_release(Lab::github);
    site.seed(&[("clusters/prod/settings.yaml", &settings("a: 'x${region}', b: 'x${tier}'"))]);
    site.lab.write("site.env", "\u{feff}# the site\r\nregion=eu-1\r\ntier=\"gold\"\r\n");
    let data = || site.cluster().get(SETTINGS).unwrap()["data"].take();
    site.bootstrap(&format!("{MINIMAL} --substitute-vars --var-file=site.env --var=tier=silver")).run().succeeds();
    assert_eq!(data(), json!({"a": "xeu-1", "b": "xsilver"}));
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/kustomizations.kustomize.toolkit.fluxcd.io";
    assert!(site.cluster().get(crd).unwrap().to_string().contains("${var"));
    site.read_only(site.bootstrap("")).succeeds();
    site.read_only(site.bootstrap("--var=tier=silver --var=region=eu-1")).succeeds();
    site.bowline("config").run().succeeds().mentions(&["- region=eu-1", "substitute-vars: true"]);

    site.bootstrap("--var-file=site.env").run().succeeds();
    assert_eq!(data(), json!({"a": "xeu-1", "b": "xgold"}));

    site.lab.write("site.env", "");
    site.read_only(site.bootstrap("--var-file=site.env")).rejects(&["--var-file", "holds no variable"]);
}

#[test]
fn a_secret_is_written_when_it_differs_and_never_shown() {
    let site = Site::start(Lab::github);
    let (path, binary) = ("/api/v1/namespaces/shop/secrets/db", [0xff, 0, b'\r', b'\n']);
    site.lab.write("key.bin", binary);
    let run = |password: &str, flags: &str| {
        let line =
            format!("{MINIMAL} --verbose --secret-env=shop/db:password=DB --secret-file=shop/db:key=key.bin {flags}");
        site.bootstrap(&line).env("DB", password)
    };
    let stored =
        |key: &str| BASE64_STANDARD.decode(site.cluster().get(path).unwrap()["data"][key].as_str().unwrap()).unwrap();
    site.read_only(run("", "")).rejects(&["shop/db:password", "unset or empty"]);
    site.read_only(run("a", "--secret-env=flux-system:identity=DB")).rejects(&["Flux's own"]);
    let first = run("hunter2", "--secret-env=own:token=DB").run().succeeds();
    first.never_shows("hunter2").never_shows(&BASE64_STANDARD.encode("hunter2"));
    assert_eq!((stored("password"), stored("key")), (b"hunter2".into(), binary.into()));
    assert_eq!(site.cluster().secret("own")["token"], "hunter2");
    assert!(!site.repository().history().contains("hunter2"));
    site.read_only(run("hunter2", "")).succeeds();
    site.read_only(site.bootstrap("")).succeeds();

    site.cluster().merge(path, json!({"stringData": {"other": "kept"}}));
    site.read_only(run("hunter3", "--dry-run --exit-code")).exits(PENDING).mentions(&["Secret/shop/db (password)"]);
    site.cluster().merge(path, json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}}));
    site.read_only(run("hunter3", "")).fails(&["Helm manages it", "--allow=data-loss"]);
    run("hunter3", "--allow=data-loss").run().succeeds();
    assert_eq!((stored("password"), stored("other")), (b"hunter3".into(), b"kept".into()));
}

#[test]
fn a_move_takes_the_overlay_along_and_applies_it_once() {
    let site = Site::start(Lab::github);
    let overlay = "resources: [gotk-components.yaml, gotk-sync.yaml]\npatches:\n- {path: ../../../patches/infra.yaml, target: {kind: Deployment}}\n";
    let patch = "- {op: add, path: /spec/template/spec/tolerations/-, value: {key: infra, operator: Exists}}\n";
    site.seed(&[(OVERLAY, overlay), ("patches/infra.yaml", patch)]);
    site.bootstrap(&format!("{MINIMAL} --toleration-keys=spot")).run().succeeds();
    let before = site.cluster().deployment("source-controller");
    assert_eq!(pod(&before)["tolerations"].as_array().unwrap().len(), 2);
    site.bootstrap("--path=clusters/eu/prod --allow=repoint").run().succeeds().mentions(&["taken along"]);
    assert_eq!(site.cluster().deployment("source-controller")["spec"], before["spec"]);
    site.read_only(site.bootstrap("--path=clusters/eu/prod")).succeeds();
}

#[test]
fn a_root_sync_with_other_names_gets_no_twin() {
    let site = Site::start(Lab::github);
    site.prepare(MINIMAL).run().succeeds();
    let (repository, roots) =
        (site.repository(), "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations");
    let renamed = repository
        .read(SYNC)
        .replacen("name: flux-system", "name: fleet", 1)
        .replace("metadata:\n  name: flux-system", "metadata:\n  name: platform");
    repository
        .commit(&[(SYNC, &renamed.replace("GitRepository\n    name: flux-system", "GitRepository\n    name: fleet"))]);
    site.bootstrap("").run().succeeds();
    site.read_only(site.bootstrap("")).succeeds();
    site.command("status").run().succeeds();

    // Without the file, the names come from the cluster.
    site.cluster().merge(&Cluster::SOURCE.replace("ies/flux-system", "ies/fleet"), json!({"spec": {"interval": "1h"}}));
    repository.remove(SYNC);
    site.bootstrap("--interval=2m").run().succeeds();
    assert_eq!(site.cluster().names(roots), ["platform"]);
    assert!(repository.read(SYNC).contains("name: fleet"));
}

#[test]
fn config_and_status_tell_what_a_patch_has_put_in_force() {
    let site = Site::start(Lab::github);
    site.bootstrap(&format!("{MINIMAL} --sync-period=5m")).run().succeeds();
    let patches = "patches:\n- target: {kind: Kustomization}\n  patch: '- {op: replace, path: /spec/interval, value: 30m0s}'\n\
                   images: [{name: ghcr.io/fluxcd/source-controller, newTag: v1.0.0}]\n";
    site.repository().commit(&[(OVERLAY, &(site.repository().read(OVERLAY) + patches))]);
    site.bootstrap("").run().succeeds();
    site.bowline("config").run().succeeds().mentions(&["sync-period: 30m0s"]);
    site.command("status").run().succeeds().mentions(&["sync-period is 30m0s", "source-controller:v1.0.0"]);
}

#[test]
fn a_preview_names_the_choices_of_a_first_run_and_what_an_upgrade_changes() {
    let site = Site::start(Lab::github);
    let flags = format!("{MINIMAL} --toleration-keys=infra --interval=5m --size=small");
    site.prepare(&format!("{flags} --dry-run")).run().succeeds().mentions(&[
        "toleration-keys: infra",
        "interval: 5m0s",
        "small",
    ]);
    site.prepare(&flags).run().succeeds();
    let newer = |text: &str| without_schemas(text).replace("kustomize-controller:v1.8.", "kustomize-controller:v1.8.9");
    site.lab.releases.publish("v2.8.99", newer);
    let preview = site.prepare("--version=v2.8.99 --dry-run").run().succeeds().never_shows("app.kubernetes.io/version");
    let words = preview.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("kustomize-controller: v1.8.5 → v1.8.95") && !words.contains("source-controller: v1"),
        "{words}"
    );
    assert!(!words.contains("CRD"), "no CRD changes but for its label: {words}");
}
