use super::*;

/// A live Kustomization with these objects in its inventory, followed by the objects with its labels.
fn running(kustomization: Value, objects: &[Value]) -> Vec<Value> {
    let entry = |object: &Value| {
        let ObjectId { group, kind, namespace, name } = Object::new(object.clone()).id();
        json!({"id": format!("{namespace}_{name}_{group}_{kind}"), "v": "v1"})
    };
    let name = &kustomization["metadata"]["name"];
    let labels =
        json!({"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
    let labelled = objects.iter().map(|object| with(json!({"metadata": {"labels": labels}}), object.clone()));
    let status = json!({"status": {"inventory": {"entries": Value::from_iter(objects.iter().map(entry))}}});
    [with(kustomization.clone(), status)].into_iter().chain(labelled).collect()
}

fn root() -> Value {
    child("flux-system", json!({"path": "top"}))
}

fn losses(files: Value, cluster: &[Value]) -> (Vec<String>, String) {
    let is_kept = |object: &Object| object.annotation("kept").is_some();
    let losses = on_cluster(&repository(files), cluster, |tree, live| tree.losses(live, &is_kept));
    (losses.pruned.iter().map(Pruned::to_string).collect(), losses.unchecked.join("\n"))
}

#[test]
fn a_loss_is_what_the_inventory_has_and_the_tree_has_not() {
    let map = |name: &str| config_map(name, json!({}));
    let outside = |kind: &str, name: &str| object("v1", kind, name, json!({"metadata": {"namespace": null}}));
    let kept = with(map("kept"), json!({"metadata": {"annotations": {"kept": "yes"}}}));
    let taken = with(map("taken"), json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "other"}}}));
    let applied = [
        map("stays"),
        map("unlisted"),
        map("moved"),
        kept,
        taken,
        outside("Namespace", "shop"),
        outside("Wide", "wide"),
        map("gone"),
    ];
    let mut cluster = running(root(), &applied);
    cluster.pop();
    let files = json!({
        "top/kustomization.yaml": "resources: [a.yaml]", "top/unlisted.yaml": [map("unlisted")],
        "top/a.yaml": [map("stays"), object("v1", "Wide", "wide", json!({})), child("apps", json!({}))], "apps/a.yaml": [map("moved")],
    });
    let expected = [
        "Namespace/shop, with everything in it",
        "ConfigMap/flux-system/moved, unless `flux-system/apps` takes it over first",
        "ConfigMap/flux-system/unlisted",
    ];
    assert_eq!(losses(files, &cluster), (expected.map(String::from).into(), String::new()));
}

#[test]
fn a_deleted_kustomization_takes_its_objects_along_as_its_policy_says() {
    let cases = [
        (json!({}), true),
        (json!({"prune": false}), false),
        (json!({"suspend": true}), false),
        (json!({"deletionPolicy": "Orphan"}), false),
        (json!({"prune": false, "deletionPolicy": "Delete"}), true),
        (json!({"prune": false, "deletionPolicy": "WaitForTermination"}), true),
        (json!({"kubeConfig": {}}), false),
    ];
    for (spec, cascades) in cases {
        let apps = running(child("apps", spec.clone()), &[release("db", json!({}))]);
        let cluster = [running(root(), &apps[..1]), apps[1..].to_vec()].concat();
        let (pruned, _) = losses(json!({"top/kustomization.yaml": "resources: []"}), &cluster);
        let expected =
            ["HelmRelease/flux-system/db, with everything that its chart installed", "Kustomization/flux-system/apps"];
        assert_eq!(pruned, expected[usize::from(!cascades)..], "{spec}");
    }
}

#[test]
fn a_kustomization_that_prunes_nothing_now_says_what_it_may_prune_later() {
    let cluster = running(child("apps", json!({})), &[config_map("eu-old", json!({}))]);
    let cases = [
        (json!({"prune": false}), ""),
        (json!({"suspend": true}), "once it is resumed, it prunes ConfigMap/flux-system/eu-old"),
        (json!({"path": "absent"}), "does not build"),
        (json!({"sourceRef": {"name": "other"}}), "another repository"),
        (with(variables_from("Secret", "unread"), json!({"path": "vague"})), "cannot be worked out"),
    ];
    for (spec, expected) in cases {
        let files = json!({
            "top/a.yaml": [child("apps", spec.clone())], "apps/kustomization.yaml": "resources: []",
            "vague/a.yaml": [config_map("${region}-old", json!({}))],
        });
        let (pruned, unchecked) = losses(files, &cluster);
        assert!(
            pruned.is_empty() && unchecked.contains(expected) && unchecked.is_empty() == expected.is_empty(),
            "{spec}: {unchecked}"
        );
    }
}

