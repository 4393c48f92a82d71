//! Stops a run whose options the user's overlay would override, so that it never reports what it did not do.

use super::{Desired, ManifestInputs};
use crate::error::{Error, Result};
use crate::files::{Edited, Files};
use crate::manifests::build::Build;
use crate::manifests::compose::Composition;
use crate::manifests::in_force::{self, Defeat};
use crate::manifests::{Installed, components, culprit};
use crate::overlay::Kustomize;
use crate::settings::{OptionId, Settings};
use crate::text::{Text, text};

impl ManifestInputs<'_> {
    /// Fails if an option of `given` has no effect on the build, and returns the warnings otherwise.
    ///
    /// A config file or a Terraform resource repeats its options in every run. One that stays as it was gets a warning,
    /// so that a later patch does not keep every other change from going through.
    pub fn check_in_force(
        &self,
        given: &Settings,
        desired: &Desired,
        files: &dyn Files,
        kustomize: &dyn Kustomize,
    ) -> Result<Vec<Text>> {
        let (files, sync) = (Edited { base: files, edits: &desired.edits }, self.sync_options()?);
        if given.has_value(OptionId::Version) {
            self.refuse_empty_upgrade(desired, &files, kustomize)?;
        }
        let Desired { components, record, plain_sync, .. } = desired;
        let composition =
            Composition { folder: self.folder, request: self.request, components, record, sync: sync.as_ref() };
        let is_standing = given.has(OptionId::Config) || given.is_on(OptionId::Exact);
        let mut warnings = Vec::new();
        for Defeat { option, instead } in in_force::defeated(given, &composition, plain_sync, &desired.build)? {
            let only = given.only(|id| id == option);
            let is_defeated = |build: &Build| {
                in_force::defeated(&only, &composition, plain_sync, build).is_ok_and(|found| !found.is_empty())
            };
            let instead = instead.map(|value| format!(" with {value}")).unwrap_or_default();
            let culprit = self.name_culprit(&files, kustomize, is_defeated);
            let message =
                text!("{option} has no effect: {culprit} overrides it{instead}"; option => option, culprit => culprit);
            if !is_standing || self.is_changed(option, desired) {
                return Err(Error::refused(message)
                    .hint(text!("change or remove that patch, or leave out {option}"; option => option)));
            }
            warnings.push(message);
        }
        Ok(warnings)
    }

    fn is_changed(&self, option: OptionId, desired: &Desired) -> bool {
        let before = self.in_git.as_settings().over(&self.in_git.sync.followed());
        let after = Installed {
            components: Some(desired.components.clone()),
            sync: desired.plain_sync.clone(),
            record: desired.record.clone(),
        };
        before.values(option).ne(after.as_settings().over(&after.sync.followed()).values(option))
    }

    fn refuse_empty_upgrade(&self, desired: &Desired, files: &dyn Files, kustomize: &dyn Kustomize) -> Result<()> {
        let is_upgrade = self.in_git.components.is_some() && !desired.held_back.is_empty();
        if !is_upgrade || desired.held_back.len() < components::controllers(&desired.build.objects).count() {
            return Ok(());
        }
        let first = &desired.held_back[0];
        let holds_it = |build: &Build| {
            components::controllers(&build.objects).any(|found| components::image(found) == first.image)
        };
        let culprit = self.name_culprit(files, kustomize, holds_it);
        Err(Error::refused(text!("{Version} has no effect: your overlay sets the image of every controller"; Version))
            .list(
                desired
                    .held_back
                    .iter()
                    .map(|held| format!("{} stays at `{}`, not {}", held.controller, held.image, held.wanted)),
            )
            .hint(text!("update or remove those images, starting with {culprit}"; culprit => culprit)))
    }

    fn name_culprit(&self, files: &dyn Files, kustomize: &dyn Kustomize, has_effect: impl Fn(&Build) -> bool) -> Text {
        culprit::find(files, self.folder, kustomize, has_effect).map_or_else(
            || text!("a base of `{}`, a patch of {Patch} or the post-renderer", self.folder.path(); Patch),
            Text::from,
        )
    }
}
