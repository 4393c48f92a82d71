//! The state of Flux in one cluster, as it is seen before anything is known from Git.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Address, Reading, ownership, readiness};
use crate::credentials::secret::Secret;
use crate::error::Error;
use crate::flux::{Deployment, Source, View};
use crate::manifests::components::ComponentOptions;
use crate::manifests::sync::{DEFAULT_SECRET, SyncObjects};
use crate::manifests::{Installed, components};
use crate::object::Object;
use crate::values::{DnsLabel, RepositoryUrl, revision};

/// The controllers without which a cluster cannot follow Git.
pub const CORE_CONTROLLERS: [&str; 2] = ["source-controller", "kustomize-controller"];

#[derive(Clone)]
pub struct ClusterState {
    /// The UID of `kube-system`, which tells clusters apart.
    pub uid: String,
    /// The major and minor version of Kubernetes.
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
    /// The Namespace object, if it exists.
    pub live_namespace: Option<Object>,
    /// The Secrets that were looked for, whether they exist or not.
    pub secrets: BTreeMap<String, Secret>,
    /// The refusal, if this user may not read Secrets. `secrets` then says nothing, so only a preview can be made.
    pub hidden_secrets: Option<Error>,
}

/// A GitRepository other than Flux's own, with the Secret that it fetches with.
#[derive(Clone)]
pub struct SourceLogin {
    pub source: Object,
    pub secret: Secret,
}

/// Everything that an uninstall touches.
#[derive(Debug, Clone, Default)]
pub struct Inventory {
    pub namespace: Option<Object>,
    /// The objects that the installation made, other than its CRDs.
    pub parts: Vec<Object>,
    pub crds: Vec<Object>,
    /// The objects of Flux's kinds, in all namespaces.
    pub instances: Vec<Object>,
    /// The pods of the controllers that prune.
    pub pods: Vec<Object>,
    /// The namespaces in which another Flux runs.
    pub other_fluxes: Vec<String>,
    /// The metadata of everything that would be deleted with the namespace.
    pub contents: Reading<Vec<Object>>,
}

impl ClusterState {
    /// The live object for a manifest, if it is among those that were read already.
    pub fn known(&self, manifest: &Object) -> Option<&Object> {
        let id = manifest.id();
        let definitions = self.core_crds.iter().chain(&self.live_namespace);
        self.controllers.iter().chain(self.sync().both()).chain(definitions).find(|live| live.id() == id)
    }

    /// When the deletion of the namespace began, if it has.
    pub fn leaving_since(&self) -> Option<Timestamp> {
        self.live_namespace.as_ref()?.leaving_since()?.parse().ok()
    }

    pub fn sync(&self) -> &SyncObjects {
        &self.installed.sync
    }

    /// What runs, with the controllers that are missing by accident and not by anyone's choice.
    pub fn choices(&self) -> Installed {
        // Bowline labels a controller for the root Kustomization, which it makes last.
        let awaits_root = |controller: &Object| Deployment::of(controller).metadata.applier().is_some();
        let was_cut_short = self.sync().both().next().is_none() && self.controllers.iter().all(awaits_root);
        let mut choices = self.installed.clone();
        if let Some(ComponentOptions { components, .. }) = &mut choices.components {
            let mut whole = ComponentOptions::default().components;
            whole.retain(|name| was_cut_short || CORE_CONTROLLERS.contains(&&**name) || components.contains(name));
            components.retain(|name| !whole.contains(name));
            components.splice(..0, whole);
        }
        choices
    }

    pub fn secret(&self, name: &str) -> Secret {
        self.secrets.get(name).cloned().unwrap_or_else(|| Secret::absent(&self.namespace, name))
    }

    /// The Secret that the cluster fetches with, or did before it lost its source.
    ///
    /// A source that needs none has the annotations that say where the repository is, and lends them to the absent Secret.
    pub fn sync_secret(&self) -> Secret {
        let secret = self.secret(self.sync().secret_name().unwrap_or(DEFAULT_SECRET));
        let Some(source) =
            self.sync().source.as_ref().filter(|_| !secret.exists() && self.sync().is_keyless_by_choice())
        else {
            return secret;
        };
        let mut noted = secret.expose_object().clone();
        noted.json["metadata"]["annotations"] = source.annotations().clone();
        Secret::from_object(noted)
    }

    /// The Git revision that the cluster has applied, whether or not it came in an artifact.
    pub fn applied_revision(&self) -> Option<&str> {
        let status = self.sync().kustomization.as_ref()?.at("/status");
        status["lastAppliedOriginRevision"].as_str().or(status["lastAppliedRevision"].as_str())
    }

    /// The branch of the source or, if that was deleted, of what the cluster last applied.
    pub fn branch(&self) -> Option<&str> {
        let applied = || revision::branch_in(self.applied_revision()?);
        if self.sync().source.is_some() { self.sync().branch() } else { applied() }
    }

    /// The branch that this cluster syncs, if it does so from a project of that name.
    pub fn branch_synced_from(&self, address: &Address) -> Option<String> {
        let live = self.sync().url().or_else(|| Some(Address::recalled(&self.sync_secret(), None)?.git_url()));
        let name = |url: &RepositoryUrl| format!("/{}", url.project().to_ascii_lowercase());
        let is_from_here = live.is_none_or(|live| name(&address.git_url()).ends_with(&name(&live)));
        if is_from_here { self.branch().map(str::to_owned) } else { None }
    }

    pub fn controllers_not_ready(&self) -> Vec<Object> {
        let is_ready =
            |deployment: &Object| readiness::is_available(deployment) && readiness::is_rolled_out(deployment);
        self.controllers.iter().filter(|deployment| !is_ready(deployment)).cloned().collect()
    }

    /// The other GitRepositories that fetch with this Secret.
    pub fn other_users_of(&self, secret: &Secret) -> impl Iterator<Item = &Object> {
        let name = secret.id().name;
        self.other_sources.iter().filter(move |source| Source::of(source).secret_name() == Some(&name))
    }

    /// The version of the running kustomize-controller, if its image's tag tells.
    pub fn kustomize_controller_version(&self) -> Option<semver::Version> {
        let deployment = self.controllers.iter().find(|deployment| deployment.name() == "kustomize-controller")?;
        let image = components::image(deployment).split('@').next()?;
        image.rsplit_once(":v")?.1.parse().ok()
    }

    /// The namespace that Flux was installed in, by the label on its CRDs.
    pub fn home_namespace(&self) -> Option<DnsLabel> {
        let crd = self.core_crds.iter().find(|crd| ownership::installer(crd).is_none())?;
        crd.label("app.kubernetes.io/instance")?.parse().ok()
    }

    /// Whether the controllers are there to carry a commit into the cluster.
    pub fn follows_git(&self) -> bool {
        let is_up =
            |name: &&str| self.controllers.iter().any(|found| found.name() == *name && readiness::is_available(found));
        self.sync().both().count() == 2 && CORE_CONTROLLERS.iter().all(is_up)
    }
}
