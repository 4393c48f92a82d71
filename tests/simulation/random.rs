//! Seeded stories: a small fleet goes through commands, faults, overlapping runs and accidents, under all of `rules`.
//!
//! `BOWLINE_SEEDS=0..5000` plays more stories than usual, and `BOWLINE_SEEDS=17..18` plays one again.

use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;

use super::servers::{flux, new_key};
use super::uninstall::{ANOTHER_FLUX, IN_FLUXS_NAMESPACE, WORKLOAD};
use super::{Ended, Fate, Run, World, interleave, rules, simulate};
use crate::error::ErrorKind;
use crate::object::Object;
use crate::plan::{Goal, Outcome};

const USUAL_SEEDS: Range<u64> = 0..24;
const CHAPTERS: usize = 5;
const NAMES: [&str; 3] = ["a", "b", "c"];
const PROJECTS: [&str; 2] = ["acme/fleet", "acme/next"];
const FAULTS: [Fate; 5] = [Fate::Refuse, Fate::LoseReply, Fate::Stall, Fate::Cancel, Fate::Kill];
/// A bootstrap takes at most one from each row.
pub const FLAGS: [&[&str]; 9] = [
    &["token-auth", "token-auth=false", "deploy-token-auth", "deploy-token-auth=false"],
    &["read-write-key", "read-write-key=false"],
    &["ssh-hostname=ssh.git.test:2222", "ssh-hostname=", "ssh-key-algorithm=ed25519"],
    &["secret-name=git-login", "secret-name=flux-system"],
    &["toleration-keys=infra", "toleration-keys=", "log-level=debug", "cluster-domain=corp.internal"],
    &[
        "network-policy=false",
        "network-policy=true",
        "components-extra=image-reflector-controller",
        "components-extra=",
    ],
    &["interval=90s", "sync-period=1h", "interval="],
    &["size=large", "size=", "multitenant", "multitenant=", "node-selector=a=1"],
    &["webhook-url=https://flux.test", "webhook-url="],
];

#[test]
fn every_story_keeps_the_rules() {
    for_each_seed(Story::play);
}

#[test]
fn every_story_of_overlapping_runs_keeps_the_rules() {
    for_each_seed(Story::play_overlaps);
}

