//! Says what a wait is waiting for, and why it ran out of time.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::steps::Executor;
use crate::cluster::Cluster;
use crate::engine::Event;
use crate::error::{Error, ErrorKind, Result};
use crate::object::Object;
use crate::plan::{Stage, Step};
use crate::text::text;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// The time for finding the cause once `--timeout` has run out.
const LAST_LOOK: Duration = Duration::from_secs(2);

impl Executor<'_> {
    pub(super) async fn wait_with_diagnosis(
        &self,
        cluster: &Cluster,
        stage: &Stage,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let mut watched: Vec<Object> = self.cluster.plan.watched.clone();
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
                    self.session
                        .dialogue
                        .frontend
                        .show(self.name, Event::Pending(cause.details.first().unwrap_or(&cause.message)));
                }
                earlier = cause.map(|cause| cause.message);
            }
        };
        let result = tokio::select! {
            result = cluster.limit(&self.deadline, format!("{} on {cluster}", stage.activity()), work) => result,
            hopeless = commentary => hopeless,
        };
        match result {
            Err(timed_out) if self.deadline.left().is_zero() => {
                Err(match timeout(LAST_LOOK, cluster.diagnose(&watched)).await {
                    Ok(Ok(Some(finding))) => {
                        finding.error.within(text!("{Timeout} ran out"; Timeout)).with_kind(ErrorKind::Timeout)
                    }
                    Ok(Ok(None)) => Error::new(text!("{Timeout} ran out while {}, and no controller reports a fault",
                        stage.activity(); Timeout))
                    .with_kind(ErrorKind::Timeout)
                    .list(
                        stage.steps.iter().filter_map(Step::awaited).map(|object| format!("pending: {}", object.id())),
                    )
                    .hint(text!("read the controllers' logs with `kubectl logs`, or raise {Timeout}"; Timeout)),
                    _ => timed_out,
                })
            }
            result => result,
        }
    }

    /// What is wrong in the cluster now, if that can be found out quickly.
    pub async fn last_look(&self) -> Option<Error> {
        let look = async { self.client().await?.diagnose(&self.cluster.plan.watched).await };
        Some(timeout(LAST_LOOK, look).await.ok()?.ok()??.error)
    }
}

/// A server that answers and still does not list a kind is not down, so the usual hint would mislead.
pub(super) fn with_unserved_kinds(error: Error, stage: &Stage) -> Error {
    let awaited =
        stage.steps.iter().filter_map(|step| if let Step::AwaitServed(object) = step { Some(object) } else { None });
    let kinds: Vec<String> =
        awaited.map(|object| format!("pending: the kind {} in {}", object.kind(), object.api_version())).collect();
    if error.kind != ErrorKind::Timeout || !error.details.is_empty() || kinds.is_empty() {
        return error;
    }
    error
        .without_hints()
        .list(kinds)
        .hint("check that the CRDs serve these versions and are established, with `kubectl describe crd`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_that_is_never_served_is_named_and_the_server_is_not_blamed() {
        let awaited = Step::AwaitServed(Object::named("example.com/v1", "Widget", "default", "a"));
        let stage = Stage { title: "Waiting for the CRDs", steps: vec![awaited] };
        let text = with_unserved_kinds(crate::net::timed_out("waiting"), &stage).to_string();
        assert!(text.contains("Widget in example.com/v1") && !text.contains("server is up"), "{text}");
    }
}
