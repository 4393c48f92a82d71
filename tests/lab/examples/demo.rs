//! `cargo demo`: brings a small tree up on a real API server from a real Gitea, and then runs again.
//!
//! It is an example rather than a binary so that `cargo run` and `cargo install --git` find only `bowline`.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use lab::{Cluster, Demo, Program};
use serde_json::Value;

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if arguments.iter().any(|argument| argument != "--keep") {
        eprintln!("usage: cargo demo [--keep]");
        return ExitCode::from(2);
    }
    match demonstrate(!arguments.is_empty()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(reason) => {
            eprintln!("error: {reason}");
            ExitCode::FAILURE
        }
    }
}

fn demonstrate(keep: bool) -> Result<(), String> {
    let bowline = build()?;
    println!("Starting a real kube-apiserver and a real Gitea on loopback.");
    match lab::real_controllers() {
        Some(folder) => println!("Flux's real controllers run from {}, under a stand-in kubelet.", folder.display()),
        None => println!("The kubelet and Flux's controllers are stand-ins that really fetch, build and apply."),
    }
    println!("The page that serves Flux's release is a stand-in too.");
    let demo = Demo::start();
    let repository = demo.commit_tree();
    println!("\nThe project acme/fleet has three Kustomizations, each of which depends on the one before.");
    println!("\n$ bowline {}", demo.arguments().join(" \\\n    "));
    show(demo.bootstrap(&bowline))?;

    println!("\nIn Git\n  {}", repository.describe("%h %s"));
    repository.files().iter().for_each(|file| println!("  {file}"));
    println!("\nIn the cluster");
    show_state(&demo.cluster);

    let traces = || (repository.tip(), demo.keys(), demo.cluster.writes().len());
    let before = traces();
    println!("\n$ (the same command again)");
    show(demo.bootstrap(&bowline))?;
    if traces() != before {
        return Err("the second run changed something".to_owned());
    }
    println!("\nThe second run made no commit, no key and no write to the cluster.");

    if keep {
        stay_up(&demo, &bowline);
    } else {
        println!("`cargo demo --keep` leaves the servers up, for docs/tutorial.md.");
    }
    Ok(())
}

/// Builds the whole workspace's selection of features, which is what this example was built with.
fn build() -> Result<PathBuf, String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).stderr(Stdio::inherit());
    cargo.args(["build", "--quiet", "--workspace", "--bin=bowline", "--message-format=json-render-diagnostics"]);
    // Some build scripts run again when they see the variables that `cargo run` sets.
    let is_from_cargo_run = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_from_cargo_run)) {
        cargo.env_remove(name);
    }
    println!("Building bowline.");
    let output = cargo.output().map_err(|error| format!("could not run cargo: {error}"))?;
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    let executable = messages.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    executable.ok_or("could not build bowline".to_owned())
}

fn show(program: Program) -> Result<(), String> {
    let outcome = program.run();
    print!("{}{}", outcome.stderr, outcome.stdout);
    if outcome.code == Some(0) { Ok(()) } else { Err("bowline failed".to_owned()) }
}

fn show_state(cluster: &Cluster) {
    let listed = cluster.get("/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations").unwrap_or_default();
    for object in [&cluster.source()].into_iter().chain(listed["items"].as_array().into_iter().flatten()) {
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        let ready = conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null);
        let revision = object.pointer("/status/artifact/revision").unwrap_or(&object["status"]["lastAppliedRevision"]);
        let [kind, name, ready, revision] = [&object["kind"], &object["metadata"]["name"], &ready["status"], revision]
            .map(|text| text.as_str().unwrap_or("?"));
        println!("  {kind}/{name}  Ready={ready}  {revision:.17}");
    }
    for name in cluster.names(Cluster::DEPLOYMENTS) {
        let deployment = cluster.deployment(&name);
        let available = deployment["status"]["availableReplicas"].as_u64().unwrap_or(0);
        println!("  Deployment/{name}  {available}/{} available", deployment["spec"]["replicas"]);
    }
}

fn stay_up(demo: &Demo, bowline: &Path) {
    println!("\nIn another terminal, paste these lines and follow docs/tutorial.md:\n");
    demo.exports(bowline).iter().for_each(|line| println!("  {line}"));
    println!();
    println!("Press Enter to stop the servers.");
    // With nothing to read from, as in a background job, only a signal ends the demo.
    if !matches!(io::stdin().read_line(&mut String::new()), Ok(1..)) {
        loop {
            std::thread::park();
        }
    }
}
