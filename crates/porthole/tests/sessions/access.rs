//! Rights and tokens that end while a shell runs.

use porthole_protocol::failure::Failure;
use porthole_protocol::launch::End;
use porthole_protocol::session::Event;

use crate::setup::{Setup, unique};
use crate::tab::Tab;

const OFTEN: &str = "--session-recheck=300ms";

#[tokio::test]
async fn withdrawn_rights_end_the_shell_and_say_why() {
    let setup = Setup::new(&[OFTEN]).await;
    for withdrawn in ["rolebinding", "role"] {
        let account = setup.account("get,create");
        let mut tab = setup.tab(&account).await;
        let command = tab.command("sleep 120");
        tab.id(command).await;
        setup.kubectl(&format!("delete {withdrawn} {account}"));
        let End::Failed(why) = tab.ended(command).await else {
            panic!("not ended by the gateway");
        };
        assert_eq!(why.cluster_status(), Some(403));
        assert!(
            why.message()
                .contains(&format!("{account}\" cannot get resource \"pods/exec\""))
        );
        let remains = tab.closed(command).await;
        assert_eq!(
            remains.as_ref().and_then(Failure::cluster_status),
            Some(403)
        );
    }
}

/// Kubernetes 1.35 needs `create` as well, and its predecessors do not.
#[tokio::test]
async fn a_shell_lasts_with_exactly_the_rights_that_open_one() {
    let setup = Setup::new(&[OFTEN]).await;
    let mut tab = setup.tab(&setup.account("get")).await;
    let command = tab.command("sleep 2");
    let end = tab.ended(command).await;
    match tab.terminal(command).info {
        Some(_) => assert_eq!(end, End::Exited(0)),
        None => assert!(matches!(
            end,
            End::Failed(Failure::Cluster { status: 403, .. })
        )),
    }
}

#[tokio::test]
async fn a_dead_token_locks_the_shell_until_a_new_one_comes() {
    let setup = Setup::new(&[OFTEN, "--session-expiry-warning=11m"]).await;
    // A token that is bound to a Secret is refused once that is deleted.
    let anchor = format!("sessions-{}", unique());
    setup.kubectl(&format!("create secret generic {anchor}"));
    let token = setup.token(&format!(
        "test-sa --bound-object-kind=Secret --bound-object-name={anchor}"
    ));
    let mut tab = Tab::sign_in(&setup.gateway, &token).await;
    tab.event(|event| matches!(event, Event::Expiring(400..=600)).then_some(()))
        .await;
    let shell = tab.shell().await;
    let pid = tab.ask(shell, "$$").await;

    setup.kubectl(&format!("delete secret {anchor}"));
    tab.event(|event| matches!(event, Event::Locked(3590..=3600)).then_some(()))
        .await;
    tab.terminal(shell).info = None;
    tab.client.input(shell, b"typed=yes\r");
    assert!(tab.connect().await.unwrap().locked_seconds.is_some());
    assert_eq!(tab.list().await.len(), 1);
    assert!(tab.terminal(shell).info.is_none());
    assert_eq!(tab.client.pending_input(shell), 10);

    tab.token = setup.token("test-sa");
    tab.connect().await.unwrap();
    assert!(tab.events.contains(&Event::Unlocked));
    assert_eq!(tab.ask(shell, "$$ $typed").await, format!("{pid} yes"));
}
