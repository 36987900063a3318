//! The engine's origin, which on UE4's large maps follows the hero from tile to tile.

use carlad_wire::{Transform, Vec3};

use super::{Actor, World};

/// A tile's side, and also how far from the origin the hero may get.
const TILE_METRES: f32 = 2000.0;

impl World {
    /// Moves the origin to the tile of the hero, or else of the spectator, once that is too far.
    pub fn rebase(&mut self) {
        if !self.map.is_large() || self.server.switches.build.is_ue5() {
            return;
        }
        let is_followed = |actor: &&Actor| {
            let role = actor.description.attribute("role_name").unwrap_or_default();
            role.contains("hero") || role.contains("ego_vehicle")
        };
        let followed = self.actors.values().find(is_followed).or(self.actors.get(&self.spectator));
        let Some(Vec3 { x, y, .. }) = followed.map(|actor| actor.pose.location) else { return };
        if (x - self.origin.x).hypot(y - self.origin.y) > TILE_METRES {
            self.origin = [x, y, 0.0].map(|at| (at / TILE_METRES).round() * TILE_METRES).into();
        }
    }

    /// A pose as the engine has it, which is how a sensor's header gives it.
    pub fn local(&self, pose: Transform) -> Transform {
        Transform { location: pose.location - self.origin, ..pose }
    }
}
