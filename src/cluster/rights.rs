//! Asks the cluster what its user may do, before anything is written.

use std::collections::BTreeSet;
use std::fmt;

use http::Method;
use serde_json::{Value, json};

use super::Cluster;
use super::client::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::object::Object;
use crate::text::text;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    verb: &'static str,
    group: String,
    resource: String,
    namespace: String,
}

impl Right {
    pub(super) fn everything() -> Self {
        Self { verb: "*", group: "*".to_owned(), resource: "*".to_owned(), namespace: String::new() }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.verb, format!("{}.{}", self.resource, self.group).trim_end_matches('.'))?;
        if self.namespace.is_empty() { Ok(()) } else { write!(formatter, " in {}", self.namespace) }
    }
}

impl Cluster {
    pub(super) async fn may(&self, right: &Right) -> Result<bool> {
        let Right { verb, group, resource, namespace } = right;
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace});
        let review =
            self.review("authorization", "SelfSubjectAccessReview", json!({"resourceAttributes": attributes})).await?;
        Ok(review.is_some_and(|review| review.at("/status/allowed") == true))
    }

    /// Fails with the user's name and every right that it lacks for these verbs on these objects.
    pub async fn check_rights(&self, needs: &[(&'static str, Object)]) -> Result<()> {
        let mut rights = BTreeSet::new();
        for (verb, object) in needs {
            if let Some(resource) = self.resource(object.api_version(), object.kind()).await? {
                let (group, namespace) = (object.group().to_owned(), object.namespace().to_owned());
                rights.insert(Right { verb, group, resource: resource.plural, namespace });
            }
        }
        let allowed = futures::future::try_join_all(rights.iter().map(|right| self.may(right))).await?;
        let lacking: Vec<_> = rights.iter().zip(allowed).filter(|(_, is_allowed)| !is_allowed).collect();
        if lacking.is_empty() {
            return Ok(());
        }
        let identity = self.review("authentication", "SelfSubjectReview", Value::Null).await.ok().flatten();
        let user = identity.as_ref().map_or("", |identity| identity.text("/status/userInfo/username"));
        Err(Error::new(format!("user `{user}` of kube context `{}` lacks rights that this run needs", self.context))
            .with_kind(ErrorKind::Auth)
            .details(lacking.iter().map(|(right, _)| format!("cannot {right}")))
            .hint(text!("use a {Context} with cluster-admin rights, or have these granted"; Context)))
    }

    async fn review(&self, group: &str, kind: &str, spec: Value) -> Result<Option<Object>> {
        let mut body = json!({"apiVersion": format!("{group}.k8s.io/v1"), "kind": kind});
        json_patch::merge(&mut body, &json!({"spec": spec}));
        let path = format!("/apis/{group}.k8s.io/v1/{}s", kind.to_ascii_lowercase());
        self.find(Call::new(Method::POST, &path, Some(&body))).await
    }
}
