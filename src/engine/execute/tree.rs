//! Carries out the steps that concern everything below the root Kustomization.

use secrecy::ExposeSecret;

use super::steps::Executor;
use crate::engine::Event;
use crate::error::{Error, Result};
use crate::flux::{FluxObject, View};
use crate::health::{End, Health, Waited, Workload};
use crate::object::Object;
use crate::plan::TreeStep;
use crate::report::TextStyle;
use crate::state::has_tree_below;

/// As much of the tree as a terminal can redraw in place.
const LINES_OF_TREE: usize = 20;
/// A shorter one is more likely a word of the message than a secret.
const SHORTEST_HIDDEN_WORD: usize = 4;

impl Executor<'_> {
    pub(super) async fn tree_step(&self, step: &TreeStep) -> Result<()> {
        let (client, dialogue) = (self.client().await?, &self.session.dialogue);
        let frontend = &dialogue.frontend;
        let name = self.name;
        let show = |health: &Health| {
            let (summary, drawing) = (health.tally().to_string(), health.tree(TextStyle::default(), LINES_OF_TREE));
            frontend.show(name, Event::Tree { summary: &summary, drawing: &drawing });
        };
        match step {
            TreeStep::Count { root } => {
                if client.get(root).await?.is_some_and(|root| has_tree_below(&FluxObject::of(&root))) {
                    let health = Health::below(&client.flux_objects().await, &root.id());
                    self.journal.entries().tally = health.known_tally();
                }
                Ok(())
            }
            TreeStep::AwaitAll { root, changed_inputs, files } => {
                let waited = client.await_all(&root.id(), changed_inputs.clone(), &self.deadline, &show).await?;
                waited
                    .health
                    .suspended()
                    .for_each(|id| dialogue.warn(name, format!("{id} is suspended, and was not waited for")));
                self.journal.entries().tally = waited.health.known_tally();
                waited.error(files).map_or(Ok(()), |error| Err(self.without_secrets(error)))
            }
            TreeStep::NoteUnchecked { root, objects } => client.mark_broken(root, objects).await,
            TreeStep::AwaitNoRegression { root, before, is_repeat, is_noted, files } => {
                let waited = client.await_no_regression(&root.id(), before.clone(), &self.deadline, &show).await?;
                if *is_repeat || *is_noted || waited.end != End::Ready {
                    client.mark_broken(root, waited.health.not_ready()).await?;
                }
                waited.error(files).map_or(Ok(()), |error| Err(self.as_regression(error, root, &waited)))
            }
            TreeStep::InstallChart(chart) => {
                let install = async {
                    let kubeconfig =
                        self.session.servers.kubeconfig(&self.cluster.requested.request.options.kube).await?;
                    self.session.programs.install_chart(chart, kubeconfig).await?;
                    client.move_helm_record(&chart.release).await
                };
                client.limit(&self.deadline, format!("installing {} with helm", chart.release.id()), install).await
            }
            TreeStep::TearDown(teardown) => {
                let show = |stage: &[Workload]| {
                    let others = if stage.len() > 1 { format!(" and {} more", stage.len() - 1) } else { String::new() };
                    frontend.show(name, Event::Pending(&format!("{}{others}", stage[0].id)));
                };
                for id in client.tear_down(teardown, &self.deadline, &show).await? {
                    dialogue.warn(name, format!("{id} stays: it, or something in it, was made again after the plan"));
                }
                Ok(())
            }
        }
    }

    /// Flux quotes a value that the API server has refused, even one that it substituted from a Secret.
    fn without_secrets(&self, mut error: Error) -> Error {
        let secrets = self.cluster.requested.request.inputs.secrets.iter();
        let values: Vec<_> = secrets.map(|(_, value)| String::from_utf8_lossy(value.expose_secret())).collect();
        let mut words: Vec<&str> = values.iter().flat_map(|value| value.split_whitespace()).collect();
        // One value may be a part of another.
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        for word in words.into_iter().filter(|word| word.len() >= SHORTEST_HIDDEN_WORD) {
            error.details.iter_mut().for_each(|detail| *detail = detail.replace(word, "***"));
        }
        error
    }

    fn as_regression(&self, error: Error, root: &Object, waited: &Waited) -> Error {
        let broken: Vec<_> = waited.health.not_ready().collect();
        let subject = match broken[..] {
            [only] => format!("{only} was"),
            _ => format!("{} objects were", broken.len()),
        };
        let message = match waited.end {
            End::TimedOut => format!("{subject} ready before this change, and did not become so again in time"),
            _ => format!("{subject} ready before this change, and not after it"),
        };
        let undo = match self.pushed {
            Some(commit) => format!("to undo the change, run `git revert {commit:.12}` and push"),
            None => format!("to undo the change, revert the last commit to Flux's folder that {} applied", root.id()),
        };
        self.without_secrets(error)
            .reworded(message)
            .hint(undo)
            .hint("until it is ready, suspended or deleted, every run stops here")
    }
}
