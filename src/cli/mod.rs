//! The command line. This is the only module that reads the environment or prompts.

mod access;
mod address;
mod authorship;
mod change;
mod config;
mod definition;
mod environment;
#[cfg(test)]
mod generated;
mod invocation;
mod login;
mod render;
mod status;
mod terminal;

use std::process::ExitCode;
use std::time::Duration;

use clap::ArgMatches;

use self::environment::Environment;
use self::invocation::Invocation;
use crate::error::{Context, Error, Result};
use crate::plan::{Goal, Report};
use crate::report;
use crate::settings::Given;

/// Time for an interrupted run to remove its temporary files, unless it sits at a prompt.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Pending = 3,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        if error.is_usage { Self::Usage } else { Self::Failed }
    }
}

pub fn main() -> Exit {
    let matches = definition::parse(std::env::args_os().collect());
    let (command, matches) = matches.subcommand().expect("the definition requires a command");
    run(command, matches).unwrap_or_else(|error| {
        report::tell(&report::error_text(&error));
        let exit = Exit::from(&error);
        if Given::from_matches(matches).values("output").eq(["json"]) {
            let _ = report::print_report(&Report { error: Some(error), ..Report::default() });
        }
        exit
    })
}

fn run(command: &str, matches: &ArgMatches) -> Result<Exit> {
    if let Some(shell) = matches.try_get_one("shell").ok().flatten() {
        return report::print(&definition::completions(*shell)).map(|()| Exit::Done);
    }
    // Several crates link rustls, which then does not pick a provider by itself.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().context("cannot start")?;
    let exit = runtime.block_on(async {
        let invocation = Invocation::new(Given::from_matches(matches), Environment::read())?;
        match command {
            "render" => render::run(&invocation).await,
            "config" => config::run(&invocation).await,
            "status" => status::run(&invocation).await,
            "rotate-key" => change::run(&invocation, Goal::RotateKey).await,
            "uninstall" => change::run(&invocation, Goal::Uninstall).await,
            _ => change::run(&invocation, Goal::Bootstrap).await,
        }
    });
    // A scan or a plugin that nobody waits for any more must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_millis(50));
    exit
}

/// Resolves on Ctrl-C. If the run does not then end by itself, the process does.
async fn interruption() {
    let (notify, notified) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            let _ = notify.send(());
            tokio::time::sleep(GRACE).await;
            #[expect(clippy::exit, reason = "the main thread is blocked")]
            std::process::exit(Exit::Interrupted as i32);
        }
    });
    if notified.await.is_err() {
        std::future::pending().await
    }
}
