//! How sessions start and end, and what is left in the pod.

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::Event;

use crate::setup::{Setup, code, eventually, pod, unique};
use crate::tab::SIZE;

#[tokio::test]
async fn a_start_or_an_exit_is_reported_as_it_was() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    for exit in [0, 127] {
        let shell = tab.shell().await;
        tab.client.input(shell, format!("exit {exit}\r").as_bytes());
        assert_eq!(tab.ended(shell).await, End::Exited(exit));
        assert_eq!(tab.closed(shell).await, None);
    }
    let no_shell = tab
        .client
        .open(pod("no-shell-pod"), Program::default(), SIZE);
    let end = tab.ended(no_shell).await;
    assert!(
        matches!(end, End::Failed(Failure::NotStarted { .. })),
        "{end:?}"
    );
    let no_pod = tab.client.open(pod("nothing"), Program::default(), SIZE);
    let end = tab.ended(no_pod).await;
    assert!(
        matches!(end, End::Failed(Failure::Cluster { status: 404, .. })),
        "{end:?}"
    );
    assert!(tab.terminal(no_pod).info.is_none());
    assert_eq!(tab.list().await, []);
    assert!(!setup.gateway.log().contains(&tab.token));
    assert!(!setup.gateway.log().contains(&tab.secret));
}

#[tokio::test]
async fn closing_hangs_up_that_shell_and_its_children_only() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    for name in ["test-pod", "bash-pod"] {
        let (shell, neighbour) = (tab.shell_in(name).await, tab.shell_in(name).await);
        let [background, unmarked, daemon, spared] = [(); 4].map(|()| unique());
        let line = format!(
            "sleep {background} & (setsid sleep {daemon} <&- >&- 2>&- &); \
             (unset PORTHOLE_TERMINAL; sleep {unmarked})\r"
        );
        tab.type_in(shell, &line).await;
        tab.type_in(neighbour, &format!("sleep {spared}\r")).await;
        let sleeping =
            || [&background, &unmarked, &daemon, &spared].map(|s| setup.is_sleeping(name, s));
        eventually("all sleep", || sleeping() == [true; 4]).await;

        tab.client.close(shell);
        assert_eq!(tab.closed(shell).await, None);
        assert_eq!(sleeping(), [false, false, true, true], "{name}");
    }
}

#[tokio::test]
async fn a_process_that_ignores_the_hang_up_is_reported() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let command = tab.command("trap '' HUP; echo deaf; sleep 60");
    tab.sees(command, "deaf").await;
    tab.client.close(command);
    let remains = tab.closed(command).await.unwrap();
    assert!(remains.message().contains("still running"), "{remains:?}");
}

#[tokio::test]
async fn closing_at_once_leaves_nothing_either() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let seconds = unique();
    let command = tab.command(&format!("sleep {seconds}"));
    tab.flush().await;
    eventually("it is opening", || setup.gateway.log().contains("opening")).await;
    tab.client.close(command);
    assert_eq!(tab.closed(command).await, None);
    assert!(!setup.is_sleeping("test-pod", &seconds));
}

#[tokio::test]
async fn a_detached_session_is_listed_and_can_be_closed() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    let seconds = setup.sleep_in(&mut tab, shell).await;
    tab.client.detach(shell);
    let listed = tab.list().await.remove(0);
    assert!(listed.detached.is_some_and(|left| left > 200));
    assert_eq!(listed.target, pod("test-pod"));
    assert!(setup.is_sleeping("test-pod", &seconds));
    let closing = tab.client.close_session(&listed.id.unwrap());
    assert_eq!(tab.closed(closing).await, None);
    assert!(!setup.is_sleeping("test-pod", &seconds));
}

#[tokio::test]
async fn a_silent_peer_is_dropped_and_the_grace_period_hangs_up() {
    let setup = Setup::new(&["--session-grace=500ms", "--session-heartbeat=1s"]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    let pid = tab.ask(shell, "$$").await;
    // The socket stays open, and nobody answers its pings.
    eventually("it ends", || {
        setup.gateway.log().contains("a session ended")
    })
    .await;
    assert!(!setup.is_running("test-pod", &pid));
    tab.connect().await.unwrap();
    let End::Failed(why) = tab.ended(shell).await else {
        panic!("not ended by the gateway");
    };
    assert_eq!(why.message(), "the session was detached for 500ms");
    assert_eq!(tab.closed(shell).await, None);
}

#[tokio::test]
async fn signing_out_ends_that_sign_ins_sessions_only() {
    let setup = Setup::new(&[]).await;
    let (mut tab, mut colleague) = (setup.tab("test-sa").await, setup.tab("test-sa").await);
    let mut twin = tab.twin(&setup.gateway, &tab.token).await;
    let (shell, spared) = (twin.shell().await, colleague.shell().await);
    let seconds = setup.sleep_in(&mut twin, shell).await;
    tab.client.sign_out();
    for tab in [&mut tab, &mut twin] {
        tab.event(|event| (*event == Event::SignedOut(0)).then_some(()))
            .await;
    }
    assert!(!setup.is_sleeping("test-pod", &seconds));
    assert_eq!(colleague.ask(spared, "alive").await, "alive");
}

#[tokio::test]
async fn a_gateway_that_stops_hangs_up_an_idle_shell_and_says_so() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    let pid = tab.ask(shell, "$$").await;
    setup.gateway.terminate();
    assert_eq!(code(&tab.ended(shell).await), Some(Refusal::ShuttingDown));
    assert_eq!(tab.closed(shell).await, None);
    assert!(!setup.is_running("test-pod", &pid));
}
