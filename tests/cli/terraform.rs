//! The provider, driven by the real `tofu` and `terraform` on the example in `examples/terraform`.

mod adoption;
mod logins;

use lab::{Cluster, Conditions, Host, Identity, Lab, Outcome, Program, Reply, Signal, tool, wait_until};
use serde_json::{Value, json};

use crate::objects::has_argument;
use crate::site::{MINIMAL, PROJECT, Site, bowline};

struct Module<'a> {
    site: &'a Site,
    program: &'static str,
}

impl<'a> Module<'a> {
    fn new(site: &'a Site, program: &'static str, module: &str) -> Self {
        site.lab.write("main.tf", module);
        site.lab.write("kustomization.yaml", include_str!("../../examples/terraform/kustomization.yaml"));
        bowline(&site.lab, "terraform install").run().succeeds();
        let module = Self { site, program };
        module.run("init").run().succeeds();
        module
    }

    /// The example, for these clusters.
    fn example(site: &'a Site, program: &'static str, clusters: &[(&str, &Cluster)]) -> Self {
        let authority = std::fs::read_to_string(site.lab.ca_file()).unwrap();
        let entry = |cluster: &Cluster| json!({"host": cluster.url(), "ca_certificate": authority, "token": Identity::Admin.token()});
        let clusters: Value = clusters.iter().map(|(name, cluster)| (*name, entry(cluster))).collect();
        let variables = json!({"git_host": site.host.provider(), "hostname": site.host.hostname(), "ca_file": "ca.crt", "clusters": clusters});
        site.lab.write("terraform.tfvars.json", variables.to_string());
        Self::new(site, program, include_str!("../../examples/terraform/main.tf"))
    }

    fn run(&self, line: &str) -> Program {
        let (command, flags) = line.split_once(' ').unwrap_or((line, ""));
        let approval = if matches!(command, "apply" | "destroy") { "-auto-approve" } else { "" };
        let program =
            self.site.lab.program(tool(self.program)).args(&format!("{command} -no-color {approval} {flags}"));
        program.host(&self.site.host).env("CHECKPOINT_DISABLE", "1").env("TF_INPUT", "0")
    }

    fn plan(&self, flags: &str) -> Outcome {
        self.site.read_only(self.run(&format!("plan -detailed-exitcode {flags}")))
    }

    fn write(&self, module: &str) {
        self.site.lab.write("main.tf", module);
    }

    fn state(&self) -> String {
        std::fs::read_to_string(self.site.lab.folder().join("terraform.tfstate")).unwrap_or_default()
    }
}

/// A module with one resource, whose cluster is named in the provider block.
fn single(site: &Site, attributes: &str) -> String {
    format!(
        "terraform {{\n required_providers {{\n bowline = {{ source = \"localhost/bowline/bowline\" }}\n }}\n}}\n\
         provider \"bowline\" {{\n git_host = \"github\"\n hostname = \"{}\"\n ca_file = \"ca.crt\"\n kubernetes = {{ config_path = {:?} }}\n}}\n\
         resource \"bowline_bootstrap\" \"this\" {{\n owner = \"acme\"\n repository = \"fleet\"\n network_policy = false\n \
         components = [\"source-controller\", \"kustomize-controller\"]\n{attributes}\n}}\n",
        site.host.hostname(),
        site.cluster().kubeconfig(),
    )
}

