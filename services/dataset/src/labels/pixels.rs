//! Which object each pixel of an instance picture shows.
//!
//! The picture's ids are not actor ids on every build, and the copies of an instanced mesh share
//! one. So depth decides. The pixels with one id vote for the box that they lie in. An actor gets
//! all of them, also those of an arm or a mirror outside its box. The map's objects get only the
//! pixels in their own boxes.

use std::ops::BitOr;

use carlad_wire::tag;
use glam::Vec3A;

use super::solid::{Outline, Pinhole, Solid};
use crate::truth::{Class, Object};

/// A pixel this far outside a box still counts as inside it.
const INSIDE_METRES: f32 = 0.1;
/// The same for a traffic light's head, whose box is only near its shape. Its pole has another tag.
const HEAD_METRES: f32 = 0.3;
/// How far an actor's mesh may reach beyond its box.
const REACH_METRES: f32 = 0.75;

/// The two pictures of one camera pose, as CARLA sends them.
#[derive(Clone, Copy)]
pub(super) struct Pictures<'a> {
    pub camera: Pinhole,
    pub instances: &'a [[u8; 4]],
    pub depths: &'a [[u8; 4]],
}

impl Pictures<'_> {
    /// Along the camera's axis.
    pub(super) fn depth(&self, column: u32, row: u32) -> f32 {
        crate::pixels::metres(self.depths[(row * self.camera.width + column) as usize])
    }

    fn point(&self, column: u32, row: u32) -> Vec3A {
        self.camera.ray(column, row) * self.depth(column, row)
    }
}

/// An object that may have pixels.
pub(super) struct Candidate<'a> {
    pub object: Object<'a>,
    pub solid: Solid,
    /// Where those can be.
    reach: Outline,
    /// How far outside its box a pixel counts as inside.
    margin: f32,
}

impl<'a> Candidate<'a> {
    pub(super) fn new(object: Object<'a>, solid: Solid, camera: Pinhole) -> Option<Self> {
        let margin = if object.class == Class::TrafficLight { HEAD_METRES } else { INSIDE_METRES };
        let metres = if object.actor.is_some() { REACH_METRES } else { margin };
        Some(Self { object, solid, margin, reach: solid.grown(metres).outline(camera)? })
    }

    fn may_have(&self, run: &Run) -> bool {
        let Outline { low, high, .. } = self.reach;
        let row = run.row as f32;
        row + 1.0 >= low.y && row <= high.y && run.end as f32 >= low.x && run.start as f32 <= high.x
    }
}

/// Pixels in a row that have one tag and id.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub row: u32,
    pub start: u32,
    pub end: u32,
    /// Blue, green and red: the id and the tag.
    value: [u8; 3],
}

/// Each run that shows a candidate, with that one's index.
pub(super) fn assign(pictures: Pictures<'_>, candidates: &[Candidate<'_>]) -> Vec<(usize, Run)> {
    let (mut runs, mut assigned) = (runs(pictures), Vec::new());
    runs.sort_by_key(|run| run.value);
    for runs in runs.chunk_by(|a, b| a.value == b.value) {
        let tag = runs[0].value[2];
        let (top, bottom) = (runs[0].row as f32, runs[runs.len() - 1].row as f32 + 1.0);
        let fitting = Vec::from_iter(candidates.iter().enumerate().filter(|(_, it)| {
            it.object.class.may_show_as(tag) && it.reach.low.y <= bottom && it.reach.high.y >= top
        }));
        let owner = vote(pictures, runs, &fitting).filter(|(_, it)| it.object.actor.is_some());
        for run in runs {
            match owner.filter(|(_, it)| it.may_have(run)) {
                Some((index, _)) => assigned.push((index, *run)),
                None => split(pictures, *run, &fitting, &mut assigned),
            }
        }
    }
    assigned
}

type Indexed<'a> = (usize, &'a Candidate<'a>);

/// The candidate that most of the pixels are near, and of several the one that most are inside.
fn vote<'a>(pictures: Pictures<'_>, runs: &[Run], fitting: &[Indexed<'a>]) -> Option<Indexed<'a>> {
    let total: u32 = runs.iter().map(|run| run.end - run.start).sum();
    let scored = fitting.iter().filter_map(|&(index, candidate)| {
        let (mut near, mut inside) = (0, 0);
        for run in runs.iter().filter(|run| candidate.may_have(run)) {
            let metres =
                candidate.solid.outside(pictures.point(run.start.midpoint(run.end), run.row));
            near += u32::from(metres <= REACH_METRES) * (run.end - run.start);
            inside += u32::from(metres <= INSIDE_METRES) * (run.end - run.start);
        }
        let class = candidate.object.class;
        let has_own_tag = match runs[0].value[2] {
            tag::RIDER => class.has_two_wheels(),
            tag::CAR | tag::TRUCK if class == Class::Van => true,
            tag => Class::of_tag(tag) == Some(class),
        };
        let score = (near + inside) << u8::from(has_own_tag);
        let smallness = std::cmp::Reverse((candidate.object.bounds.volume() * 1e3) as u64);
        // A prop has the tags of the map's hydrants and bollards, which have no boxes to vote for.
        let votes = if class == Class::Prop { inside } else { near };
        (3 * votes >= total).then_some(((score, smallness), (index, candidate)))
    });
    scored.max_by_key(|(score, _)| *score).map(|(_, winner)| winner)
}

/// Gives each pixel to the box that it is deepest in.
fn split(pictures: Pictures<'_>, run: Run, fitting: &[Indexed<'_>], into: &mut Vec<(usize, Run)>) {
    let near = Vec::from_iter(fitting.iter().filter(|(_, it)| it.may_have(&run)));
    if near.is_empty() {
        return;
    }
    for column in run.start..run.end {
        let point = pictures.point(column, run.row);
        let gaps = near.iter().map(|(index, it)| (*index, it.solid.outside(point) - it.margin));
        let nearest = gaps.min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((index, _)) = nearest.filter(|(_, metres)| *metres <= 0.0) else {
            continue;
        };
        match into.last_mut() {
            Some((owner, last)) if (*owner, last.row, last.end) == (index, run.row, column) => {
                last.end += 1;
            }
            _ => into.push((index, Run { start: column, end: column + 1, ..run })),
        }
    }
}

/// The runs whose tag an object can have, row by row.
fn runs(pictures: Pictures<'_>) -> Vec<Run> {
    let mut runs = Vec::new();
    for (row, pixels) in (0..).zip(pictures.instances.chunks_exact(pictures.camera.width as usize))
    {
        let mut start = 0;
        while let Some(&pixel @ [blue, green, red, _]) = pixels.get(start) {
            // Most runs are long, and sixteen pixels are compared at once.
            let blocks = pixels[start..].as_chunks::<16>().0.iter();
            let differences =
                |other: &[u8; 4]| u32::from_ne_bytes(*other) ^ u32::from_ne_bytes(pixel);
            let is_same =
                |block: &&[_; 16]| block.iter().map(differences).fold(0, BitOr::bitor) == 0;
            let same = start + 16 * blocks.take_while(is_same).count();
            let end = same + pixels[same..].iter().take_while(|other| **other == pixel).count();
            if matches!(red, tag::TRAFFIC_LIGHT | tag::TRAFFIC_SIGN | tag::PEDESTRIAN..=tag::OTHER)
            {
                let value = [blue, green, red];
                runs.push(Run { row, start: start as u32, end: end as u32, value });
            }
            start = end;
        }
    }
    runs
}
