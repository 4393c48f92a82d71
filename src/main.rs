//! Bowline ties a Kubernetes cluster to a Git repository with Flux. `docs/architecture.md` maps the modules.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod cli;
mod cluster;
mod credentials;
mod error;
mod files;
mod git;
mod host;
mod manifests;
mod net;
mod overlay;
mod plan;
mod report;
mod settings;
mod values;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main().into()
}
