//! A whole file.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::budget::Budget;
use crate::signals::Signals;
use crate::{Error, Junction, Network, Result, road, xml};

/// The largest file that is read.
pub const MAX_BYTES: usize = 256 << 20;

/// A file's text, for [`Network::parse`].
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    let (file, limit, mut bytes) = (File::open(path)?, MAX_BYTES as u64, Vec::new());
    if file.metadata()?.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

impl Network {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&read_text(path)?)
    }

    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let (mut network, mut signals) = (Self::default(), Signals::default());
        let (mut budget, mut junctions) = (Budget::for_text(text), Vec::new());
        xml::for_each_part(text, |part| {
            match part.name() {
                "header" => {
                    network.geo_reference =
                        part.children("geoReference").map(|it| it.text.as_str()).collect();
                }
                "road" => {
                    let road = road::add(part, &mut network, &mut budget)?;
                    signals.add_road(part, &road, &network, &mut budget)?;
                }
                "controller" => signals.add_controller(part)?,
                "junction" => {
                    let controllers = part.children("controller").map(|it| it.word("id"));
                    junctions.push((part.word("id")?, controllers.collect::<Result<Vec<_>>>()?));
                }
                _ => {}
            }
            Ok(())
        })?;

        let mut crossing = HashMap::<_, Vec<_>>::new();
        for (index, road) in network.roads.iter().enumerate() {
            crossing.entry(road.junction.clone()).or_default().push(index);
        }
        for (id, controllers) in junctions {
            network.junctions.push(Junction {
                roads: crossing.remove(&Some(id.clone())).unwrap_or_default(),
                controllers: controllers.iter().filter_map(|id| signals.claim(id)).collect(),
                id,
            });
        }
        network.signals = signals.finish();
        Ok(network)
    }
}
