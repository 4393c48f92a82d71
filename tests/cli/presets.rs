//! The options that ready Flux for production, alone and together, and the recipes of the manual.

use lab::{Cluster, FLUX_VERSION, Lab, real_controllers, tool, wait_until};
use serde_json::{Value, json};

use crate::objects::{SHOP, SHOP_FILE, container, find, has_argument, parse, pod};
use crate::site::{MINIMAL, OVERLAY, Site, bowline, quick_lab};

const ROLE: &str = "arn:aws:iam::111122223333:role/flux";

fn built(lab: &Lab, flags: &str) -> Vec<Value> {
    parse(&bowline(lab, "render --built").args(flags).run().succeeds().stdout)
}

#[test]
fn presets_combine_with_each_other_and_with_patches_as_in_kustomize() {
    let site = Site::start(Lab::github);
    site.lab.write("patch.yaml", "kind: Deployment\nmetadata: {name: helm-controller}\nspec: {minReadySeconds: 7}\n");
    let flags = format!(
        "--shards=a,b --openshift --size=large --multitenant --artifact-storage=10Gi:fast --patch=patch.yaml \
         --workload-identity=source-controller:aws:{ROLE} --workload-identity=helm-controller:azure:1111/2222 \
         --controller-proxy=socks5://proxy.example.com:1080 --controller-no-proxy=git.example.com"
    );
    let objects = built(&site.lab, &flags);
    let (source, helm) =
        (find(&objects, "Deployment", "source-controller-b"), find(&objects, "Deployment", "helm-controller-a"));
    assert!(has_argument(source, "--storage-adv-addr=source-controller-b.$(RUNTIME_NAMESPACE).svc.cluster.local."));
    assert_eq!(
        find(&objects, "Service", "source-controller-b")["spec"]["selector"],
        source["spec"]["selector"]["matchLabels"]
    );
    assert_eq!(
        pod(source)["volumes"][0],
        json!({"name": "data", "persistentVolumeClaim": {"claimName": "source-controller-b-artifacts"}})
    );
    assert_eq!(
        find(&objects, "PersistentVolumeClaim", "source-controller-b-artifacts")["spec"]["storageClassName"],
        "fast"
    );
    assert!(
        pod(source)["securityContext"].is_null()
            && container(source, "manager")["securityContext"]["seccompProfile"].is_null()
    );
    assert_eq!(
        find(&objects, "ServiceAccount", "source-controller")["metadata"]["annotations"],
        json!({"eks.amazonaws.com/role-arn": ROLE})
    );
    assert!(source["spec"]["template"].to_string().contains(ROLE), "a new identity would not restart the pod");
    let variables = container(source, "manager")["env"].to_string();
    assert!(
        [
            "ALL_PROXY",
            "HTTPS_PROXY",
            ".svc,",
            ",169.254.0.0/16,fd00:ec2::/32,",
            ",git.example.com",
            "RUNTIME_NAMESPACE"
        ]
        .iter()
        .all(|word| variables.contains(word)),
        "{variables}"
    );
    for argument in
        ["--concurrent=20", "--no-cross-namespace-refs=true", "--watch-label-selector=sharding.fluxcd.io/key=a"]
    {
        assert!(has_argument(helm, argument), "{argument}");
    }
    assert_eq!(
        (&helm["spec"]["minReadySeconds"], &helm["metadata"]["labels"]["azure.workload.identity/use"]),
        (&json!(7), &json!("true"))
    );
    assert!(has_argument(
        find(&objects, "Deployment", "helm-controller"),
        "--watch-label-selector=!sharding.fluxcd.io/key"
    ));

    site.prepare(&flags).run().succeeds();
    site.repository().files().iter().for_each(|path| drop(site.lab.write(path, site.repository().read(path))));
    let by_kustomize =
        parse(&site.lab.program(tool("kustomize")).args("build clusters/prod/flux-system").run().succeeds().stdout);
    assert_eq!(objects.iter().find(|object| !by_kustomize.contains(object)), None);

    site.read_only(site.prepare("")).succeeds();
    site.prepare("--exact").run().succeeds();
    assert_eq!(site.repository().files().len(), 3);
}

