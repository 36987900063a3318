//! Small recordings whose every pose is known.

use std::io::Cursor;

use carlad_recording::{
    ActorKind, Attribute, Frame, Header, PacketOrder, Pose, Position, Spawn, Vector, Writer,
};

use crate::support::vector_width;

pub const HOME: &str = "Town10HD_Opt";
pub const HERO: u32 = 100;
pub const TRUCK: u32 = 101;
pub const LATE: u32 = 105;
/// Everything drives along x at this many metres a second.
pub const SPEED: f64 = 10.0;

#[derive(Clone)]
pub struct Role {
    pub id: u32,
    pub blueprint: &'static str,
    pub name: &'static str,
    pub y: f64,
    /// In frames of 0.05 s.
    pub life: std::ops::Range<u32>,
}

#[derive(Clone)]
pub struct Script {
    pub map: &'static str,
    pub roles: Vec<Role>,
}

pub fn role(id: u32, blueprint: &'static str, name: &'static str, y: f64) -> Role {
    Role { id, blueprint, name, y, life: 0..u32::MAX }
}

impl Script {
    /// The truck leaves after 2 s, and the late car comes after 3 s.
    pub fn drive() -> Self {
        Self::of([
            role(90, "spectator", "", 0.0),
            role(91, "traffic.traffic_light", "", 9.0),
            role(HERO, "vehicle.audi.tt", "hero", 40.0),
            Role { life: 0..40, ..role(TRUCK, "vehicle.carlamotors.firetruck", "truck", 50.0) },
            role(102, "walker.pedestrian.0001", "walker", 60.0),
            role(103, "static.prop.trafficcone01", "cone", 70.0),
            role(104, "sensor.other.gnss", "gnss", 80.0),
            Role { life: 60..u32::MAX, ..role(LATE, "vehicle.audi.a2", "late", 90.0) },
        ])
    }

    pub fn of(roles: impl Into<Vec<Role>>) -> Self {
        Self { map: HOME, roles: roles.into() }
    }

    pub fn on(self, map: &'static str) -> Self {
        Self { map, ..self }
    }

    /// Four seconds, with blueprint indexes of another build.
    pub fn bytes(&self, dialect: &str) -> Vec<u8> {
        let width = vector_width(dialect);
        let (sink, header) = (Cursor::new(Vec::new()), Header::new(self.map, 0));
        let mut writer = Writer::new(sink, &header, width, PacketOrder::default()).unwrap();
        for number in 0..=80 {
            let mut frame = Frame::at(f64::from(number) / 20.0);
            for role in &self.roles {
                let location = Vector { x: SPEED * frame.time, y: role.y, z: 0.0 };
                let (id, pose) = (role.id, Pose { location, ..Pose::default() });
                if number == role.life.start {
                    let name = Attribute {
                        type_code: 3,
                        key: "role_name".into(),
                        value: role.name.into(),
                    };
                    frame.spawns.push(Spawn {
                        id,
                        kind: ActorKind::Other,
                        pose,
                        blueprint_index: 1,
                        blueprint: role.blueprint.into(),
                        attributes: vec![name],
                    });
                }
                if role.life.contains(&number) && !role.blueprint.starts_with("sensor.") {
                    frame.positions.push(Position { id, pose });
                }
                frame.destroyed.extend((number == role.life.end).then_some(id));
            }
            writer.write(&frame).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }
}
