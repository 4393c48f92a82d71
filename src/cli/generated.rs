//! Keeps the files that are made from the definition current. `UPDATE_GENERATED=1 cargo test generated` rewrites them.

use std::path::Path;

use bowline::{Command, OptionId, ValueKind};
use clap_complete::Shell;

use super::{definition, terraform};

fn files() -> Vec<(String, String)> {
    let shells = [
        (Shell::Bash, "bowline.bash"),
        (Shell::Zsh, "_bowline"),
        (Shell::Fish, "bowline.fish"),
        (Shell::PowerShell, "_bowline.ps1"),
    ];
    let mut files =
        Vec::from(shells.map(|(shell, name)| (format!("completions/{name}"), definition::completions(shell))));
    files.push(("schema/config.json".to_owned(), bowline::config_schema()));
    files.push(("docs/options.md".to_owned(), options_page()));
    let mut root = definition::command().disable_help_subcommand(true);
    root.build();
    for command in [&root]
        .into_iter()
        .chain(root.get_subcommands().flat_map(|command| [command].into_iter().chain(command.get_subcommands())))
    {
        let (page, mut text) = (clap_mangen::Man::new(command.clone()), Vec::new());
        page.render(&mut text).unwrap();
        files.push((format!("man/{}", page.get_filename()), String::from_utf8(text).unwrap()));
    }
    files
}

const OPTIONS_INTRODUCTION: &str = "\
# Options

<!-- Made from src/settings/table.rs by `UPDATE_GENERATED=1 cargo test generated`. -->

Every option, with its flag, its key in a [config file](config.md) and its [Terraform attribute](terraform.md). An
attribute belongs to the resource unless it says `provider`. The [library](library.md) has a setter for each option.

On later runs, an omitted option that is *remembered* keeps the earlier choice, and an empty value undoes that choice.
A flag that ends in … takes a list.
";

fn options_page() -> String {
    let schema: serde_json::Value = serde_json::from_str(&bowline::config_schema()).unwrap();
    let (mut page, mut group) = (OPTIONS_INTRODUCTION.to_owned(), "");
    for id in OptionId::all() {
        let spec = id.spec();
        if spec.group != group {
            group = spec.group;
            let heading = if spec.commands.contains(&Command::Bootstrap) { group } else { "Other commands" };
            page += &format!(
                "\n## {heading}\n\n| Flag | Meaning | Commands | Config key | Terraform |\n|---|---|---|---|---|\n"
            );
        }
        let key = if schema["properties"].get(spec.name).is_some() { format!("`{id}`") } else { String::new() };
        let cells = [flags_of(id), meaning_of(id), commands_of(id), key, terraform::attributes_of(id).join(", ")];
        page += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    }
    page
}

fn flags_of(id: OptionId) -> String {
    let spec = id.spec();
    let value = if spec.kind == ValueKind::Switch { String::new() } else { format!("={}", spec.value_name) };
    let long = format!("`--{id}{value}`{}", if spec.is_list { "…" } else { "" });
    let others = [spec.short.map(|letter| format!("`-{letter}`")), spec.alias.map(|alias| format!("`--{alias}`"))];
    [long].into_iter().chain(others.into_iter().flatten()).collect::<Vec<_>>().join(", ")
}

fn meaning_of(id: OptionId) -> String {
    let spec = id.spec();
    let mut meaning = spec.help.to_owned();
    if !spec.choices.is_empty() {
        meaning += &format!(". One of `{}`", spec.choices.join("`, `"));
    }
    if id == OptionId::Provider {
        meaning += ". `bootstrap` takes it as its argument";
    }
    if spec.is_remembered() {
        meaning += ". *Remembered*";
    }
    meaning
}

fn commands_of(id: OptionId) -> String {
    let commands = definition::COMMANDS.iter().filter(|(command, ..)| id.spec().commands.contains(command));
    commands.map(|(_, name, _)| *name).collect::<Vec<_>>().join(", ")
}

#[test]
fn completions_man_pages_schema_and_reference_are_current() {
    for (name, text) in files() {
        let path = Path::new(&std::env::var("CARGO_MANIFEST_DIR").unwrap()).join(&name);
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(&path, &text).unwrap();
        }
        assert!(
            fs_err::read_to_string(&path).unwrap() == text,
            "{name} is stale; run `UPDATE_GENERATED=1 cargo test generated`"
        );
    }
}

#[test]
fn the_man_pages_and_the_schema_describe_every_option() {
    let files = std::collections::BTreeMap::from_iter(files());
    let letters =
        |text: &str| text.replace("\\*(Aq", "").chars().filter(char::is_ascii_alphanumeric).collect::<String>();
    for (command, name, _) in definition::COMMANDS {
        let page = letters(&files[&format!("man/bowline-{name}.1")]);
        let is_flag = |id: &OptionId| (command, *id) != (Command::Bootstrap, OptionId::Provider);
        for id in definition::options_of(command).filter(is_flag) {
            assert!(page.contains(&letters(id.spec().help)), "the man page of `{name}` does not describe `--{id}`");
        }
    }
    let schema: serde_json::Value = serde_json::from_str(&files["schema/config.json"]).unwrap();
    for (key, property) in schema["properties"].as_object().unwrap() {
        assert!(
            property["description"].as_str().is_some_and(|text| text.len() > 8),
            "the schema does not describe `{key}`"
        );
    }
}
