//! One call's arguments and its reply, in rpclib's and CARLA's terms.

use rmpv::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{decode, encode};

/// Why rpclib, rather than CARLA, refuses a call.
#[derive(Debug)]
pub(crate) enum Refusal {
    UnknownMethod,
    ArgumentCount { expected: usize },
    BadArgument,
}

pub(crate) type Reply = Result<Value, Refusal>;

#[derive(Debug)]
pub(crate) struct Call {
    pub method: String,
    /// Without the leading `meta`.
    pub args: Vec<Value>,
    pub connection: u64,
}

impl Call {
    pub fn takes(&self, expected: usize) -> Result<&Self, Refusal> {
        if self.args.len() == expected {
            Ok(self)
        } else {
            Err(Refusal::ArgumentCount { expected })
        }
    }

    pub fn arg<T: DeserializeOwned>(&self, index: usize) -> Result<T, Refusal> {
        field(&self.args, index)
    }

    /// rpclib's text for a refusal. Its counts include `meta`.
    pub fn explain(&self, refusal: &Refusal) -> String {
        let (method, got) = (&self.method, self.args.len() + 1);
        match refusal {
            Refusal::UnknownMethod => {
                format!(
                    "rpclib: server could not find function '{method}' with argument count {got}."
                )
            }
            Refusal::ArgumentCount { expected } => format!(
                "rpclib: Function '{method}' was called with an invalid number of arguments. Expected: {}, got: {got}",
                expected + 1
            ),
            Refusal::BadArgument => format!(
                "rpclib: function '{method}' (called with {got} arg(s)) threw an exception. \
                 The exception contained this information: std::bad_cast."
            ),
        }
    }
}

pub(crate) fn field<T: DeserializeOwned>(fields: &[Value], index: usize) -> Result<T, Refusal> {
    fields.get(index).and_then(|value| decode(value).ok()).ok_or(Refusal::BadArgument)
}

pub(crate) fn success(value: impl Serialize) -> Value {
    encode(carlad_wire::rpc::Reply(Ok(value)))
}

pub(crate) fn failure(message: String) -> Value {
    encode(carlad_wire::rpc::Reply::<()>(Err(message)))
}
