//! The actors that are alive in each frame. Every query gets the lives of actors from here.

use std::collections::{BTreeMap, HashSet};

use crate::format::id;
use crate::{Actor, ActorId, Error, FrameView, Result, Selection};

#[derive(Debug, Default)]
pub(crate) struct ActorTable {
    alive: BTreeMap<ActorId, Actor>,
    /// Those that the latest frame destroyed, sorted by id.
    destroyed: Vec<Actor>,
    created: usize,
    /// The memory that the living actors take.
    alive_bytes: usize,
    selection: Selection,
    /// The ids and roles of the selection that no actor has had so far.
    unseen: Selection,
}

impl ActorTable {
    pub fn selecting(selection: &Selection) -> Self {
        Self { selection: selection.clone(), unseen: selection.clone(), ..Self::default() }
    }

    pub fn alive(&self) -> impl Iterator<Item = &Actor> {
        self.alive.values()
    }

    pub fn memory_bytes(&self) -> usize {
        let roles = self.selection.roles.iter().map(|role| size_of::<String>() + role.len());
        let selection = size_of_val(&*self.selection.ids) + roles.sum::<usize>();
        self.alive_bytes + self.destroyed.iter().map(actor_bytes).sum::<usize>() + 2 * selection
    }

    pub fn get(&self, id: ActorId) -> Option<&Actor> {
        self.alive.get(&id)
    }

    pub fn selected(&self, id: ActorId) -> Option<&Actor> {
        self.get(id).filter(|actor| actor.selected)
    }

    pub fn destroyed(&self) -> &[Actor] {
        &self.destroyed
    }

    /// Also finds an actor that was destroyed in the very frame of its collision.
    pub fn get_or_destroyed(&self, id: ActorId) -> Option<&Actor> {
        self.get(id).or_else(|| {
            let place = self.destroyed.binary_search_by_key(&id, |actor| actor.spawn.id).ok()?;
            self.destroyed.get(place)
        })
    }

    /// Applies a frame's events and positions, and visits each selected actor that has a position.
    pub fn apply_frame(&mut self, frame: &FrameView<'_>, mut visit: impl FnMut(&Actor)) {
        self.apply_events(frame);
        frame.positions().for_each(|position| {
            if let Some(actor) = self.alive.get_mut(&position.id) {
                actor.move_to(position.pose);
                if actor.selected {
                    visit(actor);
                }
            }
        });
    }

    /// Applies a frame's events alone. Most frames have none and cost next to nothing.
    #[inline]
    pub fn apply_events(&mut self, frame: &FrameView<'_>) {
        self.destroyed.clear();
        if frame.may_hold(&[id::SPAWN, id::DESTROY, id::PARENTING, id::BOUNDS]) {
            self.create_and_destroy(frame);
        }
    }

    #[cold]
    fn create_and_destroy(&mut self, frame: &FrameView<'_>) {
        // The file lists creations first, so when an id is freed and taken within one frame, the
        // destruction that follows is the earlier holder's.
        let mut replaced = HashSet::new();
        for spawn in frame.spawns() {
            let (id, selected) = (spawn.id, self.selection.covers(&spawn));
            self.unseen.ids.retain(|&unseen| unseen != id);
            self.unseen.roles.retain(|unseen| spawn.role() != Some(unseen));
            let actor = Actor::new(self.created, spawn, frame.time(), selected);
            self.created += 1;
            self.alive_bytes += actor_bytes(&actor);
            if let Some(earlier) = self.alive.insert(id, actor) {
                self.destroyed.push(earlier);
                replaced.insert(id);
            }
        }
        for parenting in frame.parentings() {
            if let Some(child) = self.alive.get_mut(&parenting.child) {
                child.parent = Some(parenting.parent);
            }
        }
        for bounds in frame.bounds() {
            let shape = bounds.bounding_box;
            if let Some(actor) = self.alive.get_mut(&bounds.id)
                && shape.center.is_finite()
                && shape.extent.is_finite()
            {
                actor.bounding_box = Some(shape);
            }
        }
        for id in frame.destroyed().filter(|id| !replaced.remove(id)) {
            self.destroyed.extend(self.alive.remove(&id));
        }
        for actor in &mut self.destroyed {
            actor.destroyed = Some(frame.time());
            self.alive_bytes -= actor_bytes(actor);
        }
        self.destroyed.sort_unstable_by_key(|actor| actor.spawn.id);
    }

    /// Fails if the selection names an actor that never appeared, which is most likely a typo.
    pub fn check_selection(&self) -> Result<()> {
        let ids = self.unseen.ids.iter().map(|id| format!("id {id}"));
        let roles = self.unseen.roles.iter().map(|role| format!("role {role:?}"));
        ids.chain(roles).next().map_or(Ok(()), |name| Err(Error::NoSuchActor(name)))
    }
}

/// The nodes of a `BTreeMap` may be half empty.
fn actor_bytes(actor: &Actor) -> usize {
    2 * size_of::<Actor>() + actor.spawn.memory_bytes()
}
