//! How a GitHub App logs in: a signed JWT buys an installation token.

use std::time::{SystemTime, UNIX_EPOCH};

use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};

use super::github::{error, not_found};
use super::state::{State, new_secret};
use crate::Reply;

/// The id of the App that [`super::Forge::install_app`] installs.
pub const APP_ID: u64 = 4711;
/// The id of that App's installation.
pub const APP_INSTALLATION_ID: u64 = 815;

const LONGEST_LIFE_IN_SECONDS: u64 = 600;

pub fn issue_token(state: &mut State, jwt: &str, installation: &str) -> Reply {
    if !is_valid(state, jwt) {
        return error(401, "A JSON web token could not be decoded");
    }
    if installation != APP_INSTALLATION_ID.to_string() {
        return not_found();
    }
    let token = new_secret(&format!("ghs_{APP_ID}_"));
    state.installation_tokens.push(token.clone());
    let permissions = json!({"administration": "write", "contents": "write", "pull_requests": "write"});
    Reply::json(201, json!({"token": token, "expires_at": "2999-01-01T00:00:00Z", "permissions": permissions}))
}

fn is_valid(state: &State, jwt: &str) -> bool {
    let Some(pem) = &state.app_public_key else { return false };
    let key = DecodingKey::from_rsa_pem(pem.as_bytes()).expect("ssh-keygen's key is valid");
    let Ok(token) = jsonwebtoken::decode::<Value>(jwt, &key, &Validation::new(Algorithm::RS256)) else { return false };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970").as_secs();
    let claims = token.claims;
    claims["iss"].to_string().trim_matches('"') == APP_ID.to_string()
        && claims["iat"].as_u64().is_some_and(|issued| issued <= now)
        && claims["exp"].as_u64().is_some_and(|expires| expires <= now + LONGEST_LIFE_IN_SECONDS)
}
