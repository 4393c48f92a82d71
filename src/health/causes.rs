//! A root cause, and its words: Flux's own message, where to look in Git, and what waits behind it.

use std::collections::BTreeMap;

use super::State;
use super::graph::Graph;
use super::phrases::{file_in_checkout, is_about_decryption, is_path_missing, mentions};
use crate::error::{Error, ErrorKind};
use crate::flux::{FluxObject, Kind, Readiness};
use crate::object::ObjectId;
use crate::text::{Text, text};

/// A message may list hundreds of objects, or quote a whole manifest.
const LONGEST_MESSAGE: usize = 600;

/// The file in Git of each object, as far as the caller knows.
pub type FilesInGit = BTreeMap<ObjectId, std::sync::Arc<str>>;

#[derive(Debug, Clone, PartialEq)]
pub struct RootCause {
    pub id: ObjectId,
    pub state: State,
    /// Flux's own words, on one line.
    pub message: String,
    /// How many other objects are not ready because of this one.
    pub waiting: usize,
    /// The folder that it applies or, if it applies none, the one that it is in.
    folder: Option<String>,
    remedy: Text,
}

impl RootCause {
    pub(super) fn of(graph: &Graph<'_>, at: usize, waiting: usize) -> Self {
        let vertex = &graph.vertices[at];
        let message = message_of(vertex.object, vertex.state);
        let is_folder_wrong = is_path_missing(&message) || vertex.is_in_a_circle;
        let mut appliers = graph.line_of(at).skip(usize::from(is_folder_wrong)).map(|at| graph.vertices[at].object);
        let folder = appliers.find(|object| object.kind == Kind::Kustomization).map(|object| object.spec.path.clone());
        let remedy = match vertex.is_in_a_circle {
            true => format!("{} waits for something that waits for it; change its `dependsOn`", vertex.id).into(),
            false => remedy_for(vertex.object, vertex.state, &message),
        };
        Self { id: vertex.id.clone(), state: vertex.state, message, waiting, folder, remedy }
    }

    /// A suspended object is a root cause only if others wait for it, and they would do so for ever.
    pub fn is_failure(&self) -> bool {
        self.state.is_failed() || self.state == State::Suspended
    }

    /// The file that the message names, by its path or by its object, or, failing that, the file that defines the cause itself.
    pub fn file<'a>(&'a self, files: &'a FilesInGit) -> Option<&'a str> {
        let words: Vec<&str> =
            self.message.split([' ', '[', ']', ',', '\'']).map(|word| word.trim_end_matches(':')).collect();
        let is_named = |id: &ObjectId| self.message.contains(&id.name) && words.contains(&&*id.to_string());
        let named = files.iter().find(|(id, _)| is_named(id)).map(|(_, file)| file);
        let is_about_a_file = self.message.starts_with("kustomize build failed");
        let own = files.get(&self.id).filter(|_| !is_about_a_file);
        named.map(|file| &**file).or(file_in_checkout(&self.message)).or(own.map(|file| &**file))
    }

    /// One line, such as `Kustomization/flux-system/infra: MESSAGE (in infra/a.yaml; 2 objects wait behind it)`.
    pub fn line(&self, files: &FilesInGit) -> String {
        let folder = self.folder.as_deref().map(|folder| if folder.is_empty() { "./" } else { folder });
        let place = self.file(files).or(folder).map(|place| format!("in {place}"));
        let waiting = match self.waiting {
            0 => None,
            1 => Some("1 object waits behind it".to_owned()),
            count => Some(format!("{count} objects wait behind it")),
        };
        let facts: Vec<String> = place.into_iter().chain(waiting).collect();
        let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join("; ")) };
        format!("{}: {}{facts}", self.id, self.message)
    }

    pub fn remedy(&self) -> Text {
        self.remedy.clone()
    }

    pub fn error(&self, files: &FilesInGit) -> Error {
        Error::new(self.line(files)).with_kind(ErrorKind::NotReady).hint(self.remedy())
    }
}

