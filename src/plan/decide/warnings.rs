//! Warnings about options that are valid, but that may not do what the user expects.

use crate::manifests::Installed;
use crate::settings::{OptionId, Settings};
use crate::state::Observation;
use crate::text::{Text, text};

pub fn about_options(observation: &Observation) -> Vec<Text> {
    let mut warnings = observation.desired.warnings.clone();
    warnings.extend(skipped_for_added_controllers(observation));
    warnings.extend(secret_in_override(observation));
    warnings.extend(about_the_tree(observation).into_iter().map(Text::from));
    warnings
}

fn about_the_tree(observation: &Observation) -> Vec<String> {
    let outlook = &observation.impact.outlook;
    let mut warnings = [&outlook.warnings[..], &outlook.breakage.possible].concat();
    if !observation.commits_an_upgrade() {
        let certain = outlook.breakage.certain.iter();
        warnings.extend(certain.map(|error| format!("{}: {}", error.message, error.details.join("; "))));
    }
    warnings
}

fn skipped_for_added_controllers(observation: &Observation) -> Option<Text> {
    let (desired, chosen) = (&observation.desired, &observation.request.settings);
    let chosen = chosen.differing_from(&Installed::default_settings());
    let options = [OptionId::Registry, OptionId::ImagePullSecret].into_iter().filter(|id| chosen.has_value(*id));
    let flags = Text::join(options, " and ");
    let added: Vec<&str> = desired.record.added.iter().map(|name| &**name).collect();
    (!flags.is_empty() && !added.is_empty() && !desired.edits.is_empty()).then(|| {
        text!("only Flux's own controllers follow {flags}; use {Patch} for the images of {}",
            
            added.join(", "); flags => flags, Patch)
    })
}

fn secret_in_override(observation: &Observation) -> Option<Text> {
    let text = observation.request.inputs.kustomization.as_ref().filter(|_| !observation.desired.edits.is_empty())?;
    (text.contains("stringData") || (text.contains("secretGenerator") && text.contains("literals"))).then(|| {
        text!("{KustomizationOverride} seems to hold the values of a Secret, and is committed as it is"; KustomizationOverride)
    })
}

/// A config file looks complete, so a run from one names the options that are in force although `given` omits them.
pub fn omitted_options(given: &Settings, observation: &Observation) -> Option<Text> {
    let omitted = observation.earlier().chosen_options().into_iter().filter(|id| !given.has(*id));
    let names: Vec<String> = omitted.map(|id| format!("`{id}`")).collect();
    (given.has(OptionId::Config) && !names.is_empty()).then(|| {
        format!(
            "the config file omits {}, so the installed value stays; with `exact: true` it goes back to its default",
            names.join(", ")
        )
        .into()
    })
}
