//! `bowline render --tree`, against the real flux.

use std::collections::BTreeSet;

use fastrand::Rng;
use lab::{Lab, Program, tool};
use serde_json::{Value, json};

use crate::objects::{as_saved_on_windows, parse};
use crate::site::bowline;

/// A Flux Kustomization in `flux-system` that reads the cluster's own repository.
fn kustomization(name: &str, path: &str, more: Value) -> Value {
    let mut spec = json!({"interval": "10m", "path": path, "prune": true, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    json_patch::merge(&mut spec, &more);
    json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
        "metadata": {"name": name, "namespace": "flux-system"}, "spec": spec,
    })
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": data})
}

/// A checkout whose cluster `prod` applies the folder `apps`.
fn checkout(spec: Value, files: &[(&str, &str)]) -> Lab {
    let lab = Lab::start();
    lab.write("tree/clusters/prod/apps.yaml", kustomization("apps", "./apps", spec).to_string());
    for (path, text) in files {
        lab.write(&format!("tree/{path}"), text);
    }
    lab
}

fn render(lab: &Lab) -> Program {
    bowline(lab, "render --tree=tree --name=prod")
}

#[test]
fn each_object_is_printed_with_its_file_and_no_secret_is_shown() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login, namespace: flux-system}\nstringData: {token: hidden-1}\n";
    let files = [
        ("clusters/prod/login.yaml", &*as_saved_on_windows(secret)),
        ("apps/kustomization.yaml", "resources: [a.yaml]\nsecretGenerator: [{name: made, literals: [key=hidden-2]}]"),
        ("apps/a.yaml", &config_map("a", json!({"url": "https://${token}@example.com"})).to_string()),
    ];
    let lab = checkout(json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "login"}]}}), &files);
    let shown = ["# flux-system/apps: apps/a.yaml", "https://${token}@", "unchecked", "MASKED"];
    render(&lab).run().succeeds().mentions(&shown).never_shows("hidden").never_shows("aGlkZGVu");
}

#[test]
fn every_failure_is_named_with_its_file_and_its_kustomization() {
    let other = kustomization("other", "./other", json!({})).to_string();
    let files = [
        ("apps/kustomization.yaml", "resources: [gone.yaml]"),
        ("clusters/prod/other.yaml", &other),
        ("other/a.yaml", "a: ["),
    ];
    let lab = checkout(json!({}), &files);
    render(&lab).run().fails(&["flux-system/apps", "gone.yaml", "flux-system/other", "other/a.yaml"]);
    bowline(&lab, "render --tree=tree --name=typo").run().fails(&["clusters/typo", "--name"]);
    bowline(&lab, "render --tree=absent --name=prod").run().fails(&["--tree", "absent"]);
}

#[test]
fn an_unset_variable_fails_the_check_where_it_would_fail_flux() {
    let map = config_map("a", json!({"greeting": "hello ${forgotten}"})).to_string();
    let lab = checkout(json!({"postBuild": {"substitute": {"site": "lab"}}}), &[("apps/a.yaml", &map)]);
    render(&lab).run().succeeds().mentions(&["no value for `forgotten`"]);
    render(&lab).args("--version=v2.9.4").run().fails(&["forgotten", "apps/a.yaml", "flux-system/apps"]);
}

#[cfg(unix)]
#[test]
fn no_link_or_path_leads_out_of_the_checkout() {
    let lab = checkout(json!({}), &[("apps/a.yaml", &config_map("a", json!({})).to_string())]);
    let outside = lab.write("outside/b.yaml", config_map("outside", json!({})).to_string());
    let link =
        |target: &std::path::Path, name: &str| std::os::unix::fs::symlink(target, lab.folder().join(name)).unwrap();
    // Flux gets no link in its artifact, so one inside the repository adds nothing.
    link("a.yaml".as_ref(), "tree/apps/again.yaml");
    assert_eq!(parse(&render(&lab).run().succeeds().stdout).len(), 2);

    link(&outside, "tree/apps/b.yaml");
    link(outside.parent().unwrap(), "tree/linked");
    render(&lab).run().fails(&["apps/b.yaml", "leads out"]);
    for entry in ["../linked/b.yaml", "../../outside/b.yaml"] {
        lab.write("tree/apps/kustomization.yaml", format!("resources: [{entry}]"));
        render(&lab).run().fails(&["leads out", "flux-system/apps"]);
    }
}

#[test]
fn generated_trees_build_as_in_flux() {
    for seed in 0..12 {
        let lab = Lab::start();
        let mut generator = Generator { lab: &lab, random: Rng::with_seed(seed), count: 0 };
        generator.folder("clusters/prod", 0);
        lab.write("root.yaml", kustomization("flux-system", "./clusters/prod", json!({})).to_string());
        // flux writes into the folders while it builds them, so the two cannot run side by side.
        let ours = render(&lab).run().succeeds();
        let flux = lab.program(tool("flux")).args(
            "build kustomization flux-system --path=tree/clusters/prod --kustomization-file=root.yaml --dry-run \
             --recursive --local-sources=GitRepository/flux-system/flux-system=tree",
        );
        let (ours, theirs) = (comparable(&ours.stdout), comparable(&flux.run().succeeds().stdout));
        assert!(ours.len() > 5, "seed {seed}");
        assert_eq!(Vec::from_iter(ours.difference(&theirs)), Vec::from_iter(theirs.difference(&ours)), "seed {seed}");
    }
}

