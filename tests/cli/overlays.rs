//! The overlay build, against the real kustomize.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use fastrand::Rng;
use lab::{Lab, tool};
use serde_json::{Value, json};

use crate::objects::parse;
use crate::site::{bowline, quick_lab};

const CONTROLLERS: [&str; 4] =
    ["source-controller", "kustomize-controller", "helm-controller", "notification-controller"];

struct Builders(Lab);

impl Builders {
    fn start() -> Self {
        let lab = quick_lab();
        lab.write("oracle/gotk-components.yaml", bowline(&lab, "render").run().succeeds().stdout);
        lab.write("oracle/gotk-sync.yaml", "");
        Self(lab)
    }

    /// Asserts that both build the same objects or that both refuse, and returns whether they built.
    #[track_caller]
    fn agree_on(&self, fields: &str) -> bool {
        let overlay = format!("resources: [gotk-components.yaml, gotk-sync.yaml]\n{fields}");
        self.0.write("oracle/kustomization.yaml", &overlay);
        let theirs = self.0.program(tool("kustomize")).args("build oracle").spawn();
        let ours = bowline(&self.0, "render --built --kustomization-override=oracle/kustomization.yaml").run();
        let theirs = theirs.finish();
        if theirs.code != Some(0) {
            assert!(matches!(ours.code, Some(1 | 2)), "kustomize refuses\n{overlay}\n{}\n{ours}", theirs.stderr);
            return false;
        }
        assert!(ours.code == Some(0), "kustomize builds\n{overlay}\n{ours}");
        let (ours, theirs) = (by_identity(&ours.stdout), by_identity(&theirs.stdout));
        assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>(), "for\n{overlay}");
        for (identity, object) in &ours {
            let expected = &theirs[identity];
            assert!(object == expected, "for\n{overlay}\nbowline builds\n{object}\nand kustomize\n{expected}");
        }
        true
    }
}

/// Leaves out the sync objects, which the oracle's empty `gotk-sync.yaml` lacks.
fn by_identity(stream: &str) -> BTreeMap<String, Value> {
    let identity = |object: &Value| {
        format!("{} {} {}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"])
    };
    let objects =
        parse(stream).into_iter().filter(|object| !object["apiVersion"].to_string().contains("toolkit.fluxcd.io"));
    objects.map(|object| (identity(&object), object)).collect()
}

fn deployment(name: &str, pod: Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "flux-system"},
        "spec": {"template": {"spec": pod}},
    })
}

fn patch(target: Value, body: Value) -> String {
    format!("patches: {}\n", json!([{"target": target, "patch": body.to_string()}]))
}

