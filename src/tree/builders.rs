//! Builds the recipes of a walk, several at once where the machine has the cores.

use std::thread;

use super::artifact::Artifact;
use super::recipe::Recipe;
use super::source::Content;
use super::{Inputs, Outcome};
use crate::error::Result;

/// Each thread keeps its own listings of the repository, and a fleet builds several trees at once.
const MAX_THREADS: usize = 4;

pub struct Builders<'a> {
    /// One for each thread.
    builders: Vec<Builder<'a>>,
    built_ahead: Vec<(Recipe, Outcome)>,
}

impl<'a> Builders<'a> {
    pub fn new(inputs: Inputs<'a>) -> Self {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let builders = (0..threads).map(|_| Builder { inputs, artifacts: Vec::new() }).collect();
        Self { builders, built_ahead: Vec::new() }
    }

    /// Builds what the walk is likely to ask for next. Equal recipes give equal results, so a wrong guess only costs time.
    pub fn build_ahead(&mut self, recipes: Vec<Recipe>) {
        if recipes.len() < 2 {
            return;
        }
        let shares = recipes.chunks(recipes.len().div_ceil(self.builders.len()));
        let outcomes: Vec<Outcome> = thread::scope(|scope| {
            let threads = Vec::from_iter(self.builders.iter_mut().zip(shares).map(|(builder, share)| {
                scope.spawn(move || Vec::from_iter(share.iter().map(|recipe| builder.build(recipe))))
            }));
            let results = threads.into_iter().map(|thread| thread.join());
            results.flat_map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        self.built_ahead = recipes.into_iter().zip(outcomes).collect();
    }

    pub fn build(&mut self, recipe: &Recipe) -> Outcome {
        match self.built_ahead.iter().position(|(built, _)| built == recipe) {
            Some(position) => self.built_ahead.remove(position).1,
            None => self.builders[0].build(recipe),
        }
    }
}

struct Builder<'a> {
    inputs: Inputs<'a>,
    artifacts: Vec<(Content, Artifact<'a>)>,
}

impl Builder<'_> {
    fn build(&mut self, recipe: &Recipe) -> Outcome {
        let inputs = self.inputs;
        self.artifact(&recipe.content).map_or_else(Outcome::Failed, |files| recipe.build(files, inputs))
    }

    fn artifact(&mut self, content: &Content) -> Result<&Artifact<'_>> {
        let position = self.artifacts.iter().position(|(known, _)| known == content).unwrap_or(self.artifacts.len());
        if position == self.artifacts.len() {
            self.artifacts.push((content.clone(), Artifact::new(self.inputs.files, content)?));
        }
        Ok(&self.artifacts[position].1)
    }
}
