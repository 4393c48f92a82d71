//! Compares builds, and the YAML that they read and print, with the real kustomize.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use super::field_spec::{Missing, visit};
use super::{InProcessOnly, build, kinds, samples};
use crate::object::Object;
use crate::yaml;

pub type Repository = BTreeMap<String, String>;

/// What kustomize prints for the folder `top`, or its error.
pub fn kustomize(repository: &Repository) -> Result<String, String> {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in repository {
        let file = root.path().join(path);
        fs_err::create_dir_all(file.parent().unwrap()).unwrap();
        fs_err::write(file, text).unwrap();
    }
    let mut command = Command::new(lab::tool("kustomize"));
    command.args(["build", "--load-restrictor=LoadRestrictionsNone", "top"]).current_dir(&root).env_clear();
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn as_set(documents: impl IntoIterator<Item = Value>) -> String {
    let mut objects: Vec<Object> = documents.into_iter().map(Object::new).collect();
    objects.sort_by_key(|object| (object.id(), object.api_version().to_owned()));
    yaml::emit_all(objects.iter().map(|object| &object.json))
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    SameObjects,
    BothFail,
}

/// Builds both ways, and describes the difference if there is one.
pub fn compare(repository: &Repository) -> Result<Agreement, String> {
    let ours =
        build(repository, "top", &InProcessOnly).map(|built| as_set(built.objects.into_iter().map(Object::into_json)));
    match (ours, kustomize(repository).map(|text| as_set(yaml::documents(&text, "output").unwrap()))) {
        (Err(_), Err(_)) => Ok(Agreement::BothFail),
        (Ok(ours), Ok(theirs)) if ours == theirs => Ok(Agreement::SameObjects),
        (Ok(ours), Ok(theirs)) => {
            Err(similar::TextDiff::from_lines(&theirs, &ours).unified_diff().header("kustomize", "ours").to_string())
        }
        (Ok(_), Err(error)) => Err(format!("only kustomize fails: {error}")),
        (Err(error), Ok(_)) => Err(format!("only we fail: {error}")),
    }
}

fn with_objects(kustomization: &str, objects: &str) -> Repository {
    let kustomization = format!("resources: [objects.yaml]\n{kustomization}");
    [("top/kustomization.yaml".to_owned(), kustomization), ("top/objects.yaml".to_owned(), objects.to_owned())].into()
}

#[track_caller]
fn assert_same(repository: &Repository) {
    let overlay = &repository["top/kustomization.yaml"];
    let agreement = compare(repository).unwrap_or_else(|difference| panic!("{overlay}\n{difference}"));
    assert_eq!(agreement, Agreement::SameObjects, "{overlay}\n{:?}", kustomize(repository));
}

/// `BOWLINE_LAB_SEEDS` asks for more of them.
#[test]
fn generated_overlays_build_as_in_kustomize() {
    let count = std::env::var("BOWLINE_LAB_SEEDS").map_or(64, |count| count.parse().unwrap());
    let (mut built, mut differences) = (0, Vec::new());
    for (seed, repository) in (0..count).map(samples::repository).enumerate() {
        match compare(&repository) {
            Ok(agreement) => built += u64::from(agreement == Agreement::SameObjects),
            Err(difference) => differences.push(format!("seed {seed}: {difference}\nfiles: {}", json!(repository))),
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(built >= count / 2, "only {built} of the generated overlays are valid");
}

#[test]
fn each_kind_has_the_scope_and_the_fields_that_kustomize_gives_it() {
    let unknown = [
        ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"),
        ("autoscaling/v2", "HorizontalPodAutoscaler"),
        ("flowcontrol.apiserver.k8s.io/v1", "FlowSchema"),
        ("storage.k8s.io/v1", "CSIStorageCapacity"),
        ("example.com/v1", "Namespace"),
        ("example.com/v1", "Service"),
        ("example.com/v1", "StatefulSet"),
        ("example.com/v1", "Deployment"),
    ];
    let object = |(version, kind)| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a", "finalizers": ["old"]}});
    let objects: Vec<Value> =
        kinds::known().map(|(version, kind, _)| (version, kind)).chain(unknown).map(object).collect();
    let kustomization = "namespace: moved\ncommonLabels: {a: b}\ncommonAnnotations: {c: d}\n\
        replicas: [{name: a, count: 2}]\n\
        patches: [{target: {}, patch: '{kind: Any, metadata: {name: any, finalizers: [new]}}'}]";
    assert_same(&with_objects(kustomization, &yaml::emit_all(&objects)));
}

#[test]
fn a_label_leaks_into_a_selector_as_in_kustomize() {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}";
    let labels = "labels: [{pairs: {app: first}, includeSelectors: true}, {pairs: {app: second}}]";
    let repository = with_objects(labels, deployment);
    assert_same(&repository);
    assert!(!kustomize(&repository).unwrap().contains("first"));
}

#[test]
fn scalars_are_typed_as_in_kustomize() {
    let scalars = "yes,on,N,True,tRue,~,Null,nULL,0644,0o644,089,0x1F,-0x1f,0x+1,0b11,0b2,1_000,1__,_1,+1,-0,\
        1e3,1.0,1.50,.5,5.,-.5e1,1e21,1e999,inf,+inf,1.5e-7,123456789.5,\
        18446744073709551615,18446744073709551616,-9223372036854775808,1:30,1.2.3,=,\
        2001-02-03,2001-02-30,2001-2-3t4:5:6.50+01:00,2001-02-03T04:05:06Z,2001-02-03T04:05:06,2001-02-03 04:05:06,\
        '1',!!str 1,!!int '1',!!binary aGk=,!own text";
    let items: String = scalars.split(',').map(|scalar| format!("- {scalar}\n")).collect();
    let metadata = "{name: a, annotations: {a: 1.0, b: 0644, c: 2001-02-03}}";
    let text = format!("apiVersion: a/v1\nkind: A\nmetadata: {metadata}\nspec:\n{items}");
    assert_eq!(yaml::emit(&yaml::documents(&text, "test").unwrap()[0]), kustomize(&with_objects("", &text)).unwrap());
}

#[test]
fn folded_text_gains_the_empty_lines_that_kustomize_adds() {
    let texts = ["a\nb", "a(\n  b\n  c\n)\n  d", "a\n\nb\n\n  c\n\nd", "a \n  b"];
    let item = |text: &str| format!("- >-\n  {0}\n- >\n  {0}\n", text.replace('\n', "\n  ").replace("\n  \n", "\n\n"));
    let object = format!("apiVersion: a/v1\nkind: A\nmetadata: {{name: a}}\nspec:\n{}", texts.map(item).concat());
    assert_same(&with_objects("", &object));
}

#[test]
fn values_are_printed_as_by_kustomize() {
    let mut random = fastrand::Rng::with_seed(5);
    let keys: Value =
        ["a1", "a2", "a02", "a10", "A", "_", "1", "a-b", "aB", "a.b", "a100"].into_iter().map(|key| (key, 0)).collect();
    let values: Vec<Value> = (0..1500).map(|_| yaml::tests::awkward_value(&mut random, 3)).collect();
    let object = json!({"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}, "keys": keys, "spec": values});
    let (ours, theirs) = (yaml::emit(&object), kustomize(&with_objects("", &yaml::emit(&object))).unwrap());
    assert!(ours == theirs, "{}", similar::TextDiff::from_lines(&theirs, &ours).unified_diff());
}

fn with_files(mut repository: Repository, files: &[(&str, &str)]) -> Repository {
    repository.extend(files.iter().map(|(path, text)| (path.to_string(), text.to_string())));
    repository
}

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web}
  annotations:
    blank:
    origin: $(HOST):$(PORT) $$(HOST) $(OTHER)
spec:
  replicas: 1
  paused:
  minReadySeconds: null
  template:
    spec:
      containers:
      - name: web
        image: example.com/web:1
        args: [--host=$(HOST), $(PORT)]
        env: [{name: A, value: '1'}, {name: B, value: '2'}, {name: A, value: '3'}]
        envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: login}}]
        resources:
      - {name: web-proxy, image: proxy}
