//! Two runs that want different things of one cluster: the one that is behind gives way before it does harm.

use super::{Ended, Fate, World, interleave, simulate};

const WRITE_SECRET: &str = "a write Secret/flux-system/flux-system";

fn gave_way(ended: &Ended) -> bool {
    ended.errors().contains("someone else changed")
}

fn field(world: &World, kind: &str, pointer: &str) -> String {
    world.state().kube("a").find(kind, "flux-system", "flux-system").unwrap().text(pointer).to_owned()
}

#[test]
fn a_first_install_does_not_redirect_a_cluster_that_another_has_installed_meanwhile() {
    simulate(&["a"], async |world| {
        // The runs share no Secret, and the late one is past its last check.
        let late = world.bootstrap("a", "secret-name=git-login path=other/a").at("a apply Namespace", Fate::Yield);
        let [late, first] = interleave(late, world.bootstrap("a", "")).await;
        assert!(first.is_success() && gave_way(&late), "{}{}", first.errors(), late.errors());
        assert_eq!(field(&world, "Kustomization", "/spec/path"), "./clusters/a");
        assert_eq!(field(&world, "GitRepository", "/spec/secretRef/name"), "flux-system");
    });
}

#[test]
fn a_kustomization_above_fluxs_folder_does_not_hide_another_first_install() {
    simulate(&["a"], async |world| {
        let labelled = Some("{resources: [flux-system], commonAnnotations: {team: edge}}");
        world.edit(|state| state.forge.commit("acme/fleet", "main", &[("other/a/kustomization.yaml", labelled)]));
        let late = world.bootstrap("a", "secret-name=git-login path=other/a").at("a apply Namespace", Fate::Yield);
        let [late, first] = interleave(late, world.bootstrap("a", "")).await;
        assert!(first.is_success() && gave_way(&late), "{}{}", first.errors(), late.errors());
        assert_eq!(field(&world, "Kustomization", "/spec/path"), "./clusters/a");
    });
}

#[test]
fn a_first_install_does_not_take_over_the_secret_of_one_that_finishes_during_its_push() {
    simulate(&["a"], async |world| {
        world.edit(|state| state.forge.commit("acme/next", "main", &[("README.md", Some("Next"))]));
        let first = world.bootstrap("a", "").at("a apply Deployment", Fate::Yield);
        let late = world.bootstrap("a", "repository=next").at("git push", Fate::Yield);
        let [first, late] = interleave(first, late).await;
        assert!(first.is_success() && gave_way(&late), "{}{}", first.errors(), late.errors());
        assert!(world.can_fetch("a") && late.count("a write Secret") == 0);
    });
}

#[test]
fn two_equal_first_installs_that_need_no_new_credential_both_succeed() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "token-auth").at("a apply Deployment", Fate::Kill).await;
        let late = world.bootstrap("a", "token-auth").at("a apply Deployment", Fate::Yield);
        let [late, first] = interleave(late, world.bootstrap("a", "token-auth")).await;
        assert!(first.is_success() && late.is_success(), "{}{}", first.errors(), late.errors());
    });
}

#[test]
fn a_plan_for_an_empty_cluster_commits_nothing_once_that_cluster_runs() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "only=git").succeeds().await;
        // The other run makes no commit, so no lost push tells the late one of it.
        let late = world.bootstrap("a", "deploy-token-auth").at_write(0, Fate::Yield);
        let [late, first] = interleave(late, world.bootstrap("a", "")).await;
        assert!(first.is_success() && gave_way(&late), "{}{}", first.errors(), late.errors());
        assert_eq!((late.count("git push"), world.credentials().len()), (0, 1));
    });
}

#[test]
fn a_first_install_fails_if_flux_applies_a_later_commit_with_another_source() {
    simulate(&["a"], async |world| {
        let first = world.bootstrap("a", "").at(WRITE_SECRET, Fate::Yield);
        let [first, later] = interleave(first, world.bootstrap("a", "only=git token-auth")).await;
        assert!(later.is_success() && gave_way(&first), "{}{}", first.errors(), later.errors());
    });
}

