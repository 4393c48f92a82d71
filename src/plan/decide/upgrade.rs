//! Stored objects of API versions that a new release no longer has.

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::flux::Crd;
use crate::plan::step::Step;
use crate::state::Observation;
use crate::text::text;
use crate::values::FluxVersion;

/// A release that serves a kind's beta version and stores its successor.
const BRIDGES: [(&str, FluxVersion); 4] = [
    ("OCIRepository", FluxVersion::new(2, 6, 4)),
    ("ImageRepository", FluxVersion::new(2, 7, 5)),
    ("ImagePolicy", FluxVersion::new(2, 7, 5)),
    ("ImageUpdateAutomation", FluxVersion::new(2, 7, 5)),
];

/// The API server refuses a CRD that drops a version in which objects may still be stored.
pub fn migrations(observation: &Observation) -> Result<Vec<Step>> {
    let (mut steps, mut stranded) = (Vec::new(), Vec::new());
    for live in &observation.impact.changing_crds {
        let Some(new) = observation.desired.crd(live.name()) else { continue };
        let (old, new) = (Crd::of(live), Crd::of(new));
        if !new.has_version(old.storage_version()) {
            stranded.push(old);
        } else if observation.impact.crds_with_old_owners.contains(live.name())
            || old.stored_versions.iter().any(|stored| !new.has_version(stored))
        {
            steps.push(Step::Migrate { crd: live.clone(), storage_version: old.storage_version().to_owned() });
        }
    }
    if stranded.is_empty() {
        return Ok(steps);
    }
    let wanted = &observation.desired.components.version;
    let running = observation.cluster.as_ref().and_then(|cluster| cluster.installed.components.as_ref());
    let hint = match running.map(|running| &running.version) {
        Some(running) if running > wanted => {
            format!("stay on {running}, or `bowline uninstall` first and lose those objects").into()
        }
        running => text!("go through {Version} first"; Version = bridge(&stranded, running, wanted)),
    };
    Err(Error::refused(format!("the cluster stores objects in API versions that Flux {wanted} does not have"))
        .details(stranded.iter().map(|crd| format!("{} is stored as {}", crd.kind, crd.storage_version())))
        .hint(hint))
}

fn bridge(stranded: &[Crd<'_>], running: Option<&FluxVersion>, wanted: &FluxVersion) -> FluxVersion {
    let is_stranded = |kind: &str| stranded.iter().any(|crd| crd.kind == kind);
    let known = BRIDGES.into_iter().filter(|(kind, version)| {
        is_stranded(kind) && version < wanted && running.is_none_or(|running| running < version)
    });
    let minor_before = FluxVersion::new(wanted.0.major, wanted.0.minor.saturating_sub(1), 0);
    known.map(|(_, version)| version).min().unwrap_or(minor_before)
}

/// The releases after `current` and before `wanted` that serve both the old and the new version of one of these kinds.
pub fn releases_to_go_through(kinds: &[&str], current: &FluxVersion, wanted: &FluxVersion) -> BTreeSet<FluxVersion> {
    let is_needed = |(kind, release): &(&str, FluxVersion)| {
        kinds.contains(kind) && current.0.minor < release.0.minor && release < wanted
    };
    BRIDGES.into_iter().filter(is_needed).map(|(_, release)| release).collect()
}
