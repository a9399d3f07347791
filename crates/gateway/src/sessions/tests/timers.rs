//! The grace period, the idle limit and the lock, at their defaults.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use porthole_protocol::launch::Program;
use porthole_protocol::session::{FromClient, FromGateway, Hello, Message};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::{SIZE, credential, hello_in, link, registry, target};
use crate::sessions::link::{Effect, Link, Poll};
use crate::sessions::process::overdue;
use crate::sessions::registry::{Registry, sweep};
use crate::sessions::session::Session;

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
fn open(link: &mut Link) -> Option<Effect> {
    let open = FromClient::Open {
        stream: 1,
        target: target(),
        program: Program::default(),
        size: SIZE,
    };
    link.control(&serde_json::to_string(&open).unwrap())
        .unwrap()
}

/// A running session, and its end: after how many minutes, and why.
fn start(registry: &Arc<Registry>, token: &str) -> (Link, Arc<Session>, JoinHandle<(u64, String)>) {
    let mut link = link(registry, &hello(), credential(token));
    let Some(Effect::Start(session)) = open(&mut link) else {
        panic!("nothing started");
    };
    session.update(|state| state.running = true);
    let (watched, sign_in, limits) = (session.clone(), link.sign_in.clone(), registry.limits);
    let start = Instant::now();
    let end = tokio::spawn(async move {
        let reason = overdue(&watched, &sign_in, &limits).await;
        ((start.elapsed().as_secs() + 30) / 60, reason.message())
    });
    (link, session, end)
}

/// All that `link` has to send: its control frames, and whether there was data.
fn drain(link: &mut Link) -> (Vec<FromGateway>, bool) {
    let (mut frames, mut data) = (Vec::new(), false);
    while let Poll::Send(message) = link.poll(Instant::now()) {
        match message {
            Message::Text(text) => frames.push(serde_json::from_str(&text).unwrap()),
            Message::Binary(_) => data = true,
        }
    }
    (frames, data)
}

#[tokio::test(start_paused = true)]
async fn the_grace_period_runs_from_the_last_detachment_whatever_is_printed() {
    let registry = registry(1 << 20);
    let (first, session, end) = start(&registry, "t");
    sleep(10 * MINUTE).await;
    drop(first);
    sleep(4 * MINUTE).await;
    let mut second = link(&registry, &hello(), credential("t"));
    assert!(open(&mut second).is_none());
    sleep(10 * MINUTE).await;
    drop(second);
    sleep(4 * MINUTE).await;
    session.print(b"busy");
    assert_eq!(
        end.await.unwrap(),
        (29, "the session was detached for 5m".into())
    );
}

#[tokio::test(start_paused = true)]
async fn the_idle_limit_runs_from_the_last_activity() {
    let (_link, session, end) = start(&registry(1 << 20), "t");
    sleep(200 * MINUTE).await;
    session.print(b"busy");
    let reason = "the session had no input or output for 4h";
    assert_eq!(end.await.unwrap(), (440, reason.into()));
}

#[tokio::test(start_paused = true)]
async fn an_expiring_token_warns_then_locks_then_ends() {
    let (mut link, session, end) = start(&registry(1 << 20), &short_token());
    sleep(12 * MINUTE).await;
    let warns = |frame: &FromGateway| matches!(frame, FromGateway::Expiring { .. });
    assert!(!drain(&mut link).0.iter().any(warns));
    sleep(MINUTE).await;
    assert!(matches!(
        drain(&mut link).0[..],
        [FromGateway::Expiring { seconds: 119..=120 }]
    ));

    sleep(2 * MINUTE).await;
    session.print(b"private");
    link.data(b"\0\0\0\0\x01\0\0\0\0\0\0\0\0ls\r").unwrap();
    assert_eq!(session.take_input(), None);
    open(&mut link);
    let (frames, data) = drain(&mut link);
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
    let registry = registry(1 << 20);
    let (mut old, _, end) = start(&registry, &short_token());
    sleep(16 * MINUTE).await;
    drain(&mut old);
    sleep(44 * MINUTE).await;
    let _new = link(&registry, &hello(), credential("fresh"));
    assert_eq!(
        end.await.unwrap(),
        (65, "the session was detached for 5m".into())
    );
}

#[tokio::test(start_paused = true)]
async fn an_unused_sign_in_and_its_token_are_forgotten() {
    let registry = registry(1 << 20);
    tokio::spawn(sweep(Arc::downgrade(&registry)));
    let token = credential("t");
    let link = link(&registry, &hello(), token.clone());
    let known = || registry.recognise(&hello(), &token.caller).is_some();
    sleep(60 * MINUTE).await;
    drop(link);
    sleep(4 * MINUTE).await;
    assert!(known());
    sleep(2 * MINUTE).await;
    assert!(!known());
    assert_eq!(Arc::strong_count(&token), 1);
}
