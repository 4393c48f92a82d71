//! Gets a run's commit in through a pull request, without ever overwriting a commit of someone else's.

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::engine::observe::{Recipe, Repository};
use crate::engine::planned::PlannedCluster;
use crate::engine::requested::RequestedRepository;
use crate::engine::session::Session;
use crate::engine::setup::Authorship;
use crate::error::{Error, Result};
use crate::files::{Edited, Edits, Files};
use crate::git::{Pushed, Snapshot};
use crate::host::{Host, Login};
use crate::manifests::FluxFolder;
use crate::plan::{Goal, PullRequestPlan, RepositoryPlan};
use crate::report::pull_request_text;
use crate::state::PullRequest;
use crate::text::text;
use crate::values::{Branch, CommitId};

/// The pauses between looks at an open request, in seconds. The last one repeats.
const MERGE_CHECKS: [u64; 4] = [1, 2, 3, 5];
/// This line marks a commit of Bowline's that has other people's commits below it.
const FOLLOWS: &str = "Bowline-Follows: ";

/// The commit for a pull request's branch.
pub struct ProposedCommit {
    request: PullRequestPlan,
    /// What it goes on top of: the base branch, or the request's own branch if others have committed there.
    parent: Snapshot,
    edits: Edits,
    /// An earlier commit of Bowline's own that this one replaces.
    replaces: Option<CommitId>,
    follows_others: bool,
}

/// Works out the pull request for the clusters of one run.
pub struct Proposer<'a> {
    pub session: &'a Session,
    pub repository: &'a Repository,
    pub requested: &'a RequestedRepository,
    pub clusters: &'a [PlannedCluster],
    pub plan: RepositoryPlan<'a>,
}

fn host_of(repository: &Repository) -> Result<&Arc<dyn Host>> {
    repository.host.as_ref().ok_or_else(|| {
        Error::usage(text!("{PullRequest} needs a host's API"; PullRequest))
            .hint(text!("use `bootstrap github`, `gitlab`, `gitea` or `bitbucket-server`, or push to another {Branch}"; Branch))
    })
}

impl Proposer<'_> {
    fn folders(&self) -> impl Iterator<Item = &FluxFolder> {
        self.clusters.iter().filter_map(|cluster| cluster.recipe.as_ref().map(Recipe::folder))
    }

    fn is_removal(&self) -> bool {
        self.requested.goal == Goal::Uninstall
    }

    /// The name of the request's branch. It ends in a hash unless the plain name can stand for no other folder and no
    /// other base branch.
    fn head_name(&self) -> String {
        let (folders, base): (Vec<_>, _) = (self.folders().collect(), &self.repository.state.branch);
        let readable = match folders[..] {
            [only] => {
                let is_unfit = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.';
                let name = format!("bowline/{}", only.cluster.cluster_name().replace(is_unfit, "-"));
                if name.parse::<Branch>().is_ok() { name } else { name.replace('.', "-") }
            }
            _ => "bowline/fleet".to_owned(),
        };
        let mut paths: Vec<String> = folders.iter().map(|folder| folder.path()).collect();
        paths.sort();
        let is_usual = paths == [format!("clusters/{}/flux-system", &readable["bowline/".len()..])]
            && *base == self.repository.default_branch()
            && !self.is_removal();
        let hash = hex::encode(&Sha256::digest(format!("{base} {} {paths:?}", self.is_removal()))[..4]);
        if is_usual { readable } else { format!("{readable}-{hash}") }
    }

    /// The branch to propose from, and its open request if an earlier run made one.
    async fn find_request(&self) -> Result<(String, Option<PullRequest>)> {
        let (host, base) = (host_of(self.repository)?, &self.repository.state.branch);
        let head = self.head_name();
        let names = self
            .repository
            .refs
            .heads
            .keys()
            .filter(|name| **name == head || name.starts_with(&format!("{head}-after-")));
        for name in names {
            if let Some(open) = host.pull_request(name, base).await? {
                return Ok((name.clone(), Some(open)));
            }
        }
        Ok((head, None))
    }

    /// The URL of an earlier run's request that is still open, although there is nothing left to propose.
    pub async fn needless_request(&self) -> Result<Option<String>> {
        let has_branch = self.repository.refs.heads.keys().any(|name| name.starts_with("bowline/"));
        Ok(if has_branch { self.find_request().await?.1.map(|open| open.url) } else { None })
    }

    pub async fn plan(&self) -> Result<(PullRequestPlan, ProposedCommit)> {
        let (repository, base) = (self.repository, &self.repository.state.branch);
        host_of(repository)?;
        if repository.state.tip.is_none() {
            return Err(Error::refused(format!("there is no branch {base} yet for a pull request to go into")).hint(
                text!("run once without {PullRequest}, or create the project and the branch first"; PullRequest),
            ));
        }
        let (mut head, open) = self.find_request().await?;
        let mut proposed = repository.files_of(&head).await?;
        // A branch whose request was closed is left to those who committed to it.
        while let Some(tip) = proposed.commit().filter(|_| open.is_none() && !self.is_own(&proposed, None)) {
            head = format!("{}-after-{tip:.7}", self.head_name());
            proposed = repository.files_of(&head).await?;
        }
        let follows_others = proposed.commit().is_some() && !self.is_own(&proposed, open.as_ref());
        let edits = if follows_others { self.edits_on(&proposed).await? } else { self.plan.edits() };
        let is_current =
            if follows_others { edits.is_empty() } else { open.is_some() && self.holds(&proposed, &edits)? };
        let (replaces, parent) =
            if follows_others { (None, proposed) } else { (proposed.commit(), repository.files.clone()) };
        let defers_clusters = self.plan.clusters.iter().any(|cluster| cluster.awaits_merge);
        let request = PullRequestPlan { head, is_current, open, defers_clusters };
        Ok((request.clone(), ProposedCommit { request, parent, edits, replaces, follows_others }))
    }

    /// Whether the branch holds nothing but one commit that Bowline made and nobody has amended.
    fn is_own(&self, proposed: &Snapshot, open: Option<&PullRequest>) -> bool {
        let Some(tip) = proposed.describe() else { return false };
        let subject = tip.message.lines().next().unwrap_or_default();
        let is_our_subject = open.is_some_and(|open| open.title == subject)
            || self.requested.authorship.commit(&self.plan.commit_message()).message.lines().next() == Some(subject)
            || (subject.contains("Flux") && self.folders().any(|folder| subject.contains(folder.cluster.as_str())));
        tip.author_name == self.requested.authorship.name
            && tip.is_untouched
            && is_our_subject
            && !tip.message.contains(FOLLOWS)
    }

    /// Whether the branch already has these edits. Commits elsewhere in the base branch are no reason to push again.
    fn holds(&self, proposed: &Snapshot, edits: &Edits) -> Result<bool> {
        let (wanted, mut paths) =
            (Edited { base: &self.repository.files, edits }, Vec::from_iter(edits.keys().cloned()));
        for folder in self.folders() {
            paths.extend([wanted.walk(&folder.path())?, proposed.walk(&folder.path())?].concat());
        }
        paths.iter().try_fold(true, |is_same, path| Ok(is_same && wanted.read(path)? == proposed.read(path)?))
    }

    /// The edits that make the request's branch right, and keep what reviewers have added to it.
    async fn edits_on(&self, proposed: &Snapshot) -> Result<Edits> {
        let mut edits = Edits::new();
        for PlannedCluster { requested, plan, recipe, .. } in self.clusters {
            let Some(recipe) = recipe else { continue };
            edits
                .extend(recipe.edits_on(self.session, requested, plan, &self.repository.state.branch, proposed).await?);
        }
        Ok(edits)
    }
}

