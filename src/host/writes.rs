//! The writes that every host has and none may see twice. A host supplies only the request.

use super::Host;
use super::api::{Api, Attempt};
use secrecy::{ExposeSecret, SecretString};
use serde::de::IgnoredAny;

use crate::credentials::PublicKey;
use crate::error::{Error, ErrorKind, Result};
use crate::state::{Project, PullRequest};
use crate::text::text;
use crate::values::{ProjectPath, Visibility};

pub async fn create_project<F: Attempt<Project>>(
    host: &dyn Host,
    api: &Api,
    path: &ProjectPath,
    visibility: Visibility,
    request: impl Fn() -> F + Sync,
) -> Result<Project> {
    let created = api.once(&format!("creating the project `{path}`"), request, || host.project()).await;
    let project = created.map_err(|failure| {
        if failure.mentions(&["already exists", "already been taken", "already taken"]) {
            failure.error.hint("a project that this token cannot see has that name; get access or choose another name")
        } else if failure.mentions(&["visibility"]) {
            failure.error.hint(text!("the host does not allow this {Visibility} here; choose another"; Visibility))
        } else if failure.mentions(&["being deleted"]) {
            failure.error.hint("wait until the host has removed the old project of that name")
        } else if failure.mentions(&["namespace is not valid"]) {
            failure
                .error
                .hint(text!("the token's user needs a role that may create projects under this {Owner}"; Owner))
        } else {
            failure.error
        }
    })?;
    // The host may lower the visibility, and someone else may have created the project first.
    if project.visibility != visibility {
        return Err(Error::refused(format!(
            "the project `{path}` was made {} instead of {visibility}",
            project.visibility
        ))
        .hint(text!("run again with {Visibility}, or with {Reconcile} to change it"; Visibility = project.visibility, Reconcile)));
    }
    Ok(project)
}

/// `request` returns whether the key is now writable, since a host may answer with a record that it already had.
pub async fn add_deploy_key<F: Attempt<bool>>(
    host: &dyn Host,
    api: &Api,
    key: &PublicKey,
    is_writable: bool,
    request: impl Fn() -> F + Sync,
) -> Result<()> {
    let registered =
        || async { Ok::<_, Error>(host.deploy_keys().await?.into_iter().find(|listed| listed.key == *key)) };
    let look = || async { Ok(registered().await?.map(|listed| listed.is_writable)) };
    let became_writable = api.once("adding the deploy key", request, look).await.map_err(|failure| {
        if failure.mentions(&["keys are disabled"]) {
            failure
                .error
                .hint(text!("policy forbids deploy keys here; use {TokenAuth} or a GitHub App, or have them allowed"; TokenAuth))
        } else if failure.mentions(&["already", "has been used"]) {
            failure
                .error
                .hint(text!("this key is in use elsewhere on the host; use another, or leave out {PrivateKeyFile}"; PrivateKeyFile))
        } else if failure.mentions(&["invalid", "forbidden", "must be", "not allowed", "unable to verify"]) {
            failure.error.hint(text!("if the host refuses this type of key, choose another with {SshKeyAlgorithm}"; SshKeyAlgorithm))
        } else {
            failure.error
        }
    })?;
    if became_writable != is_writable
        && let Some(listed) = registered().await?
    {
        host.set_key_permission(&listed, is_writable).await?;
    }
    Ok(())
}

pub async fn add_hook<F: Attempt<IgnoredAny>>(
    host: &dyn Host,
    api: &Api,
    url: &SecretString,
    request: impl Fn() -> F + Sync,
) -> Result<()> {
    let look = || async {
        Ok(host.hooks().await?.iter().any(|hook| hook.url.expose_secret() == url.expose_secret()).then_some(IgnoredAny))
    };
    api.once("adding the webhook", request, look).await.map(drop).map_err(|failure| {
        if failure.mentions(&["more than", "maximum number", "limit"]) {
            failure.error.hint(text!("the project has as many webhooks as the host allows; delete one, or pass {WebhookUrl}"; WebhookUrl = ""))
        } else if failure.mentions(&["url", "blocked"]) {
            failure.error.hint(text!("the host refuses this {WebhookUrl}; for a private address, its administrator has to allow requests to the local network"; WebhookUrl))
        } else {
            failure.error
        }
    })
}

pub async fn open_pull_request<F: Attempt<PullRequest>>(
    host: &dyn Host,
    api: &Api,
    head: &str,
    base: &str,
    request: impl Fn() -> F + Sync,
) -> Result<PullRequest> {
    let step = format!("proposing `{head}` for `{base}`");
    api.once(&step, request, || host.pull_request(head, base)).await.map_err(|failure| {
        if failure.mentions(&["already exists"]) {
            failure.error.hint(format!("close the open request from `{head}` to another branch"))
        } else {
            failure.error
        }
    })
}

/// Where every account can create projects only for itself or for an organisation.
pub fn check_own_account(owner: &str, login: &str) -> Result<()> {
    if owner.eq_ignore_ascii_case(login) {
        return Ok(());
    }
    Err(Error::new(format!("the token belongs to `{login}`, who cannot create a project for `{owner}`"))
        .with_kind(ErrorKind::NotFound)
        .hint(text!("check {Owner}; if the project exists, this token has no access to it"; Owner)))
}
