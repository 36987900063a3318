//! `carlad run`.

mod descendants;
mod failures;
mod harness;
mod results;
mod signals;
mod sources;
mod standin;

use carlad_api::v1;
use carlad_standin::Remote;

use crate::support::{Daemon, NoDaemon, Running, gone, is_gone};

const POOL: &str = "[[pools]]\nname = 'warm'\nstandin = true\n";

async fn servers(daemon: &Daemon) -> Vec<v1::Server> {
    let listed = daemon.servers().list_servers(v1::ListServersRequest::default()).await;
    listed.unwrap().into_inner().servers
}

fn simulator(port: &str) -> Remote {
    Remote::new(port.parse().unwrap())
}
