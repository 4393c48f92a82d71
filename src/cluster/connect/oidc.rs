//! A kubeconfig's `oidc` auth provider: an ID token that is refreshed at its issuer and saved again.
//!
//! Many issuers accept a refresh token only once, so a new one that was not saved would log the user out of kubectl.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use jiff::Timestamp;
use kube::config::{AuthProviderConfig, Kubeconfig};
use serde_json::Value;
use tokio::sync::Mutex;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::Credential;
use super::credential::EXPIRY_MARGIN;
use crate::error::{Context, Error, Result};
use crate::files::{read_file, read_text};
use crate::net::{Deadline, Failure, Http, Proxies, Request, authorization};
use crate::yaml::{self, MAX_MANIFEST_BYTES};

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
const MAX_ANSWER_BYTES: usize = 1 << 20;
const REFRESH_LIMIT: Duration = Duration::from_secs(60);

/// The provider's `config`, which holds the tokens.
type Settings = HashMap<String, String>;

#[derive(Clone)]
pub struct Oidc {
    settings: Arc<Mutex<Settings>>,
    /// The kubeconfig that has the user, unless the caller supplied its text.
    file: Option<PathBuf>,
    user: String,
    proxies: Proxies,
}

impl Oidc {
    pub fn new(provider: &AuthProviderConfig, file: Option<PathBuf>, user: &str, proxies: &Proxies) -> Result<Self> {
        if provider.name != "oidc" {
            return Err(Error::new(format!("the auth provider `{}` is no longer part of kubectl", provider.name))
                .hint("use its exec plugin, such as `gke-gcloud-auth-plugin` or `kubelogin`"));
        }
        let settings = Arc::new(Mutex::new(provider.config.clone()));
        Ok(Self { settings, file, user: user.to_owned(), proxies: proxies.clone() })
    }

    pub async fn credential(&self) -> Result<Credential> {
        // A task of its own saves the new tokens even if the caller stops waiting.
        tokio::spawn(self.clone().valid_token()).await.context("the refresh of the OIDC token stopped")?
    }

    async fn valid_token(self) -> Result<Credential> {
        let mut settings = self.settings.lock().await;
        if unexpired(&settings).is_none() {
            // kubectl may have refreshed the tokens since the file was first read.
            let oidc = self.clone();
            settings.extend(blocking(move || Ok(oidc.saved_settings())).await?.unwrap_or_default());
        }
        if let Some((token, expires)) = unexpired(&settings) {
            return Credential::bearer(&token.into(), Some(expires));
        }
        let (deadline, what) = (Deadline::after(REFRESH_LIMIT), "asking the issuer");
        let fresh = deadline.limit(what, self.refresh(&settings, &deadline)).await;
        let fresh = fresh.context("cannot refresh its OIDC token").hint("log in to the cluster again")?;
        let is_rotated = fresh.get(REFRESH_TOKEN).is_some_and(|new| settings.get(REFRESH_TOKEN) != Some(new));
        settings.extend(fresh.clone());
        if let Some(file) = self.file.clone() {
            let user = self.user.clone();
            let saved = blocking(move || save(&file, &user, &fresh)).await;
            // A kubeconfig may be mounted read-only, which does no harm while its refresh token stays valid.
            if is_rotated {
                saved
                    .context("cannot save the new OIDC tokens")
                    .hint("make the kubeconfig writable, and log in again")?;
            }
        }
        let token = settings[ID_TOKEN].as_str();
        Credential::bearer(&token.into(), expiry_of(token))
    }

    fn saved_settings(&self) -> Option<Settings> {
        let users = Kubeconfig::read_from(self.file.as_ref()?).ok()?.auth_infos;
        Some(users.into_iter().find(|user| user.name == self.user)?.auth_info?.auth_provider?.config)
    }

