//! Controllers other than Flux's: the form in which they are committed, and the patches for their Deployments.

use serde_json::{Value, json};

use super::patches::Patch;
use super::{objects_in, refuse_plain_secret};
use crate::error::Result;
use crate::object::Object;
use crate::values::{GoDuration, LabelKey};
use crate::yaml;

pub const CRDS: &str = "crds.yaml";
pub const MANIFESTS: &str = "manifests.yaml";
const SYNC_PERIOD: &str = "--sync-period";
const IMAGES_WITH_SYNC_PERIOD: [&str; 1] = ["actions-runner-controller"];

/// A source as it is committed. CRDs are nearly all of the bytes, and lie apart so that later runs can skip them.
#[derive(Debug, Default)]
pub struct AddedManifests {
    pub crds: String,
    pub manifests: String,
}

/// The name of the Flux Kustomization that syncs an added controller.
pub fn kustomization_name(controller: &str) -> String {
    format!("bowline-{controller}")
}

impl AddedManifests {
    /// Parses a document at a time, so that memory follows the largest object and not the file.
    pub fn add_text(&mut self, text: &str, origin: &str) -> Result<()> {
        yaml::check_size(text, origin)?;
        for document in yaml::split(text) {
            // Only the whole file gives the line of a mistake.
            let objects =
                objects_in(document, origin).map_err(|error| objects_in(text, origin).err().unwrap_or(error))?;
            objects.iter().try_for_each(|object| self.add(object, origin))?;
        }
        Ok(())
    }

    pub fn add(&mut self, object: &Object, origin: &str) -> Result<()> {
        refuse_plain_secret(object, origin)?;
        *if object.is_crd() { &mut self.crds } else { &mut self.manifests } += &yaml::emit_all([&object.json]);
        Ok(())
    }
}

/// A patch that gives a Deployment the tolerations of `--toleration-keys` which it lacks.
pub fn tolerating(deployment: &Object, keys: &[LabelKey]) -> Option<Patch> {
    const PATH: &str = "/spec/template/spec/tolerations";
    let wanted = keys.iter().map(|key| json!({"key": **key, "operator": "Exists"}));
    let missing = wanted.filter(|toleration| !deployment.list(PATH).contains(toleration));
    let mut operations: Vec<Value> =
        missing.map(|value| json!({"op": "add", "path": format!("{PATH}/-"), "value": value})).collect();
    if deployment.kind() != "Deployment" || operations.is_empty() {
        return None;
    }
    if !deployment.at(PATH).is_array() {
        operations.insert(0, json!({"op": "add", "path": PATH, "value": []}));
    }
    Some(Patch::new(target_of(deployment), &operations.into()))
}

fn target_of(deployment: &Object) -> Value {
    let mut target = json!({"kind": "Deployment", "name": deployment.name()});
    if !deployment.namespace().is_empty() {
        target["namespace"] = json!(deployment.namespace());
    }
    target
}

/// One container of an added controller's Deployment.
pub struct Container<'a> {
    deployment: &'a Object,
    index: usize,
    spec: &'a Value,
}

impl<'a> Container<'a> {
    pub fn all(objects: &'a [Object]) -> impl Iterator<Item = Self> {
        objects.iter().filter(|object| object.kind() == "Deployment").flat_map(|deployment| {
            let containers = deployment.list("/spec/template/spec/containers").iter().enumerate();
            containers.map(move |(index, spec)| Self { deployment, index, spec })
        })
    }

    pub fn name(&self) -> &str {
        self.spec["name"].as_str().unwrap_or_default()
    }

    /// The pod's controller, as opposed to a sidecar: by its image, its name, or for want of those its place.
    pub fn is_main(&self) -> bool {
        let siblings = || Self::all(std::slice::from_ref(self.deployment));
        let default =
            &self.deployment.at("/spec/template/metadata/annotations")["kubectl.kubernetes.io/default-container"];
        let main = siblings()
            .find(|sibling| default == sibling.name() || sibling.name() == "manager")
            .or_else(|| siblings().find(Self::has_known_image))
            .or_else(|| siblings().find(|sibling| sibling.sync_period_place().is_some() && !sibling.is_proxy()))
            .or_else(|| siblings().find(|sibling| !sibling.is_proxy()));
        main.map_or(0, |main| main.index) == self.index
    }

    pub fn takes_sync_period(&self) -> bool {
        // The same image also runs a webhook and a metrics server, which exit on the flag.
        let runs_manager = self.spec["command"][0].as_str().is_none_or(|command| command.ends_with("manager"));
        self.is_main() && (self.sync_period_place().is_some() || (self.has_known_image() && runs_manager))
    }

