//! A resource that takes over an installation keeps each option that its configuration leaves out.

use lab::{AgeKey, Lab};

use super::{Module, single};
use crate::objects::has_argument;
use crate::site::{MINIMAL, PROJECT, Site};

const PATCH: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: source-controller}\n\
                     spec: {revisionHistoryLimit: 3}\n";

/// A cluster with options of each sort: in the components, in the sync objects, in the record, on the host, and files.
fn installed() -> Site {
    let site = Site::start(Lab::github);
    AgeKey::generate(&site.lab.folder().join("age.txt"));
    site.lab.write("patch.yaml", PATCH);
    let options = "--log-level=debug --sync-period=3m --multitenant --read-write-key --var=region=eu \
                    --patch=patch.yaml --sops-age-key-file=age.txt";
    site.bootstrap(&format!("{MINIMAL} {options}")).run().succeeds();
    site
}

fn is_locked_down(site: &Site) -> bool {
    has_argument(&site.cluster().deployment("kustomize-controller"), "--no-cross-namespace-refs=true")
}

#[test]
fn a_first_apply_keeps_each_option_until_the_configuration_has_set_it() {
    let site = installed();
    let module = Module::new(&site, "tofu", &single(&site, "name = \"prod\""));
    let attributes = ["multitenant = true", "read_write_key = true", r#"log_level = "debug""#];
    site.read_only(module.run("apply")).succeeds().mentions(&attributes);
    module.plan("").succeeds();

    module.write(&single(&site, "name = \"prod\"\n multitenant = true"));
    site.read_only(module.run("apply")).succeeds();
    module.write(&single(&site, "name = \"prod\""));
    module.run("apply").run().succeeds();
    assert!(!is_locked_down(&site));
    assert_eq!(site.cluster().secret("sops-age").len(), 1);
    assert_eq!(site.cluster().deployment("source-controller")["spec"]["revisionHistoryLimit"], 3);
    site.assert_one_key(true);

    // An option that was not there at the adoption is drift.
    site.bootstrap("--interval=7m").run().succeeds();
    module.plan("").exits(2).mentions(&["gotk-sync.yaml"]);
}

#[test]
fn an_import_keeps_what_a_generated_or_a_bare_configuration_leaves_out() {
    let site = installed();
    let bare = single(&site, "name = \"prod\"");
    let import = "import {\n to = bowline_bootstrap.this\n id = \"flux-system\"\n provider = bowline\n}\n";
    let importing = bare[..bare.find("resource").unwrap()].to_owned() + import;
    let module = Module::new(&site, "terraform", &importing);
    module.plan("-generate-config-out=generated.tf").exits(2).mentions(&["1 to import, 0 to add, 0 to change"]);
    // The generated resource names its provider, and then the import may not.
    module.write(&importing.replace("provider = bowline", ""));
    site.read_only(module.run("apply")).succeeds();

    std::fs::remove_file(site.lab.folder().join("generated.tf")).unwrap();
    module.write(&bare);
    site.read_only(module.run("apply")).succeeds().mentions(&["stay as installed"]);
    module.plan("").succeeds();
}

#[test]
fn what_only_git_or_the_host_holds_is_kept_too_unless_exact_is_set() {
    let site = Site::with_stock_release(Lab::github);
    site.flux(&format!("{MINIMAL} --read-write-key")).run().succeeds();
    site.prepare("--multitenant --path=clusters/next").args(MINIMAL).run().succeeds();
    let module = Module::new(&site, "tofu", &single(&site, "name = \"prod\""));
    module.run("apply").run().succeeds();
    module.plan("").succeeds();
    site.assert_one_key(true);

    site.cluster().wipe();
    site.host.edit(PROJECT, |project| project.keys.clear());
    std::fs::remove_file(site.lab.folder().join("terraform.tfstate")).unwrap();
    module.write(&single(&site, "name = \"next\""));
    module.run("apply").run().succeeds();
    module.plan("").succeeds();
    assert!(is_locked_down(&site));

    module.write(&single(&site, "name = \"next\"\n exact = true"));
    module.run("apply").run().succeeds();
    assert!(!is_locked_down(&site));
}
