//! Compares builds, and the YAML that they read and print, with the real kustomize.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use super::{InProcessOnly, Stop, build, builder, generator, kinds};
use crate::object::Object;
use crate::programs::Programs;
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
    LeftToKustomize,
}

/// Builds both ways, and describes the difference if there is one.
pub fn compare(repository: &Repository) -> Result<Agreement, String> {
    let ours = match builder::build(repository, "top", &InProcessOnly) {
        Ok(built) => Ok(as_set(built.objects.into_iter().map(Object::into_json))),
        Err(Stop::Failed(error)) => Err(error.to_string()),
        Err(Stop::NeedsTool(_)) => return Ok(Agreement::LeftToKustomize),
    };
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

fn assert_same(repository: &Repository) {
    assert_eq!(compare(repository).unwrap_or_else(|difference| panic!("{difference}")), Agreement::SameObjects);
}

#[test]
fn generated_overlays_build_as_in_kustomize() {
    let outcomes: Vec<Agreement> = (0..48)
        .map(|seed| {
            compare(&generator::repository(seed)).unwrap_or_else(|difference| panic!("seed {seed}: {difference}"))
        })
        .collect();
    let built = outcomes.iter().filter(|outcome| **outcome == Agreement::SameObjects).count();
    assert!(built >= 27, "only {built} cases were built in process");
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
fn a_label_that_kustomize_would_leak_into_a_selector_is_left_to_it() {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}";
    let labels = "labels: [{pairs: {app: first}, includeSelectors: true}, {pairs: {app: second}}]";
    let repository = with_objects(labels, deployment);
    assert_eq!(compare(&repository), Ok(Agreement::LeftToKustomize));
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
fn values_are_printed_as_by_kustomize() {
    let mut random = fastrand::Rng::with_seed(5);
    let keys: Value =
        ["a1", "a2", "a02", "a10", "A", "_", "1", "a-b", "aB", "a.b", "a100"].into_iter().map(|key| (key, 0)).collect();
    let values: Vec<Value> = (0..1500).map(|_| yaml::tests::awkward_value(&mut random, 3)).collect();
    let object = json!({"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}, "keys": keys, "spec": values});
    let (ours, theirs) = (yaml::emit(&object), kustomize(&with_objects("", &yaml::emit(&object))).unwrap());
    assert!(ours == theirs, "{}", similar::TextDiff::from_lines(&theirs, &ours).unified_diff());
}

#[test]
fn other_fields_go_to_either_tool_with_the_files_that_they_need() {
    let mut repository = with_objects(
        "namePrefix: x-\nconfigMapGenerator: [{name: c, files: [key=../shared/data], envs: [a.env]}]\n\
         transformers: [../plugins]\n\
         patches: [{target: {name: a}, path: add.yaml}, {target: {name: typo}, path: add.yaml}]",
        "{apiVersion: v1, kind: Secret, metadata: {name: a}}",
    );
    let more = [
        ("shared/data", "text"),
        ("top/a.env", "A=1"),
        ("top/add.yaml", "- {op: add, path: /type, value: x}"),
        ("top/more.yaml", "- {op: add, path: /immutable, value: true}"),
        ("plugins/kustomization.yaml", "resources: [patch.yaml]"),
        (
            "plugins/patch.yaml",
            "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: more.yaml, target: {}}",
        ),
    ];
    repository.extend(more.map(|(path, text)| (path.to_owned(), text.to_owned())));
    let expected = as_set(yaml::documents(&kustomize(&repository).unwrap(), "output").unwrap());
    let with_kustomize = Programs { kustomize: Some(lab::tool("kustomize")), ..Default::default() };
    let with_kubectl = Programs { kubectl: Some(lab::tool("kubectl")), ..Default::default() };
    for tools in [with_kustomize, with_kubectl] {
        let built = build(&repository, "top", &tools).unwrap();
        assert_eq!(as_set(built.objects.into_iter().map(Object::into_json)), expected);
        assert_eq!(built.unmatched.iter().map(|patch| &*patch.target).collect::<Vec<_>>(), ["name `typo`"]);

        let error = build(&with_objects("crds: [gone.json]", ""), "top", &tools).unwrap_err().to_string();
        assert!(error.contains("./top/gone.json"), "{error}");
    }
}
