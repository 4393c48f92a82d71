use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::flux::{FluxObject, Metadata};
use crate::report::TextStyle;

const OLD: &str = "main@sha1:1";
const NEW: &str = "main@sha1:2";

fn ks(name: &str) -> ObjectId {
    Kind::Kustomization.id("f", name)
}

fn labels_of(owner: &ObjectId) -> Value {
    json!({format!("{}/name", owner.group): owner.name, format!("{}/namespace", owner.group): owner.namespace})
}

/// A cluster's objects as JSON, with a wait that looks at them.
struct World {
    objects: BTreeMap<ObjectId, Value>,
    wait: Wait,
    now: Duration,
    looks: usize,
}

impl World {
    /// A source at the new commit, and a root that has applied it.
    fn new() -> Self {
        let wait = Wait::new(ks("root"), Goal::AllReady { changed_inputs: BTreeSet::new() });
        let mut world = Self { objects: BTreeMap::new(), wait, now: Duration::ZERO, looks: 0 };
        let (root, source) = (ks("root"), Kind::GitRepository.id("f", "git"));
        world.add("root", &root, json!({})).ready(&root, NEW);
        world.add("root", &source, json!({"sourceRef": null})).ready(&source, NEW);
        world
    }

    /// Adds Kustomizations below the root that each wait for the one before.
    fn with_chain(names: &[&str]) -> Self {
        let mut world = Self::new();
        for (at, name) in names.iter().enumerate() {
            let before: Vec<Value> = names[..at].last().iter().map(|name| json!({"name": name})).collect();
            world.add("root", &ks(name), json!({"dependsOn": before}));
            if at > 0 {
                world.fail(&ks(name), "DependencyNotReady", "dependency is not ready");
            }
        }
        world
    }

    fn add(&mut self, parent: &str, id: &ObjectId, more: Value) -> &mut Self {
        let mut spec = json!({"sourceRef": {"kind": "GitRepository", "name": "git"}, "path": format!("./{}", id.name), "prune": true});
        json_patch::merge(&mut spec, &more);
        let metadata =
            json!({"name": id.name, "namespace": id.namespace, "generation": 1, "labels": labels_of(&ks(parent))});
        self.objects.insert(id.clone(), json!({"kind": id.kind, "metadata": metadata, "spec": spec}));
        self.list(&ks(parent), id)
    }

    fn list(&mut self, owner: &ObjectId, id: &ObjectId) -> &mut Self {
        let entries = &mut self.objects.get_mut(owner).unwrap()["status"]["inventory"]["entries"];
        let entry = json!({"id": format!("{}_{}_{}_{}", id.namespace, id.name, id.group, id.kind), "v": "v1"});
        *entries = entries.as_array().into_iter().flatten().cloned().chain([entry]).collect();
        self
    }

    fn change(&mut self, id: &ObjectId, patch: Value) -> &mut Self {
        json_patch::merge(self.objects.get_mut(id).unwrap(), &patch);
        self
    }

    /// Ends a reconcile, which answers any request.
    fn report(&mut self, id: &ObjectId, [status, reason, message]: [&str; 3]) -> &mut Self {
        let metadata = self.objects[id]["metadata"].clone();
        let ready = json!({"type": "Ready", "status": status, "reason": reason, "message": message, "observedGeneration": metadata["generation"]});
        let handled = &metadata["annotations"]["reconcile.fluxcd.io/requestedAt"];
        self.change(id, json!({"status": {"conditions": [ready], "lastHandledReconcileAt": handled}}))
    }

    fn ready(&mut self, id: &ObjectId, revision: &str) -> &mut Self {
        let mut status = match Kind::of(id).unwrap().is_source() {
            true => json!({"artifact": {"revision": revision}}),
            false => json!({"lastAppliedRevision": revision, "lastAttemptedRevision": revision}),
        };
        status["observedGeneration"] = self.objects[id]["metadata"]["generation"].clone();
        self.report(id, ["True", "Succeeded", ""]).change(id, json!({"status": status}))
    }

    fn fail(&mut self, id: &ObjectId, reason: &str, message: &str) -> &mut Self {
        self.report(id, ["False", reason, message])
    }

    fn check_health(&mut self, id: &ObjectId) -> &mut Self {
        let step = json!({"type": "Reconciling", "status": "True", "message": "Running health checks for revision"});
        let status =
            json!({"conditions": [step, {"type": "Ready", "status": "Unknown"}], "lastAttemptedRevision": NEW});
        self.change(id, json!({"spec": {"wait": true}, "status": status}))
    }

