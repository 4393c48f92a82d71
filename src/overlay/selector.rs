//! A patch's `target`: which objects it selects.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::resource::{Identity, Resource, as_text};
use super::resources::{Names, Resources};
use crate::error::{Error, Result};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Target {
    group: Option<String>,
    version: Option<String>,
    kind: Option<String>,
    pub name: Option<String>,
    namespace: Option<String>,
    label_selector: Option<String>,
    annotation_selector: Option<String>,
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            ("group", &self.group),
            ("version", &self.version),
            ("kind", &self.kind),
            ("namespace", &self.namespace),
            ("name", &self.name),
            ("labels", &self.label_selector),
            ("annotations", &self.annotation_selector),
        ];
        let given = parts.into_iter().filter_map(|(label, value)| Some(format!("{label} `{}`", value.as_ref()?)));
        let text = given.collect::<Vec<_>>().join(", ");
        formatter.write_str(if text.is_empty() { "any object" } else { &text })
    }
}

impl Target {
    pub fn compile(&self) -> Result<Selector> {
        Ok(Selector {
            group: Pattern::new(&self.group)?,
            version: Pattern::new(&self.version)?,
            kind: Pattern::new(&self.kind)?,
            name: Pattern::new(&self.name)?,
            namespace: Pattern::new(&self.namespace)?,
            labels: requirements(&self.label_selector)?,
            annotations: requirements(&self.annotation_selector)?,
        })
    }
}

pub struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    labels: Vec<Requirement>,
    annotations: Vec<Requirement>,
}

impl Selector {
    /// The test of a patch. Names and namespaces match as they were read, or as they are now.
    pub fn selects(&self, resource: &Resource) -> bool {
        let both = [resource.current(), resource.original()];
        self.fits_kind(both[0])
            && both.iter().any(|identity| self.name.matches(identity.name))
            && both.iter().any(|identity| self.namespace.matches(identity.namespace.unwrap_or("_non_namespaceable_")))
            && self.fits_metadata(resource)
    }

    pub fn find(&self, resources: &Resources) -> Vec<usize> {
        resources.find(self.names(), |resource| self.selects(resource))
    }

    /// The test of a replacement's `select`.
    pub fn selects_by_any_name(&self, resource: &Resource) -> bool {
        self.fits_any_name(resource) && self.fits_metadata(resource)
    }

    /// The test of a replacement's `reject`, where the names and the selectors each suffice.
    pub fn rejects(&self, resource: &Resource) -> bool {
        let patterns = [&self.group, &self.version, &self.kind, &self.name, &self.namespace];
        let has_names = patterns.iter().any(|pattern| !matches!(pattern, Pattern::Any));
        let has_selectors = !self.labels.is_empty() || !self.annotations.is_empty();
        has_names && self.fits_any_name(resource) || has_selectors && self.fits_metadata(resource)
    }

    pub fn names(&self) -> Names<'_> {
        match &self.name {
            Pattern::Word(word) => {
                word.split_once('.').map_or(Names::Exactly(word), |(start, _)| Names::StartingWith(start))
            }
            Pattern::Any | Pattern::Expression(_) => Names::Any,
        }
    }

    fn fits_any_name(&self, resource: &Resource) -> bool {
        let as_written = Identity { namespace: Some(resource.object.namespace()), ..resource.current() };
        resource.earlier().chain([as_written]).any(|identity| {
            self.fits_kind(identity)
                && self.name.matches(identity.name)
                && self.namespace.matches(identity.namespace.unwrap_or_default())
        })
    }

    fn fits_kind(&self, identity: Identity<'_>) -> bool {
        let (group, version) = identity.api_version.split_once('/').unwrap_or(("", identity.api_version));
        self.kind.matches(identity.kind) && self.group.matches(group) && self.version.matches(version)
    }

    fn fits_metadata(&self, resource: &Resource) -> bool {
        let object = &resource.object;
        self.labels.iter().all(|requirement| requirement.holds(object.labels()))
            && self.annotations.iter().all(|requirement| requirement.holds(object.annotations()))
    }
}

/// A regular expression for a whole value. Most are plain words, which are compared without compiling anything.
enum Pattern {
    Any,
    /// A dot in it stands for any character.
    Word(String),
    Expression(Regex),
}

impl Pattern {
    fn new(text: &Option<String>) -> Result<Self> {
        match text.as_deref().unwrap_or_default() {
            "" => Ok(Self::Any),
            word if word.chars().all(|c| c.is_ascii_alphanumeric() || "-.:_".contains(c)) => {
                Ok(Self::Word(word.into()))
            }
            text => {
                // Go reads braces that hold no count, as in `${NAME}`, as plain characters.
                let compile = |text: &str| Regex::new(&format!("^(?:{text})$"));
                let compiled = compile(text).or_else(|_| compile(&text.replace('{', "\\{").replace('}', "\\}")));
                compiled.map(Self::Expression).map_err(|_| unreadable("pattern", text))
            }
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Word(word) => {
                word.len() == text.len()
                    && word.bytes().zip(text.bytes()).all(|(own, other)| own == other || own == b'.')
            }
            Self::Expression(expression) => expression.is_match(text),
        }
    }
}

fn unreadable(what: &str, text: &str) -> Error {
    Error::new(format!("`{text}` is not a valid {what}")).hint("correct it")
}

/// One of the comma-separated terms of a Kubernetes selector.
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl Requirement {
    fn holds(&self, pairs: &Value) -> bool {
        let found = pairs.get(&self.key).map(as_text);
        let is_listed = found.as_ref().is_some_and(|found| self.values.contains(found));
        let order = || Some(found.as_ref()?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator.as_str() {
            "" => found.is_some(),
            "!" => found.is_none(),
            "!=" | "notin" => !is_listed,
            "<" => order().is_some_and(|order| order.is_lt()),
            ">" => order().is_some_and(|order| order.is_gt()),
            _ => is_listed,
        }
    }
}

fn requirements(selector: &Option<String>) -> Result<Vec<Requirement>> {
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [r"(!) *([\w./-]+)", r"([\w./-]+)(?: *(==|!=|=|<|>) *([\w.-]*)| +(in|notin) *\(([\w., -]*)\))?"];
        Regex::new(&format!("(?-u)^ *(?:{}) *(?:,|$)", forms.join("|"))).expect("the pattern is valid")
    });
    let selector = selector.as_deref().unwrap_or_default().trim();
    let mut requirements = Vec::new();
    let mut rest = selector;
    while !rest.is_empty() {
        let term =
            TERM.captures(rest).filter(|_| !selector.ends_with(',')).ok_or_else(|| unreadable("selector", selector))?;
        let first =
            |groups: &[usize]| groups.iter().find_map(|group| term.get(*group)).map_or("", |part| part.as_str());
        requirements.push(Requirement {
            key: first(&[2, 3]).to_owned(),
            operator: first(&[1, 4, 6]).to_owned(),
            values: first(&[5, 7]).split(',').map(|value| value.trim().to_owned()).collect(),
        });
        rest = &rest[term[0].len()..];
    }
    Ok(requirements)
}
