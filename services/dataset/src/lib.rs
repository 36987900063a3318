//! Reads rig files, and encodes sensor data as datasets and ROS 2 messages. It uses no network.
//!
//! A [`Dataset`] does not touch the disk. It turns frames into file writes, which end in
//! checkpoints: after each one, the files are a valid dataset of the frames so far.
//!
//! 1. Describe the frames and the sensors in a [`DatasetSpec`], and call [`Dataset::begin`].
//! 2. Pass each [`Reading`] to [`Format::encode`], on any thread.
//! 3. Pass the results to [`Dataset::add`], frame by frame, and take a [`Dataset::checkpoint`].
//! 4. Call [`Dataset::finish`], also after a failure.

#![warn(missing_docs)]

mod cloud;
mod dataset;
mod error;
mod files;
mod fisheye;
mod folder;
pub mod geometry;
mod manifest;
mod mcap;
pub mod picture;
mod pixels;
pub mod rig;
pub mod ros;
mod span;
pub mod weather;

pub use self::{
    dataset::{Dataset, DatasetSpec, Format, FrameTruth, Mount, Reading},
    error::{Error, Result},
    fisheye::FISHEYE_MODELS,
    folder::Folder,
    manifest::Manifest,
    mcap::Mcap,
    span::Span,
};
