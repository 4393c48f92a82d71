//! What a Kubernetes API server stores, and what its writes do. `api` puts HTTP in front of it.

use std::collections::BTreeMap;

use http::StatusCode;
use serde_json::{Value, json};

use crate::object::{Object, ObjectId};

/// API version, kind, plural, and whether it lives in a namespace.
const BUILT_IN: [(&str, &str, &str, bool); 16] = [
    ("v1", "Namespace", "namespaces", false),
    ("v1", "ConfigMap", "configmaps", true),
    ("v1", "Event", "events", true),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
    ("v1", "Pod", "pods", true),
    ("v1", "ResourceQuota", "resourcequotas", true),
    ("v1", "Secret", "secrets", true),
    ("v1", "Service", "services", true),
    ("v1", "ServiceAccount", "serviceaccounts", true),
    ("apps/v1", "Deployment", "deployments", true),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false),
    ("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", true),
    ("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", false),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", false),
    ("rbac.authorization.k8s.io/v1", "Role", "roles", true),
    ("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", true),
];

/// The status and the message of a request that the server turns down.
pub type Refusal = (StatusCode, String);

#[derive(Clone)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
}

#[derive(Clone)]
pub struct Kube {
    name: String,
    pub version: &'static str,
    objects: BTreeMap<ObjectId, Object>,
    /// What each manager last applied to each object. A list belongs to one manager as a whole.
    applied: BTreeMap<(ObjectId, String), Object>,
    /// Every change with its type. The resource version is the length of this list.
    pub events: Vec<(&'static str, Object)>,
    /// What the controllers last acted on, for each object.
    pub reconciled: BTreeMap<ObjectId, String>,
}

impl Kube {
    pub fn new(name: &str) -> Self {
        let (objects, applied, reconciled) = Default::default();
        let mut kube =
            Self { name: name.to_owned(), version: "v1.35.0", objects, applied, events: Vec::new(), reconciled };
        for namespace in ["kube-system", "default"] {
            kube.create("kube-apiserver", Object::named("v1", "Namespace", "", namespace)).unwrap();
        }
        kube
    }

    /// The UID of `kube-system`.
    pub fn uid(&self) -> String {
        self.events[0].1.text("/metadata/uid").to_owned()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.objects.get(id)
    }

    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Object> {
        self.objects
            .iter()
            .find(|(id, _)| id.kind == kind && id.namespace == namespace && id.name == name)
            .map(|it| it.1)
    }

    pub fn resources(&self) -> Vec<Resource> {
        let resource = |(api_version, kind, plural, is_namespaced): (&str, &str, &str, bool)| Resource {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            plural: plural.to_owned(),
            is_namespaced,
        };
        let mut resources = Vec::from(BUILT_IN.map(resource));
        for (_, crd) in self.objects.iter().filter(|(id, _)| id.kind == "CustomResourceDefinition") {
            let api_version = format!("{}/{}", crd.text("/spec/group"), crd.text("/spec/versions/0/name"));
            resources.push(resource((
                &api_version,
                crd.text("/spec/names/kind"),
                crd.text("/spec/names/plural"),
                true,
            )));
        }
        resources
    }

    pub fn create(&mut self, manager: &str, object: Object) -> Result<Object, Refusal> {
        if self.objects.contains_key(&object.id()) {
            return Err((StatusCode::CONFLICT, format!("{} already exists", object.id())));
        }
        self.write(Some((manager, "Update")), object, false)
    }

    pub fn replace(&mut self, manager: &str, mut object: Object) -> Result<Object, Refusal> {
        let live = self.existing(&object.id())?;
        object.json["metadata"]["managedFields"] = live.at("/metadata/managedFields").clone();
        self.write(Some((manager, "Update")), object, false)
    }

    /// A JSON merge patch. A controller's own, such as a new status, has no manager.
    pub fn merge(&mut self, manager: Option<&str>, id: &ObjectId, patch: &Value) -> Result<Object, Refusal> {
        let mut object = self.existing(id)?.clone();
        json_patch::merge(&mut object.json, patch);
        self.write(manager.map(|manager| (manager, "Update")), object, false)
    }

    /// A forced server-side apply: fields that the manager applied before, and now leaves out, are removed.
    pub fn apply(&mut self, manager: &str, manifest: &Object, is_dry_run: bool) -> Result<Object, Refusal> {
        let (key, manifest) = ((manifest.id(), manager.to_owned()), Object::new(manifest.whole().into_owned()));
        let mut object = self.objects.get(&key.0).cloned().unwrap_or(Object::new(json!({})));
        if let Some(earlier) = self.applied.get(&key) {
            remove_dropped(&mut object.json, &earlier.json, &manifest.json);
        }
        json_patch::merge(&mut object.json, &manifest.json);
        let result = self.write(Some((manager, "Apply")), object, is_dry_run)?;
        if !is_dry_run {
            self.applied.insert(key, manifest);
        }
        Ok(result)
    }

