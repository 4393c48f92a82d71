//! The Receiver that takes a Git host's reports of a push.

use serde_json::{Value, json};

use super::components::ComponentOptions;
use super::sync::GIT_KIND;
use crate::credentials::WEBHOOK_NAME;
use crate::error::{Error, Result};
use crate::object::Object;
use crate::templates;
use crate::text::text;
use crate::values::Provider;

pub const FILE: &str = "receiver.yaml";

pub fn manifest(provider: Provider, components: &ComponentOptions, source: &Object) -> Result<Value> {
    if source.kind() != GIT_KIND {
        return Err(Error::usage(text!("{WebhookUrl} reports pushes to Git, which a cluster with {SyncFrom} does not read"; WebhookUrl, SyncFrom))
            .hint(text!("pass {WebhookUrl}"; WebhookUrl = "")));
    }
    if components.components.iter().all(|name| &**name != "notification-controller") {
        return Err(Error::usage(
            text!("{WebhookUrl} needs notification-controller, which receives the webhook"; WebhookUrl),
        )
        .hint(text!("add it to {Components}, or pass {WebhookUrl}"; Components, WebhookUrl = "")));
    }
    let (kind, events) = match provider {
        // Gitea signs and names its events as GitHub does.
        Provider::Github | Provider::Gitea => ("github", json!(["ping", "push"])),
        Provider::Gitlab => ("gitlab", json!(["Push Hook", "Tag Push Hook"])),
        Provider::BitbucketServer => ("bitbucket", json!(["repo:refs_changed"])),
        Provider::Git => {
            return Err(Error::usage(text!("{WebhookUrl} needs a host's API to register the webhook"; WebhookUrl))
                .hint(text!("name the kind of host in place of `git`, or pass {WebhookUrl}"; WebhookUrl = "")));
        }
    };
    Ok(templates::RECEIVER.fill(&[
        ("name", json!(WEBHOOK_NAME)),
        ("namespace", json!(*components.namespace)),
        ("type", json!(kind)),
        ("events", events),
        ("source", json!(source.name())),
    ]))
}

/// Just enough to address the Receiver.
pub fn reference(namespace: &str) -> Object {
    Object::named("notification.toolkit.fluxcd.io/v1", "Receiver", namespace, WEBHOOK_NAME)
}
