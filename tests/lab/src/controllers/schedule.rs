//! When a Flux object is reconciled, and how the result is reported.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use regex::Regex;
use serde_json::{Value, json};

use super::Context;
use super::cache::Kind;
use crate::cluster::api::{elements, text};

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
    ///
    /// A suspended object is not reconciled. As with the real controllers, a request to do so is still answered.
    pub fn claim(&mut self, context: &Context, kind: Kind, object: &Value, inputs: Value) -> bool {
        let cause = json!([object["metadata"]["generation"], requested_at(object), inputs]);
        let uid = text(&object["metadata"]["uid"]);
        if self.0.get(uid).is_some_and(|(handled, due)| *handled == cause && Instant::now() < *due) {
            return false;
        }
        self.0.insert(uid.to_owned(), (cause, Instant::now() + interval(object)));
        if object["spec"]["suspend"] == true {
            write_status(context, kind, object, json!({"lastHandledReconcileAt": requested_at(object)}));
            return false;
        }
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

/// Writes conditions, each a type, status, reason and message.
///
/// The real controllers stamp them with the generation that the object has by now, not the one that they reconciled.
fn write_conditions(context: &Context, kind: Kind, object: &Value, conditions: &[[&str; 4]]) {
    let latest = context.cache.latest(kind, object).unwrap_or_else(|| object.clone());
    let condition = |[name, status, reason, message]: &[&str; 4]| {
        json!({
            "type": name, "status": status, "reason": reason, "message": format!("{message:.20000}"),
            "observedGeneration": latest["metadata"]["generation"], "lastTransitionTime": now(),
        })
    };
    write_status(context, kind, object, json!({"conditions": conditions.iter().map(condition).collect::<Value>()}));
}

pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// Shows that a reconciliation is under way, and at which step.
pub fn report_progress(context: &Context, kind: Kind, object: &Value, step: &str) {
    let conditions = [
        ["Reconciling", "True", "Progressing", step],
        ["Ready", "Unknown", "Progressing", "Reconciliation in progress"],
    ];
    write_conditions(context, kind, object, &conditions);
}

/// Writes the conditions for `result`, which holds a reason and a message, and then `status`.
///
/// As with the real controllers, those are two requests, and a failure leaves `observedGeneration` behind.
pub fn report(
    context: &Context,
    kind: Kind,
    object: &Value,
    result: Result<(&str, String), Failure>,
    mut status: Value,
) {
    status["lastHandledReconcileAt"] = requested_at(object).clone();
    match result {
        Ok((reason, message)) => {
            status["observedGeneration"] = object["metadata"]["generation"].clone();
            write_conditions(context, kind, object, &[["Ready", "True", reason, &message]]);
        }
        Err(Failure { reason, message }) => {
            let retrying = ["Reconciling", "True", "ProgressingWithRetry", "Reconciliation in progress"];
            write_conditions(context, kind, object, &[retrying, ["Ready", "False", reason, &message]]);
        }
    }
    write_status(context, kind, object, status);
}

pub fn write_status(context: &Context, kind: Kind, object: &Value, status: Value) {
    let patch = json!({"metadata": {"uid": object["metadata"]["uid"]}, "status": status});
    // The object may have been deleted meanwhile, and then nobody reads its status.
    let _ = context.api.merge(&format!("{}/status", kind.path(object)), &patch);
}
