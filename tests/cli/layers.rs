//! The modules of the library import in one direction only, and the pure ones do no input or output.

use std::path::{Path, PathBuf};

/// A module may import from its own row and from those above it, but no two modules from each other.
const LAYERS: [&[&str]; 8] = [
    &["error", "files", "flux", "memo", "object", "shared_text", "text", "values", "yaml"],
    &["credentials", "overlay", "settings", "templates"],
    &["health", "manifests", "tree"],
    &["state"],
    &["plan"],
    &["report"],
    &["cluster", "git", "host", "net", "programs", "registry"],
    &["engine"],
];
const FIRST_WITH_IO: usize = 6;

fn files_below(path: PathBuf) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_below(entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// A module's code without its tests and comments.
fn code_of(module: &str) -> String {
    let is_test = |file: &PathBuf| {
        ["tests", "differential"]
            .iter()
            .any(|word| file.to_string_lossy().rsplit("/src/").next().unwrap().contains(word))
    };
    let files = files_below(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module))
        .into_iter()
        .filter(|file| !is_test(file));
    let code: String = files
        .map(|file| std::fs::read_to_string(file).unwrap().split("mod tests {").next().unwrap().to_owned())
        .collect();
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

#[test]
fn imports_point_one_way() {
    let rows = LAYERS
        .iter()
        .enumerate()
        .flat_map(|(row, modules)| modules.iter().map(move |module| (row, *module, code_of(module))));
    let modules: Vec<_> = rows.collect();
    let imports = |code: &str, module: &str| code.contains(&format!("crate::{module}"));
    for (row, name, code) in &modules {
        for (other_row, other, other_code) in
            modules.iter().filter(|(_, other, _)| other != name && imports(code, other))
        {
            assert!(other_row <= row && !imports(other_code, name), "`{name}` may not import `{other}`");
            assert!(*row != FIRST_WITH_IO || !["plan", "report"].contains(other), "`{name}` may not import `{other}`");
        }
        // A signature needs the time.
        let clocks =
            ["Timestamp::now", "Instant::now", "SystemTime::now"].into_iter().filter(|_| *name != "credentials");
        let impure = clocks
            .chain(["tokio::", "std::process", "TcpStream", "reqwest::", "kube::"])
            .filter(|_| *row < FIRST_WITH_IO);
        for word in impure.chain(["clap::", "env::var", "println!", "signal::"]) {
            assert!(!code.contains(word), "`{name}` may not use `{word}`");
        }
    }
    let declared = include_str!("../../src/lib.rs").lines().filter(|line| line.starts_with("mod ")).count();
    assert_eq!(declared, modules.len(), "every module needs a row here");
}
