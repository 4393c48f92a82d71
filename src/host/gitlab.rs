//! GitLab: gitlab.com and self-managed, with subgroups and below a URL prefix.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use gitlab::api::common::{AccessLevel, NameOrId, VisibilityLevel};
use gitlab::api::projects::merge_requests::{CreateMergeRequest, EditMergeRequest, MergeRequestState, MergeRequests};
use gitlab::api::projects::{self, deploy_keys, protected_branches};
use gitlab::api::{Endpoint, groups, namespaces};
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::api::{Advice, Api};
use super::gitlab_client::{Client, DeployTokens, HookEvents, TokenAction};
use super::gitlab_records::{
    GroupRecord, HookRecord, KeyRecord, MergeRequestRecord, NamespaceRecord, NewToken, ProjectRecord, TokenRecord,
    blocks_key,
};
use super::paging::PAGE_SIZE;
use super::{Host, writes};
use crate::credentials::PublicKey;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::Auth;
use crate::net::{Deadline, Failure, Http, Kind};
use crate::state::{DeployKey, DeployToken, Hook, Owner, Project, PullRequest, TeamState};
use crate::text::text;
use crate::values::{Hostname, ProjectPath, TeamAccess, Visibility};

const ADVICE: Advice = Advice {
    rejected: "set `GITLAB_TOKEN` to a personal, group or project access token for this host that has not expired; \
        a CI job token will not do",
    forbidden: "the token needs the `api` scope, and its user the Maintainer role",
};
const INCOMPLETE: &str = "cannot make the request";
const LONGEST_PUSH_LAG: Duration = Duration::from_secs(90);
/// flux's names for permissions, with GitLab's roles.
const LEVELS: [(&str, AccessLevel); 5] = [
    ("pull", AccessLevel::Guest),
    ("triage", AccessLevel::Reporter),
    ("push", AccessLevel::Developer),
    ("maintain", AccessLevel::Maintainer),
    ("admin", AccessLevel::Owner),
];

#[derive(Clone)]
pub struct GitLab {
    client: Client,
    path: ProjectPath,
    /// Used once it is known, because a renamed project takes writes only by number.
    id: Arc<OnceLock<u64>>,
}

impl GitLab {
    pub fn new(http: &Http, hostname: &Hostname, path: &ProjectPath, token: &SecretString) -> Result<Self> {
        let api = Api::new(http, hostname, format!("{}/api/v4", hostname.root()), token, ADVICE)?;
        Ok(Self { client: Client::new(api), path: path.clone(), id: Arc::default() })
    }

    fn api(&self) -> &Api {
        &self.client.api
    }

    fn reference(&self) -> NameOrId<'static> {
        self.id.get().map_or_else(|| self.path.to_string().into(), |id| (*id).into())
    }

    async fn find<T: DeserializeOwned>(&self, step: &str, endpoint: impl Endpoint + Sync) -> Result<Option<T>> {
        self.api().find(step, || self.client.call(&endpoint)).await
    }

    async fn change(&self, step: &str, endpoint: impl Endpoint + Sync) -> Result<()> {
        self.api().repeat(step, || self.client.call::<IgnoredAny>(&endpoint)).await.map(drop)
    }

    async fn list<T: DeserializeOwned + Send>(&self, step: &str, endpoint: impl Endpoint + Sync) -> Result<Vec<T>> {
        let items = self.api().list(step, |position| self.client.page(&endpoint, position.number, PAGE_SIZE)).await?;
        let is_of_a_deleted_project = self.client.was_redirected() && self.record().await?.is_none();
        Ok(if is_of_a_deleted_project { Vec::new() } else { items.unwrap_or_default() })
    }

    async fn record(&self) -> Result<Option<ProjectRecord>> {
        let endpoint = projects::Project::builder().project(self.reference()).build().context(INCOMPLETE)?;
        let record = self.find::<ProjectRecord>("reading the project", endpoint).await?;
        Ok(record.filter(|record| !record.has_vacated(&self.path)).inspect(|record| self.remember(record)))
    }

    fn remember(&self, record: &ProjectRecord) {
        self.id.get_or_init(|| record.id);
    }

    async fn group(&self, path: &str) -> Result<Option<GroupRecord>> {
        let endpoint = groups::Group::builder().group(path).build().context(INCOMPLETE)?;
        self.find(&format!("reading the group `{path}`"), endpoint).await
    }

    async fn team(&self, path: &str) -> Result<GroupRecord> {
        self.group(path).await?.ok_or_else(|| {
            Error::new(format!("there is no group `{path}` that this token can see"))
                .with_kind(ErrorKind::NotFound)
                .hint(text!("{Team} takes a group's full path, such as `acme/sre`"; Team))
        })
    }

    async fn shared_level(&self, team: &str) -> Result<Option<u64>> {
        let mut shares = self.record().await?.into_iter().flat_map(|record| record.shared_with_groups);
        Ok(shares.find(|share| share.group_full_path.eq_ignore_ascii_case(team)).map(|share| share.group_access_level))
    }

    async fn share(&self, team: &str, group_id: u64, level: AccessLevel) -> Result<()> {
        let mut endpoint = projects::ShareProject::builder();
        let endpoint =
            endpoint.project(self.reference()).group_id(group_id).group_access(level).build().context(INCOMPLETE)?;
        let look = || async { Ok((self.shared_level(team).await? == Some(level.as_u64())).then_some(IgnoredAny)) };
        self.api().once(&format!("giving `{team}` access"), || self.client.call(&endpoint), look).await?;
        Ok(())
    }

    fn tokens<'a>(&self, action: TokenAction<'a>) -> DeployTokens<'a> {
        DeployTokens { project: self.reference(), action }
    }
}

