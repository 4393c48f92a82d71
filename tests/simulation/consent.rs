//! Nothing is written that the user has not seen and agreed to.

use super::{Fate, interleave, simulate};
use crate::plan::Goal;
use crate::plan::Outcome::{Changed, Failed, Unchanged};

#[test]
fn a_plan_a_dry_run_and_a_refusal_write_nothing() {
    simulate(&["a"], async |world| {
        assert!(!world.bootstrap("a", "").plan().await.changes.is_empty());
        let (dry, refused) = (world.bootstrap("a", "dry-run").await, world.bootstrap("a", "").agreeing_to(0).await);
        assert_eq!((dry.writes(), dry.log.questions.len()), (vec![], 0));
        assert_eq!((refused.writes(), refused.outcomes()), (vec![], vec![Failed]));
    });
}

#[test]
fn a_run_with_nothing_to_do_asks_nothing_and_writes_nothing() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let again = world.bootstrap("a", "").agreeing_to(0).await;
        assert_eq!((again.writes(), again.outcomes()), (vec![], vec![Unchanged]));
    });
}

#[test]
fn an_empty_first_plan_is_no_consent_to_uninstall_a_later_wave() {
    simulate(&["a", "b"], async |world| {
        world.bootstrap("b", "").succeeds().await;
        // The first wave has no Flux, and the second cannot be reached until its turn has come.
        let uninstall = || world.fleet(Goal::Uninstall, &["a", "b, wave: 1"], "").at("b log in", Fate::Refuse);

        let refused = uninstall().agreeing_to(0).await;
        assert_eq!((refused.writes(), refused.outcomes()), (vec![], vec![Unchanged, Failed]));
        assert!(matches!(&refused.log.questions[..], [only] if only.contains("source-controller")));

        assert_eq!(uninstall().await.outcomes(), [Unchanged, Changed]);
        assert!(!world.has_flux("b"));
    });
}

#[test]
fn a_later_wave_is_not_asked_about_twice() {
    simulate(&["a", "b"], async |world| {
        world.edit(|state| state.forge.commit("acme/fleet", "main", &[("README.md", Some("fleet"))]));
        let ended = world.fleet(Goal::Bootstrap, &["a", "b, wave: 1"], "").agreeing_to(1).await;
        assert_eq!(ended.outcomes(), [Changed, Changed], "{}", ended.errors());
    });
}

#[test]
fn a_plan_that_a_rival_commit_changes_is_asked_about_again() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let slow = world.bootstrap("a", "log-level=debug").at("git push", Fate::Yield).agreeing_to(1);
        let [slow, quick] = interleave(slow, world.bootstrap("a", "log-level=error")).await;
        assert!(quick.is_success());
        assert_eq!((slow.log.questions.len(), slow.count("git push"), slow.outcomes()), (2, 1, vec![Failed]));
        assert_eq!(world.bootstrap("a", "log-level=error").plan().await.changes, []);
    });
}

#[test]
fn a_rival_commit_elsewhere_needs_no_new_consent() {
    simulate(&["a", "b"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let slow = world.bootstrap("a", "log-level=debug").at("git push", Fate::Yield).agreeing_to(1);
        let [slow, quick] = interleave(slow, world.bootstrap("b", "")).await;
        assert!(slow.is_success() && quick.is_success(), "{}", slow.errors());
        assert_eq!(slow.count("git push"), 2);
        assert_eq!(world.bootstrap("b", "").plan().await.changes, []);
    });
}
