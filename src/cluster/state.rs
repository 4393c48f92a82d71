//! What one look at a cluster shows about its Flux, before anything is known from Git.

use std::collections::BTreeMap;

use super::resources::{CRD_API, NETWORKING_API};
use super::{Cluster, Right, ownership};
use crate::credentials::secret::Secret;
use crate::error::{Context, Error, Result};
use crate::manifests::sync::{DEFAULT_SECRET, KUSTOMIZE_API, SOURCE_API, SyncObjects};
use crate::manifests::{Installed, Object, Record, components};
use crate::values::{DnsLabel, revision};

const CORE_CRDS: [&str; 2] = ["gitrepositories.source.toolkit.fluxcd.io", "kustomizations.kustomize.toolkit.fluxcd.io"];
/// The controllers without which a cluster cannot follow Git.
pub const CORE_CONTROLLERS: [&str; 2] = ["source-controller", "kustomize-controller"];

#[derive(Clone)]
pub struct ClusterState {
    /// The UID of `kube-system`, which tells clusters apart.
    pub uid: String,
    /// Major and minor.
    pub kubernetes: Option<(u64, u64)>,
    pub is_admin: bool,
    pub namespace: DnsLabel,
    /// The metadata of the two CRDs that every Flux has.
    pub core_crds: Vec<Object>,
    /// Flux's own Deployments.
    pub controllers: Vec<Object>,
    pub installed: Installed,
    /// The namespace's other GitRepositories, which may share Flux's Secret.
    pub other_sources: Vec<Object>,
    /// The Secrets that were looked for, whether they exist or not.
    pub secrets: BTreeMap<String, Secret>,
}

impl ClusterState {
    pub fn sync(&self) -> &SyncObjects {
        &self.installed.sync
    }

    pub fn secret(&self, name: &str) -> Secret {
        self.secrets.get(name).cloned().unwrap_or_else(|| Secret::absent(&self.namespace, name))
    }

    /// The Secret that the cluster fetches with, or did before it lost its source.
    pub fn sync_secret(&self) -> Secret {
        self.secret(self.sync().secret_name().unwrap_or(DEFAULT_SECRET))
    }

    pub fn applied_revision(&self) -> Option<&str> {
        self.sync().kustomization.as_ref()?.at("/status/lastAppliedRevision").as_str()
    }

    /// The branch of the source or, if that was deleted, of what the cluster last applied.
    pub fn branch(&self) -> Option<&str> {
        let applied = || revision::branch_in(self.applied_revision()?);
        if self.sync().source.is_some() { self.sync().branch() } else { applied() }
    }

    /// The other GitRepositories that fetch with this Secret.
    pub fn other_users_of(&self, secret: &Secret) -> impl Iterator<Item = &Object> {
        let name = secret.id().name;
        self.other_sources.iter().filter(move |source| source.text("/spec/secretRef/name") == name)
    }

    /// The version of the running kustomize-controller, if its image's tag tells.
    pub fn kustomize_controller_version(&self) -> Option<semver::Version> {
        let deployment = self.controllers.iter().find(|deployment| deployment.name() == "kustomize-controller")?;
        let image = deployment.text("/spec/template/spec/containers/0/image").split('@').next()?;
        image.rsplit_once(":v")?.1.parse().ok()
    }

    /// The namespace that Flux was installed in, by the label on its CRDs.
    pub fn home_namespace(&self) -> Option<DnsLabel> {
        let crd = self.core_crds.iter().find(|crd| ownership::installer(crd).is_none())?;
        crd.label("app.kubernetes.io/instance")?.parse().ok()
    }

    /// Whether the controllers are there to carry a commit into the cluster.
    pub fn follows_git(&self) -> bool {
        let is_up = |name: &&str| {
            self.controllers.iter().any(|found| found.name() == *name && super::readiness::is_available(found))
        };
        self.sync().both().count() == 2 && CORE_CONTROLLERS.iter().all(is_up)
    }
}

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
            self.get_path("/version"),
            self.may(&everything),
            crd(CORE_CRDS[0]),
            crd(CORE_CRDS[1]),
            self.list("apps/v1", "Deployment", namespace, ""),
            self.list(NETWORKING_API, "NetworkPolicy", namespace, ""),
            self.list(SOURCE_API, "GitRepository", namespace, ""),
            get(KUSTOMIZE_API, "Kustomization", namespace, namespace),
            get("v1", "ConfigMap", namespace, Record::NAME),
            self.secret(namespace, DEFAULT_SECRET),
        )?;
        let system = system
            .ok_or_else(|| Error::new(format!("{self} has no namespace `kube-system`")).hint("check `--context`"))?;
        let is_flux = |found: &Object| {
            found.label("app.kubernetes.io/part-of") == Some("flux") || CORE_CONTROLLERS.contains(&found.name())
        };
        let controllers: Vec<Object> = deployments.into_iter().filter(is_flux).collect();
        let record = record.map(|record| Record::read(&record, &record.id().to_string())).transpose().context(self)?;
        let source = sources.extract_if(.., |source| source.name() == &**namespace).next();
        let installed = Installed {
            components: components::from_objects(&[controllers.as_slice(), &policies].concat()),
            sync: SyncObjects { source, kustomization },
            record: record.unwrap_or_default(),
        };
        let mut state = ClusterState {
            uid: system.text("/metadata/uid").to_owned(),
            kubernetes: version.and_then(|version| major_and_minor(version.text("/gitVersion"))),
            is_admin,
            namespace: namespace.clone(),
            core_crds: source_crd.into_iter().chain(kustomize_crd).collect(),
            controllers,
            installed,
            other_sources: sources,
            secrets: BTreeMap::from([(DEFAULT_SECRET.to_owned(), secret)]),
        };
        let in_use = state.sync().secret_name().map(str::to_owned);
        self.observe_secrets(&mut state, in_use).await?;
        Ok(state)
    }

    /// Adds the named Secrets to the state, unless it has them.
    pub async fn observe_secrets(
        &self,
        state: &mut ClusterState,
        names: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let names: Vec<String> = names.into_iter().filter(|name| !state.secrets.contains_key(name)).collect();
        let found = futures::future::try_join_all(names.iter().map(|name| self.secret(&state.namespace, name))).await?;
        state.secrets.extend(names.into_iter().zip(found));
        Ok(())
    }

    pub(super) async fn secret(&self, namespace: &str, name: &str) -> Result<Secret> {
        let absent = Secret::absent(namespace, name);
        Ok(self.get(absent.expose_object()).await?.map_or(absent, Secret::from_object))
    }
}

fn major_and_minor(git_version: &str) -> Option<(u64, u64)> {
    let mut numbers = git_version.trim_start_matches('v').split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
