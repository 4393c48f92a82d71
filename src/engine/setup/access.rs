//! Joins a repository's address with the user's way into it.

use std::sync::Arc;

use futures::future::{join_all, select_ok};
use secrecy::SecretString;

use super::address::Finder;
use super::login;
use super::ssh_config::SshRoute;
use crate::credentials::secret::{Annotation, CredentialKind};
use crate::engine::Event;
use crate::engine::requested::RequestedCluster;
use crate::engine::session::Session;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::Auth;
use crate::host::{self, Host, Login};
use crate::net::Http;
use crate::settings::{Command, Only, OptionId, chosen, is_on};
use crate::state::{Address, ClusterState, link};
use crate::text::text;
use crate::values::{Hostname, ProjectPath, Provider, RepositoryUrl, Scheme};

/// A repository, and how Bowline itself logs in to it.
#[derive(Clone)]
pub struct Access {
    pub address: Address,
    /// For a host's API, which then also supplies the login for Git.
    pub login: Option<Login>,
    /// For a plain Git server.
    pub git_auth: Auth,
    /// Where Bowline itself fetches and pushes, which `~/.ssh/config` may have changed.
    pub git_url: RepositoryUrl,
    /// The token or password that the cluster may be given. A login borrowed from `gh`, `glab` or Git is not.
    pub storable_token: Option<SecretString>,
}

impl Access {
    /// Logs in to the host's API, if there is one, for this project or for `other` on the same host.
    pub async fn connect(&self, http: &Http, other: Option<&ProjectPath>) -> Result<Option<Arc<dyn Host>>> {
        let (Address::Hosted { provider, hostname, project }, Some(login)) = (&self.address, &self.login) else {
            return Ok(None);
        };
        host::connect(http, *provider, hostname, other.unwrap_or(project), login).await.map(Some)
    }
}

/// Finds the repository that these clusters share, from the options or else from the clusters, and the login for it.
pub async fn access(session: &Session, clusters: &mut [RequestedCluster], command: Command) -> Result<Access> {
    let (first, options) = (&clusters[0], &clusters[0].request.options.repository);
    // The table takes the URL as plain text, so that no refusal can repeat a password in it.
    let url = options.url.as_deref().filter(|url| !url.is_empty()).map(str::parse::<RepositoryUrl>);
    let typed = url.transpose().context(text!("invalid {Url}"; Url))?;
    let route = match &typed {
        Some(typed) => Some(SshRoute::of(session, typed, options.url.as_deref().unwrap_or_default()).await),
        None => None,
    };
    let url = match route.as_ref().zip(typed) {
        Some((route, typed)) => Some(route.public_url(typed).await),
        None => None,
    };
    let is_complete = url.is_some()
        || (chosen(&options.hostname).is_some() && options.owner.is_some() && options.repository.is_some());
    let state = match &first.name {
        _ if is_complete && options.provider.is_some() => None,
        None => first.state(session).await?,
        // In a fleet whichever cluster answers first will do. One that is down fails later, alone.
        Some(_) => select_ok(clusters.iter().map(|cluster| Box::pin(cluster.state_in_turn(session))))
            .await
            .ok()
            .and_then(|found| found.0),
    };
    let recalled = state.and_then(|state| Address::recalled(&state.sync_secret(), state.sync().url()));
    let is_known_plain = state.is_some_and(|state| Address::is_recorded_as_plain(&state.sync_secret()));
    if recalled.is_none()
        && command != Command::Bootstrap
        && !session.is_fleet
        && first.request.options.run.only != Some(Only::Git)
    {
        first.state(session).await?.and_then(|state| state.sync().url()).ok_or_else(syncs_nothing)?;
    }

    let may_ask = !matches!(command, Command::Status | Command::Config);
    let finder = Finder { session, options: &first.request.options, url, recalled, may_ask };
    let provider = finder.provider(is_known_plain)?;
    if provider == Provider::Git {
        let url = finder.plain_url()?;
        let route = match route {
            Some(route) => route,
            None => SshRoute::of(session, &url, "").await,
        };
        return plain_access(session, first, url, route, command).await;
    }
    let access = hosted_access(&finder, first, provider).await?;
    if let Some(pasted) = finder.url.filter(RepositoryUrl::is_ssh) {
        let requests = clusters.iter_mut().map(|cluster| &mut cluster.request);
        for request in requests.filter(|request| chosen(&request.options.repository.ssh_hostname).is_none()) {
            request.settings.put(OptionId::SshHostname, &pasted.endpoint);
            request.options = request.settings.options()?;
        }
    }
    Ok(access)
}