    /// Marks the object, and what it contains or defines. Each goes once nothing holds it.
    pub fn delete(&mut self, id: &ObjectId, preconditions: &Value) -> Result<Object, Refusal> {
        let live = self.existing(id)?.clone();
        check_preconditions(&live, preconditions)?;
        let dependents: Vec<ObjectId> = self.dependents(&live).collect();
        for id in dependents.iter().chain([id]) {
            let mut object = self.objects[id].clone();
            if object.at("/metadata/deletionTimestamp").is_null() {
                object.json["metadata"]["deletionTimestamp"] = jiff::Timestamp::now().to_string().into();
                self.store("MODIFIED", object);
            }
        }
        self.collect_garbage();
        Ok(live)
    }

    /// Drops objects as a restore from a partial backup would, with no finalizer and no controller having a say.
    pub fn lose(&mut self, mut is_lost: impl FnMut(&ObjectId) -> bool) {
        self.objects.retain(|id, _| !is_lost(id));
        self.applied.retain(|(id, _), _| self.objects.contains_key(id));
    }

    fn dependents(&self, owner: &Object) -> impl Iterator<Item = ObjectId> {
        let is_inside = |object: &&Object| match owner.kind() {
            "Namespace" => object.namespace() == owner.name(),
            _ => owner.is_crd() && owner.defines(object),
        };
        self.objects.values().filter(is_inside).map(Object::id)
    }

    fn collect_garbage(&mut self) {
        loop {
            let is_free = |object: &&Object| {
                object.json["metadata"]["deletionTimestamp"].is_string()
                    && object.list("/metadata/finalizers").is_empty()
                    && self.dependents(object).next().is_none()
            };
            let Some(gone) = self.objects.values().find(is_free).cloned() else { return };
            let id = gone.id();
            self.store("DELETED", gone);
            self.objects.remove(&id);
            self.applied.retain(|(applied, _), _| *applied != id);
        }
    }

    fn existing(&self, id: &ObjectId) -> Result<&Object, Refusal> {
        self.objects.get(id).ok_or_else(|| (StatusCode::NOT_FOUND, format!("{id} not found")))
    }

    fn write(&mut self, by: Option<(&str, &str)>, mut object: Object, is_dry_run: bool) -> Result<Object, Refusal> {
        let live = self.objects.get(&object.id());
        let server_fields = match live {
            Some(live) => {
                check_preconditions(live, &object.json["metadata"])?;
                let generation = live.json["metadata"]["generation"].as_u64().unwrap();
                let generation = generation + u64::from(live.json["spec"] != object.json["spec"]);
                json!({"uid": live.at("/metadata/uid"), "generation": generation})
            }
            None => {
                self.admit(&object)?;
                json!({"uid": format!("uid-of-{}-{}", self.name, self.events.len()), "generation": 1})
            }
        };
        json_patch::merge(&mut object.json["metadata"], &server_fields);
        if live == Some(&object) {
            return Ok(object);
        }
        if let Some((manager, operation)) = by {
            let entry = json!({"manager": manager, "operation": operation, "apiVersion": object.api_version()});
            let mut entries = object.list("/metadata/managedFields").to_vec();
            entries.retain(|known| *known != entry);
            object.json["metadata"]["managedFields"] = entries.into_iter().chain([entry]).collect();
        }
        if !is_dry_run {
            object = self.store(if live.is_some() { "MODIFIED" } else { "ADDED" }, object);
            self.collect_garbage();
        }
        Ok(object)
    }

    /// A new object needs its kind and its namespace.
    fn admit(&self, object: &Object) -> Result<(), Refusal> {
        if self.resources().iter().all(|resource| resource.kind != object.kind()) {
            return Err((StatusCode::NOT_FOUND, format!("no matches for kind {}", object.kind())));
        }
        if object.namespace().is_empty() {
            return Ok(());
        }
        let namespace = self.existing(&Object::named("v1", "Namespace", "", object.namespace()).id())?;
        if namespace.at("/metadata/deletionTimestamp").is_string() {
            return Err((StatusCode::FORBIDDEN, format!("{} is being terminated", namespace.id())));
        }
        Ok(())
    }

    fn store(&mut self, event: &'static str, mut object: Object) -> Object {
        object.json["metadata"]["resourceVersion"] = (self.events.len() + 1).to_string().into();
        self.events.push((event, object.clone()));
        self.objects.insert(object.id(), object.clone());
        object
    }
}

fn check_preconditions(live: &Object, wanted: &Value) -> Result<(), Refusal> {
    for (field, name) in [("uid", "UID"), ("resourceVersion", "ResourceVersion")] {
        if wanted[field].is_string() && wanted[field] != live.json["metadata"][field] {
            return Err((StatusCode::CONFLICT, format!("Precondition failed: {name} of {}", live.id())));
        }
    }
    Ok(())
}

fn remove_dropped(live: &mut Value, earlier: &Value, now: &Value) {
    let (Some(live), Some(earlier)) = (live.as_object_mut(), earlier.as_object()) else { return };
    for (name, value) in earlier {
        let Some(field) = live.get_mut(name) else { continue };
        remove_dropped(field, value, &now[name]);
        // A map stays for the sake of other managers' fields in it.
        if now.get(name).is_none() && field.as_object().is_none_or(serde_json::Map::is_empty) {
            live.remove(name);
        }
    }
}
