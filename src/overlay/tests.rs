use std::collections::BTreeMap;

use super::*;
use crate::programs::Programs;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, sops: {mac: x}}";

fn repository(files: &[(&str, &str)]) -> BTreeMap<String, String> {
    files.iter().chain(&[("top/map.yaml", MAP)]).map(|(path, text)| (path.to_string(), text.to_string())).collect()
}

fn failure(kustomization: &str, tools: &Programs) -> String {
    let files =
        repository(&[("top/kustomization.yaml", kustomization), ("other/Kustomization", "resources: [../top]")]);
    build(&files, "top", tools).unwrap_err().to_string()
}

#[test]
fn a_kustomization_is_found_under_any_one_name() {
    for name in KUSTOMIZATION_FILES {
        let files = repository(&[(name, "\u{feff}resources:\r\n- top/map.yaml\r\n")]);
        assert_eq!(find(&files, "").unwrap().unwrap().0, name);
        assert!(build(&files, "", &Programs::default()).unwrap().objects[0].is_encrypted());
        assert_eq!(find(&files, "top"), Ok(None));
    }
    assert!(find(&repository(&[("Kustomization", ""), ("kustomization.yml", "")]), "").is_err());
}

#[test]
fn targets_that_select_nothing_are_reported() {
    let text = "resources: [map.yaml]\npatches:\n- {path: p.yaml, target: {name: a}}\n\
        - {path: p.yaml, target: {kind: ConfigMap, name: b}}";
    let files = repository(&[("top/kustomization.yaml", text), ("top/p.yaml", "- {op: add, path: /data, value: {}}")]);
    let expected = Unmatched {
        kustomization: "top/kustomization.yaml".into(),
        patch: "p.yaml".into(),
        target: "kind `ConfigMap`, name `b`".into(),
    };
    assert_eq!(build(&files, "top", &Programs::default()).unwrap().unmatched, [expected]);
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let cases = [
        ("resources: [gone.yaml]", "`gone.yaml` is not in the repository"),
        ("resources: [map.yaml, ./map.yaml]", "ConfigMap/a is there twice, from `top/map.yaml`"),
        ("resources: [../other]", "cycle"),
        ("resources: [.]", "cycle"),
        ("kind: Kustomization", "is empty"),
        ("patches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: typo}}'}]", "no object is Secret/typo"),
        ("images: [{name: a, newTag: 1.5}]", "needs quotes"),
        ("images: [{name: a, newTga: b}]", "no field `newTga`"),
        ("helmCharts: [{name: a}]", "use a HelmRelease"),
        ("configMapGenerator: [{name: a, literals: [k=1, k=2]}]", "the key `k` twice"),
        ("configMapGenerator: [{name: a, behavior: merge}]", "there is no ConfigMap/a to merge"),
        ("transformers: [map.yaml]", "Flux runs no other plugin"),
        ("resources: ['https://127.0.0.1/a.yaml']", "a remote entry of `resources` needs"),
        (
            "transformers: ['{apiVersion: builtin, kind: ValueAddTransformer, metadata: {name: a}}']",
            "ValueAddTransformer needs",
        ),
    ];
    for (kustomization, cause) in cases {
        let message = failure(kustomization, &Programs::default());
        assert!(message.contains(cause) && message.contains("ustomization"), "{message}");
    }
}

#[test]
fn no_path_leads_out_of_the_repository() {
    let tools = Programs { kustomize: Some("never-run".into()), ..Default::default() };
    let fields = [
        "resources: ['https://127.0.0.1/a', 'PATH']",
        "patches: [{path: 'PATH'}]",
        "components: ['PATH']",
        "patchesStrategicMerge: ['PATH']",
        "replacements: [{path: 'PATH'}]",
        "configurations: ['PATH']",
        "secretGenerator: [{name: a, files: ['key=PATH']}]",
        "CONFIGMAPGENERATOR: [{name: a, Envs: ['PATH']}]",
        "validators: ['PATH']",
        "openapi: {path: 'PATH'}",
        "transformers:\n- |\n  apiVersion: builtin\n  kind: PatchTransformer\n  metadata: {name: a}\n  path: 'PATH'",
    ];
    for path in [
        "../../a",
        "a/../../../top/map.yaml",
        "/a",
        "..\\..\\a",
        "file:///a",
        "github.com/../../../a",
        "{kind: a} #/../../../a",
    ] {
        for field in fields {
            let message = failure(&field.replace("PATH", path), &tools);
            assert!(message.contains("leads out of the repository"), "{field} with {path}: {message}");
        }
    }
}

#[cfg(unix)]
#[test]
fn the_tool_gets_only_the_given_environment_and_the_files_it_needs() {
    let folder = tempfile::tempdir().unwrap();
    // The shell stands in for the tool, and takes its first argument for a script: no new executable is needed.
    let script = format!("(echo top/*; export) > '{}'", folder.path().join("seen").display());
    let files = repository(&[
        (
            "top/kustomization.yaml",
            "resources: ['https://127.0.0.1/a']\nsecretGenerator: [{name: a, files: [../build]}]",
        ),
        ("build", &script),
    ]);
    let tools = Programs {
        kustomize: Some("/bin/sh".into()),
        environment: vec![("GIVEN".into(), "1".into())],
        ..Programs::default()
    };
    build(&files, "top", &tools).unwrap();
    let seen = fs_err::read_to_string(folder.path().join("seen")).unwrap();
    assert!(
        seen.starts_with("top/kustomization.yaml\n") && seen.contains("GIVEN") && !seen.contains("CARGO"),
        "{seen}"
    );
}

#[test]
fn references_are_followed_without_building() {
    let files = repository(&[
        (
            "top/kustomization.yaml",
            "resources: [map.yaml, gone, ../../out, 'https://127.0.0.1/a']\ncomponents: [../part]",
        ),
        ("part/kustomization.yml", "bases: [../top/flux-system/, ../part]"),
        ("top/flux-system/gotk-sync.yaml", "not: [yaml"),
    ]);
    assert_eq!(references(&files, "top").unwrap(), ["part", "top/flux-system", "top/map.yaml"]);
    assert_eq!(references(&files, "").unwrap(), [""; 0]);
}
