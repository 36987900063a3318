//! Small recordings whose every pose is known.

use std::io::Cursor;

use carlad_recording::{
    ActorKind, Attribute, Frame, Header, PacketOrder, Pose, Position, Spawn, Vector, Width, Writer,
};

use crate::support::{CAR, vector_width};

pub const HOME: &str = "Town10HD_Opt";
pub const HERO: u32 = 100;
pub const TRUCK: u32 = 101;
pub const LATE: u32 = 105;
/// Recordings of UE5 are written with its name there.
const FIRETRUCK: &str = "vehicle.carlamotors.firetruck";
/// Everything drives along x at this many metres a second.
pub const SPEED: f64 = 10.0;

#[derive(Clone)]
pub struct TestActor {
    pub id: u32,
    pub blueprint: &'static str,
    pub name: &'static str,
    pub y: f64,
    /// In frames of 0.05 s.
    pub life: std::ops::Range<u32>,
}

#[derive(Clone)]
pub struct TestRecording {
    pub map: &'static str,
    pub actors: Vec<TestActor>,
}

pub fn test_actor(id: u32, blueprint: &'static str, name: &'static str, y: f64) -> TestActor {
    TestActor { id, blueprint, name, y, life: 0..u32::MAX }
}

impl TestRecording {
    /// The truck leaves after 2 s, and the late car comes after 3 s.
    pub fn drive() -> Self {
        Self::of([
            test_actor(90, "spectator", "", 0.0),
            test_actor(91, "traffic.traffic_light", "", 9.0),
            test_actor(HERO, CAR, "hero", 40.0),
            TestActor { life: 0..40, ..test_actor(TRUCK, FIRETRUCK, "truck", 50.0) },
            test_actor(102, "walker.pedestrian.0015", "walker", 60.0),
            test_actor(103, "static.prop.trafficcone01", "cone", 70.0),
            test_actor(104, "sensor.other.gnss", "gnss", 80.0),
            TestActor { life: 60..u32::MAX, ..test_actor(LATE, CAR, "late", 90.0) },
        ])
    }

    pub fn of(actors: impl Into<Vec<TestActor>>) -> Self {
        Self { map: HOME, actors: actors.into() }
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
            for actor in &self.actors {
                let location = Vector { x: SPEED * frame.time, y: actor.y, z: 0.0 };
                let (id, pose) = (actor.id, Pose { location, ..Pose::default() });
                if number == actor.life.start {
                    let name = Attribute {
                        type_code: 3,
                        key: "role_name".into(),
                        value: actor.name.into(),
                    };
                    let blueprint = match (actor.blueprint, width) {
                        (FIRETRUCK, Width::F64) => "vehicle.firetruck.actors",
                        (blueprint, _) => blueprint,
                    };
                    frame.spawns.push(Spawn {
                        id,
                        kind: ActorKind::Other,
                        pose,
                        blueprint_index: 1,
                        blueprint: blueprint.into(),
                        attributes: vec![name],
                    });
                }
                if actor.life.contains(&number) && !actor.blueprint.starts_with("sensor.") {
                    frame.positions.push(Position { id, pose });
                }
                frame.destroyed.extend((number == actor.life.end).then_some(id));
            }
            writer.write(&frame).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }
}