impl ProposedCommit {
    /// The title of the step that delivers it.
    pub fn title(&self) -> &'static str {
        if self.request.is_current && self.request.open.is_some() {
            "Finding the open request"
        } else {
            "Proposing the commit"
        }
    }

    /// Returns the request's URL, or `None` if someone else has pushed to its branch since it was read.
    pub async fn deliver(
        &self,
        repository: &Repository,
        plan: &RepositoryPlan<'_>,
        authorship: &Authorship,
    ) -> Result<Option<String>> {
        let request = &self.request;
        if let Some(open) = request.open.as_ref().filter(|_| request.is_current) {
            return Ok(Some(open.url.clone()));
        }
        let mut commit = authorship.commit(&plan.commit_message());
        if let Some(tip) = self.parent.commit().filter(|_| self.follows_others) {
            commit.message += &format!("\n{FOLLOWS}{tip}\n");
        }
        if let Pushed::LostRace =
            repository.git.push(&self.parent, &self.edits, &commit, &request.head, self.replaces).await?
        {
            return Ok(None);
        }
        let warnings: Vec<String> = plan
            .clusters
            .iter()
            .flat_map(|cluster| cluster.warnings.iter().chain(&cluster.unchecked))
            .map(ToString::to_string)
            .collect();
        let next_step = if request.defers_clusters {
            "After the merge, run the same command again to finish."
        } else {
            "Merge this once the uninstall has finished."
        };
        let body = pull_request_text(&plan.summary(plan.changes_after_merge()), &warnings, next_step);
        let (host, title) = (host_of(repository)?, commit.message.lines().next().unwrap_or_default());
        Ok(Some(match &request.open {
            Some(open) => host.update_pull_request(open.number, title, &body).await.map(|()| open.url.clone())?,
            None => host.open_pull_request(&request.head, &plan.project.branch, title, &body).await?.url,
        }))
    }
}

/// Waits until the request is no longer open. Returns false if `--timeout` comes first.
pub async fn await_merge(repository: &Repository, head: &str) -> Result<bool> {
    let pauses = MERGE_CHECKS
        .into_iter()
        .chain(std::iter::repeat(MERGE_CHECKS[MERGE_CHECKS.len() - 1]))
        .map(Duration::from_secs);
    let (base, mut host) = (&repository.state.branch, host_of(repository)?.clone());
    for pause in pauses.take_while(|pause| *pause < repository.http.deadline().left()) {
        tokio::time::sleep(pause).await;
        let mut open = host.pull_request(head, base).await;
        // An App's token lasts an hour, and a review may take longer.
        if open.is_err() && matches!(repository.access.login, Some(Login::App(_))) {
            host = repository.access.connect(&repository.http, None).await?.unwrap_or(host);
            open = host.pull_request(head, base).await;
        }
        if open?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}