#[test]
fn each_supported_field_builds_as_in_kustomize() {
    let builders = Builders::start();
    let manager = |fields: Value| {
        let mut container = json!({"name": "manager"});
        container.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        deployment("any", json!({"containers": [container]}))
    };
    let (all, helm) = (json!({"kind": "Deployment"}), json!({"kind": "Deployment", "name": "helm-controller"}));
    let operations = json!([
        {"op": "test", "path": "/spec/replicas", "value": 1},
        {"op": "copy", "from": "/metadata/labels", "path": "/metadata/annotations"},
        {"op": "move", "from": "/metadata/labels/app.kubernetes.io~1version", "path": "/metadata/labels/version"},
        {"op": "remove", "path": "/spec/template/spec/containers/0/args/0"},
    ]);
    let json_6902 = json!({"group": "apps", "version": "v1", "kind": "Deployment", "name": "helm-controller"});
    let whole = deployment("helm-controller", json!({"priorityClassName": null, "hostNetwork": true}));
    for fields in [
        String::new(),
        "namespace: gitops\n".to_owned(),
        "commonLabels: {team: platform}\ncommonAnnotations: {owner: sre, version: '1.10'}\n".to_owned(),
        "labels:\n- pairs: {a: x}\n- {pairs: {b: 'true'}, includeSelectors: true}\n- {pairs: {c: z}, includeTemplates: true}\n".to_owned(),
        "replicas: [{name: helm-controller, count: 0}]\n".to_owned(),
        format!(
            "images:\n- {{name: ghcr.io/fluxcd/helm-controller, newName: 'example.com:5000/helm', newTag: '1.0'}}\n\
             - {{name: ghcr.io/fluxcd/source-controller, digest: 'sha256:{}'}}\n",
            "a".repeat(64)
        ),
        format!("patches: {}\n", json!([{"patch": whole.to_string()}])),
        format!("patchesStrategicMerge: {}\n", json!([whole.to_string()])),
        format!("patchesJson6902: {}\n", json!([{"target": json_6902, "patch": operations.to_string()}])),
        patch(helm.clone(), operations),
        patch(all.clone(), manager(json!({"env": [{"name": "HTTPS_PROXY", "value": "p"}, {"name": "GOMEMLIMIT", "$patch": "delete"}]}))),
        patch(all.clone(), manager(json!({"args": ["--only"], "ports": [{"containerPort": 8080, "name": "metrics"}]}))),
        patch(all.clone(), manager(json!({"resources": {"$patch": "replace", "limits": {"memory": "2Gi"}}}))),
        patch(all, deployment("any", json!({"volumes": [{"name": "temp", "emptyDir": {"medium": "Memory"}}]}))),
        patch(helm, deployment("any", json!({"containers": [{"name": "sidecar", "image": "example.com/sidecar"}]}))),
        patch(json!({"kind": "NetworkPolicy"}), json!({"$patch": "delete", "kind": "NetworkPolicy", "metadata": {"name": "any"}})),
    ] {
        assert!(builders.agree_on(&fields), "kustomize refuses the test's own overlay\n{fields}");
    }
}

#[test]
fn what_kustomize_refuses_is_refused() {
    let builders = Builders::start();
    for fields in [
        "replicas: [{name: absent, count: 2}]\n".to_owned(),
        "components: [absent]\n".to_owned(),
        "pathces: []\n".to_owned(),
        format!("patches: {}\n", json!([{"patch": deployment("absent", json!({})).to_string()}])),
        patch(json!({"kind": "Deployment"}), json!([{"op": "remove", "path": "/spec/absent"}])),
        patch(json!({"kind": "Deployment"}), json!([{"op": "test", "path": "/spec/replicas", "value": 9}])),
    ] {
        assert!(!builders.agree_on(&fields), "kustomize builds the test's own overlay\n{fields}");
    }
}

#[test]
fn only_a_remote_base_needs_kustomize_or_kubectl() {
    let generator = "configMapGenerator: [{name: extra, namespace: flux-system, literals: [a=b]}]\n";
    assert!(Builders::start().agree_on(generator));

    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let fields = format!("bases: ['http://{}/remote.yaml']\n{generator}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        let body = "{apiVersion: v1, kind: ConfigMap, metadata: {name: remote}}";
        for mut stream in server.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            let _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        }
    });
    for program in ["kustomize", "kubectl"] {
        let builders = Builders::start();
        builders.0.write("overlay.yaml", format!("resources: [gotk-components.yaml, gotk-sync.yaml]\n{fields}"));
        let render = bowline(&builders.0, "render --built --kustomization-override=overlay.yaml");
        render.run().fails(&["a remote entry of `bases`", "kubectl"]);
        builders.0.put_on_path(program);
        assert!(builders.agree_on(&fields));
    }
}

#[test]
fn the_timeout_holds_against_a_kustomize_that_hangs() {
    let lab = quick_lab();
    bowline(&lab, "render").run().succeeds();
    lab.script("bin/kustomize", "exec sleep 3600");
    lab.write("overlay.yaml", "resources: [gotk-components.yaml, 'https://127.0.0.1/a']\n");
    let render = bowline(&lab, "render --built --kustomization-override=overlay.yaml --timeout=2s");
    render.run().fails(&["--timeout", "kustomize", "remote resources"]);
}

