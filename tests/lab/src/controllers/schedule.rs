//! When a Flux object is reconciled, and how the result is reported.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use serde_json::{Value, json};

use super::Context;
use super::cache::Kind;
use crate::cluster::api::{elements, text};

pub const TIMESTAMP: &str = "2026-01-01T00:00:00Z";
const FINALIZER: &str = "finalizers.fluxcd.io";

static DURATION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([0-9.]+)(ms|s|m|h)").expect("a valid pattern"));

/// A failed reconciliation, in the terms of a condition.
pub struct Failure {
    pub reason: &'static str,
    pub message: String,
}

impl Failure {
    /// Turns a message into a failure with this reason.
    pub fn of(reason: &'static str) -> impl Fn(String) -> Self {
        move |message| Self { reason, message }
    }
}

/// For each object, what it was last reconciled for and when it is due regardless.
#[derive(Default)]
pub struct Schedule(HashMap<String, (Value, Instant)>);

impl Schedule {
    /// Whether to reconcile now; `inputs` is whatever else triggers that when it changes.
    pub fn claim(&mut self, object: &Value, inputs: Value) -> bool {
        let cause = json!([object["metadata"]["generation"], requested_at(object), inputs]);
        let uid = text(&object["metadata"]["uid"]);
        let is_handled = self.0.get(uid).is_some_and(|(handled, due)| *handled == cause && Instant::now() < *due);
        if is_handled || object["spec"]["suspend"] == true {
            return false;
        }
        self.0.insert(uid.to_owned(), (cause, Instant::now() + interval(object)));
        true
    }

    pub fn retry(&mut self, object: &Value, after: Duration) {
        if let Some((_, due)) = self.0.get_mut(text(&object["metadata"]["uid"])) {
            *due = (*due).min(Instant::now() + after);
        }
    }
}

fn requested_at(object: &Value) -> &Value {
    &object["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"]
}

fn interval(object: &Value) -> Duration {
    let seconds = |part: regex::Captures| {
        let unit = match &part[2] {
            "ms" => 0.001,
            "s" => 1.0,
            "m" => 60.0,
            _ => 3600.0,
        };
        part[1].parse().unwrap_or(0.0) * unit
    };
    Duration::from_secs_f64(
        DURATION.captures_iter(object["spec"]["interval"].as_str().unwrap_or("24h")).map(seconds).sum(),
    )
}

pub fn is_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Adds Flux's finalizer to a live object, and removes it from a deleted one.
pub fn keep_finalizer(context: &Context, kind: Kind, object: &Value) {
    let is_held = elements(&object["metadata"]["finalizers"]).iter().any(|name| name == FINALIZER);
    if is_held == is_deleted(object) {
        let finalizers = if is_held { json!(null) } else { json!([FINALIZER]) };
        let metadata = json!({"resourceVersion": object["metadata"]["resourceVersion"], "finalizers": finalizers});
        // After a conflict, the change that caused it starts another pass.
        let _ = context.api.merge(&kind.path(object), &json!({"metadata": metadata}));
    }
}

pub fn condition(object: &Value, name: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({
        "type": name, "status": status, "reason": reason, "message": format!("{message:.20000}"),
        "observedGeneration": object["metadata"]["generation"], "lastTransitionTime": TIMESTAMP,
    })
}

/// Writes `status` with the conditions for `result`, which holds a reason and a message.
///
/// A failure leaves `observedGeneration` behind, as the real controllers do.
pub fn report(
    context: &Context,
    kind: Kind,
    object: &Value,
    result: Result<(&str, String), Failure>,
    mut status: Value,
) {
    status["lastHandledReconcileAt"] = requested_at(object).clone();
    status["conditions"] = match result {
        Ok((reason, message)) => {
            status["observedGeneration"] = object["metadata"]["generation"].clone();
            json!([condition(object, "Ready", "True", reason, &message)])
        }
        Err(Failure { reason, message }) => json!([
            condition(object, "Reconciling", "True", "ProgressingWithRetry", "Reconciliation in progress"),
            condition(object, "Ready", "False", reason, &message),
        ]),
    };
    write_status(context, kind, object, status);
}

pub fn write_status(context: &Context, kind: Kind, object: &Value, status: Value) {
    let patch = json!({"metadata": {"uid": object["metadata"]["uid"]}, "status": status});
    // The object may have been deleted meanwhile, and then nobody reads its status.
    let _ = context.api.merge(&format!("{}/status", kind.path(object)), &patch);
}
