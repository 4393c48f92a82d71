//! Where the chart of a HelmRelease comes from, in the terms of the `helm` command.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{HelmRelease, Kind, Source};
use crate::error::{Error, Result};

/// All that `helm` needs to install a release as helm-controller would.
#[derive(Clone)]
pub struct ChartInstall {
    pub release: HelmRelease,
    pub chart: Chart,
    pub values: Value,
}

/// Its values may be secret.
impl std::fmt::Debug for ChartInstall {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the chart of {}", self.release.id())
    }
}

#[derive(Clone)]
pub enum Chart {
    /// In a repository with an index, or in a registry if the URL starts with `oci://`.
    Remote { url: String, name: String, version: String, access: Access },
    /// The files of a chart in Git, by their paths within it.
    Files(BTreeMap<String, Vec<u8>>),
}

/// The entries of a source's Secrets.
#[derive(Clone, Default)]
pub struct Access {
    pub entries: BTreeMap<String, SecretString>,
    pub is_plain_http: bool,
    pub passes_credentials: bool,
}

impl Access {
    pub fn entry(&self, name: &str) -> Option<&str> {
        self.entries.get(name).map(ExposeSecret::expose_secret)
    }
}

impl ChartInstall {
    /// `between` is the HelmChart that `chartRef` names, if it names one. `entries` are those of the source's Secrets.
    /// `files` gives the files of a folder, if the source is the cluster's own repository.
    pub fn new(
        release: HelmRelease,
        values: Value,
        (source, between): (&Source, Option<&Source>),
        entries: BTreeMap<String, SecretString>,
        files: impl Fn(&str) -> Result<BTreeMap<String, Vec<u8>>>,
    ) -> Result<Self> {
        let template = release.spec.chart.clone().unwrap_or_default().spec;
        let (name, version, values_files) = match between {
            Some(chart) => (chart.spec.chart.clone(), chart.spec.version.clone(), &chart.spec.values_files),
            None => (template.chart, template.version, &template.values_files),
        };
        if !release.spec.post_renderers.is_empty() || !values_files.is_empty() {
            return Err(Error::refused("`helm` cannot follow its `postRenderers` or `valuesFiles`")
                .hint("put those settings into its `values` or `valuesFrom`"));
        }
        let spec = &source.spec;
        let access = Access { entries, is_plain_http: spec.insecure, passes_credentials: spec.pass_credentials };
        let chart = match (source.kind, spec.url.trim_end_matches('/').rsplit_once('/'), &spec.follows) {
            (Kind::HelmRepository, ..) => Chart::Remote { url: spec.url.clone(), name, version, access },
            (Kind::OciRepository, Some((url, name)), follows) if release.spec.chart_ref.is_some() => {
                // A digest wins over a range, and a range over a tag, in which Helm writes a plus as an underscore.
                let tag = follows.tag.as_deref().unwrap_or("latest").replace('_', "+");
                let (name, version) = match &follows.digest {
                    Some(digest) => (format!("{name}@{digest}"), String::new()),
                    None => (name.to_owned(), follows.semver.clone().unwrap_or(tag)),
                };
                Chart::Remote { url: url.to_owned(), name, version, access }
            }
            _ => Chart::Files(files(&name)?),
        };
        let is_verified =
            template.verify.is_some() || between.into_iter().chain([source]).any(|it| it.spec.verify.is_some());
        if is_verified && matches!(&chart, Chart::Remote { name, .. } if !name.contains('@')) {
            return Err(Error::refused("Flux verifies the signature of its chart, and `helm` cannot")
                .hint("take the chart from an OCIRepository whose `ref.digest` you have verified"));
        }
        Ok(Self { release, chart, values })
    }
}
