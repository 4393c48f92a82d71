//! Reasons to stop before the first write. Each names the way through.

use ignore::gitignore::GitignoreBuilder;

use super::observe::{RepositoryState, Situation, objects_under};
use crate::cluster::{ClusterState, is_held, ownership, readiness};
use crate::credentials::{PublicKey, known_hosts};
use crate::error::{Context, Error, Result};
use crate::files::{Edited, Files, is_below};
use crate::manifests::sync::sparse_checkout;
use crate::manifests::{FluxFolder, Installed, Object};
use crate::overlay;
use crate::settings::{Allow, Options, is_on};

/// The oldest Kubernetes 1.x that each Flux 2.x supports, as its `flux check` has it.
const OLDEST_KUBERNETES: [(u64, u64); 5] = [(8, 33), (7, 32), (6, 31), (5, 30), (0, 28)];

pub struct Guard {
    pub error: Error,
    /// The value of `--allow` that passes it, if one does.
    pub allow: Option<Allow>,
}

impl Guard {
    fn passable(allow: Allow, error: Error, if_meant: &str) -> Self {
        let value = clap::ValueEnum::to_possible_value(&allow).unwrap_or_default();
        Self { error: error.hint(format!("{if_meant}, pass `--allow={}`", value.get_name())), allow: Some(allow) }
    }
}

impl From<Error> for Guard {
    fn from(error: Error) -> Self {
        Self { error, allow: None }
    }
}

pub fn of_project(repository: &RepositoryState) -> Result<()> {
    let address = &repository.address;
    match &repository.project {
        Some(project) if project.is_being_deleted => {
            Err(Error::new(format!("the project {address} is marked for deletion"))
                .hint("restore it, or pass another `--repository`"))
        }
        Some(project) if project.is_archived => Err(Error::new(format!("the project {address} is archived"))
            .hint("unarchive it, or pass another `--repository`")),
        _ => Ok(()),
    }
}

/// The guards of a bootstrap, with those that suggest the wrong cluster first.
pub fn of_bootstrap(situation: &Situation, repository: &RepositoryState, files: &dyn Files) -> Result<Vec<Guard>> {
    let files = Edited { base: files, edits: &situation.desired.edits };
    let mut guards = Vec::new();
    if let Some(cluster) = &situation.cluster {
        guards.extend(other_installer(cluster, &situation.request.options).map(Guard::from));
        guards.extend(repoint(situation, repository, cluster, &files)?);
        guards.extend(
            [suspended(cluster), terminating(situation), old_kubernetes(situation, cluster)]
                .into_iter()
                .flatten()
                .map(Guard::from),
        );
        guards.extend(host_key_change(situation, cluster));
    }
    guards.extend(downgrade(situation));
    guards.extend(of_folder(situation, &files)?.map(Guard::from));
    guards.extend(
        [foreign_manifests(situation, repository), missing_kinds(situation), outdated_apis(situation)]
            .into_iter()
            .flatten()
            .map(Guard::from),
    );
    guards.extend(data_loss(situation));
    Ok(guards)
}

/// The guards of a rotation, which moves nothing.
pub fn of_rotation(situation: &Situation) -> Vec<Guard> {
    let Some(cluster) = &situation.cluster else { return Vec::new() };
    let elsewhere = (!situation.link.is_same_repository).then(|| {
        Error::new(format!("the cluster syncs another repository: {}", describe(cluster)))
            .hint("check `--context` and `--hostname`")
    });
    let source_is_suspended = cluster.sync().source.as_ref().is_some_and(readiness::is_suspended);
    let stops = elsewhere.into_iter().chain(suspended(cluster).filter(|_| source_is_suspended));
    stops.map(Guard::from).chain(host_key_change(situation, cluster)).collect()
}

pub fn other_installer(cluster: &ClusterState, options: &Options) -> Option<Error> {
    let installer = cluster.core_crds.iter().chain(&cluster.controllers).find_map(ownership::installer)?;
    (!is_on(options.run.force)).then(|| {
        Error::new(format!("Flux on this cluster is managed by {installer}, which would undo Bowline's changes"))
            .hint(format!("change it through {installer}, or detach it from there and pass `--force`"))
    })
}

fn describe(cluster: &ClusterState) -> String {
    let (sync, url) = (cluster.sync(), cluster.sync().source.as_ref().map_or("", |source| source.text("/spec/url")));
    // A URL that does not parse may hold a password.
    let url = sync.url().map_or_else(|| url.rsplit('@').next().unwrap_or_default().to_owned(), |url| url.to_string());
    format!(
        "{url}, branch {}, path {}",
        sync.branch().unwrap_or("unset"),
        sync.path().map_or("unset".to_owned(), |path| path.to_string())
    )
}