    /// Returns the settings that have changed, among them the ID token.
    async fn refresh(&self, settings: &Settings, deadline: &Deadline) -> Result<Settings> {
        let optional = |name: &str| settings.get(name).map(String::as_str).filter(|text| !text.is_empty());
        let required = |name: &str| optional(name).ok_or_else(|| Error::new(format!("the kubeconfig has no `{name}`")));
        let (issuer, client, token) = (required("idp-issuer-url")?, required("client-id")?, required(REFRESH_TOKEN)?);
        let authority = match (optional("idp-certificate-authority-data"), optional("idp-certificate-authority")) {
            (Some(data), _) => Some(BASE64_STANDARD.decode(data).context("invalid `idp-certificate-authority-data`")?),
            (None, Some(file)) => Some(read_file(Path::new(file), "`idp-certificate-authority`", MAX_ANSWER_BYTES)?),
            (None, None) => None,
        };
        let http = Http::new(authority.as_deref(), self.proxies.clone(), deadline.clone())?;
        let discovery =
            http::Request::get(format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')));
        let metadata = ask(&http, &discovery.body(Default::default()).context("invalid `idp-issuer-url`")?).await?;
        let endpoint =
            metadata["token_endpoint"].as_str().ok_or_else(|| Error::new("the issuer names no token endpoint"))?;

        let request = |client_fields: &[(&str, &str)]| {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", token)];
            let form = Serializer::new(String::new()).extend_pairs(grant).extend_pairs(client_fields).finish();
            let request = http::Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            request.body(form.into()).context("the issuer's token endpoint is invalid")
        };
        // Issuers differ in where they want the client's login. Like kubectl, try the header and then the form.
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let (mut with_header, secret) = (request(&[])?, optional("client-secret"));
        let login = authorization(Some(&encoded(client)), &encoded(secret.unwrap_or_default()).into())?;
        with_header.headers_mut().insert(AUTHORIZATION, login);
        let answer = match ask(&http, &with_header).await {
            Err(failure) if !failure.kind.is_transient() => {
                let mut fields = vec![("client_id", client)];
                fields.extend(secret.map(|secret| ("client_secret", secret)));
                ask(&http, &request(&fields)?).await?
            }
            answer => answer?,
        };
        let fresh: Settings = [(ID_TOKEN, &answer["id_token"]), (REFRESH_TOKEN, &answer["refresh_token"])]
            .into_iter()
            .filter_map(|(name, token)| {
                Some((name.to_owned(), token.as_str().filter(|text| !text.is_empty())?.to_owned()))
            })
            .collect();
        if fresh.contains_key(ID_TOKEN) { Ok(fresh) } else { Err(Error::new("the issuer's answer has no ID token")) }
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("the work on the kubeconfig stopped")?
}

async fn ask(http: &Http, request: &Request) -> Result<Value, Failure> {
    let body = http.send(request).await?.successful()?.bytes(MAX_ANSWER_BYTES).await?;
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}

fn unexpired(settings: &Settings) -> Option<(&str, Timestamp)> {
    let token = settings.get(ID_TOKEN)?;
    Some((token, expiry_of(token).filter(|expires| Timestamp::now() + EXPIRY_MARGIN < *expires)?))
}

fn expiry_of(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64).ok()
}

/// Rewrites the file as kubectl does: under its lock file, and without comments.
fn save(file: &Path, user: &str, fresh: &Settings) -> Result<()> {
    let mut lock = file.as_os_str().to_owned();
    lock.push(".lock");
    fs_err::File::create_new(&lock).context("cannot lock the kubeconfig")?;
    let outcome = rewrite(file, user, fresh);
    fs_err::remove_file(&lock).context("cannot unlock the kubeconfig")?;
    outcome
}

fn rewrite(file: &Path, user: &str, fresh: &Settings) -> Result<()> {
    let text = read_text(file, "the kubeconfig", MAX_MANIFEST_BYTES)?;
    let mut documents = yaml::documents_with_old_booleans(&text, "the kubeconfig")?;
    let mut users = documents.iter_mut().filter_map(|document| document.get_mut("users")?.as_array_mut()).flatten();
    let settings =
        users.find(|entry| entry["name"] == user).and_then(|entry| entry.pointer_mut("/user/auth-provider/config"));
    let settings =
        settings.and_then(Value::as_object_mut).ok_or_else(|| Error::new(format!("its user `{user}` is gone")))?;
    settings.extend(fresh.iter().map(|(name, token)| (name.clone(), token.as_str().into())));

    // A rename leaves no half-written file. It replaces the target of a link, and not the link.
    let replace = || {
        let target = fs_err::canonicalize(file)?;
        let mut copy = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
        copy.as_file().set_permissions(fs_err::metadata(&target)?.permissions())?;
        copy.write_all(yaml::emit_all(&documents).as_bytes())?;
        copy.persist(&target).map(drop).map_err(std::io::Error::from)
    };
    replace().context("cannot write the kubeconfig")
}
