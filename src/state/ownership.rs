//! Who owns the fields of Flux's objects.
//!
//! Server-side apply removes a field only when its last owner drops it. So everything that Git describes has to
//! belong to kustomize-controller alone, or an undone choice would stay in the cluster.

use serde_json::{Value, json};

use super::readiness;
use crate::credentials::secret::AGE_SECRET;
use crate::object::Object;

/// Flux reconciles the readers of a Secret with this label as soon as it changes. The user's own Secrets get it.
pub const WATCH_LABEL: &str = "reconcile.fluxcd.io/watch";
pub const MANAGER: &str = "kustomize-controller";
/// The manager of fields that Git does not hold, such as a request to reconcile.
pub const OWN_MANAGER: &str = "bowline";
const NAME_LABEL: &str = "kustomize.toolkit.fluxcd.io/name";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The manifest with the labels that the controller adds, so that its first apply changes nothing.
pub fn as_applied_by(kustomization: &str, namespace: &str, manifest: &Object) -> Object {
    let mut object = manifest.clone();
    let labels = json!({NAME_LABEL: kustomization, "kustomize.toolkit.fluxcd.io/namespace": namespace});
    json_patch::merge(&mut object.json, &json!({"metadata": {"labels": labels}}));
    object
}

/// Just enough to address a live object, and to tell it from a later one of the same name.
///
/// A Secret is also told from a later version of itself, which may hold a new credential.
pub fn as_observed(live: &Object) -> Object {
    let mut observed = live.reference();
    observed.json["metadata"]["uid"] = json!(live.uid());
    if live.kind() == "Secret" {
        observed.json["metadata"]["resourceVersion"] = json!(live.resource_version());
    }
    observed
}

/// Whether an object comes from Git or from another object, and so would be made again.
pub fn is_made_by_a_controller(live: &Object) -> bool {
    [NAME_LABEL, "helm.toolkit.fluxcd.io/name"].iter().any(|label| live.label(label).is_some())
        || live.owner_kind().is_some()
        // helm-controller makes these, and marks them in no way.
        || live.kind() == "HelmChart"
}

/// Whether an object in Flux's namespace is there only because of the namespace, or of one of Flux's `parts`.
pub fn goes_with_namespace(live: &Object, parts: &[Object]) -> bool {
    let (name, managers) = (live.name(), live.managed_fields());
    let is_named_after = |kind: &str, name: &str| parts.iter().any(|part| part.kind() == kind && part.name() == name);
    let is_routine = match live.kind() {
        "Event" => true,
        "ServiceAccount" => ["default", "builder", "deployer"].contains(&name),
        "RoleBinding" => name.starts_with("system:"),
        "ConfigMap" => ["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"].contains(&name),
        "Lease" => name.ends_with("-leader-election"),
        "Endpoints" => is_named_after("Service", name),
        "Pod" => live.label("app").is_some_and(|app| is_named_after("Deployment", app)),
        // The cluster may hold the only copy of an age key, or of a value that the user gave.
        "Secret" => {
            name != AGE_SECRET
                && live.label(WATCH_LABEL).is_none()
                && !managers.is_empty()
                && managers.iter().all(|entry| entry["manager"] == OWN_MANAGER)
        }
        _ => false,
    };
    is_routine
        || live.leaving_since().is_some()
        || live.label("app.kubernetes.io/part-of") == Some("flux")
        || live.owner_kind().is_some()
}

/// The tool other than flux and Bowline that installed this object, if any.
pub fn installer(live: &Object) -> Option<&str> {
    let name = live.label(MANAGED_BY)?;
    let is_known_tool = name.eq_ignore_ascii_case("helm") || name == "flux-operator";
    // On an object that Flux syncs, any other value is a label from the user's overlay.
    (is_known_tool || (name != "flux" && live.label(NAME_LABEL).is_none())).then_some(name)
}

/// Whether the user told the controller to leave this existing object alone.
///
/// Flux never updates an object that it ignores, so the manifest's annotations count as well as the live object's.
pub fn is_exempt(manifest: &Object, live: &Object) -> bool {
    is_ignored(manifest) || is_ignored(live) || is_only_created(manifest)
}

/// Whether the controller creates this object, and never updates it.
pub fn is_only_created(manifest: &Object) -> bool {
    policy(manifest, "ssa") == "ifnotpresent"
}

/// Whether the controller neither creates nor updates an object with these marks.
pub fn is_ignored(object: &Object) -> bool {
    policy(object, "reconcile") == "disabled" || policy(object, "ssa") == "ignore"
}

/// `controller` is the version of kustomize-controller. If it is unknown, the object is taken to be pruned.
pub fn is_kept_from_pruning(live: &Object, controller: Option<&semver::Version>) -> bool {
    let spares_ignored = controller.is_some_and(|version| *version >= semver::Version::new(1, 8, 5));
    policy(live, "prune") == "disabled"
        || policy(live, "reconcile") == "disabled"
        || (spares_ignored && policy(live, "ssa") == "ignore")
}

