//! Asks Flux's controllers to act, and waits for a status that answers the request.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout};

use super::Cluster;
use crate::credentials::WebhookToken;
use crate::error::{Error, Result};
use crate::flux::{FluxObject, Readiness, ReconcileRequest, View};
use crate::manifests::sync::SyncObjects;
use crate::object::Object;
use crate::state::readiness::{self, SUSPENDED_BY_BOWLINE};
use crate::state::{AwaitApplied, AwaitFetch, CORE_CONTROLLERS, WhenToAsk, diagnosis};
use crate::values::CommitId;

const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";
/// The pause before asking again after each failure. A fault that outlasts them all ends the wait, unless it is
/// a transient one.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];
/// How long a move waits for a reconcile that was under way. One that takes longer is undone afterwards.
const LONGEST_WAIT_FOR_IDLE: Duration = Duration::from_secs(60);

/// What a status amounts to.
enum Progress<T> {
    Done(T),
    Waiting,
    /// The controller has stopped without the wanted result; the error is absent if the cause is transient.
    Stalled(Option<Error>),
}

impl Cluster {
    /// Suspends an object, with an annotation that a later run recognises, or resumes it.
    pub async fn set_suspended(&self, object: &Object, is_suspended: bool) -> Result<()> {
        let annotations = json!({SUSPENDED_BY_BOWLINE: is_suspended.then_some("true")});
        let patch =
            json!({"metadata": {"annotations": annotations}, "spec": {"suspend": is_suspended.then_some(true)}});
        self.merge(object, "", &patch).await.map(drop)
    }

    /// Waits for the end of a reconcile that began before the Kustomization was suspended.
    pub async fn await_idle(&self, kustomization: &Object) -> Result<()> {
        let idle = self.wait_until(kustomization, |live| !FluxObject::of(live).may_still_apply());
        timeout(LONGEST_WAIT_FOR_IDLE, idle).await.unwrap_or(Ok(()))
    }

    pub async fn await_receiver(&self, receiver: &Object, token: &WebhookToken) -> Result<()> {
        let is_receiving = |live: &Object| readiness::is_receiving(live, token);
        // The controller does not watch the Secret, so it has to be told of a new token.
        if !self.get(receiver).await?.is_some_and(|live| is_receiving(&live)) {
            self.ask(receiver).await?;
        }
        self.wait_until(receiver, is_receiving).await
    }

    /// Returns the fetched revision. `outdated` is the tip before our push, which a lagging mirror may still serve.
    pub async fn await_fetch(&self, wait: &AwaitFetch, outdated: Option<CommitId>) -> Result<String> {
        let as_sync = |source: &Object| SyncObjects { source: Some(source.clone()), kustomization: None };
        // A tag may well be at that commit.
        let outdated = if as_sync(&wait.source).pin().is_some() { None } else { outdated };
        let judge = async |source: &Object, _: bool| {
            if let Some(redirection) = &wait.applied
                && !as_sync(source).has_same_source(&as_sync(&wait.source))
            {
                self.redirect(&wait.source, redirection).await?;
                return Ok(Progress::Stalled(None));
            }
            let view = FluxObject::of(source);
            Ok(match view.readiness() {
                Readiness::Ready
                    if outdated.is_some_and(|commit| view.origin_revision().ends_with(&commit.to_string())) =>
                {
                    Progress::Stalled(None)
                }
                Readiness::Ready => Progress::Done(view.revision().to_owned()),
                Readiness::Pending => Progress::Waiting,
                Readiness::Failed { message, .. } if diagnosis::is_transient(message) => Progress::Stalled(None),
                Readiness::Failed { .. } => Progress::Stalled(diagnosis::of_flux_object(source)),
            })
        };
        self.reconcile(&wait.source, wait.ask, judge).await
    }

    /// Returns the applied revision: the fetched one, or a later one that the source has moved on to.
    pub async fn await_applied(&self, wait: &AwaitApplied, source: &Object, fetched: &str) -> Result<String> {
        if let Some(revision) = self.await_applied_or_undone(wait, source, fetched).await? {
            return Ok(revision);
        }
        let moved = wait.moved.as_ref().expect("only a move is undone");
        self.confirm_sync(moved).await?;
        // The reconcile from before the move has ended, but the change that it made may have set off another.
        self.set_suspended(&wait.kustomization, true).await?;
        self.await_idle(&wait.kustomization).await?;
        futures::future::try_join_all(moved.to.both().map(|object| self.redirect(object, moved))).await?;
        let wanted = moved.to.source.as_ref().unwrap_or(source).clone();
        let fetch = AwaitFetch { source: wanted, ask: WhenToAsk::AtOnce, applied: Some(moved.clone()) };
        let fetched = self.await_fetch(&fetch, None).await?;
        self.set_suspended(&wait.kustomization, false).await?;
        self.await_applied_or_undone(wait, source, &fetched).await?.ok_or_else(|| {
            Error::new(format!("something keeps pointing {} back", wait.kustomization.id()))
                .hint("look for a patch above Flux's folder, or another controller, that sets its source or path")
        })
    }

