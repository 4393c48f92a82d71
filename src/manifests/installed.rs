//! The choices of earlier runs, read back from Git or the cluster, whoever wrote them.

use super::components::{self, ComponentOptions};
use super::sync::SyncObjects;
use super::{FluxFolder, Record, objects_in, selection};
use crate::error::{Context, Result};
use crate::files::Files;
use crate::settings::Given;

#[derive(Clone, Default)]
pub struct Installed {
    pub components: Option<ComponentOptions>,
    pub sync: SyncObjects,
    pub record: Record,
}

impl Installed {
    pub fn in_git(files: &dyn Files, folder: &FluxFolder) -> Result<Self> {
        let objects = |path: &str| objects_in(&files.read_text(path)?.unwrap_or_default(), path);
        let read = || {
            let components = files.read_text(&folder.components())?.unwrap_or_default();
            let record_file = folder.customisation(Record::FILE);
            let record = objects(&record_file)?.first().map(|config_map| Record::read(config_map, &record_file));
            Ok::<_, crate::error::Error>(Self {
                components: components::read_back(&components)?,
                sync: SyncObjects::among(&objects(&folder.sync())?, &folder.namespace),
                record: record.transpose()?.unwrap_or_default(),
            })
        };
        read().hint(format!("mend the file in `{}`, or delete it to have it written anew", folder.path()))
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

    /// The flags that would install the same.
    pub fn as_given(&self) -> Given {
        let components = self.components.as_ref().map(selection::as_given).unwrap_or_default();
        let mut given = self.record.options.over(&components).over(&self.sync.as_given());
        let extras = given.values("components-extra").map(str::to_owned);
        let extras: Vec<String> = extras.chain(self.record.added.iter().map(ToString::to_string)).collect();
        given.set_all("components-extra", extras);
        given
    }
}