---
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {ports: [{port: 80, name: http}]}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: widget}
spec:
  from: [{name: settings, size: 1}, {name: other, size: 2}]
  login: {name: login}
  size: 1
  picture: example.com/web
  json: '{\"b\": {\"c\": \"<\"}, \"a\": 1}'
  yaml: \"z: 1 # first\\na:\\n  b: old\\n\"
";

#[test]
fn generators_make_the_names_and_contents_that_kustomize_makes() {
    let long = format!("{}\n<&>\u{2028}\u{1}\u{8}é", "long ".repeat(40));
    let files = [
        ("top/a.env", "\u{feff}A=1\r\n  # note\r\n\r\n B = \"two\" \r\nBARE\r\nC=x=y"),
        ("top/long.txt", &*long),
        (
            "base/kustomization.yaml",
            "namePrefix: b-\nconfigMapGenerator: [{name: old, literals: [A=1, B=2], options: {labels: {a: b}}}]",
        ),
    ];
    for fields in [
        "configMapGenerator: [{name: settings, envs: [a.env], files: [long.txt, k=../top/a.env], literals: ['Q=\"x\"', E=]}]",
        "secretGenerator: [{name: login, files: [long.txt], literals: [a=b], type: example.com/own}, {name: none}]",
        "configMapGenerator: [{name: settings}, {name: other, namespace: far, env: a.env}]\nnameSuffix: -x",
        "generatorOptions: {labels: {a: b, c: d}, annotations: {e: '1'}, immutable: true}\n\
         configMapGenerator: [{name: settings, options: {labels: {a: own}, disableNameSuffixHash: true}}, {name: b}]",
        "bases: [../base]\nconfigMapGenerator: [{name: old, behavior: merge, literals: [B=3, C=4]}]",
        "bases: [../base]\nconfigMapGenerator: [{name: b-old, behavior: replace, options: {disableNameSuffixHash: true}}]",
        "bases: [../base]\nbuildMetadata: [originAnnotations]\nsecretGenerator: [{name: login}]",
        "bases: [../base]\nbuildMetadata: [transformerAnnotations]\nnamespace: a\nlabels: [{pairs: {a: b}}]",
        "generators:\n- |\n  apiVersion: builtin\n  kind: SecretGenerator\n  metadata: {name: login}\n  envs: [a.env]",
    ] {
        assert_same(&with_files(with_objects(fields, WEB), &files));
    }
}

