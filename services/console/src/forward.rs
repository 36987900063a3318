//! Passes calls on to the daemon. The page speaks proto3 JSON, and gets every field.

use std::sync::LazyLock;

use carlad_api::Client;
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde::{Serialize, Serializer};
use tonic::{
    Request, Status,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

use crate::reply::{Json, Replies, encode};

/// What the page needs, and no more.
const METHODS: [&str; 19] = [
    "DeleteRecording",
    "DeleteServer",
    "GetHistoryEntry",
    "GetPreview",
    "GetRecording",
    "ListHistory",
    "ListRecordings",
    "PlayReplay",
    "QueryCollisions",
    "QuerySelectedActors",
    "RestartServer",
    "SetReplaySpeed",
    "StartServer",
    "StopReplay",
    "StopServer",
    "StreamHistoryLog",
    "StreamServerLogs",
    "WatchFleet",
    "WatchWorld",
];
const MAX_REPLY_BYTES: usize = 64 << 20;

static API: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(carlad_api::DESCRIPTORS).expect("the build compiled these descriptors")
});

/// A single reply travels like a stream of one, so one path serves both.
pub(crate) async fn call(
    client: &Client,
    name: &str,
    request: serde_json::Value,
) -> Result<Replies, Status> {
    let method = API.services().find_map(|service| service.methods().find(|it| it.name() == name));
    let method = (method.filter(|_| METHODS.contains(&name)))
        .ok_or_else(|| Status::unimplemented(format!("the console has no call {name:?}")))?;
    let request = DynamicMessage::deserialize(method.input(), request)
        .map_err(|error| Status::invalid_argument(error.to_string()))?;
    let path = format!("/{}/{name}", method.parent_service().full_name());
    let path = path.parse().map_err(|_| Status::internal(format!("{path} is no path")))?;

    let mut grpc = Grpc::new(client.transport()).max_decoding_message_size(MAX_REPLY_BYTES);
    grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
    let replies =
        grpc.server_streaming(Request::new(request), path, Reflected(method.output())).await?;
    Ok(replies.into_inner().and_then(async |reply| encode(&EveryField(reply))).boxed())
}

pub(crate) fn to_json<M: prost::Name>(message: &M) -> Result<Json, Status> {
    let unknown = || Status::internal(format!("{} is not in the API", M::full_name()));
    let mut reflected =
        DynamicMessage::new(API.get_message_by_name(&M::full_name()).ok_or_else(unknown)?);
    reflected.transcode_from(message).map_err(|_| unknown())?;
    encode(&EveryField(reflected))
}

struct EveryField(DynamicMessage);

impl Serialize for EveryField {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0
            .serialize_with_options(serializer, &SerializeOptions::new().skip_default_fields(false))
    }
}

/// Encodes any request, and decodes replies of this type.
#[derive(Clone)]
struct Reflected(MessageDescriptor);

impl Codec for Reflected {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Reflected {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, request: DynamicMessage, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        request.encode(out).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Reflected {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        let reply = DynamicMessage::decode(self.0.clone(), bytes);
        reply.map(Some).map_err(|error| Status::data_loss(error.to_string()))
    }
}
