//! What the engine promises of every run. A breach is noted where it happens, and fails the test when the run ends.

use std::collections::{BTreeMap, BTreeSet};

use super::line::{Line, Log};
use super::servers::{Credential, flux};
use super::world::State;
use super::{Call, Ended, World};
use crate::error::ErrorKind;
use crate::object::ObjectId;
use crate::plan::{Action, Change, Goal, Outcome, Place};
use crate::settings::{OptionId, Settings};

#[derive(Clone, Default)]
pub struct Audit {
    /// Each run, write and fault so far, to explain a breach.
    pub history: Vec<String>,
    breaches: Vec<String>,
    runs: usize,
    /// The runs under way, each with whether another has overlapped it.
    under_way: BTreeMap<usize, bool>,
    /// Whether one of them, or one that overlapped them, is an uninstall.
    is_uninstalling: bool,
    /// The clusters that could not fetch when the runs under way began, and that none of them has finished since.
    unfinished: BTreeSet<String>,
    /// Every credential that a cluster's Secret has ever held.
    stored: BTreeSet<String>,
    /// Those of them that were in the Secret which a cluster's source named.
    offered: BTreeSet<String>,
    /// What someone made by hand, by cluster.
    pub foreign_objects: BTreeSet<(String, ObjectId)>,
    /// What Flux has applied from the user's own files, which only a move may prune.
    pub workloads: BTreeSet<(String, ObjectId)>,
    /// The IDs of other people's keys, tokens and hooks.
    pub foreign_ids: BTreeSet<u64>,
}

impl Audit {
    pub fn count_run(&mut self) -> usize {
        self.runs += 1;
        self.runs
    }
}

pub fn breach(world: &World, rule: String) {
    world.state().audit.breaches.push(rule);
}

pub fn assert_kept(world: &World) {
    let Audit { breaches, history, .. } = &world.state().audit;
    assert!(breaches.is_empty(), "{}\n\nBROKEN: {}", history.join("\n"), breaches.join("\nBROKEN: "));
}

pub fn before_run(line: &Line, settings: &Settings) {
    let state = &mut *line.world.state();
    let (working, audit) = (working_clusters(state), &mut state.audit);
    let is_overlapped = !audit.under_way.is_empty();
    audit.unfinished =
        state.clusters.keys().filter(|name| is_overlapped && !working.contains(*name)).cloned().collect();
    audit.under_way.insert(line.number, false);
    audit.under_way.values_mut().for_each(|flag| *flag |= is_overlapped);
    audit.is_uninstalling = line.goal == Goal::Uninstall || (is_overlapped && audit.is_uninstalling);
    for allowed in settings.values(OptionId::Allow).flat_map(|list| list.split(',')) {
        match allowed {
            "repoint" => audit.workloads.clear(),
            "data-loss" => audit.foreign_objects.clear(),
            _ => {}
        }
    }
}

/// Carries a write out, and checks the rules that hold at every moment.
pub fn around_write<T>(line: &Line, call: &Call, effect: impl FnOnce(&mut State) -> T) -> T {
    let worked = working_clusters(&line.world.state());
    let result = line.world.edit(effect);

    let (log, state) = (line.log(), &mut *line.world.state());
    let mut breaches = Vec::new();
    for write in call.writes.iter().filter(|write| !is_approved(write, &log)) {
        breaches.push(format!("no write without approval: {:?} {}", write.action, write.object));
    }
    // Two installs that contradict each other may each get as far as a fetch, before one of them gives way.
    let is_protected = |cluster: &&String| !state.audit.is_uninstalling && !state.audit.unfinished.contains(*cluster);
    for cluster in worked.difference(&working_clusters(state)).filter(is_protected) {
        breaches.push(format!("a cluster that worked holds a working credential: {cluster}"));
    }
    breaches.extend(take_losses(state).iter().map(|lost| format!("nothing foreign is lost without consent: {lost}")));
    state
        .audit
        .breaches
        .extend(breaches.iter().map(|rule| format!("{rule}, at `{}` of run {}", call.text, line.number)));
    state.audit.stored.extend(state.clusters.values().flat_map(flux::stored_credentials));
    state.audit.offered.extend(state.clusters.values().flat_map(flux::credentials_of_source));
    result
}

fn working_clusters(state: &State) -> BTreeSet<String> {
    let working = state
        .clusters
        .iter()
        .filter(|(_, kube)| flux::can_fetch(kube, &state.forge) || flux::is_between_projects(kube, &state.forge));
    working.map(|(name, _)| name.clone()).collect()
}

