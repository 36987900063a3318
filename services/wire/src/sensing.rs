//! How CARLA builds and maps differ in what their sensors show.

use crate::{Dialect, Release, short_map_name};

/// What G + 256 B is in an instance segmentation picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstanceIds {
    /// The low 16 bits of an actor's id. Scenery has Unreal's object ids.
    Actor,
    /// The low 16 bits of Unreal's object id, which no call reveals.
    Object,
    /// Actor ids, but an actor that was once out of the hero's range has its object id.
    Mixed,
    Unknown,
}

/// Which parts of a picture's header are those of the frame that it shows. The others are read as
/// the picture is sent, and so are the next frame's if that has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CameraStamps {
    /// The frame number, the time and the pose.
    Exact,
    FrameNumberOnly,
    Unreliable,
}

impl InstanceIds {
    pub fn name(self) -> &'static str {
        match self {
            Self::Actor => "actor",
            Self::Object => "object",
            Self::Mixed => "mixed",
            Self::Unknown => "unknown",
        }
    }
}

impl CameraStamps {
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::FrameNumberOnly => "frame_number_only",
            Self::Unreliable => "unreliable",
        }
    }
}

impl Dialect {
    pub fn instance_ids(self, map: &str) -> InstanceIds {
        match self.release() {
            Release::V0_9_16 if is_large_map(map) => InstanceIds::Mixed,
            Release::V0_9_16 => InstanceIds::Actor,
            _ if self.is_ue4_dev() => InstanceIds::Actor,
            Release::Unknown => InstanceIds::Unknown,
            _ => InstanceIds::Object,
        }
    }

    pub fn camera_stamps(self) -> CameraStamps {
        if self.stamps_cameras_reliably() {
            CameraStamps::Exact
        } else if self.is_ue5() {
            CameraStamps::FrameNumberOnly
        } else {
            CameraStamps::Unreliable
        }
    }

    /// Whether replayed vehicles and walkers are known to keep the collision that lidar, radar and
    /// the obstacle sensor see.
    pub fn replays_with_collision(self) -> bool {
        self.release() == Release::V0_9_16 || self.is_ue4_dev()
    }
}

/// Whether it is one of CARLA's own large maps, Town11 to Town13.
pub fn is_large_map(map: &str) -> bool {
    matches!(town_number(map), Some(11..=13))
}

/// Whether the engine's origin may move on this map. Any map that CARLA does not ship may be large.
pub fn may_shift_origin(map: &str) -> bool {
    town_number(map).is_none() || is_large_map(map)
}

/// 10 for `Town10HD_Opt`, and `None` for a map that CARLA does not ship.
fn town_number(map: &str) -> Option<u8> {
    let name = short_map_name(map).to_ascii_lowercase();
    let digits = name.strip_prefix("town")?.trim_end_matches("_opt").trim_end_matches("hd");
    digits.parse().ok().filter(|number| (1..=15).contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_carlas_small_towns_are_known_to_keep_their_origin() {
        for small in ["Town01", "Carla/Maps/Town10HD_Opt", "town03_opt", "Town15"] {
            assert!(!may_shift_origin(small) && !is_large_map(small), "{small}");
        }
        assert!(is_large_map("Carla/Maps/Town12/Town12") && may_shift_origin("Town13"));
        for custom in ["Campus", "Town", "Town01_big", "Town99"] {
            assert!(may_shift_origin(custom) && !is_large_map(custom), "{custom}");
        }
    }
}
