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

/// What Linux and macOS give a main thread. Windows gives an eighth of it, too little for a run's futures.
const STACK_BYTES: usize = 8 << 20;

fn main() -> std::process::ExitCode {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(cli::main).expect("a thread can be started");
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).into()
}
