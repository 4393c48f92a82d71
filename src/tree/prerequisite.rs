//! One Kustomization or HelmRelease of the tree, ready to be installed before Flux can do it.

use serde_json::Value;

use super::variables::{Data, Entries, data_id, data_of};
use super::{Applied, Live, Outcome, Tree, abridged, quoted, values};
use crate::error::{Error, ErrorKind, Result};
use crate::flux::{FluxObject, HelmRelease, Kind, View, WrittenSource};
use crate::object::{Object, ObjectId};

/// It has no `Debug`, since its objects and values may be secret.
#[derive(Clone)]
pub enum Prerequisite {
    /// A Kustomization's objects, less the two labels that name it.
    Objects(Vec<Object>),
    Release(Box<Release>),
}

#[derive(Clone)]
pub struct Release {
    pub release: HelmRelease,
    /// `valuesFrom` and `values`, merged as helm-controller merges them.
    pub values: Value,
    /// The HelmRepository, OCIRepository or other source of the chart, and never a HelmChart.
    pub source: Object,
    /// The HelmChart in between, if `chartRef` names one.
    pub chart: Option<Object>,
    /// The entries of the Secrets that the source names in `secretRef` and `certSecretRef`. None is unknown.
    pub login: Entries,
    pub certificates: Entries,
}

impl Tree {
    /// Fails unless all of it can be known.
    pub fn prerequisite(&self, id: &ObjectId, live: &Live) -> Result<Prerequisite> {
        let found = match Kind::of(id) {
            Some(Kind::HelmRelease) => self.release(id, live).map(|release| Prerequisite::Release(Box::new(release))),
            _ => self.objects_of(id).map(Prerequisite::Objects),
        };
        found.map_err(|error| error.within(format_args!("cannot install {id} first")))
    }

    fn objects_of(&self, id: &ObjectId) -> Result<Vec<Object>> {
        let node = self.nodes.iter().find(|node| node.id() == *id).ok_or_else(|| self.not_found(id))?;
        let elsewhere = |reason: &str| Err(Error::new(reason).hint("commit its manifests to this repository"));
        match &*node.outcome {
            _ if node.is_remote() => Err(is_remote()),
            Outcome::Built(built) => {
                let open = built.objects.iter().find(|applied| !applied.is_exact);
                match open {
                    Some(applied) => Err(self.inexact(applied)),
                    None => Ok(built.objects.iter().map(|applied| applied.object.clone()).collect()),
                }
            }
            Outcome::Failed(error) => Err(error.clone()),
            Outcome::OtherSource => elsewhere(&format!("it reads {}", node.kustomization.source())),
            Outcome::Unchecked(reason) => elsewhere(reason),
        }
    }

    fn release(&self, id: &ObjectId, live: &Live) -> Result<Release> {
        let applied = self.get(id).ok_or_else(|| self.not_found(id))?;
        if !applied.is_exact {
            return Err(self.inexact(applied));
        }
        let release = HelmRelease::read(&applied.object)?;
        if release.spec.kube_config.is_some() {
            return Err(is_remote());
        }
        let source_of = |object: &Object| {
            let view = FluxObject::of(object);
            let id = view.chart_repository().or(view.source());
            let id = id.ok_or_else(|| Error::new("it names no chart").hint("give it `chart` or `chartRef`"))?;
            let found = self.get(&id).map(|applied| &applied.object).or_else(|| live.flux_object(&id).found());
            found.cloned().ok_or_else(|| self.not_found(&id).within(id.to_string()))
        };
        let (mut source, mut chart) = (source_of(&applied.object)?, None);
        if source.kind() == Kind::HelmChart.name() {
            (source, chart) = (source_of(&source)?, Some(source));
        }
        let entries_of = |secret: Option<&str>| {
            let Some(name) = secret else { return Ok(Entries::new()) };
            let id = data_id("Secret", source.namespace(), name);
            match data_of(&id, self.get(&id), live) {
                Data::Entries(entries) if entries.values().all(Option::is_some) => Ok(entries),
                _ => Err(Error::new(format!("{} needs {id}, which is missing or encrypted", source.id()))
                    .hint("create it in the cluster first")),
            }
        };
        // All three are tried before any fails, so that their questions are asked together.
        let spec = WrittenSource::of(&source);
        let (login, certificates) = (entries_of(spec.login_secret), entries_of(spec.authority_secret));
        let values = values::resolve(&release, self, live)?;
        Ok(Release { values, login: login?, certificates: certificates?, release, source, chart })
    }

    fn not_found(&self, id: &ObjectId) -> Error {
        let alike = Vec::from_iter(self.objects.keys().filter(|other| other.kind == id.kind));
        let hint =
            if alike.is_empty() { "commit it first".into() } else { format!("the tree has {}", abridged(alike)) };
        let error = Error::new("it is not in the cluster's tree").with_kind(ErrorKind::NotFound);
        error.list(self.failures().map(|failure| failure.message)).hint(hint)
    }

    fn inexact(&self, applied: &Applied) -> Error {
        let text = applied.object.json.to_string();
        let unknown =
            self.built().flat_map(|(_, built)| &built.unknown).filter(|name| text.contains(&format!("${{{name}")));
        let unknown = std::collections::BTreeSet::from_iter(unknown);
        let (id, file) = (applied.object.id(), &applied.file);
        if unknown.is_empty() {
            Error::new(format!("{id} in `{file}` is encrypted, or built from something that is"))
                .hint("move it to a Kustomization that Flux applies later")
        } else {
            Error::new(format!("{id} in `{file}` needs {}, which cannot be read yet", quoted(unknown)))
                .hint("put the value in a ConfigMap of the repository, or in the cluster")
        }
    }
}

fn is_remote() -> Error {
    Error::new("it is meant for another cluster").hint("name one without `kubeConfig`")
}
