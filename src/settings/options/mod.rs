//! The declaration of every option. A doc comment here is the option's help and its entry in the schema.
//!
//! Nothing has a default at this level, since an omitted option keeps the earlier choice.

mod flux;
mod repository;
mod run;

use std::any::TypeId;
use std::sync::LazyLock;

use clap::{Arg, ArgAction, Args, Command};

pub use flux::{ComponentFlags, CustomisationFlags, SyncFlags};
pub use repository::{CommitFlags, CredentialFlags, RepositoryFlags};
pub use run::{CommandFlags, KubeFlags, RunFlags};

use super::choices::{Sensitive, Switch};

#[derive(Debug, Clone, Args)]
pub struct Options {
    #[command(flatten, next_help_heading = "Repository")]
    pub repository: RepositoryFlags,
    #[command(flatten, next_help_heading = "Sync")]
    pub sync: SyncFlags,
    #[command(flatten, next_help_heading = "Credentials")]
    pub credential: CredentialFlags,
    #[command(flatten, next_help_heading = "Components")]
    pub components: ComponentFlags,
    #[command(flatten, next_help_heading = "Customisation")]
    pub customisation: CustomisationFlags,
    #[command(flatten, next_help_heading = "Commit")]
    pub commit: CommitFlags,
    #[command(flatten, next_help_heading = "Kubernetes")]
    pub kube: KubeFlags,
    #[command(flatten, next_help_heading = "Run")]
    pub run: RunFlags,
    #[command(flatten, next_help_heading = "Options")]
    pub command: CommandFlags,
}

static DECLARATION: LazyLock<Command> = LazyLock::new(|| {
    Options::augment_args(Command::new("bowline").no_binary_name(true)).mut_args(|option| {
        if !is_switch(&option) {
            return option;
        }
        option.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL")
    })
});

/// A command that takes every option.
pub fn declaration() -> &'static Command {
    &DECLARATION
}

pub fn find(name: &str) -> Option<&'static Arg> {
    DECLARATION.get_arguments().find(|option| name_of(option) == name)
}

/// The options of `bootstrap`.
pub fn of_bootstrap() -> impl Iterator<Item = &'static Arg> {
    DECLARATION.get_arguments().filter(|option| !is_of_one_command(option))
}

pub fn is_of_one_command(option: &Arg) -> bool {
    option.get_help_heading() == Some("Options")
}

pub fn name_of(option: &Arg) -> &str {
    option.get_long().unwrap_or_default()
}

pub fn is_switch(option: &Arg) -> bool {
    option.get_value_parser().type_id() == TypeId::of::<Switch>()
}

pub fn is_secret(option: &Arg) -> bool {
    option.get_value_parser().type_id() == TypeId::of::<Sensitive>()
}

pub fn is_list(option: &Arg) -> bool {
    matches!(option.get_action(), ArgAction::Append)
}
