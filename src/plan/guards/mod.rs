//! The reasons to refuse a run before its first write. Each error says how to get past it.

mod artifact;
mod cluster;
mod folder;
mod losses;
mod manifests;
mod plan;
mod release;
mod source;
mod tree;

pub use self::cluster::{host_key_change, other_installer, suspended};
use self::cluster::{old_kubernetes, terminating};

pub use self::folder::{of_folder, of_named_folder};
pub use self::losses::of_losses;
use self::manifests::{downgrade, foreign_manifests, missing_kinds, outdated_apis};
pub use self::plan::of_plan;
use self::release::{app_without_authority, unsupported_fields};
use self::source::{Source, out_of_reach, synced_url};

use super::{Action, Change, Place};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::{Allow, OptionId, is_on};
use crate::state::{ClusterState, Observation, ObservedCluster, RepositoryState, readiness};
use crate::text::{Text, text};

pub struct Guard {
    pub error: Error,
    /// The value of `--allow` that passes it, if one does.
    pub allow: Option<Allow>,
    /// What is lost by passing it. The plan lists this whether or not anyone saw the error.
    pub losses: Vec<Change>,
    /// What the plan warns of once the guard is passed.
    pub warning: Option<Text>,
}

impl Guard {
    pub fn can_be_passed(&self) -> bool {
        self.allow.is_some()
    }

    /// Fails unless the options allow what the guard is about.
    ///
    /// An `allow` that stands in a file was not written for this occasion, so it passes a loss only if it names the
    /// folder that the cluster is to sync.
    pub fn check(&self, observed: &ObservedCluster) -> Result<()> {
        let (Some(allow), request) = (self.allow, &observed.request) else { return Err(self.error.clone()) };
        let destination = observed.sync.known().map(|observation| &observation.folder.cluster);
        if destination.is_some_and(|destination| request.allows_loss(allow, destination))
            || (request.options.run.allows(allow) && !self.is_loss())
        {
            return Ok(());
        }
        match destination {
            Some(destination) if request.is_allow_standing() && self.is_loss() => Err(self.error.clone().hint(text!(
                "in a config file or a Terraform resource, {Allow} has to name the cluster's folder, as in {named}";
                Allow, named => OptionId::Allow.set_to(format!("{allow}:{destination}"))
            ))),
            _ => Err(self.error.clone()),
        }
    }

    fn is_loss(&self) -> bool {
        matches!(self.allow, Some(Allow::DataLoss | Allow::SharedFolder))
            || !self.losses.is_empty()
            || self.warning.is_some()
    }

    fn passable(allow: Allow, error: Error, if_meant: &str) -> Self {
        Self { allow: Some(allow), ..error.hint(text!("{if_meant}, pass {Allow}"; Allow = allow)).into() }
    }

    /// Adds the objects that Flux will prune.
    fn pruning(self, objects: &[String]) -> Self {
        let loss = |object| Change::new(Place::Cluster, Action::Delete, object).noting("pruned by Flux");
        Self { losses: objects.iter().map(loss).collect(), ..self }
    }
}

impl From<Error> for Guard {
    fn from(error: Error) -> Self {
        Self { error: error.or_kind(ErrorKind::Refused), allow: None, losses: Vec::new(), warning: None }
    }
}

/// `may_create` says whether the run would make a project that is missing.
pub fn of_project(repository: &RepositoryState, may_create: bool) -> Result<()> {
    let address = &repository.address;
    match &repository.project {
        None if repository.owner.is_some() && !may_create => {
            Err(Error::new(format!("the project {address} does not exist, or the token cannot see it"))
                .with_kind(ErrorKind::NotFound)
                .hint(text!("check {Owner}, {Repository} and the token's access"; Owner, Repository)))
        }
        Some(project) if project.is_being_deleted => {
            Err(Error::refused(format!("the project {address} is marked for deletion"))
                .hint(text!("restore it, or pass another {Repository}"; Repository)))
        }
        Some(project) if project.is_archived => Err(Error::refused(format!("the project {address} is archived"))
            .hint(text!("unarchive it, or pass another {Repository}"; Repository))),
        _ => Ok(()),
    }
}

