//! Reads, writes and queries CARLA recorder files.