pub fn syncs_nothing() -> Error {
    Error::new("the cluster syncs no repository")
        .with_kind(ErrorKind::NotFound)
        .hint(text!("check {Context} and {Namespace}, or run `bowline bootstrap`"; Context, Namespace))
}

async fn hosted_access(finder: &Finder<'_>, cluster: &RequestedCluster, provider: Provider) -> Result<Access> {
    let (session, hostname) = (finder.session, finder.hostname(provider)?);
    let owner_key = if provider == Provider::BitbucketServer {
        bitbucket_owner(finder, &cluster.http, &hostname).await?
    } else {
        None
    };
    loop {
        let address = Address::Hosted {
            provider,
            hostname: hostname.clone(),
            project: finder.project(provider, &hostname, owner_key.clone())?,
        };
        let (login, storable_token) = match &cluster.request.inputs.github_app {
            Some(app) if provider == Provider::Github => (Login::App(app.clone()), None),
            _ => {
                let token = login::token(session, provider, &hostname, finder.may_ask)?;
                (Login::Token(token.value.clone()), token.may_be_stored.then_some(token.value))
            }
        };
        let access = Access {
            git_url: address.git_url(),
            address,
            login: Some(login),
            git_auth: Auth::Anonymous,
            storable_token,
        };
        let was_typed = session.dialogue.answers().has(OptionId::Owner);
        match if was_typed { check_owner(&access, &cluster.http).await } else { Ok(()) } {
            Err(error) if error.kind == ErrorKind::NotFound => {
                session.dialogue.frontend.show(None, Event::Warning(&error.message));
                session.dialogue.answers().remove(OptionId::Owner);
            }
            checked => return checked.map(|()| access),
        }
    }
}

async fn bitbucket_owner(finder: &Finder<'_>, http: &Http, hostname: &Hostname) -> Result<Option<String>> {
    let options = &finder.options.repository;
    let Some(owner) = options.owner.as_ref().filter(|owner| !owner.is_empty() && !owner.starts_with('~')) else {
        return Ok(None);
    };
    if is_on(options.personal) {
        return Ok(Some(format!("~{owner}")));
    }
    let token = login::token(finder.session, Provider::BitbucketServer, hostname, finder.may_ask)?;
    host::project_key(http, hostname, &token.value, owner).await.map(Some)
}

async fn check_owner(access: &Access, http: &Http) -> Result<()> {
    match access.connect(http, None).await? {
        Some(host) if host.project().await?.is_none() => host.owner().await.map(drop),
        _ => Ok(()),
    }
}

