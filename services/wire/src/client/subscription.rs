use bytes::Bytes;
use tokio::io::AsyncWriteExt;

use super::{Client, DEFAULT_DEADLINE, connection};
use crate::stream::{Buffers, Layout, Message, NoBuffers, Reader, Sequenced, WorldState};
use crate::{DecodeError, Error, Result, Token};

impl Client {
    /// Subscribes to a sensor, on a connection of its own. Drop the subscription to end it.
    ///
    /// The simulator does not acknowledge this, so the next frame may be missed. Keep reading: one
    /// stalled subscriber freezes a synchronous world.
    pub async fn subscribe(&self, token: Token) -> Result<Subscription> {
        let layout = match self.dialect().await?.layout() {
            Some(layout) => SensorLayout::Known(layout),
            None => SensorLayout::Awaiting(Box::new(self.world_states().await?)),
        };
        Ok(Subscription { reader: self.open_stream(token).await?, layout })
    }

    /// Subscribes to the world state, as [`Self::subscribe`] does to a sensor. It comes once a
    /// frame, and goes on across map loads.
    pub async fn world_states(&self) -> Result<WorldStates> {
        let episode = self.episode_info().await?;
        let layout = match self.shared.layout.get() {
            Some(&layout) => WorldLayout::Seen(layout),
            None => WorldLayout::Unseen { client: self.clone(), episode_id: episode.id },
        };
        Ok(WorldStates {
            reader: self.open_stream(episode.token).await?,
            layout,
            held: None,
            last: None,
        })
    }

    async fn open_stream(&self, token: Token) -> Result<Reader> {
        let address = token.endpoint(self.peer().ip()).map_err(undecodable)?;
        let mut socket =
            connection::open_socket(address, self.deadline.unwrap_or(DEFAULT_DEADLINE)).await?;
        socket.write_u32_le(token.stream_id).await.map_err(Error::closed)?;
        Ok(Reader::new(socket))
    }
}

fn undecodable(source: DecodeError) -> Error {
    Error::Undecodable { what: "a stream", source }
}

/// The messages of one sensor.
#[derive(Debug)]
pub struct Subscription {
    reader: Reader,
    layout: SensorLayout,
}

#[derive(Debug)]
enum SensorLayout {
    Known(Layout),
    /// On an unknown build. A frame's world state precedes its sensor data, and shows the layout.
    Awaiting(Box<WorldStates>),
}

impl Subscription {
    /// Waits, with no deadline, for the next message. `None` means that the simulator ended the
    /// stream, as it does when the sensor is destroyed. Dropping the future loses nothing.
    ///
    /// A message's buffer is used again once every view of its payload has been dropped.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        self.next_into(&NoBuffers).await
    }

    /// As [`Self::next`], but the socket is read straight into a buffer of the caller's.
    pub async fn next_into(&mut self, buffers: &dyn Buffers) -> Result<Option<Message>> {
        let layout = match &mut self.layout {
            SensorLayout::Known(layout) => *layout,
            SensorLayout::Awaiting(states) => match states.next_message().await? {
                Some(state) => state.layout,
                None => return Ok(None),
            },
        };
        self.layout = SensorLayout::Known(layout);
        let bytes = self.reader.next(buffers).await?;
        bytes.map(|bytes| Message::parse(layout, bytes)).transpose().map_err(undecodable)
    }
}

/// The world at one frame.
#[derive(Clone, Debug, PartialEq)]
pub struct WorldFrame {
    pub frame: u64,
    /// Simulation time.
    pub timestamp: f64,
    pub state: WorldState,
}

/// The world's frames.
#[derive(Debug)]
pub struct WorldStates {
    reader: Reader,
    layout: WorldLayout,
    /// The first message, while its layout is being checked.
    held: Option<Bytes>,
    /// What the next delta refers to, on a build that sends them.
    last: Option<Sequenced>,
}

#[derive(Debug)]
enum WorldLayout {
    Seen(Layout),
    Unseen { client: Client, episode_id: u64 },
}

impl WorldStates {
    /// As [`Subscription::next`]. Bytes that fit no known layout are [`Error::UnknownForm`].
    pub async fn next(&mut self) -> Result<Option<WorldFrame>> {
        let Some(Message { layout, header, payload }) = self.next_message().await? else {
            return Ok(None);
        };
        let state = if layout == Layout::V0_9_16 && Sequenced::is_in(&payload) {
            let next = Sequenced::parse(payload, self.last.as_ref()).map_err(undecodable)?;
            self.last.insert(next).state.clone()
        } else {
            WorldState::parse(layout, payload).map_err(undecodable)?
        };
        Ok(Some(WorldFrame { frame: header.frame, timestamp: header.timestamp, state }))
    }

    async fn next_message(&mut self) -> Result<Option<Message>> {
        if self.held.is_none() {
            self.held = self.reader.next(&NoBuffers).await?;
        }
        let Some(bytes) = self.held.clone() else { return Ok(None) };
        let layout = self.layout.resolve(&bytes).await;
        self.held = None;
        Message::parse(layout?, bytes).map(Some).map_err(undecodable)
    }
}

impl WorldLayout {
    async fn resolve(&mut self, message: &Bytes) -> Result<Layout> {
        let (client, episode_id) = match self {
            Self::Seen(layout) => return Ok(*layout),
            Self::Unseen { client, episode_id } => (client, episode_id),
        };
        let mut found = Layout::detect(message, *episode_id);
        if found.is_none() {
            // A map may have been loaded since we subscribed.
            *episode_id = client.episode_info().await?.id;
            found = Layout::detect(message, *episode_id);
        }
        // The UE 5.8 line keeps adding sensors, each of which can move the world state's index.
        if found.is_none()
            && Layout::V0_9_16.index_of_world_state(message, *episode_id).is_some()
            && client.dialect().await?.is_ue5_dev()
        {
            found = Some(Layout::V0_9_16);
        }
        let layout = found.ok_or(Error::UnknownForm { feature: "stream messages" })?;
        client.shared.layout.get_or_init(|| layout);
        *self = Self::Seen(layout);
        Ok(layout)
    }
}
