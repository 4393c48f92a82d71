//! Flags, patches, overlays and post-renderers that change Flux's own controllers.

use std::fs;

use lab::{AgeKey, Conditions, Host, Lab};
use serde_json::{Value, json};

use crate::objects::*;
use crate::site::*;

const OWN_OVERLAY: &str = "\
# The controllers belong on the infra nodes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
    - gotk-components.yaml   # written by the bootstrap
    - gotk-sync.yaml
patches:
    - target: {kind: Deployment}
      patch: '- {op: add, path: /spec/template/spec/tolerations, value: [{key: infra, operator: Exists}]}'
";

fn built(lab: &Lab, flags: &str) -> Vec<Value> {
    parse(&bowline(lab, "render --built").args(flags).run().succeeds().stdout)
}

#[test]
fn flags_append_to_the_controllers_that_they_name() {
    let lab = quick_lab();
    let stock = built(&lab, "");
    let added = |flags: &str| {
        let objects = built(&lab, flags);
        ["source", "kustomize", "helm", "notification"].map(|name| {
            let [before, after] =
                [&stock, &objects].map(|all| arguments(find(all, "Deployment", &format!("{name}-controller"))));
            let mut added = after.strip_prefix(&before[..]).expect("the stock arguments stay").to_vec();
            added.sort();
            added.join(" ")
        })
    };
    let flags = "--controller-arg=source-controller:--a=1,2 --feature-gate=helm-controller:OOMWatch=true";
    assert_eq!(added(flags), ["--a=1,2", "", "--feature-gates=OOMWatch=true", ""]);
    for (size, argument) in [("small", "--concurrent=5"), ("medium", "--concurrent=10"), ("large", "--concurrent=20")] {
        assert_eq!(added(&format!("--size={size}"))[1..3], [argument; 2]);
    }
    let (account, refs) = ("--default-service-account=default", "--no-cross-namespace-refs=true");
    let lockdown =
        [String::new(), format!("{account} {refs} --no-remote-bases=true"), format!("{account} {refs}"), refs.into()];
    assert_eq!(added("--multitenant"), lockdown);

    let selected = built(&lab, "--node-selector=pool=infra --node-selector=example.com/spot=true");
    let expected = json!({"kubernetes.io/os": "linux", "pool": "infra", "example.com/spot": "true"});
    assert_eq!(pod(find(&selected, "Deployment", "source-controller"))["nodeSelector"], expected);

    let awkward = "--note=a: b # 'c' \"d\" {{ e }}";
    let outcome = bowline(&lab, "render --built").arg(format!("--controller-arg=helm-controller:{awkward}")).run();
    assert!(has_argument(find(&parse(&outcome.succeeds().stdout), "Deployment", "helm-controller"), awkward));
}

#[test]
fn a_patch_may_take_either_form_and_must_match_something() {
    let lab = quick_lab();
    let merge = "\
# More room for Helm
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: helm-controller}
spec:
  template:
    spec:
      containers:
        - name: manager
          resources: {limits: {memory: &memory 3Gi}, requests: {memory: *memory}}
---
$patch: delete
apiVersion: v1
kind: Service
metadata: {name: webhook-receiver}
";
    lab.write("merge.yaml", merge);
    lab.write("saved.yaml", as_saved_on_windows(merge));
    lab.write("json.yaml", "target: {kind: Deployment, name: source-controller}\npatch: |\n  - {op: replace, path: /spec/replicas, value: 0}\n");
    let objects = built(&lab, "--patch=merge.yaml --patch=json.yaml");
    let resources = &container(find(&objects, "Deployment", "helm-controller"), "manager")["resources"];
    assert_eq!((&resources["limits"]["memory"], &resources["requests"]["memory"]), (&json!("3Gi"), &json!("3Gi")));
    assert!(resources["limits"]["cpu"].is_string());
    assert!(!objects.iter().any(|object| object["metadata"]["name"] == "webhook-receiver"));
    assert_eq!(find(&objects, "Deployment", "source-controller")["spec"]["replicas"], 0);
    assert_eq!(built(&lab, "--patch=saved.yaml --patch=json.yaml"), objects);

    lab.write("typo.yaml", merge.replace("helm-controller", "helm-controler"));
    bowline(&lab, "render --built --patch=typo.yaml").run().rejects(&["helm-controler"]);
}

