//! The kinds that make up a cluster's tree: the sources, and what applies them.

use crate::object::ObjectId;

/// In the order in which data flows: a kind reads only from those before it, or depends on its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
pub enum Kind {
    GitRepository,
    #[serde(rename = "OCIRepository")]
    OciRepository,
    Bucket,
    ExternalArtifact,
    HelmRepository,
    HelmChart,
    #[default]
    Kustomization,
    HelmRelease,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::GitRepository,
        Self::OciRepository,
        Self::Bucket,
        Self::ExternalArtifact,
        Self::HelmRepository,
        Self::HelmChart,
        Self::Kustomization,
        Self::HelmRelease,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The group counts too, since other projects have a `Bucket`, a `HelmChart` or a `Kustomization`.
    pub fn of(id: &ObjectId) -> Option<Self> {
        Self::named(&id.kind).filter(|kind| kind.group() == id.group)
    }

    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn plural(self) -> &'static str {
        self.words().1
    }

    /// The kind as the flux command spells it, as in `flux resume source git`.
    pub fn command(self) -> &'static str {
        self.words().2
    }

    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::GitRepository => ("GitRepository", "gitrepositories", "source git"),
            Self::OciRepository => ("OCIRepository", "ocirepositories", "source oci"),
            Self::Bucket => ("Bucket", "buckets", "source bucket"),
            Self::ExternalArtifact => ("ExternalArtifact", "externalartifacts", "source external"),
            Self::HelmRepository => ("HelmRepository", "helmrepositories", "source helm"),
            Self::HelmChart => ("HelmChart", "helmcharts", "source chart"),
            Self::Kustomization => ("Kustomization", "kustomizations", "kustomization"),
            Self::HelmRelease => ("HelmRelease", "helmreleases", "helmrelease"),
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Kustomization => "kustomize.toolkit.fluxcd.io",
            Self::HelmRelease => "helm.toolkit.fluxcd.io",
            _ => "source.toolkit.fluxcd.io",
        }
    }

    pub fn is_source(self) -> bool {
        !matches!(self, Self::Kustomization | Self::HelmRelease)
    }

    pub fn id(self, namespace: &str, name: &str) -> ObjectId {
        ObjectId {
            group: self.group().into(),
            kind: self.name().into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}
