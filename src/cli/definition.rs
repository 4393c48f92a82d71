//! The commands, each a choice from the options that `settings` declares.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, Command};
use clap_complete::Shell;

use crate::host::Provider;
use crate::settings::options;

const BOOTSTRAP_EXAMPLES: &str = "\
Examples:
  bowline bootstrap github --owner=acme --repository=fleet --name=prod
  bowline bootstrap gitlab --url=https://git.example.com/ops/fleet --name=prod
  bowline bootstrap git --url=git@example.com:fleet.git --name=prod \\
    --private-key-file=id_ed25519
  bowline bootstrap --config=fleet.yaml --dry-run

The token comes from GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN. On later runs
an omitted flag keeps the earlier choice, and an empty value undoes it.";

const TEMPLATE: &str = "{about}\n\n{usage-heading} {usage}\n\n{before-help}{all-args}{after-help}";
const EXIT_STATUS: &str = "Exit status: 0 done, 1 failed or refused, 2 wrong usage, 3 changes are pending.";

/// Finding the cluster's repository again.
const REACH: [&str; 11] = [
    "provider",
    "hostname",
    "url",
    "ca-file",
    "namespace",
    "known-hosts-file",
    "private-key-file",
    "username",
    "password",
    "with-bearer-token",
    "allow-insecure-http",
];
const APP: [&str; 3] = ["github-app-id", "github-app-installation-id", "github-app-private-key-file"];
const ANY_RUN: [&str; 4] = ["timeout", "output", "verbose", "no-input"];
const CHANGING_RUN: [&str; 3] = ["dry-run", "exit-code", "yes"];
const NEW_KEY: [&str; 4] = ["ssh-key-algorithm", "ssh-ecdsa-curve", "ssh-rsa-bits", "ssh-hostkey-algos"];

/// A command with the options of whole groups, and single ones by name.
fn subcommand(name: &'static str, about: &'static str, groups: &[&str], names: &[&[&str]]) -> Command {
    let is_wanted = |option: &&Arg| {
        let name = options::name_of(option);
        let is_in_group = option.get_help_heading().is_some_and(|heading| groups.contains(&heading));
        is_in_group || names.iter().any(|names| names.contains(&name))
    };
    let options = options::declaration().get_arguments().filter(is_wanted).cloned();
    // The command's own options go first, under the heading that clap has for `--help`.
    let options =
        options.map(|option| if options::is_of_one_command(&option) { option.help_heading(None) } else { option });
    Command::new(name).about(about).args(options).args_override_self(true).help_template(TEMPLATE)
}

pub fn command() -> Command {
    let provider = Arg::new("provider").value_name("PROVIDER").value_parser(clap::value_parser!(Provider));
    let bootstrap = Command::new("bootstrap")
        .about("Tie a cluster to a Git repository, or bring it up to date")
        .before_help(BOOTSTRAP_EXAMPLES)
        .after_help("`--help` lists every option of `flux bootstrap` and more.")
        .after_long_help(EXIT_STATUS)
        .arg(provider.help("github, gitlab, gitea, or git for any other server").hide_possible_values(true))
        .args(options::of_bootstrap().filter(|option| options::name_of(option) != "provider").cloned())
        .args_override_self(true)
        .help_template(TEMPLATE);
    let shell = Arg::new("shell").value_name("SHELL").required(true).value_parser(clap::value_parser!(Shell));
    Command::new("bowline")
        .bin_name("bowline")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(env!("CARGO_PKG_VERSION"))
        .after_help(EXIT_STATUS)
        .max_term_width(100)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            bootstrap,
            subcommand(
                "status",
                "Compare host, Git and cluster, and change nothing",
                &["Kubernetes"],
                &[&REACH, &APP, &ANY_RUN],
            ),
            subcommand(
                "rotate-key",
                "Replace the cluster's deploy key or deploy token, without a gap",
                &["Kubernetes"],
                &[&REACH, &ANY_RUN, &CHANGING_RUN, &NEW_KEY, &["older-than", "allow", "silent"]],
            ),
            subcommand(
                "uninstall",
                "Remove Flux and revoke its key; workloads and Git stay",
                &["Kubernetes", "Commit"],
                &[
                    &REACH,
                    &APP,
                    &ANY_RUN,
                    &CHANGING_RUN,
                    &["keep-namespace", "delete-manifests", "only", "force", "allow", "silent"],
                ],
            )
            .mut_arg("pull_request", |option| option.hide(true))
            .mut_arg("wait_for_merge", |option| option.hide(true)),
            subcommand(
                "render",
                "Print Flux's manifests; needs no cluster and no host",
                &["Components", "Customisation"],
                &[&["built", "config", "name", "path", "sync-period", "ca-file", "timeout", "verbose"]],
            ),
            subcommand(
                "config",
                "Print the cluster's settings as a config file",
                &["Kubernetes"],
                &[&["namespace", "timeout"]],
            ),
            Command::new("completions").about("Print completions for a shell").arg(shell),
        ])
}

/// Parses a command line, or prints help or a complaint and exits.
pub fn parse(mut arguments: Vec<OsString>) -> ArgMatches {
    // flux takes flags before its command too.
    let is_command_flag = |word: &OsString| {
        word.to_str().is_some_and(|word| word.starts_with('-') && !["-h", "--help", "-V", "--version"].contains(&word))
    };
    let command = command();
    let position = arguments.iter().skip(1).position(|word| command.find_subcommand(word).is_some());
    if let Some(position) = position.filter(|_| arguments.get(1).is_some_and(is_command_flag)) {
        arguments[1..=position + 1].rotate_right(1);
    }
    command.get_matches_from(arguments)
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "bowline", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Given;

    fn flags(line: &str) -> Vec<String> {
        Given::from_matches(parse(line.split(' ').map(OsString::from).collect()).subcommand().unwrap().1).as_flags()
    }

    #[test]
    fn the_definition_is_consistent() {
        command().debug_assert();
    }

    #[test]
    fn flags_stand_anywhere_and_the_last_one_wins() {
        let expected = ["--provider=github", "--private=false", "--context=b"];
        assert_eq!(flags("bowline --context a bootstrap --private github --private=false --context=b"), expected);
    }
}