#[test]
fn customisation_sits_beside_the_stock_file_is_remembered_and_can_be_undone() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    cluster.set_conditions(Conditions { taint: Some("infra"), ..Conditions::default() });
    let repository = site.seed(&[(OVERLAY, OWN_OVERLAY)]);
    site.bootstrap("").run().succeeds();
    assert_eq!(repository.read(OVERLAY), OWN_OVERLAY);
    let (stock, stock_pod) = (repository.read(COMPONENTS), pod(&cluster.deployment("kustomize-controller")).clone());

    let age_key = AgeKey::generate(&site.lab.folder().join("age.txt")).secret;
    site.lab.write(
        "patch.yaml",
        "kind: Deployment\napiVersion: apps/v1\nmetadata: {name: helm-controller}\nspec: {minReadySeconds: 7}\n",
    );
    let flags = "--controller-arg=kustomize-controller:--requeue-dependency=5s --node-selector=pool=infra --size=large \
                 --feature-gate=kustomize-controller:StrictPostBuildSubstitutions=true --multitenant --patch=patch.yaml \
                 --sops-age-key-file=age.txt";
    site.bootstrap(flags).args("--verbose").run().succeeds().never_shows(&age_key);
    assert!(repository.read(COMPONENTS) == stock && !repository.history().contains(&age_key));
    let overlay = repository.read(OVERLAY);
    assert!(OWN_OVERLAY.lines().all(|line| overlay.lines().any(|kept| kept == line)), "{overlay}");
    assert!(has_argument(&cluster.deployment("kustomize-controller"), "--requeue-dependency=5s"));
    assert_eq!(cluster.deployment("helm-controller")["spec"]["minReadySeconds"], 7);
    let spec = &cluster.kustomization()["spec"];
    assert_eq!(
        (&spec["serviceAccountName"], &spec["decryption"]["provider"]),
        (&json!("kustomize-controller"), &json!("sops"))
    );
    let decryption = cluster.secret(spec["decryption"]["secretRef"]["name"].as_str().unwrap());
    assert!(decryption.iter().any(|(name, value)| name.ends_with(".agekey") && value.contains(&age_key)));
    site.read_only(site.bootstrap(flags)).succeeds();
    site.read_only(site.bootstrap("")).succeeds();

    let undo =
        "--controller-arg= --node-selector= --size= --feature-gate= --multitenant=false --patch= --sops-age-key-file=";
    site.bootstrap(undo).run().succeeds();
    assert_eq!(repository.files(), ["README.md", COMPONENTS, SYNC, OVERLAY]);
    assert_eq!(pod(&cluster.deployment("kustomize-controller")), &stock_pod);
    let spec = &cluster.kustomization()["spec"];
    assert!(spec["serviceAccountName"].is_null() && spec["decryption"].is_null(), "{spec:#}");
    site.assert_synced();
}

