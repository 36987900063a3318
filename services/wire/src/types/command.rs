//! The commands of a batch. Each travels as `[[index, [field...]]]`.

use rmpv::Value;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};

use crate::array::{or_default, required};
use crate::rpc::Optional;
use crate::stream::WalkerState;
use crate::{ActorId, Attachment, Description, Transform, Vec3, VehicleControl};

const SPAWN: u8 = 0;
const DESTROY: u8 = 1;
const VEHICLE_CONTROL: u8 = 2;
const WALKER_CONTROL: u8 = 4;
const TRANSFORM: u8 = 6;
const TARGET_VELOCITY: u8 = 8;
const TARGET_ANGULAR_VELOCITY: u8 = 9;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Spawn(Spawn),
    Destroy(ActorId),
    VehicleControl(ActorId, VehicleControl),
    Transform(ActorId, Transform),
    /// Any other of CARLA's commands. Most have the actor's id as their first field.
    Other {
        index: u8,
        fields: Vec<Value>,
    },
}

/// In a batch the simulator always attaches rigidly, so there is no attachment to choose.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spawn {
    pub description: Description,
    /// Relative to the parent, if there is one.
    pub transform: Transform,
    pub parent: Option<ActorId>,
    /// Run afterwards, with actor 0 standing for the new one. Their failures are not reported.
    pub then: Vec<Command>,
}

/// Which fields of a spawn command follow the parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpawnForm {
    /// None: every build reads this prefix alike, but it has no room for follow-up commands.
    Prefix,
    Plain,
    WithSocket,
}

impl Command {
    /// Sets a walker's control. The direction's length scales the speed, in metres a second.
    pub fn walker_control(actor: ActorId, control: WalkerState) -> Self {
        let WalkerState { direction, speed, jump } = control;
        let control = Value::Array(vec![vector(direction), speed.into(), jump.into()]);
        Self::Other { index: WALKER_CONTROL, fields: vec![actor.into(), control] }
    }

    /// Sets the velocity of an actor's physics once, in metres a second in the world's axes.
    pub fn velocity(actor: ActorId, velocity: Vec3) -> Self {
        Self::Other { index: TARGET_VELOCITY, fields: vec![actor.into(), vector(velocity)] }
    }

    /// As [`Self::velocity`], in degrees a second about the world's axes.
    pub fn angular_velocity(actor: ActorId, velocity: Vec3) -> Self {
        Self::Other { index: TARGET_ANGULAR_VELOCITY, fields: vec![actor.into(), vector(velocity)] }
    }

    pub(crate) fn in_form(&self, form: SpawnForm) -> impl Serialize {
        InForm(self, form)
    }
}

fn vector(Vec3 { x, y, z }: Vec3) -> Value {
    Value::from_iter([x, y, z])
}

struct InForm<'a>(&'a Command, SpawnForm);

impl Serialize for InForm<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        fn tagged<S: Serializer>(out: S, index: u8, of: impl Serialize) -> Result<S::Ok, S::Error> {
            ((index, of),).serialize(out)
        }
        let Self(command, form) = *self;
        match command {
            Command::Spawn(Spawn { description, transform, parent, then }) => {
                let parent = Optional(*parent);
                let then: Vec<_> = then.iter().map(|command| InForm(command, form)).collect();
                match form {
                    SpawnForm::Prefix => tagged(out, SPAWN, (description, transform, parent)),
                    SpawnForm::Plain => tagged(out, SPAWN, (description, transform, parent, then)),
                    SpawnForm::WithSocket => {
                        let fields = (description, transform, parent, Attachment::Rigid, "", then);
                        tagged(out, SPAWN, fields)
                    }
                }
            }
            Command::Destroy(actor) => tagged(out, DESTROY, (actor,)),
            Command::VehicleControl(actor, to) => tagged(out, VEHICLE_CONTROL, (actor, to)),
            Command::Transform(actor, to) => tagged(out, TRANSFORM, (actor, to)),
            Command::Other { index, fields } => tagged(out, *index, fields),
        }
    }
}

/// Writes 0.9.16's form. The client writes whichever form its simulator takes.
impl Serialize for Command {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        InForm(self, SpawnForm::WithSocket).serialize(serializer)
    }
}

deserialize_array!(Command, |seq| required::<Variant, _>(seq)?.0);

struct Variant(Command);

deserialize_array!(Variant, |seq| Variant(match required(seq)? {
    SPAWN => Command::Spawn(required(seq)?),
    DESTROY => Command::Destroy(required::<OnActor<IgnoredAny>, _>(seq)?.0),
    VEHICLE_CONTROL => {
        let OnActor(actor, control) = required(seq)?;
        Command::VehicleControl(actor, control.unwrap_or_default())
    }
    TRANSFORM => {
        let OnActor(actor, transform) = required(seq)?;
        Command::Transform(actor, transform.unwrap_or_default())
    }
    index => Command::Other { index, fields: required(seq)? },
}));

struct OnActor<T>(ActorId, Option<T>);

deserialize_array!(OnActor<T>, |seq| OnActor(or_default(seq)?, seq.next_element()?));

#[derive(Deserialize)]
#[serde(untagged)]
enum AfterParent {
    Attachment(#[expect(dead_code, reason = "CARLA ignores it too")] Attachment),
    Commands(Vec<Command>),
}

deserialize_array!(Spawn, |seq| Spawn {
    description: or_default(seq)?,
    transform: or_default(seq)?,
    parent: or_default::<Optional<_>, _>(seq)?.0,
    then: match seq.next_element()? {
        Some(AfterParent::Attachment(_)) => {
            let _socket: String = or_default(seq)?;
            or_default(seq)?
        }
        Some(AfterParent::Commands(commands)) => commands,
        None => Vec::new(),
    },
});
