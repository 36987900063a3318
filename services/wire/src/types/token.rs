use std::net::{IpAddr, SocketAddr};

use serde::{Serialize, Serializer};
use serde_bytes::ByteBuf;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::DecodeError;
use crate::array::or_default;

const TCP: u8 = 1;
const RPC_HOST: u8 = 0;
const IPV4: u8 = 1;
const IPV6: u8 = 2;

/// Where to subscribe to a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Token {
    pub stream_id: u32,
    pub port: u16,
    protocol: u8,
    address_kind: u8,
    address: [u8; 16],
}

impl Token {
    /// A stream on the same host as the RPC server.
    pub const fn new(stream_id: u32, port: u16) -> Self {
        Self { stream_id, port, protocol: TCP, address_kind: RPC_HOST, address: [0; 16] }
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::read_from_bytes(bytes).ok()
    }

    /// The form that [`crate::Actor::stream_token`] holds.
    pub fn to_bytes(self) -> ByteBuf {
        ByteBuf::from(self.as_bytes())
    }

    /// The address to connect to, given the host that the token came from.
    pub fn endpoint(self, rpc_host: IpAddr) -> Result<SocketAddr, DecodeError> {
        let [a, b, c, d, ..] = self.address;
        let host = match (self.protocol, self.address_kind) {
            (TCP, RPC_HOST) => rpc_host,
            (TCP, IPV4) => IpAddr::from([a, b, c, d]),
            (TCP, IPV6) => IpAddr::from(self.address),
            _ => return Err(DecodeError::Token),
        };
        Ok(SocketAddr::new(if host.is_unspecified() { rpc_host } else { host }, self.port))
    }
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.to_bytes(),).serialize(serializer)
    }
}

// The readiness probe's reply holds a token. One of an unknown size must fail only a subscription,
// so it decodes to a token without an endpoint.
deserialize_array!(Token, |seq| {
    Token::from_bytes(&or_default::<ByteBuf, _>(seq)?).unwrap_or_default()
});
