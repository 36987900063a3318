//! Calls about what rays can hit.

use super::{Client, META};
use crate::{Actor, ActorId, BoundingBox, Result, Transform, Vec3};

impl Client {
    /// Without collision, an actor is seen by cameras alone.
    pub async fn set_collision(&self, actor: ActorId, enabled: bool) -> Result<()> {
        self.call_void("set_actor_collisions", (META, actor, enabled)).await
    }

    /// The first point that a ray hits within `metres`. It hits what a lidar's or a radar's ray
    /// would, which is not so for CARLA's `cast_ray`.
    pub async fn project_point(
        &self,
        from: Vec3,
        direction: Vec3,
        metres: f32,
    ) -> Result<Option<Vec3>> {
        let (is_hit, (point, _tag)): (bool, (Vec3, u8)) =
            self.call("project_point", (META, from, direction, metres)).await?;
        Ok(is_hit.then_some(point))
    }

    /// Whether a lidar would see this actor, if it is at this pose. The ray runs down the middle of
    /// its box, and ends well above the ground.
    pub async fn is_hit_by_rays(&self, actor: &Actor, pose: Transform) -> Result<bool> {
        const ABOVE_METRES: f32 = 0.1;
        let BoundingBox { location, extent, .. } = actor.bounding_box;
        let top = pose.transform_point(location + Vec3::new(0.0, 0.0, extent.z + ABOVE_METRES));
        let down = pose.rotation.rotate(Vec3::new(0.0, 0.0, -1.0));
        Ok(self.project_point(top, down, ABOVE_METRES + 1.5 * extent.z).await?.is_some())
    }
}
