//! The source and the root Kustomization, and what they say.

use crate::flux::{WrittenKustomization, WrittenSource};
use crate::object::{Object, ObjectId};
use crate::settings::{ArtifactUrl, OptionId, Settings};
use crate::values::{ClusterPath, GoDuration, RepositoryUrl};

pub const SOURCE_API: &str = "source.toolkit.fluxcd.io/v1";
pub const KUSTOMIZE_API: &str = "kustomize.toolkit.fluxcd.io/v1";
pub const DEFAULT_INTERVAL: GoDuration = GoDuration::minutes(1);
pub const DEFAULT_PERIOD: GoDuration = GoDuration::minutes(10);
pub const DEFAULT_SECRET: &str = "flux-system";

pub const GIT_KIND: &str = "GitRepository";
pub const ARTIFACT_KIND: &str = "OCIRepository";
/// The Secrets of an artifact's source. Each has another type or other keys than Flux's Secret for Git.
pub const PULL_SECRET: &str = "bowline-registry";
pub const AUTHORITY_SECRET: &str = "bowline-registry-ca";
pub const COSIGN_SECRET: &str = "bowline-cosign";

/// The start of the annotations that say where the repository is, on a source that has no Secret to say it.
pub const NOTE_PREFIX: &str = "bowline/";
pub(super) const URL_NOTE: &str = "bowline/git-url";
pub(super) const BRANCH_NOTE: &str = "bowline/git-branch";

/// With this annotation Flux leaves a source alone. A release's own copy of the source may name another one or the
/// branch, and applying that would move the cluster.
pub(super) const HELD: (&str, &str) = ("kustomize.toolkit.fluxcd.io/reconcile", "disabled");

/// The two objects, from a file or from the cluster; either may be missing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SyncObjects {
    pub source: Option<Object>,
    pub kustomization: Option<Object>,
}

impl SyncObjects {
    /// Picks them out of manifests. The root is the Kustomization that is named after the namespace, or else the first
    /// one whose source is there too.
    pub fn among(objects: &[Object], namespace: &str) -> Self {
        let named = Self::rooted_at(objects, namespace, namespace);
        if named.kustomization.is_some() {
            return named;
        }
        let roots = objects.iter().filter(|object| is_flux_kind(object, "Kustomization"));
        let mut pairs = roots.map(|root| Self::rooted_at(objects, namespace, root.name()));
        pairs.find(|pair| pair.both().count() == 2 && pair.other_source().is_none()).unwrap_or(named)
    }

