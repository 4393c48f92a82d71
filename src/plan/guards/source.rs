//! Guards about what the cluster syncs, and what it would prune if that changed.

use super::Guard;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::flux::{self, Kustomization, View};
use crate::manifests::sync::SyncObjects;
use crate::settings::Allow;
use crate::state::Followed;
use crate::state::{ClusterState, Observation, RepositoryState, readiness};
use crate::text::text;
use crate::tree::{Outcome, Pruned};
use crate::values::{RepositoryUrl, revision};

pub(super) fn synced_url(cluster: &ClusterState) -> String {
    let text = cluster
        .sync()
        .source
        .as_ref()
        .map_or("a deleted source".to_owned(), |source| flux::Source::of(source).spec.url);
    // A URL that does not parse may hold a password.
    cluster.sync().url().map_or_else(|| text.rsplit('@').next().unwrap_or_default().to_owned(), |url| url.to_string())
}

pub(super) struct Source<'a> {
    pub observation: &'a Observation,
    pub repository: &'a RepositoryState,
    pub cluster: &'a ClusterState,
    /// The branch as it is.
    pub before: &'a dyn Files,
}

impl Source<'_> {
    pub fn guard(&self) -> Result<Option<Guard>> {
        if let Some(guard) = self.second_flux() {
            return Ok(Some(guard));
        }
        let (live, wanted) = (self.cluster.sync(), self.wanted());
        let is_same_branch =
            self.cluster.branch().is_none_or(|branch| wanted.pin().is_some() || Some(branch) == wanted.branch());

        let is_same_tree = self.observation.link.is_same_repository
            && self.url_of_patch(&wanted).is_none()
            && is_same_branch
            && (live.source.is_none() || live.pin() == wanted.pin())
            && (live.kustomization.is_none() || live.other_source() == wanted.other_source());
        match is_same_tree && live.path().is_none_or(|path| path == self.observation.folder.cluster) {
            true if wanted.prunes() => self.lost_folder(),
            true => Ok(None),
            false => self.repoint(&wanted, is_same_tree).map(Some),
        }
    }

    /// The sync objects as they would be applied, with every patch.
    fn wanted(&self) -> SyncObjects {
        let SyncObjects { source, kustomization } =
            self.observation.desired.build.sync(&self.observation.folder.namespace);
        let as_applied = |built: crate::object::Object| {
            self.observation
                .impact
                .manifests
                .iter()
                .find(|manifest| manifest.id() == built.id())
                .cloned()
                .unwrap_or(built)
        };
        SyncObjects { source: source.map(as_applied), kustomization: kustomization.map(as_applied) }
    }

    /// The URL to which a patch would move a running cluster, in place of the repository that gets the commit.
    fn url_of_patch(&self, wanted: &SyncObjects) -> Option<RepositoryUrl> {
        let (url, running) = (wanted.url()?, self.cluster.sync().url()?);
        (!url.is_equivalent(&running) && !url.is_equivalent(&self.observation.link.url)).then_some(url)
    }

    fn second_flux(&self) -> Option<Guard> {
        let (cluster, observation) = (self.cluster, self.observation);
        let home = cluster.home_namespace().filter(|home| *home != observation.folder.namespace)?;
        let error = Error::new(format!("the cluster already runs Flux in the namespace `{home}`"))
            .hint(text!("pass {Namespace}, or check {Context}"; Namespace = home, Context));
        (cluster.controllers.is_empty() && observation.desired.components.watch_all_namespaces)
            .then(|| Guard::passable(Allow::Repoint, error, "to run a second Flux beside it"))
    }

    /// If the synced folder is gone, creating it again with only Flux in it would prune every workload.
    fn lost_folder(&self) -> Result<Option<Guard>> {
        let (repository, path) = (self.repository, &self.observation.folder.cluster);
        let lost = match repository.tip {
            _ if repository.owner.is_some() => format!("the project {}", repository.address),
            None => format!("the branch {}", repository.branch),
            Some(_) if self.observation.in_git.sync.source.is_none() && self.before.walk(path.as_str())?.is_empty() => {
                format!("the folder `{path}`")
            }
            Some(_) => return Ok(None),
        };
        let pruned = self.pruned();
        let error = Error::new(format!("the cluster syncs {lost}, which is gone; making it anew would prune:"))
            .list(&pruned)
            .hint(text!("restore it, or name its new place and pass {Allow}"; Allow = "repoint"));
        Ok((!pruned.is_empty()).then(|| Guard::passable(Allow::DataLoss, error, "to lose them").pruning(&pruned)))
    }

    fn repoint(&self, wanted: &SyncObjects, is_same_tree: bool) -> Result<Guard> {
        let (observation, live) = (self.observation, self.cluster.sync());
        let (outlook, patched_url) = (&observation.impact.outlook, self.url_of_patch(wanted));
        let has_list = live
            .kustomization
            .as_ref()
            .is_some_and(|root| !Kustomization::of(root).status.inventory_entries().is_empty());
        // The tree is that of the branch, which is not what the cluster gets from a tag or another repository.
        // For a release that the run would move the cluster to, it is built from that tag.
        let is_tree_of_tag = matches!(&observation.followed, Followed::Release(release) if release.has_same_flux);
        let is_elsewhere =
            patched_url.is_some() || (wanted.pin().is_some() && !is_tree_of_tag) || wanted.other_source().is_some();
        let is_built = outlook.tree.nodes.first().is_some_and(|root| matches!(*root.outcome, Outcome::Built(_)));
        let pruned = if is_elsewhere { Vec::new() } else { self.pruned() };
        let is_open = wanted.prunes() && (is_elsewhere || !has_list || !is_built);
        let consequence = match pruned[..] {
            [] if is_open => "pruning would remove whatever only the old source holds",
            [] => "pruning would remove nothing",
            _ => "pruning would remove:",
        };
        let mut cautions = Vec::from_iter(outlook.losses.unchecked.iter().map(|line| format!("unchecked: {line}")));
        if !is_same_tree {
            cautions.extend(self.rollback(is_elsewhere));
        }

        let row = |label: &str, now: String, asked: String| {
            format!("{label:12}{now}{}", if now == asked { String::new() } else { format!(" → {asked}") })
        };
        let source = |sync: &SyncObjects, url: String| sync.other_source().map_or(url, |other| other.to_string());
        let branch = live.pin().unwrap_or(self.cluster.branch().unwrap_or("unset").to_owned());
        let path = live.path().map_or("unset".to_owned(), |path| path.to_string());
        let error = Error::new("the cluster already syncs something else")
            .details([
                row(
                    "repository",
                    source(live, synced_url(self.cluster)),
                    source(wanted, patched_url.as_ref().unwrap_or(&observation.link.url).to_string()),
                ),
                row(
                    "branch",
                    branch,
                    wanted.pin().unwrap_or(wanted.branch().unwrap_or(&self.repository.branch).to_owned()),
                ),
                row("path", path, observation.folder.cluster.to_string()),
                consequence.to_owned(),
            ])
            .list(pruned.iter().map(|name| format!("  {name}")))
            .list(&cautions)
            .hint(text!("check that {Context} is the cluster you mean"; Context));
        if is_open && pruned.is_empty() {
            let cause =
                if has_list { "the new source cannot be built here" } else { "Flux has no list of what it applied" };
            cautions.insert(0, format!("{cause}, and {consequence}"));
        }
        let warning = (!cautions.is_empty()).then(|| cautions.join("; ").into());
        Ok(Guard { warning, ..Guard::passable(Allow::Repoint, error, "to move it").pruning(&pruned) })
    }

    /// Only the tip of a branch is fetched, so any other commit there may be older than the one that the cluster runs.
    fn rollback(&self, is_elsewhere: bool) -> Option<String> {
        let applied = self.cluster.applied_revision()?;
        let is_tip = self.repository.revision().is_some_and(|tip| revision::is_same_commit(applied, &tip));
        let is_followed = self.wanted().branch() == Some(&self.repository.branch) && !is_elsewhere;
        (!is_tip || !is_followed).then(|| {
            let applied = revision::short(applied);
            format!("the cluster runs {applied}; if the new source lacks that commit, objects that stay may roll back")
        })
    }

    fn pruned(&self) -> Vec<String> {
        self.observation.impact.outlook.losses.pruned.iter().map(Pruned::to_string).collect()
    }
}

/// Whether the sync objects, as Git has them, would keep this run from reaching the cluster.
pub(super) fn out_of_reach(observation: &Observation) -> Option<Error> {
    let (wanted, file) = (observation.desired.build.sync(&observation.folder.namespace), observation.folder.sync());
    if let Some(object) = wanted.both().find(|object| readiness::is_suspended(object)) {
        return Some(
            Error::new(format!("{} is suspended in Git, so the cluster would never sync", object.id()))
                .hint(format!("find out why, then take `suspend` out of `{file}` or its patch")),
        );
    }
    let followed = wanted.other_source().map(|source| source.to_string()).or(wanted.pin())?;
    (!observation.desired.edits.is_empty() && !wanted.follows_release()).then(|| {
        Error::new(format!(
            "`{file}` makes the cluster follow {followed}, so a commit to the branch would not reach it"
        ))
        .hint(text!("commit with {Only}, then move the tag or reference that the cluster follows to that commit"; Only = "git"))
    })
}
