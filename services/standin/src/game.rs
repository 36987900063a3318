//! The game thread. It alone touches the world, in CARLA's order:
//!
//! ```text
//! calls → frame number + 1 → simulation → replayer, recorder → world state → sensors → (map load) → calls ...
//! ```

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use carlad_wire::Settings;
use carlad_wire::stream::{Header, WorldHeader};

use crate::call_log::Event;
use crate::calls;
use crate::clock::{Clock, DEFAULT_STEP};
use crate::life::{SEGFAULT, Stage};
use crate::maps::Map;
use crate::net::rpc::{Job, answer_directly};
use crate::net::streams::WORLD_STATE;
use crate::recorder::{Recorder, Replayer};
use crate::ros::Ros;
use crate::sensors::{self, Renderer};
use crate::server::Server;
use crate::world::World;

/// For how long an asynchronous world serves calls before each frame.
const CALL_WINDOW: Duration = Duration::from_millis(1);
/// How often a thread that waits for calls looks whether the stand-in should end.
const EXIT_POLL: Duration = Duration::from_millis(200);
/// Unreal's bounds on the seconds that one frame simulates. The time stamp advances before they apply.
const MIN_DELTA: f32 = 0.0005;
const MAX_DELTA: f32 = 0.4;
/// How far the frame number jumps at a map load, during which the engine keeps counting.
const FRAMES_SKIPPED_BY_A_LOAD: u64 = 3;

pub(crate) struct Game {
    pub server: Arc<Server>,
    pub world: World,
    settings: Settings,
    clock: Clock,
    /// The connection whose call is being served, or 0 for the server itself.
    caller: u64,
    pub frame: u64,
    pub recorder: Option<Recorder>,
    pub replayer: Replayer,
    /// Hosts by port. A Traffic Manager runs in a client, and only registers here.
    pub traffic_managers: HashMap<u16, String>,
    next_map: Option<Map>,
    renderer: Renderer,
    ros: Ros,
    started: Instant,
    last_frame: Instant,
}

pub(crate) fn spawn(server: Arc<Server>, first_map: Map, jobs: Receiver<Job>) {
    let booting = Arc::clone(&server);
    thread::spawn(move || {
        booting.life.sleep(booting.switches.boot_time);
        booting.life.pass(Stage::Boot);
        booting.rpc.queue(Job::Booted);
    });
    thread::spawn(move || Game::new(server, first_map).run(&jobs));
}

impl Drop for Game {
    /// Ends the stand-in, also after a panic, which must not look like a hang.
    fn drop(&mut self) {
        self.server.life.end(1);
        self.server.streams.close_all();
    }
}

impl Game {
    fn new(server: Arc<Server>, first_map: Map) -> Self {
        Self {
            world: World::new(Arc::clone(&server), first_map),
            settings: Settings::default(),
            clock: Clock::new(server.switches.build),
            caller: 0,
            frame: 0,
            recorder: None,
            replayer: Replayer::default(),
            traffic_managers: HashMap::new(),
            next_map: None,
            renderer: Renderer::start(Arc::clone(&server)),
            ros: Ros::start(&server),
            started: Instant::now(),
            last_frame: Instant::now(),
            server,
        }
    }

    pub fn has_episode(&self) -> bool {
        self.world.episode != 0
    }