#[test]
fn a_secret_generated_from_an_encrypted_file_is_not_taken_for_lost() {
    let files = json!({
        "top/kustomization.yaml": "namespace: flux-system\nsecretGenerator: [{name: login, envs: [a.env]}]",
        "top/a.env": "token=ENC[AES256_GCM,data:x]\nsops_age__list_0__map_recipient=age1abc\n",
    });
    let (pruned, unchecked) =
        losses(files, &running(root(), &[secret("login-5k2t8h7c4b", "token", "x"), secret("other", "a", "b")]));
    assert_eq!(pruned, ["Secret/flux-system/other"]);
    assert_mentions(&unchecked, &["login-5k2t8h7c4b"]);
}

#[test]
fn an_input_is_missing_only_if_neither_the_tree_nor_the_cluster_has_it() {
    let crd = json!({"spec": {"group": "kustomize.toolkit.fluxcd.io", "names": {"kind": "Kustomization"}}});
    let reading = |name: &str, spec: Value| child(name, with(spec, json!({"path": "empty"})));
    let files = repository(json!({
        "empty/kustomization.yaml": "resources: []",
        "top/all.yaml": [
            source("flux-system", json!({})), object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "crd", crd),
            reading("a", variables_from("ConfigMap", "site")), reading("b", variables_from("Secret", "in-cluster")),
            reading("c", variables_from("Secret", "made")), object("external-secrets.io/v1", "ExternalSecret", "made", json!({})),
            reading("d", json!({"decryption": {"secretRef": {"name": "sops-age"}}, "dependsOn": [{"name": "typo"}, {"name": "a"}]})),
            reading("e", json!({"dependsOn": [{"name": "f"}]})), reading("f", json!({"dependsOn": [{"name": "e"}]})),
            release("db", json!({"chartRef": {"kind": "OCIRepository", "name": "chart"}})),
        ],
    }));
    let warnings = on_cluster(&files, &[secret("in-cluster", "a", "b")], |tree, live| tree.warnings(live));
    let expected = [
        "ConfigMap/flux-system/site is neither in the cluster nor in the repository; it is needed by Kustomization/flux-system/a",
        "Secret/flux-system/sops-age is neither",
        "Kustomization/flux-system/typo is neither",
        "OCIRepository/flux-system/chart is neither",
        "holds up Kustomization/flux-system/e, Kustomization/flux-system/f",
        "helm-controller is not among",
    ];
    assert_mentions(&warnings.join("\n"), &expected);
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
}

#[test]
fn an_upgrade_is_stopped_only_by_what_certainly_breaks() {
    let notifying =
        |kind: &str, spec: Value| object("notification.toolkit.fluxcd.io/v1", kind, "hook", json!({"spec": spec}));
    let mut files = json!({
        "top/all.yaml": [child("apps", json!({"postBuild": {"substitute": {"a": "b"}}})), child("lax", json!({"postBuild": {}}))],
        "apps/a.yaml": [config_map("a", json!({"a": "${forgotten} ${fine:=x} $${escaped}"}))],
        "lax/a.yaml": [config_map("b", json!({"a": "${untouched}"}))],
    });
    let cluster = [
        release("db", json!({"postRenderers": [{}]})),
        notifying("Receiver", json!({"type": "gcr", "secretRef": {"name": "token"}})),
        notifying("Alert", json!({"summary": "prod"})),
        secret("token", "token", "x"),
        source("cloud", json!({"serviceAccountName": "reader"})),
    ];
    let check = |files: &Value, from, to| {
        let (from, to) = (FluxVersion::new(2, from, 0), FluxVersion::new(2, to, 0));
        let found = on_cluster(&repository(files.clone()), &cluster, |tree, live| tree.breakage(&from, &to, live));
        (Vec::from_iter(found.certain.iter().flat_map(|error| error.details.clone())), found.possible.join("\n"))
    };
    let (certain, possible) = check(&files, 8, 9);
    assert_eq!(certain, ["Kustomization/flux-system/apps: `forgotten` in `apps/a.yaml`", "Receiver/flux-system/hook"]);
    assert_mentions(&possible, &["postRenderers", "HelmRelease/flux-system/db"]);
    assert_eq!(check(&files, 9, 9), Default::default());
    let (certain, possible) = check(&files, 9, 11);
    assert!(certain.is_empty());
    assert_mentions(&possible, &["GitRepository/flux-system/cloud", "Alert/flux-system/hook", "only up to 2.10"]);

    let pod = json!({"containers": [{"args": ["--feature-gates=A=true,StrictPostBuildSubstitutions=false"]}]});
    files["top/flux.yaml"] =
        json!([object("apps/v1", "Deployment", "kustomize-controller", json!({"spec": {"template": {"spec": pod}}}))]);
    assert_eq!(check(&files, 8, 9).0, ["Receiver/flux-system/hook"]);
}

