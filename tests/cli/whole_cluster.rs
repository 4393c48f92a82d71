//! From an empty cluster to everything in Git running, and back.

use lab::trees::{chain, config_map, kustomization};
use lab::{Cluster, Conditions, Lab, Repository, wait_until};
use serde_json::json;

use crate::site::*;

const KUSTOMIZATIONS: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations";
const NETWORK: &str = "/api/v1/namespaces/kube-public/configmaps/network";

fn commit(repository: &Repository, files: &[(String, String)]) {
    repository.commit(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
}

/// A site whose repository has these Kustomizations, each of which depends on the one before.
fn site_with_chain(names: &[&str]) -> Site {
    let site = Site::start(Lab::gitlab);
    commit(&site.seed(&[]), &chain(names));
    site
}

fn data_of(cluster: &Cluster, name: &str) -> Option<serde_json::Value> {
    Some(cluster.get(&format!("/api/v1/namespaces/default/configmaps/{name}"))?["data"].clone())
}

#[test]
fn one_command_brings_every_level_up_and_a_changed_variable_reaches_its_readers() {
    let site = site_with_chain(&["crds", "infra", "apps", "jobs"]);
    let reads = "dependsOn: [{name: infra}]\npostBuild: {substituteFrom: [{kind: ConfigMap, name: cluster-vars}]}";
    site.repository().commit(&[
        ("clusters/prod/apps.yaml", &kustomization("apps", reads)),
        ("apps/settings.yaml", &config_map("default", "apps", "{region: '${region}'}")),
    ]);
    site.bootstrap(&format!("{MINIMAL} --var=region=eu-1 --wait=all"))
        .run()
        .succeeds()
        .mentions(&["6 of 6 objects ready"]);
    let cluster = site.cluster();
    assert_eq!(data_of(cluster, "apps"), Some(json!({"region": "eu-1"})));
    assert!(data_of(cluster, "jobs").is_some());
    let watches = cluster.calls().into_iter().filter(|call| call.target.contains("/v1/kustomizations?watch=true"));
    assert!(watches.count() <= 2, "one watch serves all Kustomizations");

    site.read_only(site.bootstrap("--wait=all")).succeeds();
    site.repository().commit(&[("jobs/settings.yaml", &config_map("default", "jobs", "{by: a-colleague}"))]);
    site.bootstrap("--wait=all")
        .run()
        .succeeds()
        .mentions(&["Nothing to change", &site.repository().tip().unwrap()[..7]]);
    assert_eq!(data_of(cluster, "jobs"), Some(json!({"by": "a-colleague"})));
    site.bootstrap("--var=region=eu-2 --wait=all").run().succeeds();
    assert_eq!(data_of(cluster, "apps"), Some(json!({"region": "eu-2"})));
}

#[test]
fn a_wait_and_a_status_name_the_cause_and_not_its_victims() {
    let site = site_with_chain(&["infra", "apps", "jobs"]);
    site.repository().commit(&[("infra/settings.yaml", &config_map("nowhere", "infra", "{}"))]);
    site.bootstrap(MINIMAL).run().succeeds().mentions(&["Not ready yet: 3 objects", "--wait=all"]);

    let error = site.bootstrap("--wait=all --output=json").run().exits(1).json()["error"].take();
    assert_eq!((&error["kind"], error["details"].as_array().unwrap().len()), (&json!("not-ready"), 1), "{error:#}");
    let cause = error["details"][0].as_str().unwrap();
    for words in ["Kustomization/flux-system/infra", "\"nowhere\" not found", "infra/settings.yaml", "2 objects wait"] {
        assert!(cause.contains(words), "{cause}");
    }
    let status = site.read_only(site.command("status --output=json")).exits(PENDING).json();
    assert_eq!(status["problems"].as_array().unwrap().iter().map(|it| &it["problem"]).collect::<Vec<_>>(), [cause]);
    site.command("status --flux-only").run().succeeds();

    site.repository().commit(&[("infra/settings.yaml", &config_map("default", "infra", "{}"))]);
    site.bootstrap("--wait=all").run().succeeds();
    site.cluster().merge(&format!("{KUSTOMIZATIONS}/jobs"), json!({"spec": {"suspend": true}}));
    site.repository().commit(&[("README.md", "A later commit\n")]);
    site.bootstrap("--wait=all").run().succeeds().mentions(&["Kustomization/flux-system/jobs is suspended"]);
    site.command("status").run().succeeds();
}

#[test]
fn a_change_fails_only_if_it_breaks_what_was_ready() {
    for was_ready in [true, false] {
        let site = site_with_chain(&["infra"]);
        if !was_ready {
            site.repository().commit(&[("infra/settings.yaml", &config_map("nowhere", "infra", "{}"))]);
        }
        let later = site.lab.cluster("later");
        let clusters = json!([
            {"name": "prod", "kubeconfig": site.cluster().kubeconfig()},
            {"name": "later", "kubeconfig": later.kubeconfig(), "wave": 1},
        ]);
        site.lab.write("fleet.yaml", format!("{}clusters: {clusters}\n", site.config()));
        let fleet = |flags: &str| site.bowline(&format!("bootstrap --config=fleet.yaml --timeout=100s {flags}"));
        fleet(MINIMAL).run().succeeds();
        wait_until("infra's first reconcile", || {
            let status = site.cluster().get(&format!("{KUSTOMIZATIONS}/infra")).unwrap()["status"].to_string();
            status.contains(if was_ready { "lastAppliedRevision" } else { "nowhere" })
        });

        // A Kustomization without a ServiceAccount loses its rights.
        let outcome = fleet("--multitenant").run();
        let has_reached_later =
            site.repository().files().iter().any(|file| file.starts_with("clusters/later/flux-system/bowline/"));
        assert_eq!(has_reached_later, !was_ready, "{outcome}");
        if was_ready {
            let revert = format!("git revert {}", &site.repository().tip().unwrap()[..12]);
            outcome.fails(&["Kustomization/flux-system/infra", "serviceAccountName", &revert]);
        } else {
            outcome.succeeds();
        }
    }
}

#[test]
fn a_run_that_ends_before_its_check_leaves_the_check_to_the_next() {
    let site = site_with_chain(&["infra"]);
    let clusters = json!([{"name": "prod", "kubeconfig": site.cluster().kubeconfig()}]);
    site.lab.write("fleet.yaml", format!("{}clusters: {clusters}\n", site.config()));
    let fleet = |flags: &str| site.bowline(&format!("bootstrap --config=fleet.yaml {flags}"));
    fleet(&format!("{MINIMAL} --wait=all")).run().succeeds();

    site.cluster().set_conditions(Conditions { taint: Some("full"), ..Conditions::default() });
    let mut interrupted = fleet("--multitenant").spawn();
    let is_noted = || site.cluster().kustomization()["metadata"]["annotations"]["bowline/broken"].is_string();
    wait_until("the note on the root", is_noted);
    interrupted.signal(lab::Signal::KILL);
    interrupted.finish();
    site.cluster().set_conditions(Conditions::default());
    fleet("--timeout=100s").run().fails(&["Kustomization/flux-system/infra", "serviceAccountName"]);
}

#[test]
fn a_missing_network_is_named_and_its_kustomization_can_be_installed_first() {
    let site = Site::start(Lab::gitlab);
    site.cluster().set_conditions(Conditions { network_plugin: Some(NETWORK), ..Conditions::default() });
    let only_created = config_map("default", "start", "{by: git}")
        .replace("  name:", "  annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}\n  name:");
    site.seed(&[
        ("clusters/prod/network.yaml", &kustomization("network", "postBuild: {substitute: {cidr: 10.0.0.0/8}}")),
        ("network/settings.yaml", &config_map("kube-public", "network", "{cidr: '${cidr}'}")),
        ("clusters/prod/namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: cni}}"),
        ("network/agent.yaml", &config_map("cni", "agent", "{}")),
        ("network/start.yaml", &only_created),
    ]);
    let place = json!({"name": "start", "namespace": "default"});
    site.cluster().apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": place, "data": {"by": "hand"}}));
    site.read_only(site.bootstrap("--install-first=Kustomization/flux-system/typo")).fails(&["typo", "network"]);
    let stuck = site.bootstrap(&format!("{MINIMAL} --timeout=30s")).run();
    stuck.fails(&["no pod network", "--install-first"]).never_shows("--toleration-keys");

    site.bootstrap("--install-first=Kustomization/flux-system/network --wait=all").run().succeeds();
    let network = site.cluster().get(NETWORK).unwrap();
    assert_eq!(network["data"], json!({"cidr": "10.0.0.0/8"}));
    assert_eq!(data_of(site.cluster(), "start"), Some(json!({"by": "hand"})));
    site.read_only(site.bootstrap("")).succeeds();
}

/// A repository whose network plugin is a chart behind a login, with values from a variable and from a Secret.
fn site_with_network_chart() -> (Site, lab::Charts) {
    let site = Site::start(Lab::gitlab);
    site.cluster().set_conditions(Conditions { network_plugin: Some(NETWORK), ..Conditions::default() });
    let charts = site.lab.charts();
    charts.require_login("reader", "chart-password");
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: network}\n\
        data: {cidr: '{{ .Values.cidr }}', key: '{{ .Values.key | sha1sum }}', install: '{{ .Release.IsInstall }}'}\n";
    let files = [("templates/network.yaml", template), ("templates/NOTES.txt", "{{ .Values.key }}")];
    charts.publish("cni", "1.2.3", &files);
    charts.publish("cni", "2.0.0", &[("templates/network.yaml", "{{ fail .Values.key }}")]);
    let repository = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository", "metadata": {"name": "charts", "namespace": "flux-system"},
        "spec": {"interval": "10m", "url": charts.url(), "secretRef": {"name": "charts"}},
    });
    let release = json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "cni", "namespace": "flux-system"},
        "spec": {
            "interval": "10m", "targetNamespace": "kube-public", "values": {"cidr": "${cidr}"},
            "valuesFrom": [{"kind": "Secret", "name": "cni", "valuesKey": "key", "targetPath": "key"}],
            "chart": {"spec": {"chart": "cni", "version": "${range}", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}},
        },
    });
    site.seed(&[
        (
            "clusters/prod/network.yaml",
            &kustomization("network", "postBuild: {substituteFrom: [{kind: ConfigMap, name: cluster-vars}]}"),
        ),
        ("network/repository.yaml", &repository.to_string()),
        ("network/release.yaml", &release.to_string()),
    ]);
    (site, charts)
}

