//! What the tree's objects need, and neither the tree nor the cluster has.

use std::collections::{BTreeMap, BTreeSet};

use super::variables::data_id;
use super::{Live, Lookup, Outcome, Tree, abridged, quoted};
use crate::flux::{ArtifactGenerator, Crd, FluxObject, Kind, Reference, View, WrittenKustomization, WrittenRelease};
use crate::object::{Object, ObjectId};

/// The controller of each of Flux's optional kinds, by the group, and by the kind if that matters.
const CONTROLLERS: [(&str, &str, &str); 5] = [
    ("helm.toolkit.fluxcd.io", "", "helm-controller"),
    ("notification.toolkit.fluxcd.io", "", "notification-controller"),
    ("image.toolkit.fluxcd.io", "ImageUpdateAutomation", "image-automation-controller"),
    ("image.toolkit.fluxcd.io", "", "image-reflector-controller"),
    (ArtifactGenerator::GROUP, "", "source-watcher"),
];
/// Kinds from which an operator makes a Secret, and the field that names it if that is not the object's own name.
const SECRET_MAKERS: [(&str, &str); 3] = [
    ("ExternalSecret", "/spec/target/name"),
    ("SealedSecret", "/spec/template/metadata/name"),
    ("OnePasswordItem", ""),
];