#[test]
fn two_clusters_live_their_whole_life_in_one_project() {
    let site = Site::start(Lab::gitlab);
    let (eu, us) = (site.cluster(), site.lab.cluster("us"));
    let module = Module::example(&site, "tofu", &[("eu", eu), ("us", &us)]);
    module.plan("").exits(2).mentions(&["plan for clusters/eu", "plan for clusters/us", "+ deploy key"]);
    module.run("apply -var=sync_period=300s").run().succeeds();
    assert!(has_argument(&us.deployment("kustomize-controller"), "--concurrent=20"));
    assert!(module.state().contains(&eu.public_key()) && !module.state().contains("PRIVATE KEY"));

    site.repository().commit(&[("README.md", "someone else's work")]);
    site.command("rotate-key").run().succeeds();
    module.plan("-var=sync_period=300s").succeeds();

    // Once the token in the state has expired, the one in the configuration has to serve.
    site.lab.write("terraform.tfstate", module.state().replace(Identity::Admin.token(), "expired"));
    site.host.edit(PROJECT, |project| project.keys.clear());
    module.plan("-var=sync_period=300s").exits(2).mentions(&["+ deploy key"]);

    module.run("apply").run().succeeds();
    assert_eq!((&eu.kustomization()["spec"]["interval"], site.host.keys(PROJECT).len()), (&json!("10m0s"), 2));
    let tip = site.repository().tip();
    module.run(r#"destroy -target=bowline_bootstrap.this["us"]"#).run().succeeds();
    site.assert_one_key(true);
    assert_eq!((site.repository().tip(), us.names(Cluster::DEPLOYMENTS).len()), (tip, 0));
}

#[test]
fn a_running_cluster_is_imported_and_guards_name_their_attribute() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    let module = Module::new(&site, "terraform", &single(&site, "name = \"prod\""));
    site.read_only(module.run("import bowline_bootstrap.this flux-system")).succeeds();
    module.plan("").succeeds();

    site.host.edit(PROJECT, |project| project.keys[0].writable = true);
    module.plan("").exits(2).mentions(&["update deploy key"]);
    module.write(&single(&site, "name = \"next\""));
    module.plan("").fails(&[r#"allow = ["repoint"#]).never_shows("must be replaced");
    module.write(&single(&site, "size = \"huge\""));
    module.run("validate").run().fails(&["`size`", "small"]);
    module.write(&single(&site, "name = \"prod\"\n kubernetes = { config_path = \"a\", insecure = true }"));
    site.read_only(module.run("apply")).fails(&["`insecure`", "kubeconfig"]);

    module.write(&single(&site, "name = \"prod\""));
    site.host.server.intercept(|_, _| Some(Reply::new(501, "")));
    module.run("apply -refresh-only").run().fails(&["localhost"]);
    assert!(module.state().contains("bowline_bootstrap"));
}

#[test]
fn a_kubeconfig_may_move_between_runs_but_a_cluster_that_is_down_fails_the_refresh() {
    let site = Site::start(Lab::github);
    let kubeconfig = std::fs::read_to_string(site.cluster().kubeconfig()).unwrap();
    let with_kubeconfig = |name: &str| {
        site.lab.write(name, &kubeconfig);
        single(&site, &format!("name = \"prod\"\n kubernetes = {{ config_path = {name:?} }}"))
    };
    let module = Module::new(&site, "tofu", &with_kubeconfig("first-job"));
    module.run("apply").run().succeeds();
    std::fs::remove_file(site.lab.folder().join("first-job")).unwrap();
    module.write(&with_kubeconfig("second-job"));
    module.run("apply").run().succeeds();

    site.lab.write("second-job", kubeconfig.replace(site.cluster().url(), "https://127.0.0.1:1"));
    module.run("apply -refresh-only").run().fails(&["127.0.0.1:1"]);
}

#[test]
fn a_moved_block_takes_over_from_flux_bootstrap_git() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    let old = json!({
        "mode": "managed", "type": "flux_bootstrap_git", "name": "this", "provider": r#"provider["localhost/fluxcd/flux"]"#,
        "instances": [{"attributes": {"id": "flux-system", "namespace": "flux-system", "path": "clusters/prod"}}],
    });
    // `init` wants the old provider to be there, although a move asks it nothing.
    let platform = if cfg!(target_arch = "aarch64") { "linux_arm64" } else { "linux_amd64" };
    let plugin =
        format!("home/.terraform.d/plugins/localhost/fluxcd/flux/1.0.0/{platform}/terraform-provider-flux_v1.0.0");
    site.lab.script(&plugin, &format!("exec {} \"$@\"", env!("CARGO_BIN_EXE_bowline")));
    let moved = "moved {\n from = flux_bootstrap_git.this\n to = bowline_bootstrap.this\n}\n";
    for program in ["tofu", "terraform"] {
        site.lab.write("terraform.tfstate", json!({"version": 4, "serial": 1, "resources": [&old]}).to_string());
        let module = Module::new(&site, program, &(single(&site, "name = \"prod\"") + moved));
        site.read_only(module.run("apply")).succeeds();
        assert!(
            module.state().contains(&site.cluster().public_key()) && !module.state().contains("flux_bootstrap_git")
        );
        module.plan("").succeeds();
    }
}

#[test]
fn after_ctrl_c_the_next_apply_finishes() {
    let site = Site::start(Lab::github);
    site.cluster().set_conditions(Conditions { taint: Some("infra"), ..Conditions::default() });
    let module = Module::new(&site, "tofu", &single(&site, "name = \"prod\""));
    let mut running = module.run("apply").spawn();
    wait_until("the installation", || site.cluster().get(Cluster::KUSTOMIZATION).is_some());
    running.signal(Signal::INT);
    running.finish().fails(&["interrupted"]);
    assert!(!module.state().contains("tainted"));

    site.cluster().set_conditions(Conditions::default());
    module.run("apply").run().succeeds();
    site.assert_one_key(false);
    site.assert_synced();
}

#[test]
fn a_plan_shows_what_the_new_configuration_changes_and_a_replacement_ends_with_flux() {
    let site = Site::start(Lab::github);
    site.cluster().collect_garbage();
    // A file that another resource has yet to write stops the preview, and not the plan.
    let module = Module::new(&site, "tofu", &single(&site, "name = \"prod\"\n sops_age_key_file = \"later.txt\""));
    module.plan("").exits(2).mentions(&["cannot show its plan yet", "later.txt"]).never_shows("--sops");
    module.write(&single(&site, "name = \"prod\""));
    module.run("apply").run().succeeds();

    module.write(&single(&site, "name = \"prod\"\n sync_period = \"3m\""));
    module.plan("").exits(2).mentions(&["gotk-sync.yaml", "-  interval: 10m0s", "+  interval: 3m0s"]);
    module.run("apply -replace=bowline_bootstrap.this").run().succeeds();
    site.assert_one_key(false);
    site.assert_synced();
    module.plan("").succeeds();

    // A guard that the configuration did not cause must not keep the resource from being destroyed.
    site.cluster().merge(Cluster::KUSTOMIZATION, json!({"spec": {"suspend": true}}));
    module.plan("").exits(2).mentions(&["suspended"]);
    module.run("destroy").run().succeeds();
    assert_eq!(site.host.keys(PROJECT).len(), 0);
}

/// gRPC's client closes a connection that has had no call under way for 30 minutes.
#[test]
fn the_provider_holds_a_call_open_for_as_long_as_terraform_runs() {
    let site = Site::start(Lab::github);
    let module = Module::example(&site, "tofu", &[]);
    module.run("validate").env("TF_LOG", "trace").env("TF_LOG_PATH", "log").run().succeeds();
    let log = std::fs::read_to_string(site.lab.folder().join("log")).unwrap();
    let endings: Vec<&str> = log.lines().filter(|line| line.contains("stdio: received EOF")).collect();
    assert!(!endings.is_empty() && endings.iter().all(|line| !line.contains("Unimplemented")), "{endings:#?}");
}

/// Commit eb7bd46 wrote the state. Its addresses and its certificate authority are placeholders.
#[test]
fn a_state_of_the_first_release_plans_no_change() {
    let site = Site::start(Lab::gitlab);
    site.bootstrap(&format!("{MINIMAL} --read-write-key --sync-period=5m --multitenant")).run().succeeds();
    let authority = json!(std::fs::read_to_string(site.lab.ca_file()).unwrap()).to_string();
    let in_this_lab = |text: &str| {
        let text = text.replace("https://API.example", site.cluster().url()).replace("\"AUTHORITY\"", &authority);
        text.replace("WEB.example", &site.host.hostname()).replace("TOKEN", Identity::Admin.token())
    };
    for program in ["tofu", "terraform"] {
        site.lab.write("terraform.tfstate", in_this_lab(include_str!("released/terraform/state.json")));
        Module::new(&site, program, &in_this_lab(include_str!("released/terraform/main.tf"))).plan("").succeeds();
    }
}
