use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::manifests::release::Release;
use crate::manifests::release::tests::archive;
use crate::object::Object;
use crate::yaml;

const POLICIES: &str = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: allow-egress}}";
const RBAC: &str = "
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: own}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: to-own}, roleRef: {name: own},
 subjects: [{name: a, namespace: flux-system}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: to-admin}, roleRef: {name: admin}}
";
const CRD_BODY: &str = "spec:\n  group:   spaced.example.com\n";
const CONTROLLER: &str = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  template:
    spec:
      containers:
      - name: manager
        image: fluxcd/NAME:v1.0.0
        args: [--log-level-extra=x, --log-level=info, --storage-adv-addr=x, --watch-all-namespaces, --events-addr=x]
";

pub fn release() -> Release {
    let crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: NAME\n";
    let files =
        CONTROLLERS.map(|name| (format!("{name}.yaml"), [crd, CRD_BODY, CONTROLLER].concat().replace("NAME", name)));
    let mut files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    files.extend([("rbac.yaml", RBAC), ("policies.yaml", POLICIES)]);
    Release::from_archive(&archive(&files)).unwrap()
}

fn objects(text: &str) -> Vec<Object> {
    yaml::documents(text, "test").unwrap().into_iter().map(Object::new).collect()
}

fn rendered(options: &ComponentOptions, kind: &str, name: &str) -> Object {
    let objects = objects(&render(&release(), options).unwrap());
    objects.into_iter().find(|object| object.kind() == kind && object.name() == name).unwrap()
}

fn names<T: FromStr<Err = Error>>(names: &[&str]) -> Vec<T> {
    names.iter().map(|name| name.parse().unwrap()).collect()
}

fn generated(random: &mut Rng) -> ComponentOptions {
    let mut components = CONTROLLERS;
    random.shuffle(&mut components);
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    ComponentOptions {
        version: pick(&["v2.4.0", "v2.8.8", "v2.9.0-rc.1"]).parse().unwrap(),
        namespace: pick(&["flux-system", "gitops", "123", "no"]).parse().unwrap(),
        registry: pick(&["ghcr.io/fluxcd", "mirror:5000", "example.com/a/"]).parse().unwrap(),
        image_pull_secret: pick(&["", "pull", "1e3"]).parse().ok(),
        cluster_domain: pick(&["cluster.local", "a.svc.example"]).parse().unwrap(),
        components: names(&components[..random.usize(1..=7)]),
        watch_all_namespaces: random.bool(),
        network_policy: random.bool(),
        log_level: [LogLevel::Debug, LogLevel::Info, LogLevel::Error][random.usize(..3)],
        toleration_keys: names(&["true", "example.com/infra", "123"][..random.usize(..4)]),
    }
}

#[test]
fn arguments_are_set_by_name() {
    let options = ComponentOptions {
        components: names(&["helm-controller", "source-watcher"]),
        cluster_domain: "example".parse().unwrap(),
        log_level: LogLevel::Debug,
        ..Default::default()
    };
    let expected = json!([
        "--log-level-extra=x",
        "--log-level=debug",
        "--storage-adv-addr=helm-controller.$(RUNTIME_NAMESPACE).svc.example.",
        "--watch-all-namespaces=true",
        "--events-addr=",
        "--feature-gates=ExternalArtifact=true",
    ]);
    let helm = rendered(&options, "Deployment", "helm-controller");
    assert_eq!(helm.at("/spec/template/spec/containers/0/args"), &expected);
}

#[test]
fn each_release_keeps_its_own_ways() {
    for (version, namespace, labels_pods) in
        [("v2.6.4", "flux-system", false), ("v2.7.5", "$(RUNTIME_NAMESPACE)", true)]
    {
        let options = ComponentOptions { version: version.parse().unwrap(), ..Default::default() };
        let helm = rendered(&options, "Deployment", "helm-controller");
        let expected = format!("--events-addr=http://notification-controller.{namespace}.svc.cluster.local./");
        assert_eq!(helm.text("/spec/template/spec/containers/0/args/4"), expected);
        assert_eq!(helm.at("/spec/template/metadata/labels")[VERSION_LABEL] == version, labels_pods);
    }
}

#[test]
fn roles_and_their_bindings_follow_the_namespace() {
    let options = ComponentOptions { namespace: "ops".parse().unwrap(), ..Default::default() };
    let own = rendered(&options, "ClusterRoleBinding", "to-own-ops");
    assert_eq!([own.text("/roleRef/name"), own.text("/subjects/0/namespace"), own.namespace()], ["own-ops", "ops", ""]);
    assert_eq!(rendered(&options, "ClusterRoleBinding", "to-admin-ops").text("/roleRef/name"), "admin");
}

#[test]
fn crd_bodies_are_neither_printed_nor_read() {
    let text = render(&release(), &ComponentOptions::default()).unwrap();
    assert_eq!(text.matches(CRD_BODY).count(), 4);
    assert_eq!(read_back(&text.replace(CRD_BODY, "spec: [\n")), Ok(Some(ComponentOptions::default())));
    let line = format!("line {}:", text.lines().count() + 1);
    assert!(read_back(&format!("{text}kind: Again\n")).unwrap_err().message.contains(&line));
}

#[test]
fn an_unknown_component_is_refused_with_the_choices() {
    let options = ComponentOptions { components: names(&["rbac"]), ..Default::default() };
    let error = render(&release(), &options).unwrap_err().to_string();
    assert!(error.contains("no component `rbac`") && error.contains("`source-watcher`"), "{error}");
}

#[test]
fn options_are_read_back_from_every_form() {
    let (release, mut random) = (release(), Rng::with_seed(4));
    for _ in 0..100 {
        let mut options = generated(&mut random);
        let text = render(&release, &options).unwrap();
        let objects = objects(&text);
        let as_json: String = objects.iter().map(|object| format!("---\n{}\n", object.json)).collect();
        for form in [format!("\u{feff}{}", text.replace('\n', "\r\n")), as_json, text] {
            assert_eq!(read_back(&form).unwrap().as_ref(), Some(&options), "{form}");
        }
        options.components.sort_by_key(|name| CONTROLLERS.iter().position(|known| **name == **known));
        assert_eq!(from_objects(&objects), Some(options));
    }
}

#[test]
fn a_file_without_controllers_has_no_options() {
    for text in ["", "# Flux Version: v2.8.8\n", "just text", &CONTROLLER.replace("NAME", "other")] {
        assert_eq!(read_back(text), Ok(None));
    }
    assert!(read_back(&CONTROLLER.replace("NAME", "helm-controller")).unwrap_err().message.contains("version"));
}
