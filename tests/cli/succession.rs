//! A cluster that is rebuilt, replaced, renamed or retired.

use lab::{Host, Lab};

use crate::objects::{SHOP, SHOP_FILE};
use crate::site::*;

const IMAGE_CONTROLLERS: &str = "--components-extra=image-reflector-controller,image-automation-controller";

#[test]
fn a_rebuild_finds_its_branch_and_its_write_right_and_asks_for_its_pull_secret() {
    let site = Site::start(Lab::gitlab);
    site.seed(&[]);
    let flags = "--branch=live --read-write-key --image-pull-secret=pull --registry-creds=me:hunter2";
    site.bootstrap(&format!("{MINIMAL} {IMAGE_CONTROLLERS} {flags}")).run().succeeds();
    site.cluster().wipe();
    site.host.edit(PROJECT, |project| project.keys.clear());

    site.read_only(site.bootstrap("")).fails(&["--branch=live"]);
    site.read_only(site.bootstrap("--branch=live")).rejects(&["Secret/flux-system/pull", "--registry-creds"]);
    site.bootstrap("--branch=live --registry-creds=me:hunter2").run().succeeds();
    site.assert_one_key(true);
}

#[test]
fn a_cluster_that_is_gone_is_retired_without_it() {
    let site = Site::start(Lab::github);
    let repository = site.seed(&[SHOP_FILE]);
    site.bootstrap(MINIMAL).run().succeeds();
    let retire = |flags: &str| {
        let place = format!("--provider=github --hostname={} --owner=acme --repository=fleet", site.host.hostname());
        bowline(&site.lab, &format!("uninstall --only=git --name=prod --ca-file=ca.crt {place} {flags}"))
            .host(&site.host)
    };
    site.read_only(retire("")).rejects(&["--yes"]);
    site.host.edit(PROJECT, |project| project.keys[0].last_used = Some(jiff::Timestamp::now().to_string()));
    site.read_only(retire("--yes")).fails(&["last used", "--allow=data-loss"]);

    site.host.edit(PROJECT, |project| project.keys[0].last_used = Some("2020-01-01T00:00:00Z".to_owned()));
    site.cluster().wipe();
    retire("--yes --delete-manifests").run().succeeds();
    assert_eq!((site.host.keys(PROJECT), repository.files()), (vec![], vec!["README.md".into(), SHOP_FILE.0.into()]));
    site.read_only(retire("--yes --delete-manifests")).succeeds();
}

#[test]
fn a_rename_can_delete_the_old_folder_and_a_new_host_names_the_old_key() {
    let site = Site::start(Lab::github);
    let repository = site.seed(&[SHOP_FILE, ("clusters/next/shop.yaml", SHOP_FILE.1)]);
    site.bootstrap(MINIMAL).run().succeeds();
    site.read_only(site.bootstrap("--name=next --allow=repoint --dry-run"))
        .succeeds()
        .mentions(&["--delete-old-folder"]);
    site.bootstrap("--name=next --allow=repoint --delete-old-folder").run().succeeds();
    assert!(!repository.files().iter().any(|file| file == SYNC) && site.cluster().get(SHOP).is_some());
    site.assert_one_key(false);

    let elsewhere = site.lab.gitlab();
    elsewhere.create(PROJECT);
    let line = format!(
        "bootstrap gitlab --hostname={} --ca-file=ca.crt --owner=acme --repository=fleet",
        elsewhere.hostname()
    );
    let preview = site.bowline(&line).args("--allow=repoint --dry-run").host(&elsewhere).run();
    preview.succeeds().mentions(&["SHA256:", "stays registered", &site.host.hostname()]);
}

#[test]
fn a_fleet_keeps_its_waves_in_order_and_its_clusters_on_one_version() {
    let site = Site::start(Lab::gitlab);
    site.lab.releases.publish("v2.9.9", lab::without_schemas);
    let fleet = |clusters: &str, flags: &str| {
        site.lab.write("fleet.yaml", format!("{}only: git\nclusters: [{clusters}]\n", site.config()));
        bowline(&site.lab, &format!("bootstrap --config=fleet.yaml {MINIMAL} {flags}")).host(&site.host)
    };
    let two = "{name: canary}, {name: main, wave: 1}";
    fleet(two, "").run().succeeds();
    site.read_only(fleet(two, "--wave=1 --version=v2.9.9")).fails(&["canary", "--out-of-order"]);
    site.read_only(fleet(two, "--name=main --version=v2.9.9")).fails(&["canary", "--out-of-order"]);
    site.read_only(fleet(two, "--wave=1 --version=v2.9.9 --out-of-order --dry-run")).succeeds();
    fleet(two, "--wave=0 --version=v2.9.9").run().succeeds();
    fleet(two, "--wave=1 --version=v2.9.9").run().succeeds();

    fleet(&format!("{two}, {{name: new}}"), "--name=new").run().succeeds();
    assert!(site.repository().read("clusters/new/flux-system/gotk-components.yaml").contains("Flux Version: v2.9.9"));
}
