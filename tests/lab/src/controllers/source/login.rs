//! Reads a GitRepository's Secret by source-controller's rules, and sets Git up to log in with it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use url::Url;

use crate::cluster::api::text;
use crate::net;
use crate::process::write_private;

pub type Secret = BTreeMap<String, String>;

const SSH: &str = "ssh -F none -i identity -o IdentitiesOnly=yes -o IdentityAgent=none \
    -o PreferredAuthentications=publickey -o StrictHostKeyChecking=yes -o UserKnownHostsFile=known_hosts \
    -o GlobalKnownHostsFile=none -o UpdateHostKeys=no -o ConnectTimeout=20 -o KexAlgorithms=curve25519-sha256 \
    -o LogLevel=ERROR";

pub fn log_in(git: &mut Command, store: &Path, spec: &Value, secret: &Secret) -> Result<(), String> {
    let value = |key: &str| secret.get(key).map(String::as_str);
    let save = |key: &str| {
        let content = value(key).ok_or(format!("invalid auth option: '{key}' is required"));
        content.map(|content| write_private(&store.join(key), content))
    };
    let url = loopback_url(text(&spec["url"]))?;
    if url.scheme() == "ssh" {
        save("identity").and(save("known_hosts"))?;
        let algorithms = write_known_hosts(&store.join("known_hosts"), &secret["known_hosts"], &url);
        let askpass = store.join("askpass");
        write_private(&askpass, "#!/bin/sh\nprintf '%s\\n' \"$PASSPHRASE\"\n");
        fs::set_permissions(&askpass, fs::Permissions::from_mode(0o700)).expect("the lab owns its folder");
        git.env("GIT_SSH_COMMAND", format!("{SSH} -o HostKeyAlgorithms={algorithms}"));
        git.env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "force");
        git.env("PASSPHRASE", value("password").unwrap_or_default());
        return Ok(());
    }
    if let Some(key) = ["ca.crt", "caFile"].into_iter().find(|key| save(key).is_ok()) {
        git.env("GIT_SSL_CAINFO", store.join(key));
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
    let parsed = Url::parse(url)
        .ok()
        .filter(|url| url.host_str().is_some_and(|host| net::is_loopback(&host.to_ascii_lowercase())));
    parsed.ok_or(format!("the lab reaches only loopback, not '{url}'"))
}

fn installation_token(secret: &Secret) -> Result<String, String> {
    let value = |key: &str| secret.get(key).ok_or(format!("the secret has no '{key}'"));
    if secret.contains_key("githubAppInstallationOwner") == secret.contains_key("githubAppInstallationID") {
        return Err("the secret must contain exactly one of the installation's owner and its ID".to_owned());
    }
    if secret.contains_key("username") != secret.contains_key("password") {
        return Err("the secret has a malformed basic auth".to_owned());
    }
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

/// Writes the lines that source-controller would go by, and returns the host key algorithms that it would offer.
///
/// It matches names by their exact spelling, and keeps only a host's first key of each type. It offers the types of
/// all lines, other hosts' too, in a random order; here the unluckiest one.
fn write_known_hosts(file: &Path, text: &str, url: &Url) -> String {
    let name = format!("[{}]:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(22));
    let (mut own, mut all_types) = (BTreeMap::new(), BTreeSet::new());
    for line in text.lines().filter(|line| !line.starts_with(['#', '@'])) {
        let [hosts, key_type, key, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        all_types.insert(key_type);
        if hosts.split(',').any(|host| host == name || host == name.replace(['[', ']'], "")) {
            own.entry(key_type).or_insert(format!("{} {key_type} {key}\n", name.to_ascii_lowercase()));
        }
    }
    write_private(file, own.values().cloned().collect::<String>());
    let mut offered = Vec::from_iter(all_types);
    offered.sort_by_key(|key_type| own.contains_key(key_type));
    if offered == ["ssh-rsa"] { "rsa-sha2-512,rsa-sha2-256,ssh-rsa".to_owned() } else { offered.join(",") }
}
