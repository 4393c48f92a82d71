use std::sync::Mutex;

use super::*;

#[test]
fn a_broken_kustomization_fails_alone() {
    let files = repository(json!({
        "top/all.yaml": [
            child("broken", json!({})), child("absent", json!({})), child("outside", json!({"path": "../up"})),
            child("typed", json!({"prune": "yes please"})), child("good", json!({})),
        ],
        "broken/kustomization.yaml": "resources: [gone.yaml]",
        "good/deep/a.yml": [config_map("a", json!({}))],
    }));
    let tree = build(&files, &Live::offline());
    assert_eq!(&*named(&tree, "a").file, "good/deep/a.yml");
    let expected =
        ["`flux-system/broken`", "gone.yaml", "`./absent` is not among", "`../up` leads out", "`flux-system/typed`"];
    assert_mentions(&failures(&tree), &expected);
    assert_eq!(tree.failures().count(), 4);
}

#[test]
fn a_cycle_is_named_and_a_root_may_apply_itself() {
    let files = repository(json!({
        "top/all.yaml": [child("flux-system", json!({"path": "./top/"})), child("a", json!({}))],
        "a/b.yaml": [child("b", json!({}))],
        "b/a.yaml": [child("a", json!({}))],
    }));
    let tree = build(&files, &Live::offline());
    assert_eq!(tree.failures().count(), 1);
    assert_mentions(&failures(&tree), &["cycle", "`flux-system/a`, `flux-system/b`, `flux-system/a`"]);
}

#[test]
fn kustomizations_that_define_each_other_without_end_meet_the_limit() {
    let next = |name: &str| json!({"path": "loop", "postBuild": {"substitute": {"name": name}}});
    let files = repository(
        json!({"top/a.yaml": [child("x", next("x"))], "loop/a.yaml": [child("${name}x", next("${name}x"))]}),
    );
    assert_mentions(&failures(&build(&files, &Live::offline())), &["32 levels deep"]);
}

#[test]
fn the_root_takes_its_name_source_and_patches_from_its_own_folder() {
    let own = json!({"kind": "OCIRepository", "name": "home"});
    let patch = json!({"target": {"kind": "ConfigMap"}, "patch": "- {op: add, path: /data/patched, value: above}"});
    let files = repository(json!({
        "top/all.yaml": [
            child("cluster", json!({"path": "top", "sourceRef": own, "patches": [patch]})),
            child("apps", json!({"sourceRef": own})), config_map("a", json!({})),
        ],
        "apps/b.yaml": [config_map("b", json!({}))],
    }));
    let tree = build(&files, &Live::offline());
    assert_eq!(Vec::from_iter(tree.nodes.iter().map(|node| node.id().name)), ["cluster", "apps"]);
    assert_eq!(named(&tree, "a").object.text("/data/patched"), "above");
    assert_eq!(tree.nodes[1].objects().len(), 1);
}

#[test]
fn a_source_is_this_repository_only_with_the_same_address_and_ref() {
    let reading = |name: &str| child(name, json!({"path": "apps", "namePrefix": name, "sourceRef": {"name": name}}));
    let files = repository(json!({
        "top/all.yaml": [
            source("flux-system", json!({})), source("tagged", json!({"ref": {"tag": "v1"}})),
            source("other", json!({"url": "https://example.com/acme/other"})),
            reading("twin"), reading("tagged"), reading("other"), reading("live"), child("sources", json!({})),
        ],
        "sources/twin.yaml": [source("twin", json!({"url": "https://example.com/acme/fleet.git", "ignore": "b.yaml"}))],
        "apps/a.yaml": [config_map("-a", json!({}))],
        "apps/b.yaml": [config_map("-b", json!({}))],
    }));
    let tree = on_cluster(&files, &[source("live", json!({}))], |tree, _| tree.clone());
    let maps = tree.objects().filter(|applied| applied.object.kind() == "ConfigMap");
    assert_eq!(Vec::from_iter(maps.map(|applied| applied.object.name())), ["live-a", "live-b", "twin-a"]);
    assert_eq!(tree.unchecked().len(), 2);
}

