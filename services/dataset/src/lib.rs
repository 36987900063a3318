//! Reads rig files, and makes, labels and exports datasets. It uses no network.
//!
//! A [`Dataset`] does not touch the disk. It turns frames into file writes, which end in
//! checkpoints: after each one, the files are a valid dataset of the frames so far.
//!
//! 1. Describe the frames and the sensors in a [`DatasetSpec`], and call [`Dataset::begin`].
//! 2. Pass each [`Reading`] to [`Format::encode`] and run each [`labels::Job`], on any thread.
//! 3. Pass the results to [`Dataset::add`], frame by frame, and take a [`Dataset::checkpoint`].
//! 4. Call [`Dataset::finish`], also after a failure.
//!
//! [`check`], [`preview`] and [`export`] read such folders from the disk, a few frames at a time.

#![warn(missing_docs)]

pub mod check;
mod cloud;
mod dataset;
mod error;
pub mod export;
mod files;
mod fisheye;
mod folder;
pub mod geometry;
pub mod labels;
pub mod lidar;
mod manifest;
mod mcap;
pub mod noise;
pub mod picture;
mod pixels;
pub mod preview;
pub mod rig;
pub mod ros;
mod scene;
mod span;
pub mod thumbnail;
pub mod truth;
pub mod weather;

pub use self::{
    dataset::{Dataset, DatasetSpec, Format, FrameTruth, Mount, Reading},
    error::{Error, Result},
    fisheye::FISHEYE_MODELS,
    folder::Folder,
    manifest::{Earlier, Manifest, Recipe},
    mcap::Mcap,
    span::Span,
};
