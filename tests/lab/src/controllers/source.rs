//! Fetches each GitRepository with the real Git and nothing but the credentials in its Secret.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::cache::Kind;
use super::schedule::{Failure, Schedule, TIMESTAMP, is_deleted, keep_finalizer, report};
use super::{Context, Controller};
use crate::cluster::api::{Api, elements, text};
use crate::process::{try_text, write_private};
use crate::{Repository, net};

type Secret = BTreeMap<String, String>;

const RETRY: Duration = Duration::from_secs(2);
const SSH: &str = "ssh -F none -i identity -o IdentitiesOnly=yes -o IdentityAgent=none \
    -o PreferredAuthentications=publickey -o StrictHostKeyChecking=yes -o UserKnownHostsFile=known_hosts \
    -o GlobalKnownHostsFile=none -o UpdateHostKeys=no -o ConnectTimeout=20 -o KexAlgorithms=curve25519-sha256 \
    -o LogLevel=ERROR";

#[derive(Default)]
pub struct SourceController(Schedule);

impl Controller for SourceController {
    fn pass(&mut self, context: &Context) {
        let Some(deployment) = context.running("source-controller") else { return };
        let address = advertised_address(&deployment);
        for source in context.cache.all(Kind::GitRepository) {
            keep_finalizer(context, Kind::GitRepository, &source);
            if is_deleted(&source) || !self.0.claim(&source, json!(address)) {
                continue;
            }
            match fetch(&context.api, &source, &store(context, &source)) {
                Ok(revision) => {
                    let status = json!({"artifact": artifact(&source, &revision, &address)});
                    let message = format!("stored artifact for revision '{revision}'");
                    report(context, Kind::GitRepository, &source, Ok(("Succeeded", message)), status);
                }
                Err(failure) => {
                    self.0.retry(&source, RETRY);
                    report(context, Kind::GitRepository, &source, Err(failure), json!({}));
                }
            }
        }
    }
}

/// The bare repository that holds what was fetched for `source`.
pub fn store(context: &Context, source: &Value) -> PathBuf {
    context.folder.join(format!("source-{}", text(&source["metadata"]["uid"])))
}

fn advertised_address(deployment: &Value) -> String {
    let arguments = elements(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
    let address = arguments.iter().rev().find_map(|argument| text(argument).strip_prefix("--storage-adv-addr="));
    address.unwrap_or_default().replace("$(RUNTIME_NAMESPACE)", text(&deployment["metadata"]["namespace"]))
}

fn artifact(source: &Value, revision: &str, address: &str) -> Value {
    let (metadata, commit) = (&source["metadata"], revision.rsplit(':').next().unwrap_or_default());
    let path = format!("gitrepository/{}/{}/{commit}.tar.gz", text(&metadata["namespace"]), text(&metadata["name"]));
    json!({
        "revision": revision, "digest": format!("sha256:{}", hex::encode(Sha256::digest(commit))),
        "url": format!("http://{address}/{path}"), "path": path, "lastUpdateTime": TIMESTAMP,
    })
}

/// Fetches the tip of the source's branch into `store`, and returns its revision.
pub fn fetch(api: &Api, source: &Value, store: &Path) -> Result<String, Failure> {
    let (spec, namespace) = (&source["spec"], text(&source["metadata"]["namespace"]));
    let (url, branch) = (text(&spec["url"]), text(&spec["ref"]["branch"]));
    let secret = match spec["secretRef"]["name"].as_str() {
        Some(name) => {
            api.secret(namespace, name).map_err(|why| format!("failed to get secret '{namespace}/{name}': {why}"))
        }
        None => Ok(Secret::new()),
    };
    let secret = secret.map_err(Failure::of("AuthenticationFailed"))?;

    let is_new = !store.join("HEAD").exists();
    let repository =
        if is_new { Repository::create(store.into(), branch) } else { Repository::open(store.into(), branch) };
    let mut git = repository.command();
    git.current_dir(store);
    log_in(&mut git, store, spec, &secret).map_err(Failure::of("AuthenticationFailed"))?;
    git.args([
        "fetch",
        "--quiet",
        "--no-auto-gc",
        "--depth=1",
        url,
        &format!("+refs/heads/{branch}:refs/heads/{branch}"),
    ]);
    try_text(&mut git)
        .map_err(|why| format!("failed to checkout and determine revision: unable to clone '{url}': {why}"))
        .map_err(Failure::of("GitOperationFailed"))?;
    Ok(repository.revision())
}

fn log_in(git: &mut Command, store: &Path, spec: &Value, secret: &Secret) -> Result<(), String> {
    let value = |key: &str| secret.get(key).map(String::as_str);
    let save = |key: &str| {
        let content = value(key).ok_or(format!("invalid auth option: '{key}' is required"));
        content.map(|content| write_private(&store.join(key), content))
    };
    if loopback_url(text(&spec["url"]))?.scheme() == "ssh" {
        save("identity").and(save("known_hosts"))?;
        let askpass = store.join("askpass");
        write_private(&askpass, "#!/bin/sh\nprintf '%s\\n' \"$PASSPHRASE\"\n");
        fs::set_permissions(&askpass, fs::Permissions::from_mode(0o700)).expect("the lab owns its folder");
        git.env("GIT_SSH_COMMAND", SSH).env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "force");
        git.env("PASSPHRASE", value("password").unwrap_or_default());
        return Ok(());
    }
    if save("ca.crt").is_ok() {
        git.env("GIT_SSL_CAINFO", store.join("ca.crt"));
    }
    let basic = |user: &str, password: &str| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
    let authorization = match (value("githubAppID"), value("bearerToken"), value("username").zip(value("password"))) {
        _ if spec["provider"] == "github" => basic("x-access-token", &installation_token(secret)?),
        (Some(_), ..) => return Err("secretRef has github app data but provider is not set to github".to_owned()),
        (_, _, Some((username, password))) => basic(username, password),
        (_, Some(token), _) => format!("Bearer {token}"),
        _ => return Ok(()),
    };
    git.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", "http.extraHeader");
    git.env("GIT_CONFIG_VALUE_0", format!("Authorization: {authorization}"));
    Ok(())
}

fn loopback_url(url: &str) -> Result<Url, String> {
    let parsed = Url::parse(url).ok().filter(|url| url.host_str().is_some_and(net::is_loopback));
    parsed.ok_or(format!("the lab reaches only loopback, not '{url}'"))
}

fn installation_token(secret: &Secret) -> Result<String, String> {
    let value = |key: &str| secret.get(key).ok_or(format!("the secret has no '{key}'"));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970").as_secs();
    let claims = json!({"iss": value("githubAppID")?.trim(), "iat": now - 30, "exp": now + 120});
    let jwt = EncodingKey::from_rsa_pem(value("githubAppPrivateKey")?.as_bytes())
        .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key))
        .map_err(|error| format!("could not parse the private key: {error}"))?;
    let (base, installation) = (value("githubAppBaseURL")?.trim_end_matches('/'), value("githubAppInstallationID")?);
    let url = loopback_url(&format!("{base}/app/installations/{}/access_tokens", installation.trim()))?;
    let (_, body) = net::client(value("ca.crt")?)
        .and_then(|client| net::exchange(client.post(url).bearer_auth(jwt).header("user-agent", "source-controller")))
        .map_err(|error| error.to_string())?;
    body["token"].as_str().map(str::to_owned).ok_or(format!("could not refresh the installation's token: {body}"))
}
