//! The ConfigMap that remembers options which cannot be read back from Flux's own files.

use std::path::Path;

use serde_json::{Value, json};

use super::images::Digests;
use super::patches::Patch;
use crate::error::{Context, Error, Result};
use crate::object::Object;
use crate::settings::{ArtifactUrl, OptionId, Settings, Stored, ValueKind, WebhookUrl, config_file};
use crate::values::DnsLabel;
use crate::{templates, yaml};

const FORMAT: &str = "1";

/// The API server refuses a larger ConfigMap.
const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Default, PartialEq)]
pub struct Record {
    /// The customisation flags and the component flags that the components do not show: a post-renderer may hide
    /// them, and another tool may have dropped them.
    pub options: Settings,
    pub added: Vec<DnsLabel>,
    pub patches: Vec<Patch>,
    /// The program's name, to remind the user; it is never run from here.
    pub post_renderer: Option<String>,
    pub has_age_key: bool,
    /// Whether the key also serves the Kustomizations that name no Secret.
    pub shares_age_key: bool,
    pub digests: Digests,
}

impl Record {
    pub const NAME: &str = "bowline";
    pub const FILE: &str = "options.yaml";

    /// The options that the record keeps, less those that are empty or switched off.
    pub fn customisation_in(settings: &Settings) -> Settings {
        let mut options = Settings::default();
        for id in settings.ids().filter(|id| id.spec().stored == Stored::InRecord) {
            match id.spec().kind {
                ValueKind::Switch if settings.is_on(id) => options.put(id, true),
                ValueKind::Switch => {}
                _ if settings.has_value(id) => options.put_all(id, settings.values(id)),
                _ => {}
            }
        }
        options
    }

    pub fn webhook_url(&self) -> Option<WebhookUrl> {
        self.options.values(OptionId::WebhookUrl).next()?.parse().ok()
    }

    pub fn sync_from(&self) -> Option<ArtifactUrl> {
        self.options.values(OptionId::SyncFrom).next()?.parse().ok()
    }

    pub fn read(config_map: &Object, origin: &str) -> Result<Self> {
        let field = |name: &str| config_map.at("/data")[name].as_str();
        if field("format") != Some(FORMAT) {
            return Err(Error::new(format!("{origin} has a format that this Bowline does not know"))
                .hint("upgrade Bowline, or restore the file from Git's history"));
        }
        let options = field("options").map(|text| config_file::parse(text, origin, Path::new(""))).transpose()?;
        let added = field("added").unwrap_or_default().split_whitespace().map(str::parse);
        let pins = field("digests").unwrap_or_default().split_whitespace().filter_map(|pin| pin.split_once('@'));
        Ok(Self {
            options: options
                .map(|file| file.shared.only(|id| matches!(id.spec().stored, Stored::InRecord | Stored::InComponents)))
                .unwrap_or_default(),
            added: added.collect::<Result<_>>().context(origin)?,
            patches: field("patches").map(|text| yaml::from_str(text, origin)).transpose()?.unwrap_or_default(),
            post_renderer: field("post-renderer").map(str::to_owned),
            has_age_key: field("sops-age-key") == Some("true"),
            shares_age_key: field("sops-age-fallback") == Some("true"),
            digests: pins.map(|(image, digest)| (image.to_owned(), digest.to_owned())).collect(),
        })
    }

    pub fn config_map(&self, namespace: &str) -> Result<Value> {
        let added: Vec<&str> = self.added.iter().map(|name| &**name).collect();
        let patches = (!self.patches.is_empty()).then(|| yaml::emit(&json!(self.patches)));
        if patches.as_ref().is_some_and(|text| text.len() > MAX_BYTES) {
            return Err(Error::usage(
                "the patches are larger than the limit of 1 MiB, which is the most that a ConfigMap holds",
            )
            .hint("commit them to the repository, and list them in flux-system's own kustomization.yaml"));
        }
        let options = (!self.options.is_empty()).then(|| config_file::print(&self.options));
        if options.iter().chain(&patches).map(String::len).sum::<usize>() > MAX_BYTES {
            return Err(Error::usage(
                "the options are larger than the limit of 1 MiB, which is the most that a ConfigMap holds",
            )
            .hint("commit large variables as a ConfigMap of your own"));
        }
        let digests: String = self.digests.iter().map(|(image, digest)| format!("{image}@{digest}\n")).collect();
        Ok(templates::OPTIONS.fill(&[
            ("namespace", json!(namespace)),
            ("options", json!(options)),
            ("added", json!((!added.is_empty()).then(|| added.join(" ")))),
            ("patches", json!(patches)),
            ("post_renderer", json!(self.post_renderer)),
            ("has_age_key", json!(self.has_age_key.then_some("true"))),
            ("shares_age_key", json!(self.shares_age_key.then_some("true"))),
            ("digests", json!((!digests.is_empty()).then_some(digests))),
        ]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(data: Value) -> Result<Record> {
        Record::read(&Object::new(json!({"data": data})), "record")
    }

    #[test]
    fn format_1_opens_whole() {
        let data = json!({
            "format": "1",
            "options": "apiVersion: bowline/v1\nfeature-gates:\n- controller: helm-controller\n  enabled: true\n  name: OOMWatch\nsize: large\n",
            "added": "arc keda",
            "patches": "- patch: |\n    a: b\n  target:\n    kind: Deployment\n",
            "post-renderer": "render.py",
            "sops-age-key": "true",
        });
        let record = stored(data.clone()).unwrap();
        assert_eq!(record.options.as_flags(), ["--feature-gate=helm-controller:OOMWatch=true", "--size=large"]);
        assert_eq!(record.config_map("flux-system").unwrap()["data"], data);
    }

    #[test]
    fn a_planted_command_or_host_is_not_read_back() {
        let options = "apiVersion: bowline/v1\npost-renderer: /bin/sh\nhostname: example.com\npatch: /etc/passwd\n";
        assert!(stored(json!({"format": "1", "options": options})).unwrap().options.is_empty());
    }

    #[test]
    fn a_later_format_is_refused() {
        assert!(stored(json!({"format": "2"})).is_err());
    }
}
