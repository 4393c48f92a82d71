//! `render --tree` beside `flux build kustomization --recursive`, on the layout that is usual for a large cluster.

use std::path::Path;

use lab::{Lab, tool};
use serde_json::{Value, json};

use super::{BOWLINE, Figure, median, timed, under_time};

const FLUX_ARGUMENTS: &str = "build kustomization flux-system --path=tree/clusters/prod --kustomization-file=root.yaml \
    --dry-run --recursive --local-sources=GitRepository/flux-system/flux-system=tree";

type Fill = fn(&Lab, usize);

pub fn measure(rounds: usize) {
    let cases: [(&str, Fill, usize); 4] = [
        ("apps", fill_with_apps, 125),
        ("apps", fill_with_apps, 1250),
        ("patches", fill_with_patches, 300),
        ("patches", fill_with_patches, 3000),
    ];
    println!(
        "\n{:30}{:>18}{:>18}{:>10}{:>9}",
        format!("--tree, median of {rounds}"),
        "bowline",
        "flux",
        "speed-up",
        "memory"
    );
    for (noun, fill, size) in cases {
        let lab = Lab::start();
        lab.write("root.yaml", text(&[kustomization("flux-system", "clusters/prod")]));
        fill(&lab, size);
        let figure = |program: &Path, arguments: &str, rounds| {
            let runs: Vec<Figure> =
                (0..rounds).map(|_| timed(&lab, under_time(&lab, program).args(arguments))).collect();
            Figure {
                seconds: median(runs.iter().map(|run| run.seconds)),
                megabytes: median(runs.iter().map(|run| run.megabytes)),
            }
        };
        let arguments = "render --tree=tree --name=prod";
        let objects = lab.program(&*BOWLINE).args(arguments).run().succeeds().stdout.matches("\nkind: ").count();
        let ours = figure(&BOWLINE, arguments, rounds);
        print!("{:30}{:8.3} s{:5.0} MB", format!("{size} {noun}, {objects} objects"), ours.seconds, ours.megabytes);
        // flux takes minutes at ten times the size.
        if size < 1000 {
            let theirs = figure(&tool("flux"), FLUX_ARGUMENTS, rounds);
            let (speed_up, memory) = (theirs.seconds / ours.seconds, ours.megabytes / theirs.megabytes);
            print!("{:8.3} s{:5.0} MB{speed_up:9.1}x{memory:8.2}x", theirs.seconds, theirs.megabytes);
        }
        println!();
    }
}

fn text(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("---\n{document:#}\n")).collect()
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "flux-system"}, "spec": spec})
}

fn kustomization(name: &str, path: &str) -> Value {
    let spec = json!({"interval": "10m", "path": path, "prune": true, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec)
}

fn deployment(name: &str) -> Value {
    let container = json!({
        "name": "web", "image": "example.com/web:1", "args": ["--host=web.${domain}"], "envFrom": [{"configMapRef": {"name": name}}],
        "ports": [{"containerPort": 8080}], "resources": {"requests": {"cpu": "10m"}, "limits": {"memory": "128Mi"}},
    });
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    object("apps/v1", "Deployment", name, json!({"selector": {"matchLabels": {"app": name}}, "template": template}))
}

/// Each app has a Kustomization of its own, and seven objects: one generated, and one from a shared component.
fn fill_with_apps(lab: &Lab, count: usize) {
    lab.write("tree/clusters/prod/apps.yaml", text(&[kustomization("apps", "definitions")]));
    let alert =
        object("notification.toolkit.fluxcd.io/v1beta3", "Alert", "alert", json!({"providerRef": {"name": "chat"}}));
    lab.write("tree/shared/alert.yaml", text(&[alert]));
    lab.write(
        "tree/shared/kustomization.yaml",
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [alert.yaml]",
    );
    for name in (0..count).map(|number| format!("app-{number}")) {
        let mut definition = kustomization(&name, &format!("apps/{name}"));
        let patch = json!({"target": {"kind": "HelmRelease"}, "patch": "{kind: Any, metadata: {name: any}, spec: {timeout: 10m}}"});
        let more = json!({
            "targetNamespace": name, "components": ["../../shared"], "patches": [patch],
            "commonMetadata": {"labels": {"app": name}}, "postBuild": {"substitute": {"domain": "example.com"}},
        });
        json_patch::merge(&mut definition["spec"], &more);
        lab.write(&format!("tree/definitions/{name}.yaml"), text(&[definition]));
        let values = Value::from_iter(
            (0..20).map(|number| (format!("setting{number}"), json!({"enabled": true, "size": number}))),
        );
        let objects = [
            deployment(&name),
            object("v1", "Service", &name, json!({"selector": {"app": name}, "ports": [{"port": 80}]})),
            object(
                "gateway.networking.k8s.io/v1",
                "HTTPRoute",
                &name,
                json!({"hostnames": [format!("{name}.${{domain}}")]}),
            ),
            object("source.toolkit.fluxcd.io/v1", "OCIRepository", &name, json!({"url": "oci://example.com/chart"})),
            object(
                "helm.toolkit.fluxcd.io/v2",
                "HelmRelease",
                &name,
                json!({"chartRef": {"kind": "OCIRepository", "name": name}, "values": values}),
            ),
        ];
        for (index, object) in objects.into_iter().enumerate() {
            lab.write(&format!("tree/apps/{name}/{index}.yaml"), text(&[object]));
        }
        let listed = "resources: [0.yaml, 1.yaml, 2.yaml, 3.yaml, 4.yaml]";
        lab.write(
            &format!("tree/apps/{name}/kustomization.yaml"),
            format!("{listed}\nconfigMapGenerator: [{{name: {name}, literals: [a=b]}}]"),
        );
    }
}

/// One kustomization with that many Deployments, and a patch that names each: half by a target, half by itself.
fn fill_with_patches(lab: &Lab, count: usize) {
    let names: Vec<String> = (0..count).map(|number| format!("web-{number}")).collect();
    let patch = |(index, name): (usize, &String)| match index % 2 {
        0 => json!({"patch": object("apps/v1", "Deployment", name, json!({"replicas": 2})).to_string()}),
        _ => {
            json!({"target": {"kind": "Deployment", "name": name}, "patch": "- {op: add, path: /spec/replicas, value: 2}"})
        }
    };
    let listed = json!({"resources": ["all.yaml"], "patches": Value::from_iter(names.iter().enumerate().map(patch))});
    lab.write("tree/clusters/prod/all.yaml", text(&Vec::from_iter(names.iter().map(|name| deployment(name)))));
    lab.write("tree/clusters/prod/kustomization.yaml", text(&[listed]));
}
