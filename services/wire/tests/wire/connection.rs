use std::time::Duration;

use carlad_wire::Error;
use tokio::io::AsyncWriteExt;

use crate::fixtures::value;
use crate::peer::{Peer, success};

#[tokio::test]
async fn replies_find_their_callers_in_any_order() {
    let (client, mut peer) = Peer::pair().await;
    let simulator = async {
        let (first, second) = (peer.request().await.unwrap(), peer.request().await.unwrap());
        for request in [second, first] {
            peer.respond(&request, success(value(&request)[3][1] == 1.into())).await;
        }
    };
    let (one, two, ()) = tokio::join!(client.destroy(1), client.destroy(2), simulator);
    assert_eq!((one.unwrap(), two.unwrap()), (true, false));
}

#[tokio::test]
async fn a_call_that_times_out_mid_write_leaves_the_connection_usable() {
    let (client, mut peer) = Peer::pair().await;
    let more_than_the_socket_holds = "x".repeat(16 << 20);
    let hasty = client.with_deadline(Duration::from_millis(20));
    let outcome = hasty.load_episode(&more_than_the_socket_holds, true, 0).await;
    assert!(matches!(outcome, Err(Error::Timeout { method: "load_new_episode", .. })));

    let simulator = async {
        for frame in [1, 2] {
            let request = peer.request().await.unwrap();
            peer.respond(&request, success(frame)).await;
        }
    };
    assert_eq!(tokio::join!(client.tick_cue(), simulator).0.unwrap(), 2);
}

#[tokio::test]
async fn a_close_ends_even_a_call_without_a_deadline() {
    let (client, mut peer) = Peer::pair().await;
    let unlimited = client.without_deadline();
    assert!(!client.is_closed());
    let (outcome, _) = tokio::join!(unlimited.episode_info(), async move { peer.request().await });
    assert!(matches!(outcome, Err(Error::Closed { .. })));
    assert_eq!(client.closed().await, "the simulator closed it");
    assert!(matches!(client.version().await, Err(Error::Closed { .. })));
}

#[tokio::test]
async fn the_socket_closes_with_the_last_clone() {
    let (client, mut peer) = Peer::pair().await;
    drop(client);
    assert_eq!(peer.request().await, None);
}

#[tokio::test]
async fn bytes_that_cannot_be_followed_close_the_connection_with_the_cause() {
    let cases: [(&[u8], _); 3] = [
        (b"HTTP/1.1 400", "does not speak msgpack-rpc"),
        (b"\x94\x01\x01\xc0\xdb\xff\xff\xff\xff", "over the limit"),
        (b"\xc1", "not msgpack"),
    ];
    for (bytes, cause) in cases {
        let (client, mut peer) = Peer::pair().await;
        peer.socket.write_all(bytes).await.unwrap();
        assert!(client.closed().await.contains(cause));
    }
}

#[tokio::test]
async fn errors_are_told_apart_and_keep_the_simulators_text() {
    let (client, mut peer) = Peer::pair().await;
    let mut fail = async |response| {
        let simulator = async {
            let request = peer.request().await.unwrap();
            peer.respond(&request, response).await;
        };
        tokio::join!(client.tick_cue(), simulator).0.unwrap_err()
    };
    let not_ready = value(&carlad_wire::rpc::encode(&((0, ("episode not ready",)),)));
    assert!(fail(Ok(not_ready)).await.is_episode_not_ready());
    assert!(matches!(fail(success("text")).await, Error::Undecodable { what: "tick_cue", .. }));
    let count = "rpclib: invalid number of arguments. Expected: 12, got: 1";
    assert!(matches!(fail(Err(count.into())).await, Error::ArgumentCount { expected: 12, .. }));
    let threw = fail(Err("rpclib: it threw an exception".into())).await;
    assert!(matches!(threw, Error::Exception { message, .. } if message.ends_with("exception")));
}
