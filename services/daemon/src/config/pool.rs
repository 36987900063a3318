//! A `[[pools]]` table, and the servers that it asks for.

use std::{
    fmt::Display,
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
    str::FromStr,
};

use carlad_api::v1::{
    self, launch_spec,
    restart_policy::When,
    ros_spec::{self, Domain},
};
use carlad_launch::{Mode, Rmw};
use serde::{Deserialize, Deserializer, de};

use crate::{Error, Result, names::check_id};

/// A server takes three ports in a row.
const PORT_STEP: u32 = 4;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PoolConfig {
    pub name: String,
    pub install: Option<PathBuf>,
    pub standin_maps: Option<PathBuf>,
    pub standin_switches: Vec<String>,
    pub map: String,
    pub recycle_after_uses: Option<NonZeroU32>,
    pub recycle_above_memory_mib: Option<NonZeroU32>,
    size: Option<u16>,
    standin: bool,
    dialect: String,
    #[serde(deserialize_with = "named")]
    mode: Option<Mode>,
    quality: String,
    nullrhi: bool,
    gpus: Vec<u32>,
    slots_per_gpu: Option<NonZeroU16>,
    port: Option<NonZeroU16>,
    ros2: bool,
    #[serde(deserialize_with = "named")]
    rmw: Option<Rmw>,
    ros_domain_id: Option<FirstDomain>,
    ros_map_topic: Option<MapTopic>,
    /// That of the first server, in place of the keys that describe one.
    #[serde(skip)]
    launch: Option<v1::LaunchSpec>,
}

/// A pool that a program describes, and no file.
#[derive(Clone, Debug, Default)]
pub struct PrivatePool {
    pub name: String,
    /// That of the first server. Each next one has the next ports, GPU and ROS domain.
    pub spec: v1::LaunchSpec,
    pub size: u16,
    pub gpus: Vec<u32>,
    pub recycle_after_uses: Option<NonZeroU32>,
    pub recycle_above_memory_mib: Option<NonZeroU32>,
}

