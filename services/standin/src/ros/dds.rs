//! Bare DDS writers with no ROS node behind them, as CARLA has.

use rustdds::dds::CreateResult;
use rustdds::no_key::DataWriter;
use rustdds::policy::{Durability, History, Reliability};
use rustdds::{
    DomainParticipant, DomainParticipantBuilder, Publisher, QosPolicyBuilder, Timestamp, Topic,
    TopicKind,
};

use crate::life::print;
use crate::server::Server;

pub(super) struct Publishers {
    clock: DataWriter<(i32, u32)>,
    map_topic: Option<Topic>,
    map: Option<DataWriter<String>>,
    map_size: usize,
    silent: bool,
    publisher: Publisher,
    _participant: DomainParticipant,
}

impl Publishers {
    pub fn new(server: &Server, domain: u16) -> CreateResult<Self> {
        let switches = &server.switches;
        let mut builder = DomainParticipantBuilder::new(domain);
        if !switches.bind.is_unspecified() {
            builder = builder.with_only_networks([switches.bind]);
        }
        let participant = builder.build()?;
        let topic = |name: &str, type_name: &str, durability| {
            let qos = QosPolicyBuilder::new()
                .reliability(Reliability::Reliable {
                    max_blocking_time: rustdds::Duration::from_millis(100),
                })
                .durability(durability)
                .history(History::KeepLast { depth: 1 })
                .build();
            participant.create_topic(name.into(), type_name.into(), &qos, TopicKind::NoKey)
        };
        // CARLA leaves the clock's durability at its middleware's default.
        let cyclone =
            switches.build.reads_ros_flags() && server.flags.value("rmw") == Some("cyclonedds");
        let durability = if cyclone { Durability::Volatile } else { Durability::TransientLocal };
        let clock_topic = topic("rt/clock", "rosgraph_msgs::msg::dds_::Clock_", durability)?;
        let map_topic = (switches.build.is_development() && !switches.ros_no_map)
            .then(|| {
                topic("rt/carla/map", "std_msgs::msg::dds_::String_", Durability::TransientLocal)
            })
            .transpose()?;
        let publisher = participant.create_publisher(&QosPolicyBuilder::new().build())?;
        Ok(Self {
            clock: publisher.create_datawriter_no_key_cdr(&clock_topic, None)?,
            map_topic,
            map: None,
            map_size: switches.ros_map_size,
            silent: switches.ros_no_data,
            publisher,
            _participant: participant,
        })
    }

    pub fn clock(&self, elapsed: f64) {
        if !self.silent {
            let time = (elapsed as i32, (elapsed.fract() * 1e9) as u32);
            // A sample that finds the writer's queue full is overtaken by the next one anyway.
            let _ = self.clock.write(time, Some(Timestamp::now()));
        }
    }

    /// Uses a new writer for each map, because rustdds would give a late reader the old maps too.
    pub fn map(&mut self, open_drive: &str) {
        let Some(topic) = &self.map_topic else { return };
        self.map = None;
        // Cyclone discards a fragmented sample unless its size, the string's terminator included, is a multiple of 4.
        let size = (open_drive.len().max(self.map_size) + 1).next_multiple_of(4) - 1;
        let text = open_drive.to_owned() + &" ".repeat(size - open_drive.len());
        match self.publisher.create_datawriter_no_key_cdr(topic, None) {
            Ok(writer) => {
                if !self.silent && writer.write(text, Some(Timestamp::now())).is_err() {
                    print("ERROR: cannot publish /carla/map");
                }
                self.map = Some(writer);
            }
            Err(error) => print(&format!("ERROR: cannot create the /carla/map writer: {error}")),
        }
    }
}