#[test]
fn every_reference_that_kustomize_follows_is_followed() {
    let object =
        |api_version: &str, kind: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
    let version_of = |kind: &str| {
        kinds::known().find(|known| known.1 == kind).map_or("admissionregistration.k8s.io/v1", |known| known.0)
    };
    let mut objects = BTreeMap::new();
    for (index, rule) in super::references::USUAL.iter().enumerate() {
        let name = format!("target-{index}");
        let mut target = object(version_of(&rule.target.kind), &rule.target.kind);
        target["metadata"]["name"] = name.as_str().into();
        objects.insert(name.clone(), target);
        for (number, spec) in rule.field_specs.iter().enumerate() {
            let own_version = format!("{}/v1", spec.kinds.group);
            let version = if spec.kinds.group.is_empty() { version_of(&spec.kinds.kind) } else { &own_version };
            let mut referrer = object(version, &spec.kinds.kind);
            referrer["metadata"]["name"] = format!("referrer-{index}-{number}").into();
            let reference = if spec.path == "subjects" { json!([{"name": name}]) } else { json!(name) };
            visit(&mut referrer, &spec.path, Missing::Create, &mut |place| *place = reference.clone());
            objects.insert(format!("{name}-{number}"), referrer);
        }
    }
    let repository = with_objects("namePrefix: new-", &yaml::emit_all(objects.values()));
    assert_same(&repository);
    assert!(!kustomize(&repository).unwrap().contains(" target-"));
}

#[test]
fn replacements_and_vars_copy_what_kustomize_copies() {
    let replace = |source: &str, select: &str, target: &str| {
        format!("replacements: [{{source: {{kind: {source}}}, targets: [{{select: {{kind: {select}}}, {target}}}]}}]")
    };
    let port = "Service, fieldPath: 'spec.ports.[name=http].port'";
    let tag = "Deployment, fieldPath: spec.template.spec.containers.0.image, options: {delimiter: ':', index: 1}";
    for fields in [
        replace(port, "Deployment", "fieldPaths: [spec.replicas, 'spec.template.spec.containers.[name=web].image']"),
        replace(port, "Widget", "fieldPaths: [spec.from.*.size, 'metadata.labels.[a.b/c]', spec.new.0.a\\.b], options: {create: true}"),
        replace("Service", "'.*'", "reject: [{name: front}, {labelSelector: app}], options: {delimiter: '-', index: -1}"),
        replace(tag, "Widget", "fieldPaths: [spec.picture], options: {delimiter: ':', index: 5}"),
        replace("Deployment, fieldPath: metadata.labels", "Widget", "fieldPaths: [spec.login, 'spec.from.[name=new].all'], options: {create: true}"),
        replace("Service", "Widget", "fieldPaths: [spec.json.b.c, spec.yaml.a.b]"),
        "namePrefix: a-\nreplacements: [{path: replacements.yaml}]".to_owned(),
        "namePrefix: a-\nvars:\n- {name: HOST, objref: {apiVersion: v1, kind: Service, name: front}}\n\
         - {name: PORT, objref: {apiVersion: v1, kind: Service, name: front}, fieldref: {fieldpath: 'spec.ports[0].port'}}"
            .to_owned(),
    ] {
        let listed = "- {source: {name: front}, targets: [{select: {name: widget}, fieldPaths: [spec.login.name]}]}";
        assert_same(&with_files(with_objects(&fields, WEB), &[("top/replacements.yaml", listed)]));
    }
    for fields in [
        replace("Service", "Widget", "fieldPaths: [spec.absent]"),
        replace("Service", "Widget", "fieldPaths: [spec.size]"),
        replace("Absent", "Widget", "fieldPaths: [spec.picture]"),
        replace("''", "Widget", "fieldPaths: [spec.picture]"),
    ] {
        assert_eq!(compare(&with_objects(&fields, WEB)), Ok(Agreement::BothFail), "{fields}");
    }
}

