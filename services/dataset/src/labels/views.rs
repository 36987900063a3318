//! The depth and instance cameras that the labels of a rig's cameras are made from.

use std::collections::HashSet;

use carlad_api::v1;
use carlad_wire::SensorKind;

use crate::Mount;

/// What makes two cameras at one pose see the same.
const OPTICS: [&str; 3] = ["image_size_x", "image_size_y", "fov"];

/// The cameras that see the same. Each number is a sensor's index, counted on through the rig's
/// sensors and then the extra ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// The rig's cameras that get these labels.
    pub cameras: Vec<usize>,
    /// A depth camera.
    pub depth: usize,
    /// An instance segmentation camera.
    pub instances: usize,
}

/// What labelling a rig takes.
#[derive(Debug, Default)]
pub struct Views {
    /// One for each pose and lens.
    pub views: Vec<View>,
    /// The cameras to add to the rig.
    pub extra: Vec<v1::SensorSpec>,
    /// The IDs of the fisheye and distorting cameras, which get no labels.
    pub unlabelled: Vec<String>,
}

impl Views {
    /// `mounts` describe `specs`. A depth or instance camera that the rig has is used as it is.
    pub fn of(specs: &[v1::SensorSpec], mounts: &[Mount]) -> Self {
        let (mut all, mut groups) = (Self::default(), Vec::<Vec<usize>>::new());
        let optics = |index: usize| {
            let pose = crate::geometry::transform(specs[index].pose);
            (&specs[index].parent, pose, OPTICS.map(|name| mounts[index].number(name)))
        };
        for (index, mount) in mounts.iter().enumerate() {
            if !mount.kind.is_camera() || !mount.kind.is_periodic() {
                continue;
            } else if mount.intrinsics.is_none() || mount.number("lens_circle_multiplier") != 0.0 {
                all.unlabelled.push(mount.id.clone());
            } else if let Some(group) = groups.iter_mut().find(|it| optics(it[0]) == optics(index))
            {
                group.push(index);
            } else {
                groups.push(vec![index]);
            }
        }
        let mut taken = HashSet::from_iter(specs.iter().map(|spec| spec.id.clone()));
        for cameras in groups {
            let [depth, instances] =
                [SensorKind::Depth, SensorKind::InstanceSegmentation].map(|kind| {
                    let own = cameras.iter().copied().find(|index| mounts[*index].kind == kind);
                    own.unwrap_or_else(|| {
                        let (spec, mount) = (&specs[cameras[0]], &mounts[cameras[0]]);
                        let optics = mount.attributes.iter().filter(|it| OPTICS.contains(&&**it.0));
                        all.extra.push(v1::SensorSpec {
                            id: crate::rig::free_id(kind.blueprint(), &mut taken),
                            blueprint: kind.blueprint().into(),
                            attributes: optics
                                .map(|(key, value)| (key.clone(), value.clone()))
                                .collect(),
                            ros: false,
                            ..spec.clone()
                        });
                        specs.len() + all.extra.len() - 1
                    })
                });
            all.views.push(View { cameras, depth, instances });
        }
        all
    }
}
