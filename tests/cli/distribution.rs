//! The release script, and the ways to install what it makes: the GitHub Action, the GitLab CI component, Terraform's
//! network mirror and the image.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use lab::{Keyring, Lab, Program, Reply, Server, tool, unused_port, wait_until};
use serde_json::json;

use crate::objects::parse;
use crate::site::quick_lab;

const ACTION: &str = include_str!("../../action.yml");
const COMPONENT: &str = include_str!("../../templates/bowline/template.yml");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const RELEASES: &str = "https://example.com/bowline/releases";

/// A shell in the lab's folder, with the lab's programs.
fn shell(lab: &Lab, script: &str) -> Program {
    let path = format!("{}:/usr/bin:/bin", tool("").display());
    let shell = lab.program("/bin/bash").args("-e -o pipefail -c").arg(script);
    shell.env("PATH", path).env("SOURCE", env!("CARGO_MANIFEST_DIR"))
}

/// Lays out a program for each target. Each is a launcher, since packing the unoptimised program would take long.
fn lay_out_programs(lab: &Lab) {
    let programs = [
        "x86_64-unknown-linux-musl/bowline",
        "aarch64-unknown-linux-musl/bowline",
        "aarch64-apple-darwin/bowline",
        "x86_64-pc-windows-msvc/bowline.exe",
    ];
    for program in programs {
        lab.script(
            &format!("programs/{program}"),
            &format!("exec {} \"$@\" # {program}", env!("CARGO_BIN_EXE_bowline")),
        );
    }
}

fn package(lab: &Lab) -> Program {
    lay_out_programs(lab);
    shell(lab, &format!("\"$SOURCE/ci/release.sh\" package programs release {RELEASES}"))
}

/// Answers each request below `prefix` with a file of `folder`.
fn serve(server: &Server, prefix: String, folder: PathBuf) {
    server.intercept(move |request, respond| {
        let Some(path) = request.call.path().strip_prefix(&prefix) else { return Some(respond()) };
        let kind = if path.ends_with(".json") { "application/json" } else { "application/octet-stream" };
        let file = fs::read(folder.join(path));
        Some(file.map_or_else(|_| Reply::new(404, ""), |bytes| Reply::new(200, bytes).header("content-type", kind)))
    });
}

#[test]
fn pipelines_install_a_release_only_if_its_checksum_matches_and_run_the_command() {
    let lab = quick_lab();
    package(&lab).run().succeeds();
    let others = format!(
        "mkdir download; cd download; cp -r ../release/assets v{VERSION}
         cp -r v{VERSION} damaged; for archive in damaged/*.tar.gz; do echo >> $archive; done
         mkdir glibc-only; cd glibc-only; name=bowline-$(uname -m)-unknown-linux
         cp -r ../../programs/$(uname -m)-unknown-linux-musl $name-gnu; tar -czf $name-gnu.tar.gz $name-gnu
         sha256sum $name-gnu.tar.gz > checksums.txt"
    );
    shell(&lab, &others).run().succeeds();
    serve(&lab.releases.server, "/bowline/download/".to_owned(), lab.folder().join("download"));

    let command = "render --controller-arg 'helm-controller:--note=two words' \\\n  --built\n";
    let job = parse(COMPONENT)[1].as_object().unwrap().values().next().unwrap()["script"].clone();
    let of_component =
        serde_json::from_value::<Vec<String>>(job).unwrap().concat().replace("$[[ inputs.command ]]", command);
    let of_action = parse(ACTION)[0]["runs"]["steps"][0]["run"].as_str().unwrap().to_owned();
    let run = |script: &str, version: &str| {
        let releases = format!("http://{}/bowline", lab.releases.address());
        let action = shell(&lab, script).env("GITHUB_ACTION_PATH", env!("CARGO_MANIFEST_DIR"));
        let action = action.env("RUNNER_TEMP", lab.folder()).env("GITHUB_PATH", "path").env("COMMAND", command);
        let action = action.env("RELEASES", &releases).env("VERSION", version);
        action.env("BOWLINE_DOWNLOADS", &releases).env("BOWLINE_VERSION", version).run()
    };
    for script in [&of_action, &of_component] {
        run(script, "damaged").fails(&["checksum"]);
        for version in [&format!("v{VERSION}"), "glibc-only"] {
            run(script, version).succeeds().mentions(&["- --note=two words"]);
        }
    }
    // Without a version, the action installs its own, at whatever commit it is used.
    run(&of_action, "").succeeds().mentions(&["- --note=two words"]);
}

#[test]
fn every_file_of_a_release_matches_the_checksums_that_name_it() {
    let (lab, keyring) = (Lab::start(), Keyring::generate("release@example.com", ""));
    keyring.add_signing_subkey();
    package(&lab).env("GNUPGHOME", keyring.home()).env("SIGNING_KEY", "release@example.com").run().succeeds();
    let check = format!(
        "cd release/assets; sha256sum --check checksums.txt *_SHA256SUMS; gpg --verify *_SHA256SUMS.sig
         test $(wc -l < checksums.txt) = $(($(ls | wc -l) - 1))
         tar -xzf bowline-x86_64-unknown-linux-musl.tar.gz; */flux-bowline --version | grep {VERSION}"
    );
    let checked = shell(&lab, &check).env("GNUPGHOME", keyring.home()).run().succeeds();
    checked.mentions(&["bowline-x86_64-pc-windows-msvc.zip: OK", "_darwin_arm64.zip: OK", "_manifest.json: OK"]);

    let read = |name: &str| fs::read_to_string(lab.folder().join("release/assets").join(name)).unwrap();
    let (formula, checksums) = (read("bowline.rb"), read("checksums.txt"));
    let archives = checksums.lines().filter_map(|line| line.split_once("  "));
    let archives: Vec<_> = archives.filter(|(_, name)| name.starts_with("bowline-") && name.ends_with(".gz")).collect();
    assert_eq!((archives.len(), formula.matches("url ").count()), (3, 3));
    for (checksum, name) in archives {
        assert!(formula.contains(&format!("{RELEASES}/download/v{VERSION}/{name}\"\n      sha256 \"{checksum}\"")));
    }
    package(&lab).run().fails(&["already holds a release"]);
}

