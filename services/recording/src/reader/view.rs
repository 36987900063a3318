use super::scan::Outline;
use crate::format::{self, Decoder, Field, Packet, RawSpawn, id};
use crate::{
    ActorId, Bounds, Contact, Frame, PacketOrder, Parenting, Position, Spawn, TrafficLight,
    VehicleControl, Width,
};

/// A frame in the reader's buffer. Its records are decoded only when asked for.
#[derive(Clone, Copy, Debug)]
pub struct FrameView<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) width: Width,
    pub(super) outline: Outline,
    pub(crate) order: PacketOrder,
}

impl<'a> FrameView<'a> {
    /// Counts from 1.
    #[inline]
    pub fn number(&self) -> u64 {
        self.outline.number
    }

    /// Seconds since the first frame.
    #[inline]
    pub fn time(&self) -> f64 {
        self.outline.time
    }

    /// Seconds until the next frame, which CARLA leaves open in the last one.
    pub fn duration(&self) -> Option<f64> {
        Some(self.outline.duration).filter(|&duration| duration >= 0.0)
    }

    pub fn spawns(&self) -> impl Iterator<Item = Spawn> + use<'a> {
        self.records(id::SPAWN)
    }

    pub fn destroyed(&self) -> impl Iterator<Item = ActorId> + use<'a> {
        self.records(id::DESTROY)
    }

    pub fn parentings(&self) -> impl Iterator<Item = Parenting> + use<'a> {
        self.records(id::PARENTING)
    }

    pub fn contacts(&self) -> impl Iterator<Item = Contact> + use<'a> {
        self.records(id::CONTACT)
    }

    pub fn positions(&self) -> impl Iterator<Item = Position> + use<'a> {
        self.records(id::POSITION)
    }

    pub fn traffic_lights(&self) -> impl Iterator<Item = TrafficLight> + use<'a> {
        self.records(id::TRAFFIC_LIGHT)
    }

    pub fn controls(&self) -> impl Iterator<Item = VehicleControl> + use<'a> {
        self.records(id::CONTROL)
    }

    /// Each packet of positions on its own. CARLA records one in a frame, and a copy by
    /// [`resample`](crate::resample) has two.
    pub fn position_lists(&self) -> impl Iterator<Item = Vec<Position>> + use<'a> {
        let width = self.width;
        let lists = self.packets().filter(|packet| packet.id == id::POSITION);
        lists.filter_map(move |packet| Decoder { rest: packet.body, width }.get())
    }

    pub fn bounds(&self) -> impl Iterator<Item = Bounds> + use<'a> {
        self.records(id::BOUNDS)
    }

    /// Decodes everything that a [`Frame`] holds.
    pub fn to_frame(&self) -> Frame {
        Frame {
            time: self.time(),
            spawns: self.spawns().collect(),
            destroyed: self.destroyed().collect(),
            parentings: self.parentings().collect(),
            contacts: self.contacts().collect(),
            doors: self.records(self.order.door_id()).collect(),
            positions: self.positions().collect(),
            traffic_lights: self.traffic_lights().collect(),
            controls: self.controls().collect(),
            walker_speeds: self.records(id::WALKER_SPEED).collect(),
            vehicle_lights: self.records(id::VEHICLE_LIGHTS).collect(),
            velocities: self.records(id::VELOCITY).collect(),
            bounds: self.bounds().collect(),
        }
    }

    /// Every packet undecoded, including those that a [`Frame`] has no place for.
    pub fn packets(&self) -> impl Iterator<Item = Packet<'a>> + use<'a> {
        format::packets(self.bytes)
    }

    /// False if no packet with one of these ids holds a record. Takes no search.
    #[inline]
    pub(crate) fn may_hold(&self, ids: &[u8]) -> bool {
        self.outline.filled & ids.iter().fold(0, |mask, id| mask | 1 << id) != 0
    }

    pub(crate) fn raw_spawns(&self) -> impl Iterator<Item = RawSpawn<'a>> + use<'a> {
        self.decode_each(id::SPAWN, RawSpawn::decode)
    }

    fn records<T: Field>(&self, id: u8) -> impl Iterator<Item = T> + use<'a, T> {
        self.decode_each(id, Decoder::get)
    }

    fn decode_each<T, F>(&self, id: u8, decode: F) -> impl Iterator<Item = T> + use<'a, T, F>
    where
        F: Fn(&mut Decoder<'a>) -> Option<T> + Copy,
    {
        let width = self.width;
        let bytes = if self.may_hold(&[id]) { self.bytes } else { &[] };
        format::packets(bytes).filter(move |packet| packet.id == id).flat_map(move |packet| {
            let mut input = Decoder { rest: packet.body, width };
            (0..input.get::<u16>().unwrap_or(0)).map_while(move |_| decode(&mut input))
        })
    }
}
