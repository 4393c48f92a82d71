//! The ConfigMap that remembers options which cannot be read back from Flux's own files.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::Object;
use super::patches::Patch;
use super::selection::COMPONENT_FLAGS;
use crate::error::{Context, Error, Result};
use crate::settings::{Given, config_file};
use crate::values::DnsLabel;
use crate::yaml;

const FORMAT: &str = "1";

/// Options that are plain values. No option that names a file or a program is ever read back.
const CUSTOMISATION_FLAGS: [&str; 6] =
    ["controller-arg", "feature-gate", "node-selector", "size", "multitenant", "sync-period-container"];

#[derive(Clone, Default, PartialEq)]
pub struct Record {
    /// The customisation flags and, if a post-renderer hides them, the component flags.
    pub options: Given,
    pub added: Vec<DnsLabel>,
    pub patches: Vec<Patch>,
    /// The program's name, to remind the user; it is never run from here.
    pub post_renderer: Option<String>,
    pub has_age_key: bool,
}

impl Record {
    pub const NAME: &str = "bowline";
    pub const FILE: &str = "options.yaml";

    /// The customisation flags among `given` that ask for something.
    pub fn customisation_in(given: &Given) -> Given {
        let mut options = Given::default();
        for name in CUSTOMISATION_FLAGS.into_iter().filter(|name| given.values(name).next().is_some()) {
            options.set_all(name, given.values(name));
        }
        options.remove("multitenant");
        if given.is_on("multitenant") {
            options.set("multitenant", true);
        }
        options
    }

    pub fn read(config_map: &Object, origin: &str) -> Result<Self> {
        let field = |name: &str| config_map.at("/data")[name].as_str();
        if field("format") != Some(FORMAT) {
            return Err(Error::new(format!("{origin} has a format that this Bowline does not know"))
                .hint("upgrade Bowline, or restore the file from Git's history"));
        }
        let options = field("options").map(|text| config_file::parse(text, origin, Path::new(""))).transpose()?;
        let added = field("added").unwrap_or_default().split_whitespace().map(str::parse);
        Ok(Self {
            options: options
                .map(|file| file.shared.only(&[&CUSTOMISATION_FLAGS[..], &COMPONENT_FLAGS].concat()))
                .unwrap_or_default(),
            added: added.collect::<Result<_>>().context(origin)?,
            patches: field("patches").map(|text| yaml::from_str(text, origin)).transpose()?.unwrap_or_default(),
            post_renderer: field("post-renderer").map(str::to_owned),
            has_age_key: field("sops-age-key") == Some("true"),
        })
    }

    pub fn config_map(&self, namespace: &str) -> Value {
        let added: Vec<&str> = self.added.iter().map(|name| &**name).collect();
        let fields = [
            ("format", Some(FORMAT.to_owned())),
            ("options", (!self.options.is_empty()).then(|| config_file::print(&self.options))),
            ("added", (!added.is_empty()).then(|| added.join(" "))),
            ("patches", (!self.patches.is_empty()).then(|| yaml::emit(&json!(self.patches)))),
            ("post-renderer", self.post_renderer.clone()),
            ("sops-age-key", self.has_age_key.then(|| "true".to_owned())),
        ];
        let data: Map<_, _> =
            fields.into_iter().filter_map(|(key, text)| Some((key.to_owned(), json!(text?)))).collect();
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": Self::NAME, "namespace": namespace}, "data": data})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(data: Value) -> Result<Record> {
        Record::read(&Object(json!({"data": data})), "record")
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
        assert_eq!(record.config_map("flux-system")["data"], data);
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
