//! A config file as the whole truth.

use lab::Lab;

use crate::objects::has_argument;
use crate::site::{COMPONENTS, MINIMAL, PENDING, Site};

#[test]
fn an_omitted_option_is_mentioned_and_with_exact_goes_back_to_its_default() {
    let site = Site::start(Lab::github);
    site.lab.releases.publish("v2.8.9", lab::without_schemas);
    site.bootstrap(&format!("{MINIMAL} --version=v2.8.9 --size=large --interval=2m --read-write-key")).run().succeeds();
    let settings = "name: prod\ncomponents: [source-controller, kustomize-controller]\nnetwork-policy: false\n\
                    patches:\n- kind: Deployment\n  metadata: {name: source-controller}\n  spec: {minReadySeconds: 7}\n";
    site.lab.write("prod.yaml", site.config() + settings);
    let run = |flags: &str| site.bowline(&format!("bootstrap --config=prod.yaml {flags}"));
    run("").run().succeeds().mentions(&["omits", "`size`", "`interval`"]);
    assert_eq!(site.cluster().deployment("source-controller")["spec"]["minReadySeconds"], 7);

    site.read_only(run("--exact --dry-run --exit-code")).exits(PENDING);
    run("--exact").run().succeeds();
    site.read_only(run("--exact --dry-run --exit-code")).succeeds();
    assert_eq!(site.cluster().source()["spec"]["interval"], "1m0s");
    assert!(!has_argument(&site.cluster().deployment("kustomize-controller"), "--concurrent=20"));
    assert!(site.repository().read(COMPONENTS).contains("v2.8.9"));
    site.assert_one_key(false);
}
