//! Makes a simulator reachable on the loopback port that a launcher asked for.

use std::{
    io,
    net::{Ipv4Addr, UdpSocket},
    time::Duration,
};

use carlad_api::v1;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::sleep,
};

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Dropping it closes the ports and their connections.
pub struct Forward {
    _ports: JoinSet<()>,
}

impl Forward {
    /// A client learns the streaming port from the simulator, and looks for it on the host that it
    /// called. So sensor data passes through here only from another host.
    pub async fn to(lease: &v1::Lease, port: u16) -> io::Result<Self> {
        let v1::Endpoint { host, rpc_port, streaming_port, .. } =
            lease.endpoint.clone().unwrap_or_default();
        let is_this_host = UdpSocket::bind((host.as_str(), 0)).is_ok();
        let mut ports = JoinSet::new();
        for (from, to) in [(port, rpc_port as u16), (streaming_port as u16, streaming_port as u16)]
        {
            if from != to || !is_this_host {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, from)).await;
                let listener =
                    listener.map_err(|it| io::Error::other(format!("port {from}: {it}")))?;
                ports.spawn(serve(listener, (host.clone(), to)));
            }
        }
        Ok(Self { _ports: ports })
    }
}

async fn serve(listener: TcpListener, simulator: (String, u16)) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(connections.spawn(relay(client, simulator.clone()))),
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(mut client: TcpStream, simulator: (String, u16)) -> io::Result<()> {
    let mut simulator = TcpStream::connect(simulator).await?;
    client.set_nodelay(true)?;
    simulator.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut simulator).await.map(drop)
}
