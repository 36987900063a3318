//! The carlad daemon: servers, leases, replay and sensors behind gRPC.
