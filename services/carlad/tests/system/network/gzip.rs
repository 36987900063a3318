//! Requests that are compressed with gzip.

use carlad_api::v1::ErrorReason;
use prost::Message;
use prost_reflect::DescriptorPool;
use sha2::{Digest, Sha256};
use tonic::{Code, Request, client::Grpc, codec::CompressionEncoding::Gzip};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_prost::ProstCodec;

use super::*;
use crate::{replay::recording::TestRecording, support::refused};

#[tokio::test]
async fn every_method_takes_a_compressed_request() {
    let daemon = Daemon::with_config("health_listen = '127.0.0.1:0'").await;
    let api = DescriptorPool::decode(carlad_api::DESCRIPTORS).unwrap();
    let methods = api.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    let mut paths: Vec<_> =
        methods.map(|it| format!("/{}/{}", it.parent_service().full_name(), it.name())).collect();
    paths.extend(
        ["v1", "v1alpha"]
            .map(|it| format!("/grpc.reflection.{it}.ServerReflection/ServerReflectionInfo")),
    );
    for path in paths {
        let code = async |mut grpc: Grpc<_>| {
            grpc.ready().await.unwrap();
            let codec = ProstCodec::<(), ()>::default();
            // Only the first reply, as a watch has no last.
            let call = grpc.server_streaming(Request::new(()), path.parse().unwrap(), codec);
            let reply = soon(async { call.await?.get_mut().message().await }).await;
            reply.map_or_else(|status| status.code(), |_| Code::Ok)
        };
        let plain = code(Grpc::new(daemon.transport())).await;
        assert_eq!(
            code(Grpc::new(daemon.transport()).send_compressed(Gzip)).await,
            plain,
            "{path}"
        );
        assert_ne!(plain, Code::Unimplemented, "{path}");
    }
    for address in [daemon.options.address.clone(), side_address(&daemon, "health-listen")] {
        let health = HealthClient::new(without_credentials(&address).transport());
        health.send_compressed(Gzip).check(HealthCheckRequest::default()).await.unwrap();
    }
}

#[tokio::test]
async fn the_limit_is_on_the_decompressed_size() {
    let daemon = Daemon::with_config("[limits]\nmessage_bytes = 2000").await;
    let list = async |bytes| {
        let request = v1::ListLeasesRequest { server: "x".repeat(bytes), ..Default::default() };
        let length = request.encoded_len();
        (length, daemon.leases().send_compressed(Gzip).list_leases(request).await)
    };
    assert!(matches!(list(1997).await, (2000, Ok(_))));
    for bytes in [1998, 500_000] {
        let said = refused(list(bytes).await.1, ErrorReason::LimitReached);
        assert!(said.contains("limits.message_bytes"), "{said}");
    }
}

#[tokio::test]
async fn an_upload_is_decompressed_piece_by_piece() {
    let daemon = Daemon::with_config("[limits]\nmessage_bytes = 2000").await;
    let upload = async |name: &str, bytes: &[u8], piece_bytes| {
        let header = v1::UploadRecordingRequest {
            recording_id: name.into(),
            size_bytes: bytes.len() as u64,
            sha256: hex::encode(Sha256::digest(bytes)),
            ..Default::default()
        };
        let piece = |data: &[u8]| v1::UploadRecordingRequest {
            data: data.to_vec().into(),
            ..Default::default()
        };
        let pieces: Vec<_> =
            [header].into_iter().chain(bytes.chunks(piece_bytes).map(piece)).collect();
        daemon.recordings().send_compressed(Gzip).upload_recording(tokio_stream::iter(pieces)).await
    };
    upload("drive", &TestRecording::drive().bytes("0.9.16"), 1000).await.unwrap();
    let said = refused(upload("large", &[0; 100_000], 100_000).await, ErrorReason::LimitReached);
    assert!(said.contains("smaller pieces"), "{said}");
}