impl Tree {
    /// A warning for each Kustomization that fails to build, and for each input that is certainly missing.
    pub fn warnings(&self, live: &Live) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.failures().map(|error| error.message));
        warnings.extend(self.missing_references(live));
        warnings.extend(self.dependency_cycles());
        warnings.extend(self.missing_controllers());
        for (node, built) in self.built() {
            if !built.unset.is_empty() {
                let files = BTreeSet::from_iter(built.unset.values());
                warnings.push(format!(
                    "{node} has no value for {}, used in {}",
                    quoted(built.unset.keys()),
                    quoted(files)
                ));
            }
            let encrypted = built.objects.iter().find(|applied| applied.object.is_encrypted());
            // A root that no file defines is only assumed, and the real one may decrypt.
            let is_defined = !node.definition.file.is_empty();
            if let (true, None, Some(applied)) = (is_defined, &node.kustomization.spec.decryption, encrypted) {
                warnings.push(format!("{node} has no `decryption`, and `{}` is encrypted", applied.file));
            }
        }
        warnings
    }

    /// The SOPS files that none of some age public keys can decrypt, in the Kustomizations that take their keys from a
    /// Secret.
    pub fn files_not_encrypted_for(&self, recipients: &[String], secret: &ObjectId) -> Vec<String> {
        let mut files = BTreeSet::new();
        for (node, built) in self.built() {
            let Some(decryption) = &node.kustomization.spec.decryption else { continue };
            // One that names no Secret gets the controller's own keys.
            let is_it = |keys: &Reference| keys.name == secret.name && node.id().namespace == secret.namespace;
            if decryption.secret_ref.as_ref().is_none_or(is_it) {
                // A file without age recipients is for another kind of key.
                let is_closed = |listed: &[String]| {
                    !listed.is_empty() && !listed.iter().any(|recipient| recipients.contains(recipient))
                };
                files.extend(
                    built.encrypted.iter().filter(|(_, listed)| is_closed(listed)).map(|(file, _)| file.clone()),
                );
            }
        }
        files.into_iter().collect()
    }

    fn missing_references(&self, live: &Live) -> Vec<String> {
        let made = BTreeSet::from_iter(self.objects().filter_map(|applied| secret_made_by(&applied.object)));
        let generators = self.objects().filter(|applied| applied.object.group() == ArtifactGenerator::GROUP);
        let generators = Vec::from_iter(generators.map(|applied| ArtifactGenerator::of(&applied.object)));
        let is_missing = |id: &ObjectId| {
            let is_generated = || generators.iter().any(|generator| generator.rules_for(id).is_some());
            if self.get(id).is_some()
                || made.contains(id)
                || Kind::of(id) == Some(Kind::ExternalArtifact) && is_generated()
            {
                return false;
            }
            let is_vague = id.name.contains("${") || id.namespace.contains("${");
            !is_vague
                && matches!(if id.group.is_empty() { live.data(id) } else { live.flux_object(id) }, Lookup::Absent)
        };
        let mut users = BTreeMap::<ObjectId, Vec<&ObjectId>>::new();
        for (id, (_, applied)) in &self.objects {
            for needed in needs(id, &applied.object).into_iter().filter(is_missing) {
                users.entry(needed).or_default().push(id);
            }
        }
        let is_whole = self.nodes.iter().all(|node| matches!(*node.outcome, Outcome::Built(_)));
        let place = if is_whole { "the repository" } else { "the part of the repository that could be built" };
        let line =
            |(id, users)| format!("{id} is neither in the cluster nor in {place}; it is needed by {}", abridged(users));
        users.into_iter().map(line).collect()
    }

    /// Peels off whatever waits for nothing that is left. What remains waits for ever.
    fn dependency_cycles(&self) -> Option<String> {
        let mut waiting = BTreeMap::<&ObjectId, usize>::new();
        let mut dependents = BTreeMap::<ObjectId, Vec<&ObjectId>>::new();
        for (id, (_, applied)) in
            self.objects.iter().filter(|(id, _)| Kind::of(id).is_some_and(|kind| !kind.is_source()))
        {
            let count = waiting.entry(id).or_default();
            for dependency in FluxObject::of(&applied.object).dependencies().filter(|other| self.get(other).is_some()) {
                dependents.entry(dependency).or_default().push(id);
                *count += 1;
            }
        }
        let mut free = Vec::from_iter(waiting.iter().filter(|(_, count)| **count == 0).map(|(id, _)| *id));
        while let Some(id) = free.pop() {
            waiting.remove(id);
            for dependent in dependents.get(id).into_iter().flatten() {
                let count = waiting.entry(dependent).or_insert(1);
                *count -= 1;
                free.extend((*count == 0).then_some(*dependent));
            }
        }
        (!waiting.is_empty()).then(|| format!("a cycle of `dependsOn` holds up {}", abridged(waiting.keys())))
    }

    /// Only a tree that holds Flux's own CRDs tells which controllers there are.
    fn missing_controllers(&self) -> Vec<String> {
        let crds = Crd::among(self.objects().map(|applied| &applied.object));
        let defined = BTreeSet::from_iter(crds.map(|crd| (crd.group, crd.kind)));
        if !defined.contains(&(Kind::Kustomization.group(), Kind::Kustomization.name())) {
            return Vec::new();
        }
        let mut users = BTreeMap::<&str, Vec<&ObjectId>>::new();
        for id in self.objects.keys().filter(|id| !defined.contains(&(&id.group, &id.kind))) {
            let fits =
                |(group, kind, _): &&(&str, &str, &str)| *group == id.group && (kind.is_empty() || *kind == id.kind);
            if let Some((_, _, controller)) = CONTROLLERS.iter().find(fits) {
                users.entry(controller).or_default().push(id);
            }
        }
        let line =
            |(name, users)| format!("{name} is not among Flux's components; it is needed by {}", abridged(users));
        users.into_iter().map(line).collect()
    }
}

/// What a Kustomization or HelmRelease cannot do without.
fn needs(id: &ObjectId, object: &Object) -> Vec<ObjectId> {
    if Kind::of(id).is_none_or(Kind::is_source) {
        return Vec::new();
    }
    let view = FluxObject::of(object);
    let mut needed = Vec::from_iter(view.chart_repository().or(view.source()).into_iter().chain(view.dependencies()));
    let kustomization = WrittenKustomization::of(object);
    let key = kustomization.decryption_secret.map(|name| ("Secret", name));
    let release = WrittenRelease::of(object);
    let data = kustomization.required_variables().chain(release.required_values()).chain(key);
    needed.extend(data.map(|(kind, name)| data_id(kind, &id.namespace, name)));
    needed.retain(|needed| !needed.name.is_empty() && !needed.kind.is_empty() && !needed.namespace.is_empty());
    needed
}

fn secret_made_by(object: &Object) -> Option<ObjectId> {
    let (_, field) = SECRET_MAKERS.iter().find(|(kind, _)| *kind == object.kind())?;
    Some(data_id("Secret", object.namespace(), object.at(field).as_str().unwrap_or(object.name())))
}
