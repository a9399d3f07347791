//! Nothing but its owner or the operator ends a shell's work.

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{SessionInfo, Work};

use crate::setup::{NODE, Setup, code, entry_of, eventually, gateway_for, pod, unique};
use crate::tab::{SIZE, Tab};

fn sleeping(seconds: &str) -> Work {
    Work::Running(format!("sleep {seconds}"))
}

fn is_cut_off(remains: Option<Failure>) -> bool {
    matches!(
        remains,
        Some(Failure::Gateway {
            code: Refusal::CutOff,
            ..
        })
    )
}

/// Ends a listed session, which must leave nothing.
async fn end(tab: &mut Tab, listed: &SessionInfo) {
    let closing = tab.client.close_session(listed.id.as_ref().unwrap());
    assert_eq!(tab.closed(closing).await, None);
}

#[tokio::test]
async fn a_shell_is_idle_only_alone_at_its_prompt() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    for (name, to_dash) in [("test-pod", false), ("bash-pod", false), ("bash-pod", true)] {
        for (line, named) in [
            ("sleep 7001", "sleep 7001"),
            ("sleep 7002 &", "sleep 7002"),
            ("sleep 7003 & sleep 7004 | cat", "sleep 7004"),
            ("exec sleep 7005", "sleep 7005"),
            ("while :; do :; done", "sh"),
        ] {
            let stream = tab.shell_in(name).await;
            if to_dash {
                tab.type_in(stream, "exec sh\r").await;
                tab.sees(stream, "\n# ").await;
            }
            tab.lists(|all| all[0].work == Work::Idle).await;
            tab.type_in(stream, &format!("{line}\r")).await;
            tab.lists(|all| matches!(&all[0].work, Work::Running(it) if it.ends_with(named)))
                .await;
            tab.client.close(stream);
            assert_eq!(tab.closed(stream).await, None, "{name}: {line}");
        }
    }
}

#[tokio::test]
async fn a_job_outlasts_every_timer_and_its_result_waits() {
    let setup = Setup::new(&["--session-grace=20ms", "--session-idle=3s"]).await;
    for detach in [true, false] {
        let mut tab = setup.tab("test-sa").await;
        let job = tab.command("echo began; sleep 8; echo batch 2400; exit 3");
        tab.sees(job, "began").await;
        tab.client.name(job, Some("migration".into()));
        match detach {
            true => tab.client.detach(job),
            // It stays attached, and is silent past the idle limit.
            false => {
                assert_eq!(tab.ended(job).await, End::Exited(3));
                continue;
            }
        }
        let listed = tab.lists(|all| all[0].end.is_some()).await.remove(0);
        assert_eq!(
            (listed.end, listed.name.as_deref()),
            (Some(End::Exited(3)), Some("migration"))
        );
        assert_eq!(tab.list().await, []);
        // Once it has been seen it leaves the list, and a reload still shows it.
        for _ in 0..2 {
            let again = tab.client.resume(listed.id.as_ref().unwrap(), SIZE);
            assert_eq!(tab.closed(again).await, None);
            assert!(tab.terminal(again).text.contains("batch 2400"));
            assert_eq!(tab.inspect(Vec::new()).await, []);
        }
    }
}