#[test]
fn a_chart_is_installed_first_where_helm_controller_adopts_it() {
    let (site, _charts) = site_with_network_chart();
    let bootstrap = |flags: &str| {
        let inputs = "--var=cidr=10.0.0.0/8 --secret-env=cni:key=KEY --secret-env=charts:username=LOGIN --secret-env=charts:password=PASSWORD";
        let components = "--components=source-controller,kustomize-controller,helm-controller --network-policy=false";
        let program =
            site.bootstrap(&format!("{components} {inputs} --install-first=HelmRelease/flux-system/cni {flags}"));
        program
            .env("KEY", "wireguard-key")
            .env("LOGIN", "reader")
            .env("PASSWORD", "chart-password")
            .env("HELM_NAMESPACE", "elsewhere")
    };
    site.read_only(bootstrap("--var=range=1.x")).fails(&["`helm`", "PATH"]);
    site.lab.put_on_path("helm");
    bootstrap("--var=range=2.x").run().fails(&["helm cannot install", "***"]).never_shows("wireguard-key");
    bootstrap("--var=range=1.x --verbose").run().succeeds().never_shows("wireguard-key").never_shows("chart-password");

    let cluster = site.cluster();
    let installed = cluster.get(NETWORK).unwrap();
    assert_eq!(
        [&installed["data"]["cidr"], &installed["data"]["key"]],
        ["10.0.0.0/8", "a8389a104c6c9df49f6f8aaad1380993aff32567"]
    );
    let records =
        |namespace: &str| cluster.names(&format!("/api/v1/namespaces/{namespace}/secrets?labelSelector=owner%3Dhelm"));
    assert_eq!(
        (&*records("flux-system")[0], records("kube-public")),
        ("sh.helm.release.v1.kube-public-cni.v1", vec![])
    );
    if !lab::real_controllers().is_some_and(|folder| folder.join("helm-controller").is_file()) {
        return;
    }

    bootstrap("--var=range=1.x --wait=all").run().succeeds();
    let release = cluster.get("/apis/helm.toolkit.fluxcd.io/v2/namespaces/flux-system/helmreleases/cni").unwrap();
    assert_eq!(release["status"]["lastAttemptedReleaseAction"], "upgrade", "{:#}", release["status"]);
    let adopted = cluster.get(NETWORK).unwrap();
    assert_eq!(
        [&adopted["metadata"]["uid"], &adopted["data"]["key"]],
        [&installed["metadata"]["uid"], &installed["data"]["key"]]
    );
    assert_eq!(adopted["data"]["install"], "false");
    site.read_only(bootstrap("--var=range=1.x --wait=all")).succeeds();
}

