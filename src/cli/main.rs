//! The `bowline` command. It is the only code that reads the environment, prompts, prints and handles signals, and it
//! uses nothing but the library's public API.

mod change;
mod definition;
#[cfg(test)]
mod generated;
mod output;
mod progress;
mod signals;
mod terminal;
#[cfg(feature = "terraform")]
mod terraform;
mod tokens;

use std::process::ExitCode;
use std::sync::Arc;

use bowline::{Command, Engine, Environment, Error, ErrorKind, Goal, OptionId, Report, Request, Result, Settings};
use etcetera::BaseStrategy;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use self::definition::Invocation;
use self::output::Stream;
use self::signals::Signals;
use self::terminal::Terminal;

/// musl's own allocator has one lock for all threads, which takes away what a second core would gain.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Pending = 3,
    Unchecked = 4,
    Interrupted = 130,
    Terminated = 143,
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.kind {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Cancelled => Self::Interrupted,
            _ => Self::Failed,
        }
    }
}

fn main() -> ExitCode {
    start_log();
    #[cfg(feature = "terraform")]
    if terraform::is_started_as_plugin() {
        return ExitCode::from(
            finish(terraform::serve(environment(Command::Bootstrap)).map(|()| Exit::Done), false) as u8
        );
    }
    let exit = match definition::parse(std::env::args_os().collect()) {
        Invocation::Completions(shell) => {
            finish(output::print(&definition::completions(shell)).map(|()| Exit::Done), false)
        }
        #[cfg(feature = "terraform")]
        Invocation::InstallProvider => {
            finish(terraform::install().map(|message| output::tell(&message)).map(|()| Exit::Done), false)
        }
        Invocation::Run { command, flags, output_flags } => run(command, flags, &output_flags),
    };
    ExitCode::from(exit as u8)
}

fn run(command: Command, flags: Result<Settings>, output_flags: &Settings) -> Exit {
    let has_report = !matches!(command, Command::Render | Command::Config | Command::Publish);
    let environment = environment(command);
    let engine = Engine::new(environment.clone());
    let (flags, request) = match flags.and_then(|flags| Ok((engine.request(&flags)?, flags))) {
        Ok((request, flags)) => (flags, request),
        Err(error) => {
            let by_file = || engine.request(output_flags).is_ok_and(|request| is_json(request.settings()));
            return finish(Err(error), has_report && (is_json(output_flags) || by_file()));
        }
    };
    let wants_json = has_report && is_json(request.settings());
    // A config file describes a bootstrap, so its `yes` is no consent to removing Flux.
    let consent = if command == Command::Uninstall { &flags } else { request.settings() };
    let terminal = Arc::new(Terminal::new(&request, consent, environment));
    let signals = Signals::watch(terminal.clone(), wants_json);
    let engine = engine.with_frontend(terminal.clone()).with_cancel(signals.cancel.clone());
    let change = |goal| change::run(&engine, &terminal, goal, &request, &flags);
    let result = match command {
        Command::Render => engine.render(&request).and_then(|text| output::print(&text)).map(|()| Exit::Done),
        Command::Config => engine.installed_config(&request).and_then(|text| output::print(&text)).map(|()| Exit::Done),
        Command::Publish => engine.publish(&request).and_then(|text| output::print(&text)).map(|()| Exit::Done),
        Command::Status => status(&engine, &request),
        Command::RotateKey => change(Goal::RotateKey),
        Command::Uninstall => change(Goal::Uninstall),
        _ => change(Goal::Bootstrap),
    };
    terminal.progress.clear();
    let exit = finish(result, wants_json);
    signals.exit().filter(|_| exit != Exit::Done).unwrap_or(exit)
}

/// Reports an error that came before there was any report.
fn finish(result: Result<Exit>, wants_json: bool) -> Exit {
    result.unwrap_or_else(|error| {
        output::tell(&error.text(Stream::Stderr.style()));
        if wants_json {
            let _ = output::print(&Report::from(error.clone()).json());
        }
        Exit::from(&error)
    })
}

fn status(engine: &Engine, request: &Request) -> Result<Exit> {
    let report = engine.status(request)?;
    output::print(&if is_json(request.settings()) { report.json() } else { report.text(Stream::Stdout.style()) })?;
    Ok(if report.has_problems() {
        Exit::Pending
    } else if report.has_skipped_checks() && request.settings().is_on(OptionId::ExitCode) {
        Exit::Unchecked
    } else {
        Exit::Done
    })
}

fn is_json(settings: &Settings) -> bool {
    settings.values(OptionId::Output).eq(["json"])
}

fn environment(command: Command) -> Environment {
    let cache = etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir().join("bowline"));
    let email = || git2::Config::open_default().and_then(|config| config.get_string("user.email")).ok();
    let commits = matches!(command, Command::Bootstrap | Command::Uninstall);
    let environment = Environment::new(std::env::vars_os())
        .with_cache_folder(cache)
        .with_author_email(commits.then(email).flatten().filter(|address| !address.is_empty()));
    // A service may have no `HOME`, and the system still knows its user's folder.
    std::env::home_dir()
        .filter(|_| cfg!(unix))
        .into_iter()
        .fold(environment, |environment, home| environment.with_variable("HOME", home))
}

/// `BOWLINE_LOG` names a level, such as `debug`. Other crates stay silent, since they may log a header or a body.
fn start_log() {
    if let Some(level) = std::env::var("BOWLINE_LOG").ok().and_then(|level| level.parse::<LevelFilter>().ok()) {
        let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_span_events(FmtSpan::CLOSE);
        tracing_subscriber::registry().with(log).with(Targets::new().with_target("bowline", level)).init();
    }
}
