//! Reads the options from objects as they are built or as they run, where patches may have overridden what was chosen.

use serde_json::Value;

use super::build::Build;
use super::components::{self, ComponentOptions};
use super::compose::Composition;
use super::images::Image;
use super::presets::Presets;
use super::selection;
use super::sync::SyncObjects;
use crate::error::Result;
use crate::object::Object;
use crate::settings::{OptionId, Settings};

/// The options that stand for a set of patches. Overriding a part of such a set is a way to tune it.
const PRESETS: [OptionId; 7] = [
    OptionId::Size,
    OptionId::Multitenant,
    OptionId::NodeSelector,
    OptionId::WorkloadIdentity,
    OptionId::ControllerProxy,
    OptionId::Openshift,
    OptionId::ArtifactStorage,
];

/// The options with a single value on which all of Flux's controllers among `objects` agree, and those of `sync`.
pub fn settings(objects: &[Object], sync: &SyncObjects) -> Settings {
    let shown: Vec<Settings> = components::controllers(objects).map(components::shown_by).collect();
    let Some(first) = shown.first() else { return sync.as_settings() };
    let is_agreed = |id: OptionId| {
        let mut showing = shown.iter().filter(|other| other.has(id));
        !id.spec().is_list
            && first.values(id).count() == 1
            && showing.all(|other| other.values(id).eq(first.values(id)))
    };
    first.only(is_agreed).over(&sync.as_settings())
}

/// An option that was given, and that has no effect on the built objects.
#[derive(Debug, Clone, PartialEq)]
pub struct Defeat {
    pub option: OptionId,
    /// What is in force in its place, if that can be said in a few words.
    pub instead: Option<String>,
}

/// The options of `given` that patches override. `written` are the sync objects before any patch.
pub fn defeated(
    given: &Settings,
    composition: &Composition<'_>,
    written: &SyncObjects,
    build: &Build,
) -> Result<Vec<Defeat>> {
    let components = composition.components;
    let asked = selection::as_settings(components).over(&written.as_settings()).over(&written.followed());
    let shown = shown_by(build, components);
    let mut defeats = Vec::new();
    for option in given.ids().filter(|id| given.has_value(*id)) {
        if PRESETS.contains(&option) {
            let presets = Presets::chosen_in(&given.only(|id| id == option).options()?, components, None);
            let effects = effects_of(&presets, composition, build);
            if !effects.is_empty() && !effects.contains(&true) {
                defeats.push(Defeat { option, instead: None });
            }
        } else if matches!(option, OptionId::ControllerArg | OptionId::FeatureGate) {
            defeats.extend(overridden_argument(option, composition, build));
        } else if shown.iter().any(|part| part.has(option)) {
            let found: Vec<&str> = shown.iter().flat_map(|part| part.values(option)).collect();
            if asked.values(option).any(|value| !found.contains(&value)) {
                let instead = if option.spec().is_list { None } else { found.first().map(ToString::to_string) };
                defeats.push(Defeat { option, instead });
            }
        }
    }
    Ok(defeats)
}

/// What each controller shows, what the sync objects show, and what the set of objects shows.
fn shown_by(build: &Build, options: &ComponentOptions) -> Vec<Settings> {
    let sync = build.sync(&options.namespace);
    let mut whole = sync.as_settings().over(&sync.followed());
    let deployments = build.objects.iter().filter(|object| object.kind() == "Deployment");
    for option in [OptionId::Components, OptionId::ComponentsExtra] {
        whole.put_all(option, deployments.clone().map(Object::name));
    }
    if build.objects.iter().all(|object| object.kind() != "NetworkPolicy") {
        whole.put(OptionId::NetworkPolicy, false);
    }
    components::controllers(&build.objects).map(components::shown_by).chain([whole]).collect()
}

fn overridden_argument(option: OptionId, composition: &Composition<'_>, build: &Build) -> Option<Defeat> {
    components::controllers(&build.objects).find_map(|controller| {
        let mut named = composition.named_arguments(controller.name()).into_iter();
        let ours = composition.arguments(controller.name());
        let instead = named.find_map(|argument| {
            let is_gate = argument.starts_with("--feature-gates=");
            if is_gate == (option == OptionId::FeatureGate) { overriding(controller, &argument, &ours) } else { None }
        })?;
        Some(Defeat { option, instead: Some(format!("{instead} for {}", controller.name())) })
    })
}

