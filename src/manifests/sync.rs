//! The GitRepository and the root Kustomization, and what they say.

use crate::object::{Object, ObjectId};
use crate::settings::{OptionId, Settings};
use crate::values::{ClusterPath, GoDuration, RepositoryUrl};

pub const SOURCE_API: &str = "source.toolkit.fluxcd.io/v1";
pub const KUSTOMIZE_API: &str = "kustomize.toolkit.fluxcd.io/v1";
pub const DEFAULT_INTERVAL: GoDuration = GoDuration::minutes(1);
pub const DEFAULT_PERIOD: GoDuration = GoDuration::minutes(10);
pub const DEFAULT_SECRET: &str = "flux-system";

/// The two objects, from a file or from the cluster; either may be missing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SyncObjects {
    pub source: Option<Object>,
    pub kustomization: Option<Object>,
}

impl SyncObjects {
    /// Picks them out of other objects; both are named after the namespace.
    pub fn among(objects: &[Object], namespace: &str) -> Self {
        let find = |kind| objects.iter().find(|object| is_sync_object(object, kind, namespace)).cloned();
        Self { source: find("GitRepository"), kustomization: find("Kustomization") }
    }

    pub fn both(&self) -> impl Iterator<Item = &Object> {
        self.source.iter().chain(&self.kustomization)
    }

    fn of_source(&self, pointer: &str) -> Option<&str> {
        self.source.as_ref()?.at(pointer).as_str()
    }

    pub fn url(&self) -> Option<RepositoryUrl> {
        self.of_source("/spec/url")?.parse().ok()
    }

    pub fn branch(&self) -> Option<&str> {
        self.named_branch().or(self.of_source("/spec/ref/branch"))
    }

    /// The branch in `ref.name`, which outranks `ref.branch`.
    pub(super) fn named_branch(&self) -> Option<&str> {
        self.of_source("/spec/ref/name")?.strip_prefix("refs/heads/")
    }

    /// What the source follows in place of a branch, such as `tag v1`.
    pub fn pin(&self) -> Option<String> {
        let pin = |field: &str| {
            Some(format!(
                "{field} {}",
                self.of_source(&format!("/spec/ref/{field}")).filter(|value| !value.is_empty())?
            ))
        };
        let by_rank = || ["name", "semver", "tag"].into_iter().find_map(pin).filter(|_| self.named_branch().is_none());
        pin("commit").or_else(by_rank)
    }

    /// The source of the root Kustomization, if it is not the one beside it.
    pub fn other_source(&self) -> Option<ObjectId> {
        let root = self.kustomization.as_ref()?;
        let (kind, name) = (root.text("/spec/sourceRef/kind"), root.text("/spec/sourceRef/name"));
        let namespace = root.at("/spec/sourceRef/namespace").as_str().unwrap_or(root.namespace());
        ((kind, namespace, name) != ("GitRepository", root.namespace(), root.name()))
            .then(|| Object::named(SOURCE_API, kind, namespace, name).id())
    }

    pub fn prunes(&self) -> bool {
        self.kustomization.as_ref().is_some_and(|root| root.at("/spec/prune") == true)
    }

    pub fn secret_name(&self) -> Option<&str> {
        self.of_source("/spec/secretRef/name")
    }

    pub fn uses_github_app(&self) -> bool {
        self.of_source("/spec/provider") == Some("github")
    }

    pub fn path(&self) -> Option<ClusterPath> {
        self.kustomization.as_ref()?.text("/spec/path").parse().ok()
    }

    /// Whether both fetch the same thing in the same way, so that the cluster can move from one to the other itself.
    pub fn has_same_source(&self, other: &Self) -> bool {
        self.url().zip(other.url()).is_some_and(|(ours, theirs)| ours.is_equivalent(&theirs))
            && self.branch() == other.branch()
            && self.pin() == other.pin()
            && self.secret_name() == other.secret_name()
            && self.uses_github_app() == other.uses_github_app()
    }

    /// Whether both also apply the same folder of it.
    pub fn syncs_the_same(&self, other: &Self) -> bool {
        self.has_same_source(other) && self.path() == other.path() && self.other_source() == other.other_source()
    }

    /// Whether both name the same repository, branch and folder. Patches from above may change the rest.
    pub fn has_same_place(&self, other: &Self) -> bool {
        self.url().zip(other.url()).is_some_and(|(ours, theirs)| ours.is_equivalent(&theirs))
            && (self.branch(), self.pin()) == (other.branch(), other.pin())
            && (self.path(), self.other_source()) == (other.path(), other.other_source())
    }

    /// The flags that would write these objects, apart from where they point.
    pub fn as_settings(&self) -> Settings {
        let mut settings = Settings::default();
        for (name, object) in [(OptionId::Interval, &self.source), (OptionId::SyncPeriod, &self.kustomization)] {
            if let Some(Ok(duration)) =
                object.as_ref().map(|object| object.text("/spec/interval").parse::<GoDuration>())
            {
                settings.put(name, duration);
            }
        }
        if let Some(name) = self.secret_name() {
            settings.put(OptionId::SecretName, name);
        }
        if let Some(source) = &self.source {
            settings.put(OptionId::RecurseSubmodules, source.at("/spec/recurseSubmodules") == true);
            settings.put_all(OptionId::SparseCheckout, sparse_checkout(source));
        }
        settings
    }
}

pub(super) fn is_sync_object(object: &Object, kind: &str, namespace: &str) -> bool {
    object.kind() == kind && object.name() == namespace && object.group().ends_with(".toolkit.fluxcd.io")
}

pub fn sparse_checkout(source: &Object) -> Vec<ClusterPath> {
    source.list("/spec/sparseCheckout").iter().filter_map(|folder| folder.as_str()?.parse().ok()).collect()
}
