//! What a resource keeps of an installation that was there before it.
//!
//! An option that the configuration leaves out normally goes back to its default. That would strip an adopted cluster,
//! so the first apply resets nothing. It then notes the options that it found, and each of them stays as installed
//! until the configuration has set it once.

use bowline::{OptionId, Settings, ValueKind};

use super::notes::Notes;
use super::protocol::Diagnostic;
use super::schema::{DRIFT, KUBERNETES};
use super::value::Value;
use super::{diagnostics, options};

/// Whether the resource has yet to look at its cluster: it is new, or its import could not reach the cluster.
pub fn is_pending(prior: &Value) -> bool {
    prior.get(DRIFT).is_null()
}

/// Whether nothing is known yet of the cluster that is wanted. An import can only look at the provider's own cluster.
pub fn is_new_to(prior: &Value, wanted: &Value) -> bool {
    is_pending(prior) || (prior.get(KUBERNETES).is_null() && !wanted.get(KUBERNETES).is_null())
}

/// The options that a run with these settings must leave as installed.
pub fn kept(prior: &Value, wanted: &Value, notes: &Notes, settings: &Settings) -> Vec<OptionId> {
    if settings.is_on(OptionId::Exact) {
        return Vec::new();
    }
    let mut kept = if is_new_to(prior, wanted) { remembered().collect() } else { notes.kept() };
    kept.retain(|option| match option {
        OptionId::Var if settings.has(OptionId::VarFile) => false,
        OptionId::TokenAuth if settings.has(OptionId::WithBearerToken) => false,
        _ => !settings.has(*option),
    });
    kept
}

/// The options that the cluster has, and those of which it cannot tell.
pub fn found_in(installed: &Settings) -> Vec<OptionId> {
    remembered().filter(|option| installed.has(*option) || !is_reported(*option)).collect()
}

/// Prints the attributes that would say what is kept.
pub fn warning(subject: &str, installed: &Settings, kept: &[OptionId]) -> Option<Diagnostic> {
    let attributes = options::attributes_for(installed).filter(|(option, _)| kept.contains(option));
    let lines: String =
        attributes.map(|(option, value)| format!("\n  {}", diagnostics::assignment(option, &value))).collect();
    if lines.is_empty() {
        return None;
    }
    let detail = format!(
        "They stay as installed. To manage them here, add:\n{lines}\n\n\
         To reset them, set `exact = true`. That also drops each patch and key that the configuration leaves out."
    );
    Some(diagnostics::note(format!("{subject} has options that the configuration leaves out"), detail))
}

fn remembered() -> impl Iterator<Item = OptionId> {
    OptionId::all().filter(|option| option.spec().is_remembered())
}

/// Whether [`Engine::installed_settings`](bowline::Engine::installed_settings) has this option whenever it is in use.
fn is_reported(option: OptionId) -> bool {
    matches!(option.spec().kind, ValueKind::Text | ValueKind::Switch | ValueKind::Number)
        && !matches!(option, OptionId::SshHostname | OptionId::GithubAppId)
}
