//! The Kubernetes API as a service behind kube's client, so that the product's own requests and watches run unchanged.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::super::line::Line;
use super::super::{Call, Fate, World};
use super::flux;
use super::kube::{Kube, Refusal, Resource};
use crate::object::Object;
use crate::plan::{Action, Change, Place};

type Body = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>;

/// Counts as open until the client has let go of it.
struct Connection(Arc<Line>);

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.log().open_connections -= 1;
    }
}

pub fn connect(line: Arc<Line>, cluster: &str) -> kube::Client {
    let mut log = line.log();
    log.open_connections += 1;
    log.most_connections = log.most_connections.max(log.open_connections);
    drop(log);
    let (connection, cluster) = (Connection(line), cluster.to_owned());
    let service = tower::service_fn(move |request| {
        let Connection(line) = &connection;
        serve(line.clone(), cluster.clone(), request)
    });
    kube::Client::new(service, "default")
}

async fn serve(line: Arc<Line>, cluster: String, request: Request<kube::client::Body>) -> io::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
    let request = Parsed::new(&head, body, &line.world.state().clusters[&cluster]);
    let carried = flux::credentials_in(&Object::new(request.body.clone()));
    line.log().in_doubt.extend(carried.clone());
    let answer = match line.send(request.call(&cluster), |state| request.answer(state.kube(&cluster))).await {
        Ok(answer) => answer,
        Err(Fate::LoseReply) => return Err(io::ErrorKind::ConnectionReset.into()),
        Err(_) => Err((StatusCode::BAD_REQUEST, "the request was turned down".to_owned())),
    };
    if !matches!(answer, Err((StatusCode::CONFLICT, _))) {
        line.log().in_doubt.retain(|name| !carried.contains(name));
    }
    let (status, lines) = match answer {
        Ok(_) if request.is_watch() => (StatusCode::OK, watch(line.world.clone(), cluster, request)),
        Ok(body) => (StatusCode::OK, stream::iter([body]).boxed()),
        Err((status, message)) => {
            let body = json!({"kind": "Status", "status": "Failure", "message": message, "code": status.as_u16()});
            (status, stream::iter([body]).boxed())
        }
    };
    let frames = lines.map(|line| Ok(Frame::data(Bytes::from(format!("{line}\n")))));
    Ok(Response::builder().status(status).body(StreamBody::new(frames.boxed())).unwrap())
}

fn watch(world: World, cluster: String, request: Parsed) -> BoxStream<'static, Value> {
    let seen: usize = request.query["resourceVersion"].parse().unwrap();
    let next = async |(world, cluster, request, mut seen): (World, String, Parsed, usize)| loop {
        let changed = world.changed.clone().notified_owned();
        let event = world.state().clusters[&cluster].events.get(seen).cloned();
        let Some((kind, object)) = event else {
            changed.await;
            continue;
        };
        seen += 1;
        if request.selects(&object) {
            return Some((json!({"type": kind, "object": object.json}), (world, cluster, request, seen)));
        }
    };
    stream::unfold((world, cluster, request, seen), next).boxed()
}

struct Parsed {
    method: Method,
    path: String,
    query: BTreeMap<String, String>,
    is_apply: bool,
    body: Value,
    /// The kind, namespace and name in the path, if the server has that kind. The last two may be empty.
    target: Option<Object>,
}

impl Parsed {
    fn new(head: &http::request::Parts, body: Value, kube: &Kube) -> Self {
        let path = percent_decode_str(head.uri.path()).decode_utf8_lossy().into_owned();
        let target = kube.resources().iter().find_map(|resource| {
            let rest = path.strip_prefix(&root_of(&resource.api_version))?.strip_prefix('/')?;
            let (namespace, plural, name) = match rest.split('/').collect::<Vec<_>>()[..] {
                ["namespaces", namespace, plural] => (namespace, plural, ""),
                ["namespaces", namespace, plural, name, ..] => (namespace, plural, name),
                [plural, name, ..] => ("", plural, name),
                _ => ("", rest, ""),
            };
            (plural == resource.plural).then(|| Object::named(&resource.api_version, &resource.kind, namespace, name))
        });
        let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        let is_apply = head.headers.get("content-type").is_some_and(|kind| kind == "application/apply-patch+yaml");
        Self { method: head.method.clone(), path, query, is_apply, body, target }
    }

    fn is_watch(&self) -> bool {
        self.query.contains_key("watch")
    }

