//! `carlad recording record`.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use carlad_api::{
    Client,
    v1::{self, recorder::State, start_recorder_request::Target},
};
use clap::{Args, Subcommand};

use crate::{common::Common, output::notify, signals::termination, text::one_line};

const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, Subcommand)]
pub enum Record {
    /// Start the recorder, and return
    Start(Start),
    /// Record until --duration is over or Ctrl-C, and save
    Clip(Start),
    /// Stop the recorder, and save what it wrote
    Stop(ServerArgs),
    /// Show the server's latest recorder
    Status { server: String },
}

#[derive(Clone, Debug, Args)]
pub struct ServerArgs {
    server: String,
    /// The lease to act under; its end stops the recorder
    #[arg(
        long,
        value_name = "NAME",
        env = "CARLAD_LEASE",
        default_value = "",
        hide_default_value = true
    )]
    lease: String,
}

#[derive(Debug, Args)]
pub struct Start {
    #[command(flatten)]
    at: ServerArgs,
    /// The recording's name in the store
    name: String,
    /// Stop after this many simulated seconds
    #[arg(long, value_name = "S", allow_negative_numbers = true)]
    duration: Option<f64>,
    /// Also record velocities, bounding boxes and physics settings
    #[arg(long)]
    additional_data: bool,
    /// Leave the file in the Saved folder of an attached server that does not share the store
    #[arg(long)]
    on_server: bool,
}

impl Record {
    pub async fn run(self, common: &Common) -> Result<()> {
        let client = common.client()?;
        let recorder = match self {
            Self::Start(start) => start.run(&client).await?,
            Self::Clip(start) => clip(&client, start).await?,
            Self::Stop(at) => at.stop(&client).await?,
            Self::Status { server } => status(&client, server).await?,
        };
        common.output().show(&recorder, describe)
    }
}

impl Start {
    async fn run(self, client: &Client) -> Result<v1::Recorder> {
        let target = if self.on_server { Target::ServerFile } else { Target::RecordingId };
        let request = v1::StartRecorderRequest {
            server: self.at.server,
            lease: self.at.lease,
            target: Some(target(self.name)),
            additional_data: self.additional_data,
            duration_seconds: self.duration.unwrap_or_default(),
        };
        Ok(client.recordings().start_recorder(request).await?.into_inner())
    }
}

impl ServerArgs {
    async fn stop(self, client: &Client) -> Result<v1::Recorder> {
        let request = v1::StopRecorderRequest { name: self.server, lease: self.lease };
        Ok(client.recordings().stop_recorder(request).await?.into_inner())
    }
}

async fn status(client: &Client, name: String) -> Result<v1::Recorder> {
    Ok(client.recordings().get_recorder(v1::GetRecorderRequest { name }).await?.into_inner())
}

async fn clip(client: &Client, start: Start) -> Result<v1::Recorder> {
    let mut interrupted = pin!(termination()?);
    let at = start.at.clone();
    let mut recorder = start.run(client).await?;
    notify(format!("{}; Ctrl-C stops and saves", describe(&recorder)));
    while recorder.state() == State::Recording && recorder.state_detail.is_empty() {
        if tokio::time::timeout(POLL, &mut interrupted).await.is_ok() {
            break;
        }
        recorder = status(client, at.server.clone()).await?;
    }
    if recorder.state() == State::Saved { Ok(recorder) } else { at.stop(client).await }
}

fn describe(recorder: &v1::Recorder) -> String {
    let v1::Recorder { recording, server_path, frame_count, duration_seconds, .. } = recorder;
    let file = if recording.is_empty() {
        format!("{} on the server", one_line(server_path))
    } else {
        recording.clone()
    };
    let mut text = match recorder.state() {
        State::Saved => format!("saved {file}: {frame_count} frames, {duration_seconds:.2} s"),
        State::Failed => format!("failed to record {file}"),
        State::Recording | State::Unspecified => format!("recording to {file}"),
    };
    if !recorder.state_detail.is_empty() {
        text = format!("{text}; {}", recorder.state_detail);
    }
    recorder.skipped_checks.iter().fold(text, |text, check| format!("{text}\nnot checked: {check}"))
}
