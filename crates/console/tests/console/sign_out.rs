use porthole_console::account::SocketStatus;
use porthole_console::effect::{SignInStep, TerminalEffect};
use porthole_console::message::SignInMessage;
use porthole_console::{Effect, Message};
use porthole_protocol::api::SignInKind;

use crate::browser::*;

fn exit() -> Effect {
    Effect::LeaveFor("https://sso.test/out".into())
}

#[test]
fn tokens_go_at_once_and_the_page_leaves_when_all_is_ended() {
    let mut browser = Browser::through_provider();
    let id = browser.account();
    browser.shell("web");
    browser.go("#/a/!logs/ns/web");
    browser.send(Message::SignOut);
    for name in ["accounts", "grants", "workspace", "tools"] {
        assert_eq!(browser.stored(name), None, "{name}");
    }
    assert_eq!(browser.address(), "#/a");
    assert_eq!(
        browser.count(Effect::CloseAccount { id, sign_out: true }),
        1
    );
    let [SignInStep::Revoke(revoked)] = &browser.steps()[..] else {
        panic!("not one revocation");
    };
    assert_eq!(revoked.refresh.as_deref(), Some("refresh-token-1"));
    browser.send(Message::Revoked(false));
    assert!(browser.console.notices[0].contains("could not be told to revoke"));
    assert_eq!(browser.count(exit()), 0);
    browser.send(Message::AccountClosed(id));
    assert_eq!(browser.count(exit()), 1);
}

#[test]
fn in_direct_mode_the_page_hangs_up_each_shell_itself() {
    let mut browser = Browser::open(direct_site());
    browser.paste("direct", "token-1");
    browser.accept(None);
    let pane = browser.shell("web");
    browser.send(Message::SignOut);
    assert_eq!(
        browser.terminal_effects(pane),
        [TerminalEffect::HangUp, TerminalEffect::Dispose]
    );
}

#[test]
fn a_proxys_token_is_not_taken_again_unasked() {
    let mut browser = Browser::open(site(Some(SignInKind::Proxy)));
    browser.answer_refresh(Ok(tokens("porthole-proxy.1")));
    browser.accept(Some("ann"));
    browser.send(Message::SignOut);
    browser.steps();
    browser.wait(120);
    assert!(browser.steps().is_empty());
    browser.sign_in("a", SignInMessage::Retry);
    assert!(matches!(browser.steps()[..], [SignInStep::Refresh(..)]));
}

#[test]
fn answers_that_come_after_it_sign_no_one_in() {
    let mut browser = Browser::through_provider();
    browser.go("#/b");
    browser.wait(60);
    browser.send(Message::SignOut);
    browser.effects.retain(|it| {
        !matches!(
            it,
            Effect::SignInStep {
                step: SignInStep::Revoke(_),
                ..
            }
        )
    });
    browser.answer_refresh(Ok(tokens("token-2")));
    browser.accept(Some("ann"));
    assert!(!browser.console.holds_tokens());
}

#[test]
fn a_duplicate_tabs_sign_out_is_followed() {
    let mut browser = Browser::through_provider();
    let id = browser.account();
    browser.socket(SocketStatus {
        signed_out: true,
        ..SocketStatus::default()
    });
    assert!(!browser.console.holds_tokens());
    assert_eq!(
        browser.count(Effect::CloseAccount {
            id,
            sign_out: false
        }),
        1
    );
    assert!(browser.steps().is_empty());
}