#[test]
fn terraform_and_tofu_install_the_provider_from_the_mirror() {
    let lab = Lab::start();
    package(&lab).run().succeeds();
    let mirror = lab.secure_releases();
    serve(&mirror.server, "/mirror/".to_owned(), lab.folder().join("release/mirror"));
    let url = format!("https://{}/mirror/", mirror.address());
    lab.write("mirror.tfrc", format!("provider_installation {{\n network_mirror {{ url = {url:?} }}\n}}\n"));
    lab.write("main.tf", include_str!("../../examples/terraform/main.tf"));
    lab.write("kustomization.yaml", "");
    for program in ["terraform", "tofu"] {
        let script = format!("rm -rf .terraform*; {program} init -no-color; {program} providers schema -json");
        let init = shell(&lab, &script).env("TF_CLI_CONFIG_FILE", "mirror.tfrc").env("SSL_CERT_FILE", lab.ca_file());
        init.env("CHECKPOINT_DISABLE", "1").run().succeeds().mentions(&["verified checksum", "bowline_bootstrap"]);
    }
}

#[test]
fn the_image_has_each_linux_program_as_its_entrypoint() {
    let (lab, address) = (Lab::start(), format!("127.0.0.1:{}", unused_port()));
    lay_out_programs(&lab);
    let _registry = lab.program(tool("crane")).args(&format!("registry serve --address {address}")).spawn();
    wait_until("the registry", || TcpStream::connect(&address).is_ok());
    shell(&lab, &format!("\"$SOURCE/ci/release.sh\" image programs {address}/bowline")).run().succeeds();
    for (platform, target) in [("amd64", "x86_64"), ("arm64", "aarch64")] {
        let image = format!("--platform=linux/{platform} {address}/bowline:v{VERSION}");
        let config = shell(&lab, &format!("crane config {image}")).run().succeeds().json();
        assert_eq!(config["architecture"], platform);
        assert_eq!(config["config"]["Entrypoint"], json!(["/usr/local/bin/bowline"]));
        let unpacked = format!(
            "mkdir {platform}; cd {platform}; crane export {image} - | tar -x
             cmp usr/local/bin/bowline ../programs/{target}-unknown-linux-musl/bowline
             test -s etc/ssl/certs/ca-certificates.crt; usr/local/bin/bowline --version"
        );
        shell(&lab, &unpacked).run().succeeds().mentions(&[VERSION]);
    }
}
