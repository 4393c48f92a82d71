//! Stands in for notification-controller as far as giving each Receiver its path. It takes no requests.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::cache::Kind;
use super::schedule::{Failure, Schedule, report};
use super::{Context, Controller};
use crate::cluster::api::text;

#[derive(Default)]
pub struct NotificationController(Schedule);

impl Controller for NotificationController {
    fn pass(&mut self, context: &Context) {
        let Some(pod) = context.node.serving("notification-controller") else { return };
        for receiver in context.cache.all(Kind::Receiver) {
            if !self.0.claim(context, Kind::Receiver, &receiver, json!(pod.name)) {
                continue;
            }
            let (name, namespace) = (text(&receiver["metadata"]["name"]), text(&receiver["metadata"]["namespace"]));
            let secret = context.api.secret(namespace, text(&receiver["spec"]["secretRef"]["name"]));
            let path = secret.map(|secret| {
                format!("/hook/{}", hex::encode(Sha256::digest(format!("{}{name}{namespace}", secret["token"]))))
            });
            let status = json!({"webhookPath": path.as_ref().ok()});
            let result = path.map(|path| ("Succeeded", format!("Receiver initialized for path: {path}")));
            report(context, Kind::Receiver, &receiver, result.map_err(Failure::of("TokenNotFound")), status);
        }
    }
}
