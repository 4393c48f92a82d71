//! A patch's `target`: which objects it selects.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::Stop;
use super::resource::{Identity, Resource, as_text};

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
    /// The test for an object. Names and namespaces match as they were read, or as they are now.
    pub fn compile(&self) -> Result<impl Fn(&Resource) -> bool + use<>, Stop> {
        let (group, version, kind) =
            (Pattern::new(&self.group)?, Pattern::new(&self.version)?, Pattern::new(&self.kind)?);
        let (name, namespace) = (Pattern::new(&self.name)?, Pattern::new(&self.namespace)?);
        let (labels, annotations) = (requirements(&self.label_selector)?, requirements(&self.annotation_selector)?);
        Ok(move |resource: &Resource| {
            let object = &resource.object;
            let either = |test: &dyn Fn(Identity) -> bool| test(resource.original()) || test(resource.current());
            kind.matches(object.kind())
                && group.matches(object.group())
                && version.matches(object.api_version().rsplit('/').next().unwrap_or_default())
                && either(&|identity| name.matches(&identity.name))
                && either(&|identity| namespace.matches(identity.namespace.as_deref().unwrap_or("_non_namespaceable_")))
                && labels.iter().all(|requirement| requirement.holds(object.at("/metadata/labels")))
                && annotations.iter().all(|requirement| requirement.holds(object.at("/metadata/annotations")))
        })
    }
}

/// A regular expression for a whole value. Most are plain words, which are compared without compiling anything.
enum Pattern {
    Any,
    Word(String),
    Expression(Regex),
}

impl Pattern {
    fn new(text: &Option<String>) -> Result<Self, Stop> {
        match text.as_deref().unwrap_or_default() {
            "" => Ok(Self::Any),
            word if word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => Ok(Self::Word(word.to_owned())),
            text => Regex::new(&format!("^(?:{text})$")).map(Self::Expression).map_err(|_| unreadable("pattern", text)),
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Word(word) => word == text,
            Self::Expression(expression) => expression.is_match(text),
        }
    }
}

fn unreadable(what: &str, text: &str) -> Stop {
    Stop::NeedsTool(format!("the unusual or mistyped {what} `{text}`"))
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

fn requirements(selector: &Option<String>) -> Result<Vec<Requirement>, Stop> {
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
