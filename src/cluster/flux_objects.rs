//! Lists all of Flux's sources, Kustomizations and HelmReleases, and follows them with one watch for each kind.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use futures::stream::{BoxStream, SelectAll};
use futures::{FutureExt, StreamExt, TryFutureExt, stream};
use http::header::USER_AGENT;
use kube::core::WatchEvent;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout_at};

use super::Cluster;
use super::resources::{Resource, escape};
use super::watch::refused_watch;
use crate::error::{Context, Result};
use crate::flux::{FluxObject, FluxObjects, Kind};

/// As in kubectl. A page is held whole while it is parsed.
const PAGE_SIZE: usize = 500;
/// A watch may stay silent although objects change, so silence leads to new lists: first after this time, and then
/// ever more rarely.
const SILENCE: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(120));
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
struct Page {
    metadata: PageMetadata,
    items: Vec<FluxObject>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    #[serde(rename = "continue")]
    next: String,
}

/// All objects of one kind.
struct Listing {
    objects: Vec<FluxObject>,
    /// The URL of a watch that goes on from this list.
    watch: String,
}

/// Nothing stands for the end of a watch.
type Events<'a> = BoxStream<'a, Option<kube::Result<WatchEvent<FluxObject>>>>;

/// A copy of the cluster's Flux objects that follows their changes.
pub(super) struct Mirror<'a> {
    cluster: &'a Cluster,
    pub objects: FluxObjects,
    /// Whether the copy comes from lists alone. Watches of different kinds may be behind one another.
    pub is_fresh: bool,
    events: SelectAll<Events<'a>>,
    patience: Duration,
    last_news: Instant,
}

impl Cluster {
    /// The requests grow with the number of kinds, and by one for each 500 objects.
    pub async fn flux_objects(&self) -> FluxObjects {
        self.list_flux_kinds().await.0
    }

    /// Also returns the URLs of the watches that go on from the lists.
    async fn list_flux_kinds(&self) -> (FluxObjects, Vec<String>) {
        let list_group = async |group: &str| {
            let versions = &self.api_versions_of(group).await;
            let kinds = Kind::ALL.into_iter().filter(|kind| kind.group() == group);
            join_all(kinds.map(|kind| async move {
                (kind, async { self.list_kind(kind, versions.as_ref().map_err(Clone::clone)?).await }.await)
            }))
            .await
        };
        let groups = BTreeSet::from(Kind::ALL.map(Kind::group));
        let (mut all, mut watches) = (FluxObjects::default(), Vec::new());
        for (kind, listing) in join_all(groups.into_iter().map(list_group)).await.into_iter().flatten() {
            match listing {
                Ok(Some(Listing { objects, watch })) => {
                    all.objects.extend(objects.into_iter().map(|object| (object.id(), object)));
                    watches.push(watch);
                }
                Ok(None) => {}
                Err(error) => drop(all.unread.insert(kind, error.within(format!("cannot list {}", kind.plural())))),
            }
        }
        (all, watches)
    }

    /// The versions in which the cluster serves a group, such as `helm.toolkit.fluxcd.io/v2`, newest first.
    pub(super) async fn api_versions_of(&self, group: &str) -> Result<Vec<String>> {
        let found = self.get_path(&format!("/apis/{}", escape(group))).await?;
        let versions = found.iter().flat_map(|group| group.list("/versions"));
        Ok(versions.filter_map(|version| Some(version["groupVersion"].as_str()?.to_owned())).collect())
    }

