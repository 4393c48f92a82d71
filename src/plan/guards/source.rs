//! Guards about what the cluster syncs, and what it would prune if that changed.

use std::collections::BTreeSet;

use super::Guard;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::manifests::sync::SyncObjects;
use crate::object::Object;
use crate::settings::Allow;
use crate::state::{ClusterState, Observation, RepositoryState, objects_under, readiness};
use crate::text::text;
use crate::values::ClusterPath;

pub(super) fn synced_url(cluster: &ClusterState) -> String {
    let text = cluster.sync().source.as_ref().map_or("a deleted source", |source| source.text("/spec/url"));
    // A URL that does not parse may hold a password.
    cluster.sync().url().map_or_else(|| text.rsplit('@').next().unwrap_or_default().to_owned(), |url| url.to_string())
}

pub(super) struct Source<'a> {
    pub observation: &'a Observation,
    pub repository: &'a RepositoryState,
    pub cluster: &'a ClusterState,
    /// The branch as it is.
    pub before: &'a dyn Files,
    /// The branch with this run's commit.
    pub after: &'a dyn Files,
}

impl Source<'_> {
    pub fn guard(&self) -> Result<Option<Guard>> {
        if let Some(guard) = self.second_flux() {
            return Ok(Some(guard));
        }
        let (live, wanted) =
            (self.cluster.sync(), self.observation.desired.build.sync(&self.observation.folder.namespace));
        let is_same_branch = self
            .cluster
            .branch()
            .is_none_or(|branch| branch == self.repository.branch || Some(branch) == wanted.branch());
        let is_pin_restored = live.source.is_none() && wanted.pin().is_some();
        let is_same_tree = self.observation.link.is_same_repository
            && (is_same_branch || is_pin_restored)
            && (live.source.is_none() || live.pin() == wanted.pin())
            && (live.kustomization.is_none() || live.other_source() == wanted.other_source());
        match is_same_tree && live.path().is_none_or(|path| path == self.observation.folder.cluster) {
            true if wanted.prunes() => self.lost_folder(),
            true => Ok(None),
            false => self.repoint(&wanted, is_same_tree).map(Some),
        }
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
        let pruned = self.not_kept(self.inventory())?;
        let error = Error::new(format!("the cluster syncs {lost}, which is gone; making it anew would prune:"))
            .list(&pruned)
            .hint(text!("restore it, or name its new place and pass {Allow}"; Allow = "repoint"));
        Ok((!pruned.is_empty()).then(|| Guard::passable(Allow::DataLoss, error, "to lose them").pruning(&pruned)))
    }

    fn repoint(&self, wanted: &SyncObjects, is_same_tree: bool) -> Result<Guard> {
        let (observation, live) = (self.observation, self.cluster.sync());
        let mut applied = self.inventory();
        if let Some(path) = live.path().filter(|_| applied.is_empty() && is_same_tree) {
            applied = self.names_under(path)?;
        }
        let is_listed = !applied.is_empty();
        let pruned = if wanted.prunes() { self.not_kept(applied)? } else { Vec::new() };
        let consequence = match pruned[..] {
            [] if wanted.prunes() && !is_listed => "pruning would remove whatever only the old source holds",
            [] => "pruning would remove nothing",
            _ => "pruning would remove:",
        };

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
                    source(wanted, observation.link.url.to_string()),
                ),
                row("branch", branch, wanted.pin().unwrap_or(self.repository.branch.clone())),
                row("path", path, observation.folder.cluster.to_string()),
                consequence.to_owned(),
            ])
            .list(pruned.iter().map(|name| format!("  {name}")))
            .hint(text!("check that {Context} is the cluster you mean"; Context));
        let warning = (wanted.prunes() && !is_listed)
            .then(|| format!("Flux has no list of what it applied, and {consequence}").into());
        Ok(Guard { warning, ..Guard::passable(Allow::Repoint, error, "to move it").pruning(&pruned) })
    }

    /// What the root Kustomization has applied.
    fn inventory(&self) -> Vec<String> {
        let entries = self.cluster.sync().kustomization.iter().flat_map(|root| root.list("/status/inventory/entries"));
        entries.filter_map(|entry| inventory_name(entry["id"].as_str()?)).collect()
    }

    fn names_under(&self, path: ClusterPath) -> Result<Vec<String>> {
        Ok(objects_under(self.after, &[path], |_| true)?.iter().map(|(_, object)| object.id().to_string()).collect())
    }

    fn not_kept(&self, mut names: Vec<String>) -> Result<Vec<String>> {
        if !names.is_empty() {
            let mut kept = BTreeSet::from_iter(self.names_under(self.observation.folder.cluster.clone())?);
            kept.extend(self.observation.desired.build.objects.iter().map(|object| object.id().to_string()));
            names.retain(|name| !kept.contains(name));
        }
        Ok(names)
    }
}

/// An inventory's `namespace_name_group_kind`, in which `__` stands for a colon.
fn inventory_name(id: &str) -> Option<String> {
    let (namespace, rest) = id.split_once('_')?;
    let mut fields = rest.rsplitn(3, '_');
    let (kind, _, name) = (fields.next()?, fields.next()?, fields.next()?);
    Some(Object::named("", kind, namespace, &name.replace("__", ":")).id().to_string())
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
    (!observation.desired.edits.is_empty()).then(|| {
        Error::new(format!(
            "`{file}` makes the cluster follow {followed}, so a commit to the branch would not reach it"
        ))
        .hint(text!("commit with {Only}, then move the tag or reference that the cluster follows to that commit"; Only = "git"))
    })
}