fn message_of(object: &FluxObject, state: State) -> String {
    let conditions = &object.status.conditions;
    let step = object.current_step().or(conditions.with_status("Ready", "Unknown")).map(|step| &*step.message);
    let failed_release = conditions.with_status("Released", "False").map(|released| &*released.message);
    let message = match (object.readiness(), step) {
        _ if state == State::Suspended => "it is suspended".to_owned(),
        // After a rollback, the condition `Ready` tells only of that, and not of the failure before it.
        (Readiness::Failed { reason: "RollbackSucceeded" | "UninstallSucceeded", message }, _) => {
            failed_release.unwrap_or(message).to_owned()
        }
        (Readiness::Failed { message, .. }, _) => message.to_owned(),
        (_, Some(step)) => match object.earlier_failure().or(failed_release) {
            Some(failure) => format!("{step}; the last attempt ended with: {failure}"),
            None => step.to_owned(),
        },
        (Readiness::Ready, None) => "it has not taken up its source's newest revision".to_owned(),
        (Readiness::Pending, None) => "its controller has not reconciled it yet".to_owned(),
    };
    // helm-controller appends Helm's log.
    let words = message.split("Last Helm logs").next().unwrap_or_default().split_whitespace();
    // It is cut between words, since half of a secret value would escape its mask.
    let mut text = String::new();
    for word in words {
        if text.len() + word.len() > LONGEST_MESSAGE {
            return text + "...";
        }
        text += &format!("{word} ");
    }
    text.trim_end().to_owned()
}

fn remedy_for(object: &FluxObject, state: State, message: &str) -> Text {
    let (kind, name, namespace) = (object.kind, &object.metadata.name, &object.metadata.namespace);
    let events = format!("`flux events --for {}/{name} -n {namespace}`", kind.name());
    match state {
        State::Suspended => {
            format!("find out why, then run `flux resume {} {name} -n {namespace}`", kind.command()).into()
        }
        _ if !state.is_failed() => format!("follow it with {events}").into(),
        _ if is_path_missing(message) => {
            format!("add the folder `{}` in Git, or correct the path", object.spec.path).into()
        }
        _ if is_about_decryption(message) => decryption_remedy(object),
        _ if message.contains("substitute from 'ConfigMap/cluster-vars'")
            || mentions(message, &["variable not set"]) =>
        {
            text!("set the variables with {Var} or {VarFile}"; Var, VarFile)
        }
        _ if mentions(message, &["secret"]) && mentions(message, &["not found"]) => {
            text!("make that Secret, as {SecretEnv} and {SecretFile} do"; SecretEnv, SecretFile)
        }
        _ if message.contains("system:serviceaccount:") && mentions(message, &["forbidden"]) => {
            format!("give {} a `serviceAccountName` whose account has that right", object.id()).into()
        }
        _ if mentions(message, &["no matches for kind"]) => {
            "install that CRD with another Kustomization, and name that one in `dependsOn`".into()
        }
        _ if kind.is_source() => format!("check the source's address and login; {events} has its history").into(),
        _ if kind == Kind::HelmRelease && object.is_stalled() => format!(
            "fix it in Git; if the cause lay elsewhere, run `flux reconcile helmrelease {name} -n {namespace} --reset`"
        )
        .into(),
        _ if mentions(message, &["health check", "healthcheck"]) || kind == Kind::HelmRelease => {
            format!("look at its workloads, and at {events}").into()
        }
        _ => "fix it in Git; Flux tries again by itself".into(),
    }
}

/// The key is either not in use, or is not one that the file was encrypted for.
pub fn decryption_remedy(kustomization: &FluxObject) -> Text {
    match kustomization.spec.decryption {
        Some(_) => text!(
            "the cluster has no key that fits; add the recipient of its key to the file with `sops updatekeys`, or give {SopsAgeKeyFile} a key that the file lists";
            SopsAgeKeyFile
        ),
        None => text!(
            "pass the age key to {SopsAgeKeyFile}; a Kustomization below the root also needs `decryption: {{provider: sops}}`";
            SopsAgeKeyFile
        ),
    }
}