impl From<PrivatePool> for PoolConfig {
    fn from(pool: PrivatePool) -> Self {
        Self {
            name: pool.name,
            map: pool.spec.map.clone(),
            recycle_after_uses: pool.recycle_after_uses,
            recycle_above_memory_mib: pool.recycle_above_memory_mib,
            size: Some(pool.size),
            slots_per_gpu: NonZeroU16::new(pool.size).filter(|_| !pool.gpus.is_empty()),
            gpus: pool.gpus,
            launch: Some(pool.spec),
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum MapTopic {
    Auto,
    Required,
    Waived,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "give the first server's domain, or \"auto\"")]
enum FirstDomain {
    Id(u16),
    Auto(Auto),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Auto {
    Auto,
}

/// One server that a pool should have.
#[derive(Debug)]
pub(crate) struct Slot {
    pub id: String,
    pub spec: v1::LaunchSpec,
}

impl PoolConfig {
    /// Fills in the name and the install, and refuses keys that contradict each other.
    pub(super) fn resolve(&mut self, default_install: Option<&PathBuf>) -> Result<()> {
        if self.name.is_empty() {
            self.name = "default".into();
        }
        check_id("pool", &self.name)?;
        check_id("server", &self.server_id(self.size()))?;
        let has_ros_keys =
            self.rmw.is_some() || self.ros_domain_id.is_some() || self.ros_map_topic.is_some();
        let has_standin_keys = self.standin_maps.is_some() || !self.standin_switches.is_empty();
        self.standin |= has_standin_keys;
        let problem: String = if has_standin_keys && self.install.is_some() {
            "standin_maps and standin_switches are for the stand-in; remove them or install".into()
        } else if self.standin && self.install.is_some() {
            "give it an install or standin = true, not both".into()
        } else if !self.standin && !self.dialect.is_empty() {
            "dialect needs standin = true".into()
        } else if !self.ros2 && has_ros_keys {
            "rmw, ros_domain_id and ros_map_topic need ros2 = true".into()
        } else if self.gpus.is_empty() && self.slots_per_gpu.is_some() {
            "slots_per_gpu needs a list of gpus, such as gpus = [0]".into()
        } else if self.nullrhi && !self.gpus.is_empty() {
            "nullrhi uses no GPU; remove either it or gpus".into()
        } else if let Some(room) = self.gpu_slots().filter(|room| *room < self.size()) {
            format!("its GPUs have slots for {room} servers; lower size, or raise slots_per_gpu")
        } else {
            if !self.standin && self.install.is_none() {
                self.install = default_install.cloned();
            }
            return Ok(());
        };
        Err(Error::invalid(problem))
    }

    /// The error for a fault in this table.
    pub(crate) fn cannot_work(&self, cause: impl Display) -> Error {
        Error::invalid(format!("the pool {:?} cannot work: {cause}", self.name))
    }

    pub(crate) fn size(&self) -> u16 {
        self.size.or(self.gpu_slots()).unwrap_or(1)
    }

    fn gpu_slots(&self) -> Option<u16> {
        let gpus = u16::try_from(self.gpus.len()).unwrap_or(u16::MAX);
        let each = self.slots_per_gpu.map_or(1, NonZeroU16::get);
        (gpus > 0).then(|| gpus.saturating_mul(each))
    }

    fn server_id(&self, index: u16) -> String {
        format!("{}-{index}", self.name)
    }

    pub(crate) fn has_server(&self, id: &str) -> bool {
        id.starts_with(&self.name) && (0..self.size()).any(|index| self.server_id(index) == id)
    }

    pub(crate) fn slots(&self) -> Vec<Slot> {
        let slot = |index| Slot { id: self.server_id(index), spec: self.spec(index) };
        (0..self.size()).map(slot).collect()
    }

    fn spec(&self, index: u16) -> v1::LaunchSpec {
        let mut spec = self.launch.clone().unwrap_or_else(|| self.spec_of_keys());
        if spec.port != 0 {
            spec.port += PORT_STEP * u32::from(index);
        }
        spec.gpu = self.gpus.iter().cycle().nth(index.into()).copied();
        if let Some(ros) = &mut spec.ros {
            ros.domain = match ros.domain {
                Some(Domain::DomainId(first)) => Some(Domain::DomainId(first + u32::from(index))),
                // CARLA's releases know no other, and a lone server has it to itself.
                None if self.size() == 1 => None,
                _ => Some(Domain::AutoDomain(true)),
            };
        }
        // The supervisor replaces a server that crashed or hung, with back-off.
        spec.restart_policy = Some(v1::RestartPolicy {
            when: When::Always.into(),
            max_restarts: u32::MAX,
            ..Default::default()
        });
        spec
    }

    fn spec_of_keys(&self) -> v1::LaunchSpec {
        let source = match &self.install {
            Some(path) => Some(launch_spec::Source::Install(path.display().to_string())),
            None => self.standin.then(|| {
                launch_spec::Source::Standin(v1::StandinSpec { dialect: self.dialect.clone() })
            }),
        };
        let mode = match self.mode {
            None | Some(Mode::Auto) => launch_spec::Mode::Unspecified,
            Some(Mode::Package) => launch_spec::Mode::Package,
            Some(Mode::Editor) => launch_spec::Mode::Editor,
        };
        v1::LaunchSpec {
            source,
            mode: mode.into(),
            standin_maps: (self.standin_maps.as_ref())
                .map(|folder| folder.display().to_string())
                .unwrap_or_default(),
            standin_switches: self.standin_switches.clone(),
            map: self.map.clone(),
            port: self.port.map_or(0, |port| port.get().into()),
            nullrhi: self.nullrhi,
            quality: self.quality.clone(),
            ros: self.ros2.then(|| self.ros_spec()),
            ..Default::default()
        }
    }

    fn ros_spec(&self) -> v1::RosSpec {
        let rmw = match self.rmw.unwrap_or_default() {
            Rmw::FastDds => ros_spec::Rmw::Fastdds,
            Rmw::CycloneDds => ros_spec::Rmw::Cyclonedds,
            Rmw::Zenoh => ros_spec::Rmw::Zenoh,
        };
        let map_topic = match self.ros_map_topic {
            None | Some(MapTopic::Auto) => ros_spec::MapTopic::Unspecified,
            Some(MapTopic::Required) => ros_spec::MapTopic::Required,
            Some(MapTopic::Waived) => ros_spec::MapTopic::Waived,
        };
        let domain = self.ros_domain_id.map(|first| match first {
            FirstDomain::Id(id) => Domain::DomainId(id.into()),
            FirstDomain::Auto(Auto::Auto) => Domain::AutoDomain(true),
        });
        v1::RosSpec { rmw: rmw.into(), domain, map_topic: map_topic.into() }
    }
}

/// Takes the same spellings as the command line.
fn named<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(input)?.parse().map(Some).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn specs(table: &str) -> Vec<v1::LaunchSpec> {
        let mut pool: PoolConfig = toml::from_str(table).unwrap();
        pool.resolve(None).unwrap();
        pool.slots().into_iter().map(|slot| slot.spec).collect()
    }

    #[test]
    fn servers_fill_the_gpus_evenly() {
        let gpus = |table| specs(table).iter().map(|spec| spec.gpu.unwrap()).collect::<Vec<_>>();
        assert_eq!(gpus("gpus = [2, 5]\nslots_per_gpu = 2"), [2, 5, 2, 5]);
        assert_eq!(gpus("gpus = [2, 5]\nslots_per_gpu = 4\nsize = 3"), [2, 5, 2]);
    }

    #[test]
    fn each_server_has_its_own_ports_and_domain() {
        let second = |table| specs(table).remove(1);
        let fixed = second("size = 2\nport = 3000\nros2 = true\nros_domain_id = 40");
        assert_eq!((fixed.port, fixed.ros.unwrap().domain), (3004, Some(Domain::DomainId(41))));
        let free = second("size = 2\nros2 = true\nrmw = 'CycloneDDS'");
        assert_eq!((free.port, free.ros.unwrap().domain), (0, Some(Domain::AutoDomain(true))));
    }

    #[test]
    fn a_lone_server_is_on_the_default_domain_unless_told_otherwise() {
        let domain = |table| specs(table).remove(0).ros.unwrap().domain;
        assert_eq!(domain("ros2 = true"), None);
        assert_eq!(domain("ros2 = true\nros_domain_id = 'auto'"), Some(Domain::AutoDomain(true)));
    }
}