fn is_approved(write: &Change, log: &Log) -> bool {
    // A change names its cluster only in a fleet.
    let is_here =
        |change: &&Change| change.cluster.is_none() || write.cluster.iter().all(|_| change.cluster == write.cluster);
    let mut approved = log.approved.iter().filter(is_here);
    if write.only_asks_to_sync() {
        return approved.next().is_some();
    }
    // The clean-up takes back what the run itself has made.
    let is_taken_back = write.action == Action::Delete && log.made.iter().any(|made| write.object.ends_with(made));
    is_taken_back
        || approved.any(|change| {
            let is_as_drastic = write.action != Action::Delete || change.action == Action::Delete;
            let is_same_action =
                if write.place == Place::Cluster { is_as_drastic } else { change.action == write.action };
            change.place == write.place && change.object == write.object && is_same_action
        })
}

fn take_losses(state: &mut State) -> Vec<String> {
    let State { forge, clusters, audit } = state;
    let is_gone = |(cluster, id): &(String, ObjectId)| clusters[cluster].get(id).is_none_or(flux::is_leaving);
    let objects = audit.foreign_objects.extract_if(.., is_gone).chain(audit.workloads.extract_if(.., is_gone));
    let ids = audit.foreign_ids.extract_if(.., |id| !forge.has(*id));
    objects
        .map(|(cluster, id)| format!("{id} in {cluster}"))
        .chain(ids.map(|id| format!("number {id} on the host")))
        .collect()
}

pub fn after_run(line: &Line, ended: &Ended) {
    let (mut guard, log) = (line.world.state(), &ended.log);
    let state = &mut *guard;
    let was_overlapped = state.audit.under_way.remove(&line.number) == Some(true);
    // While one run stands still for another, its time for the clean-up may run out.
    let was_held_up = was_overlapped && (log.faults > 0 || ended.failures().any(|it| it.kind == ErrorKind::Timeout));
    let could_clean_up = log.faults <= 1 && !was_held_up && !line.killed.is_cancelled();
    for Credential { name, project, .. } in state.forge.made_by_bowline() {
        // A failed step ends its stage, so the answers to the writes beside it may never be read.
        let is_in_doubt = (log.faults > 0 || was_overlapped) && log.in_doubt.contains(&name);
        let may_be_stored = state.audit.stored.contains(&name) || is_in_doubt;
        if could_clean_up && log.made.contains(&name) && !may_be_stored {
            state.audit.breaches.push(format!("a run revokes a credential that it made in vain: {name} on {project}"));
        }
    }
    if log.most_connections > line.jobs {
        state.audit.breaches.push(format!("at most {} connections are open: {}", line.jobs, log.most_connections));
    }
    for cluster in ended.report.clusters.iter().filter(|cluster| cluster.outcome <= Outcome::Changed) {
        let Some(name) = &cluster.context else { continue };
        state.audit.unfinished.remove(name);
        let is_excused =
            line.goal != Goal::Bootstrap || state.audit.is_uninstalling || cluster.outcome == Outcome::Unchanged;
        if !is_excused && !working_clusters(state).contains(name) {
            state.audit.breaches.push(format!("a cluster that a run has changed can fetch: {name}"));
        }
    }
    if ended.is_success() && !was_overlapped {
        let orphans: Vec<_> =
            ended.report.clusters.iter().flat_map(|it| orphans(state, it.context.as_deref())).collect();
        state.audit.breaches.extend(orphans.iter().map(|orphan| format!("success leaves no orphan: {orphan:?}")));
    }
    drop(guard);
    assert_kept(&line.world);
}

/// The credentials that were made for a cluster, and that its source does not use.
fn orphans(state: &State, cluster: Option<&str>) -> Vec<Credential> {
    let Some(kube) = cluster.map(|name| &state.clusters[name]) else { return Vec::new() };
    let (project, in_use) = flux::login_in_use(kube).unzip();
    let path = kube.find("Kustomization", "flux-system", "flux-system").map_or("", |root| root.text("/spec/path"));
    let place = format!("bowline:{}:", path.trim_start_matches("./"));
    let mut orphans = state.forge.made_by_bowline();
    orphans.retain(|credential| {
        // Nothing leads to another project or folder that a run gave up on before the source had its credential.
        let is_titled_for_here = project.as_ref() == Some(&credential.project) && credential.title.starts_with(&place);
        let can_be_found = state.audit.offered.contains(&credential.name) || is_titled_for_here;
        let is_in_use = in_use.as_ref() == Some(&credential.name) && project.as_ref() == Some(&credential.project);
        credential.title.contains(&kube.uid()) && can_be_found && !is_in_use
    });
    orphans
}
