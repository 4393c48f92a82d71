//! Tries a new credential against the repository before a cluster is given it.

use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};
use crate::git::{GitServer, Listing};
use crate::net::{Deadline, Kind, backoff};
use crate::text::text;
use crate::values::RepositoryUrl;

/// A host takes a moment to honour a new credential.
const PAUSES_FOR_THE_HOST: usize = 7;
/// OpenSSH adds 5 seconds of penalty for each failed login, and turns an address away once 15 have built up.
/// These pauses stay below that. The last one repeats.
const PAUSES_FOR_THE_USER: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(5), Duration::from_secs(10)];
/// The time that one more attempt needs before `--timeout`.
const TIME_FOR_AN_ATTEMPT: Duration = Duration::from_secs(2);

/// Lists the repository's branches with a credential that the host should know already.
pub async fn prove(remote: &dyn GitServer, url: &RepositoryUrl, deadline: &Deadline) -> Result<()> {
    let mut pauses = backoff().take(PAUSES_FOR_THE_HOST);
    loop {
        let (Listing::Missing(refusal) | Listing::Denied(refusal)) = remote.refs().await? else { return Ok(()) };
        match pauses.next().filter(|pause| *pause * 2 < deadline.left()) {
            Some(pause) => tokio::time::sleep(pause).await,
            None => {
                return Err(refused(url, refusal).hint(
                    text!("check that the credential is registered there, and {SshHostname} if SSH has another address"; SshHostname),
                ));
            }
        }
    }
}

/// Keeps trying a key until the user has registered it. A broken connection does not end the wait, which would lose the key.
pub async fn await_registration(remote: &dyn GitServer, url: &RepositoryUrl, deadline: &Deadline) -> Result<()> {
    let mut pauses = PAUSES_FOR_THE_USER.into_iter();
    loop {
        let failure = match remote.try_login().await {
            Ok(()) => return Ok(()),
            Err(failure) if failure.kind == Kind::Permanent => return Err(failure.error),
            Err(failure) => failure,
        };
        let time_left = deadline.left().saturating_sub(TIME_FOR_AN_ATTEMPT);
        if time_left.is_zero() {
            return Err(refused(url, failure.error)
                .hint(text!("register the key within {Timeout}, or pass one that works to {PrivateKeyFile}"; Timeout, PrivateKeyFile)));
        }
        tokio::time::sleep(pauses.next().unwrap_or(PAUSES_FOR_THE_USER[2]).min(time_left)).await;
    }
}

fn refused(url: &RepositoryUrl, refusal: Error) -> Error {
    Error::new(format!("{url} refuses the new credential, so the cluster was not given it"))
        .with_kind(ErrorKind::Auth)
        .details([refusal.message])
}
