//! The scripts of the GitHub Action and of the GitLab CI component, against a release that the lab serves.

use std::process::Command;

use lab::Reply;

use crate::objects::parse;
use crate::site::quick_lab;

const ACTION: &str = include_str!("../../action.yml");
const COMPONENT: &str = include_str!("../../templates/bowline/template.yml");

#[test]
fn both_install_a_release_only_if_its_checksum_matches_and_run_the_command() {
    let lab = quick_lab();
    let name = format!("bowline-{}-unknown-linux-gnu", std::env::consts::ARCH);
    // The archive holds a launcher, since packing the unoptimised program would take long.
    lab.script(&format!("{name}/bowline"), &format!("exec {} \"$@\"", env!("CARGO_BIN_EXE_bowline")));
    let archive = Command::new("tar").args(["-cz", &name]).current_dir(lab.folder()).output().unwrap().stdout;
    let checksums = format!("{}  {name}.tar.gz\n", hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&archive)));
    lab.releases.server.intercept(move |request, respond| {
        match request.call.path().strip_prefix("/bowline/download/") {
            Some(path) if path.ends_with("/checksums.txt") => Some(Reply::new(200, checksums.clone())),
            Some(path) if path.starts_with("v1.0.0/") => Some(Reply::new(200, archive.clone())),
            Some(_) => Some(Reply::new(200, archive[1..].to_vec())),
            None => Some(respond()),
        }
    });

    let command = "render --controller-arg 'helm-controller:--note=two words' --built";
    let job = parse(COMPONENT)[1].as_object().unwrap().values().next().unwrap()["script"].clone();
    let of_component =
        serde_json::from_value::<Vec<String>>(job).unwrap().concat().replace("$[[ inputs.command ]]", command);
    let of_action = parse(ACTION)[0]["runs"]["steps"][0]["run"].as_str().unwrap().to_owned();
    for script in [of_action, of_component] {
        let run = |version: &str| {
            let releases = format!("http://{}/bowline", lab.releases.address());
            let shell = lab
                .program("/bin/bash")
                .args("-e -o pipefail -c")
                .arg(&script)
                .env("PATH", "/usr/bin:/bin")
                .env("COMMAND", command);
            let shell = shell
                .env("GITHUB_ACTION_PATH", env!("CARGO_MANIFEST_DIR"))
                .env("RUNNER_TEMP", lab.folder())
                .env("GITHUB_PATH", "path");
            shell
                .env("RELEASES", &releases)
                .env("VERSION", version)
                .env("BOWLINE_DOWNLOADS", &releases)
                .env("BOWLINE_VERSION", version)
                .run()
        };
        run("v1.0.1").fails(&["checksum"]);
        run("v1.0.0").succeeds().mentions(&["- --note=two words"]);
    }
}
