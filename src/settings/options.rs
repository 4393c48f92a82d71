//! Options as typed values: the builder of [`Settings`], and what its setters take.
//!
//! | An option that takes | Is given |
//! |---|---|
//! | `true` or `false` | `bool` |
//! | A number | `u64` |
//! | A duration | [`Duration`] |
//! | One of a few words | Its enum, such as [`Size`] |
//! | Other text | `&str` or `String` |
//! | A secret | [`SecretString`], or text |
//! | A file | Its path, or its [`Content`] |
//! | A folder or a program | Its path |
//! | Several values | An array or a `Vec` of the above |

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

pub use super::choices::Output;
use super::field::{Raw, shape};
pub use super::{Allow, Curve, KeyAlgorithm, LogLevel, Only, Size, SyncAuth, Wait};
use super::{OptionId, Settings};
use crate::error::{Error, Result};
use crate::values::Keyword;
pub use crate::values::{Provider, Visibility};

/// Collects options, with one setter for each. [`Settings::builder`] starts it.
#[derive(Debug, Clone)]
#[must_use]
pub struct SettingsBuilder(Result<Settings>);

impl Settings {
    /// Starts a set of options whose types the compiler checks.
    pub fn builder() -> SettingsBuilder {
        SettingsBuilder(Ok(Self::default()))
    }
}

impl SettingsBuilder {
    /// Undoes the choice of earlier runs, so that the option goes back to its default.
    pub fn reset(self, option: OptionId) -> Self {
        self.with(option, Ok(Vec::new()))
    }

    /// The options, or the error of the first value that its option does not accept.
    pub fn build(self) -> Result<Settings> {
        self.0
    }

    pub(super) fn with(self, option: OptionId, values: Result<Vec<Raw>>) -> Self {
        Self(self.0.and_then(|mut settings| {
            settings.set_raw(option, values.map_err(|error| error.within(option))?)?;
            Ok(settings)
        }))
    }
}

/// The text of a file, in place of its path.
#[derive(Clone)]
pub struct Content<T>(pub T);

/// A value that an option of this shape can be given. The [module's table](self) lists the pairs.
#[diagnostic::on_unimplemented(message = "an option that takes `{Shape}` cannot be given `{Self}`")]
pub trait Fits<Shape> {
    #[doc(hidden)]
    fn into_raw(self) -> Result<Vec<Raw>>;
}

fn text(value: impl ToString) -> Result<Vec<Raw>> {
    Ok(vec![Raw::Text(value.to_string())])
}

impl Fits<bool> for bool {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(self)
    }
}

impl Fits<u64> for u64 {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(self)
    }
}

impl Fits<Duration> for Duration {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(format_args!("{}s", self.as_secs_f64()))
    }
}

impl<Word: Keyword + ToString> Fits<Word> for Word {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(self)
    }
}

/// Consent that holds only for the cluster with this folder.
impl<Folder: AsRef<str>> Fits<Allow> for (Allow, Folder) {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(format_args!("{}:{}", self.0, self.1.as_ref()))
    }
}

impl<T: AsRef<str>> Fits<shape::Text> for T {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(self.as_ref())
    }
}

impl<T: Into<SecretString>> Fits<shape::Secret> for T {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(self.into().expose_secret())
    }
}

impl<T: AsRef<std::path::Path>> Fits<shape::Path> for T {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(self.as_ref().to_str().ok_or_else(|| Error::usage("the path is not valid UTF-8"))?)
    }
}

impl<T: AsRef<std::path::Path>> Fits<shape::File> for T {
    fn into_raw(self) -> Result<Vec<Raw>> {
        Fits::<shape::Path>::into_raw(self)
    }
}

impl<T: AsRef<str>> Fits<shape::File> for Content<T> {
    fn into_raw(self) -> Result<Vec<Raw>> {
        Ok(vec![Raw::Content(self.0.as_ref().to_owned())])
    }
}

impl<Item, T: Fits<Item>> Fits<shape::List<Item>> for Vec<T> {
    fn into_raw(self) -> Result<Vec<Raw>> {
        Ok(self.into_iter().map(T::into_raw).collect::<Result<Vec<_>>>()?.concat())
    }
}

impl<Item, T: Fits<Item>, const N: usize> Fits<shape::List<Item>> for [T; N] {
    fn into_raw(self) -> Result<Vec<Raw>> {
        Fits::<shape::List<Item>>::into_raw(Vec::from(self))
    }
}

/// A list of one, as a cluster's `name` usually is.
impl Fits<shape::List<shape::Text>> for &str {
    fn into_raw(self) -> Result<Vec<Raw>> {
        text(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{FileInput, chosen};

    #[test]
    fn typed_values_say_what_the_flags_say() {
        let settings = Settings::builder()
            .provider(Provider::Gitea)
            .name("prod")
            .interval(Duration::from_millis(1500))
            .read_write_key(true)
            .password("hunter2")
            .toleration_keys(["a", "b"])
            .patch([std::path::Path::new("a.yaml")])
            .reset(OptionId::Size)
            .sops_age_key_file(Content("the key"))
            .allow([(Allow::Repoint, "clusters/next")])
            .jobs(4)
            .older_than(Duration::from_secs(86_400))
            .build()
            .unwrap();
        let flags = "--provider=gitea --name=prod --interval=1.5s --read-write-key --toleration-keys=a,b --patch=a.yaml \
                     --size= --allow=repoint:clusters/next --jobs=4 --older-than=86400s";
        assert_eq!(settings.as_flags().join(" "), flags);
        let options = settings.options().unwrap();
        assert_eq!(options.credential.password.unwrap().0.expose_secret(), "hunter2");
        assert_eq!(chosen(&options.customisation.sops_age_key_file), Some(&FileInput::Content("the key".into())));
    }

    #[test]
    fn the_first_bad_value_is_the_error() {
        let error = Settings::builder().namespace("Not A Name").jobs(0).owner("acme").build().unwrap_err();
        assert_eq!(error.mentions()[0].option, OptionId::Namespace);
    }
}