#[test]
fn a_teardown_goes_from_the_dependants_down_and_waits_for_finalizers() {
    let site = site_with_chain(&["infra", "apps"]);
    let marked = config_map("default", "kept", "{}")
        .replace("  name:", "  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}\n  name:");
    site.repository().commit(&[("apps/kept.yaml", &marked)]);
    site.bootstrap(&format!("{MINIMAL} --wait=all")).run().succeeds();
    let (cluster, apps) = (site.cluster(), "/api/v1/namespaces/default/configmaps/apps");
    let teardown = |flags: &str| site.command(&format!("uninstall --delete-workloads --keep-namespace {flags}"));
    let listed = ["ConfigMap/default/apps", "ConfigMap/default/infra", "ConfigMap/default/kept stays"];
    site.read_only(teardown("--dry-run")).succeeds().mentions(&listed);
    site.read_only(teardown("")).fails(&["needs your consent"]);

    cluster.merge(apps, json!({"metadata": {"finalizers": ["example.com/load-balancer"]}}));
    teardown("--yes --timeout=20s")
        .run()
        .fails(&["ConfigMap/default/apps waits for the finalizer example.com/load-balancer"]);
    assert!(data_of(cluster, "infra").is_some() && cluster.names(Cluster::DEPLOYMENTS).len() == 2);

    cluster.merge(apps, json!({"metadata": {"finalizers": null}}));
    teardown("--yes").run().succeeds();
    assert_eq!(["infra", "apps", "kept"].map(|name| data_of(cluster, name).is_some()), [false, false, true]);
}

