//! Asking an SSH server for its host keys.

use futures::future::try_join_all;
use russh::keys::Algorithm;

use super::ssh::{Stop, algorithms_for, handshake};
use super::{Deadline, Retry};
use crate::credentials::PublicKey;
use crate::error::{Error, Result};
use crate::text::text;
use crate::values::Endpoint;

const KEY_TYPES: [&str; 5] =
    ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "ssh-rsa"];

/// The fingerprints that each service gives in its documentation.
const GITHUB: [&str; 3] = [
    "SHA256:+DiY3wvvV6TuJJhbpZisF/zLDA0zPMSvHdkr4UvCOqU",
    "SHA256:p2QAMXNIC1TJYWeIOttrVc98/R1BUFWu3/LiyKgUfQM",
    "SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s",
];
const GITLAB: [&str; 3] = [
    "SHA256:eUXGGm1YGsMAS7vkcx6JOJdOGHPem5gQp4taiCfCLB8",
    "SHA256:HbW3g8zUjNSksFbqTiUWPWg2Bq1x8xdGUrliXFzSnUw",
    "SHA256:ROQFvPThGrW4RuWLoL9tq9I9zJ42fK4XywyRtbOz/EQ",
];

/// The server's keys of every type, or of those that `algorithms` names, sorted.
///
/// A handshake shows one key, so there is one for each type, all at once.
pub async fn scan_host_keys(endpoint: &Endpoint, algorithms: &[String], deadline: &Deadline) -> Result<Vec<PublicKey>> {
    let scans = algorithms_by_key_type(algorithms)?.into_iter().map(|wanted| scan_one(endpoint, wanted, deadline));
    let found = try_join_all(scans).await.map_err(|error| {
        let is_reached = error.message.contains("offers only algorithms");
        if is_reached {
            error
        } else {
            error.hint(text!("give the SSH address with {SshHostname}, or the host keys with {KnownHostsFile}"; SshHostname, KnownHostsFile))
        }
    })?;
    let mut keys: Vec<PublicKey> = found.into_iter().flatten().collect();
    if keys.is_empty() {
        return Err(Error::new(format!("{endpoint} has no SSH host key of a type that was asked for"))
            .hint(text!("leave out {SshHostkeyAlgos}, or give the host keys with {KnownHostsFile}"; SshHostkeyAlgos, KnownHostsFile)));
    }
    keys.sort();
    check_published(&endpoint.host, &keys)?;
    Ok(keys)
}

async fn scan_one(endpoint: &Endpoint, algorithms: Vec<Algorithm>, deadline: &Deadline) -> Result<Option<PublicKey>> {
    let attempt = || async {
        match handshake(endpoint, algorithms.clone(), Vec::new()).await {
            Err(Stop::UnknownKey(key)) => Ok(Some(key)),
            Err(Stop::Failed(failure)) => Err(failure),
            Err(Stop::NoSuchKeyType) | Ok(_) => Ok(None),
        }
    };
    Ok(Retry::new(deadline, format!("reading the SSH host keys of {endpoint}")).run(attempt).await?)
}

fn algorithms_by_key_type(names: &[String]) -> Result<Vec<Vec<Algorithm>>> {
    let mut groups = KEY_TYPES.map(algorithms_for).to_vec();
    let known: Vec<&str> = groups.iter().flatten().map(Algorithm::as_str).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(Error::usage(format!("`{}` is not a host key algorithm", unknown.escape_debug()))
            .hint(text!("{SshHostkeyAlgos} takes {}", known.join(", "); SshHostkeyAlgos)));
    }
    groups.retain_mut(|group| {
        group.retain(|algorithm| names.is_empty() || names.iter().any(|name| name == algorithm.as_str()));
        !group.is_empty()
    });
    Ok(groups)
}

fn check_published(host: &str, keys: &[PublicKey]) -> Result<()> {
    let published = match host.trim_end_matches('.') {
        "github.com" | "ssh.github.com" => GITHUB,
        "gitlab.com" | "altssh.gitlab.com" => GITLAB,
        _ => return Ok(()),
    };
    let strangers = keys.iter().filter(|key| !published.contains(&key.fingerprint().as_str()));
    let strangers: Vec<String> = strangers.map(|key| format!("{} {}", key.algorithm(), key.fingerprint())).collect();
    if strangers.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("{host} showed SSH host keys that are not its published ones"))
        .details(strangers)
        .hint(text!("something may be intercepting SSH; if the service has new keys, give them with {KnownHostsFile}"; KnownHostsFile)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn a_public_service_must_show_its_own_keys() {
        let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
        let keys = [key.parse().unwrap()];
        assert_eq!(check_published("ssh.github.com", &keys), Ok(()));
        assert_eq!(check_published("git.example.com", &keys), Ok(()));
        assert!(check_published("gitlab.com", &keys).unwrap_err().details[0].contains(GITHUB[0]));
    }

    #[test]
    fn algorithms_of_one_key_share_a_handshake() {
        let sizes = |names: &[&str]| {
            let names: Vec<String> = names.iter().map(ToString::to_string).collect();
            algorithms_by_key_type(&names).map(|groups| groups.iter().map(Vec::len).collect::<Vec<_>>())
        };
        assert_eq!(sizes(&[]), Ok(vec![1, 1, 1, 1, 3]));
        assert_eq!(sizes(&["rsa-sha2-256", "ssh-ed25519", "rsa-sha2-512"]), Ok(vec![1, 2]));
        assert!(sizes(&["rsa"]).unwrap_err().kind == ErrorKind::Usage);
    }
}
