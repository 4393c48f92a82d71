//! octocrab on the shared HTTP client, logged in with a token or as an App.

use http::header::{ACCEPT, HeaderValue};
use http_body_util::{BodyExt, Full};
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use super::Login;
use super::api::{Advice, Api, unexpected_answer};
use crate::credentials::GitHubApp;
use crate::error::{Context, Error, Result};
use crate::net::{Failure, Http};
use crate::text::text;
use crate::values::{Hostname, github_api_url};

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
    let (client, body) = (client(api), json!({}));
    let route = format!("/app/installations/{}/access_tokens", app.installation_id);
    let grant: Option<Grant> = api.find("logging in as the App", || call(client.post(&route, Some(&body)))).await?;
    grant.map(|grant| grant.token.into()).ok_or_else(|| {
        Error::new(format!("the App {} has no installation {}", app.id, app.installation_id))
            .hint(text!("{GithubAppInstallationId} is the number at the end of the installation's settings page"; GithubAppInstallationId))
    })
}

pub fn client(api: &Api) -> Octocrab {
    let api = api.clone();
    let service = tower::service_fn(move |request| forward(api.clone(), request));
    let Ok(client) = OctocrabBuilder::new_empty().with_service(service).with_auth(AuthState::None).build();
    client
}

async fn forward(api: Api, request: http::Request<OctoBody>) -> Result<http::Response<Full<bytes::Bytes>>, Failure> {
    let (mut parts, body) = request.into_parts();
    let route = parts.uri.path_and_query().map_or("", |route| route.as_str());
    parts.uri = format!("{}{route}", api.root).parse::<http::Uri>().context("cannot make the request")?;
    parts.headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/vnd.github+json"));
    parts.headers.insert("x-github-api-version", HeaderValue::from_static("2022-11-28"));
    let body = body.collect().await.context("cannot make the request")?.to_bytes();
    let answer = api.send(http::Request::from_parts(parts, body)).await?;
    let mut response = http::Response::new(Full::new(answer.body));
    *response.headers_mut() = answer.headers;
    Ok(response)
}

/// Gets back the failure that octocrab wrapped.
pub async fn call<T>(request: impl Future<Output = octocrab::Result<T>>) -> Result<T, Failure> {
    request.await.map_err(|cause| match cause {
        octocrab::Error::Service { source, .. } => {
            source.downcast::<Failure>().map_or_else(|other| Error::from_cause(&*other).into(), |failure| *failure)
        }
        octocrab::Error::Json { source, .. } => unexpected_answer(source.inner()),
        octocrab::Error::Serde { source, .. } => unexpected_answer(&source),
        other => Error::from_cause(&other).into(),
    })
}
