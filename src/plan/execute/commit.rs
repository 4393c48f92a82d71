//! Gets a run's one commit in: by a push, or through a pull request.

use std::sync::Arc;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::files::{Edited, Edits, Files};
use crate::git::Pushed;
use crate::host::{Host, Login};
use crate::manifests::FluxFolder;
use crate::plan::observe::Repository;
use crate::plan::stages::{Plan, Proposal};
use crate::plan::{Authorship, Session};
use crate::report;
use crate::values::Branch;

const MERGE_CHECKS: [u64; 4] = [1, 2, 3, 5];

impl Plan {
    pub fn edits(&self) -> Edits {
        self.clusters.iter().flat_map(|cluster| cluster.edits.clone()).collect()
    }

    pub fn has_edits(&self) -> bool {
        self.clusters.iter().any(|cluster| !cluster.edits.is_empty())
    }

    fn message(&self) -> String {
        let subjects: Vec<&str> =
            self.clusters.iter().filter(|cluster| !cluster.edits.is_empty()).map(|cluster| &*cluster.subject).collect();
        match subjects[..] {
            [only] => only.to_owned(),
            _ => format!("Update Flux for {} clusters\n\n{}", subjects.len(), subjects.join("\n")),
        }
    }
}

fn host_of(repository: &Repository) -> Result<&Arc<dyn Host>> {
    repository.host.as_ref().ok_or_else(|| {
        Error::usage("`--pull-request` needs a host's API")
            .hint("use `bootstrap github`, `gitlab` or `gitea`, or push to another `--branch`")
    })
}

fn head_for(folders: &[&FluxFolder]) -> String {
    match folders {
        [only] => {
            let is_unfit = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.';
            let readable = format!("bowline/{}", only.cluster.cluster_name().replace(is_unfit, "-"));
            if readable.parse::<Branch>().is_ok() { readable } else { readable.replace('.', "-") }
        }
        _ => "bowline/fleet".to_owned(),
    }
}

/// The URL of an earlier run's request that is still open, although there is nothing left to propose.
pub async fn needless_request(repository: &Repository, folders: &[&FluxFolder]) -> Result<Option<String>> {
    let head = head_for(folders);
    if !repository.refs.heads.contains_key(&head) {
        return Ok(None);
    }
    Ok(host_of(repository)?.pull_request(&head, &repository.state.branch).await?.map(|open| open.url))
}

/// Looks at the branch and the request that an earlier run may have left.
pub async fn observe_proposal(repository: &Repository, folders: &[&FluxFolder], edits: &Edits) -> Result<Proposal> {
    let (host, base) = (host_of(repository)?, &repository.state.branch);
    if repository.state.tip.is_none() {
        return Err(Error::new(format!("there is no branch {base} yet for a pull request to go into"))
            .hint("run once without `--pull-request`, or create the project and the branch first"));
    }
    let head = head_for(folders);
    let (proposed, open) =
        tokio::try_join!(repository.remote.fetch(&repository.refs, &head), host.pull_request(&head, base))?;
    // Commits elsewhere in the base branch are no reason to push again.
    let wanted = Edited { base: &repository.files, edits };
    let mut is_current = proposed.commit().is_some() && open.is_some();
    for folder in folders {
        let paths = wanted.walk(&folder.path())?;
        is_current &= paths == proposed.walk(&folder.path())?;
        for path in &paths {
            is_current &= wanted.read(path)? == proposed.read(path)?;
        }
    }
    Ok(Proposal { head, is_current, open })
}

pub enum Delivered {
    Pushed(Pushed),
    /// The pull request's URL.
    Proposed(String),
}

pub async fn deliver(repository: &Repository, plan: &Plan, authorship: &Authorship) -> Result<Delivered> {
    let (commit, edits) = (authorship.commit(&plan.message()), plan.edits());
    let push =
        async |branch: &str, force| repository.remote.push(&repository.files, &edits, &commit, branch, force).await;
    let Some(Proposal { head, is_current, open }) = &plan.proposal else {
        return push(&plan.branch, false).await.map(Delivered::Pushed);
    };
    if let Some(open) = open.as_ref().filter(|_| *is_current) {
        return Ok(Delivered::Proposed(open.url.clone()));
    }
    if let Pushed::LostRace = push(head, true).await? {
        return Ok(Delivered::Pushed(Pushed::LostRace));
    }
    let (host, title, body) =
        (host_of(repository)?, commit.message.lines().next().unwrap_or_default(), report::proposal_text(plan));
    Ok(Delivered::Proposed(match open {
        Some(open) => host.update_pull_request(open.number, title, &body).await.map(|()| open.url.clone())?,
        None => host.open_pull_request(head, &plan.branch, title, &body).await?.url,
    }))
}

/// Waits until the request is no longer open. Returns false if `--timeout` comes first.
pub async fn await_merge(session: &Session<'_>, repository: &Repository, head: &str) -> Result<bool> {
    let pauses = MERGE_CHECKS
        .into_iter()
        .chain(std::iter::repeat(MERGE_CHECKS[MERGE_CHECKS.len() - 1]))
        .map(Duration::from_secs);
    let (base, mut host) = (&repository.state.branch, host_of(repository)?.clone());
    for pause in pauses.take_while(|pause| *pause < session.deadline().left()) {
        tokio::time::sleep(pause).await;
        let mut open = host.pull_request(head, base).await;
        // An App's token lasts an hour, and a review may take longer.
        if open.is_err() && matches!(repository.access.login, Some(Login::App(_))) {
            host = repository.access.connect(&session.http, None).await?.unwrap_or(host);
            open = host.pull_request(head, base).await;
        }
        if open?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}
