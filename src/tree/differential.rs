//! Compares substitution and `.sourceignore` with the real flux. Whole trees are compared in `tests/cli/trees.rs`.

use std::collections::BTreeMap;
use std::process::Command;

use fastrand::Rng;

use super::SourceIgnore;
use super::substitution::substitute;

fn flux(folder: &tempfile::TempDir) -> Command {
    let mut command = Command::new(lab::tool("flux"));
    command.env_clear().env("HOME", folder.path()).current_dir(folder);
    command
}

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(Vec::from_iter(choices.split(' '))).unwrap()
}

fn expression(random: &mut Rng) -> String {
    let word = |random: &mut Rng| match random.u8(..8) {
        0 => expression(random),
        _ => pick(random, r"a b é . / * *. .* */ ? [a-c] [^x]* \/ $$ 0 2 -1 -3 : x:y Ab").to_owned(),
    };
    let name = pick(random, "path path word word empty unset");
    match pick(random, "plain length , ,, ^ ^^ :- := = :+ :? - : : # ## % %% / // /# /%") {
        "plain" => format!("${{{name}}}"),
        "length" => format!("${{#{name}}}"),
        case @ ("," | ",," | "^" | "^^") => format!("${{{name}{case}}}"),
        ":" => format!("${{{name}:{}}}", pick(random, "0 2 40 1:3 2:40 x 1:x")),
        replace if replace.starts_with('/') => format!("${{{name}{replace}{}/{}}}", word(random), word(random)),
        operator => format!("${{{name}{operator}{}}}", word(random)),
    }
}

#[test]
fn variables_are_substituted_as_by_flux() {
    let variables = BTreeMap::from([("path", "a/b.c/a.Ab"), ("word", "AbC"), ("empty", "")]);
    let ours = |text: &str| substitute(text, &mut |name, _| Some(variables.get(name).unwrap_or(&"").to_string())).ok();
    let folder = tempfile::tempdir().unwrap();
    let theirs = |text: &str| {
        fs_err::write(folder.path().join("input"), text).unwrap();
        let input = std::fs::File::open(folder.path().join("input")).unwrap();
        let output = flux(&folder).arg("envsubst").envs(&variables).stdin(input).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let mut random = Rng::with_seed(1);
    let line = |_| format!("{}{} $word\n", pick(&mut random, "x x x $ $$ \\"), expression(&mut random));
    let (valid, malformed): (Vec<String>, Vec<String>) = (0..3000).map(line).partition(|line| ours(line).is_some());
    assert!(valid.len() > 2000 && malformed.len() > 100);
    for (line, expected) in valid.iter().zip(theirs(&valid.concat()).unwrap().split_inclusive('\n')) {
        assert_eq!(ours(line).unwrap(), expected, "for {line}");
    }
    for line in malformed.iter().take(8) {
        assert_eq!(theirs(line), None, "for {line}");
    }
}

#[test]
fn files_are_ignored_as_by_flux() {
    let paths = "a.yaml b.md a/a.yaml a/b/c.yaml a/b/b.md b/a/a.yaml b/c/d/a.yaml c/b c/a.yaml/d".split(' ');
    let files = BTreeMap::from_iter(paths.map(|path| (path.to_owned(), "text".to_owned())));
    let folder = tempfile::tempdir().unwrap();
    for path in files.keys().map(|path| folder.path().join("files").join(path)) {
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, "text").unwrap();
    }
    for seed in 0..16 {
        let mut random = Rng::with_seed(seed);
        let patterns = "/* * a b b/ /a /a/ a/b *.md *.yaml a/** **/a.yaml b/**/a.yaml /*/a* a.yaml/ [ab].* **/b/ /a/*/";
        let pattern = |_| format!("{}{}", if random.u8(..3) == 0 { "!" } else { "" }, pick(&mut random, patterns));
        let lines = Vec::from_iter((0..4).map(pattern));
        let mut build = flux(&folder);
        build.args([
            "build",
            "artifact",
            "--path=files",
            "--output=out.tgz",
            &format!("--ignore-paths={}", lines.join(",")),
        ]);
        assert!(build.output().unwrap().status.success());
        let packed = flate2::read::GzDecoder::new(fs_err::File::open(folder.path().join("out.tgz")).unwrap());
        let mut archive = tar::Archive::new(packed);
        let entries = archive.entries().unwrap().map(Result::unwrap).filter(|entry| entry.size() > 0);
        let mut expected = Vec::from_iter(entries.map(|entry| entry.path().unwrap().to_string_lossy().into_owned()));
        expected.sort();
        let ignore = SourceIgnore::new(&files, Some(&lines.join("\r\n")));
        let kept = Vec::from_iter(files.keys().filter(|path| !ignore.excludes(path).unwrap()).cloned());
        assert_eq!(kept, expected, "for {lines:?}");
    }
}
