//! One cluster of a run, and the first look at it.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::OnceCell;

use crate::cluster::{Cluster, ClusterState};
use crate::error::{Context, Error, Result};
use crate::plan::Session;
use crate::settings::{Only, Request};

/// The most of a fleet's time that one silent cluster may cost the others, as a share and in all.
const FLEET_PATIENCE: (u32, Duration) = (4, Duration::from_secs(20));

pub struct Member {
    /// Set in a fleet.
    pub name: Option<String>,
    pub request: Request,
    cluster: OnceCell<Result<Rc<Cluster>>>,
    state: OnceCell<Result<ClusterState>>,
}

impl Member {
    pub fn new(name: Option<String>, request: Request) -> Self {
        Self { name, request, cluster: OnceCell::new(), state: OnceCell::new() }
    }

    pub async fn cluster(&self, session: &Session<'_>) -> Result<Rc<Cluster>> {
        let connect = async || {
            let (flags, environment) = (self.request.options.kube.clone(), session.kube.clone());
            let task = tokio::task::spawn_blocking(move || Cluster::connect(&flags, &environment));
            let connected = async { task.await.context("cannot read the kubeconfig")?.map(Rc::new) };
            self.limit(session, "running the kubeconfig's exec plugin".to_owned(), connected).await
        };
        self.cluster.get_or_init(connect).await.clone()
    }

    /// The cluster as first seen; nothing with `--only=git`.
    pub async fn state(&self, session: &Session<'_>) -> Result<Option<&ClusterState>> {
        if self.request.options.run.only == Some(Only::Git) {
            return Ok(None);
        }
        let observe = async || {
            let cluster = self.cluster(session).await?;
            let observed = Box::pin(cluster.observe(self.request.options.components.namespace.as_ref()));
            self.limit(session, format!("reading {cluster}"), observed).await
        };
        self.state.get_or_init(observe).await.as_ref().map(Some).map_err(Clone::clone)
    }

    /// Makes the next [`Member::state`] look again.
    pub fn forget(&mut self) {
        self.state.take();
    }

    /// Bounds a step that the rest of a fleet waits for.
    pub async fn limit<T>(
        &self,
        session: &Session<'_>,
        what: String,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if self.name.is_none() {
            return session.deadline().limit(what, work).await;
        }
        let patience = (session.deadline().left() / FLEET_PATIENCE.0).min(FLEET_PATIENCE.1);
        session.deadline().capped(patience).race(work).await.unwrap_or_else(|| {
            Err(Error::new(format!("no answer in {} s while {what}", patience.as_secs()))
                .hint("check that the cluster is up; `--name` runs it alone, with the whole `--timeout`"))
        })
    }
}
