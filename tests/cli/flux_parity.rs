//! The real flux as the oracle: the same files, the same flags, and a takeover in either direction.

use lab::{Host, Lab, tool};
use regex::Regex;

use crate::objects::pod;
use crate::site::*;

#[test]
fn render_equals_flux_install_export_byte_for_byte() {
    let lab = Lab::start();
    for flags in [
        "",
        "--components-extra=image-reflector-controller,image-automation-controller,source-watcher",
        "--components=source-controller,kustomize-controller --network-policy=false",
        "--components=helm-controller,source-controller,notification-controller --log-level=error",
        "--namespace=platform-gitops --watch-all-namespaces=false --cluster-domain=corp.internal",
        "--registry=registry.example.com:5000/mirror/flux --image-pull-secret=mirror --components-extra=source-watcher",
        "--toleration-keys=CriticalAddonsOnly,node-role.kubernetes.io/control-plane",
    ] {
        let expected = lab.program(tool("flux")).args("install --export").args(flags).run().succeeds().stdout;
        let rendered = bowline(&lab, "render").args(flags).run().succeeds().stdout;
        let difference = rendered.lines().zip(expected.lines()).enumerate().find(|(_, (ours, theirs))| ours != theirs);
        assert_eq!(difference, None, "for `{flags}`");
        assert!(rendered == expected, "the ends differ for `{flags}`");
    }
}

#[test]
fn every_flag_of_flux_bootstrap_is_known() {
    let lab = Lab::start();
    let listed = Regex::new(r"(?m)^ +(?:-\w, )?(--[\w-]+)").unwrap();
    for provider in ["github", "gitlab", "gitea", "git"] {
        let help = format!("bootstrap {provider} --help");
        let of_flux = lab.program(tool("flux")).args(&help).run().succeeds().stdout;
        let mut flags: Vec<_> = listed.captures_iter(&of_flux).map(|found| found[1].to_owned()).collect();
        assert!(flags.len() > 50, "flux's help was misread: {flags:?}");
        flags.extend(["--sparse-checkout", "--ssh-signing-key-file", "--ssh-signing-password"].map(str::to_owned));
        // Parsing stops at the first unknown argument, and `--help` keeps the run from starting.
        let complaint = |flag: &str| bowline(&lab, &format!("bootstrap {provider} {flag}=1 --help")).run().stderr;
        assert!(complaint("--no-such-flag").contains("unexpected argument"));
        flags.retain(|flag| complaint(flag).contains("unexpected argument"));
        assert_eq!(flags, Vec::<String>::new(), "`bootstrap {provider}` lacks these");
    }
}

#[test]
fn a_cluster_that_flux_bootstrapped_is_taken_over_with_its_choices_and_its_key() {
    let site = Site::with_stock_release(Lab::github);
    site.flux(&format!("{MINIMAL} --toleration-keys=infra --interval=5s --read-write-key")).run().succeeds();
    let identity = site.cluster().secret("flux-system")["identity"].clone();
    site.sparing_the_host(|| site.bootstrap("").run().succeeds());
    site.read_only(site.bootstrap("")).succeeds();

    // The flux CLI owns the field too, which would keep it in the cluster.
    site.bootstrap("--toleration-keys=").run().succeeds();
    assert!(pod(&site.cluster().deployment("source-controller"))["tolerations"].is_null());

    assert_eq!(site.cluster().secret("flux-system")["identity"], identity);

    // Without the Secret nothing proves that flux's key was this cluster's, but it still tells the permission.
    site.cluster().delete(lab::Cluster::SECRET);
    site.bootstrap("").run().succeeds().mentions(&["flux's deploy key"]);
    assert!(site.host.keys(PROJECT).iter().map(|key| key.writable).eq([true, true]));
    let identity = site.cluster().secret("flux-system")["identity"].clone();

    // A key that someone deleted may have leaked, so it does not come back.
    site.host.edit(PROJECT, |project| project.keys.clear());
    site.bootstrap("").run().succeeds();
    assert_ne!(site.cluster().secret("flux-system")["identity"], identity);
    site.assert_one_key(true);
    site.assert_synced();
}

#[test]
fn flux_takes_over_without_a_commit_and_keeps_the_customisation() {
    let site = Site::with_stock_release(Lab::gitlab);
    site.bootstrap(&format!("{MINIMAL} --node-selector=pool=infra")).run().succeeds();
    site.sparing_the_host(|| site.flux(MINIMAL).run().succeeds());
    site.sparing_the_host(|| site.bootstrap("").run().succeeds());
    assert_eq!(pod(&site.cluster().deployment("source-controller"))["nodeSelector"]["pool"], "infra");
    assert_eq!(site.host.keys(PROJECT).len(), 1);
    site.assert_synced();
}

#[test]
fn the_config_of_a_cluster_that_flux_bootstrapped_names_its_host_and_its_keys_permission() {
    let site = Site::start(Lab::gitlab);
    site.flux(&format!("{MINIMAL} --read-write-key")).run().succeeds();
    site.read_only(site.command("config")).succeeds().mentions(&["provider: gitlab", "read-write-key: true"]);
}