#[test]
fn a_switch_stops_short_of_a_credential_that_another_run_has_revoked() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        // To the plain run the new token is what a killed run has left behind.
        let switch = world.bootstrap("a", "deploy-token-auth");
        let mut is_stored = false;
        let switch = switch.with_hook(move |call| match std::mem::replace(&mut is_stored, call.is(WRITE_SECRET)) {
            true => Fate::Yield,
            false => Fate::Answer,
        });
        let [switch, plain] = interleave(switch, world.bootstrap("a", "")).await;
        assert!(plain.count("host delete token") == 1 && gave_way(&switch), "{}", switch.errors());
        assert_eq!(switch.count("git push"), 0);
    });
}

#[test]
fn a_switch_to_another_secret_stops_short_of_a_credential_that_another_run_has_revoked() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let switch = world.bootstrap("a", "deploy-token-auth secret-name=git-login").at("git push", Fate::Yield);
        let [switch, plain] = interleave(switch, world.bootstrap("a", "")).await;
        assert!(plain.count("host delete token") == 1 && gave_way(&switch), "{}", switch.errors());
        assert_eq!(field(&world, "GitRepository", "/spec/secretRef/name"), "flux-system");
    });
}

#[test]
fn nothing_is_revoked_once_another_run_has_pointed_the_source_at_it() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let switch = world.bootstrap("a", "deploy-token-auth").at("git push", Fate::Yield);
        let plain = world.bootstrap("a", "").at_write(0, Fate::Yield);
        let switch = switch.at("a ask GitRepository", Fate::Yield);
        let [_, plain] = interleave(switch, plain).await;
        assert!(gave_way(&plain) && plain.count("host delete token") == 0, "{}", plain.errors());
        assert!(world.can_fetch("a"));
    });
}

#[test]
fn a_token_that_lost_the_race_to_the_secret_is_revoked_although_the_secret_has_the_same_old_key() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let late = world.bootstrap("a", "deploy-token-auth").at(WRITE_SECRET, Fate::Yield);
        let [late, _] = interleave(late, world.bootstrap("a", "token-auth").at("git push", Fate::Kill)).await;
        assert!(gave_way(&late) && late.count("host delete token") == 1, "{}", late.errors());
    });
}

#[test]
fn a_credential_that_is_newer_than_the_hosts_list_is_not_taken_for_a_revoked_one() {
    for flags in ["", "deploy-token-auth"] {
        simulate(&["a"], async |world| {
            world.bootstrap("a", flags).succeeds().await;
            let late = world.bootstrap("a", "path=moved/a allow=repoint").at("a get Secret", Fate::Yield);
            let [late, rotation] = interleave(late, world.rotate_key("a")).await;
            assert!(rotation.is_success() && gave_way(&late), "{}{}", rotation.errors(), late.errors());
            assert_eq!((late.writes().len(), world.credentials().len()), (0, 1));
        });
    }
}

#[test]
fn an_uninstall_stops_if_the_cluster_has_moved_to_another_credential_since_its_plan() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let late = world.uninstall("a", "").at_write(0, Fate::Yield);
        let [late, moved] = interleave(late, world.bootstrap("a", "deploy-token-auth secret-name=git-login")).await;
        assert!(moved.is_success() && gave_way(&late), "{}{}", moved.errors(), late.errors());
        world.uninstall("a", "").succeeds().await;
        assert!(world.credentials().is_empty());
    });
}

#[test]
fn going_back_to_an_earlier_secret_takes_the_credential_that_a_rotation_has_just_made() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.bootstrap("a", "secret-name=git-login").succeeds().await;
        let rotation = world.rotate_key("a").at("host delete key", Fate::Yield);
        let [_, back] = interleave(rotation, world.bootstrap("a", "secret-name=flux-system")).await;
        assert!(back.is_success() && back.count("host add key") == 0, "{}", back.errors());
        assert!(world.can_fetch("a") && world.credentials().len() == 1);
    });
}

#[test]
fn a_change_of_the_secrets_name_and_a_rotation_never_both_go_ahead() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let rename = world.bootstrap("a", "secret-name=git-login").at_write(0, Fate::Yield);
        let [rename, rotation] = interleave(rename, world.rotate_key("a")).await;
        assert!(rotation.is_success() && gave_way(&rename), "{}", rename.errors());

        let rename = world.bootstrap("a", "secret-name=git-login").at("git push", Fate::Yield);
        let [rename, rotation] = interleave(rename, world.rotate_key("a")).await;
        assert!(rename.is_success() && rotation.errors().contains("another run is moving"), "{}", rotation.errors());
    });
}
