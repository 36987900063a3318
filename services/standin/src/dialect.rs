//! The builds that the stand-in can imitate, and how they differ on the server's side.

use bytes::Bytes;
use carlad_recording::{PacketOrder, Width};
use carlad_wire::stream::{ActorState, Header, Layout, WorldHeader, WorldState};
use carlad_wire::{AttributeType, Dialect};

/// Payloads up to this size are copied behind their header, to go out in one write.
const SMALL_PAYLOAD: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Build {
    #[value(name = "0.9.15")]
    V0_9_15,
    #[value(name = "0.9.16")]
    V0_9_16,
    #[value(name = "0.10.0")]
    V0_10_0,
    /// The ue4-dev branch
    Dev,
    /// The ue5-dev branch since May 2026
    Ue5Dev,
    /// UE 5.8, which takes the calls of ue5-dev but has other sensor indexes and actor records
    #[value(name = "1.0")]
    V1_0,
    /// A build that carlad has never seen: other argument counts and another stream layout
    Unknown,
}

impl Build {
    pub fn version(self) -> &'static str {
        match self {
            Self::V0_9_15 => "0.9.15",
            Self::V0_9_16 => "0.9.16",
            Self::V0_10_0 => "0.10.0",
            Self::Dev => "d3e5a1c07",
            Self::Ue5Dev => "5be20c7d1",
            Self::V1_0 => "1.0-9e41b6f",
            Self::Unknown => "7f3c9a1e4",
        }
    }

    /// The known dialect that this build speaks, or departs from.
    fn dialect(self) -> Dialect {
        match self {
            Self::V0_9_15 => Dialect::V0_9_15,
            Self::V0_9_16 => Dialect::V0_9_16,
            Self::V0_10_0 => Dialect::V0_10_0,
            Self::Dev | Self::Unknown => Dialect::DEVELOPMENT,
            Self::Ue5Dev => Dialect::UE5_DEV,
            Self::V1_0 => Dialect::V1_0,
        }
    }

    pub fn layout(self) -> Layout {
        self.dialect().layout().unwrap_or_default()
    }

    pub fn attribute_code(self, kind: AttributeType) -> u8 {
        self.dialect().attribute_code(kind).unwrap_or_default()
    }

    /// Whether it is ue4-dev, or the unknown build that departs from it.
    pub fn is_development(self) -> bool {
        matches!(self, Self::Dev | Self::Unknown)
    }

    pub fn is_ue5(self) -> bool {
        self.dialect().is_ue5()
    }

    /// Whether it is UE5 since May 2026, 1.0 included.
    pub fn is_ue5_dev(self) -> bool {
        self.dialect().is_ue5_dev()
    }

    /// Whether it has what 0.9.16 added, after the UE5 builds branched off.
    pub fn follows_0_9_16(self) -> bool {
        self != Self::V0_9_15 && !self.is_ue5()
    }

    pub fn has_ros(self) -> bool {
        self != Self::V0_9_15
    }

    /// Whether it reads `--rmw` and the ROS 2 domain.
    pub fn reads_ros_flags(self) -> bool {
        self.is_development() || self == Self::V1_0
    }

    pub fn recording_format(self) -> (Width, PacketOrder) {
        let width = if self.is_ue5() { Width::F64 } else { Width::F32 };
        (
            width,
            if self == Self::V0_10_0 { PacketOrder::DoorsFirst } else { PacketOrder::DoorsLast },
        )
    }

    pub fn world_state(
        self,
        header: WorldHeader,
        actors: impl IntoIterator<Item = ActorState>,
    ) -> WorldState {
        if self == Self::V1_0 {
            WorldState::new_wide(header, actors)
        } else {
            WorldState::new(self.layout(), header, actors)
        }
    }

    /// The parts of one stream message.
    pub fn message(self, mut header: Header, mut payload: Vec<Bytes>) -> Vec<Bytes> {
        // Its ray-traced camera has the index 14, which moves the two segmentation cameras up.
        if self == Self::V1_0 && matches!(header.sensor_index, 14 | 15) {
            header.sensor_index += 1;
        }
        if self == Self::Unknown {
            header.sensor_index += 40;
            payload.insert(0, Bytes::from_static(&[0xa5; 21]));
        }
        let length = payload.iter().map(Bytes::len).sum();
        payload.insert(0, header.encode(self.layout(), length).into());
        if length <= SMALL_PAYLOAD { vec![payload.concat().into()] } else { payload }
    }
}
