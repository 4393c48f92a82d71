//! Lists in pages, with the headers of both GitHub and GitLab.

use serde_json::Value;
use url::form_urlencoded;

use super::state::{Brand, State};
use crate::{Reply, Request};

pub fn page(state: &State, request: &Request, rows: impl IntoIterator<Item = Value>) -> Reply {
    let mut query = request.query();
    let number_of = |name: &str| query.get(name).and_then(|value| value.parse().ok()).filter(|number| *number > 0);
    let size: usize = number_of("per_page").unwrap_or(if state.brand == Brand::GitHub { 30 } else { 20 }).min(100);
    let number = number_of("page").unwrap_or(1);

    let mut rows = rows.into_iter().skip((number - 1) * size);
    let mut reply = Reply::json(200, rows.by_ref().take(size).collect());
    let next = rows.next().map(|_| (number + 1).to_string());
    if state.brand == Brand::GitLab {
        let next = next.clone().unwrap_or_default();
        reply = reply.header("x-page", number).header("x-per-page", size).header("x-next-page", next);
    }
    let Some(next) = next else { return reply };
    query.insert("page".to_owned(), next);
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    reply.header("link", format!(r#"<https://{}{}?{query}>; rel="next""#, request.header("host"), request.call.path()))
}

/// The segments of a route, each with its percent-encoding undone.
pub fn segments(route: &str) -> Vec<String> {
    let decode = |segment: &str| form_urlencoded::parse(segment.as_bytes()).map(|(text, _)| text).collect();
    route.split('/').map(decode).collect()
}
