//! `bowline publish`: pushes a checkout to a registry as a Flux artifact.

use super::session::Session;
use crate::error::{Error, Result};
use crate::settings::Request;

pub async fn publish(_: &Session, _: &Request) -> Result<String> {
    Err(Error::usage("this build cannot publish yet"))
}
