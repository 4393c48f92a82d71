//! The commands and their flags, made from the library's table of options.

use std::ffi::{OsStr, OsString};

use bowline::{Command, OptionId, Result, Settings, ValueKind};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, ValueHint};
use clap_complete::Shell;

const BOOTSTRAP_EXAMPLES: &str = "\
Examples:
  bowline bootstrap github --owner=acme --repository=fleet --name=prod
  bowline bootstrap gitlab --url=https://git.example.com/ops/fleet --name=prod
  bowline bootstrap git --url=git@example.com:fleet.git --name=prod \\
    --private-key-file=id_ed25519
  bowline bootstrap --config=fleet.yaml --dry-run

The token comes from GITHUB_TOKEN, GITLAB_TOKEN, GITEA_TOKEN or
BITBUCKET_TOKEN. On later runs an omitted flag keeps the earlier choice,
and an empty value undoes it.";

const TEMPLATE: &str = "{about}\n\n{usage-heading} {usage}\n\n{before-help}{all-args}{after-help}";
const EXIT_STATUS: &str = "Exit status: 0 done, 1 failed or refused, 2 wrong usage, 3 changes are pending,\n\
    4 something could not be checked (only with --exit-code).";

pub const COMMANDS: [(Command, &str, &str); 7] = [
    (Command::Bootstrap, "bootstrap", "Tie a cluster to a Git repository, or bring it up to date"),
    (Command::Status, "status", "Compare host, Git and cluster, and change nothing"),
    (Command::RotateKey, "rotate-key", "Replace the cluster's deploy key or deploy token, without a gap"),
    (Command::Uninstall, "uninstall", "Remove Flux and revoke its key; workloads and Git stay"),
    (Command::Render, "render", "Print Flux's manifests; needs no cluster and no host"),
    (Command::Config, "config", "Print the cluster's settings as a config file"),
    (Command::Publish, "publish", "Push a checkout's commit to a registry, for clusters that sync from there"),
];

/// What a command line asks for.
pub enum Invocation {
    /// `output_flags` holds those that decide the form of the output, even if another flag's value is wrong.
    Run {
        command: Command,
        flags: Result<Settings>,
        output_flags: Settings,
    },
    Completions(Shell),
    #[cfg(feature = "terraform")]
    InstallProvider,
}

/// Lists an option's choices for the help and the completions, and leaves checking the value to the library.
#[derive(Clone)]
struct AnyText(&'static [&'static str]);

impl TypedValueParser for AnyText {
    type Value = String;

    fn parse_ref(&self, command: &clap::Command, flag: Option<&Arg>, value: &OsStr) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        (!self.0.is_empty()).then(|| Box::new(self.0.iter().map(PossibleValue::new)) as _)
    }
}

fn flag(id: OptionId) -> Arg {
    let spec = id.spec();
    let flag = Arg::new(spec.name)
        .long(spec.name)
        .short(spec.short)
        .aliases(spec.alias)
        .value_name(spec.value_name)
        // The man pages describe a flag that the short help hides only if it has a long help.
        .help(spec.help)
        .long_help(spec.help)
        .hide_short_help(!spec.is_common)
        // A command's own options go first, under the heading that clap has for `--help`.
        .help_heading(spec.commands.contains(&Command::Bootstrap).then_some(spec.group))
        .action(if spec.is_list { ArgAction::Append } else { ArgAction::Set })
        .value_parser(AnyText(spec.choices))
        .value_delimiter(spec.splits_at_commas.then_some(','))
        .allow_hyphen_values(spec.allows_leading_dash);
    match spec.kind {
        ValueKind::Switch => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
        ValueKind::File => flag.value_hint(ValueHint::FilePath),
        ValueKind::Path => flag.value_hint(ValueHint::AnyPath),
        ValueKind::Program => flag.value_hint(ValueHint::ExecutablePath),
        _ => flag,
    }
}

pub fn options_of(command: Command) -> impl Iterator<Item = OptionId> {
    OptionId::all().filter(move |id| id.spec().commands.contains(&command))
}

/// A run needs the flags of only one command, so they are added when it is chosen.
fn subcommand((_, name, about): (Command, &'static str, &'static str)) -> clap::Command {
    clap::Command::new(name).about(about).args_override_self(true).help_template(TEMPLATE).defer(with_flags)
}

fn named(name: &str) -> Option<Command> {
    COMMANDS.iter().find(|(_, known, _)| *known == name).map(|(command, ..)| *command)
}