fn repoint(
    situation: &Situation,
    repository: &RepositoryState,
    cluster: &ClusterState,
    files: &dyn Files,
) -> Result<Option<Guard>> {
    let (live, folder) = (cluster.sync(), &situation.folder);
    let home = cluster.home_namespace().filter(|home| *home != folder.namespace && cluster.controllers.is_empty());
    if let Some(home) = home.filter(|_| situation.desired.components.watch_all_namespaces) {
        let error = Error::new(format!("the cluster already runs Flux in the namespace `{home}`"))
            .hint(format!("pass `--namespace={home}`, or check `--context`"));
        return Ok(Some(Guard::passable(Allow::Repoint, error, "to run a second Flux beside it")));
    }
    let wanted = situation.desired.build.sync(&folder.namespace);
    let is_same_branch = live.source.is_none()
        || live.branch() == wanted.branch()
        || live.branch().is_none_or(|branch| branch == repository.branch);
    let is_same_place = situation.link.is_same_repository && is_same_branch;
    if is_same_place && live.path().is_none_or(|path| path == folder.cluster) {
        return Ok(None);
    }

    let entries = live.kustomization.iter().flat_map(|root| root.list("/status/inventory/entries"));
    let mut applied: Vec<String> = entries.filter_map(|entry| inventory_name(entry["id"].as_str()?)).collect();
    let names_under = |path| {
        Ok::<Vec<_>, Error>(
            objects_under(files, &[path], |_| true)?.iter().map(|(_, object)| object.id().to_string()).collect(),
        )
    };
    if let Some(path) = live.path().filter(|_| applied.is_empty() && is_same_place) {
        applied = names_under(path)?;
    }
    let is_listed = !applied.is_empty();
    let kept = names_under(folder.cluster.clone())?;
    applied.retain(|name| !kept.contains(name));
    let consequence = match (is_listed, applied.is_empty()) {
        (false, _) => "pruning would remove whatever only the old source holds",
        (true, true) => "pruning would remove nothing",
        (true, false) => "pruning would remove:",
    };
    let error = Error::new("the cluster already syncs something else")
        .details([format!("now:   {}", describe(cluster))])
        .details([
            format!("asked: {}, branch {}, path {}", situation.link.url, repository.branch, folder.cluster),
            consequence.to_owned(),
        ])
        .list(applied.iter().map(|name| format!("  {name}")))
        .hint("check that `--context` is the cluster you mean");
    Ok(Some(Guard::passable(Allow::Repoint, error, "to move it")))
}

/// An inventory's `namespace_name_group_kind`, in which `__` stands for a colon.
fn inventory_name(id: &str) -> Option<String> {
    let (namespace, rest) = id.split_once('_')?;
    let mut fields = rest.rsplitn(3, '_');
    let (kind, _, name) = (fields.next()?, fields.next()?, fields.next()?);
    Some(Object::named("", kind, namespace, &name.replace("__", ":")).id().to_string())
}

pub fn suspended(cluster: &ClusterState) -> Option<Error> {
    let object = cluster.sync().both().find(|object| readiness::is_suspended(object) && !is_held(object))?;
    let kind = if object.kind() == "GitRepository" { "source git" } else { "kustomization" };
    Some(Error::new(format!("{} is suspended, so the cluster would not apply a commit", object.id())).hint(format!(
        "find out why, then run `flux resume {kind} {} -n {}`",
        object.name(),
        object.namespace()
    )))
}

fn terminating(situation: &Situation) -> Option<Error> {
    let mut live = situation.consequences.survey.values().filter_map(|comparison| comparison.live.as_ref());
    let leaving = live.find(|live| !live.at("/metadata/deletionTimestamp").is_null())?;
    Some(
        Error::new(format!("{} is being deleted", leaving.id()))
            .hint("wait until it is gone; if it hangs, `bowline uninstall` releases it"),
    )
}

/// Only a change of version is stopped: a cluster that already runs it must stay repairable.
fn old_kubernetes(situation: &Situation, cluster: &ClusterState) -> Option<Error> {
    let wanted = &situation.desired.components.version;
    let (_, oldest) = OLDEST_KUBERNETES.into_iter().find(|(flux, _)| wanted.0.minor >= *flux)?;
    let (major, minor) = cluster.kubernetes.filter(|running| *running < (1, oldest))?;
    let fitting = OLDEST_KUBERNETES.into_iter().find(|(_, kubernetes)| minor >= *kubernetes);
    let alternative =
        fitting.map(|(flux, _)| format!(", or pass a `--version` of v2.{}", flux.max(4))).unwrap_or_default();
    cluster.installed.components.as_ref().is_none_or(|running| running.version != *wanted).then(|| {
        Error::new(format!("Flux {wanted} needs Kubernetes 1.{oldest} or later, and the cluster runs {major}.{minor}"))
            .hint(format!("upgrade Kubernetes{alternative}"))
    })
}

