use std::net::Ipv4Addr;
use std::time::Duration;

use carlad_standin::{Event, Standin, read_call_log};
use carlad_wire::stream::Payload;
use carlad_wire::*;
use tempfile::TempDir;

pub const TIMEOUT: Duration = Duration::from_secs(60);
/// A wait that shows that something does not happen, so a slow machine cannot fail it.
pub const SHORT_TIMEOUT: Duration = Duration::from_millis(200);
pub const STEP: f64 = 0.05;
pub const CAR: &str = "vehicle.tesla.model3";
/// The only vehicle that every build has.
pub const COMMON_CAR: &str = "vehicle.nissan.patrol";

pub struct Fixture {
    pub standin: Standin,
    pub client: Client,
    pub folder: TempDir,
    states: Option<WorldStates>,
}

pub fn at(x: f32, y: f32, z: f32) -> Transform {
    Transform::new(Vec3::new(x, y, z), Rotation::default())
}

pub fn synchronous() -> Settings {
    Settings { synchronous_mode: true, fixed_delta_seconds: Some(STEP), ..Settings::default() }
}

pub async fn with_timeout<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIMEOUT, work).await.expect("the wait ran out")
}

pub async fn next(stream: &mut Subscription) -> Payload {
    with_timeout(stream.next()).await.unwrap().unwrap().decode().unwrap()
}

pub async fn connect(standin: &Standin) -> Client {
    Client::connect((Ipv4Addr::LOCALHOST, standin.rpc_port()).into())
        .await
        .unwrap()
        .with_deadline(TIMEOUT)
}

impl Fixture {
    pub async fn booting(args: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().display();
        let ours = [
            format!("--standin-call-log={path}/calls"),
            format!("--standin-saved={path}/Saved"),
            "--standin-catalogue=exact".into(),
            "--standin-subscribe-delay=0.01".into(),
        ];
        let standin =
            Standin::start(ours.iter().map(String::as_str).chain(args.iter().copied())).unwrap();
        Self { client: connect(&standin).await, standin, folder, states: None }
    }

    pub async fn ready(args: &[&str]) -> Self {
        let fixture = Self::booting(args).await;
        fixture.logged(|event| matches!(event, Event::Ready { .. })).await;
        fixture
    }

    /// A synchronous world, for [`Self::tick`].
    pub async fn stepped(args: &[&str]) -> Self {
        let mut fixture = Self::ready(args).await;
        fixture.client.set_settings(&synchronous()).await.unwrap();
        fixture.states = Some(fixture.client.world_states().await.unwrap());
        fixture.logged(|event| matches!(event, Event::Subscribe { .. })).await;
        fixture
    }

    pub fn events(&self) -> Vec<Event> {
        read_call_log(&self.folder.path().join("calls"))
            .unwrap()
            .into_iter()
            .map(|entry| entry.event)
            .collect()
    }

    pub async fn logged(&self, wanted: impl Fn(&Event) -> bool) {
        with_timeout(async {
            while !self.events().iter().any(&wanted) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        })
        .await;
    }

    pub async fn next_state(&mut self) -> WorldFrame {
        with_timeout(self.states.as_mut().unwrap().next()).await.unwrap().unwrap()
    }

    pub async fn tick(&mut self) -> WorldFrame {
        let frame = self.client.tick_cue().await.unwrap();
        let state = self.next_state().await;
        assert_eq!(state.frame, frame);
        state
    }

    pub async fn ticks(&mut self, count: usize) -> WorldFrame {
        for _ in 1..count {
            self.tick().await;
        }
        self.tick().await
    }

    pub async fn describe(&self, blueprint: &str, attributes: &[(&str, &str)]) -> Description {
        let definitions = self.client.definitions().await.unwrap();
        definitions
            .iter()
            .find(|one| one.id == blueprint)
            .unwrap()
            .describe(attributes.iter().copied())
            .unwrap()
    }

    pub async fn spawn(
        &self,
        blueprint: &str,
        attributes: &[(&str, &str)],
        pose: Transform,
    ) -> Actor {
        self.client.spawn(&self.describe(blueprint, attributes).await, pose).await.unwrap()
    }

    pub async fn mount(&self, blueprint: &str, parent: &Actor) -> Actor {
        let description = self.describe(blueprint, &[]).await;
        self.client
            .spawn_attached(&description, at(0.0, 0.0, 1.0), parent.id, Attachment::Rigid)
            .await
            .unwrap()
    }

    /// Returns once the subscription has taken effect.
    pub async fn listen(&self, sensor: &Actor) -> Subscription {
        let stream = self.client.subscribe(sensor.token().unwrap()).await.unwrap();
        self.logged(|event| matches!(event, Event::Subscribe { actor, .. } if *actor == sensor.id))
            .await;
        stream
    }

    pub fn ids_of(&self, prefix: &str) -> Vec<ActorId> {
        let actors = self.standin.remote().actors().unwrap();
        actors
            .iter()
            .filter(|actor| actor.blueprint.starts_with(prefix))
            .map(|actor| actor.id)
            .collect()
    }
}