#[async_trait]
impl Host for GitLab {
    fn until(&self, deadline: Deadline) -> Arc<dyn Host> {
        Arc::new(Self { client: self.client.until(deadline), ..self.clone() })
    }

    fn git_auth(&self) -> Auth {
        self.api().git_auth("oauth2")
    }

    async fn project(&self) -> Result<Option<Project>> {
        self.record().await?.map(ProjectRecord::describe).transpose()
    }

    async fn owner(&self) -> Result<Owner> {
        let name = self.path.owner.as_str();
        let endpoint = namespaces::Namespace::builder().namespace(name).build().context(INCOMPLETE)?;
        if let Some(namespace) = self.find::<NamespaceRecord>("reading the owner", endpoint).await? {
            return Ok(Owner { id: namespace.id, is_user: namespace.kind == "user" });
        }
        Err(self.api().no_such_owner(name))
    }

    async fn check_new_project(&self, owner: &Owner, visibility: Visibility) -> Result<()> {
        // GitLab would lower the visibility to the group's without a word.
        if visibility != Visibility::Private
            && !owner.is_user
            && let Some(GroupRecord { visibility: Some(most), .. }) = self.group(&self.path.owner).await?
            && visibility > most
        {
            return Err(Error::new(format!(
                "a project in the {most} group `{}` cannot be {visibility}",
                self.path.owner
            ))
            .hint(text!("use {Visibility}, or open up the group"; Visibility = most)));
        }
        Ok(())
    }

    async fn create_project(&self, owner: &Owner, visibility: Visibility, _: &str) -> Result<Project> {
        let name = self.path.name.as_str();
        let mut endpoint = projects::CreateProject::builder();
        endpoint.name(name).path(name).namespace_id(owner.id).visibility(visibility_level(visibility));
        let endpoint = endpoint.build().context(INCOMPLETE)?;
        let request = || async {
            let record = self.client.call(&endpoint).await.inspect(|record| self.remember(record))?;
            Ok(record.describe()?)
        };
        writes::create_project(self, self.api(), &self.path, visibility, request).await
    }

    async fn update_project(&self, visibility: Option<Visibility>, default_branch: Option<&str>) -> Result<()> {
        let mut endpoint = projects::EditProject::builder();
        if let Some(visibility) = visibility {
            endpoint.visibility(visibility_level(visibility));
        }
        if let Some(branch) = default_branch {
            endpoint.default_branch(branch);
        }
        let endpoint = endpoint.project(self.reference()).build().context(INCOMPLETE)?;
        let began = Instant::now();
        let request = || async {
            self.client.call::<IgnoredAny>(&endpoint).await.map_err(|failure| while_branch_is_new(failure, began))
        };
        self.api().repeat("changing the project's settings", request).await.map(drop)
    }

    async fn deploy_keys(&self) -> Result<Vec<DeployKey>> {
        let endpoint = deploy_keys::DeployKeys::builder().project(self.reference()).build().context(INCOMPLETE)?;
        Ok(self.list("listing deploy keys", endpoint).await?.into_iter().filter_map(KeyRecord::describe).collect())
    }

