//! A second way to a simulator's RPC port, as a tunnel is. It can delay a call, and break.

use std::{
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use super::soon;

#[derive(Clone, Copy, PartialEq)]
enum Delay {
    None,
    /// The next call of this method is to wait.
    Next(&'static str),
    Waiting,
}

pub struct Relay {
    pub port: u16,
    delay: Arc<watch::Sender<Delay>>,
    connections: Arc<Mutex<JoinSet<io::Result<()>>>>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let delay = Arc::new(watch::Sender::new(Delay::None));
        let connections = Arc::new(Mutex::new(JoinSet::new()));
        let (shared, open) = (delay.clone(), Arc::downgrade(&connections));
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                open.upgrade().unwrap().lock().unwrap().spawn(forward(
                    client,
                    target,
                    shared.clone(),
                ));
            }
        });
        Self { port, delay, connections, _task: AbortOnDropHandle::new(task) }
    }

    /// Closes the connections of this moment. Dropping the relay also refuses new ones.
    pub fn disconnect(&self) {
        self.connections.lock().unwrap().abort_all();
    }

    /// Holds back the next call of `method`, and all after it, while `meanwhile` runs.
    pub fn delay(
        &self,
        method: &'static str,
        meanwhile: impl Future<Output = ()>,
    ) -> impl Future<Output = ()> {
        self.delay.send_replace(Delay::Next(method));
        async move {
            soon(self.delay.subscribe().wait_for(|delay| *delay == Delay::Waiting)).await.unwrap();
            meanwhile.await;
            self.delay.send_replace(Delay::None);
        }
    }
}

async fn forward(
    mut client: TcpStream,
    target: u16,
    delay: Arc<watch::Sender<Delay>>,
) -> io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
    let ((mut calls, mut to_client), (mut replies, mut to_server)) =
        (client.split(), server.split());
    let upstream = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = calls.read(&mut buffer).await? {
            let text = String::from_utf8_lossy(&buffer[..length]);
            if matches!(*delay.borrow(), Delay::Next(method) if text.contains(method)) {
                delay.send_replace(Delay::Waiting);
                delay.subscribe().wait_for(|delay| *delay != Delay::Waiting).await.unwrap();
            }
            to_server.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = upstream => ended,
        ended = io::copy(&mut replies, &mut to_client) => ended.map(drop),
    }
}
