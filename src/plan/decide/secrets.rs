//! Writes of Secrets, and the Secrets other than the sync credential.

use std::collections::BTreeSet;

use secrecy::ExposeSecret;

use crate::cluster::ClusterState;
use crate::credentials::secret::{AGE_ENTRY, AGE_SECRET, Secret};
use crate::error::{Error, Result};
use crate::plan::observe::Situation;
use crate::plan::step::Step;
use crate::plan::{Action, Change, Place};

/// The step from one state of a Secret to another, if they differ. Its change names entries and never values.
pub fn write_step(before: &Secret, after: &Secret, takes_deploy_token: bool) -> Option<Step> {
    let names = before.entries().into_iter().chain(after.entries());
    let entries = Vec::from_iter(BTreeSet::from_iter(names.filter(|entry| !before.has_same_entry(after, entry))));
    let note = if entries.is_empty() { "annotations".to_owned() } else { entries.join(", ") };
    let change = Change::new(Place::Cluster, Action::to_reach(before.exists()), after.id()).noting(note);
    (before != after).then(|| Step::WriteSecret {
        secret: after.clone(),
        takes_deploy_token,
        changes_values: !entries.is_empty(),
        change,
    })
}

#[derive(Default)]
pub struct OtherSecrets {
    pub store: Vec<Step>,
    /// For once Flux no longer refers to them.
    pub remove: Vec<Step>,
}

/// The image pull Secret and the SOPS key.
pub fn others(situation: &Situation, cluster: &ClusterState) -> Result<OtherSecrets> {
    let (request, desired) = (&situation.request, &situation.desired);
    let mut steps = OtherSecrets::default();
    let mut store = |name: &str, edit: &dyn Fn(&mut Secret)| {
        let (stored, mut wanted) = (cluster.secret(name), cluster.secret(name));
        edit(&mut wanted);
        if let Some(manager) = stored.manager().filter(|_| wanted != stored) {
            return Err(Error::new(format!("{} would have to change, but {manager} manages it", stored.id()))
                .hint("change it where it comes from, and leave out `--registry-creds` or `--sops-age-key-file`"));
        }
        steps.store.extend(write_step(&stored, &wanted, false));
        Ok(())
    };
    if let Some((username, password)) = &request.inputs.registry_login {
        let name = desired.components.image_pull_secret.as_ref().ok_or_else(|| {
            Error::usage("`--registry-creds` needs a Secret to go into").hint("add `--image-pull-secret=NAME`")
        })?;
        store(name, &|secret| secret.set_registry_login(&desired.components.registry, username, password))?;
    }

    let stored = cluster.secret(AGE_SECRET);
    if let Some(key) = &request.inputs.age_key {
        store(AGE_SECRET, &|secret| secret.set(AGE_ENTRY, key.expose_secret()))?;
    } else if desired.record.has_age_key && stored.entries().is_empty() {
        return Err(Error::usage("the cluster is to decrypt with an age key that it does not have")
            .hint("pass `--sops-age-key-file=FILE`, or `--sops-age-key-file=` to turn decryption off"));
    } else if !desired.record.has_age_key && stored.has(AGE_ENTRY) && stored.manager().is_none() {
        let mut rest = stored.clone();
        rest.remove(AGE_ENTRY);
        let deletion = rest.entries().is_empty().then(|| Step::Delete(stored.expose_object().reference()));
        steps.remove.extend(deletion.or_else(|| write_step(&stored, &rest, false)));
    }
    Ok(steps)
}
