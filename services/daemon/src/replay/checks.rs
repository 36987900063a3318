//! Everything that can refuse a play, done before the world is touched.

use std::sync::Arc;

use carlad_api::v1::ErrorReason;
use carlad_recording::{PacketOrder, Width};
use carlad_wire::{
    ActorId, AttributeType, CollisionKind, Dialect, Error as WireError, RecordingFailure, Release,
    ReplayOptions, same_map,
};
use tokio::task::spawn_blocking;

use super::{
    PlayOptions, ReplaySource, Replays,
    clear::check_nothing_to_keep,
    copy::{PlayedCopy, check_size},
    plan::ReplayPlan,
    summary::Summary,
};
use crate::{
    Error, Result,
    simulator::{ReadClient, Simulator, layered_map_warning},
    store::WorkFile,
};

const MAX_PATH_BYTES: usize = 4096;
const UNREAD: [&str; 3] = [
    "that the recording is whole; a cut-off one can hang the simulator",
    "that it has this build's vector width; 0.9 and 0.10 cannot play each other's recordings",
    "that its blueprint indexes are this build's; another build's spawn the wrong things",
];
const UNKNOWN_WIDTH: &str = "that it has the vector width of this unknown build";

/// A play that nothing stands against.
#[derive(Debug)]
pub(crate) struct Checked {
    /// The name in the store, or the server-side path.
    pub recording: String,
    /// The short name of the map to play on.
    pub map: String,
    pub wanted: PlayOptions,
    /// `None` for a server-side path.
    pub(super) original: Option<Arc<WorkFile>>,
    pub(super) copy: Option<PlayedCopy>,
    pub(super) summary: Summary,
    pub(super) plan: ReplayPlan,
    pub(super) options: ReplayOptions,
    pub(super) skipped_checks: Vec<String>,
}

impl Checked {
    pub(crate) fn add_warnings(&mut self, warnings: Vec<String>) {
        self.plan.warnings.extend(warnings);
    }
}

impl Replays {
    /// Changes nothing. `own_sensors` are the caller's, which a map load may destroy.
    pub(crate) async fn check(
        &self,
        simulator: &Simulator,
        source: ReplaySource,
        wanted: PlayOptions,
        own_sensors: &[ActorId],
    ) -> Result<Checked> {
        // A query reads the whole file on the game thread.
        let client = simulator.client()?.with_deadline(self.config.simulator.hang_grace);
        let dialect = client.dialect().await?;
        let mut options = ReplayOptions {
            replay_sensors: wanted.replay_sensors,
            replay_weather: wanted.replay_weather,
            // A stored recording gets the other map in its copy, on any build.
            map_override: (wanted.map_override.clone())
                .filter(|_| matches!(source, ReplaySource::ServerPath(_))),
            ..ReplayOptions::default()
        };
        dialect.check_replay(&options)?;

        let (recording, file, summary) = match source {
            ReplaySource::Stored(name) => {
                let recording = self.store.get(&name).await?.name;
                let file = self.store.check_out(&name).await?;
                let path = file.path().to_owned();
                (recording, Some(file), spawn_blocking(move || Summary::of_file(&path)).await??)
            }
            ReplaySource::ServerPath(path) => {
                let summary = ask_simulator(simulator, &client, &path).await?;
                (path, None, summary)
            }
        };
        let skipped_checks = check_format(&summary, dialect)?;
        let mut plan = ReplayPlan::new(&wanted, &summary, simulator.definitions().await?)?;

        let loaded = simulator.current_episode().await?.map;
        let named = wanted.map_override.as_ref().unwrap_or(&summary.map);
        let map = super::map::choose(simulator, named, &loaded, &wanted).await?;
        plan.warnings.extend(layered_map_warning(named, &map));
        if wanted.keep_scene && !same_map(&map, &loaded) {
            check_nothing_to_keep(simulator, own_sensors, &map).await?;
        }
        // CARLA would look for the recorded name, so a server-side file is told of a layered town.
        let renamed = file.is_none() && !same_map(named, &map);
        options.map_override = (options.map_override.is_some() || renamed).then(|| map.clone());
        dialect.check_replay(&options)?;
        (options.start, options.follow_id) = (plan.start, plan.follow_id);
        options.duration = if plan.end < summary.duration { plan.end - plan.start } else { 0.0 };

        let (original, mut copy) = (file.map(Arc::new), None);
        if let Some(original) = original.clone() {
            let width = summary.info.as_ref().and_then(|info| info.width).unwrap_or_default();
            check_size(&plan, width, self.config.limits.upload_bytes)?;
            plan.changes.map = Some(map.clone());
            plan.changes.first_type_code = dialect.attribute_code(AttributeType::Bool);
            plan.changes.packet_order = format_of(dialect).map(|(_, order)| order);
            let copy = copy.insert(PlayedCopy::write(&self.store, original, &plan).await?);
            plan.warnings.extend(copy.warning());
            check_shared(simulator, &client, &copy.path()).await?;
        }
        Ok(Checked {
            recording,
            map,
            wanted,
            original,
            copy,
            summary,
            plan,
            options,
            skipped_checks,
        })
    }
}

