//! `cargo demo`: bootstraps a real API server from a real Gitea, twice.
//!
//! It is an example rather than a binary so that `cargo run` and `cargo install --git` find only `bowline`.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use lab::{Cluster, Gitea, Host, Lab, Program, tool};
use serde_json::Value;

const PROJECT: &str = "acme/fleet";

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
    let lab = Lab::start();
    let (cluster, gitea) = std::thread::scope(|scope| {
        let gitea = scope.spawn(|| lab.gitea());
        (lab.cluster("demo"), gitea.join().expect("Gitea starts"))
    });

    let place = format!("--hostname={} --owner=acme --repository=fleet", gitea.hostname());
    let choices = "--ca-file=ca.crt --name=prod --read-write-key";
    let bootstrap =
        || lab.program(&bowline).host(&gitea).cluster(&cluster).args("bootstrap gitea").args(&place).args(choices);
    println!("\n$ bowline bootstrap gitea {place} \\\n    {choices}");
    show(bootstrap())?;

    let repository = gitea.repository(PROJECT);
    println!("\nIn Git\n  {}", repository.describe("%h %s"));
    repository.files().iter().for_each(|file| println!("  {file}"));
    println!("\nIn the cluster");
    show_state(&cluster);

    let traces = || (repository.tip(), gitea.keys(PROJECT), cluster.writes().len());
    let before = traces();
    println!("\n$ (the same command again)");
    show(bootstrap())?;
    if traces() != before {
        return Err("the second run changed something".to_owned());
    }
    println!("\nThe second run made no commit, no key and no write to the cluster.");

    if keep {
        stay_up(&lab, &gitea, &cluster, &bowline, &place);
    } else {
        println!("`cargo demo --keep` leaves the servers up, to try bowline by hand.");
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
    for object in [cluster.source(), cluster.kustomization()] {
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        let ready = conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null);
        let revision = object.pointer("/status/artifact/revision").unwrap_or(&object["status"]["lastAppliedRevision"]);
        let [kind, ready, revision] =
            [&object["kind"], &ready["status"], revision].map(|text| text.as_str().unwrap_or("?"));
        println!("  {kind}/flux-system  Ready={ready}  {revision:.17}");
    }
    for name in cluster.names(Cluster::DEPLOYMENTS) {
        let deployment = cluster.deployment(&name);
        let available = deployment["status"]["availableReplicas"].as_u64().unwrap_or(0);
        println!("  Deployment/{name}  {available}/{} available", deployment["spec"]["replicas"]);
    }
}

fn stay_up(lab: &Lab, gitea: &Gitea, cluster: &Cluster, bowline: &Path, place: &str) {
    let folder_of = |program: &Path| program.parent().expect("a program is in a folder").display().to_string();
    let ca_file = format!("--ca-file={}", lab.ca_file().display());
    println!("\nIn another terminal:\n");
    println!("  export PATH=\"{}:$PATH:{}\"", folder_of(bowline), folder_of(&tool("kubectl")));
    println!("  export KUBECONFIG={}", cluster.kubeconfig().display());
    println!("  export GITEA_TOKEN={}", gitea.token());
    println!("  export BOWLINE_RELEASES_URL={}\n", lab.releases.url());
    println!("  bowline status --hostname={} {ca_file}", gitea.hostname());
    println!("  bowline bootstrap gitea {place} \\\n    {ca_file} --log-level=debug --dry-run");
    println!("  kubectl --namespace=flux-system get kustomizations,deployments\n");
    println!("Press Enter to stop the servers.");
    // With nothing to read from, as in a background job, only a signal ends the demo.
    if !matches!(io::stdin().read_line(&mut String::new()), Ok(1..)) {
        loop {
            std::thread::park();
        }
    }
}