    /// Schedules a map load for after the next frame. A world that stays synchronous needs a cue first.
    pub fn request_map(&mut self, map: Map, reset_settings: bool) {
        self.next_map = Some(map);
        if reset_settings {
            self.apply_settings(Settings::default());
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn apply_settings(&mut self, settings: Settings) {
        self.clock.set_synchronous(self.caller, settings.synchronous_mode);
        self.settings = settings;
    }

    pub fn cue(&mut self) {
        let step = self.fixed_step().unwrap_or(DEFAULT_STEP);
        self.clock.cue(self.caller, self.world.elapsed + step);
    }

    fn fixed_step(&self) -> Option<f64> {
        self.settings.fixed_delta_seconds.filter(|delta| delta.is_finite() && *delta > 0.0)
    }

    fn run(mut self, jobs: &Receiver<Job>) {
        let life = Arc::clone(&self.server.life);
        let period = Duration::from_secs(1) / self.server.switches.fps;
        while life.is_running() && !self.has_episode() {
            self.serve(jobs, EXIT_POLL);
            life.honour_exit_request();
        }
        while life.is_running() {
            self.serve_until_frame(jobs);
            self.wait_for_clients();
            life.pass(Stage::Game);
            self.step();
            life.honour_exit_request();
            if let Some(map) = self.next_map.take() {
                self.load(map);
            } else if !self.clock.is_synchronous() {
                life.sleep(period.saturating_sub(self.last_frame.elapsed()));
            }
        }
    }

    /// Serves calls until the next frame is due. As in CARLA, it ignores an exit request meanwhile.
    fn serve_until_frame(&mut self, jobs: &Receiver<Job>) {
        let window_end = Instant::now() + CALL_WINDOW;
        // With no call to begin with there is no window either, which keeps an idle world cheap.
        let mut wait = Duration::ZERO;
        while self.server.life.is_running() {
            let synchronous = self.clock.is_synchronous();
            // Calls that are already queued are served too, but a flood of them does not starve the frame.
            let overdue = !synchronous && window_end.elapsed() > EXIT_POLL;
            if self.clock.awaits_cue(self.world.elapsed) {
                self.serve(jobs, EXIT_POLL);
                wait = Duration::ZERO;
            } else if overdue || !self.serve(jobs, wait) {
                self.clock.begin_frame();
                return;
            } else if !synchronous {
                wait = window_end.saturating_duration_since(Instant::now());
            }
        }
    }

    /// Gives the official client the time that a real server's slower frames give it.
    fn wait_for_clients(&self) {
        self.server.streams.expected.wait();
        // Its Traffic Manager can miss the signal for a step that follows the last one at once.
        if self.clock.is_synchronous() && !self.traffic_managers.is_empty() {
            self.server.life.sleep(self.server.switches.traffic_frame_time);
        }
    }

    /// Does one job, if one comes in time.
    fn serve(&mut self, jobs: &Receiver<Job>, wait: Duration) -> bool {
        let Ok(job) = jobs.recv_timeout(wait) else { return false };
        self.server.life.pass(Stage::Game);
        match job {
            Job::Call(request) => {
                self.caller = request.call.connection;
                let reply = answer_directly(&self.server, &request.call)
                    .unwrap_or_else(|| calls::answer(self, &request.call));
                self.server.rpc.finish(request, reply);
            }
            Job::Disconnected(connection) => self.clock.disconnect(connection),
            Job::SecondaryConnected => {
                self.caller = 0;
                self.apply_settings(Settings {
                    synchronous_mode: true,
                    fixed_delta_seconds: Some(DEFAULT_STEP),
                    ..self.settings.clone()
                });
            }
            Job::Booted => self.begin_episode(self.world.map.clone()),
        }
        true
    }

    fn step(&mut self) {
        let real = std::mem::replace(&mut self.last_frame, Instant::now()).elapsed().as_secs_f64();
        // On ue4-dev, settings that contradict a synchronous connection last until the next frame.
        if matches!(self.clock, Clock::Targets(_)) && self.clock.is_synchronous() {
            self.settings.synchronous_mode = true;
            self.settings.fixed_delta_seconds = self.fixed_step().or(Some(DEFAULT_STEP));
        }
        let step = self.fixed_step().unwrap_or(real) as f32;
        let delta = step.clamp(MIN_DELTA, MAX_DELTA);
        let map_changed = self.world.elapsed == 0.0;
        self.frame += 1;
        self.world.elapsed += f64::from(step);
        self.ros.publish_clock(self.world.elapsed);
        let next_is_cued =
            self.clock.is_synchronous() && !self.clock.awaits_cue(self.world.elapsed);
        self.server.streams.back_to_back.store(next_is_cued, SeqCst);

        self.world.simulate(delta);
        self.replayer.advance(&mut self.world, delta.into());
        self.world.settle(delta);
        self.world.rebase();
        self.recorder.take_if(|recorder| recorder.write_frame(&self.world, delta).is_err());

        let header =
            Header { frame: self.frame, timestamp: self.world.elapsed, ..Header::default() };
        self.send_world_state(header, delta, map_changed);
        sensors::capture(&mut self.world, &self.renderer, header, delta.into());
    }

    fn send_world_state(&self, header: Header, delta: f32, map_changed: bool) {
        let (server, build) = (&self.server, self.server.switches.build);
        if !server.streams.is_watched(WORLD_STATE) {
            return;
        }
        let world = WorldHeader {
            episode_id: self.world.episode,
            platform_time: self.started.elapsed().as_secs_f64(),
            delta_seconds: delta,
            map_origin: <[f32; 3]>::from(self.world.origin).map(|metres| metres as i32),
            flags: if map_changed { WorldHeader::MAP_CHANGED } else { 0 },
        };
        let state =
            build.world_state(world, self.world.actors.values().map(|actor| actor.state(server)));
        let header = Header { sensor_index: build.layout().world_state_index(), ..header };
        server.streams.send(WORLD_STATE, &build.message(header, vec![state.encode().into()]));
    }

    fn load(&mut self, map: Map) {
        self.server.log.write(Event::Loading { map: map.name.clone() });
        self.recorder = None;
        self.world.destroy_where(|_| true);
        self.server.life.sleep(self.server.switches.map_load_time);
        self.server.life.pass(Stage::MapLoad);
        let is_low = self.server.flags.value("quality-level") == Some("Low");
        if is_low && self.server.switches.low_quality_crash {
            self.server.life.crash("Signal 11 caught.", SEGFAULT);
        }
        self.frame += FRAMES_SKIPPED_BY_A_LOAD;
        self.begin_episode(map);
    }

    fn begin_episode(&mut self, map: Map) {
        self.world.begin_episode(map);
        self.replayer.begin_episode(&mut self.world);
        self.ros.publish_map(&self.world.map.town.open_drive);
        self.last_frame = Instant::now();
        self.server.log.write(Event::Ready { map: self.world.map.name.clone() });
    }
}
