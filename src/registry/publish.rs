//! Writes a Flux artifact. The tag moves with the last request, so a run that fails publishes nothing.

use bytes::Bytes;
use futures::TryStreamExt;
use http::HeaderValue;
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use oci_client::{Reference, RegistryOperation, annotations};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::client::{promptly, reference};
use super::{Layer, Registry, failure};
use crate::error::Result;
use crate::net::{Deadline, Failure, Retry};
use crate::settings::ArtifactUrl;
use crate::state::{Origin, Published};

const CONFIG_TYPE: &str = "application/vnd.cncf.flux.config.v1+json";
const LAYER_TYPE: &str = "application/vnd.cncf.flux.content.v1.tar+gzip";
/// A manifest needs a config, which Flux does not read.
const CONFIG: &[u8] = b"{}";

impl Registry {
    /// Shows that the login may push, by uploading the empty config blob, `{}`. No tag changes.
    pub async fn try_push(&self, url: &ArtifactUrl, deadline: &Deadline) -> Result<()> {
        let reference = reference(url);
        let attempt = || async {
            self.log_in(&reference, RegistryOperation::Push).await?;
            self.upload_config(&reference).await
        };
        let retry = Retry::new(deadline, format!("uploading to {}", url.repository()));
        retry.run(attempt).await.map_err(|failure| self.explained(failure))
    }

    /// Puts a commit under the tag, unless `may_replace` fails for what is there once the content is uploaded.
    pub async fn publish(
        &self,
        url: &ArtifactUrl,
        layer: &Layer,
        origin: &Origin,
        may_replace: impl Fn(&Published) -> Result<()>,
        deadline: &Deadline,
    ) -> Result<Published> {
        let (reference, manifest) = (reference(url), manifest(layer, origin));
        let uploading = Retry::new(deadline, format!("uploading to {}", url.repository()));
        uploading.run(|| self.upload(&reference, layer)).await.map_err(|failure| self.explained(failure))?;

        // A registry has no conditional write. Looking again, also before each retry, leaves a rival the least time.
        let tag = || async {
            match self.published(url, deadline).await? {
                Some(found) if found.commit() == Some(origin.commit) => return Ok(found),
                Some(found) => may_replace(&found)?,
                None => {}
            }
            let kind = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
            promptly(self.client.push_manifest_raw(&reference, manifest.clone(), kind)).await?;
            Ok(Published { digest: digest(&manifest), revision: Some(origin.revision()), created: Some(origin.time) })
        };
        Retry::new(deadline, format!("publishing {url}")).run(tag).await.map_err(|failure| self.explained(failure))
    }

    async fn upload(&self, reference: &Reference, layer: &Layer) -> Result<(), Failure> {
        self.log_in(reference, RegistryOperation::Push).await?;
        if !promptly(self.client.blob_exists(reference, &layer.digest)).await? {
            let content = layer.stream()?.map_err(Into::into);
            let upload = self.client.push_blob_stream(reference, content, &layer.digest, Some(layer.size));
            upload.await.map_err(failure::of)?;
        }
        if !promptly(self.client.blob_exists(reference, &digest(CONFIG))).await? {
            self.upload_config(reference).await?;
        }
        Ok(())
    }

    async fn upload_config(&self, reference: &Reference) -> Result<(), Failure> {
        let (content, size) = (futures::stream::iter([Ok(Bytes::from_static(CONFIG))]), Some(CONFIG.len() as u64));
        promptly(self.client.push_blob_stream(reference, content, &digest(CONFIG), size)).await.map(drop)
    }
}

/// It holds nothing about the run or the clone, so that one commit of a branch has one digest wherever it is published.
fn manifest(layer: &Layer, origin: &Origin) -> Bytes {
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "config": {"mediaType": CONFIG_TYPE, "digest": digest(CONFIG), "size": CONFIG.len()},
        "layers": [{"mediaType": LAYER_TYPE, "digest": layer.digest, "size": layer.size}],
        "annotations": {
            annotations::ORG_OPENCONTAINERS_IMAGE_CREATED: origin.time.to_string(),
            annotations::ORG_OPENCONTAINERS_IMAGE_REVISION: origin.revision(),
        },
    });
    manifest.to_string().into()
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
