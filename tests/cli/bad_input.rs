//! Bad input is refused with its cause, before anything is written.

use std::fs::File;
use std::io::Read;

use lab::{FLUX_VERSION, Host, Lab, Reply, without_schemas};

use crate::site::*;

#[test]
fn an_invalid_value_names_its_flag() {
    let site = Site::start(Lab::github);
    for flag in [
        "--name=../prod",
        "--path=../outside",
        "--path=clusters/.git/hooks",
        "--interval=soon",
        "--namespace=Flux_System",
        "--toleration-keys=not/a/key",
        "--log-level=loud",
        "--version=two",
        "--branch=a..b",
        "--controller-arg=--concurrent=4",
        "--feature-gate=helm-controller:OOMWatch=perhaps",
        "--node-selector=pool",
        "--size=huge",
        "--allow=everything",
    ] {
        let name = flag.split('=').next().unwrap();
        site.prepare(flag).run().exits(2).mentions(&[name]);
    }
    site.prepare("--sync-period=5").run().exits(2).mentions(&["5m"]);
    assert_eq!(site.host.server.calls(), []);

    site.read_only(site.prepare("--components-extra=image-reflektor-controller")).rejects(&["image-reflektor"]);
    site.read_only(site.prepare("--controller-arg=helm-controler:--concurrent=4")).rejects(&["helm-controler"]);
    site.read_only(site.prepare("--version=v2.3.0")).rejects(&["2.4"]);
    site.read_only(site.prepare("--ca-file=absent.crt")).rejects(&["absent.crt"]);
    site.read_only(site.prepare("--patch=absent.yaml")).rejects(&["absent.yaml"]);
}

#[test]
fn a_script_is_told_which_value_is_missing() {
    let site = Site::start(Lab::gitlab);
    let start = format!("bootstrap gitlab --hostname={} --ca-file=ca.crt --only=git", site.host.hostname());
    for (given, missing) in [
        ("--repository=fleet --name=prod", "--owner"),
        ("--owner=acme --name=prod", "--repository"),
        ("--owner=acme --repository=fleet", "--name"),
    ] {
        site.read_only(bowline(&site.lab, &start).args(given).host(&site.host)).rejects(&[missing]);
    }
}

#[test]
fn a_missing_wrong_or_garbled_token_is_named_and_never_shown() {
    on_both_forges(|site| {
        let variable = site.host.token_variable();
        site.read_only(site.prepare("").without_env(&variable)).rejects(&[&variable]);
        site.read_only(site.prepare("").env(&variable, "expired-5f1c")).fails(&["token"]).never_shows("expired-5f1c");
        site.read_only(site.prepare("").env(&variable, "half-5f1c\nand-half")).rejects(&["token"]).never_shows("5f1c");
    });
}

#[test]
fn a_host_with_an_unknown_authority_points_to_ca_file() {
    let site = Site::start(Lab::github);
    site.read_only(site.prepare("--ca-file=")).fails(&["certificate", "--ca-file"]);
}

#[test]
fn a_broken_kubeconfig_or_an_absent_cluster_creates_nothing() {
    let site = Site::start(Lab::github);
    let with = |kubeconfig: &str| {
        let program = bowline(&site.lab, &site.bootstrap_line("--timeout=20s")).host(&site.host);
        site.read_only(program.arg(format!("--kubeconfig={kubeconfig}")))
    };
    with("absent").rejects(&["absent"]);
    site.lab.write("garbled", "clusters: [unclosed\n");
    with("garbled").rejects(&["garbled"]);
    let address = crate::fleets::write_dead_kubeconfig(&site.lab, "dead");
    with("dead").fails(&[&address]);
}