fn for_each_seed(play: impl AsyncFn(Story, &AtomicU64) + Sync + RefUnwindSafe) {
    let seeds = std::env::var("BOWLINE_SEEDS").map_or(USUAL_SEEDS, |range| {
        let (start, end) = range.split_once("..").expect("the seeds are written as in 0..100");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let (count, changes) = (seeds.end - seeds.start, AtomicU64::new(0));
    let fails = |seed: &u64| {
        let mut random = Rng::with_seed(*seed);
        let names = &NAMES[..[1, 1, 2, 3][random.usize(..4)]];
        let story = || {
            simulate(names, async |world| play(Story { world, random: Rng::with_seed(*seed), names }, &changes).await)
        };
        std::panic::catch_unwind(story).is_err()
    };
    let failed: Vec<u64> = seeds.filter(fails).take(10).collect();
    assert!(failed.is_empty(), "these seeds fail, in the order of the messages above: {failed:?}");
    // Stories in which every command is refused would keep every rule.
    assert!(changes.into_inner() >= count / 2, "hardly any run has changed anything");
}

struct Story {
    world: World,
    random: Rng,
    names: &'static [&'static str],
}

/// What the user types. It can be run more than once.
struct Command {
    goal: Goal,
    /// The entries of a config file. Without any, the flags name the cluster.
    entries: Vec<String>,
    flags: String,
}

impl Command {
    fn run(&self, world: &World, more_flags: &str) -> Run {
        let flags = format!("{} {more_flags}", self.flags);
        if self.entries.is_empty() {
            world.run(self.goal, &flags)
        } else {
            world.fleet(self.goal, &self.entries, &flags)
        }
    }
}

impl Story {
    fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    async fn play(mut self, changes: &AtomicU64) {
        self.add_other_peoples_things();
        for _ in 0..CHAPTERS {
            let command = self.command();
            let ended = match self.random.usize(..8) {
                0 | 1 => self.undisturbed(&command).await,
                2 => command.run(&self.world, "").agreeing_to(self.random.usize(..2)).await,
                3..=5 => {
                    let ended = self.with_fault(command.run(&self.world, "")).await;
                    self.check_next_plan(&command, &ended).await;
                    ended
                }
                _ => self.beside_a_rival(&command).await,
            };
            changes.fetch_add(u64::from(ended.report.outcome() == Outcome::Changed), Ordering::Relaxed);
            if ended.report.outcome() == Outcome::Pending && !self.one_in(4) {
                self.world.state().audit.history.push("the requests are merged".to_owned());
                self.world.edit(|state| state.forge.merge_all());
                // A request that has gone stale may cut a cluster off. That is the merge's doing, and no later run's.
                let polled = self.world.fork();
                polled.pass_interval();
                if self.names.iter().any(|name| self.world.can_fetch(name) && !polled.can_fetch(name)) {
                    self.world.pass_interval();
                }
            }
            if self.random.bool() {
                self.world.pass_interval();
            }
            if !ended.is_success() && self.random.bool() {
                self.undisturbed(&command).await;
            }
            self.meanwhile();
        }
    }

    /// Two pairs of runs on one cluster, which may be empty at first.
    async fn play_overlaps(mut self, changes: &AtomicU64) {
        self.names = &self.names[..1];
        self.add_other_peoples_things();
        if self.random.bool() {
            let command = self.command();
            self.undisturbed(&command).await;
        }
        for _ in 0..2 {
            let command = self.command();
            let ended = self.beside_a_rival(&command).await;
            changes.fetch_add(u64::from(ended.report.outcome() == Outcome::Changed), Ordering::Relaxed);
            self.world.pass_interval();
            if !ended.is_success() {
                self.undisturbed(&command).await;
            }
        }
    }

    async fn beside_a_rival(&mut self, command: &Command) -> Ended {
        let rival = self.command().run(&self.world, "");
        let [ended, _] = interleave(self.yielding(command.run(&self.world, "")), self.yielding(rival)).await;
        ended
    }

    /// Only a guard or a wrong option may stop a run that nothing disturbs, and then before it writes to that cluster.
    async fn undisturbed(&self, command: &Command) -> Ended {
        let ended = command.run(&self.world, "").await;
        let is_guarded = ended
            .failures()
            .all(|error| matches!(error.kind, ErrorKind::Refused | ErrorKind::Usage | ErrorKind::NotFound));
        let has_written = |name: &str| ended.writes().iter().any(|write| write.starts_with(&format!("{name} ")));
        let mut failed = ended.report.clusters.iter().filter(|cluster| cluster.outcome == Outcome::Failed);
        if !is_guarded || failed.any(|cluster| cluster.context.as_deref().is_some_and(has_written)) {
            rules::breach(&self.world, "an undisturbed run succeeds or is refused".to_owned());
        }
        self.check_next_plan(command, &ended).await;
        ended
    }

    async fn check_next_plan(&self, command: &Command, ended: &Ended) {
        if ended.is_success() {
            // Whatever Flux does next must not undo the run.
            self.world.pass_interval();
            let next = command.run(&self.world, if command.goal == Goal::RotateKey { "older-than=1h" } else { "" });
            let next = next.plan().await;
            if next.outcome() != Outcome::Unchanged {
                rules::breach(
                    &self.world,
                    format!("success leaves an empty plan: {:?} {:?}", next.changes, next.failure()),
                );
            }
        }
        rules::assert_kept(&self.world);
    }

    /// Most requests are reads, so the fault is aimed at a write, or at a request shortly after one.
    fn with_fault(&mut self, run: Run) -> Run {
        let (fate, mut random) = (self.pick(&FAULTS), self.random.fork());
        let mut writes_before = if self.random.bool() { self.random.usize(..6) } else { self.random.usize(..24) };
        let mut calls_before = Some(match self.random.usize(..4) {
            0 => self.random.usize(..40),
            1 => self.random.usize(..4),
            _ => 0,
        });
        let is_early = self.one_in(6);
        run.with_hook(move |call| {
            if !is_early && writes_before != usize::MAX {
                writes_before = writes_before.wrapping_sub(usize::from(call.is_write()));
            }
            if is_early || writes_before == usize::MAX {
                let is_due = calls_before == Some(0);
                calls_before = calls_before.and_then(|count| count.checked_sub(1));
                if is_due {
                    return fate;
                }
            }
            if call.is_write() && random.usize(..6) == 0 { Fate::LetFluxPoll } else { Fate::Answer }
        })
    }

    fn yielding(&mut self, run: Run) -> Run {
        let mut random = self.random.fork();
        run.with_hook(move |call| match random.usize(..if call.is_write() { 4 } else { 40 }) {
            0 => Fate::Yield,
            _ => Fate::Answer,
        })
    }

    fn command(&mut self) -> Command {
        let names =
            if self.names.len() > 1 && self.random.bool() { self.names.to_vec() } else { vec![self.pick(self.names)] };
        let goal = match self.random.usize(..10) {
            0 | 1 if self.world.has_flux(names[0]) => Goal::RotateKey,
            2 | 3 if self.world.has_flux(names[0]) => Goal::Uninstall,
            _ => Goal::Bootstrap,
        };
        let (mut flags, mut places) = (Vec::new(), Vec::from_iter(names.iter().map(|name| self.place_of(name))));
        match goal {
            Goal::Bootstrap => {
                flags.extend(FLAGS.iter().filter_map(|row| row.get(self.random.usize(..row.len() * 4 + 2)).copied()));
                flags.extend(self.one_in(6).then_some("pull-request"));
                if self.one_in(3) {
                    let (repository, branch, path) = &mut places[0];
                    match self.random.usize(..3) {
                        0 => *repository = self.pick(&["fleet", "next"]).to_owned(),
                        1 => *branch = self.pick(&["main", "staging"]).to_owned(),
                        _ => *path = format!("{}/{}", self.pick(&["clusters", "moved"]), names[0]),
                    }
                    flags.push(self.pick(&["allow=repoint", "allow=repoint", "allow=repoint", ""]));
                }
            }
            Goal::Uninstall => {
                flags.push("namespace=flux-system");
                flags.extend(
                    ["delete-manifests", "pull-request", "keep-namespace"].into_iter().filter(|_| self.one_in(3)),
                );
            }
            _ => {}
        }
        if let ([name], [(repository, branch, path)]) = (&names[..], &places[..]) {
            let place = format!("owner=acme repository={repository} branch={branch} path={path}");
            let place = if goal == Goal::Bootstrap { &*place } else { "" };
            return Command { goal, entries: Vec::new(), flags: format!("context={name} {place} {}", flags.join(" ")) };
        }
        flags.push(self.pick(&["jobs=1", "jobs=2", "max-failures=1", ""]));
        let entries = names.iter().zip(places).map(|(name, (repository, branch, path))| {
            format!("{name}, wave: {}, repository: {repository}, branch: {branch}, path: {path}", self.random.u8(..2))
        });
        Command { goal, entries: entries.collect(), flags: flags.join(" ") }
    }

    /// The repository, the branch and the path that a cluster syncs, or would on a first install.
    fn place_of(&self, name: &str) -> (String, String, String) {
        let mut state = self.world.state();
        let kube = state.kube(name);
        let field = |kind, pointer| Some(kube.find(kind, "flux-system", "flux-system")?.text(pointer).to_owned());
        (
            flux::login_in_use(kube).map_or("fleet".to_owned(), |(project, _)| project.replace("acme/", "")),
            field("GitRepository", "/spec/ref/branch").unwrap_or("main".to_owned()),
            field("Kustomization", "/spec/path").map_or(format!("clusters/{name}"), |path| path.replace("./", "")),
        )
    }

    fn add_other_peoples_things(&mut self) {
        for project in PROJECTS.into_iter().filter(|_| self.random.usize(..4) > 0) {
            self.world.edit(|state| {
                let forge = &mut state.forge;
                forge.commit(project, "main", &[("README.md", Some("fleet"))]);
                state.audit.foreign_ids.extend([
                    forge.add_key(project, "ci", new_key(), true),
                    forge.add_key(project, "bowline:clusters/z:flux-system:a-third-cluster:0", new_key(), false),
                    forge.add_token(project, "ci").id,
                    forge.add_hook(project, "https://flux.test/hook/0000"),
                ]);
            });
        }
    }

    /// What other people, and accidents, do between two commands.
    fn meanwhile(&mut self) {
        let (name, event) = (self.pick(self.names), self.random.usize(..14));
        let ((repository, branch, path), world) = (self.place_of(name), self.world.clone());
        let project = format!("acme/{repository}");
        if !world.has_flux(name) || !world.can_fetch(name) || !world.has(name, "Kustomization/flux-system/flux-system")
        {
            return;
        }
        let uid = world.state().kube(name).uid();
        let delete = |api_version, kind, object| {
            let id = Object::named(api_version, kind, "flux-system", object).id();
            let _ = world.edit(|state| state.kube(name).delete(&id, &serde_json::Value::Null));
        };
        let what = match event {
            0 | 1 => {
                world.add_foreign(name, IN_FLUXS_NAMESPACE);
                "someone puts objects in Flux's namespace"
            }
            2 => {
                world.add_foreign(name, ANOTHER_FLUX);
                "someone installs a second Flux"
            }
            3 | 4 => {
                world.edit(|state| {
                    state.forge.commit(&project, &branch, &[(&format!("{path}/app.yaml"), Some(WORKLOAD))])
                });
                world.pass_interval();
                if world.has(name, "ConfigMap/default/app") {
                    let workload = Object::named("v1", "ConfigMap", "default", "app").id();
                    world.state().audit.workloads.insert((name.to_owned(), workload));
                }
                "someone commits a workload"
            }
            5 => {
                let mut state = world.state();
                let hosted = state.forge.project(&project);
                hosted.keys.retain(|key| !key.title.contains(&uid));
                hosted.tokens.retain(|token| !token.name.contains(&uid));
                "someone revokes the credential"
            }
            6 => {
                let mut state = world.state();
                let own = state.forge.project(&project).keys.iter_mut().filter(|key| key.title.contains(&uid));
                own.for_each(|key| key.expires = Some(jiff::Timestamp::UNIX_EPOCH));
                "the key expires"
            }
            7 => {
                delete("apps/v1", "Deployment", self.pick(&["source-controller", "kustomize-controller"]));
                "someone deletes a controller"
            }
            8 => {
                delete("v1", "Secret", "flux-system");
                "someone deletes the Secret"
            }
            _ => return,
        };
        world.state().audit.history.push(format!("in {name}, {what}"));
    }
}
