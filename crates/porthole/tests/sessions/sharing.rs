//! Guests.

use futures_util::SinkExt;
use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{Data, FromClient, Kind};
use tokio_tungstenite::tungstenite::Message;

use crate::setup::{Setup, code, count_to};
use crate::tab::{SIZE, Tab, random};

#[tokio::test]
async fn a_guest_sees_everything_and_changes_nothing_until_revoked() {
    let setup = Setup::new(&[]).await;
    let account = setup.account("get,create");
    let (mut owner, mut guest) = (setup.tab("test-sa").await, setup.tab(&account).await);
    let shell = owner.shell().await;
    owner.ask(shell, "earlier").await;
    let key = owner.share(shell).await;
    let stream = guest.client.watch(&key);
    guest.sees(stream, "<earlier>").await;
    let info = guest.terminal(stream).info.clone().unwrap();
    assert_eq!((info.id, info.share), (None, None));
    let name = format!("system:serviceaccount:test-ns:{account}");
    owner
        .wait(shell, |terminal| terminal.viewers.1 == [name.as_str()])
        .await;

    // The client would send none of these for a guest.
    let size = Size { cols: 50, rows: 10 };
    let typed = Data {
        kind: Kind::Input,
        stream,
        offset: 0,
        payload: b"exit\r",
    };
    let socket = guest.socket.as_mut().unwrap();
    socket.send(Message::binary(typed.encode())).await.unwrap();
    for frame in [
        FromClient::Resize { stream, size },
        FromClient::Share { stream, on: false },
    ] {
        let frame = serde_json::to_string(&frame).unwrap();
        socket.send(Message::text(frame)).await.unwrap();
    }
    guest.list().await;
    assert_eq!(owner.ask(shell, "$(stty size)").await, "24 80");
    guest.sees(stream, "<24 80>").await;
    assert_eq!(guest.terminal(stream).live, "");
    assert_eq!(guest.terminal(stream).size, Some(SIZE));
    owner.client.resize(shell, size);
    owner.flush().await;
    guest
        .wait(stream, |terminal| terminal.size == Some(size))
        .await;

    owner.client.revoke(shell);
    owner
        .wait(shell, |t| t.key.is_none() && t.viewers.1.is_empty())
        .await;
    assert_eq!(code(&guest.ended(stream).await), Some(Refusal::NotShared));
    assert_ne!(owner.share(shell).await, key);
    let again = guest.client.watch(&key);
    assert_eq!(code(&guest.ended(again).await), Some(Refusal::NotShared));
}

#[tokio::test]
async fn a_guest_needs_exec_rights_in_that_cluster_for_as_long_as_they_watch() {
    let setup = Setup::new(&["--session-recheck=300ms"]).await;
    let mut owner = setup.tab("test-sa").await;
    let shell = owner.shell().await;
    let key = owner.share(shell).await;
    let forbidden = |end: End| matches!(end, End::Failed(Failure::Cluster { status: 403, .. }));

    let mut elsewhere = Tab::new(&setup.gateway, "other", &owner.token, &random());
    elsewhere.connect().await.unwrap();
    let stream = elsewhere.client.watch(&key);
    assert_eq!(
        code(&elsewhere.ended(stream).await),
        Some(Refusal::NotShared)
    );

    let account = setup.account("get,create");
    let mut guest = setup.tab(&account).await;
    let stream = guest.client.watch(&key);
    guest.sees(stream, "<ready>").await;
    setup.kubectl(&format!("delete rolebinding {account}"));
    assert!(forbidden(guest.ended(stream).await));

    let refused = guest.client.watch(&key);
    assert!(forbidden(guest.ended(refused).await));
    assert_eq!(guest.terminal(refused).text, "");
    assert!(guest.terminal(refused).info.is_none());
}

#[tokio::test]
async fn a_slow_guest_does_not_slow_the_owner_and_guests_are_limited() {
    let setup = Setup::new(&["--max-guests=1"]).await;
    let (mut owner, mut guest) = (setup.tab("test-sa").await, setup.tab("test-sa").await);
    let shell = owner.shell().await;
    let key = owner.share(shell).await;
    let stream = guest.client.watch(&key);
    guest.sees(stream, "<ready>").await;
    let second = guest.client.watch(&key);
    assert_eq!(code(&guest.ended(second).await), Some(Refusal::Limit));

    let line = format!("{}; exit 5\r", count_to(50000));
    owner.client.input(shell, line.as_bytes());
    assert_eq!(owner.ended(shell).await, End::Exited(5));
    assert_eq!(owner.closed(shell).await, None);
    assert_eq!(guest.ended(stream).await, End::Exited(5));
    assert!(guest.terminal(stream).skipped > 0);
    assert_eq!(
        guest.terminal(stream).picture(),
        owner.terminal(shell).picture()
    );
}
