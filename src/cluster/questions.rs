//! Answers what a tree and its analyses ask about the cluster.

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;

use super::Cluster;
use super::client::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::flux::Kind;
use crate::manifests::sync::KUSTOMIZE_API;
use crate::object::Object;
use crate::tree::{Live, Question};

const ASKED_AT_ONCE: usize = 32;

impl Cluster {
    /// Answers the open questions, and tells whether there were any.
    ///
    /// What this user may not read stays unknown. So does an object whose API is down, since that is its app's trouble.
    pub async fn answer(&self, live: &mut Live) -> Result<bool> {
        let ask = async |question: Question| match self.look_up(&question).await {
            Err(error) if error.kind == ErrorKind::Auth || matches!(question, Question::Metadata(..)) => {
                Ok((question, None))
            }
            found => Ok::<_, Error>((question, Some(found?))),
        };
        let questions = stream::iter(live.take_questions());
        let answers: Vec<_> = questions.map(ask).buffer_unordered(ASKED_AT_ONCE).try_collect().await?;
        let were_any = !answers.is_empty();
        answers.into_iter().for_each(|(question, found)| live.answer(question, found));
        Ok(were_any)
    }

    async fn look_up(&self, question: &Question) -> Result<Vec<Object>> {
        match question {
            Question::Data(id) => {
                Ok(Vec::from_iter(self.get(&Object::named("v1", &id.kind, &id.namespace, &id.name)).await?))
            }
            Question::Metadata(id, api_version) => {
                let named = Object::named(api_version, &id.kind, &id.namespace, &id.name);
                let Some(path) = self.path_of(&named).await? else { return Ok(Vec::new()) };
                let found = self.find(Call::new(Method::GET, &path, None).metadata_only()).await?;
                Ok(Vec::from_iter(found.map(|found| found.with_type(api_version, &id.kind))))
            }
            Question::All { group, kind } if group == Kind::Kustomization.group() => {
                self.list(KUSTOMIZE_API, kind, "", "").await
            }
            Question::All { group, kind } => {
                // One kind of a group may be served at an older version than the others.
                for api_version in self.api_versions_of(group).await? {
                    let found = self.list(&api_version, kind, "", "").await?;
                    if !found.is_empty() {
                        return Ok(found);
                    }
                }
                Ok(Vec::new())
            }
        }
    }
}