    fn is_proxy(&self) -> bool {
        [self.name(), self.spec["image"].as_str().unwrap_or_default()]
            .iter()
            .any(|text| text.contains("proxy") || text.contains("sidecar"))
    }

    fn has_known_image(&self) -> bool {
        let name = self.spec["image"].as_str().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        name.split([':', '@']).next().is_some_and(|name| IMAGES_WITH_SYNC_PERIOD.contains(&name))
    }

    /// The list and position of the flag that wins, if the container passes it.
    fn sync_period_place(&self) -> Option<(&'static str, usize)> {
        let is_flag = |word: &Value| word.as_str().is_some_and(|word| word.split('=').next() == Some(SYNC_PERIOD));
        ["args", "command"]
            .into_iter()
            .find_map(|list| Some((list, self.spec[list].as_array()?.iter().rposition(is_flag)?)))
    }

    /// A patch that sets the sync period, if one is given, and appends arguments.
    pub fn patch(&self, sync_period: Option<GoDuration>, mut appended: Vec<String>) -> Option<Patch> {
        let path = |rest: &str| format!("/spec/template/spec/containers/{}/{rest}", self.index);
        let mut operations = Vec::new();
        match (sync_period, self.sync_period_place()) {
            (Some(period), Some((list, at))) => {
                // The value is the next word when the flag stands alone.
                let is_alone = self.spec[list][at] == SYNC_PERIOD;
                let value = if is_alone { period.to_string() } else { format!("{SYNC_PERIOD}={period}") };
                operations
                    .push(json!({"op": "test", "path": path(&format!("{list}/{at}")), "value": self.spec[list][at]}));
                let place = path(&format!("{list}/{}", at + usize::from(is_alone)));
                operations.push(json!({"op": "replace", "path": place, "value": value}));
            }
            (Some(period), None) => appended.insert(0, format!("{SYNC_PERIOD}={period}")),
            (None, _) => {}
        }
        if !appended.is_empty() && !self.spec["args"].is_array() {
            operations.push(json!({"op": "add", "path": path("args"), "value": []}));
        }
        operations
            .extend(appended.iter().map(|argument| json!({"op": "add", "path": path("args/-"), "value": argument})));
        // If someone reorders the containers, the build fails instead of reaching the wrong one.
        operations.first()?;
        operations.insert(0, json!({"op": "test", "path": path("name"), "value": self.name()}));
        Some(Patch::new(target_of(self.deployment), &operations.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The containers after a sync period of 5 minutes has reached those that take it.
    fn patched(containers: Value) -> Value {
        let mut deployment = json!({"kind": "Deployment", "spec": {"template": {"spec": {"containers": containers}}}});
        let objects = [Object::new(deployment.clone())];
        for container in Container::all(&objects).filter(Container::takes_sync_period) {
            let patch = container.patch(Some(GoDuration::minutes(5)), Vec::new()).unwrap();
            json_patch::patch(&mut deployment, &yaml::from_str::<json_patch::Patch>(&patch.patch, "patch").unwrap())
                .unwrap();
        }
        deployment["spec"]["template"]["spec"]["containers"].take()
    }

    #[test]
    fn a_flag_that_is_already_passed_is_replaced_in_either_form() {
        let after = |args: Value| patched(json!([{"name": "a", "args": args}]))[0]["args"].clone();
        assert_eq!(after(json!(["--sync-period=1h", "-v"])), json!(["--sync-period=5m0s", "-v"]));
        assert_eq!(after(json!(["--sync-period", "1h"])), json!(["--sync-period", "5m0s"]));
        assert_eq!(after(json!(["--sync-period-jitter=1h"])), json!(["--sync-period-jitter=1h"]));
    }

    #[test]
    fn a_sidecar_is_never_reached() {
        let sidecar = json!({"name": "proxy", "args": ["--sync-period=1h"]});
        let after =
            patched(json!([sidecar, {"name": "c", "image": "example.com:5000/actions-runner-controller@sha256:0"}]));
        assert_eq!((&after[0], &after[1]["args"]), (&sidecar, &json!(["--sync-period=5m0s"])));
    }

    #[test]
    fn a_plain_secret_is_refused_even_inside_a_list() {
        let list = "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}]}";
        assert!(AddedManifests::default().add_text(list, "x").unwrap_err().message.contains("Secret/s"));
    }
}