#[test]
fn an_overlay_may_have_any_name_that_kustomize_takes_but_may_not_leave_the_repository() {
    let site = Site::start(Lab::github);
    let (other_name, outside) = (OVERLAY.replace(".yaml", ".yml"), site.lab.write("outside.yaml", SHOP_FILE.1));
    let repository = site.seed(&[]);
    for path in ["../../../../outside.yaml", outside.to_str().unwrap()] {
        repository.commit(&[(&other_name, &format!("resources: [gotk-components.yaml, gotk-sync.yaml, {path}]\n"))]);
        site.read_only(site.prepare("")).fails(&["outside.yaml"]);
    }

    let overriding = "- target: {kind: Deployment, name: helm-controller}\n  \
                      patch: '- {op: add, path: /spec/template/spec/containers/0/args/-, value: --concurrent=2}'\n";
    repository.commit(&[(
        &other_name,
        &format!("resources: [gotk-components.yaml, gotk-sync.yaml]\npatches:\n{overriding}"),
    )]);
    let overridden = site.prepare("--controller-arg=helm-controller:--concurrent=9");
    site.read_only(overridden).fails(&["entry 1 of `patches`", "--concurrent=2"]);
    site.prepare("--size=medium").run().succeeds().mentions(&["overrides `--concurrent=10`"]);
    assert!(!repository.files().contains(&OVERLAY.to_owned()) && repository.read(&other_name).contains("bowline"));

    site.lab.write("override.yaml", OWN_OVERLAY);
    site.prepare("--name=edge --kustomization-override=override.yaml").run().succeeds();
    assert_eq!(repository.read(&OVERLAY.replace("prod", "edge")), OWN_OVERLAY);
    site.read_only(site.prepare("--name=edge --kustomization-override=override.yaml")).succeeds();
}

#[test]
fn a_post_renderer_shapes_the_commit_sees_no_token_and_is_never_run_unasked() {
    let site = Site::start(Lab::github);
    let failing = [
        ("echo 'policy says no' >&2; exit 4", "policy says no"),
        ("cat > discarded", "post-renderer"),
        ("echo 'a: [b'", "post-renderer"),
    ];
    for (body, words) in failing {
        site.lab.script("broken", body);
        site.read_only(site.bootstrap("--post-renderer=./broken")).fails(&[words]);
    }

    let added = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: added, namespace: flux-system}";
    site.lab.script("render", &format!("env > seen; sed \"s/--log-level=info/--log-level=$1/\"; echo '{added}'"));
    let rendered = || site.bootstrap(&format!("{MINIMAL} --post-renderer=./render --post-renderer-args=error"));
    rendered().run().succeeds();
    assert!(site.cluster().get(&format!("{NAMESPACE}/configmaps/added")).is_some());
    assert!(has_argument(&site.cluster().deployment("source-controller"), "--log-level=error"));
    let seen_file = site.lab.folder().join("seen");
    let seen = fs::read_to_string(&seen_file).unwrap();
    assert!(seen.contains("clusters/prod") && !seen.contains(&site.host.token()), "{seen}");
    site.read_only(rendered()).succeeds();

    fs::remove_file(&seen_file).unwrap();
    site.read_only(site.bootstrap("")).fails(&["--post-renderer"]);
    let printed = site.bowline("config").run().succeeds().stdout;
    assert!(printed.contains("post-renderer") && parse(&printed)[0]["post-renderer"].is_null(), "{printed}");
    site.bootstrap("--post-renderer=").run().succeeds();
    assert!(site.cluster().get(&format!("{NAMESPACE}/configmaps/added")).is_none() && !seen_file.exists());
}

#[test]
fn an_empty_override_resets_only_an_overlay_that_came_from_the_flag() {
    let site = Site::start(Lab::github);
    let own = "resources: [gotk-components.yaml, gotk-sync.yaml]\ncommonAnnotations: {team: a}\n";
    site.seed(&[(OVERLAY, own)]);
    site.prepare("--kustomization-override=").run().succeeds();
    assert_eq!(site.repository().read(OVERLAY), own);

    site.lab.write("override.yaml", own.replace("team: a", "team: b"));
    site.prepare("--kustomization-override=override.yaml").run().succeeds();
    assert!(site.repository().read(OVERLAY).contains("team: b"));
    site.prepare("--kustomization-override=").run().succeeds();
    assert!(!site.repository().read(OVERLAY).contains("team"));
    assert_eq!(site.repository().files().len(), 4);
}
