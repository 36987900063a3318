//! The `standin_*` methods. They run on the connection's thread, so they work when all else is stuck.

use super::call::{Call, Refusal, Reply, success};
use crate::life::print;
use crate::server::Server;

pub(super) fn control(server: &Server, call: &Call) -> Reply {
    match call.method.as_str() {
        "standin_hold" => server.life.hold(call.takes(1)?.arg(0)?),
        "standin_release" => server.life.release(call.takes(1)?.arg(0)?),
        "standin_crash" => server.life.crash(&call.takes(2)?.arg::<String>(0)?, call.arg(1)?),
        "standin_print" => print(&call.takes(1)?.arg::<String>(0)?),
        "standin_rubbish_rpc" => {
            server.rpc.send_to_others(call.connection, &call.takes(1)?.arg::<Vec<u8>>(0)?)
        }
        "standin_rubbish_stream" => {
            server.streams.send_raw(
                call.takes(2)?.arg(0)?,
                &[call.arg::<Vec<u8>>(1)?.into()],
                true,
            );
        }
        "standin_mute" => server.streams.mute(call.takes(1)?.arg(0)?),
        "standin_cut_off" => server.streams.cut_off(call.takes(1)?.arg(0)?),
        _ => return Err(Refusal::UnknownMethod),
    }
    Ok(success(()))
}