#[test]
fn generated_overlays_build_as_in_kustomize() {
    let builders = Builders::start();
    let built = (0..40).filter(|seed| builders.agree_on(&generate(&mut Rng::with_seed(*seed)))).count();
    assert!(built >= 30, "only {built} of the generated overlays are valid");
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn generate(random: &mut Rng) -> String {
    let patches: Vec<_> = (0..random.usize(1..5)).map(|_| generate_patch(random)).collect();
    let word = pick(random, &["plain", "true", "1.10", "null", "0123"]);
    let image = format!("ghcr.io/fluxcd/{}", pick(random, &CONTROLLERS));
    let optional = [
        ("namespace", json!("gitops")),
        ("commonLabels", json!({"common": word})),
        ("commonAnnotations", json!({"note": pick(random, &[word, "a: b", "two\nlines", "# not a comment"])})),
        (
            "labels",
            json!([{"pairs": {"team": word}, "includeSelectors": random.bool(), "includeTemplates": random.bool()}]),
        ),
        ("images", json!([{"name": image, pick(random, &["newName", "newTag"]): "mirror"}])),
        ("replicas", json!([{"name": pick(random, &CONTROLLERS), "count": random.u8(..4)}])),
    ];
    let chosen = optional.into_iter().filter(|_| random.u8(..3) == 0).chain([("patches", json!(patches))]);
    chosen.map(|(field, value)| format!("{field}: {value}\n")).collect()
}

fn generate_patch(random: &mut Rng) -> Value {
    let (name, number) = (pick(random, &CONTROLLERS), random.u8(..3));
    let targets = [
        json!({"kind": "Deployment"}),
        json!({"kind": "Deployment", "name": name}),
        json!({"kind": "Deployment", "name": "(helm|source)-.*", "namespace": "flux-system"}),
        json!({"group": "apps", "version": "v1", "labelSelector": format!("app.kubernetes.io/component in ({name})")}),
        json!({"kind": "Deployment", "labelSelector": format!("control-plane,app.kubernetes.io/component!={name}")}),
        json!({"kind": "Deployment", "name": "controller"}),
    ];
    let manager = |field: &str, value: Value| json!({"containers": [{"name": "manager", field: value}]});
    let pods = [
        manager("env", json!([{"name": format!("EXTRA_{number}"), "value": "1"}])),
        manager("env", json!([{"name": "RUNTIME_NAMESPACE", "$patch": "delete"}])),
        manager("resources", json!({"limits": {"cpu": null, "memory": format!("{number}Gi")}})),
        manager("volumeMounts", json!([{"name": "extra", "mountPath": pick(random, &["/tmp", "/extra"])}])),
        manager("securityContext", json!({"$patch": "delete"})),
        json!({"containers": [{"name": format!("sidecar-{number}"), "image": "example.com/sidecar:v1"}]}),
        json!({"tolerations": [{"key": format!("taint-{number}"), "operator": "Exists"}]}),
        json!({"volumes": [{"name": pick(random, &["temp", "extra"]), "emptyDir": {"sizeLimit": "1Gi"}}]}),
        json!({"nodeSelector": {"$patch": "replace", "pool": "infra"}}),
    ];
    let pod = "/spec/template/spec";
    let operations = [
        json!({"op": "add", "path": format!("{pod}/containers/0/args/-"), "value": format!("--concurrent={number}")}),
        json!({"op": "add", "path": format!("{pod}/containers/0/args/{number}"), "value": "--inserted"}),
        json!({"op": "add", "path": "/metadata/labels/example.com~1tier", "value": "core"}),
        json!({"op": "replace", "path": format!("{pod}/terminationGracePeriodSeconds"), "value": number}),
        json!({"op": "remove", "path": format!("{pod}/nodeSelector")}),
    ];
    let body = if random.bool() { deployment("any", pick(random, &pods)) } else { json!([pick(random, &operations)]) };
    json!({"target": pick(random, &targets), "patch": body.to_string()})
}