#[test]
fn what_cannot_be_known_is_unchecked() {
    let files = repository(json!({
        "top/all.yaml": [
            source("flux-system", json!({"recurseSubmodules": true, "include": [{"repository": {"name": "shared"}}]})),
            child("remote", json!({})), child("vendor", json!({})), child("shared", json!({})),
        ],
        ".gitmodules": "[submodule \"chart\"]\n\tpath = vendor/chart\n",
        "vendor/a.yaml": [config_map("a", json!({}))],
        "remote/kustomization.yaml": "resources: ['https://user:hidden@example.com/base']",
    }));
    let tree = build(&files, &Live::offline());
    let unchecked = tree.unchecked().join("\n");
    assert_mentions(&unchecked, &["a remote entry", "`vendor/chart` holds another", "`shared` holds another"]);
    assert!(failures(&tree).is_empty() && !unchecked.contains("hidden"));
}

#[test]
fn the_default_exclusions_end_with_the_first_pattern_anywhere() {
    let mut files =
        repository(json!({"top/.sops.yaml": "creation_rules: []", "top/a.yaml": [config_map("a", json!({}))]}));
    assert_eq!(failures(&build(&files, &Live::offline())), "");
    files.insert("far/.sourceignore".into(), "# notes\n*.md\n".into());
    assert_mentions(&failures(&build(&files, &Live::offline())), &["top/.sops.yaml"]);
    files.insert(".sourceignore".into(), "/top/\n".into());
    files.insert("top/.sourceignore".into(), "!a.yaml\n".into());
    assert_eq!(build(&files, &Live::offline()).objects().count(), 1);
    files.insert("top/kustomization.yaml".into(), "resources: [a.yaml]".into());
    files.insert("top/.sourceignore".into(), "!kustomization.yaml\n".into());
    assert_mentions(&failures(&build(&files, &Live::offline())), &["`top/a.yaml` is in Git, but `.sourceignore`"]);
}

#[test]
fn an_artifact_generator_is_followed_while_it_only_copies() {
    let copy = |from: &str, to: &str| json!({"from": format!("@repo/{from}"), "to": format!("@artifact/{to}")});
    let copies = [
        with(copy("apps/base/**", "all/"), json!({"exclude": ["*.test.yaml"]})),
        copy("apps/more", "all/"),
        copy("apps/one.yaml", "all/renamed.yaml"),
    ];
    let spec = json!({
        "sources": [{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}],
        "artifacts": [{"name": "all", "copy": copies}, {"name": "merged", "copy": [with(copy("apps/**", ""), json!({"strategy": "Merge"}))]}],
    });
    let reading = |name: &str| child(name, json!({"sourceRef": {"kind": "ExternalArtifact", "name": name}}));
    let files = repository(json!({
        "top/all.yaml": [reading("all"), reading("merged"), object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "x", json!({"spec": spec}))],
        "apps/base/a.yaml": [config_map("a", json!({}))],
        "apps/base/deep/a.test.yaml": "not: [yaml",
        "apps/more/kustomization.yaml": "resources: []",
        "apps/one.yaml": [config_map("one", json!({}))],
    }));
    let tree = build(&files, &Live::offline());
    assert_eq!(
        Vec::from_iter(tree.nodes[1].objects().iter().map(|applied| &*applied.file)),
        ["apps/base/a.yaml", "apps/one.yaml"]
    );
    assert_mentions(&tree.unchecked().concat(), &["`flux-system/merged`", "does more than copy"]);
}

