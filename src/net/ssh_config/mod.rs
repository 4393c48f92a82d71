//! What an ssh config file says about one host. ssh itself is asked where it is installed.

mod reader;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use super::readable_lines;
use crate::error::{Context, Error, Result};

/// `Match exec` and `CanonicalizeHostname` can make ssh wait for a program or for DNS.
const LIMIT: Duration = Duration::from_secs(20);
const IDENTITY_FILE: &str = "identityfile";
/// The keywords that bear on Bowline's connection, in small letters as `ssh -G` prints them.
const KEYWORDS: [&str; 8] =
    ["hostname", "port", "user", IDENTITY_FILE, "identityagent", "identitiesonly", "proxycommand", "proxyjump"];
/// Stands for a setting that the file leaves open, in place of the default that ssh would print.
const UNSET: &str = "bowline-unset";

/// The host as it was typed, with the user and port of the URL, which come before those of the file.
pub struct Destination<'a> {
    pub host: &'a str,
    pub user: Option<&'a str>,
    pub port: Option<u16>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct SshSettings {
    pub host_name: String,
    pub port: u16,
    pub user: Option<String>,
    /// These and the agent may still hold `~`, `%d` and the like.
    pub identity_files: Vec<String>,
    pub identity_agent: Option<String>,
    pub is_identities_only: bool,
    /// Whether `ProxyCommand` or `ProxyJump` is set.
    pub has_proxy: bool,
}

/// The values of each of [`KEYWORDS`], in the order in which they were met. The first counts.
#[derive(Default)]
struct Values(BTreeMap<&'static str, Vec<String>>);

/// Whether ssh goes through the file a second time, when a value that the first pass has set can no longer change.
fn is_read_twice(config: &str) -> bool {
    config.to_ascii_lowercase().lines().any(|line| {
        match line.split([' ', '\t', '=']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            ["canonicalizehostname", "yes" | "always", ..] => true,
            ["match", ref criteria @ ..] => criteria.contains(&"final"),
            _ => false,
        }
    })
}

impl SshSettings {
    /// Asks `ssh -G` about the text of a config file.
    pub async fn by_ssh(
        ssh: &Path,
        environment: &[(OsString, OsString)],
        config: &str,
        destination: &Destination<'_>,
    ) -> Result<Self> {
        let mut copy = tempfile::NamedTempFile::new().context("cannot copy it")?;
        let last = if is_read_twice(config) { "final all" } else { "all" };
        write!(copy, "{config}\nMatch {last}\nUser {UNSET}\nIdentityFile {UNSET}\n").context("cannot copy it")?;
        let mut command = tokio::process::Command::new(ssh);
        command.env_clear().envs(environment.iter().cloned()).stdin(Stdio::null()).kill_on_drop(true);
        command.arg("-G").arg("-F").arg(copy.path());
        if let Some(user) = destination.user {
            command.args(["-l", user]);
        }
        if let Some(port) = destination.port {
            command.args(["-p", &port.to_string()]);
        }
        let output = tokio::time::timeout(LIMIT, command.args(["--", destination.host]).output()).await;
        let output = output.context("`ssh -G` did not answer")?.context("cannot run `ssh -G`")?;
        if !output.status.success() {
            let words =
                String::from_utf8_lossy(&output.stderr).replace(&*copy.path().to_string_lossy(), "~/.ssh/config");
            return Err(Error::new(format!("ssh refuses it ({})", readable_lines(&words).join("; "))));
        }
        let mut values = Values::default();
        for (keyword, value) in String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.split_once(' '))
        {
            if value != UNSET {
                values.add(keyword, value);
            }
        }
        values.into_settings(destination)
    }

    /// Reads the text of a config file without ssh. It fails if the answer depends on something that only ssh can decide.
    pub fn by_reading(config: &str, home: &Path, destination: &Destination<'_>) -> Result<Self> {
        reader::read(config, home, destination)?.into_settings(destination)
    }
}

impl Values {
    fn add(&mut self, keyword: &str, value: &str) {
        let Some(keyword) = KEYWORDS.into_iter().find(|known| *known == keyword) else { return };
        let values = self.0.entry(keyword).or_default();
        if !values.iter().any(|known| known == value) {
            values.push(value.to_owned());
        }
    }

    fn first(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword)?.first().map(String::as_str)
    }

    fn host_name(&self, typed: &str) -> String {
        self.first("hostname").unwrap_or(typed).replace("%h", typed).to_ascii_lowercase()
    }

    fn into_settings(mut self, destination: &Destination<'_>) -> Result<SshSettings> {
        Ok(SshSettings {
            host_name: self.host_name(destination.host),
            port: self.first("port").map_or(Ok(22), str::parse).context("its `Port` is not a number")?,
            user: self.first("user").map(str::to_owned),
            identity_agent: self.first("identityagent").map(str::to_owned),
            is_identities_only: matches!(
                &*self.first("identitiesonly").unwrap_or_default().to_lowercase(),
                "yes" | "true"
            ),
            has_proxy: ["proxycommand", "proxyjump"]
                .iter()
                .filter_map(|keyword| self.first(keyword))
                .any(|value| value != "none"),
            identity_files: self.0.remove(IDENTITY_FILE).unwrap_or_default(),
        })
    }
}
