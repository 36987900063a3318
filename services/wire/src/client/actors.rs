//! Calls about actors and sensors.

use super::{Client, META};
use crate::dialect::RosSwitches;
use crate::rpc::Reply;
use crate::types::SpawnForm;
use crate::{
    Actor, ActorId, Attachment, Command, Definition, Description, Error, Result, Token, Transform,
    VehicleControl, VehiclePhysics,
};

impl Client {
    pub async fn definitions(&self) -> Result<Vec<Definition>> {
        self.call("get_actor_definitions", (META,)).await
    }

    pub async fn spectator(&self) -> Result<Actor> {
        self.call("get_spectator", (META,)).await
    }

    /// Describes these actors, leaving out unknown ids. The ids of all actors come from a world
    /// state.
    pub async fn actors(&self, ids: &[ActorId]) -> Result<Vec<Actor>> {
        self.call("get_actors_by_id", (META, ids)).await
    }

    pub async fn spawn(&self, description: &Description, at: Transform) -> Result<Actor> {
        self.call("spawn_actor", (META, description, at)).await
    }

    /// Spawns a child at a pose relative to its parent.
    /// If the parent is missing, the simulator refuses but leaves
    /// the new actor behind, without telling its id.
    pub async fn spawn_attached(
        &self,
        description: &Description,
        at: Transform,
        parent: ActorId,
        attachment: Attachment,
    ) -> Result<Actor> {
        const METHOD: &str = "spawn_actor_with_parent";
        match self.dialect().await?.calls.spawn_socket {
            Some(true) => self.call(METHOD, (META, description, at, parent, attachment, "")).await,
            Some(false) => self.call(METHOD, (META, description, at, parent, attachment)).await,
            None => Err(Error::UnknownForm { feature: "spawning with a parent" }),
        }
    }

    /// Destroys an actor. An unknown id is [`Error::Refused`].
    pub async fn destroy(&self, actor: ActorId) -> Result<bool> {
        self.call("destroy_actor", (META, actor)).await
    }

    /// Runs commands in order within one frame, and gives each one's actor id or refusal. A failed
    /// command does not stop the rest. With `tick_cue`, a cue follows them.
    pub async fn apply_batch(
        &self,
        commands: &[Command],
        tick_cue: bool,
    ) -> Result<Vec<Result<ActorId, String>>> {
        let form = self.spawn_form(commands).await?;
        let commands: Vec<_> = commands.iter().map(|command| command.in_form(form)).collect();
        let replies: Vec<Reply<ActorId>> =
            self.call_raw("apply_batch", (META, commands, tick_cue)).await?;
        Ok(replies.into_iter().map(|Reply(outcome)| outcome).collect())
    }

    /// Only spawns differ between builds, so a teardown never depends on learning the dialect.
    async fn spawn_form(&self, commands: &[Command]) -> Result<SpawnForm> {
        if !commands.iter().any(|command| matches!(command, Command::Spawn(_))) {
            return Ok(SpawnForm::Prefix);
        }
        let form = self.dialect().await?.spawn_form();
        let follows_up = |command: &_| matches!(command, Command::Spawn(s) if !s.then.is_empty());
        if form == SpawnForm::Prefix && commands.iter().any(follows_up) {
            return Err(Error::UnknownForm { feature: "commands that follow a spawn in a batch" });
        }
        Ok(form)
    }

    pub async fn set_transform(&self, actor: ActorId, transform: Transform) -> Result<()> {
        self.call_void("set_actor_transform", (META, actor, transform)).await
    }

    pub async fn control_vehicle(&self, actor: ActorId, control: VehicleControl) -> Result<()> {
        self.call_void("apply_control_to_vehicle", (META, actor, control)).await
    }

    pub async fn vehicle_physics(&self, actor: ActorId) -> Result<VehiclePhysics> {
        let fields = self.call("get_physics_control", (META, actor)).await?;
        VehiclePhysics::read(&fields).ok_or(Error::UnknownForm { feature: "a vehicle's physics" })
    }

    /// Wakes a sensor and gives the token to subscribe with, which on a multi-GPU server is not
    /// the actor's own. An unknown stream id gets a token too, for a stream that stays silent.
    pub async fn sensor_token(&self, stream_id: u32) -> Result<Token> {
        self.call("get_sensor_token", (META, stream_id)).await
    }

    /// Makes a sensor publish on ROS 2 even without a subscriber of its own, or stop doing so.
    pub async fn set_ros_enabled(&self, sensor: &Actor, enabled: bool) -> Result<()> {
        let (switches, id) = self.ros_target(sensor).await?;
        self.call_void(switches.setter(enabled), (META, id)).await
    }

    pub async fn is_ros_enabled(&self, sensor: &Actor) -> Result<bool> {
        let (switches, id) = self.ros_target(sensor).await?;
        self.call(switches.getter(), (META, id)).await
    }

    async fn ros_target(&self, sensor: &Actor) -> Result<(RosSwitches, u32)> {
        match (self.dialect().await?.calls.ros_switches, sensor.token()) {
            (Some(by @ RosSwitches::ByActor), _) => Ok((by, sensor.id)),
            (Some(by @ RosSwitches::ByStream), Some(token)) => Ok((by, token.stream_id)),
            (Some(RosSwitches::ByStream), None) => {
                Err(Error::Unsupported { feature: "ROS switches on an actor that is no sensor" })
            }
            (None, _) => Err(Error::Unsupported { feature: "ROS switches" }),
        }
    }
}

impl RosSwitches {
    pub(super) fn getter(self) -> &'static str {
        match self {
            Self::ByStream => "is_sensor_enabled_for_ros",
            Self::ByActor => "is_actor_enabled_for_ros",
        }
    }

    fn setter(self, enabled: bool) -> &'static str {
        match (self, enabled) {
            (Self::ByStream, true) => "enable_sensor_for_ros",
            (Self::ByStream, false) => "disable_sensor_for_ros",
            (Self::ByActor, true) => "enable_actor_for_ros",
            (Self::ByActor, false) => "disable_actor_for_ros",
        }
    }
}