pub fn host_key_change(situation: &Situation, cluster: &ClusterState) -> Option<Guard> {
    let (endpoint, offered) = (&situation.link.url.endpoint, situation.host_keys.offered());
    let secret = Some(cluster.secret(situation.secret_name()))
        .filter(|secret| secret.exists())
        .unwrap_or_else(|| cluster.sync_secret());
    let known = known_hosts::keys_for(&secret.get_public("known_hosts")?, endpoint);
    let line = |age: &str, key: &PublicKey| format!("{age} {} {}", key.fingerprint(), key.algorithm());
    let error = Error::new(format!("the SSH host keys of {endpoint} have changed"))
        .details(known.iter().map(|key| line("old", key)).chain(offered.iter().map(|key| line("new", key))));
    known_hosts::contradicts(&known, offered)
        .then(|| Guard::passable(Allow::HostKeyChange, error, "if the host's operator confirms the new ones"))
}

fn downgrade(situation: &Situation) -> Option<Guard> {
    let wanted = &situation.desired.components.version;
    let places: [(&str, Option<&Installed>); 2] = [
        ("Git", Some(&situation.in_git)),
        ("the cluster", situation.cluster.as_ref().map(|cluster| &cluster.installed)),
    ];
    let versions =
        places.into_iter().filter_map(|(place, installed)| Some((&installed?.components.as_ref()?.version, place)));
    let (newer, place) = versions.max().filter(|(version, _)| *version > wanted)?;
    let error = Error::new(format!("{place} has Flux {newer}, which is newer than {wanted}"))
        .hint(format!("pass `--version={newer}`"));
    Some(Guard::passable(Allow::Downgrade, error, "to go back"))
}

/// Whether Flux would fail to find its own folder, or share it with another cluster. It would then prune itself.
pub fn of_folder(situation: &Situation, files: &dyn Files) -> Result<Option<Error>> {
    let (folder, own) = (&situation.folder, situation.folder.path());
    if let Some((file, _)) =
        overlay::find(files, folder.cluster.as_str())?.filter(|_| !syncs(files, folder.cluster.as_str(), folder))
    {
        return Ok(Some(
            Error::new(format!("`{file}` leaves out {}, so Flux would prune itself", folder.namespace))
                .hint(format!("add `- {}` to its `resources`", folder.namespace)),
        ));
    }
    for ancestor in folder.cluster.ancestors() {
        for namespace in [folder.namespace.clone(), crate::manifests::components::ComponentOptions::default().namespace]
        {
            let outer = FluxFolder { cluster: ancestor.clone(), namespace };
            if files.read(&outer.sync())?.is_some_and(|text| !text.is_empty())
                && syncs(files, ancestor.as_str(), folder)
            {
                return Ok(Some(Error::new(format!("`{}` lies inside `{ancestor}`, which another cluster syncs", folder.cluster))
                    .hint("pass a `--path` outside it, or give that folder a kustomization.yaml that leaves this one out")));
            }
        }
    }
    let paths = files.walk(folder.cluster.as_str())?;
    let mut inner =
        paths.iter().filter_map(|path| FluxFolder::of_sync_file(path)).filter(|inner| inner.cluster != folder.cluster);
    if let Some(inner) =
        inner.find(|inner| !is_below(&inner.path(), &own) && syncs(files, folder.cluster.as_str(), inner))
    {
        return Ok(Some(
            Error::new(format!("`{}` holds `{}`, the folder of another cluster", folder.cluster, inner.cluster))
                .hint("pass `--name` or a `--path` of this cluster's own"),
        ));
    }
    hidden(situation, files)
}

/// Whether syncing `path` takes in a cluster's Flux folder. Without a kustomization, Flux takes everything.
fn syncs(files: &dyn Files, path: &str, folder: &FluxFolder) -> bool {
    let has_list = overlay::find(files, path).is_ok_and(|found| found.is_some());
    !has_list
        || overlay::references(files, path)
            .is_ok_and(|found| found.contains(&folder.path()) || found.contains(&folder.sync()))
}