    fn all(&self) -> FluxObjects {
        let objects = self.objects.iter().map(|(id, json)| (id.clone(), FluxObject::deserialize(json).unwrap()));
        FluxObjects { objects: objects.collect(), unread: BTreeMap::new() }
    }

    fn problems(&self) -> Vec<String> {
        Health::of(&self.all(), &ks("root")).failures().map(|cause| cause.line(&FilesInGit::new())).collect()
    }

    /// Returns the names that the wait asks to reconcile, and its end. With nothing to ask, time runs to its next wake.
    fn look(&mut self) -> (Vec<String>, Option<End>) {
        self.looks += 1;
        let token = self.looks.to_string();
        let step = self.wait.look(&self.all(), self.now, &token);
        if let (None, [], Some(wake_at)) = (step.end, &step.ask[..], step.wake_at) {
            self.now = wake_at;
            return self.look();
        }
        for id in &step.ask {
            self.change(id, json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}}));
        }
        (step.ask.into_iter().map(|id| id.name).collect(), step.end)
    }

    #[track_caller]
    fn asks(&mut self, names: &[&str]) -> &mut Self {
        assert_eq!(self.look(), (names.iter().map(|name| name.to_string()).collect(), None));
        self
    }

    #[track_caller]
    fn ends(&mut self, end: End) {
        assert_eq!(self.look().1, Some(end));
    }
}

#[test]
fn a_new_object_is_spared_its_controllers_rest_once_its_dependencies_are_ready() {
    let (mut world, claimed) = (World::new(), json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}}));
    world.add("root", &ks("infra"), json!({})).add("root", &ks("apps"), json!({"dependsOn": [{"name": "infra"}]}));
    world.asks(&[]);
    world.change(&ks("infra"), claimed.clone()).change(&ks("apps"), claimed).asks(&["infra"]).asks(&[]);
    world.ready(&ks("infra"), NEW).asks(&["apps"]);
    world.ready(&ks("apps"), NEW).ends(End::Ready);
}

