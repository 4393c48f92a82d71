//! Runs that could cost another cluster its folder or its key, or this cluster its workloads.

use jiff::Timestamp;
use serde_json::json;

use super::servers::new_key;
use super::uninstall::WORKLOAD;
use super::{Fate, Run, World, simulate};
use crate::object::Object;
use crate::plan::Goal;
use crate::plan::Outcome::{Failed, Pending};

const RETIRE: &str = "only=git owner=acme repository=fleet name=a";
const OLD_TITLE: &str = "bowline:clusters/a:flux-system:old:0";

async fn assert_refused(run: Run, words: &str) {
    let ended = run.await;
    assert_eq!((ended.outcomes(), ended.writes()), (vec![Failed], vec![]), "{}", ended.errors());
    assert!(ended.errors().contains(words), "{}", ended.errors());
}

fn add_living_key(world: &World, title: &str) {
    world.edit(|state| {
        state.forge.add_key("acme/fleet", title, new_key(), false);
        state.forge.project("acme/fleet").keys.last_mut().unwrap().last_used = Some(Timestamp::now());
    });
}

async fn install_with_workload(world: &World, flags: &str) {
    world.edit(|state| state.forge.commit("acme/fleet", "main", &[("clusters/a/app.yaml", Some(WORKLOAD))]));
    world.bootstrap("a", flags).succeeds().await;
}

#[test]
fn a_folder_is_not_deleted_under_a_cluster_whose_key_bowline_did_not_make() {
    for title in ["flux-system-main-flux-system-./clusters/a", &format!("supplied-to-{OLD_TITLE}")] {
        simulate(&["a"], async |world| {
            world.bootstrap("a", "token-auth").succeeds().await;
            add_living_key(&world, title);
            assert_refused(world.uninstall("a", "delete-manifests"), title).await;
            assert_refused(world.run(Goal::Uninstall, &format!("{RETIRE} delete-manifests")), title).await;
        });
    }
}

#[test]
fn a_folder_is_not_deleted_while_its_keys_cannot_be_listed() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "token-auth").succeeds().await;
        let run = world.uninstall("a", "delete-manifests").at_every("host read keys", Fate::Refuse);
        assert_refused(run, "cannot tell whether other clusters sync").await;
    });
}

#[test]
fn an_uninstall_deletes_no_folder_in_a_repository_that_the_cluster_does_not_sync() {
    simulate(&["a", "b"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.bootstrap("b", "name=a repository=next token-auth").succeeds().await;
        let run = world.uninstall("a", "owner=acme repository=next delete-manifests");
        assert_refused(run, "syncs another repository").await;
    });
}

#[test]
fn the_old_folder_stays_while_the_move_waits_for_a_release() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let run = world.bootstrap("a", "name=next allow=repoint delete-old-folder sync-ref=tag:v1");
        assert_refused(run, "the old folder is needed").await;
    });
}

#[test]
fn a_replacement_keeps_the_old_clusters_key_if_it_fetches_with_it() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.edit(|state| state.forge.project("acme/fleet").keys[0].title = OLD_TITLE.to_owned());
        let ended = world.bootstrap("a", "replace-cluster").succeeds().await;
        assert!(world.can_fetch("a") && ended.count("host delete key") == 0);
    });
}

#[test]
fn a_replacement_that_stands_in_a_file_revokes_no_living_key() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "only=git").succeeds().await;
        add_living_key(&world, OLD_TITLE);
        assert_refused(world.fleet(Goal::Bootstrap, &["a, replace-cluster: true"], ""), "would stop syncing").await;
        assert_eq!(world.bootstrap("a", "replace-cluster").succeeds().await.count("host delete key"), 1);
        assert!(world.can_fetch("a") && world.credentials().len() == 1);
        assert_eq!(world.bootstrap("a", "replace-cluster").succeeds().await.writes(), [""; 0]);
    });
}

#[test]
fn a_retirement_by_pull_request_revokes_nothing_before_the_merge() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.edit(|state| state.kube("a").lose(|id| id.namespace == "flux-system"));
        let retire = |flags| world.run(Goal::Uninstall, &format!("{RETIRE} pull-request {flags}"));
        assert_refused(retire(""), "no change to review").await;
        assert_eq!((retire("delete-manifests").await.outcomes(), world.credentials().len()), (vec![Pending], 1));
        world.edit(|state| state.forge.merge_all());
        retire("delete-manifests").succeeds().await;
        assert!(world.credentials().is_empty());
    });
}