/// Refuses to create a branch under a name that Git gives another meaning, such as `origin/main`.
pub fn of_new_branch(repository: &RepositoryState) -> Result<()> {
    let name = &repository.branch;
    let without_prefix = ["origin/", "upstream/", "remotes/origin/", "refs/remotes/origin/", "heads/"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix));
    let hint = match without_prefix {
        _ if repository.tip.is_some() => return Ok(()),
        Some(branch) => text!("pass {Branch}"; Branch = branch),
        None if repository.is_branch_a_tag || name.starts_with("refs/") || name.starts_with("tags/") => {
            text!("Bowline commits to a branch; to have the cluster follow a tag, pass {SyncRef}"; SyncRef = "tag:NAME")
        }
        None if name == "HEAD" || (name.len() == 40 && name.chars().all(|c| c.is_ascii_hexdigit())) => {
            text!("leave out {Branch} to use the default branch"; Branch)
        }
        None => return Ok(()),
    };
    Err(Error::usage(format!("there is no branch `{name}`, and that name means something else to Git")).hint(hint))
}

/// The guards of a bootstrap, with those that suggest the wrong cluster first.
pub fn of_bootstrap(observation: &Observation) -> Result<Vec<Guard>> {
    let (repository, before, files) = (&*observation.repository, &*observation.files, observation.files_after());
    let mut guards = Vec::new();
    if let Some(cluster) = &observation.cluster {
        guards.extend(other_installer(cluster, &observation.request.options).map(Guard::from));
        guards.extend(Source { observation, repository, cluster, before }.guard()?);
        guards.extend(
            [
                suspended(cluster),
                out_of_reach(observation),
                terminating(observation),
                old_kubernetes(observation, cluster),
            ]
            .into_iter()
            .flatten()
            .map(Guard::from),
        );
        guards.extend(host_key_change(observation, cluster));
    }
    guards.extend(downgrade(observation));
    guards.extend(artifact::of_artifact(observation));
    guards.extend(artifact::private_without_credential(observation).map(Guard::from));
    guards.extend(of_folder(&observation.folder, &observation.desired, &files)?.map(Guard::from));
    guards.extend(
        [
            foreign_manifests(observation, repository),
            unsupported_fields(observation),
            app_without_authority(observation, repository),
            missing_kinds(observation),
            outdated_apis(observation),
        ]
        .into_iter()
        .flatten()
        .map(Guard::from),
    );
    guards.extend(tree::of_tree(observation));
    guards.extend(on_another_branch(observation).map(Guard::from));
    Ok(guards)
}

/// The guards of a rotation, which moves nothing.
pub fn of_rotation(observation: &Observation) -> Vec<Guard> {
    let Some(cluster) = &observation.cluster else { return Vec::new() };
    let elsewhere = in_another_repository(observation, cluster);
    let source_is_suspended = cluster.sync().source.as_ref().is_some_and(readiness::is_suspended);
    let stops = elsewhere.into_iter().chain(suspended(cluster).filter(|_| source_is_suspended));
    stops.map(Guard::from).chain(host_key_change(observation, cluster)).collect()
}

fn in_another_repository(observation: &Observation, cluster: &ClusterState) -> Option<Error> {
    (!observation.link.is_same_repository).then(|| {
        Error::new(format!("the cluster syncs another repository: {}", synced_url(cluster)))
            .hint(text!("check {Context} and {Hostname}"; Context, Hostname))
    })
}

pub fn of_uninstall(observed: &ObservedCluster) -> Vec<Guard> {
    let Some((cluster, inventory)) = observed.cluster.as_ref().zip(observed.installation.as_ref()) else {
        return Vec::new();
    };
    let is_absent = inventory.parts.is_empty() && inventory.crds.is_empty();
    let elsewhere = cluster.home_namespace().filter(|home| is_absent && *home != cluster.namespace).map(|home| {
        Error::new(format!("Flux on this cluster is in the namespace `{home}`, not `{}`", cluster.namespace))
            .hint(text!("leave out {Namespace}"; Namespace))
    });
    let options = &observed.request.options;
    let commits = is_on(options.command.delete_manifests) || options.commit.uses_pull_request();
    let wrong_files = observed.sync.known().filter(|_| commits).and_then(|seen| in_another_repository(seen, cluster));
    [other_installer(cluster, options), elsewhere, wrong_files].into_iter().flatten().map(Guard::from).collect()
}

/// A cluster that is rebuilt without `--branch` would otherwise be installed afresh on the default branch.
fn on_another_branch(observation: &Observation) -> Option<Error> {
    let (theirs, default) = (observation.home_branch.as_ref()?, &observation.repository.branch);
    Some(Error::new(format!("`{}` is on the branch {theirs}, and not on {default}", observation.folder.path())).hint(
        text!(
            "pass {Branch}, or {anew} to start anew there"; Branch = theirs, anew => OptionId::Branch.set_to(default)
        ),
    ))
}
