//! Getting back to the same process.

use porthole_protocol::channel::Size;
use porthole_protocol::failure::Refusal;
use porthole_protocol::launch::End;

use crate::setup::{Setup, code, eventually, unique};
use crate::tab::{SIZE, Tab};

#[tokio::test]
async fn a_hundred_cuts_lose_and_double_nothing() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let shell = tab.shell().await;
    let pid = tab.ask(shell, "$$").await;
    let echo = "stty -echo; echo go''; while read -r l && [ $l != end ]; do echo \"[$l]\"; done\r";
    tab.type_in(shell, echo).await;
    tab.sees(shell, "go\r\n").await;
    for number in 0..100 {
        tab.client.input(shell, format!("{number}\r").as_bytes());
        // Cut before it is sent, once it is sent, or once it is delivered.
        match number % 3 {
            0 => {}
            1 => tab.flush().await,
            _ => tab.type_in(shell, "").await,
        }
        tab.cut();
        tab.terminal(shell).info = None;
        tab.connect().await.unwrap();
        tab.id(shell).await;
    }
    tab.type_in(shell, "end\r").await;
    assert_eq!(tab.ask(shell, "$$").await, pid);
    let numbers: String = (0..100).map(|number| format!("[{number}]\r\n")).collect();
    let terminal = tab.terminal(shell);
    assert!(
        terminal.text.contains(&format!("go\r\n{numbers}")),
        "{}",
        terminal.text
    );
    assert_eq!(terminal.snapshots, 0);
}

#[tokio::test]
async fn a_reload_restores_the_screen_and_takes_the_session_over() {
    let setup = Setup::new(&[]).await;
    let mut old = setup.tab("test-sa").await;
    let shell = old.shell().await;
    let full_screen = r"seq 100; printf '\033[?1049h\033[?1h\033[5;9H\033[31m%s' 42 43; read _";
    old.type_in(shell, &format!("{full_screen}\r")).await;
    old.sees(shell, "\x1b[31m43").await;
    let id = old.id(shell).await;

    // The reload also brings a refreshed token.
    let mut new = old.twin(&setup.gateway, &setup.token("test-sa")).await;
    assert_ne!(new.token, old.token);
    let resumed = new.client.resume(&id, SIZE);
    new.wait(resumed, |terminal| terminal.snapshots == 1).await;
    assert_eq!(
        new.terminal(resumed).picture(),
        old.terminal(shell).picture()
    );
    assert_eq!(new.terminal(resumed).skipped, 0);
    old.wait(shell, |terminal| terminal.taken_over).await;

    new.type_in(resumed, "\r").await;
    assert_eq!(new.ask(resumed, "$(stty size)").await, "24 80");
    new.client.resize(
        resumed,
        Size {
            cols: 101,
            rows: 31,
        },
    );
    while new.ask(resumed, "$(stty size)").await != "31 101" {}
}

#[tokio::test]
async fn a_tab_that_was_away_does_not_take_the_session_back() {
    let setup = Setup::new(&[]).await;
    let mut away = setup.tab("test-sa").await;
    let shell = away.shell().await;
    let id = away.id(shell).await;
    away.cut();
    away.client.input(shell, b"exit\r");
    let mut other = away.twin(&setup.gateway, &away.token).await;
    let resumed = other.client.resume(&id, SIZE);
    other.id(resumed).await;

    away.connect().await.unwrap();
    away.wait(shell, |terminal| terminal.taken_over).await;
    assert_eq!(other.ask(resumed, "alive").await, "alive");
}

#[tokio::test]
async fn only_the_same_identity_with_the_same_secret_finds_a_session() {
    let setup = Setup::new(&[]).await;
    let mut owner = setup.tab("test-sa").await;
    let shell = owner.shell().await;
    let id = owner.id(shell).await;
    let colleague = Tab::sign_in(&setup.gateway, &owner.token).await;
    let other_token = setup.token(&setup.account("get,create"));
    let other_user = owner.twin(&setup.gateway, &other_token).await;
    for mut tab in [colleague, other_user] {
        assert_eq!(tab.list().await, []);
        let resumed = tab.client.resume(&id, SIZE);
        assert_eq!(
            code(&tab.ended(resumed).await),
            Some(Refusal::UnknownSession)
        );
        let closing = tab.client.close_session(&id);
        assert!(tab.closed(closing).await.is_some());
    }
    assert_eq!(owner.ask(shell, "alive").await, "alive");
    let listed = owner.list().await;
    assert_eq!(listed.len(), 1);
    assert_eq!(
        (listed[0].id.as_ref(), listed[0].detached),
        (Some(&id), None)
    );
}

#[tokio::test]
async fn a_command_whose_answer_was_lost_runs_once_and_its_end_is_kept() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let file = format!("/tmp/runs-{}", unique());
    let command = tab.command(&format!(
        r"echo ran >>{file}; cat {file}; printf '\033[6n'; exit 3"
    ));
    tab.flush().await;
    eventually("it ends", || setup.gateway.log().contains("exit 3")).await;
    tab.cut();
    tab.connect().await.unwrap();

    assert_eq!(tab.ended(command).await, End::Exited(3));
    assert_eq!(tab.closed(command).await, None);
    let terminal = tab.terminal(command);
    assert_eq!(terminal.text.matches("ran\r\n").count(), 1);
    assert!(terminal.text.contains("\x1b[6n"));
    assert_eq!(terminal.live, "", "an old query must not be answered");
    assert_eq!(
        setup.kubectl(&format!("exec test-pod -- cat {file}")),
        "ran"
    );
}
