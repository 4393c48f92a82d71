//! Logins that change or expire, and secrets that stay out of the state.

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{AgeKey, Cluster, Host, Identity, Lab, SshKey};

use super::Module;
use crate::site::{PROJECT, Site};

/// A module whose resource names its own cluster. Each argument is further text for that part.
fn module(site: &Site, provider: &str, resource: &str, kubernetes: &str) -> String {
    format!(
        "terraform {{\n required_providers {{\n bowline = {{ source = \"localhost/bowline/bowline\" }}\n }}\n}}\n\
         provider \"bowline\" {{\n git_host = \"github\"\n hostname = {:?}\n ca_file = \"ca.crt\"\n {provider}\n}}\n\
         resource \"bowline_bootstrap\" \"this\" {{\n owner = \"acme\"\n repository = \"fleet\"\n name = \"prod\"\n \
         network_policy = false\n components = [\"source-controller\", \"kustomize-controller\"]\n {resource}\n \
         kubernetes = {{\n host = {:?}\n cluster_ca_certificate = file(\"ca.crt\")\n {kubernetes}\n }}\n}}\n",
        site.host.hostname(),
        site.cluster().url(),
    )
}

#[test]
fn a_new_token_is_stored_only_when_the_state_needs_it() {
    let site = Site::start(Lab::github);
    // The server ignores the space at the end of a header, so these are two texts of one working token.
    let (first, second) = (Identity::Admin.token().to_owned(), format!("{} ", Identity::Admin.token()));
    let with = |token: &str, round: u8| {
        let upstream =
            format!("resource \"terraform_data\" \"period\" {{\n input = \"5m\"\n triggers_replace = {round}\n}}");
        module(&site, "", "sync_period = terraform_data.period.output", &format!("token = {token:?}")) + &upstream
    };
    let module = Module::new(&site, "terraform", &with(&first, 1));
    module.run("apply").run().succeeds();
    module.write(&with(&second, 1));
    module.plan("").succeeds();

    // The period is unknown in the first plan, and turns out unchanged in the second.
    module.write(&with(&second, 2));
    site.read_only(module.run("apply")).succeeds();

    site.lab.write("terraform.tfstate", module.state().replace(&second, "expired"));
    site.read_only(module.run("destroy")).fails(&["apply once", "kubernetes_logins"]);
    site.read_only(module.run("apply")).succeeds();
    module.run("destroy").run().succeeds();
    assert_eq!(site.cluster().names(Cluster::DEPLOYMENTS).len(), 0);
}

#[test]
fn ephemeral_secrets_reach_the_cluster_and_neither_the_plan_nor_the_state() {
    for program in ["terraform", "tofu"] {
        let site = Site::start(Lab::github);
        let age = AgeKey::generate(&site.lab.folder().join("age.txt"));
        let signer = SshKey::generate(site.lab.folder().join("signer"), "ed25519", "sesame");
        let signing_key = std::fs::read_to_string(&signer.file).unwrap();
        let variable = "variable \"secrets\" {\n type = map(string)\n ephemeral = true\n}\n";
        let with = |logins: &str| {
            let provider = format!("ssh_signing_password = var.secrets.passphrase\n {logins}");
            let resource = "image_pull_secret = \"pull\"\n registry_creds_wo = var.secrets.registry\n \
                            sops_age_key_wo = var.secrets.age\n ssh_signing_key_wo = var.secrets.signer\n \
                            secrets_wo = { \"db:password\" = var.secrets.registry }";
            module(&site, &provider, resource, "token_wo = var.secrets.token") + variable
        };
        let give = |registry: &str| {
            let secrets = serde_json::json!({"secrets": {
                "token": Identity::Admin.token(), "registry": registry, "age": age.secret, "signer": signing_key,
                "passphrase": "sesame",
            }});
            site.lab.write("terraform.tfvars.json", secrets.to_string());
        };
        let module = Module::new(&site, program, &with(""));
        let pull_login = || site.cluster().secret("pull")[".dockerconfigjson"].clone();
        give("robot:first-password");
        module.run("apply").run().succeeds();
        assert!(pull_login().contains(&BASE64_STANDARD.encode("robot:first-password")));
        assert!(site.cluster().secret("sops-age").values().any(|key| key.contains(&age.secret)));
        assert!(signer.has_signed(&site.repository()));
        module.plan("").succeeds();

        // The plan compares a write-only value with the cluster, so a new one needs no counter.
        give("robot:second-password");
        let plan = module.plan("-out=saved").exits(2).mentions(&["Secret/flux-system/pull"]).text();
        let saved = module.run("show -json saved").run().succeeds().json()["resource_changes"].to_string();
        module.run("apply saved").run().succeeds();
        assert!(pull_login().contains(&BASE64_STANDARD.encode("robot:second-password")));
        assert_eq!(site.cluster().secret("db")["password"], "robot:second-password");
        for secret in [Identity::Admin.token(), "-password", "sesame", "AGE-SECRET-KEY", "PRIVATE KEY"] {
            assert!([&plan, &saved, &module.state()].iter().all(|text| !text.contains(secret)), "{secret} has leaked");
        }

        site.read_only(module.run("destroy")).fails(&["write-only", "kubernetes_logins"]);
        module.write(&with(&format!(
            "kubernetes_logins = {{ {:?} = {{ token = var.secrets.token }} }}",
            site.cluster().url()
        )));
        module.run("destroy").run().succeeds();
        assert_eq!((site.host.keys(PROJECT).len(), site.cluster().names(Cluster::DEPLOYMENTS).len()), (0, 0));
    }
}
