//! Finds the roads of a map by its name.

use std::path::{Path, PathBuf};

use carlad_api::v1::{self, ErrorReason};
use tokio::{sync::Mutex, task::spawn_blocking};

use crate::{Config, Error, Result, daemon::Daemon, names::check_id, simulator::read_roads_file};

/// The project folders of CARLA's packages and checkouts.
const PROJECTS: [&str; 4] = ["CarlaUE4", "CarlaUnreal", "Unreal/CarlaUE4", "Unreal/CarlaUnreal"];

/// One file is read at a time, as a large map takes a core for seconds.
static READING: Mutex<()> = Mutex::const_new(());

impl Daemon {
    /// A file comes first, since a stand-in may serve a town of its own under any name.
    pub(crate) async fn map_roads(&self, map: &str) -> Result<Vec<v1::RoadNetwork>> {
        check_id("map", map)?;
        let statuses = Vec::from_iter(self.servers.list().iter().map(|server| server.status()));
        let started = statuses.iter().filter_map(|status| status.view.install.as_ref());
        let roots = started.filter(|it| !it.root.is_empty()).map(|it| PathBuf::from(&it.root));
        let (files, name) = (candidates(&self.config, roots, map), map.to_owned());
        let reading = READING.lock().await;
        let from_file = spawn_blocking(move || {
            let _one = reading;
            files.iter().find(|file| file.is_file()).map(|file| read_roads_file(file, &name))
        });
        if let Some(parts) = from_file.await? {
            return parts;
        }
        let loaded = statuses.iter().filter(|status| town(&status.view.map) == town(map));
        match loaded.filter_map(|status| self.simulator(&status.view.name).ok()).next() {
            Some(simulator) => Ok(simulator.roads().await?.collect()),
            None => {
                let message = format!(
                    "this daemon has no roads for {map}; load that map on a server, or put {map}.xodr \
                     in a folder of 'carlad serve --standin-maps'"
                );
                Err(Error::new(ErrorReason::MapNotFound, message))
            }
        }
    }
}

/// A layered map has the roads of the plain one.
fn town(map: &str) -> &str {
    map.strip_suffix("_Opt").unwrap_or(map)
}

/// The files that may hold a map's roads. `roots` are installs besides the configured ones.
fn candidates(config: &Config, roots: impl Iterator<Item = PathBuf>, map: &str) -> Vec<PathBuf> {
    let in_install = |root: PathBuf| {
        let maps = PROJECTS.map(|project| root.join(project).join("Content/Carla/Maps"));
        // A large map has a folder of its own.
        maps.into_iter().flat_map(|maps| [maps.join("OpenDrive"), maps.join(map).join("OpenDrive")])
    };
    let of_pools = config.pools.iter().filter_map(|pool| pool.standin_maps.clone());
    let folders = (config.installs.iter().cloned().chain(roots).flat_map(in_install))
        .chain(config.standin_maps.iter().cloned().chain(of_pools));
    let files = |folder: &Path| [map, town(map)].map(|name| folder.join(format!("{name}.xodr")));
    folders.flat_map(|folder| files(&folder)).collect()
}