#[test]
fn a_push_that_is_refused_leaves_the_workloads() {
    simulate(&["a"], async |world| {
        install_with_workload(&world, "").await;
        let ended = world.uninstall("a", "delete-workloads delete-manifests").at("git push", Fate::Refuse).await;
        assert_eq!((ended.outcomes(), ended.count("a delete")), (vec![Failed], 0), "{}", ended.errors());
        assert_eq!(ended.count("git push"), 1, "{}", ended.errors());
    });
}

#[test]
fn a_given_secret_is_written_beside_an_unused_age_key_and_outlives_flux() {
    let old_key =
        "{apiVersion: v1, kind: Secret, metadata: {name: sops-age, namespace: flux-system}, data: {age.agekey: eA==}}";
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.edit(|state| {
            let secret = crate::yaml::documents(old_key, "the test").unwrap().remove(0);
            state.kube("a").apply("bowline", &Object::new(secret), false).unwrap();
        });
        let flags = "sops-age-key-file= secret-env=db:password=PASSWORD";
        world.bootstrap("a", flags).with_variable("PASSWORD", "hunter2").succeeds().await;
        assert!(world.has("a", "Secret/flux-system/db"));
        world.edit(|state| state.kube("a").lose(|id| id.name == "sops-age"));
        assert!(world.uninstall("a", "").succeeds().await.warns("Secret/flux-system/db"));
    });
}

#[test]
fn an_empty_cluster_may_join_a_living_ones_folder_but_not_change_it() {
    simulate(&["a", "twin"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let twin = |flags: &str| world.bootstrap("twin", &format!("name=a {flags}"));
        // A key that was never used proves no life, so throw-away clusters keep working.
        let preview = twin("log-level=debug").plan().await;
        assert_eq!(preview.outcome(), Pending);
        let title = world.state().forge.project("acme/fleet").keys[0].title.clone();
        for words in [&title, "--replace-cluster"] {
            assert!(preview.warnings.iter().any(|warning| warning.contains(words)), "{preview:?}");
        }

        world.edit(|state| state.forge.project("acme/fleet").keys[0].last_used = Some(Timestamp::now()));
        assert_refused(twin("log-level=debug"), "last used").await;
        assert_refused(twin("log-level=debug"), "--allow=shared-folder").await;
        let joined = twin("").succeeds().await;
        assert!(joined.warns("last used") && joined.count("git push") == 0, "{:?}", joined.report.warnings);
        assert!(world.can_fetch("a") && world.can_fetch("twin"));
    });
}

#[test]
fn consent_that_stands_in_a_file_passes_a_loss_only_if_it_names_the_destination() {
    simulate(&["a"], async |world| {
        install_with_workload(&world, "").await;
        let with = |allow: &str, flags: &str| {
            world.fleet(Goal::Bootstrap, &[format!("a, path: clusters/typo, allow: ['{allow}']")], flags)
        };
        assert_refused(with("repoint", ""), "ConfigMap/default/app").await;
        assert_refused(with("repoint", ""), "repoint:clusters/typo").await;
        assert_refused(with("repoint:clusters/next", ""), "ConfigMap/default/app").await;
        assert_eq!(with("repoint", "allow=repoint").plan().await.outcome(), Pending);
        with("repoint:clusters/typo", "").succeeds().await;
        assert!(!world.has("a", "ConfigMap/default/app"));
    });
}

#[test]
fn a_rotation_does_not_cut_off_a_source_that_shares_the_secret() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.edit(|state| {
            let kube = state.kube("a");
            let mut apps = kube.objects().find(|object| object.kind() == "GitRepository").unwrap().clone().into_json();
            apps["metadata"] = json!({"name": "apps", "namespace": "flux-system"});
            apps["spec"]["url"] = apps["spec"]["url"].as_str().unwrap().replace("fleet", "apps").into();
            kube.apply("kubectl", &Object::new(apps), false).unwrap();
        });
        assert_refused(world.rotate_key("a"), "GitRepository/flux-system/apps").await;
        assert_refused(world.rotate_key("a"), "--allow=data-loss").await;
        let allowed = world.run(Goal::RotateKey, "context=a allow=data-loss").succeeds().await;
        assert_eq!((allowed.count("host delete key"), world.credentials().len()), (1, 1));
    });
}
