//! A few seconds of a recording, thinned to what a map needs.

use carlad_api::{Client, v1};
use serde::{Deserialize, Serialize};
use tonic::Status;

const LONGEST_SECONDS: f64 = 10.0;
/// In seconds. The page moves actors evenly between two frames.
const SPACING: f64 = 0.095;

#[derive(Debug, Deserialize)]
pub(crate) struct Period {
    name: String,
    start: f64,
    end: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Poses {
    frames: Vec<Frame>,
}

#[derive(Debug, Serialize)]
struct Frame {
    time: f64,
    /// The id, x, y and yaw of each vehicle and walker, in centimetres and degrees.
    poses: Vec<[i64; 4]>,
}

/// The last frame is always kept, so that a recording can be seen to its end.
pub(crate) async fn of_period(
    client: &Client,
    Period { name, start, end }: Period,
) -> Result<Poses, Status> {
    if end - start > LONGEST_SECONDS {
        return Err(Status::invalid_argument(format!("ask for {LONGEST_SECONDS} s at the most")));
    }
    let request = v1::QueryTrajectoriesRequest {
        name,
        start_seconds: start,
        end_seconds: Some(end),
        ..Default::default()
    };
    let mut replies = client.recordings().query_trajectories(request).await?.into_inner();
    let mut frames = Vec::<Frame>::new();
    while let Some(reply) = replies.message().await? {
        for v1::TrajectorySample { time_seconds: time, actor, pose, .. } in reply.samples {
            if frames.last().is_none_or(|last| last.time != time) {
                if matches!(&frames[..], [.., before, last] if last.time - before.time < SPACING) {
                    frames.pop();
                }
                frames.push(Frame { time, poses: Vec::new() });
            }
            let v1::Pose { location, rotation } = pose.unwrap_or_default();
            let (at, id) = (location.unwrap_or_default(), actor.unwrap_or_default().id);
            let numbers = [id.into(), at.x * 100.0, at.y * 100.0, rotation.unwrap_or_default().yaw];
            if let Some(frame) = frames.last_mut() {
                frame.poses.push(numbers.map(|number: f64| number.round() as i64));
            }
        }
    }
    Ok(Poses { frames })
}
