use porthole_console::effect::TerminalEffect::{self, HangUp, Resume, Start};
use porthole_console::message::{PaneMessage, ShellsMessage, SignInMessage};
use porthole_console::pane::{Choice, Phase};
use porthole_console::state::Element;
use porthole_console::{Effect, Message, Startup};
use porthole_protocol::launch::End;
use porthole_protocol::session::{Inspected, SessionInfo, StreamEvent};

use crate::browser::*;

fn terminal(command: Option<&str>) -> Startup {
    let element = Element::new(true, command.map(Into::into), "#/a/ns/web/app".into());
    Startup {
        element: Some(element),
        ..site(None)
    }
}

fn give(browser: &mut Browser, token: &str, user: &str) {
    browser.sign_in("a", SignInMessage::Given(7, token.into()));
    browser.accept(Some(user));
    assert_eq!(browser.count(Effect::AnswerElement(7, Ok(()))), 1);
}

fn started(command: Option<&str>) -> Browser {
    let mut browser = Browser::open(terminal(command));
    give(&mut browser, "token-1", "ann");
    browser
}

fn starts(effects: &[TerminalEffect]) -> bool {
    effects.iter().any(|effect| matches!(effect, Start(..)))
}

#[test]
fn it_wants_a_token_until_one_is_refused() {
    let mut browser = Browser::open(terminal(None));
    assert_eq!(browser.console.report().wants_token.as_deref(), Some("a"));
    browser.sign_in("a", SignInMessage::Given(1, "token-1".into()));
    browser.refuse();
    assert!(matches!(
        browser.effects[..],
        [Effect::AnswerElement(1, Err(_))]
    ));
    assert_eq!(browser.console.report().wants_token, None);
}

#[test]
fn it_leaves_the_pages_address_and_title_alone_and_stores_no_token() {
    let mut browser = started(None);
    browser.connect();
    assert_eq!(browser.console.report().panes[0].state, "connected");
    assert_eq!(browser.history, [""]);
    assert!(
        !browser
            .effects
            .iter()
            .any(|it| matches!(it, Effect::SetTitle(_)))
    );
    assert_eq!(
        [browser.stored("accounts"), browser.stored("place")],
        [None; 2]
    );
}

#[test]
fn a_reload_resumes_its_shell_under_the_same_secret() {
    let mut browser = started(Some("migrate"));
    browser.connect();
    let mut browser = browser.load(terminal(Some("migrate")), &[]);
    browser.wait(20);
    give(&mut browser, "token-2", "ann");
    assert_eq!(browser.console.accounts[0].secret, "secret-1");
    assert_eq!(
        browser.terminal_effects(1),
        [Resume("session-1".into(), SIZE)]
    );
    assert_eq!(browser.console.workspace.panes().count(), 1);
}

#[test]
fn another_user_gets_a_shell_and_a_secret_of_their_own() {
    let mut browser = started(None);
    let (id, pane) = (browser.account(), browser.connect());
    give(&mut browser, "bobs", "bob");
    assert_eq!(
        browser.count(Effect::CloseAccount { id, sign_out: true }),
        1
    );
    assert!(browser.pane().id != pane && browser.pane().spec.session.is_none());
    assert_eq!(browser.stored("secret:a"), Some("secret-2"));
}

#[test]
fn a_command_is_not_run_again_for_another_user() {
    let mut browser = started(Some("migrate"));
    assert_eq!(
        browser.pane().spec.program.command.as_deref(),
        Some("migrate")
    );
    give(&mut browser, "bobs", "bob");
    assert_eq!(browser.count(Effect::CloseElement), 1);
    assert_eq!(browser.console.workspace.panes().count(), 0);
}

#[test]
fn a_new_token_starts_only_what_never_ran() {
    for ran in [false, true] {
        let mut browser = started(Some("migrate"));
        match ran {
            true => drop(browser.connect()),
            false => browser.tell(PaneMessage::Resized(SIZE)),
        }
        browser.tell(PaneMessage::Stream(StreamEvent::Ended(End::Failed(
            unauthorized(),
        ))));
        browser.terminal_effects(1);
        give(&mut browser, "token-2", "ann");
        assert_eq!(starts(&browser.terminal_effects(1)), !ran);
    }
}

#[test]
fn closing_signs_out_unless_another_tab_has_taken_its_shell() {
    for taken in [false, true] {
        let mut browser = started(None);
        let (id, pane) = (browser.account(), browser.connect());
        if taken {
            browser.tell(PaneMessage::Stream(StreamEvent::TakenOver));
        }
        browser.send(Message::ElementClosed);
        assert_eq!(
            browser.count(Effect::CloseAccount { id, sign_out: true }) == 0,
            taken
        );
        assert_eq!(browser.terminal_effects(pane).contains(&HangUp), taken);
    }
}