    /// Picks them out of the live Kustomizations, sources and controllers of Flux's namespace. The root is named after
    /// the namespace, or applies itself, or applies kustomize-controller.
    pub fn running(objects: &[Object], namespace: &str) -> Self {
        fn applier<'a>(object: &'a Object, namespace: &str) -> Option<&'a str> {
            let is_here = object.label("kustomize.toolkit.fluxcd.io/namespace") == Some(namespace);
            if is_here { object.label("kustomize.toolkit.fluxcd.io/name") } else { None }
        }
        let roots = || objects.iter().filter(|object| is_flux_kind(object, "Kustomization"));
        let controller =
            objects.iter().find(|object| object.kind() == "Deployment" && object.name() == "kustomize-controller");
        let root = roots()
            .find(|root| root.name() == namespace)
            .or_else(|| roots().find(|root| applier(root, namespace) == Some(root.name())))
            .map(Object::name)
            .or_else(|| applier(controller?, namespace));
        Self::rooted_at(objects, namespace, root.unwrap_or(namespace))
    }

    /// The Kustomization of this name, and its source. An OCIRepository counts only if Bowline wrote it.
    pub fn rooted_at(objects: &[Object], namespace: &str, root: &str) -> Self {
        let find = |kind: &str, name: &str| {
            let is_here = |object: &Object| ["", namespace].contains(&object.namespace());
            objects.iter().find(|object| is_flux_kind(object, kind) && object.name() == name && is_here(object))
        };
        let artifact = |name: &str| find(ARTIFACT_KIND, name).filter(|source| source.annotation(URL_NOTE).is_some());
        let kustomization = find("Kustomization", root);
        let spec = kustomization.map(WrittenKustomization::of).unwrap_or_default();
        let name = spec.source_name;
        let source = match spec.source_kind {
            ARTIFACT_KIND => artifact(name).or_else(|| find(GIT_KIND, root)),
            // flux's own pair stays a pair when the user has pointed the Kustomization at a second source.
            GIT_KIND if root == namespace => find(GIT_KIND, root).or_else(|| find(GIT_KIND, name)),
            GIT_KIND => find(GIT_KIND, name),
            _ => find(GIT_KIND, root).or_else(|| artifact(root)),
        };
        Self { source: source.cloned(), kustomization: kustomization.cloned() }
    }

    pub fn both(&self) -> impl Iterator<Item = &Object> {
        self.source.iter().chain(&self.kustomization)
    }

    /// It is empty if there is no source.
    pub fn source_spec(&self) -> WrittenSource<'_> {
        self.source.as_ref().map(WrittenSource::of).unwrap_or_default()
    }

    /// It is empty if there is no root.
    pub fn root_spec(&self) -> WrittenKustomization<'_> {
        self.kustomization.as_ref().map(WrittenKustomization::of).unwrap_or_default()
    }

    fn artifact_source(&self) -> Option<&Object> {
        self.source.as_ref().filter(|source| source.kind() == ARTIFACT_KIND)
    }

    /// The artifact that the cluster follows in place of Git.
    pub fn artifact(&self) -> Option<ArtifactUrl> {
        let source = WrittenSource::of(self.artifact_source()?);
        format!("{}:{}", source.url?, source.follows.tag?).parse().ok()
    }

    /// The repository that the cluster fetches, or that its artifact is made from.
    pub fn url(&self) -> Option<RepositoryUrl> {
        self.artifact_source().map_or(self.source_spec().url, |source| source.annotation(URL_NOTE))?.parse().ok()
    }

    /// The branch that commits go to.
    pub fn branch(&self) -> Option<&str> {
        match self.artifact_source() {
            Some(source) => source.annotation(BRANCH_NOTE),
            None => self.named_branch().or(self.source_spec().follows.branch),
        }
    }

    /// Whether the source follows a release, and so is applied by Bowline and never by Flux.
    pub fn follows_release(&self) -> bool {
        self.pin().is_some() && self.source.iter().any(|source| source.annotation(HELD.0) == Some(HELD.1))
    }

    /// Whether an option of Bowline's has left the source without a credential for Git.
    pub fn is_keyless_by_choice(&self) -> bool {
        let notes = self.source.iter().filter_map(|source| source.annotations().as_object());
        notes.flatten().any(|(key, _)| key.starts_with(NOTE_PREFIX))
    }

    /// The branch in `ref.name`, which outranks `ref.branch`.
    pub(super) fn named_branch(&self) -> Option<&str> {
        self.source_spec().follows.name?.strip_prefix("refs/heads/")
    }

    /// What the source follows in place of a branch, such as `tag v1`.
    pub fn pin(&self) -> Option<String> {
        if self.artifact_source().is_some() {
            return None;
        }
        let follows = self.source_spec().follows;
        let pin = |(field, value): (&str, Option<&str>)| {
            Some(format!("{field} {}", value.filter(|value| !value.is_empty())?))
        };
        let by_rank = [("name", follows.name), ("semver", follows.semver), ("tag", follows.tag)];
        match pin(("commit", follows.commit)) {
            None if self.named_branch().is_none() => by_rank.into_iter().find_map(pin),
            commit => commit,
        }
    }

    /// The source of the root Kustomization, if it is not the one beside it.
    pub fn other_source(&self) -> Option<ObjectId> {
        let root = self.kustomization.as_ref()?;
        let WrittenKustomization { source_kind: kind, source_name: name, source_namespace: namespace, .. } =
            self.root_spec();
        let own = self.source.as_ref().map_or((GIT_KIND, root.name()), |source| (source.kind(), source.name()));
        (namespace != root.namespace() || (kind, name) != own)
            .then(|| Object::named(SOURCE_API, kind, namespace, name).id())
    }

    pub fn prunes(&self) -> bool {
        self.root_spec().prunes
    }

    /// The Secret with the credential for Git.
    pub fn secret_name(&self) -> Option<&str> {
        if self.artifact_source().is_some() { None } else { self.source_spec().login_secret }
    }

    /// The Secrets without which the artifact cannot be pulled, each with the option that makes it.
    pub fn artifact_secrets(&self) -> Vec<(&str, OptionId)> {
        let source = self.artifact_source().map(WrittenSource::of).unwrap_or_default();
        let references = [
            (source.login_secret, OptionId::SyncCreds),
            (source.authority_secret, OptionId::SyncCaFile),
            (source.signature_secret, OptionId::SyncCosignKeyFile),
        ];
        references.into_iter().filter_map(|(name, option)| Some((name?, option))).collect()
    }

    /// Whether the cluster takes only signed artifacts.
    pub fn verifies_artifact(&self) -> bool {
        self.artifact_source().is_some() && self.source_spec().verifies_signature
    }

    /// The source's `spec.provider`, unless it is the default.
    pub fn auth_provider(&self) -> Option<&str> {
        self.source_spec().provider.filter(|provider| *provider != "generic")
    }

    pub fn uses_github_app(&self) -> bool {
        self.source_spec().provider == Some("github")
    }

    pub fn path(&self) -> Option<ClusterPath> {
        WrittenKustomization::of(self.kustomization.as_ref()?).path.unwrap_or_default().parse().ok()
    }

    /// Whether both fetch the same thing in the same way, so that the cluster can move from one to the other itself.
    pub fn has_same_source(&self, other: &Self) -> bool {
        self.url().zip(other.url()).is_some_and(|(ours, theirs)| ours.is_equivalent(&theirs))
            && self.branch() == other.branch()
            && self.pin() == other.pin()
            && self.secret_name() == other.secret_name()
            && self.auth_provider() == other.auth_provider()
            && self.artifact() == other.artifact()
            && self.artifact_secrets() == other.artifact_secrets()
            && self.follows_release() == other.follows_release()
            && (!self.follows_release() || self.source_settings() == other.source_settings())
    }

    fn source_settings(&self) -> Settings {
        self.as_settings().only(|id| id != OptionId::SyncPeriod)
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

    /// The flags that say what the source follows, less a value that Flux fills in from a variable.
    pub fn followed(&self) -> Settings {
        let mut settings = Settings::default();
        if self.source.is_some() {
            settings.put_all(OptionId::Branch, self.branch());
            settings.put_all(OptionId::SyncFrom, self.artifact());
            settings.put_all(OptionId::SyncRef, self.pin().map(|pin| pin.replacen(' ', ":", 1)));
            settings.put(OptionId::SyncAuth, self.auth_provider().unwrap_or("none"));
        }
        settings.only(|id| settings.values(id).all(|value| !value.contains("${")))
    }

    /// The flags that would write these objects, apart from where they point.
    pub fn as_settings(&self) -> Settings {
        let mut settings = Settings::default();
        let source = self.source_spec();
        for (name, interval) in
            [(OptionId::Interval, source.interval), (OptionId::SyncPeriod, self.root_spec().interval)]
        {
            if let Some(Ok(duration)) = interval.map(str::parse::<GoDuration>) {
                settings.put(name, duration);
            }
        }
        if let Some(name) = self.secret_name() {
            settings.put(OptionId::SecretName, name);
        }
        if self.source.is_some() {
            settings.put(OptionId::RecurseSubmodules, source.recurses_submodules);
            settings.put_all(OptionId::SparseCheckout, self.sparse_checkout());
        }
        settings
    }

    pub fn sparse_checkout(&self) -> Vec<ClusterPath> {
        self.source_spec().sparse_checkout.iter().filter_map(|folder| folder.parse().ok()).collect()
    }
}

fn is_flux_kind(object: &Object, kind: &str) -> bool {
    object.kind() == kind && object.group().ends_with(".toolkit.fluxcd.io")
}
