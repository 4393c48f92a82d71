//! Says what a wait is waiting for, and why it ran out of time.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Executor;
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::manifests::Object;
use crate::plan::Event;
use crate::plan::stages::Stage;
use crate::plan::step::Step;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// The one thing that may outlast `--timeout`.
const LAST_LOOK: Duration = Duration::from_secs(2);

pub async fn explained(
    executor: &Executor<'_>,
    cluster: &Cluster,
    stage: &Stage,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let session = executor.session;
    let mut watched: Vec<Object> = executor.watched.clone();
    for object in stage.steps.iter().filter_map(Step::awaited) {
        if watched.iter().all(|known| known.id() != object.id()) {
            watched.push(object.reference());
        }
    }
    let commentary = async {
        let mut earlier = None;
        loop {
            sleep(LOOK_EVERY).await;
            let cause = match cluster.diagnose(&watched).await.ok().flatten() {
                Some(finding) if finding.is_final => return Err(finding.error),
                finding => finding.map(|finding| finding.error),
            };
            // A sound install passes through failures too, so one is shown only once it has lasted.
            if let Some(cause) = cause.as_ref().filter(|cause| earlier.as_ref() == Some(&cause.message)) {
                let line = cause.details.first().unwrap_or(&cause.message);
                session.operator.tell(executor.name.as_deref(), Event::Pending(line));
            }
            earlier = cause.map(|cause| cause.message);
        }
    };
    let result = tokio::select! {
        result = session.deadline().limit(format!("{} on {cluster}", stage.activity()), work) => result,
        hopeless = commentary => hopeless,
    };
    match result {
        Err(timed_out) if session.deadline().left().is_zero() => {
            Err(match timeout(LAST_LOOK, cluster.diagnose(&watched)).await {
                Ok(Ok(Some(finding))) => finding.error.within("`--timeout` ran out"),
                Ok(Ok(None)) => Error::new(format!(
                    "`--timeout` ran out while {}, and no controller reports a fault",
                    stage.activity()
                ))
                .list(stage.steps.iter().filter_map(Step::awaited).map(|object| format!("pending: {}", object.id())))
                .hint("read the controllers' logs with `kubectl logs`, or raise `--timeout`"),
                _ => timed_out,
            })
        }
        result => result,
    }
}
