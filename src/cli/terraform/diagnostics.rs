//! Errors and warnings as Terraform shows them, with each flag spelled as its attribute.

use std::sync::LazyLock;

use bowline::{Error, OptionId, ValueKind};
use regex::{Captures, Regex};

use super::protocol::{Diagnostic, SEVERITY_ERROR, SEVERITY_WARNING};
use super::schema::{is_list, name_of};

static FLAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("`--([a-z-]+)(?:=([^`]*))?`").expect("the pattern is fixed"));

pub fn error(error: &Error) -> Diagnostic {
    let hints = error.hints.iter().map(|hint| format!("hint: {hint}"));
    let detail: Vec<String> = error.details.iter().cloned().chain(hints).collect();
    Diagnostic {
        severity: SEVERITY_ERROR,
        summary: with_attributes(&error.message),
        detail: with_attributes(&detail.join("\n")),
    }
}

pub fn warning(text: &str) -> Diagnostic {
    Diagnostic { severity: SEVERITY_WARNING, summary: with_attributes(text), detail: String::new() }
}

fn with_attributes(text: &str) -> String {
    let attribute = |flag: &Captures<'_>| {
        let Some(option) = OptionId::named(&flag[1]) else { return flag[0].to_owned() };
        let name = name_of(option);
        match flag.get(2).map(|value| value.as_str()) {
            None => format!("`{name}`"),
            Some("") => format!("`{name} = null`"),
            Some(value) if option.spec().kind == ValueKind::Switch => format!("`{name} = {value}`"),
            Some(value) if is_list(option) => format!("`{name} = [{value:?}]`"),
            Some(value) => format!("`{name} = {value:?}`"),
        }
    };
    FLAG.replace_all(text, attribute).into_owned()
}
