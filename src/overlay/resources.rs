//! The objects that a kustomization has gathered so far, indexed so that a step which names one need not read them all.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::field_spec::Configuration;
use super::resource::{Identity, Resource};
use super::vars::Var;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Resources {
    /// A deleted object leaves a gap, so that positions stay valid.
    slots: Vec<Option<Resource>>,
    /// The positions of the objects that have or had each name.
    by_name: BTreeMap<String, BTreeSet<usize>>,
    pub configuration: Configuration,
    pub vars: Vec<Var>,
    /// A remote entry is missing from them, so no step can be applied.
    pub is_partial: bool,
}

impl Resources {
    pub fn push(&mut self, resource: Resource) {
        self.slots.push(Some(resource));
        self.index(self.slots.len() - 1);
    }

    pub fn absorb(&mut self, other: Self) {
        other.slots.into_iter().flatten().for_each(|resource| self.push(resource));
        self.configuration.absorb(other.configuration);
        self.vars.extend(other.vars);
        self.is_partial |= other.is_partial;
    }

    fn index(&mut self, position: usize) {
        let Some(resource) = &self.slots[position] else { return };
        for name in resource.earlier().map(|earlier| earlier.name).chain([resource.object.name()]) {
            match self.by_name.get_mut(name) {
                Some(positions) => drop(positions.insert(position)),
                None => drop(self.by_name.insert(name.to_owned(), [position].into())),
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.slots.iter().flatten()
    }

    pub fn into_list(self) -> impl Iterator<Item = Resource> {
        self.slots.into_iter().flatten()
    }

    pub fn get(&self, position: usize) -> Option<&Resource> {
        self.slots[position].as_ref()
    }

    /// The positions of the objects that pass a test, in order. `names` only saves time.
    pub fn find(&self, names: Names<'_>, test: impl Fn(&Resource) -> bool) -> Vec<usize> {
        let mut positions: Vec<usize> = match names {
            Names::Any => (0..self.slots.len()).collect(),
            Names::Exactly(name) => self.by_name.get(name).into_iter().flatten().copied().collect(),
            Names::StartingWith(start) => {
                let fitting = self.by_name.range(start.to_owned()..).take_while(|(name, _)| name.starts_with(start));
                Vec::from_iter(BTreeSet::from_iter(fitting.flat_map(|(_, positions)| positions.iter().copied())))
            }
        };
        positions.retain(|position| self.get(*position).is_some_and(&test));
        positions
    }

    /// The objects that have or had an identity.
    pub fn known_as(&self, wanted: Identity<'_>) -> Vec<usize> {
        self.find(Names::Exactly(wanted.name), |resource| resource.was_ever(|identity| identity == wanted))
    }

    /// Changes one object, which is deleted if `change` leaves it null.
    pub fn change(&mut self, position: usize, change: impl FnOnce(&mut Resource) -> Result<()>) -> Result<()> {
        self.slots[position].as_mut().map_or(Ok(()), change)?;
        self.slots[position].take_if(|resource| resource.object.json.is_null());
        self.index(position);
        Ok(())
    }

    pub fn change_all(&mut self, mut change: impl FnMut(&mut Resource)) {
        for position in 0..self.slots.len() {
            self.slots[position].iter_mut().for_each(&mut change);
            self.index(position);
        }
    }

    pub fn check_distinct(&self) -> Result<()> {
        let mut seen = HashMap::new();
        for resource in self.iter() {
            if let Some(first) = seen.insert(resource.current(), &resource.file) {
                let (id, second) = (resource.object.id(), &resource.file);
                let files = if first == second { format!("`{first}`") } else { format!("`{first}` and `{second}`") };
                return Err(Error::new(format!("{id} is there twice, from {files}")).hint("keep one of the two"));
            }
        }
        Ok(())
    }
}

/// The names among which a search can succeed.
#[derive(Clone, Copy)]
pub enum Names<'a> {
    Any,
    Exactly(&'a str),
    StartingWith(&'a str),
}