#[test]
fn configurations_plugins_and_schemas_work_as_in_kustomize() {
    let plugin = |kind: &str, fields: &str| {
        format!(
            "transformers: ['{{apiVersion: builtin, kind: {kind}, metadata: {{name: a, namespace: far}}, {fields}}}']"
        )
    };
    let merge = |body: &str| {
        format!("patches: [{{target: {{name: web|widget}}, patch: '{{kind: Any, metadata: {{name: any}}, {body}}}'}}]")
    };
    let files = [
        (
            "top/places.yaml",
            "nameReference: [{kind: ConfigMap, version: v1, fieldSpecs: [{kind: Widget, path: spec/from/name}]}]\n\
             namespace: [{kind: Widget, path: spec/login/namespace, create: true}]\n\
             namePrefix: [{kind: Widget, path: spec/login/name}]\nimages: [{kind: Widget, path: spec/picture}]\n\
             commonLabels: [{kind: Widget, path: spec/labels, create: true}]\nreplicas: [{kind: Widget, path: spec/size}]",
        ),
        (
            "top/types.json",
            r#"{"example.com/v1.Widget": {"Schema": {"properties": {"apiVersion": {}, "kind": {}, "metadata": {}, "spec": {"$ref": "example.com/v1.Spec"}}}},
                "example.com/v1.Spec": {"Schema": {"properties": {"login":
                    {"x-kubernetes-object-ref-api-version": "v1", "x-kubernetes-object-ref-kind": "Secret"}}}}}"#,
        ),
        (
            "top/schema.json",
            r#"{"definitions": {"Widget": {"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Widget"}],
                "properties": {"spec": {"properties": {"from": {"type": "array", "items": {"type": "object"},
                    "x-kubernetes-patch-strategy": "merge", "x-kubernetes-patch-merge-key": "name"}}}}}}}"#,
        ),
        ("top/add.yaml", "- {op: add, path: /extra, value: true}"),
        ("plugins/kustomization.yaml", "resources: [patch.yaml]"),
        (
            "plugins/patch.yaml",
            "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: add.yaml, target: {}}",
        ),
    ];
    for fields in [
        "configurations: [places.yaml]\nconfigMapGenerator: [{name: settings}]\nnamespace: far\nnamePrefix: a-\n\
         commonLabels: {a: b}\nimages: [{name: example.com/web, newTag: '2'}]\nreplicas: [{name: widget, count: 3}]"
            .to_owned(),
        "crds: [types.json]\nsecretGenerator: [{name: login}]".to_owned(),
        "openapi: {path: schema.json}\npatches: [{target: {name: widget}, patch: '{kind: A, metadata: {name: a}, spec: {from: [{name: other, size: 5}]}}'}]".to_owned(),
        "transformers: [../plugins]\nsortOptions: {order: fifo}\nNAMEPREFIX: a-".to_owned(),
        "images: [{name: proxy, tagSuffix: -x}]\nlabels: [{pairs: {a: b}, fields: [{kind: Widget, path: spec/login}]}]".to_owned(),
        "patches: [{target: {name: front}, patch: '{kind: Other, metadata: {name: back}}', options: {allowNameChange: true, allowKindChange: true}}]".to_owned(),
        "patches: [{target: {name: widget}, patch: '- {op: add, path: spec/spec/from/-1, value: 1}\n\n- {op: remove, path: /spec/from/-2}'}]".to_owned(),
        merge("spec: {size: 2}"),
        plugin("NamespaceTransformer", "unsetOnly: true"),
        plugin("PrefixSuffixTransformer", "prefix: a-, suffix: -z, fieldSpecs: [{kind: Service, path: metadata/name}]"),
        plugin("LabelTransformer", "labels: {a: b}, fieldSpecs: [{path: metadata/labels, create: true}]"),
        plugin("AnnotationsTransformer", "annotations: {a: b}, fieldSpecs: [{path: metadata/annotations}]"),
        plugin("ImageTagTransformer", "imageTag: {name: proxy, newName: other}"),
        plugin("ReplicaCountTransformer", "replica: {name: widget, count: 2}, fieldSpecs: [{path: spec/size}]"),
        plugin("PatchJson6902Transformer", "target: {name: web}, path: add.yaml"),
    ] {
        assert_same(&with_files(with_objects(&fields, WEB), &files));
    }
}