fn with_flags(definition: clap::Command) -> clap::Command {
    let Some(command) = named(definition.get_name()) else { return definition };
    if command != Command::Bootstrap {
        return definition.args(options_of(command).map(flag));
    }
    let provider = Arg::new("provider")
        .value_name("PROVIDER")
        .value_parser(AnyText(OptionId::Provider.spec().choices))
        .help("The kind of Git host; `git` is any other server");
    definition
        .before_help(BOOTSTRAP_EXAMPLES)
        .after_help("`--help` lists every option of `flux bootstrap` and more.")
        .after_long_help(EXIT_STATUS)
        .arg(provider)
        .args(options_of(command).filter(|id| *id != OptionId::Provider).map(flag))
}

pub fn command() -> clap::Command {
    let shell =
        Arg::new("shell").value_name("SHELL").help("The shell").required(true).value_parser(clap::value_parser!(Shell));
    let install =
        clap::Command::new("install").about("Install the provider for this user, so that `init` finds it offline");
    let terraform = clap::Command::new("terraform")
        .about("Use Bowline as a Terraform or OpenTofu provider")
        .subcommand_required(true)
        .subcommand(install);
    clap::Command::new("bowline")
        .bin_name("bowline")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(env!("CARGO_PKG_VERSION"))
        .after_help(EXIT_STATUS)
        .max_term_width(100)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(COMMANDS.map(subcommand))
        .subcommands(cfg!(feature = "terraform").then_some(terraform))
        .subcommand(clap::Command::new("completions").about("Print completions for a shell").arg(shell))
}

/// Parses a command line, or prints help or a complaint and exits.
pub fn parse(arguments: Vec<OsString>) -> Invocation {
    let matches = command().get_matches_from(with_command_first(arguments));
    let (name, matches) = matches.subcommand().expect("the definition requires a command");
    match named(name) {
        Some(command) => {
            let flags = settings(options_of(command), matches);
            let decides_output = options_of(command).filter(|id| matches!(id, OptionId::Output | OptionId::Config));
            Invocation::Run { command, flags, output_flags: settings(decides_output, matches).unwrap_or_default() }
        }
        #[cfg(feature = "terraform")]
        None if name == "terraform" => Invocation::InstallProvider,
        None => Invocation::Completions(*matches.get_one("shell").expect("the shell is required")),
    }
}

fn settings(options: impl Iterator<Item = OptionId>, matches: &ArgMatches) -> Result<Settings> {
    let mut settings = Settings::default();
    for id in options {
        if let Some(values) = matches.get_many::<String>(id.spec().name) {
            settings.set_list(id, values)?;
        }
    }
    Ok(settings)
}

/// flux takes flags before its command too. The command is the first word that is neither a flag nor a flag's value.
fn with_command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let takes_next_word = |word: &str| {
        let is_flag = |id: &OptionId| {
            let (spec, long) = (id.spec(), word.strip_prefix("--"));
            long == Some(spec.name)
                || (long.is_some() && long == spec.alias)
                || spec.short.is_some_and(|letter| word == format!("-{letter}"))
        };
        OptionId::all().find(is_flag).is_some_and(|id| id.spec().kind != ValueKind::Switch)
    };
    let mut position = 1;
    while let Some(flag) = arguments.get(position).and_then(|word| word.to_str()).filter(|word| word.starts_with('-')) {
        position += if takes_next_word(flag) { 2 } else { 1 };
    }
    if position < arguments.len() {
        arguments[1..=position].rotate_right(1);
    }
    arguments
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "bowline", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn parsed(line: &str) -> (Command, Vec<String>) {
        let Invocation::Run { command, flags, .. } = parse(line.split(' ').map(OsString::from).collect()) else {
            panic!("{line}")
        };
        (command, flags.unwrap().as_flags())
    }

    #[test]
    fn every_flag_is_distinct_and_described() {
        for subcommand in command().get_subcommands() {
            let mut spellings = BTreeSet::from(["help".to_owned(), "h".to_owned()]);
            for flag in subcommand.get_arguments() {
                let longs =
                    flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default()).map(str::to_owned);
                for spelling in longs.chain(flag.get_short().map(String::from)) {
                    assert!(spellings.insert(spelling), "{} has {} twice", subcommand.get_name(), flag.get_id());
                }
                assert!(flag.get_help().is_some_and(|help| help.to_string().len() > 8), "{}", flag.get_id());
            }
        }
    }

    #[test]
    fn flags_stand_anywhere_and_the_last_one_wins() {
        let (_, flags) = parsed("bowline --context a bootstrap --private github --private=false --context=b");
        assert_eq!(flags, ["--provider=github", "--private=false", "--context=b"]);
    }

    #[test]
    fn a_flags_value_is_never_taken_for_the_command() {
        assert_eq!(
            parsed("bowline --context uninstall status"),
            (Command::Status, vec!["--context=uninstall".to_owned()])
        );
        assert_eq!(parsed("bowline -n config --verbose status").0, Command::Status);
    }
}
