//! Sorts the registry client's errors by what to do next.

use std::time::Duration;

use oci_client::errors::{OciDistributionError, OciEnvelope, OciErrorCode};

use crate::error::Error;
use crate::net::{Failure, Kind, readable_lines};
use crate::text::text;

/// The client does not pass on how long a registry asks it to wait.
const THROTTLED: Kind = Kind::Throttled(Duration::ZERO);

/// No URL is repeated, since that of an upload holds a token.
pub fn of(cause: OciDistributionError) -> Failure {
    match cause {
        OciDistributionError::RequestError(cause) => match cause.status() {
            Some(status) => by_status(status.as_u16(), ""),
            None => of_connection(&cause),
        },
        OciDistributionError::ServerError { code, message, .. } => by_status(code, &message),
        OciDistributionError::UnauthorizedError { .. } => by_status(401, ""),
        OciDistributionError::RegistryError { envelope, .. } => {
            let kind = envelope.errors.first().map_or(Kind::Rejected, |error| kind_of(&error.code));
            Failure::new(kind, Error::new(summary(kind)).details(sentences(&envelope)))
        }
        // The status of the token service's answer is lost by now.
        OciDistributionError::AuthenticationFailure(body) => {
            let words = body.to_lowercase().replace(' ', "");
            let kind = match () {
                () if words.contains("toomanyrequests") => THROTTLED,
                () if ["unavailable", "badgateway", "timeout"].iter().any(|sign| words.contains(sign)) => {
                    Kind::Transient
                }
                () => Kind::Denied,
            };
            Failure::new(kind, Error::new(summary(kind)).details(words_in(&body)))
        }
        // The parser's message may quote a token.
        OciDistributionError::RegistryTokenDecodeError(_) => not_a_registry("its token cannot be read"),
        OciDistributionError::IoError(cause) => Error::caused_by(cause).into(),
        other => not_a_registry(&other.to_string()),
    }
}

pub fn not_a_registry(cause: &str) -> Failure {
    let error = Error::new("the server does not answer as an OCI registry does").details(readable_lines(cause));
    error.hint("check the registry's address").into()
}

fn by_status(code: u16, body: &str) -> Failure {
    let kind = match code {
        401 | 403 => Kind::Denied,
        404 => Kind::Missing,
        429 => THROTTLED,
        408 | 500 | 502..=504 => Kind::Transient,
        _ => Kind::Rejected,
    };
    Failure::new(kind, Error::new(format!("{} ({code})", summary(kind))).details(words_in(body)))
}

fn kind_of(code: &OciErrorCode) -> Kind {
    match code {
        OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound => Kind::Missing,
        OciErrorCode::Unauthorized | OciErrorCode::Denied => Kind::Denied,
        OciErrorCode::Toomanyrequests => THROTTLED,
        _ => Kind::Rejected,
    }
}

fn summary(kind: Kind) -> &'static str {
    match kind {
        Kind::Missing => "the registry does not have that repository",
        Kind::Denied => "the registry denies access",
        Kind::Throttled(_) => "the registry limits the rate of requests",
        Kind::Transient => "the registry has a fault",
        _ => "the registry refuses the request",
    }
}

fn words_in(body: &str) -> Vec<String> {
    match serde_json::from_str::<OciEnvelope>(body) {
        Ok(envelope) => sentences(&envelope),
        Err(_) if body.trim_start().starts_with('<') => Vec::new(),
        Err(_) => readable_lines(body),
    }
}

fn sentences(envelope: &OciEnvelope) -> Vec<String> {
    envelope.errors.iter().flat_map(|error| readable_lines(&error.message)).collect()
}

fn of_connection(cause: &reqwest::Error) -> Failure {
    let innermost = std::iter::successors(Some(cause as &dyn std::error::Error), |error| error.source()).last();
    let reason = innermost.map(ToString::to_string).unwrap_or_default();
    let error = |summary: &str| Error::new(format!("{summary} ({reason})"));
    if reason.contains("CaUsedAsEndEntity") {
        let hint = "give the registry a certificate that an authority has signed, or one with `CA:FALSE`";
        error("the registry's certificate is that of an authority").hint(hint).into()
    } else if reason.contains("invalid peer certificate") {
        let hint = text!("give the certificate of the CA that signed it with {CaFile}"; CaFile);
        error("the registry's certificate is not trusted").hint(hint).into()
    } else if cause.is_connect() && reason.contains("corrupt message") {
        let hint = text!("check the port; for plain HTTP pass {InsecureRegistry}"; InsecureRegistry);
        error("the registry does not speak TLS").hint(hint).into()
    } else if cause.is_connect() {
        Failure::new(Kind::Unreachable, error("cannot connect").hint("check the address, `HTTPS_PROXY` and `NO_PROXY`"))
    } else if cause.is_builder() {
        not_a_registry("it names an address that cannot be read")
    } else {
        Failure::new(Kind::Transient, error("the connection broke"))
    }
}
