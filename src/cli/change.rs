//! `bootstrap`, `rotate-key` and `uninstall`: plan, show, ask, apply, report.

use bowline::{Detail, Engine, Goal, OptionId, Outcome, Plan, Report, Request, Result, Settings};

use super::output::{self, Stream};
use super::terminal::Terminal;
use super::{Exit, is_json};

pub fn run(engine: &Engine, terminal: &Terminal, goal: Goal, request: &Request, flags: &Settings) -> Result<Exit> {
    let settings = request.settings();
    let is_dry_run = settings.is_on(OptionId::DryRun);
    let plan = engine.plan(goal, request)?;
    let answers = plan.answers();
    let report = if is_dry_run { preview(&plan, request)? } else { plan.apply() };
    terminal.progress.clear();

    output::tell(&report.summary(goal, Stream::Stderr.style()));
    if goal == Goal::Bootstrap && terminal.is_interactive && report.outcome() == Outcome::Changed {
        output::tell(&repeat_text(answers.over(flags)));
    }
    if is_json(request.settings()) {
        output::print(&report.json())?;
    } else if report.outcome() != Outcome::Changed && !(console::user_attended() && console::user_attended_stderr()) {
        // When both streams are the terminal, the progress has shown the URLs already.
        output::print(&report.pull_requests.iter().map(|url| format!("{url}\n")).collect::<String>())?;
    }
    let wants_exit_code = settings.is_on(OptionId::ExitCode);
    Ok(match report.outcome() {
        Outcome::Failed => report.failure().map_or(Exit::Failed, Exit::from),
        Outcome::Pending if !is_dry_run || wants_exit_code => Exit::Pending,
        _ if wants_exit_code && report.unchecked().next().is_some() => Exit::Unchecked,
        _ => Exit::Done,
    })
}

fn preview(plan: &Plan, request: &Request) -> Result<Report> {
    let report = plan.report();
    if !is_json(request.settings()) && report.failure().is_none() {
        let detail = if request.settings().is_on(OptionId::Verbose) { Detail::Everything } else { Detail::Diffs };
        output::print(&plan.preview().text(detail, Stream::Stdout.style()))?;
    }
    Ok(report)
}

/// The command that repeats a run, over as many lines as the terminal needs.
fn repeat_text(mut settings: Settings) -> String {
    let command = ["bootstrap"].into_iter().chain(settings.values(OptionId::Provider)).collect::<Vec<_>>().join(" ");
    settings.remove(OptionId::Provider);
    let (command, width) = (
        settings.command_line(&command),
        Stream::Stderr.columns().map_or(usize::MAX, |columns| columns.clamp(40, 100)),
    );
    // A quoted value may hold what looks like a flag, and must stay in one piece.
    let pieces: Vec<&str> = if command.contains(['\'', '"']) { vec![&command] } else { command.split(' ').collect() };
    let mut lines = vec![String::from(" ")];
    for piece in pieces {
        match lines.last_mut().filter(|line| line.len() == 1 || line.len() + piece.len() + 3 <= width) {
            Some(line) => *line += &format!(" {piece}"),
            None => lines.push(format!("    {piece}")),
        }
    }
    format!("\nTo repeat this run:\n{}\n", lines.join(" \\\n"))
}