fn hidden(situation: &Situation, files: &dyn Files) -> Result<Option<Error>> {
    let (folder, source) = (&situation.folder, situation.desired.build.sync(&situation.folder.namespace).source);
    let own = folder.path();
    let sparse = source.as_ref().map(sparse_checkout).unwrap_or_default();
    if !sparse.is_empty() && !sparse.iter().any(|path| path.as_str() == own || is_below(&own, path.as_str())) {
        return Ok(Some(
            Error::new(format!("the sparse checkout leaves out `{own}`"))
                .hint(format!("add {} to `--sparse-checkout`", folder.cluster)),
        ));
    }
    // From the root down, since the last rule that matches wins.
    let mut folders: Vec<String> = folder.cluster.ancestors().map(|path| path.as_str().to_owned()).collect();
    folders.reverse();
    folders.extend([folder.cluster.as_str().to_owned(), own.clone()]);
    let mut rules = Vec::new();
    for base in folders {
        let file = format!("{base}/.sourceignore").trim_start_matches('/').to_owned();
        rules.extend(files.read_text(&file)?.map(|text| (base, file, text)));
    }
    rules.extend(source.as_ref().map(|source| (String::new(), folder.sync(), source.text("/spec/ignore").to_owned())));

    let needed = files.walk(&own)?.into_iter().filter(|path| path.ends_with(".yaml"));
    let needed: Vec<String> = needed
        .filter(|path| {
            *path == folder.components()
                || *path == folder.sync()
                || path.ends_with("kustomization.yaml")
                || is_below(path, &folder.customisation("").trim_end_matches('/'))
        })
        .collect();
    let mut culprits = vec![None; needed.len()];
    for (base, file, text) in &rules {
        let mut builder = GitignoreBuilder::new("");
        for line in crate::files::plain_text(text).lines() {
            // Flux skips a pattern that it cannot read.
            let _ = builder.add_line(None, line);
        }
        let matcher = builder.build().context(file)?;
        for (path, culprit) in needed.iter().zip(&mut culprits).filter(|(path, _)| is_below(path, base)) {
            let verdict = matcher.matched_path_or_any_parents(path[base.len()..].trim_start_matches('/'), false);
            if !verdict.is_none() {
                *culprit = verdict.is_ignore().then_some((file, path));
            }
        }
    }
    Ok(culprits.into_iter().flatten().next().map(|(file, path)| {
        Error::new(format!("`{file}` hides `{path}` from Flux"))
            .hint(format!("remove that ignore rule, or add one that starts with `!` for {own}"))
    }))
}

/// With `--only=cluster` the files are installed as they are, so they must point here.
fn foreign_manifests(situation: &Situation, repository: &RepositoryState) -> Option<Error> {
    let sync = situation.desired.build.sync(&situation.folder.namespace);
    let url = sync.url().filter(|_| situation.is_cluster_only() && !situation.is_staging())?;
    let points_here = url.is_equivalent(&situation.link.url)
        && sync.branch() == Some(&repository.branch)
        && sync.path().as_ref() == Some(&situation.folder.cluster);
    (!points_here).then(|| {
        Error::new(format!(
            "`{}` points to {url}, branch {}, and not to what was asked for",
            situation.folder.sync(),
            sync.branch().unwrap_or("unset")
        ))
        .hint("run without `--only=cluster` to rewrite it")
    })
}

/// Only a first addition is refused: a rebuilt cluster gets its dependencies from the same sync.
fn missing_kinds(situation: &Situation) -> Option<Error> {
    let (name, kinds) =
        situation.consequences.missing_kinds.iter().find(|(name, _)| !situation.in_git.record.added.contains(name))?;
    Some(
        Error::new(format!("`{name}` uses kinds that neither the cluster nor its manifests define"))
            .list(kinds)
            .hint("install what provides them first, or take those objects out of the source"),
    )
}

fn outdated_apis(situation: &Situation) -> Option<Error> {
    let outdated = &situation.consequences.outdated;
    (!outdated.is_empty()).then(|| {
        Error::new(format!(
            "files in Git use API versions that Flux {} no longer serves",
            situation.desired.components.version
        ))
        .list(outdated.iter().map(|(file, object)| format!("{file}: {} is {}", object.id(), object.api_version())))
        .hint("move them to the current versions first; `flux migrate -f .` does that")
    })
}

fn data_loss(situation: &Situation) -> Option<Guard> {
    let doomed = &situation.consequences.doomed;
    let error = Error::new("dropping a component deletes its CRDs, and with them these objects")
        .list(doomed.iter().map(|object| object.id().to_string()))
        .hint("keep it in `--components` or `--components-extra`");
    (!doomed.is_empty()).then(|| Guard::passable(Allow::DataLoss, error, "to delete them"))
}