async fn plain_access(
    session: &Session,
    cluster: &RequestedCluster,
    mut url: RepositoryUrl,
    mut route: SshRoute,
    command: Command,
) -> Result<Access> {
    let options = &cluster.request.options;
    let username = options.credential.username.clone().filter(|name| !name.is_empty()).unwrap_or("git".to_owned());
    if url.scheme == Scheme::Http && !is_on(options.repository.allow_insecure_http) {
        return Err(Error::usage(text!("{Url} is plain HTTP, which shows the password to the network"; Url))
            .hint(text!("use https, or pass {AllowInsecureHttp}"; AllowInsecureHttp)));
    }
    if url.is_ssh() {
        url.user.get_or_insert(username.clone());
        route.url.user.get_or_insert(username.clone());
    }
    let (git_auth, storable_token) = if matches!(command, Command::RotateKey | Command::Config) {
        // A rotation reads Git only with the cluster's new key.
        (Auth::Anonymous, None)
    } else if url.is_ssh() {
        route.warn_of_proxy(session);
        let auth = match cluster.request.inputs.private_key.clone() {
            Some(key) => Auth::Key(key),
            None => Auth::Identities(route.identities(session, options)?),
        };
        (auth, login::given_password(session, options))
    } else {
        let (name, password) = login::password(session, options, &url, command != Command::Status).await?;
        let auth = if is_on(options.credential.with_bearer_token) {
            Auth::Bearer(password.value.clone())
        } else {
            Auth::Basic { username: name.unwrap_or(username), password: password.value.clone() }
        };
        (auth, password.may_be_stored.then_some(password.value))
    };
    Ok(Access { address: Address::Plain(url), git_url: route.url, login: None, git_auth, storable_token })
}

/// An uninstall needs the host only to revoke a credential or to delete files, and otherwise asks for no token.
pub async fn access_for_removal(session: &Session, clusters: &mut [RequestedCluster]) -> Result<Option<Access>> {
    let mut is_needed = false;
    let states = join_all(clusters.iter().map(|cluster| cluster.state_in_turn(session))).await;
    for (cluster, state) in clusters.iter().zip(states) {
        // A later wave is read again when its turn comes, and may then have a credential to revoke.
        is_needed |= state.is_err() && cluster.wave() > 0 && cluster.request.options.run.only != Some(Only::Cluster);
        // In a fleet, a cluster that is down fails later, alone.
        let state = if session.is_fleet { state.unwrap_or(None) } else { state? };
        is_needed |= cluster.request.options.run.only == Some(Only::Git);
        is_needed |= state.is_some_and(|state| removal_needs_host(session, cluster, state));
    }
    if !is_needed {
        return Ok(None);
    }
    let has_cluster = clusters.iter().any(|cluster| cluster.request.options.run.only != Some(Only::Git));
    let found = access(session, clusters, Command::Uninstall).await.map(Some);
    if has_cluster { found.hint(text!("or pass {Only} to leave the host as it is"; Only = "cluster")) } else { found }
}

fn removal_needs_host(session: &Session, cluster: &RequestedCluster, state: &ClusterState) -> bool {
    let (secret, options) = (state.sync_secret(), &cluster.request.options);
    // Without a path no key title can be matched. An uninstall removes both only after it has dealt with the host.
    let has_path = secret.exists() || state.sync().path().is_some();
    let Some(address) = Address::recalled(&secret, state.sync().url()).filter(|_| has_path) else { return false };
    let kind = link::kind_in_use(state.sync(), Some(&secret));
    // A switch that was cut short leaves a credential which the source uses no longer, or not yet.
    let is_registered = matches!(kind, None | Some(CredentialKind::Key | CredentialKind::DeployToken))
        || secret.annotation(Annotation::KeyPermission).is_some();
    let is_revocable = (is_registered && secret.annotation(Annotation::KeySupplied).is_none())
        || secret.annotation(Annotation::Retiring).is_some();
    let is_named = options.repository.hostname.is_some() || options.repository.provider.is_some();
    let has_api = !Address::is_recorded_as_plain(&secret) && (matches!(address, Address::Hosted { .. }) || is_named);
    let has_webhook = state.installed.record.webhook_url().is_some();
    if options.run.only != Some(Only::Cluster)
        && (((is_revocable || has_webhook) && has_api)
            || is_on(options.command.delete_manifests)
            || options.commit.uses_pull_request())
    {
        return true;
    }
    if is_revocable && (secret.exists() || state.follows_git()) {
        session.dialogue.warn(
            cluster.name.as_deref(),
            format!("the cluster's credential stays registered at {address}; remove it there"),
        );
    }
    false
}
