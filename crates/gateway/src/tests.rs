//! A whole gateway in this process, before an API server that the test plays.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::{Json, Router};
use futures_util::{SinkExt, StreamExt};
use http::Uri;
use porthole_access::Clusters;
use porthole_access::sign_in::SignIns;
use porthole_cluster::{Cluster, Mode};
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::FromGateway;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Message};

use crate::Server;
use crate::settings::*;

const TOKEN: &str = "the-token-of-ann";

/// The defaults of the flags, on a free port.
pub fn settings() -> Settings {
    Settings {
        listen: ([127, 0, 0, 1], 0).into(),
        metrics_listen: None,
        base_path: String::new(),
        allow_origin: Vec::new(),
        tls_cert: None,
        tls_key: None,
        allow_plain_http: false,
        relay_ping: Duration::from_secs(20),
        forwarding: ForwardingSettings {
            forwarded_from: Vec::new(),
            forwarded_header: http::header::FORWARDED,
        },
        admission: AdmissionSettings {
            max_connections: 4000,
            max_connections_per_user: 256,
        },
        sessions: Limits {
            max_sessions: 2000,
            max_sessions_per_user: 64,
            max_guests: 16,
            buffer: 1 << 20,
            max_frame: 64 << 10,
            grace: Duration::from_hours(1),
            idle: Duration::from_hours(4),
            lock_grace: Duration::from_hours(1),
            max_age: None,
            expiry_warning: Duration::from_mins(2),
            recheck: Duration::from_mins(1),
            heartbeat: Duration::from_secs(3),
            keep_alive: Duration::from_secs(20),
        },
        audit: AuditSettings {
            audit_log: None,
            max_audit_per_user: 32 << 20,
        },
        recordings: RecordingSettings {
            recording: RecordingMode::Off,
            recording_store: StoreLocation::Folder("porthole-recordings".into()),
            recording_input: false,
            recording_retention: None,
            max_recording_per_user: 10 << 30,
        },
        debug: DebugSettings {
            debug_image: Vec::new(),
            node_shell_image: None,
            node_shell_namespace: None,
            node_shell_limit: Duration::from_hours(1),
        },
        previews: PreviewSettings {
            preview_domain: None,
            max_previews: 500,
            max_previews_per_user: 16,
            max_preview_keys: 8,
            max_preview_connections: 128,
            preview_idle: Duration::from_hours(1),
            preview_key_life: Duration::from_hours(8),
        },
        replicas: ReplicaSettings {
            peer_listen: None,
            peers: Vec::new(),
            peer_cert: None,
            peer_key: None,
            peer_ca: None,
            drain: Duration::ZERO,
        },
    }
}

/// One cluster, called `c`.
pub fn clusters(server: String) -> Clusters {
    let (mut clusters, name) = (Clusters::default(), "c".into());
    let entry = kube::config::Cluster {
        server: Some(server),
        ..Default::default()
    };
    let info = ClusterInfo {
        name,
        ..Default::default()
    };
    clusters.add(info, Cluster::new("c", &entry, Mode::Passthrough));
    clusters
}

type Paths = Arc<Mutex<Vec<String>>>;

struct Gateway {
    address: String,
    /// What the API server was asked for.
    asked: Paths,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
}

async fn answer(State(asked): State<Paths>, uri: Uri) -> Json<Value> {
    asked.lock().unwrap().push(uri.path().into());
    Json(json!({"status": {"userInfo": {"username": "ann"}}}))
}

impl Gateway {
    async fn start(settings: Settings) -> Self {
        let (listener, asked) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            Paths::default(),
        );
        let clusters = clusters(format!("http://{}", listener.local_addr().unwrap()));
        let routes = Router::new().fallback(answer).with_state(asked.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        let sign_ins = SignIns {
            named: Vec::new(),
            launch: None,
            personal: Default::default(),
        };
        let server = Server::bind(settings, clusters, sign_ins).await.unwrap();
        let (url, (stop, stopped)) = (server.url.parse::<Uri>().unwrap(), oneshot::channel());
        Self {
            address: url.authority().unwrap().to_string(),
            asked,
            stop,
            serving: tokio::spawn(server.serve(pending::<()>(), stopped)),
        }
    }

    /// The status of a GET with these header lines.
    async fn get(&self, path: &str, headers: &str) -> u16 {
        let (mut stream, mut reply) = (
            TcpStream::connect(&self.address).await.unwrap(),
            String::new(),
        );
        let head = format!(
            "GET {path} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n{headers}\r\n",
            self.address
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        reply.split(' ').nth(1).unwrap().parse().unwrap()
    }
}

#[tokio::test]
async fn only_a_listed_route_with_a_token_from_an_allowed_origin_reaches_the_cluster() {
    let base_path = "/console".into();
    let gateway = Gateway::start(Settings {
        base_path,
        ..settings()
    })
    .await;
    let (pods, token) = (
        "/console/clusters/c/api/v1/namespaces/n/pods",
        format!("Authorization: Bearer {TOKEN}\r\n"),
    );
    assert_eq!(gateway.get(pods, "").await, 401);
    let foreign = format!("{token}Origin: https://elsewhere.example\r\n");
    assert_eq!(gateway.get(pods, &foreign).await, 403);
    assert_eq!(
        gateway.get(&pods.replace("pods", "secrets"), &token).await,
        403
    );
    assert_eq!(gateway.get(&pods.replace("/c/", "/d/"), &token).await, 404);
    assert!(gateway.asked.lock().unwrap().is_empty());
    assert_eq!(gateway.get(pods, &token).await, 200);
    assert_eq!(
        *gateway.asked.lock().unwrap(),
        ["/api/v1/namespaces/n/pods"]
    );
}

#[tokio::test]
async fn a_shell_past_the_limit_is_refused_and_audited_without_the_token() {
    let (log, mut settings) = (tempfile::NamedTempFile::new().unwrap(), settings());
    settings.audit.audit_log = Some(log.path().into());
    settings.sessions.max_sessions_per_user = 0;
    let gateway = Gateway::start(settings).await;
    let url = format!("ws://{}/api/sessions", gateway.address);
    let request = ClientRequestBuilder::new(url.parse().unwrap())
        .with_sub_protocol("v1.session.porthole")
        .with_header("Authorization", format!("Bearer {TOKEN}"));
    let stream = TcpStream::connect(&gateway.address).await.unwrap();
    let (mut socket, _) = tokio_tungstenite::client_async(request, stream)
        .await
        .unwrap();
    let (random, target) = (
        "r".repeat(22),
        json!({"cluster": "c", "namespace": "n", "pod": "p"}),
    );
    for frame in [
        json!({"hello": {"cluster": "c", "secret": random, "client": random}}),
        json!({"open": {"stream": 1, "target": target, "program": {}, "size": {"cols": 80, "rows": 24}}}),
    ] {
        socket.send(Message::text(frame.to_string())).await.unwrap();
    }
    let end = loop {
        if let Message::Text(text) = socket.next().await.unwrap().unwrap()
            && let FromGateway::Ended { end, .. } = serde_json::from_str(&text).unwrap()
        {
            break end;
        }
    };
    assert!(
        matches!(
            end,
            End::Failed(Failure::Gateway {
                code: Refusal::Limit,
                ..
            })
        ),
        "{end:?}"
    );
    drop((socket, gateway.stop));
    gateway.serving.await.unwrap();
    let text = std::fs::read_to_string(log.path()).unwrap();
    let line: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        [&line["action"], &line["user"], &line["pod"]],
        ["exec", "ann", "p"]
    );
    assert!(!text.contains(TOKEN));
}
