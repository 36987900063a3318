//! The tables that grow with the frames, and the tokens that join their records.

use std::{collections::BTreeMap, fmt};

use glam::{DAffine3, DQuat};
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::super::output::{Array, Output};
use crate::Result;

pub(super) const VERSION: &str = "v1.0-carlad";

/// The same export always has the same tokens. The default is the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Token(Option<[u8; 16]>);

impl Token {
    pub(super) fn named(name: impl fmt::Display) -> Self {
        Self::default().of(name)
    }

    /// That of a record which belongs to this one.
    pub(super) fn of(self, name: impl fmt::Display) -> Self {
        let digest =
            Sha256::new_with_prefix(self.0.unwrap_or_default()).chain_update(name.to_string());
        Self(digest.finalize().first_chunk().copied())
    }
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Some(bytes) => {
                serializer.collect_str(&format_args!("{:032x}", u128::from_be_bytes(bytes)))
            }
            None => serializer.serialize_str(""),
        }
    }
}

/// A frame in its parent's.
#[derive(Serialize)]
pub(super) struct Placement {
    translation: [f64; 3],
    /// A quaternion that begins with w.
    rotation: [f64; 4],
}

impl From<DAffine3> for Placement {
    fn from(pose: DAffine3) -> Self {
        let [x, y, z, w] = DQuat::from_mat3(&pose.matrix3).normalize().to_array();
        Self { translation: pose.translation.into(), rotation: [w, x, y, z] }
    }
}

pub(super) struct Tables {
    pub calibrated_sensor: Array,
    pub ego_pose: Array,
    pub instance: Array,
    pub log: Array,
    pub sample: Array,
    pub sample_annotation: Array,
    pub sample_data: Array,
    pub scene: Array,
}

impl Tables {
    pub(super) fn begin(output: &Output) -> Result<Self> {
        let table = |name| Array::new(output.text(&format!("{VERSION}/{name}.json"))?);
        Ok(Self {
            calibrated_sensor: table("calibrated_sensor")?,
            ego_pose: table("ego_pose")?,
            instance: table("instance")?,
            log: table("log")?,
            sample: table("sample")?,
            sample_annotation: table("sample_annotation")?,
            sample_data: table("sample_data")?,
            scene: table("scene")?,
        })
    }

    pub(super) fn finish(self) -> Result<()> {
        let all = [
            self.calibrated_sensor,
            self.ego_pose,
            self.instance,
            self.log,
            self.sample,
            self.sample_annotation,
            self.sample_data,
            self.scene,
        ];
        all.into_iter().try_for_each(|table| table.close()?.finish())
    }
}

/// Records that name the one before and the one after them. Each waits for its successor.
pub(super) struct Chains<T>(BTreeMap<Token, Chain<T>>);

pub(super) struct Chain<T> {
    pub first: Token,
    pub len: u64,
    pub last: Link<T>,
}

#[derive(Serialize)]
pub(super) struct Link<T> {
    pub token: Token,
    #[serde(flatten)]
    pub record: T,
    prev: Token,
    next: Token,
}

impl<T: Serialize> Chains<T> {
    pub(super) fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Adds a record to the chain of its `owner`, such as a sensor or an instance.
    pub(super) fn push(
        &mut self,
        owner: Token,
        token: Token,
        record: T,
        table: &mut Array,
    ) -> Result<()> {
        let mut link = Link { token, record, prev: Token::default(), next: Token::default() };
        let Some(chain) = self.0.get_mut(&owner) else {
            self.0.insert(owner, Chain { first: token, len: 1, last: link });
            return Ok(());
        };
        (chain.last.next, link.prev) = (token, chain.last.token);
        chain.len += 1;
        table.push(&std::mem::replace(&mut chain.last, link))
    }

    /// Writes the last records, and gives each owner's chain.
    pub(super) fn finish(self, table: &mut Array) -> Result<BTreeMap<Token, Chain<T>>> {
        self.0.values().try_for_each(|chain| table.push(&chain.last))?;
        Ok(self.0)
    }
}
