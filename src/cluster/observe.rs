//! Reads the state of Flux in a cluster, with all requests in flight at once.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::Cluster;
use super::resources::{CRD_API, NETWORKING_API};
use super::rights::Right;
use crate::credentials::secret::Secret;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::flux::{Kustomization, Source, View};
use crate::manifests::sync::{ARTIFACT_KIND, DEFAULT_SECRET, GIT_KIND, KUSTOMIZE_API, SOURCE_API, SyncObjects};
use crate::manifests::{Installed, Record, components};
use crate::object::Object;
use crate::state::{CORE_CONTROLLERS, ClusterState, SourceLogin};
use crate::text::text;
use crate::values::DnsLabel;

const SECRETS_AT_ONCE: usize = 32;
const CORE_CRDS: [&str; 2] = ["gitrepositories.source.toolkit.fluxcd.io", "kustomizations.kustomize.toolkit.fluxcd.io"];

impl Cluster {
    /// Looks at the named namespace; without one, at the one where Flux is.
    pub async fn observe(&self, namespace: Option<&DnsLabel>) -> Result<ClusterState> {
        let state = self.observe_in(namespace.unwrap_or(&components::ComponentOptions::default().namespace)).await?;
        match state.home_namespace() {
            Some(home) if namespace.is_none() && home != state.namespace && state.controllers.is_empty() => {
                self.observe_in(&home).await
            }
            _ => Ok(state),
        }
    }

    async fn observe_in(&self, namespace: &DnsLabel) -> Result<ClusterState> {
        let get = async |api_version, kind, namespace, name| {
            self.get(&Object::named(api_version, kind, namespace, name)).await
        };
        let crd = |name| get(CRD_API, "CustomResourceDefinition", "", name);
        let everything = Right::everything();
        let (
            system,
            own,
            version,
            is_admin,
            source_crd,
            kustomize_crd,
            deployments,
            policies,
            mut sources,
            kustomization,
            record,
            secret,
        ) = tokio::try_join!(
            get("v1", "Namespace", "", "kube-system"),
            get("v1", "Namespace", "", namespace),
            self.get_path("/version"),
            self.may(&everything),
            crd(CORE_CRDS[0]),
            crd(CORE_CRDS[1]),
            self.list("apps/v1", "Deployment", namespace, ""),
            self.list(NETWORKING_API, "NetworkPolicy", namespace, ""),
            self.list(SOURCE_API, "GitRepository", namespace, ""),
            get(KUSTOMIZE_API, "Kustomization", namespace, namespace),
            get("v1", "ConfigMap", namespace, Record::NAME),
            async {
                match self.secret(namespace, DEFAULT_SECRET).await {
                    Err(error) if error.kind != ErrorKind::Auth => Err(error),
                    secret => Ok(secret),
                }
            },
        )?;
        let system = system.ok_or_else(|| {
            Error::new(format!("{self} has no namespace `kube-system`")).hint(text!("check {Context}"; Context))
        })?;
        let is_flux = |found: &Object| {
            found.label("app.kubernetes.io/part-of") == Some("flux") || CORE_CONTROLLERS.contains(&found.name())
        };
        let controllers: Vec<Object> = deployments.into_iter().filter(is_flux).collect();
        let record = record
            .map(|record| Record::read(&record, &record.id().to_string()))
            .transpose()
            .context(self.to_string())?;
        let sync = self.root_sync(namespace, &sources, kustomization, &controllers).await?;
        sources.retain(|source| sync.source.as_ref().is_none_or(|own| own.id() != source.id()));
        let installed = Installed {
            components: components::from_objects(&[controllers.as_slice(), &policies].concat()),
            sync,
            record: record.unwrap_or_default(),
        };
        let mut state = ClusterState {
            uid: system.uid().unwrap_or_default().to_owned(),
            kubernetes: version.and_then(|version| major_and_minor(version.text("/gitVersion"))),
            is_admin,
            namespace: namespace.clone(),
            core_crds: source_crd.into_iter().chain(kustomize_crd).collect(),
            controllers,
            installed,
            other_sources: sources,
            live_namespace: own,
            hidden_secrets: secret.as_ref().err().cloned(),
            secrets: BTreeMap::from_iter(secret.map(|secret| (DEFAULT_SECRET.to_owned(), secret))),
        };
        let in_use = state.sync().secret_name().map(str::to_owned);
        self.observe_secrets(&mut state, in_use).await?;
        Ok(state)
    }

    /// Nearly every cluster has the pair that flux writes. Any other takes one more round of requests.
    async fn root_sync(
        &self,
        namespace: &str,
        sources: &[Object],
        named: Option<Object>,
        controllers: &[Object],
    ) -> Result<SyncObjects> {
        let mut objects: Vec<Object> = sources.iter().chain(&named).chain(controllers).cloned().collect();
        let usual = SyncObjects::running(&objects, namespace);
        let is_usual = named.as_ref().is_some_and(|root| Kustomization::of(root).source().kind == GIT_KIND);
        if is_usual || (controllers.is_empty() && named.is_none()) {
            return Ok(usual);
        }
        let roots = async {
            if named.is_some() {
                Ok(Vec::new())
            } else {
                self.list(KUSTOMIZE_API, "Kustomization", namespace, "").await
            }
        };
        let (roots, artifacts) = tokio::try_join!(roots, self.list(SOURCE_API, ARTIFACT_KIND, namespace, ""))?;
        objects.extend(roots.into_iter().chain(artifacts));
        Ok(SyncObjects::running(&objects, namespace))
    }

    /// Adds the named Secrets to the state, unless it has them.
    pub async fn observe_secrets(
        &self,
        state: &mut ClusterState,
        names: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        if state.hidden_secrets.is_some() {
            return Ok(());
        }
        let names: Vec<String> = names.into_iter().filter(|name| !state.secrets.contains_key(name)).collect();
        let found = futures::future::try_join_all(names.iter().map(|name| self.secret(&state.namespace, name))).await?;
        state.secrets.extend(names.into_iter().zip(found));
        Ok(())
    }

    /// Every GitRepository other than Flux's own, with its Secret. What this user may not read is left out.
    pub async fn other_logins(&self, state: &ClusterState) -> Result<Vec<SourceLogin>> {
        let is_forbidden = |error: &Error| error.kind == ErrorKind::Auth;
        let sources = match self.list(SOURCE_API, "GitRepository", "", "").await {
            Err(error) if is_forbidden(&error) => state.other_sources.clone(),
            listed => listed?,
        };
        let is_root = |source: &Object| state.sync().source.as_ref().is_some_and(|own| own.id() == source.id());
        let with_name = |source: Object| Some((Source::of(&source).secret_name()?.to_owned(), source));
        let others = sources.into_iter().filter(|source| !is_root(source)).filter_map(with_name);
        let with_secret = async |(name, source): (String, Object)| match self.secret(source.namespace(), &name).await {
            Err(error) if is_forbidden(&error) => Ok(None),
            secret => Ok::<_, Error>(Some(SourceLogin { source, secret: secret? })),
        };
        let logins: Vec<_> = stream::iter(others).map(with_secret).buffered(SECRETS_AT_ONCE).try_collect().await?;
        Ok(logins.into_iter().flatten().collect())
    }

    pub async fn secret(&self, namespace: &str, name: &str) -> Result<Secret> {
        let absent = Secret::absent(namespace, name);
        Ok(self.get(absent.expose_object()).await?.map_or(absent, Secret::from_object))
    }
}

fn major_and_minor(git_version: &str) -> Option<(u64, u64)> {
    let mut numbers = git_version.trim_start_matches('v').split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