/// The objects without Secrets' values, and without the labels by which flux names their Kustomization.
fn comparable(stream: &str) -> BTreeSet<String> {
    let tidy = |mut object: Value| {
        let labels = json!({"kustomize.toolkit.fluxcd.io/name": null, "kustomize.toolkit.fluxcd.io/namespace": null});
        json_patch::merge(&mut object, &json!({"metadata": {"labels": labels}}));
        if object["kind"] == "Secret" {
            object["data"].take();
        }
        object.to_string()
    };
    parse(stream).into_iter().map(tidy).collect()
}

struct Generator<'a> {
    lab: &'a Lab,
    random: Rng,
    count: usize,
}

impl Generator<'_> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn some_of(&mut self, mut fields: Value) -> Value {
        fields.as_object_mut().unwrap().retain(|_, _| self.random.u8(..3) == 0);
        fields
    }

    fn new_name(&mut self) -> String {
        self.count += 1;
        format!("n{}", self.count)
    }

    fn write(&self, path: &str, content: impl ToString) {
        self.lab.write(&format!("tree/{path}"), content.to_string());
    }

    /// Fills a folder with objects, subfolders and Flux Kustomizations, and perhaps lists them in a kustomization.
    fn folder(&mut self, path: &str, depth: usize) {
        let name = self.new_name();
        let values =
            ["${size}", "${size:=9}0", "$${size}", "${site^^}x${unset}", "${flag}", "${site/a/o} $site", "yes"];
        let value = self.pick(&values);
        let container = json!({"name": "web", "image": "example.com/web:1", "envFrom": [{"configMapRef": {"name": name}}], "args": [value]});
        let mut deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "default"},
            "spec": {"template": {"spec": {"containers": [container]}}},
        });
        if self.random.u8(..6) == 0 {
            deployment["metadata"]["annotations"] = json!({"kustomize.toolkit.fluxcd.io/substitute": "disabled"});
        }
        self.write(&format!("{path}/web.yaml"), deployment);
        self.write(&format!("{path}/notes.md"), "not: [yaml");
        let mut entries = vec!["web.yaml".to_owned()];
        for index in 0..[3, 2, 1, 0][depth] {
            let child = self.child(depth + 1);
            self.write(&format!("{path}/children/{index}.yml"), child);
            entries.push(format!("children/{index}.yml"));
        }
        if depth > 0 && self.random.bool() {
            let inner = format!("{name}-inner");
            self.write(
                &format!("{path}/inner/kustomization.yaml"),
                json!({"resources": ["listed.yaml"], "nameSuffix": "-in"}),
            );
            self.write(&format!("{path}/inner/listed.yaml"), config_map(&inner, json!({"value": value})));
            self.write(&format!("{path}/inner/unlisted.yaml"), config_map("unlisted", json!({})));
            entries.push("inner".to_owned());
        }
        if self.random.bool() {
            let generated = json!([{"name": name, "namespace": "default", "literals": [format!("value={value}")]}]);
            let mut fields = self.some_of(json!({
                "configMapGenerator": generated, "secretGenerator": generated, "namePrefix": "own-", "unknownField": true,
                "images": [{"name": "example.com/web", "newTag": 2}], "labels": [{"pairs": {"team": "own"}}],
            }));
            fields["resources"] = entries.into();
            let file = self.pick(&["kustomization.yaml", "kustomization.yml", "Kustomization"]);
            self.write(&format!("{path}/{file}"), fields);
        }
    }

    fn child(&mut self, depth: usize) -> Value {
        let name = self.new_name();
        self.folder(&format!("apps/{name}"), depth);
        let part = json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "configMapGenerator": [{"name": format!("{name}-part")}]});
        self.write(&format!("parts/{name}/kustomization.yaml"), part);
        let patches = [
            json!({"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/replicas, value: 3}"}),
            json!({"target": {"kind": "Deployment"}, "patch": "{kind: Any, metadata: {name: any, labels: {patched: 'yes'}}}"}),
            json!({"target": {"kind": "Kustomization"}, "patch": "{kind: Any, metadata: {name: any}, spec: {nameSuffix: -up}}"}),
        ];
        let optional = json!({
            "targetNamespace": "shop", "namePrefix": "eu-", "nameSuffix": "-v2", "patches": [self.pick(&patches)],
            "images": [{"name": "example.com/web", "newName": "mirror.example.com/web"}],
            "components": [format!("../../parts/{name}"), "../absent"],
            "commonMetadata": {"labels": {"team": "common"}, "annotations": {"note": "common"}},
        });
        let mut spec = self.some_of(optional);
        spec["ignoreMissingComponents"] = true.into();
        spec["sourceRef"] = json!({"namespace": "flux-system"});
        if self.random.bool() {
            spec["postBuild"] =
                json!({"substitute": self.some_of(json!({"size": "3x", "site": "lab", "flag": "a#b"}))});
        }
        kustomization(&name, &format!("{}apps/{name}", self.pick(&["", "./", "/"])), spec)
    }
}

#[test]
fn given_variables_replace_those_of_the_checkout() {
    let spec = json!({"postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "cluster-vars"}]}});
    let lab = checkout(spec, &[("apps/a.yaml", &config_map("a", json!({"region": "${region}"})).to_string())]);
    render(&lab).args("--var=region=eu-1").run().succeeds().mentions(&["region: eu-1"]);

    let mut committed = config_map("cluster-vars", json!({"region": "us-1"}));
    committed["metadata"]["namespace"] = json!("flux-system");
    lab.write("tree/clusters/prod/flux-system/bowline/cluster-vars.yaml", committed.to_string());
    render(&lab).run().succeeds().mentions(&["region: us-1"]);
    render(&lab).args("--var=region=eu-1").run().succeeds().mentions(&["region: eu-1"]).never_shows("us-1");
}