    /// Nothing if the move was undone.
    async fn await_applied_or_undone(
        &self,
        wait: &AwaitApplied,
        source: &Object,
        fetched: &str,
    ) -> Result<Option<String>> {
        let is_current = async |revision: &str| {
            let is_latest = |source: Object| FluxObject::of(&source).revision() == revision;
            let is_old =
                revision.is_empty() || (wait.last_attempted.as_deref() == Some(revision) && revision != fetched);
            Ok::<_, Error>(revision == fetched || (!is_old && self.get(source).await?.is_some_and(is_latest)))
        };
        let judge = async |kustomization: &Object, was_asked: bool| {
            let view = FluxObject::of(kustomization);
            let applied = view.revision();
            if let Some(moved) = &wait.moved
                && view.has_finished_reconciling()
            {
                let live = SyncObjects { source: self.get(source).await?, kustomization: Some(kustomization.clone()) };
                if !live.has_same_place(&moved.to) {
                    return Ok(Progress::Done(None));
                }
                // A source that was reverted and applied again may still report a commit of the old repository.
                let is_settled = |source: FluxObject| source.is_ready() && source.revision() == applied;
                if view.is_ready() && !live.source.as_ref().map(FluxObject::of).is_some_and(is_settled) {
                    return Ok(Progress::Stalled(None));
                }
            }
            Ok(match view.readiness() {
                Readiness::Ready if is_current(applied).await? => Progress::Done(Some(applied.to_owned())),
                Readiness::Ready => Progress::Stalled(None),
                Readiness::Pending => Progress::Waiting,
                Readiness::Failed { reason, message } => {
                    let is_fresh = was_asked || view.status.last_attempted_revision.as_deref() == Some(fetched);
                    let is_transient =
                        diagnosis::waits_for_another_object(reason, message) || diagnosis::is_transient(message);
                    Progress::Stalled(if is_fresh && !is_transient {
                        diagnosis::of_flux_object(kustomization)
                    } else {
                        None
                    })
                }
            })
        };
        let ask = if wait.last_attempted.as_deref() == Some(fetched) { WhenToAsk::AtOnce } else { wait.ask };
        self.reconcile(&wait.kustomization, ask, judge).await
    }

    /// Watches until `judge` reports that the wait is over. A stalled controller is asked again, since it would wait out its interval.
    async fn reconcile<T>(
        &self,
        named: &Object,
        ask: WhenToAsk,
        judge: impl AsyncFn(&Object, bool) -> Result<Progress<T>>,
    ) -> Result<T> {
        let mut watch = self.watch(named).await?;
        let first_request =
            async { if ask == WhenToAsk::IfStalled { Ok(None) } else { self.ask(named).await.map(Some) } };
        let (mut request, mut seen) = tokio::try_join!(first_request, watch.next())?;
        let (mut ask_at, mut stalls, mut failures) = (None, 0, 0);
        loop {
            let object = seen.ok_or_else(|| {
                Error::new(format!("{} was deleted while Bowline waited for it", named.id()))
                    .hint("check that the cluster's folder in Git includes Flux's own, then run the command again")
            })?;
            diagnosis::of_suspension(&object).map_or(Ok(()), Err)?;
            let view = FluxObject::of(&object);
            let is_answer = request.as_mut().is_none_or(|request| request.is_answered_by(&view));
            if is_answer && view.readiness() != Readiness::Pending {
                self.remember_fault(diagnosis::of_flux_object(&object));
            }
            // Even a success waits for the answer, or the run would end with its own reconcile still under way.
            match if is_answer { judge(&object, request.is_some()).await? } else { Progress::Waiting } {
                Progress::Done(result) => {
                    self.remember_fault(None);
                    return Ok(result);
                }
                Progress::Waiting => ask_at = (request.is_none() && view.is_only_claimed()).then(Instant::now),
                Progress::Stalled(_) if ask_at.is_some() => {}
                Progress::Stalled(error) => {
                    match error {
                        // The old pod may refuse what the new one will accept, as when `--multitenant` is turned off.
                        Some(_) if self.is_restarting_controllers(named.namespace()).await? => failures = 0,
                        Some(error) if failures == PAUSES.len() => return Err(error),
                        Some(_) => failures += 1,
                        None => {}
                    }
                    ask_at = Some(Instant::now() + PAUSES[stalls.min(PAUSES.len() - 1)]);
                    stalls += 1;
                }
            }
            seen = tokio::select! {
                next = watch.next() => next?,
                () = sleep_until(ask_at.unwrap_or_else(Instant::now)), if ask_at.is_some() => {
                    (request, ask_at) = (Some(self.ask(named).await?), None);
                    watch.next().await?
                }
            };
        }
    }

    async fn is_restarting_controllers(&self, namespace: &str) -> Result<bool> {
        let mut deployments = self.list("apps/v1", "Deployment", namespace, "").await?;
        deployments.retain(|deployment| CORE_CONTROLLERS.contains(&deployment.name()));
        Ok(!deployments.iter().all(readiness::is_rolled_out))
    }

    async fn ask(&self, named: &Object) -> Result<ReconcileRequest> {
        let token = jiff::Timestamp::now().to_string();
        self.request_reconcile(named, &token).await?;
        Ok(ReconcileRequest::new(token))
    }

    pub(super) async fn request_reconcile(&self, named: &Object, token: &str) -> Result<()> {
        self.merge(named, "", &json!({"metadata": {"annotations": {REQUESTED_AT: token}}})).await.map(drop)
    }
}
