//! Credentials for HTTP: a token, a deploy token or a GitHub App.

use super::{CredentialFacts, CredentialPlan, CredentialSupply};
use crate::credentials::secret::{Annotation, CredentialKind, Secret};
use crate::error::{Error, Result};
use crate::plan::step::Step;
use crate::settings::is_on;
use crate::state::link::kind_in_use;
use crate::state::{Address, DeployToken, diagnosis};
use crate::text::text;
use crate::values::{Provider, github_api_url};
use secrecy::ExposeSecret;

impl CredentialFacts<'_> {
    pub(super) fn token(
        &self,
        supply: &CredentialSupply<'_>,
        wanted: &mut Secret,
        plan: &mut CredentialPlan,
    ) -> Result<()> {
        let (request, provider) = (&self.observation.request, self.repository.address.provider());
        let had_token =
            kind_in_use(self.cluster.sync(), Some(&self.current())).is_none_or(|kind| kind == CredentialKind::Token);
        let is_kept = (wanted.has("password") || wanted.has("bearerToken"))
            && had_token
            && self.observation.link.is_same_repository;
        let flags = &request.options.credential;

        // With `exact` there is no other way to replace a token that has expired.
        let is_rejected = self.cluster.sync().source.as_ref().is_some_and(diagnosis::is_login_rejected);
        let must_replace = request.replaces_token || (is_rejected && is_on(request.options.run.exact));
        // Bitbucket takes a token as a password only with the name of its user, and a project's token has none.
        let has_working_name = wanted
            .get_public("username")
            .is_some_and(|name| name != "git" || (is_kept && !is_rejected && !must_replace));
        let is_nameless = provider == Provider::BitbucketServer && flags.username.is_none() && !has_working_name;
        let is_bearer = is_nameless || flags.with_bearer_token.map_or(wanted.has("bearerToken"), |switch| switch.0);
        if is_kept && !must_replace && is_bearer == wanted.has("bearerToken") {
            return Ok(());
        }
        let token = supply.storable_token.ok_or_else(|| {
            Error::usage("the cluster needs a token of its own, and a login of `gh`, `glab` or a credential helper is never stored there")
                .hint(text!("set `{}`, or pass {TokenAuth} for a deploy key", provider.token_variables()[0]; TokenAuth = "false"))
        })?;
        let (entry, others) =
            if is_bearer { ("bearerToken", &["username", "password"][..]) } else { ("password", &["bearerToken"][..]) };
        others.iter().for_each(|other| wanted.remove(other));
        let is_same = wanted.get(entry).is_some_and(|stored| stored.expose_secret() == token.expose_secret());
        if !is_bearer {
            let stored = wanted
                .get_public("username")
                .filter(|_| is_same || (is_kept && matches!(provider, Provider::Git | Provider::BitbucketServer)));
            wanted.set("username", flags.username.as_deref().or(stored.as_deref()).unwrap_or("git"));
        }
        if !is_same {
            if !request.replaces_token {
                plan.warnings.push(
                    text!("the token of this run is stored in {}, because the source fetches over HTTPS with a token; \
                     {TokenAuth} gives the cluster a deploy key instead",
                    wanted.id(); TokenAuth = "false"),
                );
            }
            wanted.set(entry, token.expose_secret());
            wanted.set_annotation(Annotation::Created, Some(self.observation.now.strftime("%FT%TZ")));
        }
        Ok(())
    }

    /// The deploy token in the Secret, if the host still honours it.
    pub fn live_deploy_token(&self) -> Option<&DeployToken> {
        let username = self.current().get_public("username").filter(|_| self.current().has("password"))?;
        self.repository
            .tokens
            .iter()
            .flatten()
            .find(|token| token.username == username && !self.has_expired(token.expires))
    }

    pub(super) fn deploy_token(&self, wanted: &mut Secret, plan: &mut CredentialPlan) -> Result<()> {
        self.repository.tokens.as_ref().map_err(Clone::clone)?;
        if self.must_replace || self.live_deploy_token().is_none() {
            plan.register
                .push(Step::AddDeployToken { name: self.key_owner().title(&self.observation.now.to_string()) });
            plan.try_credential = Some(Step::TryCredential {
                url: self.observation.link.url.clone(),
                key: None,
                is_registered_by_user: false,
            });
            // These are placeholders for the deploy token that the host will return.
            ["username", "password"].iter().for_each(|entry| wanted.set(entry, ""));
            wanted.remove("bearerToken");
            wanted.set_annotation(Annotation::Created, Some(self.observation.now.strftime("%FT%TZ")));
        }
        Ok(())
    }

    pub(super) fn app(&self, wanted: &mut Secret) -> Result<()> {
        let (Some(app), Address::Hosted { provider, hostname, .. }) =
            (&self.observation.request.inputs.github_app, &self.repository.address)
        else {
            return wanted.has("githubAppPrivateKey").then_some(()).ok_or_else(|| {
                Error::usage("the cluster logs in as a GitHub App, but does not have the App's key")
                    .hint(text!("pass {GithubAppId}, {GithubAppInstallationId} and {GithubAppPrivateKeyFile}"; GithubAppId, GithubAppInstallationId, GithubAppPrivateKeyFile))
            });
        };
        wanted.set("githubAppID", &app.id.to_string());
        wanted.set("githubAppInstallationID", &app.installation_id.to_string());
        // Flux refuses a Secret that names the App, or the installation, in both ways.
        wanted.remove("githubAppClientID");
        wanted.remove("githubAppInstallationOwner");
        wanted.set("githubAppPrivateKey", app.private_key.expose_secret());
        match provider.public_host().as_ref() == Some(hostname) {
            true => wanted.remove("githubAppBaseURL"),
            false => wanted.set("githubAppBaseURL", &github_api_url(hostname)),
        }
        Ok(())
    }
}