fn policy(object: &Object, name: &str) -> String {
    let key = format!("kustomize.toolkit.fluxcd.io/{name}");
    object.annotation(&key).or(object.label(&key)).unwrap_or_default().to_ascii_lowercase()
}

/// The patch that gives kustomize-controller what earlier installers own, if they own anything.
///
/// Edits by kubectl are left to the controller, which undoes them itself, unless they have brought it down.
pub fn handover(live: &Object) -> Option<Value> {
    let is_down = live.kind() == "Deployment" && !readiness::is_available(live);
    let is_earlier = |entry: &Value| {
        let manager = entry["manager"].as_str().unwrap_or_default();
        // The flux CLI also annotates and suspends by update; those fields were never in Git.
        let is_installer =
            (manager == "flux" && entry["operation"] == "Apply") || matches!(manager, "helm" | "flux-operator");
        entry["subresource"].is_null() && (is_installer || (is_down && manager.starts_with("kubectl")))
    };
    let is_ours =
        |entry: &Value| entry["manager"] == MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null();
    let entries = live.managed_fields();
    // A CRD's schema is replaced whole, whoever else owns it.
    let has_earlier = !live.is_crd() && entries.iter().any(is_earlier);
    if !has_earlier && installer(live).is_none() {
        return None;
    }
    let mut metadata = json!({"resourceVersion": live.resource_version()});
    if installer(live).is_some() {
        metadata["labels"] = json!({MANAGED_BY: null});
    }
    if has_earlier {
        let (merged, mut kept): (Vec<Value>, Vec<Value>) =
            entries.iter().cloned().partition(|entry| is_earlier(entry) || is_ours(entry));
        let mut fields = json!({});
        merged.iter().for_each(|entry| json_patch::merge(&mut fields, &entry["fieldsV1"]));
        kept.push(json!({
            "manager": MANAGER, "operation": "Apply", "apiVersion": live.api_version(),
            "fieldsType": "FieldsV1", "fieldsV1": fields,
        }));
        metadata["managedFields"] = kept.into();
    }
    Some(json!({"metadata": metadata}))
}

/// Whether some owner's fields are on record under another API version than the object was read in.
pub fn has_old_owners(live: &Object) -> bool {
    live.managed_fields().iter().any(|entry| entry["apiVersion"] != live.api_version())
}

/// The patch that records every owner's fields under the API version that the object was read in. Once a CRD drops a
/// version, server-side apply fails on each object whose owners still name it.
pub fn restated(live: &Object) -> Value {
    let mut entries = live.managed_fields().to_vec();
    entries.iter_mut().for_each(|entry| entry["apiVersion"] = json!(live.api_version()));
    json!({"metadata": {"resourceVersion": live.resource_version(), "managedFields": entries}})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(available: u32, managers: &[(&str, &str, &str)]) -> Object {
        let entry = |(manager, operation, field): &(&str, &str, &str)| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": {*field: {}}}});
        let entries: Value = managers.iter().map(entry).collect();
        Object::new(
            json!({"kind": "Deployment", "metadata": {"managedFields": entries}, "status": {"availableReplicas": available}}),
        )
    }

    #[test]
    fn what_flux_alone_owned_goes_to_the_controller() {
        let live =
            deployment(1, &[("flux", "Apply", "f:a"), (MANAGER, "Apply", "f:b"), ("autoscaler", "Update", "f:c")]);
        let entries = handover(&live).unwrap()["metadata"]["managedFields"].take();
        assert_eq!(
            (entries[0]["manager"].as_str(), entries[1]["manager"].as_str()),
            (Some("autoscaler"), Some(MANAGER))
        );
        assert_eq!(entries[1]["fieldsV1"], json!({"f:spec": {"f:a": {}, "f:b": {}}}));
    }

    #[test]
    fn each_mark_is_read_from_where_the_controller_reads_it() {
        let marked =
            |value: &str| Object::new(json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/ssa": value}}}));
        let (plain, ignored, once) = (marked("Merge"), marked("Ignore"), marked("IfNotPresent"));
        assert!(is_exempt(&ignored, &plain) && is_exempt(&plain, &ignored) && is_exempt(&once, &plain));
        assert!(!is_exempt(&plain, &once));
        let disabled = json!({"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}});
        assert!(is_exempt(&plain, &Object::new(disabled)));
        let is_kept_by = |patch| is_kept_from_pruning(&ignored, Some(&semver::Version::new(1, 8, patch)));
        assert!(is_kept_by(5) && !is_kept_by(4));
    }

    #[test]
    fn edits_by_kubectl_are_taken_only_from_a_controller_that_is_down() {
        let managers = [(MANAGER, "Apply", "f:a"), ("kubectl-patch", "Update", "f:b")];
        assert!(handover(&deployment(1, &managers)).is_none());
        assert!(handover(&deployment(0, &managers)).is_some());
    }
}
