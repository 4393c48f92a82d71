//! What Flux applies from a repository: a root Kustomization's objects, then those of each Kustomization among them.
//!
//! Nothing here reads a cluster. What a build or an analysis needs from one, it asks of a [`Live`].

mod artifact;
mod builders;
#[cfg(all(test, unix))]
mod differential;
mod first_install;
mod glob;
mod inputs;
mod live;
mod losses;
mod prerequisite;
mod recipe;
mod shards;
mod source;
mod sourceignore;
mod substitution;
#[cfg(test)]
mod tests;
pub mod upgrade;
mod values;
mod variables;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use first_install::FirstInstall;
pub use live::{Live, Lookup, Question};
pub use losses::{Losses, Pruned};
pub use prerequisite::{Prerequisite, Release};
pub use sourceignore::SourceIgnore;

use crate::error::{Error, Result};
use crate::files::Files;
use crate::flux::{Kind, Kustomization};
use crate::object::{Object, ObjectId};
use crate::overlay::Kustomize;
use crate::values::{ClusterPath, FluxVersion};

/// What a tree is built from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub files: &'a dyn Files,
    pub root: &'a Root,
    /// The release whose kustomize-controller is imitated.
    pub flux: &'a FluxVersion,
    pub live: &'a Live,
    /// It is asked for the time, and never to run a program.
    pub kustomize: &'a dyn Kustomize,
}

/// Where a tree starts. If the folder there defines the root Kustomization, that definition takes over, as it does in
/// a cluster.
pub enum Root {
    /// A folder, and the namespace that Flux is taken to run in.
    Path {
        path: ClusterPath,
        namespace: String,
    },
    Kustomization(Object),
}

/// How much of a tree is built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Root,
    Everything,
}

/// The Kustomizations of a cluster, the root first and each parent before its children.
#[derive(Clone, Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// What the Kustomizations apply to this cluster, each with the position of the first one that does.
    objects: BTreeMap<ObjectId, (usize, Applied)>,
}

#[derive(Clone)]
pub struct Node {
    pub definition: Applied,
    pub kustomization: Arc<Kustomization>,
    /// The position of the Kustomization that applies this one.
    pub parent: Option<usize>,
    pub outcome: Arc<Outcome>,
    /// All that the outcome depends on besides the files, if it came to a build.
    recipe: Option<Arc<recipe::Recipe>>,
}

pub enum Outcome {
    Built(Built),
    /// Flux fails too, and then neither applies nor prunes anything for this Kustomization.
    Failed(Error),
    /// It reads another repository, or one that is not known to be this one.
    OtherSource,
    /// Why its objects cannot be known.
    Unchecked(String),
}

#[derive(Default)]
pub struct Built {
    pub objects: Vec<Applied>,
    /// Variables that are used without a default and are set nowhere, each with a file that uses it.
    pub unset: BTreeMap<String, Arc<str>>,
    /// Variables whose values cannot be known. Their expressions stay as they are written.
    pub unknown: BTreeSet<String>,
    /// The SOPS files that the build read, each with its age recipients.
    pub encrypted: BTreeMap<String, Vec<String>>,
}

/// An object as Flux applies it, less the two labels that name its Kustomization.
#[derive(Clone)]
pub struct Applied {
    pub object: Object,
    /// The file in Git that holds it, or the kustomization that generates it.
    pub file: Arc<str>,
    /// False if some of it is encrypted, or awaits a variable whose value is unknown.
    pub is_exact: bool,
    /// Whether a Secret's value may have been substituted into it, so that it must not be shown.
    pub holds_secret: bool,
    /// Whether its name ends in a hash that only someone with the SOPS key can work out.
    has_unknown_hash: bool,
}

impl Tree {
    /// Fails only if the time runs out. Whatever else goes wrong is the outcome of one Kustomization.
    pub fn build(inputs: Inputs<'_>) -> Result<Self> {
        Self::default().rebuilt(inputs, Reach::Everything)
    }

