//! The carlad.v1 gRPC API: messages, clients and service traits.