#[tokio::test]
async fn the_shell_of_a_finished_job_is_hung_up_and_keeps_its_screen() {
    let setup = Setup::new(&["--session-grace=200ms"]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell_in("bash-pod").await;
    tab.type_in(
        shell,
        "echo be''gan; for n in 1 2 3; do sleep 1; done; echo fin''ished\r",
    )
    .await;
    tab.sees(shell, "began").await;
    tab.cut();
    eventually("it ends", || {
        setup.gateway.log().contains("a session ended")
    })
    .await;
    tab.connect().await.unwrap();
    assert_eq!(code(&tab.ended(shell).await), Some(Refusal::SessionEnded));
    assert!(tab.terminal(shell).text.contains("finished"));
}

#[tokio::test]
async fn the_operators_limit_ends_even_a_job() {
    let setup = Setup::new(&["--session-max-age=15s"]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    assert!(
        tab.terminal(shell)
            .info
            .as_ref()
            .unwrap()
            .ends_seconds
            .is_some_and(|left| left <= 15)
    );
    let seconds = setup.sleep_in(&mut tab, shell).await;
    assert_eq!(tab.closed(shell).await, None);
    assert!(!setup.is_sleeping("test-pod", &seconds));
}

#[tokio::test]
async fn a_stopping_gateway_leaves_a_job_which_another_gateway_can_end() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let (busy, idle) = (tab.shell().await, tab.shell().await);
    let seconds = setup.sleep_in(&mut tab, busy).await;
    let remembered = tab.list().await;
    setup.gateway.terminate();
    assert!(is_cut_off(tab.closed(busy).await));
    assert_eq!(tab.closed(idle).await, None);

    let next = gateway_for(&entry_of(setup.cluster), &[]);
    let mut tab = tab.twin(&next, &tab.token).await;
    tab.inspect(remembered.clone()).await;
    tab.inspect(remembered).await;
    let listed = tab
        .lists(|all| all.len() == 1 && all[0].work == sleeping(&seconds))
        .await
        .remove(0);
    assert!(listed.cut_off && setup.is_sleeping("test-pod", &seconds));
    end(&mut tab, &listed).await;
    assert!(!setup.is_sleeping("test-pod", &seconds));
    assert_eq!(tab.inspect(Vec::new()).await, []);
}

#[tokio::test]
async fn a_draining_gateway_stays_for_a_job_and_not_for_an_idle_shell() {
    let setup = Setup::new(&["--drain=12h"]).await;
    let mut tab = setup.tab("test-sa").await;
    let (busy, idle) = (tab.shell().await, tab.shell().await);
    let (seconds, pid) = (
        setup.sleep_in(&mut tab, busy).await,
        tab.ask(idle, "$$").await,
    );
    tab.cut();
    setup.gateway.terminate();
    eventually("the idle one goes", || !setup.is_running("test-pod", &pid)).await;
    tab.connect().await.unwrap();
    tab.wait(busy, |it| it.draining).await;
    assert!(setup.is_sleeping("test-pod", &seconds));
    tab.type_in(busy, "\x03").await;
    tab.cut();
    eventually("it leaves", || {
        setup.gateway.log().contains(r#""stopping""#)
    })
    .await;
}

#[tokio::test]
async fn a_lost_stream_cuts_a_job_off_and_hangs_up_an_idle_shell() {
    crate::support::sandbox();
    let _alone = NODE.write().await;
    let setup = Setup::for_faults();
    for fault in ["drop", "no-api-server"] {
        let mut tab = setup.tab("test-sa").await;
        let (busy, idle) = (tab.shell().await, tab.shell().await);
        let (seconds, pid) = (
            setup.sleep_in(&mut tab, busy).await,
            tab.ask(idle, "$$").await,
        );
        setup.cluster.fault(fault);
        setup.cluster.fault("none");
        tab.connect().await.unwrap();
        let remains = tab.closed(busy).await;
        assert!(
            remains
                .as_ref()
                .unwrap()
                .message()
                .contains(&format!("“sleep {seconds}” still runs")),
            "{remains:?}"
        );
        assert_eq!(tab.closed(idle).await, None);
        assert!(setup.is_sleeping("test-pod", &seconds) && !setup.is_running("test-pod", &pid));
        let listed = tab.inspect(Vec::new()).await;
        assert!(matches!(&listed[..], [only] if only.cut_off), "{listed:?}");
        end(&mut tab, &listed[0]).await;
        assert!(!setup.is_sleeping("test-pod", &seconds));
    }
}

#[tokio::test]
async fn two_hundred_hang_ups_spare_every_nohup_job() {
    let setup = Setup::new(&[]).await;
    let (mut tab, seconds) = (setup.tab("test-sa").await, unique());
    // Not every image has nohup, which does no more than this.
    let line = format!("(trap '' HUP; echo sta''rted; exec sleep {seconds} >/dev/null 2>&1) &\r");
    let each = |act: &str| {
        let all = format!(
            r#"for p in /proc/[0-9]*; do l=; read -r l <$p/cmdline; [ "$l" != sleep{seconds} ] || {act} ${{p#/proc/}}; done 2>&-; :"#
        );
        setup
            .cluster
            .kubectl(&["-n", "test-ns", "exec", "bash-pod", "--", "sh", "-c", &all])
    };
    for _ in 0..40 {
        let shells = [(); 5].map(|()| tab.client.open(pod("bash-pod"), Program::default(), SIZE));
        for shell in shells {
            tab.type_in(shell, &line).await;
        }
        for shell in shells {
            tab.sees(shell, "started").await;
            tab.client.close(shell);
        }
        for shell in shells {
            assert!(tab.closed(shell).await.unwrap().message().contains("nohup"));
        }
        assert_eq!(each("echo").lines().count(), 5);
        each("kill");
    }
}

#[tokio::test]
async fn a_disowned_job_is_spared_as_by_a_closed_terminal() {
    let setup = Setup::new(&[]).await;
    let (mut tab, seconds) = (setup.tab("test-sa").await, unique());
    let shell = tab.shell_in("bash-pod").await;
    tab.type_in(shell, &format!("sleep {seconds} & disown\r"))
        .await;
    eventually("it sleeps", || setup.is_sleeping("bash-pod", &seconds)).await;
    tab.client.close(shell);
    assert!(
        tab.closed(shell)
            .await
            .unwrap()
            .message()
            .contains(&seconds)
    );
    assert!(setup.is_sleeping("bash-pod", &seconds));
}

#[tokio::test]
async fn at_the_limit_the_oldest_idle_detached_shell_makes_room() {
    let setup = Setup::new(&["--max-sessions-per-user=3"]).await;
    let (mut tab, mut colleague) = (setup.tab("test-sa").await, setup.tab("test-sa").await);
    let shells = [tab.shell().await, tab.shell().await, tab.shell().await];
    let seconds = setup.sleep_in(&mut tab, shells[0]).await;
    shells
        .into_iter()
        .for_each(|shell| tab.client.detach(shell));
    tab.lists(|all| all[1..].iter().all(|it| it.work == Work::Idle))
        .await;
    let refused = colleague.command("true");
    assert_eq!(code(&colleague.ended(refused).await), Some(Refusal::Limit));

    let ids = [tab.id(shells[1]).await, tab.id(shells[2]).await];
    for id in ids {
        tab.shell().await;
        let all = tab.inspect(Vec::new()).await;
        assert!(
            all.iter()
                .any(|it| it.id.as_ref() == Some(&id) && it.end.is_some()),
            "{all:?}"
        );
    }
    let refused = tab.command("true");
    assert_eq!(code(&tab.ended(refused).await), Some(Refusal::Limit));
    assert!(setup.is_sleeping("test-pod", &seconds));
}

#[tokio::test]
async fn screens_that_nobody_comes_back_for_keep_no_shell_out() {
    let setup = Setup::new(&["--max-sessions-per-user=2"]).await;
    for _ in 0..6 {
        let mut tab = setup.tab("test-sa").await;
        let command = tab.command("exit 5");
        assert_eq!(tab.ended(command).await, End::Exited(5));
        tab.closed(command).await;
    }
}

#[tokio::test]
async fn a_deleted_pod_is_named() {
    let setup = Setup::new(&[]).await;
    let (mut tab, name) = (setup.tab("test-sa").await, format!("doomed-{}", unique()));
    setup.kubectl(&format!(
        "run {name} --image=localhost/busybox:1 --command -- sleep 9999"
    ));
    setup.kubectl(&format!(
        "wait pod/{name} --for=condition=Ready --timeout=90s"
    ));
    let shell = tab.shell_in(&name).await;
    setup.kubectl(&format!("delete pod {name} --grace-period=1 --wait=false"));
    assert_eq!(tab.ended(shell).await, End::Exited(137));
    assert_eq!(
        tab.terminal(shell).cause.as_deref(),
        Some("The pod was deleted.")
    );
}
