//! Tokens, TLS, and what must stay secret.

use std::{future::poll_fn, os::unix::fs::PermissionsExt, path::Path};

use carlad_api::{ConnectOptions, v1::ErrorReason};
use prost_reflect::DescriptorPool;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;
use tonic::{Code, body::Body, client::GrpcService};

use super::{configuration::Served, *};
use crate::support::{refused, standin};

const TOKEN: &str = "4c1f9b07e2d85a36-secret";

/// A folder with a token, an authority `ca.pem`, and `cert.pem` and `key.pem` for 127.0.0.1.
fn credentials() -> TempDir {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let cert = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority);
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("ca.pem", authority.pem()),
        ("cert.pem", cert.unwrap().pem()),
        ("key.pem", key.serialize_pem()),
        ("token", format!("{TOKEN}\n")),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn token_file(folder: &Path) -> String {
    format!("token_file = {:?}\n", folder.join("token"))
}

fn tls(folder: &Path, mutual: bool) -> String {
    let [cert, key, ca] = ["cert.pem", "key.pem", "ca.pem"].map(|name| folder.join(name));
    let client_ca = if mutual { format!("client_ca = {ca:?}\n") } else { String::new() };
    format!("[tls]\ncert = {cert:?}\nkey = {key:?}\n{client_ca}")
}

fn show_certificate(options: &mut ConnectOptions, folder: &Path) {
    options.tls_cert = Some(folder.join("cert.pem"));
    options.tls_key = Some(folder.join("key.pem"));
}

/// Calls a method with an empty message.
pub async fn call(client: &Client, path: &str) -> Result<(), Status> {
    let lost = |error: tonic::transport::Error| Status::from_error(error.into());
    let mut transport = client.transport();
    poll_fn(|context| GrpcService::<Body>::poll_ready(&mut transport, context))
        .await
        .map_err(lost)?;
    // No compression, and a length of 0.
    let message = Body::new("\0".repeat(5));
    let request = http::Request::post(path).header("content-type", "application/grpc");
    let reply = soon(transport.call(request.body(message).unwrap())).await.map_err(lost)?;
    Status::from_header_map(reply.headers()).filter(|it| it.code() != Code::Ok).map_or(Ok(()), Err)
}

const LIST: &str = "/carlad.v1.LeaseService/ListPools";

