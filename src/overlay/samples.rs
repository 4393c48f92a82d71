//! Seeded repositories for comparing builds with kustomize's.

use std::cell::RefCell;
use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::yaml;

const NAMES: [&str; 3] = ["web", "db", "default"];
const GENERATED: [&str; 3] = ["settings", "login", "web"];
const NAMESPACES: [&str; 3] = ["one", "two", "default"];
const KINDS: [(&str, &str); 17] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
    ("example.com/v1", "Widget"),
    ("v1", "Pod"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("v1", "ServiceAccount"),
    ("v1", "ConfigMap"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
];

/// A repository whose folder `top` includes a base and a component.
pub fn repository(seed: u64) -> BTreeMap<String, String> {
    let generator = Generator { random: RefCell::new(Rng::with_seed(seed)), files: RefCell::default() };
    let mut objects: Vec<Value> = (0..9).map(|_| generator.object()).collect();
    let mut seen = std::collections::BTreeSet::new();
    objects.retain(|object| seen.insert((object["kind"].to_string(), object["metadata"]["name"].to_string())));
    let (in_base, in_top) = objects.split_at(objects.len() / 2);

    generator.write("base/objects.yaml", yaml::emit_all(in_base));
    generator.write("shared/list.yaml", yaml::emit(&json!({"apiVersion": "v1", "kind": "List", "items": in_top})));
    generator.kustomization("base", json!({"resources": ["objects.yaml"]}), in_base);
    generator.kustomization("top/part", json!({"kind": "Component", "resources": []}), &objects);
    let mut top = json!({"resources": ["../shared/list.yaml"], "components": ["part"]});
    if generator.one_in(4) {
        top["bases"] = json!(["../base"])
    } else {
        top["resources"] = json!(["../base", "../shared/list.yaml"])
    }
    generator.kustomization("top", top, &objects);
    generator.files.into_inner()
}

struct Generator {
    random: RefCell<Rng>,
    files: RefCell<BTreeMap<String, String>>,
}

impl Generator {
    fn below(&self, bound: usize) -> usize {
        self.random.borrow_mut().usize(..bound)
    }

    fn one_in(&self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Some of the items of a list in any order, or some of the fields of a mapping.
    fn some(&self, mut all: Value) -> Value {
        match &mut all {
            Value::Object(fields) => fields.retain(|_, _| self.one_in(2)),
            Value::Array(items) => {
                items.retain(|_| !self.one_in(3));
                self.random.borrow_mut().shuffle(items);
            }
            _ => {}
        }
        all
    }

    /// The required fields and some of the optional ones.
    fn with(&self, mut required: Value, optional: Value) -> Value {
        json_patch::merge(&mut required, &self.some(optional));
        required
    }

    fn write(&self, path: &str, text: String) {
        self.files.borrow_mut().insert(path.to_owned(), text);
    }

    fn pairs(&self) -> Value {
        self.some(json!({"app": self.pick(&NAMES), "example.com/tier": self.pick(&["1", "7", "yes"]), "team": "a"}))
    }

    fn container(&self, name: &str) -> Value {
        let image = self.pick(&["nginx", "nginx:1.0", "host:5000/nginx:2", "redis:6@sha256:abc", "nginx-extra"]);
        let variable = |name| json!({"name": name, "value": self.pick(&NAMES)});
        let mount = |path| json!({"mountPath": path, "name": self.pick(&NAMES)});
        let port = |number, protocol| json!({"containerPort": number, "protocol": protocol, "name": self.pick(&NAMES)});
        let ports = match self.below(5) {
            0 => json!([{"containerPort": 70, "name": self.pick(&NAMES)}, {"containerPort": 60}, port(90, "TCP")]),
            _ => json!([port(80, "TCP"), port(80, "UDP"), port(90, "TCP")]),
        };
        self.with(
            json!({"name": name}),
            json!({
                "image": image,
                "args": self.some(json!(["--a", "--b=1"])),
                "env": self.some(json!([variable("A"), variable("B"), variable(self.pick(&["A", "C", "C", "C"]))])),
 "envFrom": [{self.pick(&["configMapRef", "secretRef"]): {"name": self.pick(&GENERATED)}}],
                "volumeMounts": self.some(json!([mount("/a"), mount("/b")])),
                "ports": self.some(ports),
                "resources": {"limits": self.some(json!({"cpu": self.pick(&["1m", "2m"]), "memory": "1Gi"}))},
            }),
        )
    }

    fn pod(&self) -> Value {
        let term = json!({"labelSelector": self.some(json!({"matchLabels": self.pairs()})), "topologyKey": "zone"});
        let spec = self.with(json!({"containers": self.some(json!([self.container("manager"), self.container("proxy")]))}), json!({
            "initContainers": [self.container("setup")],
            "tolerations": self.some(json!([{"key": "a"}, {"key": "b"}])),
            "nodeSelector": self.pairs(),
            "serviceAccountName": self.pick(&NAMES),
            "imagePullSecrets": self.some(json!([{"name": "a"}, {"name": "b"}])),
            "volumes": self.some(json!([{"name": "a", "emptyDir": {}}, {"name": "b", "image": {"reference": "nginx"}}])),
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
            "topologySpreadConstraints": [term.and("whenUnsatisfiable", self.pick(&["A", "B"]))],
        }));
        self.with(json!({"spec": spec}), json!({"metadata": {"labels": self.pairs()}}))
    }

    fn body(&self, kind: &str) -> Value {
        let reference = || self.with(json!({"name": self.pick(&NAMES)}), json!({"namespace": self.pick(&NAMESPACES)}));
        let selector = || self.some(json!({"matchLabels": self.pairs()}));
        let workload =
            || self.with(json!({"template": self.pod()}), json!({"selector": selector(), "replicas": self.below(3)}));
        let port = |number| json!({"port": number, "protocol": "TCP", "name": self.pick(&NAMES)});
        match kind {
            "Pod" => json!({"spec": self.pod()["spec"]}),
            "CronJob" => json!({"spec": {"jobTemplate": {"spec": workload()}}}),
            "StatefulSet" => {
                json!({"spec": self.with(workload(), json!({"volumeClaimTemplates": [{"metadata": {"name": "a"}}]}))})
            }
            "Service" => {
                json!({"spec": self.some(json!({"selector": self.pairs(), "ports": self.some(json!([port(1), port(2)]))}))})
            }
            "ServiceAccount" => self.some(json!({"secrets": [reference()], "imagePullSecrets": [reference()]})),
            "ConfigMap" => json!({"data": self.pairs()}),
            "NetworkPolicy" => {
                json!({"spec": {"podSelector": selector(), "ingress": [{"from": [{"podSelector": selector()}]}]}})
            }
            "RoleBinding" | "ClusterRoleBinding" => {
                json!({"subjects": [reference().and("kind", "ServiceAccount"), reference().and("kind", self.pick(&["User", "ServiceAccount"]))]})
            }
            "ValidatingWebhookConfiguration" => {
                json!({"webhooks": [{"name": self.pick(&NAMES), "clientConfig": {"service": reference()}}]})
            }
            _ => json!({"spec": workload()}),
        }
    }

    fn metadata(&self, name: &Value) -> Value {
        let optional = json!({"labels": self.pairs(), "annotations": self.pairs(), "finalizers": self.some(json!(["a", "b", "c"]))});
        self.with(json!({"name": name}), optional)
    }

    fn object(&self) -> Value {
        let (version, kind) = self.pick(&KINDS);
        let mut metadata =
            self.with(self.metadata(&self.pick(&NAMES).into()), json!({"namespace": self.pick(&NAMESPACES)}));
        if self.one_in(20) {
            metadata["annotations"]["config.kubernetes.io/local-config"] = self.pick(&["true", "false"]).into();
        }
        self.body(kind).and("apiVersion", version).and("kind", kind).and("metadata", metadata)
    }

    /// Sprinkles nulls and directives over the body of a patch.
    fn add_directives(&self, value: &mut Value, is_item: bool) {
        match value {
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.add_directives(field, false);
                    if (!is_item || field.is_object() || field.is_array()) && self.one_in(15) {
                        field.take();
                    }
                }
                if self.one_in(12) {
                    fields.insert("$patch".into(), self.pick(&["delete", "delete", "replace", "merge"]).into());
                }
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.add_directives(item, true));
                if items.first().is_some_and(Value::is_object) && self.one_in(40) {
                    items.push(json!({"$patch": self.pick(&["replace", "delete"])}));
                }
            }
            _ => {}
        }
    }

    fn merge_patch(&self, object: &Value) -> Value {
        let mut patch = self.body(object["kind"].as_str().unwrap());
        self.add_directives(&mut patch, false);
        let mut metadata = self.metadata(&object["metadata"]["name"]);
        if self.one_in(6) {
            metadata[self.pick(&["labels", "annotations"])] =
                self.pick(&[json!({"app": null}), json!({"app": 5}), json!(null)]);
        }
        if let Some(namespace) = object["metadata"].get("namespace") {
            metadata["namespace"] = namespace.clone();
        }
        patch
            .and("apiVersion", object["apiVersion"].clone())
            .and("kind", object["kind"].clone())
            .and("metadata", metadata)
    }

    fn json_patch(&self) -> String {
        let likely = [
            "{op: add, path: /metadata/annotations/example.com~1a, value: 5}",
            "{op: add, path: /metadata/labels, value: {app: db}}",
            "{op: add, path: /extra, value: [yes, 0644, 2001-02-03, null]}",
            "{op: copy, from: /metadata/name, path: /copied}",
            "{op: add, path: /metadata/namespace, value: two}",
        ];
        let risky = [
            "{op: add, path: /spec/template/spec/containers/0/args/-, value: --c}",
            "{op: replace, path: /spec/replicas, value: 9}",
            "{op: remove, path: /metadata/labels}",
            "{op: remove, path: /spec/template/spec/containers/-1}",
            "{op: move, from: /metadata/labels, path: /moved}",
            "{op: replace, path: /metadata/absent, value: 1}",
            "{op: test, path: /metadata/name, value: web}",
            "{op: replace, path: /metadata/name, value: renamed}",
        ];
        (0..=self.below(2))
            .map(|_| format!("- {}\n", if self.one_in(5) { self.pick(&risky) } else { self.pick(&likely) }))
            .collect()
    }

    fn target(&self, object: &Value) -> Value {
        let selectors = [
            "app=web",
            "app != db",
            "team",
            "!team",
            "app in (web, db),team==a",
            "app notin (db)",
            "example.com/tier>3",
        ];
        let extra = match self.below(9) {
            0 => json!({"name": object["metadata"]["name"]}),
            1 => json!({"name": self.pick(&["web|db", "d.*", "we"])}),
            2 => json!({"namespace": self.pick(&["one", "default", "t.o", "moved", ".*"])}),
            3 => json!({"labelSelector": self.pick(&selectors)}),
            4 => json!({"annotationSelector": self.pick(&selectors)}),
            5 => json!({"group": self.pick(&["apps", ".*k8s.io"]), "version": "v1"}),
            _ => json!({}),
        };
        extra.and("kind", object["kind"].clone())
    }

    /// An entry that holds the patch, or names a new file that does.
    fn entry(&self, folder: &str, text: String) -> Value {
        if self.one_in(2) {
            return json!({"patch": text});
        }
        let name = format!("patch-{}.yaml", self.files.borrow().len());
        self.write(&format!("{folder}/{name}"), text);
        json!({"path": name})
    }

    fn patch_entry(&self, folder: &str, objects: &[Value]) -> Value {
        let object = self.pick(objects);
        match self.below(6) {
            0 | 1 => self.entry(folder, self.json_patch()).and("target", self.target(&object)),
            2 => {
                self.entry(folder, yaml::emit_all(&[self.merge_patch(&object), self.merge_patch(&self.pick(objects))]))
            }
            _ => self.entry(folder, yaml::emit(&self.merge_patch(&object))).and("target", self.target(&object)),
        }
    }

    fn kustomization(&self, folder: &str, mut fields: Value, objects: &[Value]) {
        let object = self.pick(objects);
        let name = &object["metadata"]["name"];
        let image = self.with(
            json!({"name": self.pick(&["nginx", "redis", "host:5000/nginx", "ngin.*"])}),
            json!({"newName": "mirror/redis", "newTag": "3", "digest": "sha256:def"}),
        );
        let labels = self.with(
            json!({"pairs": self.pairs()}),
            json!({"includeSelectors": self.one_in(2), "includeTemplates": true}),
        );
        let mut generated = json!({"name": self.pick(&GENERATED), "literals": self.some(json!(["A=1", "B=<b>"]))});
        generated =
            self.with(generated, json!({"namespace": self.pick(&NAMESPACES), "options": {"labels": self.pairs()}}));
        if self.one_in(12) {
            generated["behavior"] = self.pick(&["merge", "replace"]).into();
        }
        let replacement = json!({
            "source": {"kind": object["kind"], "name": name},
            "targets": [{"select": self.target(&self.pick(objects)), "fieldPaths": ["metadata.labels.copied"], "options": {"create": true}}],
        });
        let by_name = self.entry(folder, yaml::emit(&self.merge_patch(&object)));
        let optional = [
            ("patches", 1, (0..self.below(3)).map(|_| self.patch_entry(folder, objects)).collect()),
            ("patchesStrategicMerge", 5, json!([by_name.get("path").unwrap_or(&by_name["patch"])])),
            (
                "patchesJson6902",
                7,
                json!([self
                    .entry(folder, self.json_patch())
                    .and("target", self.target(&object).and("name", name.clone()))]),
            ),
            ("namespace", 3, self.pick(&["moved", "one"]).into()),
            ("labels", 3, json!([labels])),
            (self.pick(&["namePrefix", "nameSuffix"]), 3, self.pick(&["x", "z"]).into()),
            (self.pick(&["configMapGenerator", "secretGenerator"]), 2, json!([generated])),
            ("replacements", 8, json!([replacement])),
            ("commonLabels", 5, self.some(json!({"common": "a", "app": "1"}))),
            ("commonAnnotations", 4, self.pairs()),
            ("images", 3, json!([image])),
            ("replicas", if object["kind"] == "Deployment" { 2 } else { 40 }, json!([{"name": name, "count": 4}])),
        ];
        for (field, rarity, value) in optional {
            if self.one_in(rarity) {
                fields[field] = value;
            }
        }
        self.write(&format!("{folder}/kustomization.yaml"), yaml::emit(&fields));
    }
}

trait And {
    /// The mapping with one more field.
    fn and(self, key: &str, value: impl Into<Value>) -> Value;
}

impl And for Value {
    fn and(mut self, key: &str, value: impl Into<Value>) -> Value {
        self[key] = value.into();
        self
    }
}
