//! What Bowline itself applies, and has `helm` install, for one Kustomization or HelmRelease that Flux needs.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::SecretString;
use serde_json::json;

use super::{Prerequisite, Release, Tree};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::flux::{ChartInstall, Source, View};
use crate::object::{Object, ObjectId};

#[derive(Clone)]
pub struct FirstInstall {
    /// The namespaces that it needs, and a Kustomization's own objects.
    pub objects: Vec<Object>,
    pub chart: Option<ChartInstall>,
}

impl Tree {
    pub fn first_install(&self, id: &ObjectId, prerequisite: Prerequisite, files: &dyn Files) -> Result<FirstInstall> {
        let (objects, chart) = match prerequisite {
            Prerequisite::Objects(objects) => {
                let names = BTreeSet::from_iter(objects.iter().map(Object::namespace));
                // Flux's own namespace is there by now.
                let names = names.into_iter().filter(|name| *name != self.root().kustomization.metadata.namespace);
                let is_from_above =
                    |it: &Object| self.get(&it.id()).is_some() && objects.iter().all(|own| own.id() != it.id());
                let namespaces: Vec<Object> = names.map(|name| self.namespace(name)).filter(is_from_above).collect();
                (namespaces.into_iter().chain(objects.into_iter().map(|object| owned_by(id, object))).collect(), None)
            }
            Prerequisite::Release(release) => {
                let chart = self.chart_install(*release, files);
                let chart = chart.map_err(|error| error.within(format!("cannot install {id} first")))?;
                let names = BTreeSet::from([chart.release.target_namespace(), chart.release.storage_namespace()]);
                (names.into_iter().map(|name| self.namespace(name)).collect(), Some(chart))
            }
        };
        Ok(FirstInstall { objects, chart })
    }

    /// The tree's own definition may have labels without which the chart's pods are refused.
    fn namespace(&self, name: &str) -> Object {
        let bare = Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        self.get(&bare.id()).filter(|applied| applied.is_exact).map_or(bare, |applied| applied.object.clone())
    }

    fn chart_install(&self, release: Release, files: &dyn Files) -> Result<ChartInstall> {
        let (source, between) = (Source::read(&release.source)?, release.chart.as_ref().map(Source::read).transpose()?);
        let entries = release.login.into_iter().chain(release.certificates);
        let entries = entries.filter_map(|(key, value)| Some((key, SecretString::from(value?)))).collect();
        let chart_files = |path: &str| {
            if source.id() != self.root().kustomization.source() {
                return Err(Error::new(format!("its chart is in {}, which only Flux can fetch", source.id()))
                    .hint("take the chart from a HelmRepository, an OCIRepository or this repository"));
            }
            files_below(files, path.trim_start_matches("./").trim_matches('/'))
        };
        ChartInstall::new(release.release, release.values, (&source, between.as_ref()), entries, chart_files)
    }
}

/// With the labels that kustomize-controller gives it, which then has nothing to change.
fn owned_by(kustomization: &ObjectId, mut object: Object) -> Object {
    let ObjectId { group, name, namespace, .. } = kustomization;
    let labels = json!({format!("{group}/name"): name, format!("{group}/namespace"): namespace});
    json_patch::merge(&mut object.json, &json!({"metadata": {"labels": labels}}));
    object
}

fn files_below(files: &dyn Files, folder: &str) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut found = BTreeMap::new();
    for path in files.walk(folder)? {
        let within = path[folder.len()..].trim_start_matches('/').to_owned();
        // Git can hold such a name, and it would lead out of the folder that the chart is copied to.
        if within.split(['/', '\\']).all(|part| part != "..") {
            found.extend(files.read(&path)?.map(|content| (within, content)));
        }
    }
    match found.contains_key("Chart.yaml") {
        true => Ok(found),
        false => {
            Err(Error::new(format!("`{folder}` has no Chart.yaml")).hint("give `chart` the path of an unpacked chart"))
        }
    }
}