#[test]
fn variables_come_from_the_tree_first_and_from_the_cluster_for_the_rest() {
    let sources = [("ConfigMap", "late"), ("Secret", "sealed"), ("ConfigMap", "only-live"), ("Secret", "nowhere")]
        .map(|(kind, name)| json!({"kind": kind, "name": name, "optional": true}));
    let uses = json!({"size": "${size}", "token": "${token}", "zone": "${zone:=none}", "lost": "x${lost}"});
    let files = repository(json!({
        "top/all.yaml": [child("apps", json!({"postBuild": {"substituteFrom": sources}})), child("settings", json!({}))],
        "apps/a.yaml": [config_map("a", uses)],
        "settings/all.yaml": [config_map("late", json!({"size": "new"})), encrypted("sealed", "token", "age1a")],
    }));
    let asked = Live::default();
    build(&files, &asked);
    let names = asked.take_questions().into_iter().map(|question| format!("{question:?}"));
    assert_eq!(Vec::from_iter(names.map(|name| name.contains("late"))), [false; 3]);

    let cluster = [
        config_map("late", json!({"size": "old"})),
        secret("sealed", "token", "t\nok"),
        config_map("only-live", json!({"zone": "eu"})),
    ];
    let tree = on_cluster(&files, &cluster, |tree, _| tree.clone());
    let applied = named(&tree, "a");
    assert_eq!(*applied.object.at("/data"), json!({"size": "new", "token": "tok", "zone": "eu", "lost": "x"}));
    assert!(applied.holds_secret && applied.is_exact);
    assert_mentions(&tree.warnings(&Live::offline()).concat(), &["no value for `lost`, used in `apps/a.yaml`"]);
}

#[test]
fn without_a_cluster_no_value_is_guessed_and_no_secret_is_filled_in() {
    let sources = [json!({"kind": "ConfigMap", "name": "unread"}), json!({"kind": "Secret", "name": "login"})];
    let files = repository(json!({
        "top/all.yaml": [child("apps", json!({"postBuild": {"substituteFrom": sources, "substitute": {"site": "lab"}}})), secret("login", "token", "hidden")],
        "apps/a.yaml": [config_map("a", json!({"all": "${site} ${token} ${zone:=none} ${site:-${zone}}"}))],
    }));
    let tree = build(&files, &Live::offline());
    assert_eq!(named(&tree, "a").object.text("/data/all"), "lab ${token} ${zone:=none} lab");
    assert_mentions(&tree.unchecked().concat(), &["the values of `token`, `zone`"]);
}

#[test]
fn only_the_files_that_the_tree_needs_are_read_and_each_build_happens_once() {
    struct Watched(Repository, Mutex<Vec<String>>);
    impl Files for Watched {
        fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
            self.1.lock().unwrap().extend(self.0.contains_key(path).then(|| path.to_owned()));
            self.0.read(path)
        }

        fn walk(&self, folder: &str) -> Result<Vec<String>> {
            assert!(!folder.is_empty());
            self.0.walk(folder)
        }
    }
    let files = repository(json!({
        "top/all.yaml": [child("flux-system", json!({"path": "top"})), source("flux-system", json!({})), child("apps", json!({}))],
        "top/notes.md": "", "other/a.yaml": "", "apps/unlisted.yaml": "", "apps/kustomization.yaml": "resources: []",
    }));
    let (files, live) = (Watched(files, Mutex::default()), Live::default());
    assert_eq!(build(&files, &live).nodes.len(), 2);
    assert_eq!(*files.1.lock().unwrap(), ["top/all.yaml", "apps/kustomization.yaml"]);
    assert_eq!(live.take_questions(), []);
}

#[test]
fn an_image_of_the_spec_is_merged_into_the_files_from_flux_2_9_3() {
    let pod = object("v1", "Pod", "pod", json!({"spec": {"containers": [{"image": "web:1"}]}}));
    let files = repository(
        json!({"top/kustomization.yaml": "resources: [a.yaml]\nimages: [{name: web, newTag: 2}]", "top/a.yaml": [pod]}),
    );
    let root =
        Root::Kustomization(Object::new(child("top", json!({"images": [{"name": "web", "newName": "mirror"}]}))));
    for (patch, expected) in [(2, "mirror:1"), (3, "mirror:2")] {
        let (flux, live) = (&FluxVersion::new(2, 9, patch), &Live::offline());
        let tree = Tree::build(Inputs { files: &files, root: &root, flux, live, kustomize: &InProcessOnly }).unwrap();
        assert_eq!(named(&tree, "pod").object.text("/spec/containers/0/image"), expected);
    }
}
