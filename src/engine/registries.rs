//! The registries that a run speaks to, and the digests that they have reported.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use tokio::sync::Mutex;

use super::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::manifests::ClusterRequest;
use crate::manifests::images::Digests;
use crate::registry::{Registry, RegistryAccess};
use crate::settings::{ArtifactUrl, chosen, is_on};
use crate::text::text;

#[derive(Default)]
pub struct Registries {
    /// By host, authorities, protocol and the name of the given login. A credential helper runs once for each.
    clients: Mutex<BTreeMap<(String, String, bool, Option<String>), Registry>>,
    /// The clusters of a fleet ask once, and so get the same digest even if a tag moves meanwhile.
    digests: Mutex<Digests>,
}

impl Session {
    pub async fn registry_of(&self, url: &ArtifactUrl, request: &ClusterRequest) -> Result<Registry> {
        let access = RegistryAccess { login: request.inputs.artifact_login.clone(), ..self.registry_access(request) };
        self.registry(&url.registry, access).await
    }

    fn registry_access(&self, request: &ClusterRequest) -> RegistryAccess {
        let authorities = [&request.inputs.certificate_authority, &request.inputs.artifact_authority];
        let folder = self.environment.get("DOCKER_CONFIG").map(Into::into);
        RegistryAccess {
            authorities: Vec::from_iter(authorities.into_iter().filter_map(Option::as_deref)).join("\n"),
            is_insecure: is_on(request.options.source.insecure_registry),
            docker_config: folder
                .or_else(|| self.environment.home().map(|home| home.join(".docker")))
                .map(|folder| folder.join("config.json")),
            login: None,
        }
    }

    async fn registry(&self, host: &str, access: RegistryAccess) -> Result<Registry> {
        let user = access.login.as_ref().map(|(user, _)| user.clone());
        let key = (host.to_owned(), access.authorities.clone(), access.is_insecure, user);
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
        let (host, mut access) = (Registry::host_of(image)?, self.registry_access(request));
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
