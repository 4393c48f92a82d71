//! How a cluster reaches its repository: the kind of credential and the URL, from flags and earlier choices.

use super::key_owner::KeyOwner;
use super::{Address, ClusterState, RepositoryState};
use crate::credentials::secret::{Annotation, CredentialKind, Secret};
use crate::error::{Error, Result};
use crate::manifests::sync::SyncObjects;
use crate::manifests::{ClusterRequest, FluxFolder};
use crate::settings::{OptionId, chosen, is_on};
use crate::text::text;
use crate::values::{Endpoint, Provider, RepositoryUrl, Scheme};

/// How a cluster reaches its repository.
#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub kind: CredentialKind,
    pub provider: Provider,
    pub address: Address,
    pub url: RepositoryUrl,
    /// The URL is a guess, because the host tells its SSH address only for a project that exists.
    pub is_provisional: bool,
    /// False if the cluster now syncs some other repository.
    pub is_same_repository: bool,
}

/// The kind of credential that this run's flags name, if they name one.
pub fn kind_asked_for(request: &ClusterRequest) -> Option<CredentialKind> {
    let flags = &request.options.credential;
    let has_key = request.inputs.private_key.is_some();
    [
        (request.inputs.github_app.is_some(), CredentialKind::App),
        (is_on(flags.deploy_token_auth), CredentialKind::DeployToken),
        (is_on(flags.token_auth.or(flags.with_bearer_token)), CredentialKind::Token),
        (has_key, CredentialKind::Key),
    ]
    .into_iter()
    .find_map(|(is_named, kind)| is_named.then_some(kind))
}

/// The kind of credential that sync objects use; over HTTP it takes the Secret to tell the tokens apart.
pub fn kind_in_use(sync: &SyncObjects, secret: Option<&Secret>) -> Option<CredentialKind> {
    let is_deploy_token = |secret: &Secret| match secret.annotation(Annotation::Credential) {
        Some(name) if name == CredentialKind::Token.name() => false,
        Some(name) if name == CredentialKind::DeployToken.name() => true,
        _ => secret.get_public("username").is_some_and(|name| name.starts_with("gitlab+deploy-token")),
    };
    Some(match sync.url()? {
        _ if sync.artifact().is_some() => CredentialKind::Anonymous,
        url if url.is_ssh() => CredentialKind::Key,
        _ if sync.uses_github_app() => CredentialKind::App,
        _ if sync.secret_name().is_none() => CredentialKind::Anonymous,
        _ if secret.is_some_and(is_deploy_token) => CredentialKind::DeployToken,
        _ => CredentialKind::Token,
    })
}

/// What a link is worked out from.
pub struct LinkFacts<'a> {
    pub request: &'a ClusterRequest,
    pub repository: &'a RepositoryState,
    pub cluster: Option<&'a ClusterState>,
    pub folder: &'a FluxFolder,
    pub in_git: &'a SyncObjects,
}

