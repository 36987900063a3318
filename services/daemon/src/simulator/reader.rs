//! The calls that change nothing in a world, and so need no guard.

use std::{net::SocketAddr, time::Duration};

use carlad_wire::{
    Actor, ActorId, Client, CollisionKind, Definition, Dialect, EpisodeInfo, MapInfo, Result,
    Settings, Subscription, Token, VehiclePhysics, Weather, WorldStates,
};

/// A [`Client`] without the calls that change a world.
#[derive(Clone, Debug)]
pub(crate) struct ReadClient(pub(super) Client);

macro_rules! reads {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        pub(crate) async fn $name(&self, $($argument: $type),*) -> Result<$output> {
            self.0.$name($($argument),*).await
        }
    )*};
}

impl ReadClient {
    reads! {
        version() -> String;
        dialect() -> Dialect;
        episode_info() -> EpisodeInfo;
        map_info() -> MapInfo;
        map_data() -> String;
        available_maps() -> Vec<String>;
        settings() -> Settings;
        weather() -> Weather;
        definitions() -> Vec<Definition>;
        spectator() -> Actor;
        actors(ids: &[ActorId]) -> Vec<Actor>;
        vehicle_physics(actor: ActorId) -> VehiclePhysics;
        traffic_manager_host(port: u16) -> Option<String>;
        subscribe(token: Token) -> Subscription;
        world_states() -> WorldStates;
        recording_info(name: &str, show_all: bool) -> String;
        recording_collisions(name: &str, first: CollisionKind, second: CollisionKind) -> String;
    }

    pub(crate) fn with_deadline(&self, deadline: Duration) -> Self {
        Self(self.0.with_deadline(deadline))
    }

    pub(crate) fn without_deadline(&self) -> Self {
        Self(self.0.without_deadline())
    }

    pub(crate) fn peer(&self) -> SocketAddr {
        self.0.peer()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}
