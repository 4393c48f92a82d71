//! Words for the user that name options by their id, so that each front end can spell them its own way.

use std::fmt;

use crate::OptionId;

/// An option that a message names, with the value that it suggests.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Mention {
    /// The option.
    pub option: OptionId,
    /// The value, if the message suggests one. Empty text stands for the option's default.
    pub value: Option<String>,
}

/// The command line's spelling, such as `` `--version=v2.8.8` ``.
impl fmt::Display for Mention {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(formatter, "`--{}={value}`", self.option),
            None => write!(formatter, "`--{}`", self.option),
        }
    }
}

impl From<OptionId> for Mention {
    fn from(option: OptionId) -> Self {
        Self { option, value: None }
    }
}

impl OptionId {
    /// Names this option together with a value.
    pub(crate) fn set_to(self, value: impl ToString) -> Mention {
        Mention { option: self, value: Some(value.to_string()) }
    }
}

/// A message, and the options that it names. It reads as text in the command line's spelling.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text {
    pub(crate) words: String,
    pub(crate) mentions: Vec<Mention>,
}

impl Text {
    /// The message with each option as `spell` writes it.
    pub fn spelled(&self, spell: impl Fn(&Mention) -> String) -> String {
        respelled(&self.words, &self.mentions, &spell)
    }

    /// Several messages as one.
    pub(crate) fn join(parts: impl IntoIterator<Item = impl Into<Self>>, separator: &str) -> Self {
        let (words, mentions): (Vec<String>, Vec<Vec<Mention>>) =
            parts.into_iter().map(Into::into).map(|part| (part.words, part.mentions)).unzip();
        Self { words: words.join(separator), mentions: mentions.concat() }
    }
}

pub(crate) fn respelled(words: &str, mentions: &[Mention], spell: &dyn Fn(&Mention) -> String) -> String {
    mentions.iter().fold(words.to_owned(), |words, mention| words.replace(&mention.to_string(), &spell(mention)))
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.words
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.words)
    }
}

impl From<String> for Text {
    fn from(words: String) -> Self {
        Self { words, mentions: Vec::new() }
    }
}

impl From<&str> for Text {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl From<&String> for Text {
    fn from(words: &String) -> Self {
        words.clone().into()
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Self {
        text.clone()
    }
}

impl From<fmt::Arguments<'_>> for Text {
    fn from(words: fmt::Arguments<'_>) -> Self {
        words.to_string().into()
    }
}

impl From<Mention> for Text {
    fn from(mention: Mention) -> Self {
        Self { words: mention.to_string(), mentions: vec![mention] }
    }
}

impl From<OptionId> for Text {
    fn from(option: OptionId) -> Self {
        Mention::from(option).into()
    }
}

/// Like `format!`, for a message that names options. They follow a semicolon, and each fills the placeholder of its name.
///
/// - `text!("pass {Url}"; Url)` names an option.
/// - `text!("pass {Version}"; Version = newest)` also suggests a value.
/// - `text!("{first} is missing"; first => option)` takes any [`OptionId`], [`Mention`] or [`Text`].
macro_rules! text {
    ($format:literal $(, $argument:expr)* $(,)?; $($name:ident $(= $value:expr)? $(=> $part:expr)?),+ $(,)?) => {{
        $(
            #[allow(non_snake_case)]
            let $name: $crate::text::Text = $crate::text::text!(@part $name $(= $value)? $(=> $part)?).into();
        )+
        $crate::text::Text {
            words: format!($format $(, $argument)*),
            mentions: [$($name.mentions),+].concat(),
        }
    }};
    (@part $option:ident) => { $crate::OptionId::$option };
    (@part $option:ident = $value:expr) => { $crate::OptionId::$option.set_to(&$value) };
    (@part $name:ident => $part:expr) => { $part };
}
pub(crate) use text;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_options_that_a_message_names_are_respelled() {
        let from_a_server = "unknown flag `--branch`";
        let message = text!("{from_a_server}: pass {Version} or {other}"; Version = "v2.8.8", other => OptionId::Url);
        assert_eq!(&*message, "unknown flag `--branch`: pass `--version=v2.8.8` or `--url`");
        let as_key = |mention: &Mention| format!("{}: {:?}", mention.option, mention.value);
        assert_eq!(message.spelled(as_key), r#"unknown flag `--branch`: pass version: Some("v2.8.8") or url: None"#);
    }
}
