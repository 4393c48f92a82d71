//! Errors and warnings as Terraform shows them, with each option spelled as its attribute.

use bowline::{Error, Frontend, Mention, OptionId};

use super::options;
use super::protocol::{Diagnostic, SEVERITY_ERROR, SEVERITY_WARNING};
use super::schema::{attribute_of, name_of};
use super::value::Value;

/// Has the library spell options as attributes in its warnings. Terraform itself asks for consent.
pub struct Attributes;

impl Frontend for Attributes {
    fn spell(&self, mention: &Mention) -> String {
        spell(mention)
    }
}

pub fn error(error: &Error) -> Diagnostic {
    let error = error.clone().spelled(spell);
    let hints = error.hints.iter().map(|hint| format!("hint: {hint}"));
    let detail: Vec<String> = error.details.iter().cloned().chain(hints).collect();
    Diagnostic { severity: SEVERITY_ERROR, summary: error.message, detail: detail.join("\n") }
}

/// An error that does not stop Terraform, after the words that say what it prevented.
pub fn tolerated(prevented: &str, cause: &Error) -> Diagnostic {
    let Diagnostic { summary, detail, .. } = error(cause);
    note(format!("{prevented}: {summary}"), detail)
}

pub fn warning(text: &str) -> Diagnostic {
    note(text.to_owned(), String::new())
}

pub fn note(summary: String, detail: String) -> Diagnostic {
    Diagnostic { severity: SEVERITY_WARNING, summary, detail }
}

/// An option that has no attribute keeps its flag.
fn spell(mention: &Mention) -> String {
    let Some(name) = attribute_of(mention.option) else { return mention.to_string() };
    match mention.value.as_deref() {
        None => format!("`{name}`"),
        Some("") => format!("`{name} = null`"),
        Some(text) if mention.option.spec().splits_at_commas => {
            format!("`{name} = {}`", options::value_of(mention.option, text.split(',')).literal())
        }
        Some(text) => format!("`{name} = {}`", options::value_of(mention.option, [text]).literal()),
    }
}

/// The line of a resource that sets an option.
pub fn assignment(option: OptionId, value: &Value) -> String {
    format!("{} = {}", name_of(option), value.literal())
}