    /// Nothing if the cluster does not serve the kind. One kind of a group may be at an older version than the others.
    async fn list_kind(&self, kind: Kind, api_versions: &[String]) -> Result<Option<Listing>> {
        'versions: for api_version in api_versions {
            let (path, mut objects) = (format!("/apis/{api_version}/{}", kind.plural()), Vec::new());
            let mut next = String::new();
            loop {
                let Some(page) = self.page(&format!("{path}?limit={PAGE_SIZE}&continue={}", escape(&next))).await?
                else {
                    continue 'versions;
                };
                objects.extend(page.items);
                next = page.metadata.next;
                if next.is_empty() {
                    let (kind, plural) = (kind.name().to_owned(), kind.plural().to_owned());
                    self.learn_resource(Resource {
                        api_version: api_version.clone(),
                        kind,
                        plural,
                        is_namespaced: true,
                    });
                    let watch =
                        format!("{path}?watch=true&resourceVersion={}", escape(&page.metadata.resource_version));
                    return Ok(Some(Listing { objects, watch }));
                }
            }
        }
        Ok(None)
    }

    /// Parses straight into the compact form, since a page as a JSON tree would take tens of megabytes.
    async fn page(&self, path: &str) -> Result<Option<Page>> {
        match self.client.request(get(path)?).await {
            Ok(page) => Ok(Some(page)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            // The ordinary way tries again, and words a failure.
            Err(_) => match self.get_path(path).await? {
                Some(page) => Page::deserialize(&page.json).map(Some).context("cannot read the list"),
                None => Ok(None),
            },
        }
    }

    pub(super) async fn mirror(&self) -> Result<Mirror<'_>> {
        let (objects, events, last_news) = (FluxObjects::default(), SelectAll::new(), Instant::now());
        let mut mirror = Mirror { cluster: self, objects, is_fresh: false, events, patience: SILENCE.0, last_news };
        mirror.list_again().await?;
        Ok(mirror)
    }
}

fn get(path: &str) -> Result<http::Request<Vec<u8>>> {
    let request = http::Request::get(path).header(USER_AGENT, concat!("bowline/", env!("CARGO_PKG_VERSION")));
    request.body(Vec::new()).context("cannot address the objects")
}

impl Mirror<'_> {
    /// Fails if a kind cannot be read. The watches open only once someone waits for a change.
    pub async fn list_again(&mut self) -> Result<()> {
        self.events.clear();
        let (mut objects, watches) = self.cluster.list_flux_kinds().await;
        objects.unread.pop_first().map_or(Ok(()), |(_, error)| Err(error))?;
        (self.objects, self.is_fresh, self.last_news) = (objects, true, Instant::now());
        for path in watches {
            let opening = self.cluster.client.request_events(get(&path)?).map_ok(StreamExt::boxed);
            let events = opening.try_flatten_stream();
            self.events.push(events.map(Some).chain(stream::iter([None])).boxed());
        }
        Ok(())
    }

    /// Returns once the copy has changed, or at `wake_at`.
    pub async fn follow(&mut self, wake_at: Option<Instant>) -> Result<()> {
        let too_silent_at = self.last_news + self.patience;
        let until = wake_at.map_or(too_silent_at, |wake_at| wake_at.min(too_silent_at));
        let mut next = match timeout_at(until, self.events.next()).await {
            Ok(event) => Some(event),
            Err(_) if until < too_silent_at => return Ok(()),
            Err(_) => {
                self.patience = SILENCE.1.min(self.patience * 2);
                return self.list_again().await;
            }
        };
        // Changes come in bursts, which are worth only one look.
        while let Some(event) = next {
            match event.flatten() {
                Some(Ok(WatchEvent::Added(object) | WatchEvent::Modified(object))) => {
                    self.objects.objects.insert(object.id(), object);
                }
                Some(Ok(WatchEvent::Deleted(object))) => drop(self.objects.objects.remove(&object.id())),
                Some(Ok(WatchEvent::Bookmark(_))) => {}
                other => {
                    other
                        .and_then(Result::err)
                        .and_then(|error| refused_watch(self.cluster, &error))
                        .map_or(Ok(()), Err)?;
                    sleep(PAUSE).await;
                    return self.list_again().await;
                }
            }
            (self.is_fresh, self.last_news) = (false, Instant::now());
            next = self.events.next().now_or_never();
        }
        Ok(())
    }
}
