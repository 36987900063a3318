//! Which maps there are: a folder's OpenDRIVE files, or else the built-in town under CARLA's names.

mod built_in;
mod signs;
mod town;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use carlad_wire::tag;

pub(crate) use self::signs::Sign;
pub(crate) use self::town::Town;
use crate::dialect::Build;
use crate::life::{lock, print};
use crate::options::{Flags, Switches};

const DEFAULT: &str = "Town10HD_Opt";
/// The map that `generate_opendrive_world` writes and then loads.
const GENERATED: &str = "OpenDriveMap";
const FOLDER: &str = "/Game/Carla/Maps/";
const SMALL_TOWNS: [&str; 6] = ["Town01", "Town02", "Town03", "Town04", "Town05", "Town10HD"];
const LARGE_TOWNS: [&str; 3] = ["Town11", "Town12", "Town13"];
const LAYERED: &str = "_Opt";

/// The meshes of `--standin-scenery`: tag, half sizes, x, y and yaw. The cars almost touch.
pub(crate) const SCENERY: [(u8, [f32; 3], [f32; 3]); 4] = [
    (tag::CAR, [2.2, 0.9, 0.75], [36.0, 11.0, 0.0]),
    (tag::CAR, [2.2, 0.9, 0.75], [40.5, 11.0, 0.0]),
    (tag::MOTORCYCLE, [1.0, 0.4, 0.55], [30.0, -10.0, 60.0]),
    (tag::DYNAMIC, [0.3, 0.3, 0.5], [22.0, -9.0, 30.0]),
];

/// A map that is ready to load.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub name: String,
    pub town: Arc<Town>,
}

impl Map {
    /// Whether CARLA streams it in tiles.
    pub fn is_large(&self) -> bool {
        LARGE_TOWNS.contains(&self.name.as_str())
    }
}

#[derive(Debug)]
pub(crate) struct Maps {
    /// Each name's file. The built-in town has none.
    files: BTreeMap<String, Option<PathBuf>>,
    generated: Mutex<Option<Arc<Town>>>,
    /// What the list puts before a name.
    prefix: &'static str,
    is_unlisted: bool,
}

impl Maps {
    pub fn new(switches: &Switches) -> Result<Self, String> {
        let files = match &switches.maps {
            Some(folder) => files_in(folder)?,
            None => stock_names(switches.build).map(|name| (name, None)).collect(),
        };
        // UE5 since May 2026 knows maps only by their short names.
        let prefix = if switches.build.is_ue5_dev() { "" } else { FOLDER };
        Ok(Self { files, generated: Mutex::default(), prefix, is_unlisted: switches.unlisted_maps })
    }

    /// The answer to `get_available_maps`.
    pub fn list(&self) -> Vec<String> {
        let listed = self.files.keys().filter(|_| !self.is_unlisted);
        listed.map(|name| format!("{}{name}", self.prefix)).collect()
    }

    /// The map of the command line, or else CARLA's default, or else the first. A broken file that
    /// nobody named is passed over, as a client may be about to load another.
    pub fn first(&self, flags: &Flags) -> Result<Map, String> {
        let exists = |name: &&str| self.find(name).is_some();
        if let Some(name) = flags.map_arguments().find(exists) {
            return self.open(name);
        }
        let mut refusal = None;
        for name in [DEFAULT].into_iter().filter(exists).chain(self.files.keys().map(|it| &**it)) {
            match self.open(name) {
                Ok(map) => {
                    refusal.inspect(|cause| print(&format!("warning: {cause}; booting {name}")));
                    return Ok(map);
                }
                Err(cause) => refusal = refusal.or(Some(cause)),
            }
        }
        Err(refusal.unwrap_or_default())
    }

    /// Takes a short name or a listed path. Like CARLA, it refuses the spelling that `get_map_info` gives.
    pub fn open(&self, name: &str) -> Result<Map, String> {
        if let Some(town) = lock(&self.generated).clone().filter(|_| name == GENERATED) {
            return Ok(Map { name: name.into(), town });
        }
        let (name, file) = self.find(name).ok_or_else(|| format!("Map '{name}' not found"))?;
        let town = match file {
            Some(file) => carlad_roads::read_text(file)
                .and_then(Town::new)
                .map_err(|cause| format!("cannot load {}: {cause}", file.display()))?,
            None => built_in::town(name),
        };
        Ok(Map { name: name.clone(), town: town.into() })
    }

    /// Takes the text of the next generated map.
    pub fn generate(&self, open_drive: String) -> carlad_roads::Result<()> {
        *lock(&self.generated) = Some(Town::new(open_drive)?.into());
        Ok(())
    }

    fn find(&self, name: &str) -> Option<(&String, &Option<PathBuf>)> {
        let name = name.strip_prefix(self.prefix).unwrap_or(name);
        let in_any_case = || self.files.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        self.files.get_key_value(name).or_else(in_any_case)
    }
}

/// Of the small towns, 1.0 has only the layered ones.
fn stock_names(build: Build) -> impl Iterator<Item = String> {
    let plain = SMALL_TOWNS.into_iter().filter(move |_| build != Build::V1_0);
    let layered = SMALL_TOWNS.map(|town| format!("{town}{LAYERED}"));
    plain.chain(LARGE_TOWNS).map(String::from).chain(layered)
}

/// `NAME.xodr` is NAME, and also NAME_Opt unless that has a file of its own.
fn files_in(folder: &Path) -> Result<BTreeMap<String, Option<PathBuf>>, String> {
    let paths = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>())
        .map_err(|cause| format!("cannot read the maps in {}: {cause}", folder.display()))?;
    let mut files = BTreeMap::new();
    for path in paths {
        let is_map = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("xodr"));
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if is_map && !name.starts_with('.') && path.is_file() {
            if !name.ends_with(LAYERED) {
                files.entry(format!("{name}{LAYERED}")).or_insert_with(|| Some(path.clone()));
            }
            files.insert(name, Some(path));
        }
    }
    if files.is_empty() {
        return Err(format!(
            "{} holds no .xodr file; a CARLA package has them in Content/Carla/Maps/OpenDrive",
            folder.display()
        ));
    }
    Ok(files)
}
