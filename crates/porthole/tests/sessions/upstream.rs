//! Trouble between the gateway and the container.

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use futures_util::StreamExt;
use porthole_protocol::channel::{Incoming, Size, V4};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program};
use porthole_shell::launch::Launch;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::setup::{NODE, PATIENCE, Setup, entry_of, eventually, gateway_for, pod};
use crate::support;
use crate::tab::{Tab, dial_at, random};

#[derive(Clone, Copy, PartialEq)]
enum Network {
    Up,
    /// Sockets that carry an exec go on, and no other request gets through.
    NoRequests,
    /// Open connections are kept, and carry nothing.
    BlackHole,
}

/// A gateway that reaches the cluster through a TCP relay. The relay has a
/// thread of its own, since tests block theirs.
async fn behind_a_relay(flags: &[&str]) -> (Setup, watch::Sender<Network>) {
    let mut entry = entry_of(support::cluster());
    let server: http::Uri = entry["server"].as_str().unwrap().parse().unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    entry["server"] = format!(
        "https://{}{}",
        listener.local_addr().unwrap(),
        server.path()
    )
    .into();
    entry["tls-server-name"] = server.host().into();
    let address = format!(
        "{}:{}",
        server.host().unwrap(),
        server.port_u16().unwrap_or(443)
    );
    let (switch, network) = watch::channel(Network::Up);
    let relay = async move {
        let listener = TcpListener::from_std(listener).unwrap();
        // The first connection signs in, and then becomes the exec socket.
        for number in 0.. {
            let (mut near, _) = listener.accept().await.unwrap();
            let mut far = TcpStream::connect(&address).await.unwrap();
            let mut network = network.clone();
            tokio::spawn(async move {
                let hole = *network.borrow() != Network::BlackHole;
                let stops = |now: &Network| match now {
                    Network::Up => false,
                    Network::NoRequests => number > 0,
                    Network::BlackHole => hole,
                };
                tokio::select! {
                    biased;
                    _ = network.wait_for(stops) => {}
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => return,
                }
                drop(network.wait_for(|now| *now != Network::BlackHole).await);
            });
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build();
    std::thread::spawn(move || runtime.unwrap().block_on(relay));
    (Setup::through(&entry, flags).await, switch)
}

fn is_lost(end: &End) -> bool {
    matches!(end, End::Failed(Failure::Lost { .. }))
}

#[tokio::test]
async fn an_api_server_out_of_reach_neither_ends_a_shell_nor_bars_its_owner() {
    let (setup, network) = behind_a_relay(&["--session-recheck=3s"]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    network.send_replace(Network::NoRequests);
    eventually("rechecks fail", || {
        setup.gateway.log().matches("cannot reach").count() >= 3
    })
    .await;
    tab.cut();
    tab.connect().await.unwrap();
    assert_eq!(tab.ask(shell, "alive").await, "alive");

    let mut newcomer = Tab::new(&setup.gateway, "test", &tab.token, &random());
    let refused = newcomer.connect().await.unwrap_err();
    assert!(matches!(
        refused,
        Failure::Gateway {
            code: Refusal::Unreachable,
            ..
        }
    ));
    network.send_replace(Network::Up);
}

#[tokio::test]
async fn a_quiet_exec_is_kept_and_a_silent_one_is_lost_and_hung_up() {
    let (setup, network) = behind_a_relay(&["--session-keep-alive=1s"]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    assert_eq!(tab.ask(shell, "$(sleep 5)kept").await, "kept");
    let pid = tab.ask(shell, "$$").await;
    network.send_replace(Network::BlackHole);
    let end = tab.ended(shell).await;
    assert!(is_lost(&end), "{end:?}");
    assert_eq!(tab.closed(shell).await, None);
    assert!(!setup.is_running("test-pod", &pid));
}

#[tokio::test]
async fn a_job_whose_link_is_lost_runs_on() {
    let (setup, network) = behind_a_relay(&["--session-keep-alive=1s"]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    let seconds = setup.sleep_in(&mut tab, shell).await;
    network.send_replace(Network::BlackHole);
    let remains = tab.closed(shell).await.unwrap().message();
    assert!(
        remains.contains(&format!("“sleep {seconds}” still runs")),
        "{remains}"
    );
    assert!(setup.is_sleeping("test-pod", &seconds));
}

#[tokio::test]
async fn a_node_that_dies_is_a_loss_and_one_that_refuses_locks_nobody_out() {
    support::sandbox();
    let _alone = NODE.write().await;
    let setup = Setup::for_faults();
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    let pid = tab.ask(shell, "$$").await;
    setup.cluster.fault("drop");
    let end = tab.ended(shell).await;
    assert!(is_lost(&end), "{end:?}");
    assert_eq!(tab.closed(shell).await, None);
    assert!(!setup.is_running("test-pod", &pid));

    setup.cluster.fault("unauthorized");
    let command = tab.command("true");
    let end = tab.ended(command).await;
    setup.cluster.fault("none");
    assert!(
        matches!(end, End::Failed(Failure::Cluster { status: 401, .. })),
        "{end:?}"
    );
    tab.shell().await;
}

/// A client sends the first size after its handshake, by when the command may have started.
#[tokio::test]
async fn a_command_that_starts_before_any_size_has_come_gets_the_launchs() {
    let setup = Setup::new(&[]).await;
    let program = Program {
        command: Some("stty size".into()),
        ..Program::default()
    };
    let launch = Launch::new(&program, Size { cols: 97, rows: 31 }, "mark");
    let path = pod("test-pod").exec_path(launch.argv(), true);
    let (address, token) = (&setup.gateway.address, setup.token("test-sa"));
    let mut socket = dial_at(address, &format!("/clusters/test{path}"), V4, Some(&token)).await;
    let mut output = Vec::new();
    while let Some(Ok(message)) = timeout(PATIENCE, socket.next()).await.unwrap() {
        if let Incoming::Stdout(bytes) = Incoming::parse(&message.into_data()) {
            output.extend_from_slice(bytes);
        }
    }
    let output = String::from_utf8_lossy(&output);
    assert!(output.contains("31 97\r\n"), "{output:?}");
}

/// A stand-in for an API server that has no SelfSubjectReview and no v4.
async fn odd_api_server() -> serde_json::Value {
    let review = async |headers: HeaderMap| match headers["authorization"].as_bytes() {
        b"Bearer refused" => (StatusCode::UNAUTHORIZED, ""),
        _ => (StatusCode::CREATED, r#"{"status":{"allowed":false}}"#),
    };
    let exec = async |headers: HeaderMap| match headers["sec-websocket-protocol"].as_bytes() {
        b"v5.channel.k8s.io" => (StatusCode::INTERNAL_SERVER_ERROR, "asked for v5"),
        _ => (StatusCode::FORBIDDEN, ""),
    };
    let routes = Router::new()
        .route(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            post(review),
        )
        .route("/api/v1/namespaces/test-ns/pods/test-pod/exec", get(exec));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = hyper_util::service::TowerToHyperService::new(routes.clone());
            let stream = hyper_util::rt::TokioIo::new(stream);
            tokio::spawn(
                hyper::server::conn::http1::Builder::new().serve_connection(stream, service),
            );
        }
    });
    serde_json::json!({ "server": server })
}

#[tokio::test]
async fn without_self_review_only_the_identical_token_is_the_same_sign_in() {
    let gateway = gateway_for(&odd_api_server().await, &[]);
    let secret = random();
    let welcome = async |token| Tab::new(&gateway, "test", token, &secret).connect().await;
    let first = welcome("one").await.unwrap();
    assert_eq!(first.user, None);
    assert_eq!(welcome("one").await.unwrap().epoch, first.epoch);
    assert_ne!(welcome("two").await.unwrap().epoch, first.epoch);
    assert_eq!(
        welcome("refused").await.unwrap_err().cluster_status(),
        Some(401)
    );
}

#[tokio::test]
async fn v5_is_offered_once_v4_is_refused() {
    let gateway = gateway_for(&odd_api_server().await, &[]);
    let mut tab = Tab::sign_in(&gateway, "any").await;
    let command = tab.command("true");
    let (status, body) = (500, "asked for v5".into());
    assert_eq!(
        tab.ended(command).await,
        End::Failed(Failure::Cluster { status, body })
    );
}
