//! Goes from the root Kustomization down to the leaves.
//!
//! A Kustomization may take its source or its variables from one that comes later, or from itself. So the walk is
//! repeated with what the last one found, until nothing changes. Only what changed is built again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::json;

use super::builders::Builders;
use super::recipe::{Recipe, folder_of};
use super::source::Known;
use super::{Applied, Inputs, Node, Outcome, Reach, Root, Tree};
use crate::error::{Error, Result};
use crate::flux::{ArtifactGenerator, Kind, Kustomization, View};
use crate::object::{Object, ObjectId};

const MAX_WALKS: usize = 8;
/// With variables in their names, a few files can define Kustomizations without end.
const MAX_DEPTH: usize = 32;
const MAX_KUSTOMIZATIONS: usize = 10_000;
/// How many Kustomizations are built at once. If one of them supplies the variables of the others, those are built twice.
const LOOK_AHEAD: usize = 32;

pub fn settle(mut tree: Tree, inputs: Inputs<'_>, reach: Reach) -> Result<Tree> {
    let root = tree.nodes.first().map_or_else(|| inputs.root.definition(), |root| root.definition.clone());
    let mut walker =
        Walker { inputs, reach, root, in_tree: BTreeMap::new(), builders: Builders::new(inputs), has_news: false };
    tree.objects().for_each(|applied| walker.learn(applied));
    for count in 0..MAX_WALKS {
        // An earlier walk may have asked the cluster for something that then turned up in the tree.
        inputs.live.take_questions();
        walker.has_news = false;
        // A root that patches its own definition anew each time must not keep the rest from being built.
        tree.nodes = walker.walk(&tree.nodes, count < MAX_WALKS / 2)?;
        if !walker.has_news {
            break;
        }
    }
    tree.objects.clear();
    for (position, node) in tree.nodes.iter().enumerate().filter(|(_, node)| !node.is_remote()) {
        for applied in node.objects() {
            tree.objects.entry(applied.object.id()).or_insert_with(|| (position, applied.clone()));
        }
    }
    Ok(tree)
}

impl Root {
    fn definition(&self) -> Applied {
        let object = match self {
            Self::Kustomization(object) => object.clone(),
            Self::Path { path, namespace } => Object::new(json!({
                "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
                "metadata": {"name": namespace, "namespace": namespace},
                "spec": {"path": path.in_flux_form(), "prune": true, "sourceRef": {"kind": "GitRepository", "name": namespace}},
            })),
        };
        Applied { object, file: Arc::default(), is_exact: true, holds_secret: false, has_unknown_hash: false }
    }
}

struct Walker<'a> {
    inputs: Inputs<'a>,
    reach: Reach,
    root: Applied,
    /// The sources, ConfigMaps and Secrets that any walk has found.
    in_tree: BTreeMap<ObjectId, Applied>,
    builders: Builders<'a>,
    /// Whether this walk built something or found a new root, so that the next one may come out differently.
    has_news: bool,
}