#[test]
fn a_shard_syncs_what_has_its_label_and_comes_off_again() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.seed(&[("apps/shop.yaml", SHOP_FILE.1)]);
    site.bootstrap(&format!("{MINIMAL} --shards=a")).run().succeeds();
    site.read_only(site.bootstrap("")).succeeds();
    assert_eq!(
        cluster.names(Cluster::DEPLOYMENTS),
        ["kustomize-controller", "kustomize-controller-a", "source-controller", "source-controller-a"]
    );
    if real_controllers().is_some() {
        for mut object in [cluster.source(), cluster.kustomization()] {
            object["metadata"] =
                json!({"name": "shop", "namespace": "flux-system", "labels": {"sharding.fluxcd.io/key": "a"}});
            if object["kind"] == "Kustomization" {
                (object["spec"]["path"], object["spec"]["sourceRef"]["name"]) = (json!("./apps"), json!("shop"));
            }
            object["status"].take();
            cluster.apply(object);
        }
        wait_until("the shard to apply", || cluster.get(SHOP).is_some());
        let source =
            cluster.get(&Cluster::SOURCE.replace("gitrepositories/flux-system", "gitrepositories/shop")).unwrap();
        assert!(source["status"]["artifact"]["url"].to_string().contains("//source-controller-a."));
    }
    site.bootstrap("--shards=").run().succeeds();
    assert_eq!(cluster.names(Cluster::DEPLOYMENTS), ["kustomize-controller", "source-controller"]);
}

#[test]
fn a_malformed_value_is_refused_with_a_good_one() {
    let lab = quick_lab();
    for (flag, example) in [
        ("--workload-identity=source-controller:aws:flux", "arn:aws:iam::"),
        ("--workload-identity=nobody:gcp:a@b.com", "source-controller"),
        ("--controller-proxy=http://me:hunter2@proxy", "http://proxy.example.com"),
        ("--controller-no-proxy=$(HOME)", "git.example.com"),
        ("--shards=Not_A_Label", "shard1"),
        ("--artifact-storage=10", "10Gi"),
    ] {
        bowline(&lab, "render --built")
            .args(flag)
            .run()
            .rejects(&[flag.split('=').next().unwrap(), example])
            .never_shows("hunter2");
    }
}

#[test]
fn every_recipe_of_the_manual_runs() {
    let site = Site::start(Lab::gitlab);
    site.lab.write("manifests.tar.gz", site.lab.releases.archive(FLUX_VERSION));
    let blocks = include_str!("../../docs/production.md").split("```sh\n").skip(1);
    let recipes: Vec<String> = blocks.map(|block| block.split("```").next().unwrap().replace("\\\n", " ")).collect();
    assert_eq!(recipes.len(), 4);
    for (number, recipe) in recipes.iter().enumerate() {
        let flags = recipe.split_once("--name=prod").unwrap().1;
        site.prepare(&format!("--name=site-{number} {flags}")).run().succeeds();
    }
    assert_eq!(site.repository().commit_count(), 4);
}

#[test]
fn the_sharding_overlay_of_fluxs_manual_needs_no_kustomize() {
    let site = Site::start(Lab::github);
    let delete =
        |kind: &str| json!({"target": {"kind": kind}, "patch": "{kind: all, metadata: {name: all}, $patch: delete}"});
    let others =
        "Namespace|CustomResourceDefinition|ClusterRole|ClusterRoleBinding|ServiceAccount|NetworkPolicy|ResourceQuota";
    let shard = json!({"resources": ["../gotk-components.yaml"], "nameSuffix": "-shard1", "patches": [delete(others)]});
    let overlay = "resources: [gotk-components.yaml, gotk-sync.yaml, shard1]\n";
    site.seed(&[(OVERLAY, overlay), ("clusters/prod/flux-system/shard1/kustomization.yaml", &shard.to_string())]);
    site.bootstrap(&format!("{MINIMAL} --dry-run --verbose"))
        .run()
        .succeeds()
        .mentions(&["Deployment/flux-system/source-controller-shard1"]);
}
