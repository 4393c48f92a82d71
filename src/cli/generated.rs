//! Keeps the files that are made from the definition current. `UPDATE_GENERATED=1 cargo test generated` rewrites them.

use std::path::Path;

use bowline::{Command, OptionId};
use clap_complete::Shell;

use super::definition;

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

#[test]
fn completions_man_pages_and_schema_are_current() {
    for (name, text) in files() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(&name);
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
