//! Credentials for HTTP: a token, a deploy token or a GitHub App.

use super::{CredentialFacts, CredentialPlan, KeyMaker};
use crate::credentials::secret::{CredentialKind, Note, Secret};
use crate::error::{Error, Result};
use crate::host::{DeployToken, github_api_url};
use crate::plan::Address;
use crate::plan::link::kind_in_use;
use crate::plan::step::Step;
use secrecy::ExposeSecret;

impl CredentialFacts<'_> {
    pub(super) fn token(&self, maker: &KeyMaker<'_>, wanted: &mut Secret) -> Result<()> {
        let (request, provider) = (&self.situation.request, self.repository.address.provider());
        let had_token =
            kind_in_use(self.cluster.sync(), Some(&self.current())).is_none_or(|kind| kind == CredentialKind::Token);
        let is_kept = (wanted.has("password") || wanted.has("bearerToken"))
            && had_token
            && self.situation.link.is_same_repository;
        let flags = &request.options.credential;
        let is_bearer = flags.with_bearer_token.map_or(wanted.has("bearerToken"), |switch| switch.0);
        if is_kept && !request.replaces_token && is_bearer == wanted.has("bearerToken") {
            return Ok(());
        }
        let token = maker.storable_token.ok_or_else(|| {
            Error::usage("the cluster needs a token of its own, and a login of `gh` or `glab` is never stored there")
                .hint(format!("set `{}`, or pass `--token-auth=false` for a deploy key", provider.token_variables()[0]))
        })?;
        let (entry, others) =
            if is_bearer { ("bearerToken", &["username", "password"][..]) } else { ("password", &["bearerToken"][..]) };
        others.iter().for_each(|other| wanted.remove(other));
        let is_same = wanted.get(entry).is_some_and(|stored| stored.expose_secret() == token.expose_secret());
        if !is_bearer {
            let stored = wanted.get_public("username").filter(|_| is_same || (is_kept && !self.is_hosted()));
            wanted.set("username", flags.username.as_deref().or(stored.as_deref()).unwrap_or("git"));
        }
        if !is_same {
            wanted.set(entry, token.expose_secret());
            wanted.set_note(Note::Created, Some(self.situation.now.strftime("%FT%TZ")));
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
            plan.register.push(Step::AddDeployToken { name: self.mark().title(&self.situation.now.to_string()) });
            plan.prove =
                Some(Step::Prove { url: self.situation.link.url.clone(), key: None, is_registered_by_user: false });
            // The host fills these in.
            ["username", "password"].iter().for_each(|entry| wanted.set(entry, ""));
            wanted.remove("bearerToken");
            wanted.set_note(Note::Created, Some(self.situation.now.strftime("%FT%TZ")));
        }
        Ok(())
    }

    pub(super) fn app(&self, wanted: &mut Secret) -> Result<()> {
        let (Some(app), Address::Hosted { provider, hostname, .. }) =
            (&self.situation.request.inputs.github_app, &self.repository.address)
        else {
            return wanted.has("githubAppPrivateKey").then_some(()).ok_or_else(|| {
                Error::usage("the cluster logs in as a GitHub App, but does not have the App's key")
                    .hint("pass `--github-app-id`, `--github-app-installation-id` and `--github-app-private-key-file`")
            });
        };
        wanted.set("githubAppID", &app.id.to_string());
        wanted.set("githubAppInstallationID", &app.installation_id.to_string());
        // Flux refuses a Secret that names the installation in both ways.
        wanted.remove("githubAppInstallationOwner");
        wanted.set("githubAppPrivateKey", app.private_key.expose_secret());
        match provider.public_host().as_ref() == Some(hostname) {
            true => wanted.remove("githubAppBaseURL"),
            false => wanted.set("githubAppBaseURL", &github_api_url(hostname)),
        }
        Ok(())
    }
}
