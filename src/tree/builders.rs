//! Builds the recipes of a walk, several at once where the machine has the cores.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::artifact::Artifact;
use super::recipe::Recipe;
use super::source::Content;
use super::{Inputs, Outcome};
use crate::error::Result;

/// Each thread keeps its own listings of the repository, and a fleet builds several trees at once.
const MAX_THREADS: usize = 4;

pub struct Builders<'a> {
    /// One for each thread. The first is the caller's.
    builders: Vec<Builder<'a>>,
    built_ahead: Vec<(Recipe, Outcome)>,
}

impl<'a> Builders<'a> {
    pub fn new(inputs: Inputs<'a>) -> Self {
        Self { builders: vec![Builder::new(inputs)], built_ahead: Vec::new() }
    }

    /// Builds what the walk is likely to ask for next. Equal recipes give equal results, so a wrong guess only costs time.
    pub fn build_ahead(&mut self, recipes: Vec<Recipe>) {
        if recipes.len() < 2 {
            return;
        }
        if let [Builder { inputs, .. }] = self.builders[..] {
            let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
            self.builders.resize_with(threads, || Builder::new(inputs));
        }
        // Each thread takes the next recipe when it is free, since one folder may be far larger than the rest.
        let next = AtomicUsize::new(0);
        let work = |builder: &mut Builder<'_>| {
            let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            Vec::from_iter(positions.map_while(|position| Some((position, builder.build(recipes.get(position)?)))))
        };
        let (own, others) = self.builders.split_at_mut(1);
        let outcomes = thread::scope(|scope| {
            let threads = Vec::from_iter(others.iter_mut().map(|builder| scope.spawn(|| work(builder))));
            let mut outcomes = BTreeMap::from_iter(work(&mut own[0]));
            for thread in threads {
                outcomes.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            outcomes
        });
        self.built_ahead = recipes.into_iter().zip(outcomes.into_values()).collect();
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

impl<'a> Builder<'a> {
    fn new(inputs: Inputs<'a>) -> Self {
        Self { inputs, artifacts: Vec::new() }
    }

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
