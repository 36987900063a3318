//! The loaded map's roads, which are fetched once for each episode and parsed once for each map.

mod view;

use std::{path::Path, sync::Arc};

use carlad_api::v1::{self, ErrorReason};
use carlad_roads::Network;
use carlad_wire::short_map_name;
use sha2::{Digest, Sha256};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::Simulator;
use crate::{Error, Result};

/// The latest roads of one simulator. Callers queue on it, so that only the first does the work.
#[derive(Debug, Default)]
pub(super) struct RoadsCache(Mutex<Option<Roads>>);

#[derive(Clone, Debug)]
struct Roads {
    episode_id: u64,
    map: String,
    parsed: Parsed,
}

#[derive(Clone, Debug)]
struct Parsed {
    /// Of the OpenDRIVE text. A map's name is not enough, as every generated world has the same.
    digest: [u8; 32],
    parts: Result<Arc<[v1::RoadNetwork]>>,
}

impl Simulator {
    /// At least one message, each far below gRPC's default limit.
    pub(crate) async fn roads(&self) -> Result<impl Iterator<Item = v1::RoadNetwork> + use<>> {
        let client = self.client()?;
        let mut cached = self.roads.0.lock().await;
        let episode_id = client.episode_info().await?.id;
        if let Some(roads) = cached.as_ref().filter(|roads| roads.episode_id == episode_id) {
            return roads.clone().messages();
        }
        let (map, text) = (client.map_info().await?.name, client.map_data().await?);
        if client.episode_info().await?.id != episode_id {
            let message = "a map was loaded while the roads were read; ask again";
            return Err(Error::new(ErrorReason::EpisodeChanged, message));
        }
        let earlier = cached.take().map(|roads| roads.parsed);
        let parsed = spawn_blocking(move || Parsed::of(&text, earlier)).await?;
        let roads = Roads { episode_id, map: short_map_name(&map).into(), parsed };
        cached.insert(roads).clone().messages()
    }
}

/// The same of an OpenDRIVE file, with no episode. Blocks.
pub(crate) fn read_roads_file(path: &Path, map: &str) -> Result<Vec<v1::RoadNetwork>> {
    let network = Network::open(path).map_err(|cause| {
        let message = format!("carlad cannot read the roads in {}: {cause}", path.display());
        Error::new(ErrorReason::RoadsUnreadable, message)
    })?;
    let named = |part| v1::RoadNetwork { map: map.into(), ..part };
    Ok(view::parts(&network).into_iter().map(named).collect())
}

impl Roads {
    fn messages(self) -> Result<impl Iterator<Item = v1::RoadNetwork>> {
        let (Self { episode_id, map, .. }, parts) = (self.clone(), self.parsed.parts?);
        Ok((0..parts.len()).map(move |index| v1::RoadNetwork {
            map: map.clone(),
            episode_id,
            ..parts[index].clone()
        }))
    }
}

impl Parsed {
    /// Blocks.
    fn of(text: &str, earlier: Option<Self>) -> Self {
        let digest = Sha256::digest(text).into();
        earlier.filter(|earlier| earlier.digest == digest).unwrap_or_else(|| {
            let network =
                if text.trim().is_empty() { Ok(Network::default()) } else { Network::parse(text) };
            Self { digest, parts: network.map(|it| view::parts(&it).into()).map_err(unreadable) }
        })
    }
}

fn unreadable(cause: carlad_roads::Error) -> Error {
    let message =
        format!("carlad cannot read this map's roads: {cause}; ReadOpenDrive gives their text");
    Error::new(ErrorReason::RoadsUnreadable, message)
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    /// One road with a lane and two marks, which goes round a circle of 100 m radius.
    fn coil(metres: u32) -> String {
        format!(
            r#"<OpenDRIVE><road length="{metres}" id="{}"><planView>
            <geometry s="0" x="0" y="0" hdg="0" length="{metres}"><arc curvature="0.01"/></geometry>
            </planView><lanes><laneSection s="0"><left><lane id="1" type="driving">
            <width sOffset="0" a="4" b="0" c="0" d="0"/><roadMark sOffset="0" type="solid"/>
            </lane></left><center><lane id="0"><roadMark sOffset="0" type="solid"/></lane></center>
            </laneSection></lanes></road></OpenDRIVE>"#,
            "é".repeat(1000)
        )
    }

    #[test]
    fn the_same_text_is_not_parsed_again() {
        let first = Parsed::of(&coil(100), None);
        let is_reused = |text: &str| {
            let again = Parsed::of(text, Some(first.clone()));
            Arc::ptr_eq(&again.parts.unwrap(), first.parts.as_ref().unwrap())
        };
        assert!(is_reused(&coil(100)) && !is_reused(&coil(101)));
    }

    #[test]
    fn one_lane_of_several_megabytes_comes_whole_in_small_parts() {
        let parts = Parsed::of(&coil(140_000), None).parts.unwrap();
        let sizes = Vec::from_iter(parts.iter().map(Message::encoded_len));
        assert!(sizes.iter().sum::<usize>() > 4 << 20 && sizes.iter().all(|size| *size < 1 << 20));
        let lanes = Vec::from_iter(parts.iter().flat_map(|part| &part.lanes));
        assert!(lanes.windows(2).all(|it| it[0].inner_edge.last() == it[1].inner_edge.first()));
        // A lane on the left is driven towards the road's start.
        assert_eq!(lanes[lanes.len() - 1].inner_edge.last(), Some(&v1::Vector3::default()));
        assert_eq!(lanes[0].road_id.len(), 256);
    }

    #[test]
    fn no_text_is_no_roads_and_a_broken_one_is_an_error() {
        assert_eq!(*Parsed::of("", None).parts.unwrap(), [v1::RoadNetwork::default()]);
        let error = Parsed::of("<html/>", None).parts.unwrap_err();
        assert_eq!(error.reason(), ErrorReason::RoadsUnreadable);
    }
}
