//! A request to reconcile, and how to recognise its answer.

use super::FluxObject;

/// The token in an object's `requestedAt` annotation, which the controller copies into the status when it is done.
pub struct ReconcileRequest {
    token: String,
    has_landed: bool,
}

impl ReconcileRequest {
    pub fn new(token: String) -> Self {
        Self { token, has_landed: false }
    }

    /// Someone else's later request replaces ours, and its answer serves as well.
    pub fn is_answered_by(&mut self, object: &FluxObject) -> bool {
        let (asked, handled) =
            (object.metadata.annotations.requested_at.as_ref(), &object.status.last_handled_reconcile_at);
        self.has_landed |= asked == Some(&self.token);
        *handled == self.token || (self.has_landed && asked == Some(handled))
    }
}
