//! What the table of options says about each option, and the macro that declares the table.

use super::field::{Field, Scalar, ValueKind};

/// A command that takes options.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command {
    /// Ties a cluster to a repository, or brings it up to date.
    Bootstrap,
    /// Compares the host, Git and the cluster.
    Status,
    /// Replaces the cluster's credential.
    RotateKey,
    /// Removes Flux.
    Uninstall,
    /// Prints Flux's manifests.
    Render,
    /// Prints a cluster's settings.
    Config,
    /// Pushes a commit to a registry as a Flux artifact.
    Publish,
}

/// What an option is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// One cluster.
    Cluster,
    /// The repository and the commit. Clusters that agree on all such options share one fetch and one commit.
    Repository,
    /// The way in which this one run is carried out or shown. It says nothing about a cluster.
    Run,
}

/// Where an option's value is kept between runs. An omitted option keeps that value, unless `exact` is on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stored {
    Nowhere,
    /// It is read back from `gotk-components.yaml`.
    InComponents,
    /// Its text is kept in the ConfigMap `bowline`. An option that names a file or a program never is.
    InRecord,
    /// It is read back from the sync objects, the Secret or the files that it produced.
    Elsewhere,
}

/// The description of one option, from which its flag, config key, schema entry and Terraform attribute are made.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct OptionSpec {
    /// The long flag without its dashes, which is also the key in a config file.
    pub name: &'static str,
    /// What the option does, in a sentence or two.
    pub help: &'static str,
    /// The heading that the option stands under in the help.
    pub group: &'static str,
    /// The placeholder for its value in the help.
    pub value_name: &'static str,
    /// The one-letter flag.
    pub short: Option<char>,
    /// Another long flag that means the same.
    pub alias: Option<&'static str>,
    /// What sort of value it takes.
    pub kind: ValueKind,
    /// The words that it accepts, or nothing if there is no fixed list.
    pub choices: &'static [&'static str],
    /// Whether it takes several values.
    pub is_list: bool,
    /// Whether a comma separates its values on the command line.
    pub splits_at_commas: bool,
    /// Whether its value may start with a dash.
    pub allows_leading_dash: bool,
    /// Whether the short help lists it.
    pub is_common: bool,
    /// The commands that take it.
    pub commands: &'static [Command],
    /// What it is about.
    pub scope: Scope,
    pub(crate) stored: Stored,
    /// The value that empty text stands for, if the type has no empty value of its own.
    pub(crate) default: Option<&'static str>,
}

/// Starts the description of an option of `bootstrap`.
pub(super) const fn option(name: &'static str, value_name: &'static str) -> OptionSpec {
    OptionSpec {
        name,
        help: "",
        group: "",
        value_name,
        short: None,
        alias: None,
        kind: ValueKind::Text,
        choices: &[],
        is_list: false,
        splits_at_commas: false,
        allows_leading_dash: false,
        is_common: false,
        commands: &[Command::Bootstrap],
        scope: Scope::Cluster,
        stored: Stored::Nowhere,
        default: None,
    }
}

pub(super) const fn switch(name: &'static str) -> OptionSpec {
    option(name, "BOOL")
}

impl OptionSpec {
    /// Whether a later run that omits the option keeps this run's choice. [`OptionId::Exact`](super::OptionId::Exact)
    /// resets these options.
    pub fn is_remembered(&self) -> bool {
        self.stored != Stored::Nowhere
    }

    pub(super) const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    pub(super) const fn alias(self, name: &'static str) -> Self {
        Self { alias: Some(name), ..self }
    }

    pub(super) const fn commas(self) -> Self {
        Self { splits_at_commas: true, ..self }
    }

    pub(super) const fn leading_dash(self) -> Self {
        Self { allows_leading_dash: true, ..self }
    }

    pub(super) const fn common(self) -> Self {
        Self { is_common: true, ..self }
    }

    pub(super) const fn program(self) -> Self {
        Self { kind: ValueKind::Program, ..self }
    }

    pub(super) const fn of(self, commands: &'static [Command]) -> Self {
        Self { commands, ..self }
    }

    pub(super) const fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    pub(super) const fn stored(self, stored: Stored) -> Self {
        Self { stored, ..self }
    }

    pub(super) const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    /// Adds what follows from the option's type and from its place in the table.
    pub(super) const fn completed<T: Field>(self, group: &'static str, help: &'static str) -> Self {
        let kind = if matches!(self.kind, ValueKind::Program) { self.kind } else { T::Item::KIND };
        Self { group, help: help.trim_ascii(), kind, choices: T::Item::CHOICES, is_list: T::IS_LIST, ..self }
    }
}

/// Declares [`OptionId`](super::OptionId), the typed [`Options`](super::Options), and each option's description and setter.
macro_rules! options {
    ($($group:literal $section:ident: $section_type:ident {
        $($(#[doc = $help:literal])+ $id:ident $field:ident: $value:ty = $spec:expr;)+
    })+) => {
        /// Names one option. [`OptionId::spec`] describes it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        #[allow(rustdoc::broken_intra_doc_links, reason = "the help puts defaults in square brackets")]
        pub enum OptionId {
            $($($(#[doc = $help])+ $id,)+)+
        }

        static TABLE: &[(OptionId, OptionSpec)] =
            &[$($((OptionId::$id, $spec.completed::<$value>($group, concat!($($help),+))),)+)+];

        /// Every option as a typed value. An option that was not given is `None`.
        #[derive(Debug, Clone, Default)]
        pub struct Options {
            $(pub $section: $section_type,)+
        }

        $(
            #[derive(Debug, Clone, Default)]
            pub struct $section_type {
                $(pub $field: Option<$value>,)+
            }
        )+

        #[allow(rustdoc::broken_intra_doc_links, reason = "the help puts defaults in square brackets")]
        impl super::options::SettingsBuilder {
            $($(
                $(#[doc = $help])+
                pub fn $field(self, value: impl super::options::Fits<<$value as Field>::Shape>) -> Self {
                    self.with(OptionId::$id, value.into_raw())
                }
            )+)+
        }

        impl Options {
            pub(super) fn read(&mut self, id: OptionId, values: &[Raw]) -> Result<()> {
                match id {
                    $($(OptionId::$id => self.$section.$field = Some(Field::read(values)?),)+)+
                }
                Ok(())
            }
        }
    };
}
pub(super) use options;
