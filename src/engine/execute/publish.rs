//! Publishes the run's commit for a cluster that syncs from a registry.

use super::steps::Executor;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Publication;
use crate::registry::Registry;
use crate::state::Published;

impl Executor<'_> {
    async fn registry(&self, publication: &Publication) -> Result<Registry> {
        self.session
            .registry_of(&publication.url, &self.cluster.requested.request.inputs, publication.is_insecure)
            .await
    }

    pub(super) async fn try_registry(&self, publication: &Publication) -> Result<()> {
        self.registry(publication).await?.try_push(&publication.url, &self.deadline).await
    }

    pub(super) async fn publish(&self, publication: &Publication) -> Result<()> {
        let (repository, url) = (self.repository(), &publication.url);
        let origin = repository.files.origin(&repository.state.branch);
        let origin = origin.ok_or_else(|| Error::new("the branch has no commit to publish"))?;
        let may_replace = |found: &Published| match origin.objection(url, found) {
            Some(error) if publication.replaces.as_ref() != Some(found) => Err(error
                .with_kind(ErrorKind::Conflict)
                .hint("it was published during this run; run the command again")),
            _ => Ok(()),
        };
        let (registry, layer) =
            (self.registry(publication).await?, self.session.layer(&repository.files, &self.deadline).await?);
        let published = registry.publish(url, &layer, &origin, may_replace, &self.deadline).await?;
        if publication.needs_signature {
            let image = format!("{}/{}@{}", url.registry, url.name, published.digest);
            self.session
                .dialogue
                .warn(self.name, format!("the artifact is not signed yet: `cosign sign --key=KEY {image}`"));
        }
        Ok(())
    }
}
