//! The choices of earlier runs, read back from Git or the cluster, whoever wrote them.

use super::components::{self, ComponentOptions, ReadBacks};
use super::sync::{DEFAULT_INTERVAL, DEFAULT_PERIOD, DEFAULT_SECRET, SyncObjects};
use super::{FluxFolder, Record, objects_in, selection};
use crate::error::{Context, Result};
use crate::files::Files;
use crate::settings::{OptionId, Settings, Stored};

#[derive(Clone, Default)]
pub struct Installed {
    pub components: Option<ComponentOptions>,
    pub sync: SyncObjects,
    pub record: Record,
}

impl Installed {
    pub fn in_git(files: &dyn Files, folder: &FluxFolder, read_backs: &ReadBacks) -> Result<Self> {
        let objects = |path: &str| objects_in(&files.read_text(path)?.unwrap_or_default(), path);
        let read = || {
            // A broken kustomization is reported by the build, unless this run replaces it.
            let shared = folder.shared_components(files).unwrap_or_default();
            let text = files.read_text(shared.as_ref().unwrap_or(&folder.components()))?.unwrap_or_default();
            let components = read_backs.of(&text)?;
            let record_file = folder.customisation(Record::FILE);
            let record = objects(&record_file)?.first().map(|config_map| Record::read(config_map, &record_file));
            let mut record = record.transpose()?.unwrap_or_default();
            if let (Some(found), None, None) = (&components, &shared, &record.post_renderer) {
                record.options = components::flags::dropped_from(found, files, folder)?.over(&record.options);
            }
            Ok::<_, crate::error::Error>(Self {
                components,
                sync: SyncObjects::among(&objects(&folder.sync())?, &folder.namespace),
                record,
            })
        };
        read().hint(format!("fix the file in `{}`, or delete it to have it written anew", folder.path()))
    }

    /// What Git holds, and for what it lacks, what the cluster runs.
    pub fn or(&self, fallback: &Self) -> Self {
        let has_sync = self.sync.both().next().is_some();
        Self {
            components: self.components.as_ref().or(fallback.components.as_ref()).cloned(),
            sync: if has_sync { &self.sync } else { &fallback.sync }.clone(),
            record: if has_sync || self.components.is_some() { &self.record } else { &fallback.record }.clone(),
        }
    }

    /// The earlier choices that another tool has wiped out of the components.
    pub fn dropped_settings(&self) -> Settings {
        self.record.options.only(|id| id.spec().stored == Stored::InComponents && self.record.post_renderer.is_none())
    }

    /// The flags that would install the same.
    pub fn as_settings(&self) -> Settings {
        let components = self.components.as_ref().map(selection::as_settings).unwrap_or_default();
        let mut settings = self.record.options.over(&components).over(&self.sync.as_settings());
        let extras = settings.values(OptionId::ComponentsExtra).map(str::to_owned);
        let extras: Vec<String> = extras.chain(self.record.added.iter().map(ToString::to_string)).collect();
        settings.put_all(OptionId::ComponentsExtra, extras);
        settings
    }

    /// The earlier choices that differ from the defaults.
    pub fn chosen_settings(&self) -> Settings {
        self.as_settings().differing_from(&Self::default_settings())
    }

    /// The names of the options that are in force, including those that name a file or a program.
    pub fn chosen_options(&self) -> Vec<OptionId> {
        let from_files = [
            (OptionId::Patch, !self.record.patches.is_empty()),
            (OptionId::SopsAgeKeyFile, self.record.has_age_key),
            (OptionId::PostRenderer, self.record.post_renderer.is_some()),
        ];
        let from_files = from_files.into_iter().filter(|(_, is_used)| *is_used).map(|(id, _)| id);
        self.chosen_settings().ids().chain(from_files).collect()
    }

    /// What [`Installed::as_settings`] gives for an installation with no options.
    pub fn default_settings() -> Settings {
        let stock = ComponentOptions::default();
        let mut defaults = selection::as_settings(&stock);
        defaults.put(OptionId::Namespace, &stock.namespace);
        defaults.put(OptionId::Interval, DEFAULT_INTERVAL);
        defaults.put(OptionId::SyncPeriod, DEFAULT_PERIOD);
        defaults.put(OptionId::SecretName, DEFAULT_SECRET);
        defaults.put(OptionId::RecurseSubmodules, false);
        defaults.put(OptionId::SparseCheckout, "");
        defaults
    }
}
