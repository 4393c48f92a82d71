//! What can be refused is refused before the first write, by a dry run too, and each message leads somewhere.

use lab::{FLUX_VERSION, Host, Lab};
use serde_json::json;

use crate::objects::{find, parse, pod};
use crate::site::{COMPONENTS, MINIMAL, OVERLAY, PENDING, PROJECT, Site, bowline, on_both_forges, quick_lab};

#[test]
fn a_mistyped_team_or_branch_is_refused_before_anything_is_made() {
    on_both_forges(|site| {
        for (flags, hint) in
            [("--team=typo", "--team"), ("--branch=origin/main", "--branch=main"), ("--branch=refs/tags/v1", "tag")]
        {
            site.read_only(site.prepare(flags)).rejects(&[hint]);
            site.read_only(site.prepare(flags).arg("--dry-run")).rejects(&[hint]);
        }
    });
}

#[test]
fn what_the_cluster_could_not_take_is_refused_first() {
    let site = Site::start(Lab::github);
    let account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: 'app-${env}', namespace: flux-system}\n";
    site.seed(&[(OVERLAY, "resources: [account.yaml]\n"), ("clusters/prod/flux-system/account.yaml", account)]);
    site.read_only(site.bootstrap(MINIMAL)).fails(&["${env}"]);
    let fills_in = json!({"kind": "Kustomization", "metadata": {"name": "flux-system"}, "spec": {"postBuild": {"substitute": {"env": "prod"}}}});
    site.lab.write("substitute.yaml", fills_in.to_string());
    site.read_only(site.bootstrap(&format!("{MINIMAL} --patch=substitute.yaml --dry-run"))).succeeds();

    site.repository().remove("clusters");
    site.prepare(MINIMAL).run().succeeds();
    let old =
        site.repository().read(COMPONENTS).replace(FLUX_VERSION, "v0.41.2").replace("name: v1\n", "name: v1beta2\n");
    site.repository().commit(&[(COMPONENTS, &old)]);
    site.read_only(site.prepare("--interval=2m")).fails(&["does not serve", "--version"]);
}

#[test]
fn an_early_failure_is_json_too_and_a_flags_value_is_not_taken_for_the_command() {
    let site = Site::start(Lab::github);
    site.lab.write("prod.yaml", site.config() + "output: json\nname: prod\npatch: [absent.yaml]\n");
    assert!(
        bowline(&site.lab, "bootstrap --config=prod.yaml").run().exits(1).json()["error"]
            .to_string()
            .contains("absent.yaml")
    );
    assert_eq!(
        bowline(&site.lab, "bootstrap --config=prod.yaml --size=huge").run().exits(2).json()["outcome"],
        "failed"
    );
    assert_eq!(site.prepare("--size=huge --output=json").run().exits(2).json()["error"]["kind"], "usage");
    assert!(bowline(&site.lab, "--namespace status render").run().succeeds().stdout.contains("namespace: status"));
    site.prepare("--components-extra=operator.yaml").run().rejects(&["NAME=FILE"]);
}

#[test]
fn messages_say_what_changed_what_is_skipped_and_what_comes_next() {
    let site = Site::start(Lab::gitlab);
    let first = site
        .bootstrap(&format!("{MINIMAL} --components-extra=image-automation-controller --image-pull-secret=pull"))
        .run();
    first.succeeds().mentions(&[
        "image automation cannot push",
        &format!("from {}/{PROJECT}", site.host.hostname()),
        "Next:",
    ]);
    site.lab.releases.publish("v2.9.1", str::to_owned);
    site.command("status").run().exits(PENDING).mentions(&["Secret/flux-system/pull", "v2.9.1"]);

    let container = json!({"name": "manager", "image": "example.com/operator"});
    let operator = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "operator", "namespace": "default"},
        "spec": {"template": {"spec": {"containers": [container]}}},
    });
    site.lab.write("operator.yaml", operator.to_string());
    let flags = "--components-extra=operator=operator.yaml --toleration-keys=infra --registry=example.com/flux";
    let objects = parse(&bowline(&site.lab, "render --built").args(flags).run().succeeds().stdout);
    assert_eq!(pod(find(&objects, "Deployment", "operator"))["tolerations"][0]["key"], "infra");
    site.prepare(flags).run().succeeds().mentions(&["`--registry`", "images of operator"]);
    site.prepare("--size=small").run().succeeds();
    assert_eq!(site.repository().describe("%s"), "Change Flux's size in clusters/prod");
}

#[test]
fn input_with_too_many_values_is_refused_without_being_parsed() {
    let lab = quick_lab();
    lab.write("many.yaml", "- 1\n".repeat(2_100_000));
    bowline(&lab, "render --built --components-extra=many=many.yaml").run().rejects(&["2000000 lines"]);
    bowline(&lab, "render --built --patch=many.yaml").run().rejects(&["4 MiB"]);
    lab.write("deep.yaml", format!("{}1\n", "- ".repeat(90)).repeat(23_000));
    bowline(&lab, "render --built --components-extra=deep=deep.yaml").run().rejects(&["2000000 lists and maps"]);
}

#[test]
fn a_null_label_in_a_patch_deletes_it() {
    let lab = quick_lab();
    lab.write("patch.yaml", "kind: Deployment\nmetadata:\n  name: helm-controller\n  labels:\n    app.kubernetes.io/component:\n    absent: null\n");
    let objects = parse(&bowline(&lab, "render --built --patch=patch.yaml").run().succeeds().stdout);
    let has = |name, label| find(&objects, "Deployment", name)["metadata"]["labels"].get(label).is_some();
    assert!(has("source-controller", "app.kubernetes.io/component"));
    assert!(!has("helm-controller", "app.kubernetes.io/component") && !has("helm-controller", "absent"));
}

#[test]
fn a_config_file_cannot_consent_to_an_uninstall() {
    let site = Site::start(Lab::github);
    site.lab.write("prod.yaml", site.config() + "name: prod\nyes: true\n");
    site.bowline(&format!("bootstrap --config=prod.yaml {MINIMAL}")).run().succeeds();
    site.read_only(site.bowline("uninstall --config=prod.yaml")).fails(&["--yes"]);
}

#[test]
fn a_server_that_goes_away_is_named_as_the_cause_of_the_timeout() {
    let site = Site::start(Lab::github);
    let gate = site.cluster().gate();
    gate.server.intercept(|request, respond| (!request.call.is_write()).then(respond));
    let outcome = site.bootstrap(&format!("{MINIMAL} --timeout=12s")).env("KUBECONFIG", &gate.kubeconfig).run();
    outcome.fails(&["the last request failed"]);
}
