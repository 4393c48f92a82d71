//! A cluster that goes without a credential for Git gives up the one that it had.

use super::retirement::{Kept, revocations};
use super::{CredentialFacts, CredentialPlan};
use crate::credentials::secret::Annotation;
use crate::error::Result;
use crate::plan::Step;
use crate::settings::chosen;
use crate::state::ownership::as_observed;

impl CredentialFacts<'_> {
    pub(super) fn without_credential(&self) -> Result<CredentialPlan> {
        let (mut plan, old, options) =
            (CredentialPlan::default(), self.current(), &self.observation.request.options.source);
        // Whoever took the Secret out of the source by hand may have other uses for it.
        if chosen(&options.sync_from).is_none() && chosen(&options.sync_auth).is_none() {
            return Ok(plan);
        }
        plan.revoke = revocations(self.observation, self.cluster, &old, &Kept::default(), &mut plan.unchecked)?;
        self.keep_shared_credentials(&old, &mut plan);
        let is_in_use = self.cluster.sync().secret_name() == Some(&old.id().name);
        let was_ours = is_in_use || old.annotation(Annotation::Credential).is_some();
        let is_needed = old.manager().is_some()
            || old.annotation(Annotation::KeySupplied).is_some()
            || self.other_users_of(&old).next().is_some();
        if old.exists() && was_ours && !is_needed {
            plan.tidy.push(Step::Delete(as_observed(old.expose_object())));
        } else if old.exists() && is_in_use {
            plan.warnings.push(format!("{} stays; delete it if nothing else needs it", old.id()).into());
        }
        plan.needs_fetch = !plan.revoke.is_empty();
        Ok(plan)
    }
}