#[test]
fn a_release_is_checked_cached_and_can_come_from_disk() {
    let lab = quick_lab();
    lab.releases.publish("v2.8.9", without_schemas);
    let archive = lab.releases.archive("v2.8.9");
    lab.releases.server.intercept(move |request, respond| {
        let is_archive = request.call.path().ends_with(".tar.gz");
        Some(if is_archive { Reply::new(200, archive[..archive.len() - 1].to_vec()) } else { respond() })
    });
    bowline(&lab, "render --version=v2.8.9").run().fails(&["checksum"]);
    lab.releases.server.stop_intercepting();
    bowline(&lab, "render --version=v2.7.99").run().fails(&["v2.7.99"]);

    let downloaded = bowline(&lab, "render --version=latest").run().succeeds().stdout;
    assert!(downloaded.contains("# Flux Version: v2.8.9\n"));
    let requests = lab.releases.server.calls();
    assert_eq!(bowline(&lab, "render --version=v2.8.9").run().succeeds().stdout, downloaded);

    lab.write("manifests.tar.gz", lab.releases.archive(FLUX_VERSION));
    for (name, text) in lab.releases.files() {
        lab.write(&format!("unpacked/{name}"), without_schemas(text));
    }
    for source in ["manifests.tar.gz", "unpacked"] {
        let render = bowline(&lab, &format!("render --version=v2.8.9 --manifests={source}"));
        assert_eq!(render.env("XDG_CACHE_HOME", lab.folder().join("empty")).run().succeeds().stdout, downloaded);
    }
    bowline(&lab, "render --manifests=unpacked --version=v2.4.0").run().rejects(&["Flux 2.8", "v2.4.0"]);
    bowline(&lab, "render --manifests=unpacked").run().rejects(&["--version"]);
    assert_eq!(lab.releases.server.calls(), requests);
}

#[test]
fn input_past_a_limit_is_refused() {
    let lab = quick_lab();
    let config = |text: String| {
        lab.write("bowline.yaml", format!("apiVersion: bowline/v1\n{text}"));
        bowline(&lab, "bootstrap --config=bowline.yaml").run()
    };
    config("# padding\n".repeat(110_000)).rejects(&["bowline.yaml", "1 MiB"]);
    config(format!("owner: {}{}\n", "[".repeat(5000), "]".repeat(5000))).rejects(&["bowline.yaml"]);

    let level = |level: usize| format!("  l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(9));
    let levels: String = (1..12).map(level).collect();
    lab.write(
        "aliases.yaml",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  l0: &l0 x\n{levels}"),
    );
    bowline(&lab, "render --built --patch=aliases.yaml").run().rejects(&["aliases.yaml"]);

    File::create(lab.folder().join("huge.yaml")).unwrap().set_len(65 << 20).unwrap();
    bowline(&lab, "render --built --components-extra=huge=huge.yaml").run().rejects(&["64 MiB"]);

    lab.script("pack", "head -c 70000000 /dev/zero > rbac.yaml && tar -czf inflating.tar.gz rbac.yaml");
    lab.program("/bin/sh").arg("pack").run().succeeds();
    bowline(&lab, "render --version=v2.8.8 --manifests=inflating.tar.gz").run().rejects(&["64 MiB"]);
}

#[test]
fn every_member_of_a_gzip_file_is_read() {
    let lab = quick_lab();
    let mut packed = Vec::new();
    for name in ["first", "second"] {
        let manifest =
            format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: default}}\n");
        flate2::read::GzEncoder::new(manifest.as_bytes(), Default::default()).read_to_end(&mut packed).unwrap();
    }
    lab.write("both.yaml.gz", packed);
    bowline(&lab, "render --built --components-extra=both=both.yaml.gz")
        .run()
        .succeeds()
        .mentions(&["name: first", "name: second"]);
}

#[test]
fn the_login_and_the_query_of_a_url_are_never_shown() {
    let lab = quick_lab();
    lab.releases.server.intercept(|_, _| Some(Reply::new(403, "")));
    let secure = lab.secure_releases();
    secure.server.intercept(|_, _| Some(Reply::new(403, "")));
    let mirror = format!("--releases-url=http://me:a,hunter2@{}", lab.releases.address());
    let source =
        format!("--version=v2.8.8 --components-extra=arc=https://{}/arc.yaml?signature=hunter2", secure.address());
    for flag in [mirror, source] {
        let program = bowline(&lab, &format!("render --ca-file=ca.crt {flag}")).env("BOWLINE_LOG", "debug");
        program.run().fails(&["403"]).never_shows("hunter2");
    }
}
