//! The registries that a run speaks to, and the digests that they have reported.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;
use tokio::sync::Mutex;

use super::session::{Session, in_background};
use crate::error::{Error, ErrorKind, Result};
use crate::git::Snapshot;
use crate::manifests::images::Digests;
use crate::manifests::{ClusterRequest, Inputs};
use crate::net::Deadline;
use crate::registry::{Layer, Registry, RegistryAccess};
use crate::settings::{ArtifactUrl, chosen, is_on};
use crate::text::text;
use crate::values::CommitId;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ClientKey {
    host: String,
    authorities: String,
    is_insecure: bool,
    asks_docker: bool,
    user: Option<String>,
}

#[derive(Default)]
pub struct Registries {
    /// A credential helper runs once for each.
    clients: Mutex<BTreeMap<ClientKey, Registry>>,
    /// The commit that was last packed, which all clusters of its group publish.
    layer: Mutex<Option<(Option<CommitId>, Arc<Layer>)>>,
    /// The clusters of a fleet ask once, and so get the same digest even if a tag moves meanwhile.
    digests: Mutex<Digests>,
}

impl Session {
    pub async fn registry_of(&self, url: &ArtifactUrl, inputs: &Inputs, is_insecure: bool) -> Result<Registry> {
        let access =
            RegistryAccess { login: inputs.artifact_login.clone(), ..self.registry_access(inputs, is_insecure) };
        self.registry(&url.registry, access).await
    }

    /// Fails if the registry refuses the login that the cluster is to get, or a cluster that is to get none.
    pub async fn try_pull_login(&self, url: &ArtifactUrl, inputs: &Inputs, is_insecure: bool) -> Result<()> {
        let access = RegistryAccess {
            login: inputs.artifact_login.clone(),
            docker_config: None,
            ..self.registry_access(inputs, is_insecure)
        };
        match self.registry(&url.registry, access).await?.published(url, &self.deadline()).await {
            Err(error) if error.kind == ErrorKind::Auth => {
                Err(error.without_hints().hint(match inputs.artifact_login {
                    Some(_) => text!("check the login of {SyncCreds}"; SyncCreds),
                    None => {
                        text!("give the cluster a login with {SyncCreds}, or let anyone pull from there"; SyncCreds)
                    }
                }))
            }
            read => read.map(drop),
        }
    }

    pub async fn layer(&self, files: &Snapshot, deadline: &Deadline) -> Result<Arc<Layer>> {
        let mut last = self.registries.layer.lock().await;
        if let Some((_, layer)) = last.as_ref().filter(|(commit, _)| *commit == files.commit()) {
            return Ok(layer.clone());
        }
        let (commit, files, deadline) = (files.commit(), files.clone(), deadline.clone());
        let layer = Arc::new(in_background(move || Layer::of(&files, &deadline)).await?);
        *last = Some((commit, layer.clone()));
        Ok(layer)
    }

    fn registry_access(&self, inputs: &Inputs, is_insecure: bool) -> RegistryAccess {
        let authorities = [&inputs.certificate_authority, &inputs.artifact_authority];
        let folder = self.environment.get("DOCKER_CONFIG").map(Into::into);
        RegistryAccess {
            authorities: Vec::from_iter(authorities.into_iter().filter_map(Option::as_deref)).join("\n"),
            is_insecure,
            docker_config: folder
                .or_else(|| self.environment.home().map(|home| home.join(".docker")))
                .map(|folder| folder.join("config.json")),
            login: None,
        }
    }

    async fn registry(&self, host: &str, access: RegistryAccess) -> Result<Registry> {
        let key = ClientKey {
            host: host.to_owned(),
            authorities: access.authorities.clone(),
            is_insecure: access.is_insecure,
            asks_docker: access.docker_config.is_some(),
            user: access.login.as_ref().map(|(user, _)| user.clone()),
        };
        let mut clients = self.registries.clients.lock().await;
        if !clients.contains_key(&key) {
            clients.insert(key.clone(), Registry::open(host, access, &self.deadline()).await?);
        }
        Ok(clients[&key].clone())
    }

    /// The digest of each image. Fails with a list of those that their registries lack.
    pub async fn digests(&self, images: &[&str], request: &ClusterRequest) -> Result<Digests> {
        let mut known = self.registries.digests.lock().await;
        let unknown: Vec<&str> = images.iter().copied().filter(|image| !known.contains_key(*image)).collect();
        let found = try_join_all(unknown.iter().map(|image| self.digest(image, request))).await?;
        known.extend(unknown.iter().zip(found).filter_map(|(image, digest)| Some((image.to_string(), digest?))));
        let missing: Vec<&str> = unknown.into_iter().filter(|image| !known.contains_key(*image)).collect();
        if !missing.is_empty() {
            return Err(Error::new(format!("the registry lacks these images: {}", missing.join(", ")))
                .with_kind(ErrorKind::NotFound)
                .hint(text!("copy them there first; `bowline render` lists them with {Images}"; Images)));
        }
        Ok(images.iter().map(|image| (image.to_string(), known[*image].clone())).collect())
    }

    async fn digest(&self, image: &str, request: &ClusterRequest) -> Result<Option<String>> {
        let (host, mut access) = (
            Registry::host_of(image)?,
            self.registry_access(&request.inputs, is_on(request.options.source.insecure_registry)),
        );
        // The login and the protocol that were given for the user's own registries are for no other.
        let mirror = chosen(&request.options.components.registry).and_then(|mirror| mirror.split('/').next());
        if mirror == Some(&host) {
            access.login = request.inputs.registry_login.clone();
        } else {
            access.is_insecure &= chosen(&request.options.source.sync_from).is_some_and(|url| url.registry == host);
        }
        self.registry(&host, access).await?.digest(image, &self.deadline()).await
    }
}