/// What takes the place of one of our arguments, unless it or a later one of `ours` is in force.
pub(super) fn overriding(controller: &Object, argument: &str, ours: &[String]) -> Option<String> {
    let flag = |word: &str| word.split('=').next().map(str::to_owned);
    let built = components::arguments(controller).filter(|word| flag(word) == flag(argument));
    let built: Vec<&str> = built.collect();
    match built.last() {
        None => Some(format!("no `{}`", flag(argument)?)),
        Some(last) if ours.iter().any(|own| own == last) => None,
        // Feature gates add up, and of two values for one gate the later counts.
        Some(last) if last.starts_with("--feature-gates=") => {
            let all: Vec<&str> = built.iter().flat_map(|word| gates_in(word)).collect();
            let holds = |gate: &str| all.iter().rfind(|other| flag(other) == flag(gate)) == Some(&gate);
            (!gates_in(argument).all(holds)).then(|| format!("`{last}`"))
        }
        Some(last) => Some(format!("`{last}`")),
    }
}

fn gates_in(argument: &str) -> impl Iterator<Item = &str> {
    argument.trim_start_matches("--feature-gates=").split(',')
}

/// For each argument and each field that the presets set, whether the build has it.
fn effects_of(presets: &Presets, composition: &Composition<'_>, build: &Build) -> Vec<bool> {
    let mut effects = Vec::new();
    for object in &build.objects {
        let name = object.name();
        if composition.components.components.iter().all(|controller| **controller != *name) {
            continue;
        }
        let patch = match object.kind() {
            "Deployment" => {
                let ours = composition.arguments(name);
                effects.extend(presets.arguments(name).map(|argument| overriding(object, &argument, &ours).is_none()));
                presets.deployment_patch(name)
            }
            "ServiceAccount" => presets.service_account_patch(name),
            _ => continue,
        };
        if !patch.is_null() {
            compare(&patch, &object.json, &mut effects);
        }
    }
    effects
}

fn compare(patch: &Value, built: &Value, effects: &mut Vec<bool>) {
    match patch {
        Value::Object(fields) => {
            // A name only picks an item of a list, and a `$` starts a directive.
            for (key, field) in fields.iter().filter(|(key, _)| *key != "name" && !key.starts_with('$')) {
                compare(field, &built[key], effects);
            }
        }
        Value::Array(items) => {
            for item in items {
                let same = built.as_array().and_then(|all| all.iter().find(|other| other["name"] == item["name"]));
                compare(item, same.unwrap_or(&Value::Null), effects);
            }
        }
        value => effects.push(value == built),
    }
}

/// A controller that an overlay keeps from the image of the chosen release.
#[derive(Debug, Clone, PartialEq)]
pub struct HeldBack {
    pub controller: String,
    pub image: String,
    /// The tag that the release has.
    pub wanted: String,
}

/// The controllers whose built image is not the release's. One that the same commit changes is taken to be up to date.
pub fn held_back(release: &[Object], before: &Build, after: &Build) -> Vec<HeldBack> {
    let image_in = |objects: &[Object], name: &str| {
        components::controllers(objects)
            .find(|found| found.name() == name)
            .map(|found| components::image(found).to_owned())
    };
    let held_back = |controller: &Object| {
        let (name, wanted) = (controller.name(), Image::of(components::image(controller)).tag?);
        let image = image_in(&after.objects, name)?;
        // A rebuilt image often has the release's tag with a suffix.
        let is_current = Image::of(&image).tag.is_some_and(|tag| tag.contains(wanted.trim_start_matches('v')));
        let stays = image_in(&before.objects, name).is_none_or(|old| old == image);
        (stays && !is_current).then(|| HeldBack { controller: name.to_owned(), image, wanted: wanted.to_owned() })
    };
    components::controllers(release).filter_map(held_back).collect()
}

/// Each controller whose image changes, with the tag that it has and the one that it gets.
pub fn new_images(before: &Build, after: &Build) -> Vec<[String; 3]> {
    let tag = |controller: &Object| {
        let image = Image::of(components::image(controller));
        image.tag.or(image.digest).unwrap_or("latest").to_owned()
    };
    let change = |new: &Object| {
        let old = components::controllers(&before.objects).find(|old| old.name() == new.name())?;
        (tag(old) != tag(new)).then(|| [new.name().to_owned(), tag(old), tag(new)])
    };
    components::controllers(&after.objects).filter_map(change).collect()
}
