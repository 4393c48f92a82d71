//! The push webhook, in this order: the token's Secret, a Receiver that is ready, and then the hook on the host.

use super::secrets::write_step;
use crate::credentials::WebhookToken;
use crate::error::{Error, Result};
use crate::manifests::receiver;
use crate::plan::{ClusterPlan, Step};
use crate::state::{ClusterState, Observation, WebhookState, readiness};
use crate::text::{Text, text};
use crate::values::Provider;

/// GitHub's limit for the hooks of one event.
const MOST_HOOKS_ON_GITHUB: usize = 20;

#[derive(Default)]
pub struct WebhookPlan {
    pub store: Option<Step>,
    wait: Option<Step>,
    /// Hosts differ in what an edit keeps, so a hook is repaired by making it again.
    delete: Vec<Step>,
    add: Option<Step>,
    remove_secret: Option<Step>,
    warnings: Vec<Text>,
}

impl WebhookPlan {
    pub fn new(observation: &Observation, cluster: &ClusterState) -> Result<Self> {
        let (state, folder) = (observation.webhook(cluster), &observation.folder);
        let Some(address) = observation.desired.record.webhook_url() else {
            let (delete, remove_secret) = removal(&state);
            return Ok(Self { delete, remove_secret, warnings: doubts(&state), ..Self::default() });
        };
        let (mut plan, working) = (Self::default(), state.working_hook(&address).map(|hook| hook.id));
        let token = match (&state.token, state.secret.manager()) {
            (Some(token), _) => token.clone(),
            (None, Some(manager)) => {
                return Err(Error::refused(format!("{} has no `token`, and {manager} manages it", state.secret.id()))
                    .hint("add one where that Secret comes from"));
            }
            (None, None) => {
                let (token, mut secret) =
                    (WebhookToken::generate(&folder.path(), &folder.namespace), state.secret.clone());
                token.store_in(&mut secret);
                plan.store = write_step(&state.secret, &secret, false);
                token
            }
        };
        plan.delete = state
            .own_hooks
            .iter()
            .filter(|hook| Some(hook.id) != working)
            .map(|hook| Step::DeleteHook { id: hook.id })
            .collect();
        let receiver = receiver::reference(&folder.namespace);
        if !observation.impact.live(&receiver).is_some_and(|live| readiness::is_receiving(live, &token)) {
            plan.wait = Some(Step::AwaitReceiver { receiver, token: token.clone() });
        }
        if working.is_none() {
            let others = observation.listed_hooks().len() - plan.delete.len();
            if observation.link.provider == Provider::Github
                && observation.listed_hooks().iter().filter(|hook| hook.is_intact).count().min(others)
                    >= MOST_HOOKS_ON_GITHUB
            {
                return Err(Error::refused(format!(
                    "the project has reached GitHub's limit of {MOST_HOOKS_ON_GITHUB} webhooks for pushes"
                ))
                .hint(text!("delete one that is no longer used, or pass {WebhookUrl} and let this cluster poll"; WebhookUrl = "")));
            }
            plan.add = Some(Step::AddHook { address, token });
            plan.warnings = doubts(&state);
        }
        if !observation.link.is_same_repository && state.token.is_some() {
            plan.warnings.push("the webhook of the previous project stays; delete it there".into());
        }
        Ok(plan)
    }

    pub fn add_to(self, plan: &mut ClusterPlan) {
        plan.warnings.extend(self.warnings);
        plan.after_commit.add("Waiting for the webhook receiver", self.wait);
        plan.after_commit.add("Removing the old webhook", self.delete);
        plan.after_commit.add("Registering the webhook", self.add);
        // The token goes last, since it is how a later run would find the hook.
        plan.after_commit.add("Removing the webhook's token", self.remove_secret);
    }
}

/// The steps that delete the cluster's hooks, and the step that deletes its token.
pub fn removal(state: &WebhookState<'_>) -> (Vec<Step>, Option<Step>) {
    let is_ours = state.secret.exists() && state.secret.manager().is_none();
    (
        state.own_hooks.iter().map(|hook| Step::DeleteHook { id: hook.id }).collect(),
        is_ours.then(|| Step::Delete(crate::state::ownership::as_observed(state.secret.expose_object()))),
    )
}

/// Names the hooks that stay because nothing proves whose they are.
pub fn doubts(state: &WebhookState<'_>) -> Vec<Text> {
    let warning = |id| {
        format!(
            "webhook {id} stays: an earlier cluster in this folder may have left it, but nothing proves that; \
             delete it on the host if its deliveries fail"
        )
    };
    state.doubtful_hooks.iter().map(|hook| warning(hook.id).into()).collect()
}
