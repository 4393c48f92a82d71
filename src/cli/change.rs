//! `bootstrap`, `rotate-key` and `uninstall`: one flow with three goals.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::invocation::Invocation;
use super::{Exit, access, authorship, interruption};
use crate::credentials::secret::{CredentialKind, Note};
use crate::error::{Context, Error, Result};
use crate::plan::{Access, Address, Event, Goal, Member, Outcome, Report, Run, Session, kind_in_use};
use crate::report::{self, Detail, Stream};
use crate::settings::{Only, Output, is_on};

/// Clusters that agree on these share a fetch and a commit.
const SHARED_OPTIONS: [&str; 25] = [
    "provider",
    "url",
    "hostname",
    "owner",
    "repository",
    "branch",
    "private",
    "visibility",
    "team",
    "reconcile",
    "only",
    "dry-run",
    "pull-request",
    "wait-for-merge",
    "author-name",
    "author-email",
    "commit-message",
    "commit-message-appendix",
    "gpg-key-ring",
    "gpg-key-id",
    "ssh-signing-key-file",
    "ssh-signing-reuse-private-key",
    "github-app-id",
    "github-app-installation-id",
    "username",
];

pub async fn run(invocation: &Invocation, goal: Goal) -> Result<Exit> {
    let (session, members) = invocation.start().await?;
    let (options, mut runs) = (&invocation.options, Vec::new());
    if goal == Goal::Uninstall && (options.commit.is_proposed() || options.run.only == Some(Only::Git)) {
        return Err(Error::usage("`uninstall` takes neither `--pull-request` nor `--only=git`")
            .hint("remove the folder from Git yourself afterwards"));
    }
    let groups = by_repository(members);
    let has_several = groups.len() > 1;
    for mut members in groups {
        let authorship = authorship::authorship(invocation, &members[0].request)?;
        let access = match goal {
            Goal::Uninstall => access_for_removal(invocation, &session, &mut members[0]).await?,
            _ => Some(access::access(invocation, &session, &mut members, goal).await?),
        };
        let label = has_several.then(|| label_of(&members));
        runs.push(Run { session: &session, goal, access, authorship, label, members });
    }

    let is_json = options.run.output == Some(Output::Json);
    let work = async {
        let runs = stream::iter(runs).enumerate().map(async |(position, run)| (position, run.finish().await));
        let finished: BTreeMap<_, _> = runs.buffer_unordered(invocation.jobs()).collect().await;
        let mut whole = Report::default();
        for (mut report, preview) in finished.into_values() {
            if let Some(plan) = preview.filter(|_| !is_json && report.failure().is_none()) {
                let detail = if invocation.is_verbose() { Detail::Everything } else { Detail::Diffs };
                report::print(&report::plan_text(&plan, detail, Stream::Stdout))?;
            }
            if let Some(error) = report.error.take_if(|_| has_several) {
                for cluster in &mut report.clusters {
                    cluster.error.get_or_insert(error.clone());
                }
            }
            whole.absorb(report);
        }
        Ok::<_, Error>(whole)
    };
    let report = tokio::select! {
        report = work => report?,
        () = interruption() => {
            report::tell("\nInterrupted. Run the same command again to finish.\n");
            return Ok(Exit::Interrupted);
        }
    };

    report::tell(&report::summary(&report, goal));
    if goal == Goal::Bootstrap && invocation.terminal.is_interactive && report.outcome() == Outcome::Changed {
        let mut given = invocation.terminal.answers.borrow().over(&invocation.flags);
        let command = ["bootstrap"].into_iter().chain(given.values("provider")).collect::<Vec<_>>().join(" ");
        given.remove("provider");
        report::tell(&report::repeat_text(&report::command_line(&command, &given)));
    }
    match &report.pull_request {
        _ if is_json => report::print_report(&report)?,
        // A terminal shows the URL already.
        Some(url) if report.outcome() == Outcome::Pending && !console::user_attended() => {
            report::print(&format!("{url}\n"))?
        }
        _ => {}
    }
    Ok(match report.outcome() {
        Outcome::Failed => report.failure().map_or(Exit::Failed, Exit::from),
        Outcome::Pending if !is_on(options.run.dry_run) || is_on(options.run.exit_code) => Exit::Pending,
        _ => Exit::Done,
    })
}

fn by_repository(members: Vec<Member>) -> Vec<Vec<Member>> {
    let mut groups: Vec<Vec<Member>> = Vec::new();
    for member in members {
        let shared = member.request.given.only(&SHARED_OPTIONS);
        match groups.iter_mut().find(|group| group[0].request.given.only(&SHARED_OPTIONS) == shared) {
            Some(group) => group.push(member),
            None => groups.push(vec![member]),
        }
    }
    groups
}

fn label_of(group: &[Member]) -> String {
    let first = group[0].name.clone().unwrap_or_default();
    if group.len() == 1 { first } else { format!("{first} and {} more", group.len() - 1) }
}

/// An uninstall needs the host only to revoke a credential or to delete files.
async fn access_for_removal(
    invocation: &Invocation,
    session: &Session<'_>,
    member: &mut Member,
) -> Result<Option<Access>> {
    let Some(state) = member.state(session).await? else { return Ok(None) };
    let (secret, options) = (state.sync_secret(), &member.request.options);
    // Without a path no title can be matched. An uninstall gets that far only after it has dealt with the host.
    let has_path = secret.exists() || state.sync().path().is_some();
    let Some(address) = Address::recalled(&secret, state.sync().url()).filter(|_| has_path) else { return Ok(None) };
    let kind = kind_in_use(state.sync(), Some(&secret));
    let is_revocable = matches!(kind, None | Some(CredentialKind::Key | CredentialKind::DeployToken))
        && secret.note(Note::KeySupplied).is_none();
    let is_named = options.repository.hostname.is_some() || options.repository.provider.is_some();
    let can_revoke = !Address::is_noted_as_plain(&secret) && (matches!(address, Address::Hosted { .. }) || is_named);
    if options.run.only != Some(Only::Cluster)
        && ((is_revocable && can_revoke) || is_on(options.command.delete_manifests))
    {
        let found = access::access(invocation, session, std::slice::from_mut(member), Goal::Uninstall).await;
        return found.hint("or pass `--only=cluster` to leave the host as it is").map(Some);
    }
    if is_revocable && (secret.exists() || state.follows_git()) {
        session.operator.tell(
            None,
            Event::Warning(&format!("the cluster's credential stays registered at {address}; remove it there")),
        );
    }
    Ok(None)
}
