//! Who is alive in each frame. Every query gets the lives of actors from here.

use std::collections::{BTreeMap, HashSet};

use crate::format::id;
use crate::{Actor, ActorId, Error, FrameView, Result, Selection};

#[derive(Debug, Default)]
pub(crate) struct Cast {
    alive: BTreeMap<ActorId, Actor>,
    /// Those that the latest frame destroyed, sorted by id.
    departed: Vec<Actor>,
    created: usize,
    selection: Selection,
    /// The ids and roles of the selection that no actor has had so far.
    unseen: Selection,
}

impl Cast {
    pub fn selecting(selection: &Selection) -> Self {
        Self { selection: selection.clone(), unseen: selection.clone(), ..Self::default() }
    }

    pub fn alive(&self) -> impl Iterator<Item = &Actor> {
        self.alive.values()
    }

    pub fn get(&self, id: ActorId) -> Option<&Actor> {
        self.alive.get(&id)
    }

    pub fn departed(&self) -> &[Actor] {
        &self.departed
    }

    /// Also finds an actor that was destroyed in the very frame of its collision.
    pub fn get_or_departed(&self, id: ActorId) -> Option<&Actor> {
        self.get(id).or_else(|| {
            let place = self.departed.binary_search_by_key(&id, |actor| actor.spawn.id).ok()?;
            self.departed.get(place)
        })
    }

    /// Applies a frame's events and positions, and visits each selected actor that has a position.
    pub fn play(&mut self, frame: &FrameView<'_>, mut visit: impl FnMut(&Actor)) {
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
        self.departed.clear();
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
            if let Some(earlier) = self.alive.insert(id, actor) {
                self.departed.push(earlier);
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
            self.departed.extend(self.alive.remove(&id));
        }
        for actor in &mut self.departed {
            actor.destroyed = Some(frame.time());
        }
        self.departed.sort_unstable_by_key(|actor| actor.spawn.id);
    }

    /// Fails if the selection names an actor that never appeared, which is most likely a typo.
    pub fn check_selection(&self) -> Result<()> {
        let ids = self.unseen.ids.iter().map(|id| format!("id {id}"));
        let roles = self.unseen.roles.iter().map(|role| format!("role {role:?}"));
        ids.chain(roles).next().map_or(Ok(()), |name| Err(Error::NoSuchActor(name)))
    }
}