    async fn add_deploy_key(&self, title: &str, key: &PublicKey, is_writable: bool) -> Result<()> {
        let mut endpoint = deploy_keys::CreateDeployKey::builder();
        endpoint.project(self.reference()).title(title).key(key.to_string()).can_push(is_writable);
        let endpoint = endpoint.build().context(INCOMPLETE)?;
        let request = || async { Ok(self.client.call::<KeyRecord>(&endpoint).await?.can_push) };
        writes::add_deploy_key(self, self.api(), key, is_writable, request).await
    }

    async fn set_key_permission(&self, key: &DeployKey, is_writable: bool) -> Result<()> {
        let mut endpoint = deploy_keys::EditDeployKey::builder();
        endpoint.project(self.reference()).deploy_key(key.id).can_push(is_writable);
        self.change("changing the deploy key's permission", endpoint.build().context(INCOMPLETE)?).await
    }

    async fn delete_deploy_key(&self, id: u64) -> Result<()> {
        let endpoint = deploy_keys::DeleteDeployKey::builder().project(self.reference()).deploy_key(id).build();
        self.find::<IgnoredAny>("deleting a deploy key", endpoint.context(INCOMPLETE)?).await.map(drop)
    }

    async fn blocks_key_push(&self, branch: &str, key_id: Option<u64>) -> Result<bool> {
        let endpoint = protected_branches::ProtectedBranches::builder().project(self.reference()).build();
        Ok(blocks_key(&self.list("listing protected branches", endpoint.context(INCOMPLETE)?).await?, branch, key_id))
    }

    async fn deploy_tokens(&self) -> Result<Vec<DeployToken>> {
        let tokens: Vec<TokenRecord> = self.list("listing deploy tokens", self.tokens(TokenAction::List)).await?;
        Ok(tokens.into_iter().filter(|token| !token.revoked).map(DeployToken::from).collect())
    }

    async fn add_deploy_token(&self, name: &str) -> Result<(DeployToken, SecretString)> {
        let earlier = self.deploy_tokens().await?;
        let request = || self.client.call::<NewToken>(self.tokens(TokenAction::Create { name }));
        let revoke_lost = || async {
            for token in self.deploy_tokens().await? {
                if token.name == name && !earlier.contains(&token) {
                    self.delete_deploy_token(token.id).await?;
                }
            }
            Ok(None)
        };
        let new = self.api().once("making a deploy token", request, revoke_lost).await?;
        Ok((new.record.into(), new.token.into()))
    }

    async fn delete_deploy_token(&self, id: u64) -> Result<()> {
        self.find::<IgnoredAny>("revoking a deploy token", self.tokens(TokenAction::Delete { id })).await.map(drop)
    }

    async fn hooks(&self) -> Result<Vec<Hook>> {
        let endpoint = projects::hooks::Hooks::builder().project(self.reference()).build().context(INCOMPLETE)?;
        Ok(self.list::<HookRecord>("listing webhooks", endpoint).await?.into_iter().map(Hook::from).collect())
    }

    /// A self-managed server never pauses a project's hook unless it is set up to, so its list shows no failure.
    /// Servers before 17.3 have no list of deliveries.
    async fn delivery_failure(&self, hook: &Hook) -> Result<Option<String>> {
        let endpoint = HookEvents { project: self.reference(), hook: hook.id };
        let page = self.api().find("reading the webhook's deliveries", || self.client.page(&endpoint, 1, 1)).await?;
        let status = page.and_then(|page| Some(page.items.first()?["response_status"].as_str()?.to_owned()));
        Ok(hook.failure.clone().or(match status.as_deref() {
            Some("internal error") => Some("GitLab got no answer".to_owned()),
            Some(code) if !code.starts_with('2') => Some(format!("the answer was {}", code.escape_debug())),
            _ => None,
        }))
    }

    async fn add_hook(&self, url: &SecretString, token: &SecretString) -> Result<()> {
        let mut endpoint = projects::hooks::CreateHook::builder();
        endpoint.project(self.reference()).url(url.expose_secret()).token(token.expose_secret());
        let endpoint = endpoint
            .push_events(true)
            .tag_push_events(true)
            .enable_ssl_verification(true)
            .build()
            .context(INCOMPLETE)?;
        writes::add_hook(self, self.api(), url, || self.client.call(&endpoint)).await
    }

