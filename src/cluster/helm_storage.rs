//! The Secrets in which Helm records a release.

use http::{Method, StatusCode};
use serde_json::json;

use super::Cluster;
use super::client::Call;
use super::resources::escape;
use crate::error::Result;
use crate::flux::HelmRelease;

impl Cluster {
    /// Whether the release has been deployed, and is recorded where helm-controller looks for it.
    pub async fn has_deployed(&self, release: &HelmRelease) -> Result<bool> {
        let labels = format!("owner=helm,status=deployed,name={}", release.release_name());
        Ok(!self.list("v1", "Secret", release.storage_namespace(), &labels).await?.is_empty())
    }

    /// Moves the record of a release from the namespace of its objects to where helm-controller looks for it.
    ///
    /// The `helm` command has one namespace for both. helm-controller would not find the release, and install it anew.
    pub async fn move_helm_record(&self, release: &HelmRelease) -> Result<()> {
        let (from, to) = (release.target_namespace(), release.storage_namespace());
        if from == to {
            return Ok(());
        }
        let collection = format!("/api/v1/namespaces/{}/secrets", escape(to));
        for record in self.list("v1", "Secret", from, &format!("owner=helm,name={}", release.release_name())).await? {
            let metadata = json!({"name": record.name(), "labels": record.labels()});
            let copy = json!({"metadata": metadata, "type": record.at("/type"), "data": record.at("/data")});
            let mut answer = self.call(Call::new(Method::POST, &collection, Some(&copy))).await?;
            if answer.status == StatusCode::CONFLICT {
                let path = format!("{collection}/{}", escape(record.name()));
                answer = self.call(Call::new(Method::PUT, &path, Some(&copy))).await?;
            }
            if !answer.status.is_success() {
                return Err(self.refusal(&answer).within(format!("cannot move {} to `{to}`", record.id())));
            }
            self.delete(&record).await?;
        }
        Ok(())
    }
}
