//! A stand-in that speaks CARLA's protocols and needs no GPU.
