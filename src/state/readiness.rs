//! Short forms of the most common questions to the views in `flux`, for filters over objects.

use jiff::Timestamp;

use crate::credentials::WebhookToken;
use crate::flux::{Deployment, FluxObject, Receiver, View};
use crate::object::Object;

/// The annotation on an object that Bowline suspended.
pub const SUSPENDED_BY_BOWLINE: &str = "bowline/held";

pub fn is_healthy(object: &Object) -> bool {
    FluxObject::of(object).is_healthy()
}

pub fn is_download_stuck(kustomization: &Object, now: Timestamp) -> bool {
    FluxObject::of(kustomization).is_download_stuck(now)
}

/// Whether a Receiver takes requests at this token's path.
pub fn is_receiving(receiver: &Object, token: &WebhookToken) -> bool {
    Receiver::of(receiver).is_receiving_at(&token.path)
}

pub fn is_suspended(object: &Object) -> bool {
    FluxObject::of(object).spec.suspend
}

pub fn is_suspended_by_bowline(object: &Object) -> bool {
    FluxObject::of(object).is_suspended_by_bowline()
}

pub fn is_available(deployment: &Object) -> bool {
    Deployment::of(deployment).is_available()
}

pub fn is_rolled_out(deployment: &Object) -> bool {
    Deployment::of(deployment).is_rolled_out()
}

pub fn pod_selector(deployment: &Object) -> String {
    Deployment::of(deployment).pod_selector()
}