#[test]
fn closing_says_for_as_long_as_it_is_so_that_a_shell_may_remain() {
    let mut browser = started(None);
    browser.connect();
    let id = browser.account();
    browser.send(Message::ElementClosed);
    assert_eq!(browser.console.report().may_remain, Some(false));
    for (signed_out, remaining, may_remain) in [(false, 0, true), (true, 1, true), (true, 0, false)]
    {
        let status = porthole_console::account::SocketStatus {
            signed_out,
            remaining,
            ..Default::default()
        };
        browser.send(Message::Socket(id, status));
        assert_eq!(browser.console.report().may_remain, Some(may_remain));
    }
}

fn signs_out(browser: &mut Browser) -> Vec<bool> {
    browser.take(|effect| match effect {
        Effect::CloseAccount { sign_out, .. } => Some(*sign_out),
        _ => None,
    })
}

#[test]
fn a_removal_ends_no_shell() {
    let mut browser = started(None);
    let pane = browser.connect();
    browser.send(Message::ElementRemoved);
    assert_eq!(browser.terminal_effects(pane), [TerminalEffect::Dispose]);
    assert_eq!(signs_out(&mut browser), [false]);
}

#[test]
fn a_token_that_may_only_be_a_newer_one_ends_no_shell() {
    let mut browser = Browser::open(terminal(None));
    for token in ["token-1", "token-2"] {
        browser.sign_in("a", SignInMessage::Given(7, token.into()));
        browser.accept(None);
        browser.connect();
    }
    assert_eq!(signs_out(&mut browser), [false]);
    assert!(!browser.terminal_effects(1).contains(&HangUp));
    assert_eq!(browser.pane().id, 2);
}

#[test]
fn after_a_reload_another_user_gets_nothing_of_the_last() {
    let mut browser = started(None);
    browser.connect();
    let mut browser = browser.load(terminal(None), &[]);
    give(&mut browser, "bobs", "bob");
    assert_eq!(browser.pane().spec.session, None);
    assert_eq!(browser.console.accounts[0].secret, "secret-2");
}

#[test]
fn closing_before_a_token_has_come_waits_for_one_to_hang_up() {
    let mut browser = started(None);
    browser.connect();
    let mut browser = browser.load(terminal(None), &[]);
    browser.send(Message::ElementClosed);
    assert_eq!(browser.console.report().wants_token.as_deref(), Some("a"));
    give(&mut browser, "token-2", "ann");
    let opened = browser.take(|effect| match effect {
        Effect::OpenAccount { id, secret, .. } => Some((*id, secret.clone())),
        _ => None,
    });
    assert_eq!(opened[0].1, "secret-1");
    assert_eq!(signs_out(&mut browser), [true]);
    assert!(!browser.console.report().is_closed);
    browser.send(Message::AccountClosed(opened[0].0));
    assert!(browser.console.report().is_closed);
}

/// The element after a reload, once it has been drawn.
fn reloaded(browser: &Browser, user: &str) -> Browser {
    let mut browser = browser.load(terminal(Some("migrate")), &[]);
    give(&mut browser, "token-2", user);
    browser.tell(PaneMessage::Resized(SIZE));
    assert!(!starts(&browser.terminal_effects(1)));
    browser
}

#[test]
fn a_command_shows_its_result_and_runs_again_only_when_asked() {
    for user in ["ann", "bob"] {
        let mut browser = started(Some("migrate"));
        browser.connect();
        browser.tell(PaneMessage::Stream(StreamEvent::Ended(End::Exited(3))));
        let mut browser = reloaded(&reloaded(&browser, user), user);
        let report = &browser.console.report().panes[0];
        assert_eq!((report.exit_code, report.resumes), (Some(3), true));
        let prompt = browser.console.prompt_of(browser.pane()).unwrap();
        assert_eq!(prompt.choices, [Choice::RunAgain, Choice::Close]);
        browser.tell(PaneMessage::Restart { same_command: true });
        assert!(starts(&browser.terminal_effects(1)));
        assert_eq!(reloaded(&browser, user).pane().phase, Phase::Unseen);
    }
}

#[test]
fn a_command_whose_session_was_never_heard_of_is_found_again() {
    let mut browser = started(Some("migrate"));
    browser.tell(PaneMessage::Resized(SIZE));
    let mut browser = reloaded(&browser, "ann");
    assert_eq!(browser.pane().phase, Phase::Unseen);
    let session = SessionInfo {
        id: Some("late".into()),
        program: browser.pane().spec.program.clone(),
        ..SessionInfo::default()
    };
    let answer = Inspected {
        request: 1,
        sessions: vec![session],
        complete: true,
    };
    let message = ShellsMessage::Inspected(browser.account(), answer);
    browser.send(Message::Shells(message));
    assert_eq!(browser.terminal_effects(1), [Resume("late".into(), SIZE)]);
}
