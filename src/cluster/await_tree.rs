//! Waits for a whole tree of Flux objects. [`Wait`] decides; this watches, and sends the requests to reconcile.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::Cluster;
use crate::error::{Error, ErrorKind, Result};
use crate::health::{Baseline, End, Goal, Health, Wait, Waited};
use crate::net::{Deadline, timed_out};
use crate::object::{Object, ObjectId};
use crate::state::BROKEN_BY_A_CHANGE;

const REQUESTS_AT_ONCE: usize = 16;
/// Kubernetes limits the size of an object's annotations.
const MOST_MARKED: usize = 2000;
const TIME_TO_MARK: std::time::Duration = std::time::Duration::from_secs(4);

/// Is told of each change in what a wait sees.
pub type OnProgress<'a> = &'a (dyn Fn(&Health) + Sync);

impl Cluster {
    /// Waits until everything below the root Kustomization, which has applied the commit, has been ready since.
    ///
    /// `changed_inputs` are the ConfigMaps and Secrets that this run changed. If there are none and everything is ready,
    /// nothing is written.
    pub async fn await_all(
        &self,
        root: &ObjectId,
        changed_inputs: BTreeSet<ObjectId>,
        deadline: &Deadline,
        on_progress: OnProgress<'_>,
    ) -> Result<Waited> {
        self.await_tree(root, Goal::AllReady { changed_inputs }, deadline, on_progress).await
    }

    /// Has everything that was ready before a change reconcile under it, and waits until that is ready again.
    ///
    /// The change must be in effect: the root has applied the commit, and the controllers have been rolled out.
    pub async fn await_no_regression(
        &self,
        root: &ObjectId,
        before: Baseline,
        deadline: &Deadline,
        on_progress: OnProgress<'_>,
    ) -> Result<Waited> {
        self.await_tree(root, Goal::NoRegression(before), deadline, on_progress).await
    }

    /// Notes on the root Kustomization what a change may have broken, or takes that note away.
    pub async fn mark_broken(&self, root: &Object, objects: impl IntoIterator<Item = &ObjectId>) -> Result<()> {
        let broken: Vec<String> = objects.into_iter().take(MOST_MARKED).map(ObjectId::to_string).collect();
        let mark = (!broken.is_empty()).then(|| broken.join(","));
        let patch = serde_json::json!({"metadata": {"annotations": {BROKEN_BY_A_CHANGE: mark}}});
        // The run's own time may be up.
        self.limit(&Deadline::after(TIME_TO_MARK), format!("marking {}", root.id()), self.merge(root, "", &patch))
            .await
            .map(drop)
    }

    async fn await_tree(
        &self,
        root: &ObjectId,
        goal: Goal,
        deadline: &Deadline,
        on_progress: OnProgress<'_>,
    ) -> Result<Waited> {
        let mut seen = None;
        let end = deadline.race(self.follow_tree(root, goal, &mut seen, on_progress)).await.transpose()?;
        let health = seen.ok_or_else(|| self.with_connection_failure(timed_out("listing Flux's objects")))?;
        Ok(Waited { end: end.unwrap_or(End::TimedOut), health })
    }

    async fn follow_tree(
        &self,
        root: &ObjectId,
        goal: Goal,
        seen: &mut Option<Health>,
        on_progress: OnProgress<'_>,
    ) -> Result<End> {
        let (mut wait, began) = (Wait::new(root.clone(), goal), Instant::now());
        let mut mirror = self.mirror().await?;
        loop {
            if !mirror.objects.objects.contains_key(root) {
                return Err(Error::new(format!("{root} was deleted while Bowline waited for what it applies"))
                    .with_kind(ErrorKind::NotFound)
                    .hint("check that the cluster's folder in Git includes Flux's own, then run the command again"));
            }
            let token = jiff::Timestamp::now().to_string();
            let step = wait.look(&mirror.objects, began.elapsed(), &token);
            if seen.as_ref() != Some(&step.health) {
                on_progress(seen.insert(step.health));
            }
            match step.end {
                // A parent may have made or changed an object of which that kind's watch has not told yet.
                Some(End::Ready) if !mirror.is_fresh => mirror.list_again().await?,
                Some(end) => return Ok(end),
                None => {
                    let asked: Vec<Object> = step.ask.iter().map(|id| mirror.objects.objects[id].reference()).collect();
                    let requests: Vec<_> = asked.iter().map(|object| self.request_reconcile(object, &token)).collect();
                    stream::iter(requests).buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await?;
                    mirror.follow(step.wake_at.map(|wake_at| began + wake_at)).await?;
                }
            }
        }
    }
}