#[test]
fn a_kind_that_cannot_be_listed_is_skipped_and_not_taken_for_empty() {
    let site = site_with_chain(&["infra"]);
    site.bootstrap(&format!("{MINIMAL} --wait=all")).run().succeeds();
    let cluster = site.cluster();
    let groups = ["", "apps", "networking.k8s.io", "apiextensions.k8s.io", "source.toolkit.fluxcd.io"];
    let rules = json!([
        {"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": ["kustomize.toolkit.fluxcd.io"], "resources": ["*"], "verbs": ["get"]},
    ]);
    let api = "rbac.authorization.k8s.io";
    cluster.apply(json!({"apiVersion": format!("{api}/v1"), "kind": "ClusterRole", "metadata": {"name": "reader"}, "rules": rules}));
    cluster.apply(json!({
        "apiVersion": format!("{api}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "reader"},
        "roleRef": {"apiGroup": api, "kind": "ClusterRole", "name": "reader"}, "subjects": [{"kind": "User", "name": "visitor"}],
    }));
    let kubeconfig = cluster.write_kubeconfig("visitor", cluster.url(), lab::Identity::Visitor.token());
    let status = site.command("status --output=json").env("KUBECONFIG", kubeconfig).run().json();
    assert!(status["skipped"].to_string().contains("cannot list kustomizations"), "{status:#}");
}

#[test]
fn the_tutorial_does_what_it_says() {
    let (demo, bowline) = (lab::Demo::start(), std::path::Path::new(env!("CARGO_BIN_EXE_bowline")));
    demo.commit_tree();
    demo.bootstrap(bowline).run().succeeds();
    let blocks = |language: &str| {
        let fenced = include_str!("../../docs/tutorial.md").split("```").skip(1).step_by(2);
        fenced.filter_map(|block| block.strip_prefix(language)).collect::<String>()
    };
    let script = format!("exec 2>&1\n{}\n{}", demo.exports(bowline).join("\n"), blocks("sh\n"));
    let outcome = demo.lab.program(demo.lab.script("tutorial", &format!("set -e\n{script}"))).run().succeeds();
    let mut rest = outcome.stdout.as_str();
    for line in blocks("text\n").lines() {
        rest = rest.split_once(line).unwrap_or_else(|| panic!("`{line}` is not printed in its turn\n{outcome}")).1;
    }
}

#[test]
fn a_secret_that_flux_quotes_in_its_failure_is_hidden() {
    let site = Site::start(Lab::gitlab);
    site.seed(&[
        ("clusters/prod/apps.yaml", &kustomization("apps", "postBuild: {substituteFrom: [{kind: Secret, name: db}]}")),
        ("apps/settings.yaml", &config_map("${password}", "apps", "{}")),
    ]);
    let bootstrap =
        site.bootstrap(&format!("{MINIMAL} --secret-env=db:name=NAME --secret-env=db:password=PASSWORD --wait=all"));
    let bootstrap = bootstrap.env("NAME", "admin").env("PASSWORD", "admin-hunter2");
    bootstrap.run().fails(&["namespaces \"***\" not found"]).never_shows("hunter2");
}
