//! The grace period, the idle limit and the lock, at their defaults.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{FromClient, FromGateway, Hello, Message, Work};
use porthole_session::Event;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::{SIZE, hello_in, streams, target, terminals};
use crate::features::terminals::life::{check_when_due, follow_locks};
use crate::features::terminals::shell::{Shell, now};
use crate::features::terminals::streams::{Streams, Task};
use crate::features::terminals::{Poll, Terminals};

const MINUTE: Duration = Duration::from_secs(60);

fn hello() -> Hello {
    hello_in(r#"{"hello":{"cluster":"c","secret":"s","client":"i"}}"#)
}

/// A JWT that expires in a quarter of an hour.
fn short_token() -> String {
    let exp = (SystemTime::now() + 15 * MINUTE)
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let parts = [r#"{"alg":"none"}"#, &format!(r#"{{"exp":{exp}}}"#), "sig"];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
}

/// Opens stream 1, or attaches it again.
fn open(socket: &mut Streams) -> Option<Arc<Shell>> {
    let open = FromClient::Open {
        stream: 1,
        target: target(),
        program: Program::default(),
        size: SIZE,
    };
    match socket
        .control(&serde_json::to_string(&open).unwrap())
        .unwrap()?
    {
        Task::Start(shell) => Some(shell),
        Task::List(_) => None,
    }
}

/// A session at its prompt, and its end: after how many minutes, and why.
fn start(
    gateway: &Arc<Terminals>,
    token: &str,
) -> (Streams, Arc<Shell>, JoinHandle<(u64, String)>) {
    let mut socket = streams(gateway, &hello(), token);
    let Some(session) = open(&mut socket) else {
        panic!("nothing started");
    };
    session.tell(Event::Started);
    let (watched, grant) = (session.clone(), socket.grant.lasting());
    let start = Instant::now();
    let end = tokio::spawn(async move {
        tokio::select! {
            never = follow_locks(&watched, &grant) => never,
            never = check_when_due(&watched, || async { Some(Work::Idle) }) => never,
            () = watched.until(|it| it.end().is_some()) => {}
        }
        let Some(End::Failed(reason)) = watched.read(|it| it.end().cloned()) else {
            panic!("it was not stopped")
        };
        ((start.elapsed().as_secs() + 30) / 60, reason.message())
    });
    (socket, session, end)
}

/// All that `socket` has to send: its control frames, and whether there was data.
fn drain(socket: &mut Streams) -> (Vec<FromGateway>, bool) {
    let (mut frames, mut data) = (Vec::new(), false);
    while let Poll::Send(message) = socket.poll(now()) {
        match message {
            Message::Text(text) => frames.push(serde_json::from_str(&text).unwrap()),
            Message::Binary(_) => data = true,
        }
    }
    (frames, data)
}

#[tokio::test(start_paused = true)]
async fn the_grace_period_runs_from_the_last_detachment_or_the_last_output() {
    let gateway = terminals(1 << 20);
    let (first, session, end) = start(&gateway, "t");
    sleep(10 * MINUTE).await;
    drop(first);
    sleep(4 * MINUTE).await;
    let mut second = streams(&gateway, &hello(), "t");
    assert!(open(&mut second).is_none());
    sleep(10 * MINUTE).await;
    drop(second);
    sleep(4 * MINUTE).await;
    session.tell(Event::Printed(b"$ "));
    assert_eq!(
        end.await.unwrap(),
        (88, "the session was detached for 1h".into())
    );
}

#[tokio::test(start_paused = true)]
async fn an_expiring_token_warns_then_locks_then_ends() {
    let (mut socket, session, end) = start(&terminals(1 << 20), &short_token());
    sleep(12 * MINUTE).await;
    let warns = |frame: &FromGateway| matches!(frame, FromGateway::Expiring { .. });
    assert!(!drain(&mut socket).0.iter().any(warns));
    sleep(MINUTE).await;
    assert!(matches!(
        drain(&mut socket).0[..],
        [FromGateway::Expiring { seconds: 119..=120 }]
    ));

    sleep(2 * MINUTE).await;
    session.tell(Event::Printed(b"private"));
    socket.data(b"\0\0\0\0\x01\0\0\0\0\0\0\0\0ls\r").unwrap();
    assert_eq!(session.next_for_process(), None);
    open(&mut socket);
    let (frames, data) = drain(&mut socket);
    assert!(matches!(
        frames[..],
        [FromGateway::Locked {
            seconds: 3599..=3600
        }]
    ));
    assert!(!data);
    assert_eq!(
        end.await.unwrap(),
        (75, "the session had no valid token for 1h".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_token_starts_the_grace_period_afresh() {
    let gateway = terminals(1 << 20);
    let (mut old, _, end) = start(&gateway, &short_token());
    sleep(16 * MINUTE).await;
    drain(&mut old);
    sleep(44 * MINUTE).await;
    let _new = streams(&gateway, &hello(), "fresh");
    assert_eq!(
        end.await.unwrap(),
        (120, "the session was detached for 1h".into())
    );
}

#[tokio::test(start_paused = true)]
async fn an_unused_sign_in_and_its_token_are_forgotten() {
    let gateway = terminals(1 << 20);
    tokio::spawn(gateway.clone().maintain());
    let socket = streams(&gateway, &hello(), "t");
    let owner = socket.grant.owner();
    let owned = Arc::downgrade(&socket.owned);
    sleep(60 * MINUTE).await;
    drop(socket);
    sleep(4 * MINUTE).await;
    assert!(gateway.of(owner).is_some());
    sleep(2 * MINUTE).await;
    assert!(owned.upgrade().is_none());
}