#[test]
fn a_shard_is_in_use_until_the_label_has_left_git_and_the_cluster() {
    let on = |shard: &str, name: &str| {
        with(source(name, json!({})), json!({"metadata": {"labels": {"sharding.fluxcd.io/key": shard}}}))
    };
    let owned =
        json!([{"manager": "kubectl", "fieldsV1": {"f:metadata": {"f:labels": {"f:sharding.fluxcd.io/key": {}}}}}]);
    let by_hand = with(on("a", "by-hand"), json!({"metadata": {"managedFields": owned}}));
    let files =
        repository(json!({"top/all.yaml": [source("moved", json!({})), source("by-hand", json!({})), on("a", "new")]}));
    let cluster = [on("a", "moved"), by_hand, on("a", "live"), on("b", "other")];
    let stranded = |shard| on_cluster(&files, &cluster, |tree, live| tree.stranded_by_dropping(&[shard], live));
    let expected = ["by-hand", "new", "live"].map(|name| format!("GitRepository/flux-system/{name}, on the shard `a`"));
    assert_eq!(stranded("a").unwrap().details, expected);
    assert_eq!(stranded("c"), None);
}

#[test]
fn files_for_other_recipients_are_found_where_the_key_is_used() {
    let keys = |name: &str| json!({"decryption": {"provider": "sops", "secretRef": {"name": name}}});
    let files = repository(json!({
        "top/all.yaml": [child("apps", keys("sops-age")), child("team", keys("team-key"))],
        "apps/ours.yaml": [encrypted("a", "key", "age1ours")],
        "apps/theirs.yaml": [encrypted("b", "key", "age1theirs")],
        "team/theirs.yaml": [encrypted("c", "key", "age1theirs")],
    }));
    let key = Object::new(secret("sops-age", "a", "b")).id();
    assert_eq!(
        build(&files, &Live::offline()).files_not_encrypted_for(&["age1ours".into()], &key),
        ["apps/theirs.yaml"]
    );
}

#[test]
fn a_release_comes_with_its_source_and_all_of_its_values() {
    let from = json!([
        {"kind": "ConfigMap", "name": "values"},
        {"kind": "ConfigMap", "name": "absent", "optional": true},
        {"kind": "ConfigMap", "name": "values", "valuesKey": "hosts", "targetPath": "ingress.rules[1].a\\.b"},
        {"kind": "Secret", "name": "login", "valuesKey": "pin", "targetPath": "auth.pin"},
    ]);
    let spec = json!({"chartRef": {"kind": "GitRepository", "name": "chart"}, "valuesFrom": from, "values": {"size": 2, "auth": {"pin": "inline"}}});
    let values = config_map(
        "values",
        json!({"values.yaml": "size: 1\nauth: {user: a}\ndropped: null", "hosts": "{a\\,b,07,8,true}"}),
    );
    let files = repository(
        json!({"top/all.yaml": [release("db", spec), source("chart", json!({})), values, encrypted("login", "pin", "age1a")]}),
    );
    let find = |cluster: &[Value], name: &str| {
        on_cluster(&files, cluster, |tree, live| tree.prerequisite(&Kind::HelmRelease.id("flux-system", name), live))
    };
    let Ok(Prerequisite::Release(found)) = find(&[secret("login", "pin", "'1234'")], "db") else {
        panic!("no release")
    };
    let rules = json!([null, {"a.b": ["a,b", "07", 8, true]}]);
    assert_eq!(
        found.values,
        json!({"size": 2, "auth": {"user": "a", "pin": "1234"}, "dropped": null, "ingress": {"rules": rules}})
    );
    assert_eq!(found.source.name(), "chart");
    assert_mentions(&find(&[], "db").err().unwrap().to_string(), &["`pin` of Secret/flux-system/login is encrypted"]);
    assert_mentions(&find(&[], "typo").err().unwrap().to_string(), &["the tree has HelmRelease/flux-system/db"]);
}

#[test]
fn a_kustomization_is_installed_first_only_if_all_of_it_is_known() {
    let files = repository(json!({
        "top/all.yaml": [child("apps", variables_from("ConfigMap", "site"))],
        "apps/a.yaml": [config_map("a", json!({"zone": "${zone}"}))],
    }));
    let id = Kind::Kustomization.id("flux-system", "apps");
    let find = |cluster: &[Value]| on_cluster(&files, cluster, |tree, live| tree.prerequisite(&id, live));
    let Ok(Prerequisite::Objects(objects)) = find(&[config_map("site", json!({"zone": "eu"}))]) else {
        panic!("no objects")
    };
    assert_eq!(objects[0].text("/data/zone"), "eu");
    assert_mentions(&find(&[]).err().unwrap().to_string(), &["`apps/a.yaml` needs `zone`"]);
}
