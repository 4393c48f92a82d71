//! A webhook as GitHub describes it. Gitea follows the same form.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::state::Hook;

#[derive(Deserialize)]
pub struct HookRecord {
    id: u64,
    active: bool,
    events: Vec<String>,
    config: Value,
    /// Only Gitea has this.
    branch_filter: Option<String>,
    /// Only GitHub has this.
    #[serde(default)]
    last_response: Value,
}

impl HookRecord {
    /// `shows_secret` says whether the host lists a placeholder for a hook's secret.
    pub fn describe(self, shows_secret: bool) -> Hook {
        let Self { id, config, last_response, .. } = &self;
        let has_failed = match last_response["code"].as_u64() {
            Some(code) => code >= 300,
            None => last_response["status"].as_str().is_some_and(|status| !matches!(status, "unused" | "active")),
        };
        Hook {
            id: *id,
            url: config["url"].as_str().unwrap_or_default().into(),
            is_intact: self.active
                && self.events.iter().any(|event| event == "push")
                && matches!(self.branch_filter.as_deref(), None | Some("" | "*"))
                && config["content_type"] == "json"
                && ![json!("1"), json!(1)].contains(&config["insecure_ssl"])
                && (!shows_secret || config["secret"].is_string()),
            failure: has_failed.then(|| last_response["message"].as_str().unwrap_or("no reason was given").to_owned()),
        }
    }
}

/// The request that makes a hook for pushes.
pub fn new_hook(url: &secrecy::SecretString, token: &secrecy::SecretString) -> Value {
    let [url, secret] = [url, token].map(secrecy::ExposeSecret::expose_secret);
    json!({"active": true, "events": ["push"], "config": {"url": url, "content_type": "json", "secret": secret}})
}
