//! Refusals: of tokens, of frames, and past the limits.

use futures_util::{SinkExt, StreamExt};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::Program;
use porthole_protocol::session::{Data, Event, FromGateway, Kind};
use tokio_tungstenite::tungstenite::Message;

use crate::setup::{Setup, code, pod};
use crate::tab::{SIZE, Tab, dial, random};

fn refusal(failure: &Failure) -> Option<Refusal> {
    match failure {
        Failure::Gateway { code, .. } => Some(*code),
        _ => None,
    }
}

#[tokio::test]
async fn a_sign_in_is_refused_in_band() {
    let setup = Setup::new(&[]).await;
    let token = setup.token("test-sa");
    let refused = async |cluster, token, secret: &str| {
        let mut tab = Tab::new(&setup.gateway, cluster, token, secret);
        tab.connect().await.unwrap_err()
    };
    assert_eq!(
        refused("test", "wrong", &random()).await.cluster_status(),
        Some(401)
    );
    let unknown = refused("nowhere", &token, &random()).await;
    assert_eq!(refusal(&unknown), Some(Refusal::UnknownCluster));
    assert_eq!(
        refusal(&refused("test", &token, "short").await),
        Some(Refusal::BadRequest)
    );

    // One has no token, and the other never says hello.
    for (token, expected) in [(None, Refusal::NoToken), (Some("any"), Refusal::BadRequest)] {
        let mut socket = dial(&setup.gateway.address, token).await;
        let text = socket.next().await.unwrap().unwrap().into_text().unwrap();
        let Ok(FromGateway::Refused(failure)) = serde_json::from_str(&text) else {
            panic!("not a refusal: {text}");
        };
        assert_eq!(refusal(&failure), Some(expected));
        assert!(socket.next().await.unwrap().unwrap().is_close());
    }
}

#[tokio::test]
async fn a_bad_frame_ends_the_socket_and_not_the_shell() {
    let setup = Setup::new(&["--session-max-frame=128KiB"]).await;
    let mut tab = setup.tab("test-sa").await;
    let stream = tab.shell().await;
    let data = |kind, offset, length| {
        let payload = &vec![b'x'; length];
        Message::binary(
            Data {
                kind,
                stream,
                offset,
                payload,
            }
            .encode(),
        )
    };
    let frames = [
        (Message::text("{"), Refusal::BadRequest),
        (Message::text(r#"{"logs":{}}"#), Refusal::BadRequest),
        (Message::binary(vec![0]), Refusal::BadRequest),
        (data(Kind::Output, 0, 1), Refusal::BadRequest),
        (data(Kind::Input, u64::MAX, 1), Refusal::BadRequest),
        (data(Kind::Input, 0, 100_000), Refusal::BadRequest),
        (data(Kind::Input, 0, 128 * 1024), Refusal::Limit),
    ];
    for (frame, expected) in frames {
        // A long frame is refused before all of it is sent.
        tab.socket.as_mut().unwrap().send(frame).await.ok();
        let code = tab.event(|event| match event {
            Event::Refused(failure) => refusal(failure),
            _ => None,
        });
        assert_eq!(code.await, expected);
        tab.connect().await.unwrap();
    }
    assert_eq!(tab.ask(stream, "alive").await, "alive");

    let mut elsewhere = pod("test-pod");
    elsewhere.cluster = "other".into();
    for target in [pod("../secrets"), elsewhere] {
        let stream = tab.client.open(target, Program::default(), SIZE);
        assert_eq!(code(&tab.ended(stream).await), Some(Refusal::BadRequest));
    }
}

#[tokio::test]
async fn sessions_are_limited_for_each_user_and_in_all() {
    let setup = Setup::new(&["--max-sessions=3", "--max-sessions-per-user=2"]).await;
    let (mut tab, mut same_user) = (setup.tab("test-sa").await, setup.tab("test-sa").await);
    let mut other = setup.tab(&setup.account("get,create")).await;
    let (first, second) = (tab.shell().await, tab.shell().await);
    other.shell().await;
    for (tab, flag) in [
        (&mut same_user, "--max-sessions-per-user"),
        (&mut other, "--max-sessions "),
    ] {
        let refused = tab.command("true");
        let end = tab.ended(refused).await;
        assert_eq!(code(&end), Some(Refusal::Limit));
        assert!(format!("{end:?}").contains(flag), "{end:?}");
    }
    tab.client.close(first);
    tab.client.input(second, b"exit\r");
    assert_eq!(
        (tab.closed(first).await, tab.closed(second).await),
        (None, None)
    );
    tab.shell().await;
    tab.shell().await;
}
