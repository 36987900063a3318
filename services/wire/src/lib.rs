//! A native client for the CARLA simulator's RPC and streaming protocols.
