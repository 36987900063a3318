//! The boxes of the map's own objects and of spawned props, which come from the level's meshes.

use std::{collections::BTreeMap, sync::Arc};

use carlad_api::v1::{self, ErrorReason};
use carlad_dataset::truth::{MESH_TAGS, MapObject, Mesh, Xyz, map_objects, mend_prop_box};
use carlad_wire::{ActorId, Vec3, WorldFrame, may_shift_origin, tag};
use futures::future::{join_all, try_join_all};

use crate::{Result, convert, lease::Guard};

/// A large map loads its tiles as the hero nears them. They are read again in each square this wide.
const SQUARE_METRES: f32 = 100.0;

#[derive(Debug, Default)]
pub(super) struct Level {
    pub objects: Arc<[MapObject]>,
    /// Set once the simulator has refused to tell.
    pub warning: Option<String>,
    /// Where the meshes were last read.
    square: Option<[i32; 2]>,
    /// The props that were there then, and the boxes of their meshes.
    props: BTreeMap<ActorId, Option<v1::BoundingBox>>,
}

pub(super) fn is_prop(actor: &v1::Actor) -> bool {
    actor.blueprint.starts_with("static.prop.")
}

impl Level {
    /// Follows each frame, and mends the boxes of the props among its `actors`.
    pub(super) async fn follow(
        &mut self,
        guard: &Guard,
        world: &WorldFrame,
        actors: &mut [v1::Actor],
        ego: Option<Vec3>,
    ) -> Result<()> {
        let is_large = may_shift_origin(&guard.simulator().episode().borrow().map);
        let Vec3 { x, y, .. } = ego.filter(|_| is_large).unwrap_or_default();
        let square = Some([x, y].map(|metres| (metres / SQUARE_METRES).floor() as i32));
        let is_new_prop = |actor: &v1::Actor| is_prop(actor) && !self.props.contains_key(&actor.id);
        if self.warning.is_none() && (square != self.square || actors.iter().any(is_new_prop)) {
            use ErrorReason::{SimulatorGarbled, SimulatorRefused, UnsupportedBySimulator};
            match guard.run(self.read(guard, world, actors, square != self.square)).await? {
                Err(error)
                    if matches!(
                        error.reason(),
                        SimulatorGarbled | SimulatorRefused | UnsupportedBySimulator
                    ) =>
                {
                    self.warning = Some(format!("the map's own objects have no boxes: {error}"));
                }
                outcome => outcome?,
            }
            self.square = square;
        }
        for actor in actors {
            actor.bounding_box =
                self.props.get(&actor.id).copied().flatten().or(actor.bounding_box);
        }
        Ok(())
    }

    async fn read(
        &mut self,
        guard: &Guard,
        world: &WorldFrame,
        actors: &[v1::Actor],
        has_moved: bool,
    ) -> Result<()> {
        let (client, props) =
            (guard.client()?, Vec::from_iter(actors.iter().filter(|it| is_prop(it))));
        let tags = Vec::from_iter(
            MESH_TAGS.into_iter().filter(|it| *it != tag::STATIC || !props.is_empty()),
        );
        let boxes = try_join_all(tags.iter().map(|tag| client.level_boxes(*tag))).await?;
        let meshes = Vec::from_iter(tags.into_iter().zip(boxes).flat_map(|(tag, boxes)| {
            boxes.into_iter().map(move |bounds| Mesh { tag, bounds: bounds.into() })
        }));
        self.props = props.iter().map(|prop| (prop.id, mend_prop_box(prop, &meshes))).collect();
        if !has_moved {
            return Ok(());
        }
        let origin = Vec3::from(world.state.header.map_origin.map(|metres| metres as f32));
        let lights = actors.iter().filter(|actor| convert::is_traffic_light(&actor.blueprint));
        let lights = Vec::from_iter(lights.map(|light| light.id));
        let boxes = join_all(lights.iter().map(|light| client.light_boxes(*light))).await;
        // A light on a tile that is not loaded has no heads.
        let heads = Vec::from_iter(lights.into_iter().zip(boxes).flat_map(|(light, boxes)| {
            boxes.into_iter().flatten().map(move |head| (light, Xyz::from(head.location + origin)))
        }));
        self.objects = map_objects(&meshes, actors, &heads).into();
        Ok(())
    }
}