    async fn delete_hook(&self, id: u64) -> Result<()> {
        let endpoint = projects::hooks::DeleteHook::builder().project(self.reference()).hook_id(id).build();
        self.find::<IgnoredAny>("deleting a webhook", endpoint.context(INCOMPLETE)?).await.map(drop)
    }

    async fn team_state(&self, wanted: &TeamAccess) -> Result<TeamState> {
        let level = access_level(&wanted.permission)?.as_u64();
        if format!("{}/", self.path.owner.to_lowercase()).starts_with(&format!("{}/", wanted.team.to_lowercase())) {
            return Err(Error::usage(format!(
                "`{}` holds the project, so GitLab cannot share the project with it",
                wanted.team
            ))
            .hint(text!("leave it out of {Team}; its members have access already"; Team)));
        }
        match self.shared_level(&wanted.team).await? {
            Some(shared) => Ok(TeamState::with_access(shared == level)),
            None => self.team(&wanted.team).await.map(|_| TeamState::NoAccess),
        }
    }

    async fn grant_team_access(&self, access: &TeamAccess) -> Result<()> {
        let (team, level) = (&access.team, access_level(&access.permission)?);
        let (group, old_level) = tokio::try_join!(self.team(team), self.shared_level(team))?;
        // A share cannot be edited, so it is removed and made again.
        let old_level = LEVELS
            .into_iter()
            .map(|(_, known)| known)
            .find(|known| Some(known.as_u64()) == old_level && *known != level);
        if old_level.is_some() {
            let endpoint = projects::UnshareProject::builder().project(self.reference()).group_id(group.id).build();
            self.find::<IgnoredAny>(&format!("changing the access of `{team}`"), endpoint.context(INCOMPLETE)?).await?;
        }
        let shared = self.share(team, group.id, level).await;
        if let Some(old_level) = old_level.filter(|_| shared.is_err()) {
            let restored = self.share(team, group.id, old_level).await;
            return shared
                .map_err(|error| error.details(restored.err().map(|_| format!("`{team}` is left without access"))));
        }
        shared
    }

    async fn pull_request(&self, head: &str, base: &str) -> Result<Option<PullRequest>> {
        let mut endpoint = MergeRequests::builder();
        endpoint.project(self.reference()).state(MergeRequestState::Opened).source_branch(head).target_branch(base);
        let open: Vec<MergeRequestRecord> =
            self.list("listing merge requests", endpoint.build().context(INCOMPLETE)?).await?;
        Ok(open.into_iter().find(|request| !request.is_from_a_fork()).map(PullRequest::from))
    }

    async fn open_pull_request(&self, head: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let mut endpoint = CreateMergeRequest::builder();
        endpoint.project(self.reference()).source_branch(head).target_branch(base).remove_source_branch(true);
        let endpoint = endpoint.title(title).description(body).build().context(INCOMPLETE)?;
        let began = Instant::now();
        let request = || async {
            let record = self.client.call::<MergeRequestRecord>(&endpoint).await;
            record.map(PullRequest::from).map_err(|failure| while_branch_is_new(failure, began))
        };
        writes::open_pull_request(self, self.api(), head, base, request).await
    }

    async fn update_pull_request(&self, number: u64, title: &str, body: &str) -> Result<()> {
        let mut endpoint = EditMergeRequest::builder();
        endpoint.project(self.reference()).merge_request(number).title(title).description(body);
        self.change("updating the merge request", endpoint.build().context(INCOMPLETE)?).await
    }
}

fn visibility_level(visibility: Visibility) -> VisibilityLevel {
    match visibility {
        Visibility::Private => VisibilityLevel::Private,
        Visibility::Internal => VisibilityLevel::Internal,
        Visibility::Public => VisibilityLevel::Public,
    }
}

fn access_level(permission: &str) -> Result<AccessLevel> {
    LEVELS.into_iter().find(|(name, _)| *name == permission).map(|(_, level)| level).ok_or_else(|| {
        Error::usage(format!("GitLab has no team permission `{}`", permission.escape_debug()))
            .hint(text!("{Team} takes pull, triage, push, maintain or admin after the colon"; Team))
    })
}

/// GitLab processes a push in the background, and until then says that the branch does not exist.
fn while_branch_is_new(failure: Failure, since: Instant) -> Failure {
    if failure.kind == Kind::Rejected && failure.mentions(&["does not exist"]) && since.elapsed() < LONGEST_PUSH_LAG {
        Failure { kind: Kind::Throttled(Duration::from_millis(500)), ..failure }
    } else {
        failure
    }
}
