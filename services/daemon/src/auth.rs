//! Who may call: the bearer tokens, and TLS.

use carlad_api::v1::ErrorReason;
use http::header::AUTHORIZATION;
use tonic::transport::{
    Certificate, Identity, Server, ServerTlsConfig,
    server::{TcpConnectInfo, TlsConnectInfo},
};

use crate::{Config, Error, Result, Token, config::read_file, methods};

/// What a viewer may call, as `Service/Method`. None of these changes a world, a lease or the store.
const VIEWER_METHODS: [&str; 36] = [
    "HistoryService/GetHistoryEntry",
    "HistoryService/ListHistory",
    "HistoryService/StreamHistoryLog",
    "LeaseService/GetLease",
    "LeaseService/ListLeases",
    "LeaseService/ListPools",
    "LoopService/WatchFrames",
    "RecordingService/DownloadRecording",
    "RecordingService/GetRecorder",
    "RecordingService/GetRecording",
    "RecordingService/GetRecordingInfo",
    "RecordingService/ListRecordings",
    "RecordingService/QueryActors",
    "RecordingService/QueryBlocked",
    "RecordingService/QueryCollisions",
    "RecordingService/QuerySelectedActors",
    "RecordingService/QueryTrajectories",
    "ReplayService/GetReplay",
    "ReplayService/WatchReplay",
    "RigService/ParseRig",
    "SensorService/ListBlueprints",
    "SensorService/ListSensors",
    "ServerService/GetServer",
    "ServerService/ListServers",
    "ServerService/StreamServerLogs",
    "ServerService/WatchServer",
    "ViewService/GetPreview",
    "ViewService/ReadMapRoads",
    "ViewService/WatchFleet",
    "ViewService/WatchWorld",
    "WorldService/GetVehiclePhysics",
    "WorldService/GetWorld",
    "WorldService/ListActors",
    "WorldService/ListMaps",
    "WorldService/ReadOpenDrive",
    "WorldService/ReadRoads",
];

/// What a caller's credentials allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Full,
    Viewer,
}

impl Access {
    /// A path that is none of carlad's methods is health, reflection or unknown.
    pub(crate) fn check(self, path: &str) -> Result<()> {
        if self == Self::Full || VIEWER_METHODS.contains(&path.trim_start_matches("/carlad.v1.")) {
            return Ok(());
        }
        let Some(method) = methods::at(path) else { return Ok(()) };
        let message =
            format!("this token may only look; {} needs the daemon's full token", method.name);
        Err(Error::new(ErrorReason::NotAllowed, message))
    }
}

/// Refuses a call that lacks any of the configured credentials.
pub(crate) fn check<B>(config: &Config, request: &http::Request<B>) -> Result<Access> {
    let certified = || {
        let connection = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        connection.and_then(TlsConnectInfo::peer_certs).is_some_and(|chain| !chain.is_empty())
    };
    let mutual = config.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some());
    let header = request.headers().get(AUTHORIZATION);
    let is_sent = |token: &Token| header.is_some_and(|header| token.matches(header.as_bytes()));
    let refusal = if mutual && !certified() {
        "this daemon wants a client certificate; set CARLAD_TLS_CERT and CARLAD_TLS_KEY"
    } else if config.token.as_ref().is_none_or(is_sent) {
        return Ok(Access::Full);
    } else if config.viewer_token.as_ref().is_some_and(is_sent) {
        return Ok(Access::Viewer);
    } else if header.is_none() {
        "this daemon wants a token; set CARLAD_TOKEN, or send 'authorization: Bearer TOKEN'"
    } else {
        "the token is wrong; set CARLAD_TOKEN to the one that this daemon was started with"
    };
    Err(Error::new(ErrorReason::BadCredentials, refusal))
}

/// Turns on TLS, if it is configured.
pub(crate) fn secure(server: Server, config: &Config) -> Result<Server> {
    let Some(files) = &config.tls else { return Ok(server) };
    let identity =
        Identity::from_pem(read_file("tls.cert", &files.cert)?, read_file("tls.key", &files.key)?);
    let mut tls = ServerTlsConfig::new().identity(identity);
    if let Some(path) = &files.client_ca {
        // The handshake refuses a bad certificate. A missing one is left to `check`, which can
        // say so, and which health does not pass through.
        let authority = Certificate::from_pem(read_file("tls.client_ca", path)?);
        tls = tls.client_ca_root(authority).client_auth_optional(true);
    }
    server.tls_config(tls).map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        Error::invalid(format!(
            "cannot set up TLS: {cause}; the files of [tls] must be PEM, and the key the cert's own"
        ))
    })
}