    /// Builds again from the same files after `inputs.live` has learned more, and keeps what that does not change.
    pub fn rebuilt(self, inputs: Inputs<'_>, reach: Reach) -> Result<Self> {
        walk::settle(self, inputs, reach)
    }

    pub fn root(&self) -> &Node {
        &self.nodes[0]
    }

    /// An object that the tree applies to this cluster.
    pub fn get(&self, id: &ObjectId) -> Option<&Applied> {
        self.objects.get(id).map(|(_, applied)| applied)
    }

    /// Every object that the tree applies to this cluster.
    pub fn objects(&self) -> impl Iterator<Item = &Applied> {
        self.objects.values().map(|(_, applied)| applied)
    }

    /// The error of each Kustomization that fails.
    pub fn failures(&self) -> impl Iterator<Item = Error> {
        self.nodes.iter().filter_map(|node| match &*node.outcome {
            Outcome::Failed(error) => Some(error.clone().within(format_args!("cannot build {node}"))),
            _ => None,
        })
    }

    /// A line for each thing that the tree's objects leave out, or leave open.
    pub fn unchecked(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for node in &self.nodes {
            match &*node.outcome {
                Outcome::OtherSource => {
                    lines.push(format!("{node}: {} is not known to be this repository", node.kustomization.source()));
                }
                Outcome::Unchecked(reason) => lines.push(format!("{node}: {reason}")),
                Outcome::Built(built) if !built.unknown.is_empty() => {
                    lines.push(format!("{node}: the values of {}", quoted(&built.unknown)));
                }
                Outcome::Built(_) | Outcome::Failed(_) => {}
            }
        }
        let charts = self.objects.keys().filter(|id| Kind::of(id) == Some(Kind::HelmRelease)).count();
        let encrypted = BTreeSet::from_iter(self.built().flat_map(|(_, built)| built.encrypted.keys())).len();
        for (count, start, noun) in [(charts, "the chart of", "HelmRelease"), (encrypted, "the values in", "SOPS file")]
        {
            if count > 0 {
                lines.push(format!("{start} {count} {noun}{}", if count == 1 { "" } else { "s" }));
            }
        }
        lines
    }

    fn built(&self) -> impl Iterator<Item = (&Node, &Built)> {
        self.nodes.iter().filter_map(|node| match &*node.outcome {
            Outcome::Built(built) => Some((node, built)),
            _ => None,
        })
    }

    /// The objects of a kind as they will be: the tree's, and the cluster's where the tree has none of that name.
    fn with_live<'a>(&'a self, live: &'a Live, group: &str, kind: &str) -> Vec<&'a Object> {
        let own = self.objects().map(|applied| &applied.object);
        let own = own.filter(|object| object.kind() == kind && object.group() == group);
        own.chain(live.list(group, kind).filter(|object| self.get(&object.id()).is_none())).collect()
    }
}

impl Node {
    pub fn id(&self) -> ObjectId {
        self.kustomization.id()
    }

    /// Empty unless it was built.
    pub fn objects(&self) -> &[Applied] {
        match &*self.outcome {
            Outcome::Built(built) => &built.objects,
            _ => &[],
        }
    }

    fn sets_variable(&self, name: &str) -> bool {
        self.recipe.as_ref().and_then(|recipe| recipe.variables.as_ref()).is_some_and(|variables| variables.sets(name))
    }

    /// Whether it applies its objects to another cluster.
    pub fn is_remote(&self) -> bool {
        self.kustomization.spec.kube_config.is_some()
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let object = &self.definition.object;
        write!(formatter, "the Kustomization `{}/{}`", object.namespace(), object.name())
    }
}

/// The first few names of a list, in backticks.
fn quoted(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    abridged(names.into_iter().map(|name| format!("`{name}`")))
}

fn abridged(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter().map(|item| item.to_string());
    let shown = Vec::from_iter(items.by_ref().take(SHOWN)).join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
