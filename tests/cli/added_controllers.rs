//! Controllers that are not Flux's: `--components-extra=NAME=SOURCE`.

use lab::{Cluster, Lab, Reply};
use serde_json::{Value, json};

use crate::objects::{arguments, container, find, parse};
use crate::site::*;

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/runners/deployments/runner-controller";
const CERTIFICATE: &str =
    "apiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: serving, namespace: runners}\n";

fn definition(group: &str, kind: &str, description: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]},
    })
}

/// A controller with a sidecar, and a CRD too big for client-side apply.
fn manifests(image: &str, arguments: &[&str]) -> String {
    let labels = json!({"app": "runner-controller"});
    let containers = json!([
        {"name": "proxy", "image": "registry.example.com/kube-rbac-proxy:v1", "args": ["--upstream=http://127.0.0.1"]},
        {"name": "manager", "image": image, "args": arguments},
    ]);
    let objects = [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "runners"}}),
        definition("example.com", "Runner", &"long ".repeat(60_000)),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "runner-controller", "namespace": "runners"},
            "spec": {"selector": {"matchLabels": labels},
                     "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}},
        }),
    ];
    objects.iter().map(|object| format!("{object:#}\n---\n")).collect()
}

#[test]
fn sync_period_reaches_only_a_container_that_takes_it() {
    let lab = quick_lab();
    let other = "registry.example.com/other:v1";
    for (image, given, flags, takes_it) in [
        ("summerwind/actions-runner-controller:v0.27.6", "--leader-elect", "", true),
        (other, "--sync-period=1h", "", true),
        (other, "--leader-elect", "--sync-period-container=runners:manager", true),
        (other, "--leader-elect", "", false),
    ] {
        lab.write("runners.yaml", manifests(image, &[given]));
        let render =
            bowline(&lab, "render --built --components-extra=runners=runners.yaml --sync-period=90s").args(flags);
        let objects = parse(&render.run().succeeds().stdout);
        let added = find(&objects, "Deployment", "runner-controller");
        assert_eq!(arguments(added).last().unwrap(), if takes_it { "--sync-period=1m30s" } else { given });
        assert_eq!(container(added, "proxy")["args"], json!(["--upstream=http://127.0.0.1"]));
        assert!(!arguments(find(&objects, "Deployment", "source-controller")).concat().contains("sync-period"));
    }
}

#[test]
fn a_source_may_be_a_file_a_folder_or_a_url_but_may_hold_no_plain_secret() {
    let site = Site::start(Lab::github);
    let text = manifests("registry.example.com/other:v1", &[]);
    let (first, rest) = text.split_once("---\n").unwrap();
    site.lab.write("runners.yaml", &text);
    site.lab.write("folder/a.yaml", first);
    site.lab.write("folder/b.yml", rest);
    site.lab.write("folder/README.md", "Not a manifest: [");
    let (web, served) = (site.lab.secure_releases(), text.clone());
    web.server.intercept(move |_, _| Some(Reply::new(200, served.clone())));

    let adding = |source: &str| site.prepare(&format!("--components-extra=runners={source}"));
    adding("runners.yaml").run().succeeds();
    assert!(site.repository().files().iter().any(|path| path.contains("/bowline/runners/")));
    site.read_only(adding("folder")).succeeds();
    site.read_only(adding(&format!("{}/runners.yaml", web.url()))).succeeds();

    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: app-key, namespace: runners}\nstringData: {key: hunter2}\n";
    site.lab.write("runners.yaml", text + secret);
    site.read_only(adding("runners.yaml")).fails(&["Secret", "app-key"]).never_shows("hunter2");
}

#[test]
fn an_added_controller_has_its_own_sync_and_cannot_block_the_root() {
    let site = Site::start(Lab::gitlab);
    let cluster = site.cluster();
    let source =
        site.lab.write("runners.yaml", manifests("summerwind/actions-runner-controller:v1", &[]) + CERTIFICATE);
    let flags = format!("{MINIMAL} --components-extra=runners=runners.yaml --sync-period=5m");
    site.read_only(site.bootstrap(&flags)).fails(&["Certificate", "cert-manager.io"]);

    cluster.apply(definition("cert-manager.io", "Certificate", "A certificate"));
    lab::wait_until("the kind to be served", || cluster.get("/apis/cert-manager.io/v1").is_some());
    site.bootstrap(&flags).run().succeeds();
    let deployment = cluster.get(DEPLOYMENT).unwrap();
    assert_eq!(arguments(&deployment), ["--sync-period=5m0s"]);
    assert_eq!(deployment["status"]["availableReplicas"], 1);
    assert_ne!(deployment["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"], "flux-system");
    assert!(cluster.names(Cluster::DEFINITIONS).contains(&"runners.example.com".to_owned()));

    std::fs::remove_file(source).unwrap();
    site.read_only(site.bootstrap("")).succeeds();
    site.bootstrap("--sync-period=2m").run().succeeds();
    assert_eq!(arguments(&cluster.get(DEPLOYMENT).unwrap()), ["--sync-period=2m0s"]);

    // On a rebuilt cluster cert-manager may be yet to come, from this same repository.
    cluster.wipe();
    let rebuilt = site.bootstrap("--only=cluster").run().mentions(&["cert-manager.io"]);
    assert!(matches!(rebuilt.code, Some(0 | PENDING)), "{rebuilt}");
    site.assert_synced();

    site.bootstrap("--components-extra= --allow=data-loss").run().succeeds();
    assert!(!site.repository().files().iter().any(|path| path.contains("runners")));
}

#[test]
fn an_added_controller_that_does_not_start_is_diagnosed() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    site.cluster().set_conditions(lab::Conditions { registry: Some("ghcr.io/"), ..Default::default() });
    site.lab.write("runners.yaml", manifests("registry.example.com/other:v1", &[]));
    let adding = site.bootstrap("--components-extra=runners=runners.yaml --timeout=20s");
    adding.run().fails(&["runner-controller", "registry.example.com/"]);
}

#[test]
fn a_patch_reaches_the_one_of_two_namesakes_that_it_selects() {
    let lab = quick_lab();
    let deployment = |namespace: &str, spec: Value| {
        let metadata = json!({"name": "controller-manager", "namespace": namespace});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}).to_string()
    };
    for name in ["a", "b"] {
        lab.write(&format!("{name}.yaml"), deployment(name, json!({"replicas": 1})));
    }
    lab.write("patch.yaml", deployment("b", json!({"replicas": 3})));
    let render = |flags: &str| bowline(&lab, "render --built").args(flags).run();
    let objects = parse(&render("--components-extra=a=a.yaml,b=b.yaml --patch=patch.yaml").succeeds().stdout);
    let managers = objects.iter().filter(|object| object["metadata"]["name"] == "controller-manager");
    assert_eq!(managers.map(|object| &object["spec"]["replicas"]).collect::<Vec<_>>(), [1, 3]);

    render("--components-extra=a=a.yaml --patch=patch.yaml").fails(&["matches no object"]);
    lab.write("ours.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}");
    render("--components-extra=a=ours.yaml").fails(&["Namespace/flux-system"]);
}
