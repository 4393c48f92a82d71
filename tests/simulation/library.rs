//! The public calls, which give a run a thread of its own and so run on the real clock.

use std::sync::mpsc;
use std::time::Duration;

use futures::channel::oneshot;

use super::{Fate, World, rules};
use crate::{Cancel, ErrorKind, Goal, Outcome};

/// Only a broken run takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

#[tokio::test]
async fn the_futures_can_be_spawned() {
    let world = World::new(&["a"]);
    let (engine, request, _) = world.bootstrap("a", "").through_library();
    let task = tokio::spawn(async move {
        let report = engine.plan_async(Goal::Bootstrap, &request).await.unwrap().apply_async().await;
        (report, engine.status_async(&request).await.unwrap())
    });
    let (report, status) = task.await.unwrap();
    assert_eq!((report.outcome(), status.clusters[0].problems.len()), (Outcome::Changed, 0));
    rules::assert_kept(&world);
}

#[tokio::test]
async fn the_blocking_calls_work_inside_a_runtime() {
    let world = World::new(&["a"]);
    let (engine, request, _) = world.bootstrap("a", "").through_library();
    assert_eq!(engine.plan(Goal::Bootstrap, &request).unwrap().apply().outcome(), Outcome::Changed);
}

#[tokio::test]
async fn dropping_the_future_cancels_the_run_which_then_cleans_up() {
    let world = World::new(&["a"]);
    let ((reached, has_reached), (revoking, is_revoking)) = (oneshot::channel(), mpsc::channel());
    let mut reached = Some(reached);
    // The run stalls at a point where it has registered a key that no Secret holds.
    let run = world.bootstrap("a", "timeout=1h").with_hook(move |call| {
        if call.is("host delete key") {
            revoking.send(()).unwrap();
        }
        reached
            .take_if(|_| call.is("git push"))
            .map_or(Fate::Answer, |reached| reached.send(()).map(|()| Fate::Stall).unwrap())
    });
    let (engine, request, _) = run.through_library();
    let plan = engine.plan_async(Goal::Bootstrap, &request).await.unwrap();
    tokio::select! {
        report = plan.apply_async() => panic!("the run ended by itself: {report:?}"),
        _ = has_reached => {}
    }
    is_revoking.recv_timeout(PATIENCE).unwrap();
    assert!(!world.has_flux("a"));
}

#[test]
fn a_cancelled_run_has_cleaned_up_when_it_returns() {
    let (world, cancel) = (World::new(&["a"]), Cancel::default());
    let user = cancel.clone();
    let run = world.bootstrap("a", "timeout=1h").with_hook(move |call| {
        if call.is("git push") {
            user.cancel();
            return Fate::Stall;
        }
        Fate::Answer
    });
    let (engine, request, line) = run.through_library();
    let report = engine.with_cancel(cancel).plan(Goal::Bootstrap, &request).unwrap().apply();
    assert_eq!(report.failure().map(|error| error.kind), Some(ErrorKind::Cancelled));
    assert_eq!((line.log().made.len(), world.credentials()), (1, vec![]));
}
