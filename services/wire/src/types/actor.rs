use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{BoundingBox, Description, Token};

pub type ActorId = u32;

array_struct! {
    pub struct Actor {
        pub id: ActorId,
        /// 0 if it has none.
        pub parent_id: ActorId,
        pub description: Description,
        pub bounding_box: BoundingBox,
        pub semantic_tags: ByteBuf,
        /// Empty unless the actor is a sensor; see [`Actor::token`].
        pub stream_token: ByteBuf,
    }
}

impl Actor {
    /// The blueprint id, such as `vehicle.tesla.model3`.
    pub fn type_id(&self) -> &str {
        &self.description.id
    }

    /// The sensor's stream, if this is a sensor.
    pub fn token(&self) -> Option<Token> {
        Token::from_bytes(&self.stream_token)
    }
}

/// How a child follows its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "u8", into = "u8")]
pub enum Attachment {
    #[default]
    Rigid = 0,
    SpringArm = 1,
    SpringArmGhost = 2,
}

impl From<u8> for Attachment {
    /// The official client can send uninitialised memory here, so every byte is accepted.
    fn from(code: u8) -> Self {
        match code {
            1 => Self::SpringArm,
            2 => Self::SpringArmGhost,
            _ => Self::Rigid,
        }
    }
}

impl From<Attachment> for u8 {
    fn from(attachment: Attachment) -> Self {
        attachment as u8
    }
}

array_struct! {
    /// The development branch appends a timestamp, and takes 0 when it is left out.
    #[derive(Copy)]
    pub struct VehicleControl {
        /// 0 to 1.
        pub throttle: f32,
        /// -1 (left) to 1 (right).
        pub steer: f32,
        /// 0 to 1.
        pub brake: f32,
        pub hand_brake: bool,
        pub reverse: bool,
        pub manual_gear_shift: bool,
        pub gear: i32,
    }
}