impl LinkFacts<'_> {
    pub fn link(&self) -> Result<Link> {
        let is_same_repository = self.cluster.is_none_or(|cluster| self.is_synced_by(cluster));
        let live = self.cluster.map(ClusterState::sync);
        let earlier = if self.in_git.source.is_some() { Some(self.in_git) } else { live };
        let kind = self.kind(earlier)?;
        let remembered =
            self.in_git.url().into_iter().chain(live.and_then(SyncObjects::url).filter(|_| is_same_repository));
        let mut remembered = remembered.filter(|url| self.names_this_project(url) && !self.is_on_another_host(url));

        let address = &self.repository.address;
        if kind != CredentialKind::Key {
            // Only a URL that the user named may be given a token.
            let (named, is_guess) = (address.http_url(), address.git_url().is_ssh());
            let is_on_named_host = |url: &RepositoryUrl| !url.is_ssh() && url.endpoint.host == named.endpoint.host;
            let url = remembered
                .find(|url| {
                    url.is_equivalent(&named)
                        || (is_guess && is_on_named_host(url))
                        || (kind == CredentialKind::Anonymous && !url.is_ssh())
                })
                .unwrap_or(named);
            return Ok(Link {
                kind,
                provider: address.provider(),
                address: address.clone(),
                url,
                is_provisional: false,
                is_same_repository,
            });
        }
        let (mut url, mut is_provisional) = self.offered_ssh_url();
        let is_named = matches!(address, Address::Plain(url) if url.is_ssh());
        let earlier = remembered.find(RepositoryUrl::is_ssh).filter(|_| !is_named);
        match (&self.request.options.repository.ssh_hostname, earlier) {
            (None, Some(earlier)) => {
                let path = if earlier.project().eq_ignore_ascii_case(url.project()) { earlier.path } else { url.path };
                (url, is_provisional) = (RepositoryUrl { path, ..earlier }, false);
            }
            (named, _) => {
                if let Some(endpoint) = chosen(named) {
                    // On GitHub's data residency hosts the user name is the host's to tell, too.
                    is_provisional &= url.endpoint.host.ends_with(".ghe.com");
                    url.endpoint = endpoint.clone();
                }
            }
        }
        Ok(Link {
            kind,
            provider: address.provider(),
            address: address.clone(),
            url,
            is_provisional,
            is_same_repository,
        })
    }

    fn kind(&self, earlier: Option<&SyncObjects>) -> Result<CredentialKind> {
        let (flags, provider) = (&self.request.options.credential, self.repository.address.provider());
        if self.is_keyless()? {
            return Ok(CredentialKind::Anonymous);
        }
        if let Some(kind) = kind_asked_for(self.request) {
            return match (kind, provider) {
                (CredentialKind::DeployToken, Provider::Gitlab) | (CredentialKind::App, Provider::Github) => Ok(kind),
                (CredentialKind::DeployToken | CredentialKind::App, _) => Err(Error::usage(format!(
                    "{provider} has no credential of the kind {}",
                    kind.name()
                ))
                .hint(
                    text!("deploy tokens are GitLab's and Apps are GitHub's; {TokenAuth} works everywhere"; TokenAuth),
                )),
                _ => Ok(kind),
            };
        }
        let secret = self.cluster.map(ClusterState::sync_secret).filter(Secret::exists);
        let key_owner = KeyOwner::new(self.folder, "");
        let had_deploy_token =
            self.repository.tokens.iter().flatten().any(|token| key_owner.is_on_this_path(&token.name));
        // Once the option that did without a credential is dropped, the cluster gets the default one.
        let earlier = earlier.filter(|sync| !sync.is_keyless_by_choice());
        let in_use = match earlier.and_then(|sync| kind_in_use(sync, secret.as_ref())) {
            Some(CredentialKind::Token) if secret.is_none() && had_deploy_token => Some(CredentialKind::DeployToken),
            kind => kind,
        };
        Ok(match in_use {
            Some(CredentialKind::Anonymous)
                if !is_on(flags.read_write_key) && chosen(&self.request.options.sync.secret_name).is_none() =>
            {
                CredentialKind::Anonymous
            }
            Some(CredentialKind::Token) if flags.token_auth.is_none() => CredentialKind::Token,
            Some(CredentialKind::DeployToken) if provider == Provider::Git => CredentialKind::Token,
            Some(CredentialKind::DeployToken) if flags.deploy_token_auth.is_none() && provider == Provider::Gitlab => {
                CredentialKind::DeployToken
            }
            Some(CredentialKind::App) if flags.github_app_id.is_none() => CredentialKind::App,
            _ => CredentialKind::Key,
        })
    }

    /// Whether the cluster is to have no credential for Git. A key of the user's own then serves only Bowline's push.
    fn is_keyless(&self) -> Result<bool> {
        let settings = &self.request.settings;
        let Some(keyless) = [OptionId::SyncFrom, OptionId::SyncAuth].into_iter().find(|id| settings.has_value(*id))
        else {
            return Ok(false);
        };
        let mut stored = [OptionId::TokenAuth, OptionId::DeployTokenAuth, OptionId::ReadWriteKey].into_iter();
        match stored.find(|id| settings.is_on(*id)) {
            Some(option) => Err(Error::usage(text!(
                "{option} gives the cluster a credential for Git, and with {keyless} it has none"; option => option, keyless => keyless
            ))
            .hint(text!("leave it out, or pass {reset}"; reset => keyless.set_to("")))),
            None => Ok(true),
        }
    }

    /// The SSH URL without anyone's choice, in Flux's form, and whether it is a guess.
    fn offered_ssh_url(&self) -> (RepositoryUrl, bool) {
        let without_suffix = |url: RepositoryUrl| RepositoryUrl { path: url.project().to_owned(), ..url };
        match (&self.repository.address, &self.repository.project) {
            (Address::Plain(url), _) => {
                let user = url.user.as_deref().or(self.request.options.credential.username.as_deref());
                (url.by(Scheme::Ssh, user.or(Some("git"))), false)
            }
            (_, Some(project)) => (without_suffix(project.ssh_url.clone()), false),
            (Address::Hosted { provider, hostname, project }, None) => {
                let endpoint = Endpoint { host: hostname.endpoint.host.clone(), port: None };
                let url = RepositoryUrl {
                    scheme: Scheme::Ssh,
                    user: Some("git".to_owned()),
                    endpoint,
                    path: project.to_string(),
                };
                (url, provider.public_host().as_ref() != Some(hostname))
            }
        }
    }

    fn names_this_project(&self, url: &RepositoryUrl) -> bool {
        let mut spellings =
            vec![self.repository.address.git_url().project().to_owned(), self.offered_ssh_url().0.project().to_owned()];
        if let Address::Hosted { project, .. } = &self.repository.address {
            spellings.push(project.to_string());
        }
        spellings.iter().any(|path| path.eq_ignore_ascii_case(url.project()))
    }

    /// Whether a URL with this project's path is known to be elsewhere, as after a move to another host.
    fn is_on_another_host(&self, url: &RepositoryUrl) -> bool {
        let cluster = self.cluster.filter(|cluster| cluster.sync().url().is_some_and(|live| live.is_equivalent(url)));
        let secret = cluster.map_or(Secret::absent("", ""), ClusterState::sync_secret);
        match (Address::recalled(&secret, Some(url.clone())), &self.repository.address) {
            (Some(Address::Hosted { hostname: theirs, .. }), Address::Hosted { hostname, .. }) => {
                theirs != *hostname && !self.is_at_known_endpoint(url) && !self.has_key_of(&secret)
            }
            _ => false,
        }
    }

    fn is_at_known_endpoint(&self, url: &RepositoryUrl) -> bool {
        if !url.is_ssh() {
            return url.endpoint == self.repository.address.http_url().endpoint;
        }
        let offered = self.offered_ssh_url().0.endpoint;
        let is_it = |known: &Endpoint| known.host == url.endpoint.host && known.ssh_port() == url.endpoint.ssh_port();
        is_it(&offered) || chosen(&self.request.options.repository.ssh_hostname).is_some_and(is_it)
    }

    fn has_key_of(&self, secret: &Secret) -> bool {
        secret.key().is_some_and(|key| self.repository.registered(&key.public()).is_some())
    }

    /// Infers the repository of a cluster whose GitRepository is gone, since a source for another one would prune.
    fn was_synced_by(&self, cluster: &ClusterState, secret: &Secret) -> bool {
        match (cluster.sync(), Address::recalled(secret, None), &self.repository.address) {
            (SyncObjects { source: Some(_), .. }, ..) => false,
            _ if cluster.applied_revision().is_none() => true,
            (_, Some(Address::Hosted { project: noted, .. }), Address::Hosted { project, .. }) => {
                noted.is_same(project) && self.in_git.source.is_some()
            }
            _ => self.in_git.source.is_some(),
        }
    }

    /// Whether the cluster's source, if it has one, is this repository under any of its addresses.
    fn is_synced_by(&self, cluster: &ClusterState) -> bool {
        let secret = cluster.sync_secret();
        let Some(live) = cluster.sync().url() else { return self.was_synced_by(cluster, &secret) };
        let is_noted = match &self.repository.address {
            Address::Hosted { hostname, .. } => secret.annotation(Annotation::Hostname) == Some(&hostname.to_string()),
            Address::Plain(url) => url.scheme != live.scheme && url.endpoint.host == live.endpoint.host,
        };
        // A mirror's files name the old host too, so for a server that the user named in full they prove nothing.
        let is_named_in_full = matches!(&self.repository.address, Address::Plain(url) if url.scheme == live.scheme);
        let is_in_git = !is_named_in_full && self.in_git.url().is_some_and(|url| url.is_equivalent(&live));
        self.names_this_project(&live)
            && (self.is_at_known_endpoint(&live)
                || is_noted
                || self.has_key_of(&secret)
                || (is_in_git && !self.is_on_another_host(&live)))
    }
}