impl Walker<'_> {
    fn walk(&mut self, earlier: &[Node], may_change_root: bool) -> Result<Vec<Node>> {
        let mut own_sources = vec![Kustomization::of(&self.root.object).source()];
        if matches!(self.inputs.root, Root::Path { .. }) && self.root.file.is_empty() {
            own_sources.push(Kind::OciRepository.id(&own_sources[0].namespace, &own_sources[0].name));
        }
        let earlier_by_id = BTreeMap::from_iter(earlier.iter().rev().map(|node| (node.id(), node)));
        let (mut nodes, mut positions) = (Vec::<Node>::new(), BTreeMap::new());
        let mut pending = VecDeque::from([(None, self.root.clone())]);
        let mut looked_ahead = 0;
        while let Some((parent, definition)) = pending.pop_front() {
            self.inputs.kustomize.check_time()?;
            if looked_ahead == 0 {
                looked_ahead = LOOK_AHEAD.min(pending.len() + 1);
                let next = std::iter::once(&definition).chain(pending.iter().map(|(_, next)| next)).take(looked_ahead);
                let unbuilt = next.filter(|next| !positions.contains_key(&next.object.id()));
                let recipes = unbuilt.filter_map(|next| self.new_recipe(next, &earlier_by_id, &own_sources)).collect();
                self.builders.build_ahead(recipes);
            }
            looked_ahead -= 1;
            let id = definition.object.id();
            let ancestors = Vec::from_iter(std::iter::successors(parent, |above: &usize| nodes[*above].parent));
            let mut node = Node::unbuilt(definition, parent);
            match positions.get(&id) {
                // It is usual for the root to apply itself, and harmless for any other.
                Some(first) if Some(*first) == parent => continue,
                Some(first) if ancestors.contains(first) => node.outcome = Arc::new(cycle(&nodes, &ancestors, *first)),
                Some(first) if nodes[*first].definition.object.spec() == node.definition.object.spec() => {
                    continue;
                }
                Some(first) => {
                    let (one, other) = (&nodes[*first].definition.file, &node.definition.file);
                    let reason = format!("it is defined differently by `{one}` and by `{other}`; the first was built");
                    node.outcome = Arc::new(Outcome::Unchecked(reason));
                }
                None if ancestors.len() > MAX_DEPTH || nodes.len() > MAX_KUSTOMIZATIONS => {
                    let limit = format!("the limit is {MAX_KUSTOMIZATIONS} Kustomizations, {MAX_DEPTH} levels deep");
                    node.outcome =
                        Arc::new(Outcome::Failed(Error::new(limit).hint("look for one that defines itself anew")));
                    pending.clear();
                }
                None => {
                    let before = if parent.is_none() { earlier.first() } else { earlier_by_id.get(&id).copied() };
                    self.build(&mut node, before, &own_sources);
                    positions.insert(id, nodes.len());
                }
            }
            if parent.is_none() && may_change_root && self.adopt_root_from(&node) {
                return Ok(std::iter::once(node).chain(earlier.iter().skip(1).cloned()).collect());
            }
            if self.reach == Reach::Everything && !node.is_remote() {
                pending.extend(children(&node).map(|child| (Some(nodes.len()), child.clone())));
            }
            nodes.push(node);
        }
        self.inputs.kustomize.check_time()?;
        Ok(nodes)
    }

    fn build(&mut self, node: &mut Node, before: Option<&Node>, own_sources: &[ObjectId]) {
        if let Outcome::Failed(_) = *node.outcome {
            return;
        }
        let known = Known { in_tree: &self.in_tree, live: self.inputs.live, own_sources };
        let recipe = match Recipe::of(&node.definition, &node.kustomization, &known) {
            Ok(recipe) => recipe,
            Err(outcome) => return node.outcome = Arc::new(outcome),
        };
        if let Some(before) = before.filter(|before| before.recipe.as_deref() == Some(&recipe)) {
            (node.outcome, node.recipe) = (before.outcome.clone(), before.recipe.clone());
            return;
        }
        let outcome = self.builders.build(&recipe);
        (node.outcome, node.recipe) = (Arc::new(outcome), Some(Arc::new(recipe)));
        self.has_news = true;
        if !node.is_remote() {
            node.objects().iter().for_each(|applied| self.learn(applied));
        }
    }

    /// The recipe of a Kustomization by what is known so far, unless the last walk has built the same.
    fn new_recipe(
        &self,
        definition: &Applied,
        earlier: &BTreeMap<ObjectId, &Node>,
        own_sources: &[ObjectId],
    ) -> Option<Recipe> {
        let known = Known { in_tree: &self.in_tree, live: self.inputs.live, own_sources };
        let recipe = Recipe::of(definition, &Kustomization::read(&definition.object).ok()?, &known).ok()?;
        let before = earlier.get(&definition.object.id()).and_then(|node| node.recipe.as_deref());
        (before != Some(&recipe)).then_some(recipe)
    }

    fn learn(&mut self, applied: &Applied) {
        let object = &applied.object;
        if matches!(object.kind(), "ConfigMap" | "Secret" | "GitRepository" | "OCIRepository")
            || object.group() == ArtifactGenerator::GROUP
        {
            self.in_tree.insert(object.id(), applied.clone());
        }
    }

    /// Takes the root's definition from its own objects, and tells whether that calls for a fresh start.
    fn adopt_root_from(&mut self, root: &Node) -> bool {
        let folder = folder_of(&root.definition.object).ok();
        let source_of = |child: &Applied| Kustomization::of(&child.object).source();
        let mut alike = children(root).filter(|child| folder_of(&child.object).ok() == folder);
        let is_guess = matches!(self.inputs.root, Root::Path { .. }) && self.root.file.is_empty();
        let found = alike.clone().find(|child| child.object.id() == root.id()).or_else(|| {
            // Another repository may have the same path. But a root that nothing here reads from is the wrong one.
            let is_used = children(root).any(|child| source_of(child) == root.kustomization.source());
            let has_folder = folder.as_ref().is_some_and(|folder| !folder.is_empty());
            alike.find(|child| is_guess && (source_of(child) == root.kustomization.source() || !is_used && has_folder))
        });
        let Some(found) = found.filter(|found| found.object != self.root.object || self.root.file.is_empty()) else {
            return false;
        };
        // What it leaves open about itself is no reason to doubt all of its objects.
        self.root = Applied { is_exact: true, ..found.clone() };
        self.has_news = true;
        true
    }
}

impl Node {
    fn unbuilt(definition: Applied, parent: Option<usize>) -> Self {
        let (kustomization, outcome) = match Kustomization::read(&definition.object) {
            Ok(kustomization) => (kustomization, Outcome::OtherSource),
            Err(error) => {
                let error = error
                    .within(format_args!("`{}`", definition.file))
                    .hint("put quotes around text such as `1` or `true`");
                (Kustomization::of(&definition.object.reference()), Outcome::Failed(error))
            }
        };
        Self { definition, kustomization: Arc::new(kustomization), parent, outcome: Arc::new(outcome), recipe: None }
    }
}

fn children(node: &Node) -> impl Iterator<Item = &Applied> + Clone {
    let kind = Kind::Kustomization;
    node.objects()
        .iter()
        .filter(move |applied| applied.object.kind() == kind.name() && applied.object.group() == kind.group())
}

/// `ancestors` starts at the Kustomization that defines the one at `first` again.
fn cycle(nodes: &[Node], ancestors: &[usize], first: usize) -> Outcome {
    let chain = ancestors.iter().rev().skip_while(|position| **position != first).chain([&first]);
    let names = chain.map(|position| &nodes[*position].definition.object);
    let names = Vec::from_iter(names.map(|object| format!("`{}/{}`", object.namespace(), object.name())));
    Outcome::Failed(
        Error::new(format!("it is part of a cycle, in which each applies the next: {}", names.join(", ")))
            .hint("give the lower one a path that does not hold the upper one's file"),
    )
}