fn every_method() -> Vec<String> {
    let api = DescriptorPool::decode(carlad_api::DESCRIPTORS).unwrap();
    let reflection = ["v1", "v1alpha"]
        .map(|version| format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"));
    let mut paths = Vec::from(reflection);
    for service in api.services() {
        paths.extend(service.methods().map(|it| format!("/{}/{}", service.full_name(), it.name())));
    }
    assert!(paths.len() > 40);
    paths
}

async fn only_health_answers(client: &Client) {
    for path in every_method() {
        refused(call(client, &path).await, ErrorReason::BadCredentials);
    }
    assert!(health::serving(client, "").await);
}

#[tokio::test]
async fn every_method_but_health_needs_the_token() {
    let folder = credentials();
    let mut daemon = Daemon::with_config(&token_file(folder.path())).await;
    for token in [None, Some("wrong"), Some(&TOKEN[..10])] {
        daemon.reconnect(|options| options.token = token.map(Into::into));
        only_health_answers(&daemon).await;
    }
    daemon.cli(&["server", "list"]).await.fails(1, "set CARLAD_TOKEN");
    daemon.reconnect(|options| options.token = Some(TOKEN.into()));
    for path in every_method() {
        let code = call(&daemon, &path).await.map_or_else(|status| status.code(), |()| Code::Ok);
        assert!(![Code::Unauthenticated, Code::Unimplemented].contains(&code), "{path}: {code}");
    }
}

#[tokio::test]
async fn the_viewer_token_reaches_only_the_methods_that_read() {
    let folder = credentials();
    fs::write(folder.path().join("viewer"), "\u{feff}only-looking\r\n").unwrap();
    let viewer = format!("viewer_token_file = {:?}\n", folder.path().join("viewer"));
    let mut daemon = Daemon::with_config(&(token_file(folder.path()) + &viewer)).await;
    for (token, read_only) in [(TOKEN, false), ("only-looking", true)] {
        daemon.reconnect(|options| options.token = Some(token.into()));
        let mut updates =
            daemon.views().watch_fleet(v1::WatchFleetRequest::default()).await.unwrap();
        assert_eq!(updates.get_mut().message().await.unwrap().unwrap().read_only, read_only);
    }
    let verbs = ["Get", "List", "Watch", "Read", "Query", "Download", "Parse", "ServerReflection"];
    for path in every_method() {
        let method = path.rsplit('/').next().unwrap();
        let reads = verbs.iter().any(|verb| method.starts_with(verb))
            || ["StreamServerLogs", "StreamHistoryLog"].contains(&method);
        let code = call(&daemon, &path).await.map_or_else(|status| status.code(), |()| Code::Ok);
        assert!(
            code != Code::Unauthenticated && (code != Code::PermissionDenied) == reads,
            "{path}: {code}"
        );
    }
}

#[tokio::test]
async fn a_viewer_token_needs_a_different_full_token() {
    for (token, saying) in [("", "no token"), ("same", "the same as the token")] {
        let (mut serve, state) = (crate::support::carlad(), tempfile::tempdir().unwrap());
        serve.args(["serve", "--listen", "127.0.0.1:0", "--state-dir"]).arg(state.path());
        serve.env("CARLAD_TOKEN", token).env("CARLAD_VIEWER_TOKEN", "same");
        crate::support::ran(&mut serve).await.fails(2, saying);
    }
}

#[tokio::test]
async fn tls_serves_only_those_who_trust_it_and_health_stays_plain() {
    let (folder, other) = (credentials(), credentials());
    let top = format!("health_listen = '127.0.0.1:0'\n{}", token_file(folder.path()));
    let mut daemon = Daemon::with_config(&(top + &tls(folder.path(), false))).await;
    for (trusted, works) in [(None, false), (Some(&other), false), (Some(&folder), true)] {
        daemon.reconnect(|options| {
            options.token = Some(TOKEN.into());
            options.tls_ca = trusted.map(|folder| folder.path().join("ca.pem"));
        });
        assert_eq!(call(&daemon, LIST).await.is_ok(), works);
    }
    daemon.reconnect(|options| options.token = None);
    refused(call(&daemon, LIST).await, ErrorReason::BadCredentials);
    let probe = Client::new(&ConnectOptions::new(side_address(&daemon, "health-listen"))).unwrap();
    assert!(health::serving(&probe, "carlad.ready").await);
}

#[tokio::test]
async fn mutual_tls_needs_a_certificate_from_the_authority() {
    let (folder, other) = (credentials(), credentials());
    let mut daemon = Daemon::with_config(&tls(folder.path(), true)).await;
    daemon.reconnect(|options| options.tls_ca = Some(folder.path().join("ca.pem")));
    only_health_answers(&daemon).await;
    for (shown, works) in [(&other, false), (&folder, true)] {
        daemon.reconnect(|options| show_certificate(options, shown.path()));
        assert_eq!(call(&daemon, LIST).await.is_ok(), works);
    }
}

#[tokio::test]
async fn a_daemon_shows_its_own_credentials_to_a_peer() {
    let folder = credentials();
    let guarded = token_file(folder.path()) + &tls(folder.path(), true);
    let owner = Daemon::with_config(&format!("name = 'owner'\n{guarded}{POOL}")).await;
    let peers = format!("[peers]\naddresses = [{:?}]", owner.options.address);
    let mut front = Daemon::with_config(&format!("{guarded}{POOL}size = 0\n{peers}")).await;
    front.reconnect(|options| {
        options.token = Some(TOKEN.into());
        options.tls_ca = Some(folder.path().join("ca.pem"));
        show_certificate(options, folder.path());
    });
    assert_eq!(acquire(&front).await.daemon, "owner");
}

#[tokio::test]
async fn no_secret_is_in_the_most_verbose_log_and_each_failed_call_is() {
    let folder = credentials();
    let path = |name: &str| folder.path().join(name);
    let owner = Daemon::with_config(&format!("{}{POOL}", token_file(folder.path()))).await;
    let peers = format!("[peers]\naddresses = [{:?}]\n", owner.options.address);
    let config = format!("{POOL}size = 0\n{peers}[simulator.environment]\nKEY = 'licence-key'");
    fs::write(path("c.toml"), config).unwrap();
    let served = Served::start(folder.path(), |command| {
        command.args(["--config", "c.toml"]).env("CARLAD_TOKEN", TOKEN).env("CARLAD_LOG", "trace")
    })
    .await;

    let client = served.client(TOKEN);
    acquire(&client).await;
    let target = Some(Target::Launch(standin("")));
    ask(&client, v1::AcquireLeaseRequest { target, ..from_pool() }).await.unwrap();
    let environment = fs::read(format!("/proc/{}/environ", servers(&client).await[0].pid));
    let environment = String::from_utf8(environment.unwrap()).unwrap();
    assert!(environment.contains("licence-key") && !environment.contains(TOKEN));
    refused(call(&served.client("another-token"), LIST).await, ErrorReason::BadCredentials);
    drop(served);

    let log = fs::read_to_string(path("log")).unwrap();
    for secret in [TOKEN, "another-token", "licence-key"] {
        assert_eq!(log.lines().find(|line| line.contains(secret)), None);
    }
    let entries: Vec<serde_json::Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(entries.iter().any(|entry| entry["level"] == "TRACE"));
    let failures = entries.iter().filter(|entry| entry["fields"]["reason"] == "BAD_CREDENTIALS");
    let methods: Vec<_> = failures.map(|entry| &entry["span"]["method"]).collect();
    assert_eq!(methods, [LIST]);
}

#[tokio::test]
async fn others_may_pass_through_the_state_folder_but_read_no_journal_or_log() {
    let daemon = warm(POOL).await;
    let mode =
        |name: &str| daemon.path("state").join(name).metadata().unwrap().permissions().mode();
    assert_eq!(mode("") & 0o077, 0o011);
    for name in ["journal.sqlite", "journal.sqlite-wal", "journal.sqlite-shm", "lock", "servers"] {
        assert_eq!(mode(name) & 0o077, 0, "{name}");
    }
}