fn format_of(dialect: Dialect) -> Option<(Width, PacketOrder)> {
    match dialect.release() {
        Release::Unknown => None,
        Release::V0_10_0 => Some((Width::F64, PacketOrder::DoorsFirst)),
        _ if dialect.is_ue5() => Some((Width::F64, PacketOrder::DoorsLast)),
        _ => Some((Width::F32, PacketOrder::DoorsLast)),
    }
}

/// Returns the checks that cannot be made.
fn check_format(summary: &Summary, dialect: Dialect) -> Result<Vec<String>> {
    let Some(info) = &summary.info else { return Ok(UNREAD.map(Into::into).into()) };
    let width = format_of(dialect).map(|(width, _)| width);
    info.check_playable(width.or(info.width).unwrap_or_default())?;
    Ok(width.is_none().then(|| UNKNOWN_WIDTH.into()).into_iter().collect())
}

/// An attached simulator may run on another host, in a container or as another user.
async fn check_shared(simulator: &Simulator, client: &ReadClient, path: &str) -> Result<()> {
    if simulator.is_launched() {
        return Ok(());
    }
    // Of CARLA's queries, this has the shortest answer.
    match client.recording_collisions(path, CollisionKind::Hero, CollisionKind::Hero).await {
        Err(WireError::Recording(RecordingFailure::NotFound { .. })) => Err(Error::new(
            ErrorReason::StoreNotShared,
            format!(
                "{} cannot read {path}, so it does not share carlad's files; copy the recording \
                 to its host and play it as a server-side path (--server-path), or give it the \
                 recording store under the same path",
                simulator.name
            ),
        )),
        Ok(_) | Err(WireError::Recording(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

async fn ask_simulator(simulator: &Simulator, client: &ReadClient, path: &str) -> Result<Summary> {
    let name = &simulator.name;
    if simulator.is_launched() {
        let message = format!(
            "{name} runs on carlad's own host, and plays only stored recordings; upload the file"
        );
        return Err(Error::new(ErrorReason::NotAllowed, message));
    }
    // The simulator repeats the path in an answer that is read line by line.
    if path.is_empty() || path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
        return Err(Error::invalid(format!(
            "server_path takes 1 to {MAX_PATH_BYTES} bytes, without control characters"
        )));
    }
    let text = client.recording_info(path, false).await.map_err(|error| match error {
        WireError::Recording(RecordingFailure::NotFound { path }) => Error::new(
            ErrorReason::RecordingNotFound,
            format!("{name} cannot open {path}; give a path on its host that its user may read"),
        ),
        WireError::Recording(RecordingFailure::NotARecording) => Error::new(
            ErrorReason::NotARecording,
            format!(
                "{name} says that {path} is not a recording; after one such file CARLA can say \
                 so of every file, until it is restarted"
            ),
        ),
        other => other.into(),
    })?;
    Summary::of_description(&text).ok_or_else(|| {
        let message =
            format!("{name} describes {path} in an unknown form; upload the file instead");
        Error::new(ErrorReason::SimulatorGarbled, message)
    })
}