    fn call(&self, cluster: &str) -> Call {
        let Some(target) = &self.target else {
            return Call { text: format!("{cluster} get {}", self.path), writes: Vec::new() };
        };
        let only_asks =
            self.body.pointer("/metadata/annotations/reconcile.fluxcd.io~1requestedAt").is_some_and(|token| {
                self.body == json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}})
            });
        let (verb, action) = match self.method {
            Method::GET if self.is_watch() => ("watch", None),
            Method::GET => (if target.name().is_empty() { "list" } else { "get" }, None),
            _ if self.query.contains_key("dryRun") => ("try", None),
            Method::DELETE => ("delete", Some(Action::Delete)),
            Method::POST | Method::PUT => ("write", Some(Action::Update)),
            _ if self.is_apply => ("apply", Some(Action::Update)),
            _ => (if only_asks { "ask" } else { "patch" }, Some(Action::Update)),
        };
        let id = if self.method == Method::POST { Object::new(self.body.clone()).id() } else { target.id() };
        let write = action.map(|action| Change {
            cluster: Some(cluster.to_owned()),
            note: only_asks.then(|| Change::FETCH_NOW.to_owned()),
            ..Change::new(Place::Cluster, action, &id)
        });
        Call { text: format!("{cluster} {verb} {id}"), writes: Vec::from_iter(write) }
    }

    fn answer(&self, kube: &mut Kube) -> Result<Value, Refusal> {
        let not_found = || (StatusCode::NOT_FOUND, format!("{} not found", self.path));
        let Some(target) = &self.target else {
            return self.describe_server(kube, &kube.resources()).ok_or_else(not_found);
        };
        let (manager, sent) =
            (self.query.get("fieldManager").map_or("", String::as_str), Object::new(self.body.clone()));
        let object = match self.method {
            Method::GET if target.name().is_empty() => {
                let items: Vec<_> = kube.objects().filter(|object| self.selects(object)).map(|it| &it.json).collect();
                return Ok(json!({"metadata": {"resourceVersion": kube.events.len().to_string()}, "items": items}));
            }
            Method::GET => kube.get(&target.id()).cloned().ok_or_else(not_found),
            Method::POST => kube.create(manager, sent),
            Method::PUT => kube.replace(manager, sent),
            Method::DELETE => kube.delete(&target.id(), &self.body["preconditions"]),
            _ if self.is_apply => kube.apply(manager, &sent, self.query.contains_key("dryRun")),
            _ => kube.merge(Some(manager), &target.id(), &self.body),
        };
        object.map(Object::into_json)
    }

    /// Discovery, the version, and the user's rights, which are an administrator's.
    fn describe_server(&self, kube: &Kube, resources: &[Resource]) -> Option<Value> {
        let groups: BTreeMap<&str, Value> = resources
            .iter()
            .filter_map(|resource| {
                let (name, version) =
                    (resource.api_version.split_once('/')?.0, json!({"groupVersion": resource.api_version}));
                Some((name, json!({"name": name, "versions": [version], "preferredVersion": version})))
            })
            .collect();
        let served = resources.iter().filter(|resource| root_of(&resource.api_version) == self.path).map(|resource| {
            let verbs = ["create", "delete", "get", "list", "patch", "update", "watch"];
            json!({"name": resource.plural, "kind": resource.kind, "namespaced": resource.is_namespaced, "verbs": verbs})
        });
        match (&*self.path, served.collect::<Vec<_>>()) {
            ("/version", _) => Some(json!({"gitVersion": kube.version})),
            ("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", _) => Some(json!({"status": {"allowed": true}})),
            ("/apis", _) => Some(json!({"groups": Vec::from_iter(groups.values())})),
            (path, served) if served.is_empty() => groups.get(path.strip_prefix("/apis/")?).cloned(),
            (_, served) => Some(json!({"resources": served})),
        }
    }

    fn selects(&self, object: &Object) -> bool {
        let Some(target) = self.target.as_ref().filter(|target| target.kind() == object.kind()) else { return false };
        let terms = |name| self.query.get(name).into_iter().flat_map(|terms: &String| terms.split_terminator(','));
        let has_label = |term: &str| match term.split_once('=') {
            Some((key, value)) => object.label(key) == Some(value),
            None => object.label(term).is_some(),
        };
        let has_field = |term: &str| {
            term.split_once('=')
                .is_some_and(|(field, value)| object.text(&format!("/{}", field.replace('.', "/"))) == value)
        };
        ["", object.namespace()].contains(&target.namespace())
            && terms("labelSelector").all(has_label)
            && terms("fieldSelector").all(has_field)
    }
}

fn root_of(api_version: &str) -> String {
    format!("{}/{api_version}", if api_version.contains('/') { "/apis" } else { "/api" })
}