#[test]
fn a_failure_is_named_with_its_file_and_its_victims_are_counted() {
    let mut world = World::with_chain(&["infra", "apps", "jobs"]);
    world.fail(
        &ks("infra"),
        "ReconciliationFailed",
        "ConfigMap/nowhere/a not found:\n namespaces \"nowhere\" not found",
    );
    let health = Health::of(&world.all(), &ks("root"));
    let map = ObjectId { group: "".into(), kind: "ConfigMap".into(), namespace: "nowhere".into(), name: "a".into() };
    let files = FilesInGit::from([(map, "infra/a.yaml".into()), (ks("infra"), "root/infra.yaml".into())]);
    let error = Waited { end: End::Failed, health: health.clone() }.error(&files).unwrap();
    insta::assert_snapshot!(format!("{}{error}", health.tree(TextStyle::default(), 10)), @r#"
    Kustomization/f/root      ready
    ├─ GitRepository/f/git    ready
    ├─ Kustomization/f/infra  failed
    ├─ Kustomization/f/apps   waits for infra
    └─ Kustomization/f/jobs   waits for apps
    Kustomization/f/infra is not ready, and waiting would not help
      Kustomization/f/infra: ConfigMap/nowhere/a not found: namespaces "nowhere" not found (in infra/a.yaml; 2 objects wait behind it)
    hint: fix it in Git; Flux tries again by itself
    "#);
    insta::assert_snapshot!(health.tree(TextStyle::default(), 3), @r"
    Kustomization/f/root      ready
    └─ Kustomization/f/infra  failed
    and 3 more
    ");
}

#[test]
fn a_parent_is_a_victim_only_if_its_health_check_names_nothing_but_flux_objects() {
    let mut world = World::with_chain(&["apps"]);
    world.add("apps", &ks("web"), json!({})).fail(&ks("web"), "BuildFailed", "kustomize build failed");
    world.fail(&ks("apps"), "HealthCheckFailed", "timeout waiting for: [Kustomization/f/web status: 'InProgress']");
    assert_eq!(world.problems(), ["Kustomization/f/web: kustomize build failed (in ./web; 1 object waits behind it)"]);
    world.fail(
        &ks("apps"),
        "HealthCheckFailed",
        "[Kustomization/f/web status: 'InProgress', Deployment/a/b status: 'Failed']",
    );
    assert_eq!(world.problems().len(), 2);
}

#[test]
fn a_circle_and_a_dependency_that_does_not_exist_are_each_one_cause() {
    let mut world = World::with_chain(&["a", "b", "c"]);
    world.change(&ks("a"), json!({"spec": {"dependsOn": [{"name": "c"}]}})).fail(&ks("a"), "DependencyNotReady", "c");
    assert_eq!(world.problems(), ["Kustomization/f/a: c (in ./root; 2 objects wait behind it)"]);
    world.change(&ks("a"), json!({"spec": {"dependsOn": [{"name": "gone"}]}}));
    assert_eq!(world.problems().len(), 1);
}

#[test]
fn a_helm_retry_is_no_failure_until_it_stalls_or_keeps_failing() {
    let (mut world, release) = (World::new(), Kind::HelmRelease.id("f", "db"));
    world.add("root", &release, json!({"sourceRef": null})).fail(
        &release,
        "InstallFailed",
        "context deadline exceeded",
    );
    assert!(world.asks(&[]).problems().is_empty());
    world.change(&release, json!({"status": {"installFailures": 3}}));
    assert_eq!(world.asks(&[]).problems().len(), 1);
    let stall = |world: &mut World| {
        world.fail(&release, "InstallFailed", "context deadline exceeded");
        let conditions = world.objects.get_mut(&release).unwrap()["status"]["conditions"].as_array_mut().unwrap();
        conditions.push(json!({"type": "Stalled", "status": "True"}));
    };
    stall(&mut world);
    stall(world.asks(&["db"]));
    world.ends(End::Failed);
}

#[test]
fn each_level_is_asked_the_moment_that_its_dependency_is_ready() {
    let mut world = World::with_chain(&["a", "b", "c"]);
    world.asks(&[]).ready(&ks("a"), OLD).look();
    let began = world.ready(&ks("a"), NEW).now;
    world.asks(&["b"]).asks(&[]).ready(&ks("b"), NEW).asks(&["c"]).ready(&ks("c"), NEW).ends(End::Ready);
    assert_eq!(world.now, began);
}

#[test]
fn objects_need_not_be_ready_in_the_same_instant() {
    let mut world = World::new();
    world.add("root", &ks("a"), json!({})).add("root", &ks("b"), json!({})).ready(&ks("a"), NEW).asks(&[]);
    world.report(&ks("a"), ["Unknown", "Progressing", ""]).ready(&ks("b"), NEW).ends(End::Ready);
}

#[test]
fn a_child_counts_only_once_its_parent_has_applied_the_commit() {
    let (mut world, release) = (World::with_chain(&["apps"]), Kind::HelmRelease.id("f", "db"));
    world.add("apps", &release, json!({"sourceRef": null})).ready(&release, "1.0.0");
    world.report(&ks("apps"), ["Unknown", "Progressing", ""]).asks(&[]);
    world.ready(&ks("apps"), NEW).change(&release, json!({"metadata": {"generation": 2}})).asks(&[]);
    world.ready(&release, "2.0.0").ends(End::Ready);
}

#[test]
fn a_parent_that_checks_its_childrens_health_does_not_hold_them_back() {
    let mut world = World::with_chain(&["apps"]);
    world.add("apps", &ks("web"), json!({})).check_health(&ks("apps"));
    world.fail(&ks("web"), "BuildFailed", "kustomize build failed").asks(&["web"]);
    world.fail(&ks("web"), "BuildFailed", "kustomize build failed").ends(End::Failed);
}

#[test]
fn a_lack_ends_the_wait_only_when_nothing_else_is_under_way() {
    let mut world = World::new();
    world.add("root", &ks("crds"), json!({})).add("root", &ks("apps"), json!({}));
    let lack = |world: &mut World| world.fail(&ks("apps"), "ReconciliationFailed", "no matches for kind").look();
    assert!((0..20).all(|_| lack(&mut world) == (vec!["apps".to_owned()], None)));
    let began = world.fail(&ks("apps"), "ReconciliationFailed", "no matches for kind").ready(&ks("crds"), NEW).now;
    assert_eq!((0..20).position(|_| lack(&mut world).1 == Some(End::Failed)), Some(4));
    assert_eq!(world.now - began, Duration::from_secs(15));
}

#[test]
fn a_passing_failure_never_ends_the_wait() {
    let mut world = World::with_chain(&["a"]);
    for _ in 0..20 {
        world.fail(&ks("a"), "ReconciliationFailed", "failed calling webhook").asks(&["a"]);
    }
}

#[test]
fn a_suspended_object_is_not_awaited_but_is_the_cause_if_others_wait_for_it() {
    let suspend = json!({"spec": {"suspend": true}});
    World::with_chain(&["a"]).change(&ks("a"), suspend.clone()).ends(End::Ready);
    let mut world = World::with_chain(&["a", "b"]);
    world.change(&ks("a"), suspend).ends(End::Failed);
    assert_eq!(world.problems(), ["Kustomization/f/a: it is suspended (in ./a; 1 object waits behind it)"]);
}

#[test]
fn only_the_readers_of_a_changed_input_are_asked() {
    let mut world = World::with_chain(&["a", "b"]);
    let reads = json!({"spec": {"postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}}});
    world.ready(&ks("a"), NEW).ready(&ks("b"), NEW).change(&ks("b"), reads);
    assert_eq!(world.look(), (Vec::new(), Some(End::Ready)));
    let changed_inputs = world.all().objects[&ks("b")].inputs().collect();
    world.wait = Wait::new(ks("root"), Goal::AllReady { changed_inputs });
    world.asks(&["b"]).asks(&[]).ready(&ks("b"), NEW).ends(End::Ready);
}

#[test]
fn a_second_source_for_the_same_branch_is_asked_to_catch_up() {
    let (mut world, own) = (World::with_chain(&["apps"]), Kind::GitRepository.id("f", "git"));
    let [second, other] = ["second", "other"].map(|name| Kind::GitRepository.id("f", name));
    world.change(&own, json!({"spec": {"url": "ssh://git@git.test/acme/fleet"}}));
    world
        .add("root", &second, json!({"sourceRef": null, "url": "https://git.test/acme/fleet.git"}))
        .ready(&second, OLD);
    world.add("root", &other, json!({"sourceRef": null, "url": "https://git.test/acme/other.git"})).ready(&other, OLD);
    world.change(&ks("apps"), json!({"spec": {"sourceRef": {"name": "second"}}})).ready(&ks("apps"), OLD);
    world.asks(&["second"]).ready(&second, NEW).ready(&ks("apps"), NEW).ends(End::Ready);
}

#[test]
fn a_child_that_someone_deleted_is_brought_back() {
    let mut world = World::with_chain(&["a"]);
    let deleted = world.objects.remove(&ks("a")).unwrap();
    world.asks(&["root"]).ready(&ks("root"), NEW).objects.insert(ks("a"), deleted);
    world.asks(&[]).ready(&ks("a"), NEW).ends(End::Ready);
}

#[test]
fn only_what_was_ready_before_a_change_can_regress() {
    for breaks in [false, true] {
        let mut world = World::with_chain(&["broken", "behind"]);
        world.fail(&ks("broken"), "BuildFailed", "kustomize build failed").ready(&ks("behind"), OLD);
        world.add("root", &ks("fine"), json!({})).ready(&ks("fine"), NEW);
        world.wait = Wait::new(ks("root"), Goal::NoRegression(Baseline::of(&world.all(), true, BTreeSet::new())));
        world.fail(&ks("behind"), "DependencyNotReady", "");
        world
            .asks(&["git"])
            .ready(&Kind::GitRepository.id("f", "git"), NEW)
            .asks(&["root"])
            .ready(&ks("root"), NEW)
            .asks(&["fine"]);
        if breaks {
            let fail = |world: &mut World| world.fail(&ks("fine"), "ReconciliationFailed", "forbidden").look().1;
            assert_eq!((0..10).find_map(|_| fail(&mut world)), Some(End::Failed));
        } else {
            world.ready(&ks("fine"), NEW).ends(End::Ready);
        }
    }
}

/// Each workload is its owner, `KIND[.GROUP]/NAMESPACE/NAME` and more metadata. Returns the stages and what is kept.
fn teardown(world: &mut World, workloads: &[(&ObjectId, &str, Value)]) -> String {
    let mut live = BTreeMap::new();
    for (owner, name, more) in workloads {
        let [kind, namespace, name] = name.split('/').collect::<Vec<_>>()[..] else { panic!("{name}") };
        let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
        let id = ObjectId { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() };
        let mut metadata = json!({"labels": labels_of(owner), "annotations": {"meta.helm.sh/release-name": "any"}});
        json_patch::merge(&mut metadata, more);
        let (definition, metadata) =
            (format!("{}s.{group}", kind.to_lowercase()), Metadata::deserialize(metadata).unwrap());
        world.list(owner, &id);
        live.insert(id, LiveMetadata { api_version: "v1".into(), definition, metadata });
    }
    let plan = Teardown::plan(
        &world.all(),
        &ks("root"),
        &live,
        &BTreeSet::new(),
        &BTreeMap::from([(ks("network"), WhyKept::NeededByFlux)]),
    );
    let names =
        |stage: &Vec<Workload>| stage.iter().map(|workload| workload.id.to_string()).collect::<Vec<_>>().join(" ");
    let kept = plan.kept.iter().map(|kept| format!("{} stays: {}", kept.id, kept.why));
    plan.stages.iter().map(names).chain(kept).collect::<Vec<_>>().join("\n")
}

#[test]
fn dependants_come_down_first_and_controllers_outlive_what_they_serve() {
    let (mut world, release) = (World::with_chain(&["infra", "apps"]), Kind::HelmRelease.id("f", "ingress"));
    world.add("infra", &release, json!({"sourceRef": null}));
    let workloads = [
        (&ks("root"), "Deployment.apps/f/source-controller", json!({"labels": {"app.kubernetes.io/part-of": "flux"}})),
        (&ks("root"), "Namespace//f", json!({})),
        (&ks("infra"), "Namespace//shop", json!({})),
        (&ks("infra"), "Issuer.certs.example/shop/main", json!({})),
        (&release, "Service/shop/balancer", json!({"finalizers": ["load-balancer-cleanup"]})),
        (&release, "Deployment.apps/shop/ingress", json!({})),
        (&ks("apps"), "ConfigMap/shop/web", json!({})),
        (&ks("apps"), "ConfigMap/shop/taken-over", json!({"labels": labels_of(&ks("another"))})),
    ];
    insta::assert_snapshot!(teardown(&mut world, &workloads), @r"
    ConfigMap/shop/web
    Service/shop/balancer Issuer/shop/main
    HelmRelease/f/ingress
    Deployment/shop/ingress
    Namespace/shop
    ");
}

#[test]
fn what_stays_keeps_its_namespace_its_crd_and_the_release_that_holds_it() {
    let (mut world, release) = (World::with_chain(&["network", "data", "apps"]), Kind::HelmRelease.id("f", "operator"));
    world.add("root", &release, json!({"sourceRef": null})).change(&ks("data"), json!({"spec": {"prune": false}}));
    let workloads = [
        (
            &ks("apps"),
            "Database.db.example/shop/orders",
            json!({"annotations": {"kustomize.toolkit.fluxcd.io/prune": "Disabled"}}),
        ),
        (&ks("apps"), "Namespace//shop", json!({})),
        (&ks("apps"), "ConfigMap/shop/web", json!({})),
        (&ks("data"), "PersistentVolume//disk", json!({})),
        (&ks("network"), "DaemonSet.apps/kube-system/cni", json!({})),
        (&release, "CustomResourceDefinition.apiextensions.k8s.io//databases.db.example", json!({})),
    ];
    insta::assert_snapshot!(teardown(&mut world, &workloads), @r"
    ConfigMap/shop/web
    Namespace/shop stays: Database/shop/orders stays and needs it
    PersistentVolume/disk stays: Kustomization/f/data does not prune it
    CustomResourceDefinition/databases.db.example stays: Database/shop/orders stays and needs it
    DaemonSet/kube-system/cni stays: Kustomization/f/network does not prune it
    Database/shop/orders stays: it is marked against pruning
    HelmRelease/f/operator stays: Database/shop/orders stays and needs it
    ");
}

#[test]
fn a_release_without_an_inventory_keeps_its_namespace() {
    let (mut world, release) = (World::with_chain(&["apps"]), Kind::HelmRelease.id("f", "db"));
    world.add("apps", &release, json!({"sourceRef": null, "targetNamespace": "shop"}));
    world.change(&release, json!({"status": {"history": [{"version": 1}]}}));
    insta::assert_snapshot!(teardown(&mut world, &[(&ks("apps"), "Namespace//shop", json!({}))]), @r"
    HelmRelease/f/db
    Namespace/shop stays: HelmRelease/f/db has no inventory, and Helm may keep some of its objects there
    ");
}
