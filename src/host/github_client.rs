//! Requests to GitHub's API, logged in with a token or as an App.

use http::Method;
use http::header::ACCEPT;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Login;
use super::api::{Advice, Answer, Api, parse};
use crate::credentials::GitHubApp;
use crate::error::{Error, Result};
use crate::net::{Failure, Http};
use crate::text::text;
use crate::values::{Hostname, github_api_url};

pub const JSON: &str = "application/vnd.github+json";
const TOKEN_ADVICE: Advice = Advice {
    rejected: "set `GITHUB_TOKEN` to a token for this host that has not expired or been revoked",
    forbidden: "the token needs the `repo` scope, or write permission for Administration, Contents and Pull requests, \
        and its user needs the admin role",
};
const APP_ADVICE: Advice = Advice {
    rejected: "check the App's ID, its private key and this computer's clock",
    forbidden: "the App must be installed on the repository with write permission for Contents, \
        and for Administration or Pull requests to change those",
};

pub async fn log_in(http: &Http, hostname: &Hostname, login: &Login) -> Result<Api> {
    let api = |token: &SecretString, advice| Api::new(http, hostname, github_api_url(hostname), token, advice);
    match login {
        Login::Token(token) => api(token, TOKEN_ADVICE),
        Login::App(app) => api(&installation_token(&api(&app.web_token()?, APP_ADVICE)?, app).await?, APP_ADVICE),
    }
}

async fn installation_token(api: &Api, app: &GitHubApp) -> Result<SecretString> {
    #[derive(Deserialize)]
    struct Grant {
        token: String,
    }
    let body = json!({});
    let route = format!("/app/installations/{}/access_tokens", app.installation_id);
    let grant: Option<Grant> =
        api.find("logging in as the App", || call(api, Method::POST, &route, Some(&body))).await?;
    grant.map(|grant| grant.token.into()).ok_or_else(|| {
        Error::new(format!("the App {} has no installation {}", app.id, app.installation_id))
            .hint(text!("{GithubAppInstallationId} is the number at the end of the installation's settings page"; GithubAppInstallationId))
    })
}

/// Sends a request with a JSON body, if any, to a route below the API's root.
pub async fn send(
    api: &Api,
    method: Method,
    route: &str,
    accept: &str,
    body: Option<&Value>,
) -> Result<Answer, Failure> {
    let request = api.request(method, route).header(ACCEPT, accept).header("x-github-api-version", "2022-11-28");
    api.send_with_json(request, body).await
}

/// The same in the usual media type, and reads the answer.
pub async fn call<T: DeserializeOwned>(
    api: &Api,
    method: Method,
    route: &str,
    body: Option<&Value>,
) -> Result<T, Failure> {
    parse(&send(api, method, route, JSON, body).await?.body)
}
