use porthole_console::account::{AccountId, SocketStatus};
use porthole_console::effect::{SignInStep, TerminalEffect};
use porthole_console::message::SignInMessage;
use porthole_console::sign_in::Purpose;
use porthole_console::{Effect, Message};
use porthole_protocol::api::SignInKind;

use crate::browser::*;

fn exit() -> Effect {
    Effect::LeaveFor("https://sso.test/out".into())
}

fn signed_out(remaining: u32) -> SocketStatus {
    SocketStatus {
        signed_out: true,
        remaining,
        ..SocketStatus::default()
    }
}

fn warning(browser: &Browser) -> String {
    let all = browser.console.unfinished_sign_outs();
    all.into_iter().map(|it| it.words).collect()
}

/// The accounts that are to end shells, each with its secret.
fn endings(browser: &mut Browser) -> Vec<(AccountId, String)> {
    browser.take(|effect| match effect {
        Effect::EndShells { id, secret, .. } => Some((*id, secret.clone())),
        _ => None,
    })
}

/// A browser whose sign-out could not hang up its shell in `ns/web`.
fn left_a_shell(mut browser: Browser) -> Browser {
    let id = browser.account();
    browser.shell("web");
    browser.sign_out();
    browser.send(Message::Socket(id, signed_out(1)));
    browser.send(Message::AccountClosed(id));
    browser.send(Message::Revoked(true));
    browser.steps();
    browser
}

#[test]
fn tokens_go_at_once_and_the_page_leaves_when_all_is_ended() {
    let mut browser = Browser::through_provider();
    let id = browser.account();
    browser.shell("web");
    browser.go("#/a/!logs/ns/web");
    browser.sign_out();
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
    browser.send(Message::Socket(id, signed_out(0)));
    browser.send(Message::AccountClosed(id));
    assert_eq!(browser.count(exit()), 1);
}

#[test]
fn in_direct_mode_the_page_hangs_up_each_shell_itself() {
    let mut browser = Browser::open(direct_site());
    browser.paste("direct", "token-1");
    browser.accept(None);
    let pane = browser.shell("web");
    browser.sign_out();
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
    browser.sign_out();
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
    browser.sign_out();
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
fn a_sign_out_in_another_browser_ends_the_shells_and_not_this_sign_in() {
    let mut browser = Browser::through_provider();
    browser.shell("web");
    browser.socket(signed_out(0));
    assert_eq!(browser.console.workspace.panes().count(), 0);
    assert!(browser.console.notices[0].contains("another browser"));
    assert!(!browser.console.account().unwrap().socket.signed_out);
    assert_eq!(browser.address(), "#/a/ns");
}

#[test]
fn one_that_is_cut_off_says_so_at_once_and_one_that_is_slow_soon() {
    for (status, seconds) in [(Some(SocketStatus::default()), 0), (None, 5)] {
        let mut browser = Browser::signed_in();
        let id = browser.account();
        browser.shell("web");
        browser.sign_out();
        assert_eq!(warning(&browser), "");
        if let Some(status) = status {
            browser.send(Message::Socket(id, status));
        }
        browser.wait(seconds);
        assert!(warning(&browser).contains("ns/web"));
        browser.send(Message::Socket(id, signed_out(0)));
        assert_eq!(warning(&browser), "");
    }
}

#[test]
fn a_new_token_of_the_same_user_finishes_it_even_after_a_reload() {
    let mut browser = left_a_shell(Browser::signed_in()).load(site(None), &[]);
    assert!(warning(&browser).contains("ns/web"));
    browser.sign_in("a", SignInMessage::FinishSignOut);
    browser.paste("a", "token-bo");
    browser.accept(Some("bo"));
    assert!(browser.console.pastes.error("a").is_some());
    browser.paste("a", "token-2");
    browser.accept(Some("ann"));
    let [(id, secret)] = endings(&mut browser).try_into().unwrap();
    assert_eq!(secret, "secret-1");
    assert!(!browser.console.holds_tokens());
    browser.send(Message::Socket(id, signed_out(0)));
    browser.wait(10);
    assert_eq!(warning(&browser.load(site(None), &[])), "");
}

#[test]
fn a_providers_token_finishes_it_and_is_revoked_before_the_page_leaves() {
    let mut browser = left_a_shell(Browser::through_provider());
    assert_eq!(browser.count(exit()), 0);
    browser.sign_in("a", SignInMessage::FinishSignOut);
    browser.news.clear();
    let given = SignInMessage::Tokens(Purpose::Redirect, Ok(tokens("token-2")));
    browser.sign_in("a", given);
    browser.accept(Some("ann"));
    let [(id, _)] = endings(&mut browser).try_into().unwrap();
    assert!(matches!(browser.steps()[..], [SignInStep::Revoke(_)]));
    let tells = |it: &Message| matches!(it, Message::FromTab(text) if text.contains("token-2"));
    assert!(!browser.news.iter().any(tells));
    browser.send(Message::Revoked(true));
    assert_eq!(browser.count(exit()), 0);
    browser.send(Message::Socket(id, signed_out(0)));
    assert_eq!(browser.count(exit()), 1);
}

#[test]
fn shells_that_were_not_ended_are_found_at_the_next_sign_in() {
    for gives_up in [false, true] {
        let mut browser = left_a_shell(Browser::signed_in());
        if gives_up {
            browser.sign_in("a", SignInMessage::LeaveRunning);
            assert_eq!(warning(&browser), "");
        }
        browser.paste("a", "token-2");
        browser.accept(Some("ann"));
        assert_eq!(browser.secret(), "secret-1");
        assert_eq!(warning(&browser), "");
    }
}

#[test]
fn giving_up_stops_the_tries() {
    let mut browser = Browser::signed_in();
    let id = browser.account();
    browser.shell("web");
    browser.sign_out();
    browser.sign_in("a", SignInMessage::LeaveRunning);
    assert_eq!(browser.count(Effect::StopEndingShells(id)), 1);
}

#[test]
fn it_reaches_a_cluster_that_only_another_tab_has_opened() {
    let mut first = Browser::through_provider();
    let mut second = first.new_tab(site(Some(SignInKind::Provider)), "#/b");
    talk(&mut first, &mut second);
    second.checks_of("a");
    second.accept(Some("ann"));
    talk(&mut first, &mut second);
    assert_eq!(first.accept(Some("ann")).cluster, "b");
    let id = first.console.account_of("b").unwrap().id;
    first.sign_out();
    assert_eq!(first.count(Effect::CloseAccount { id, sign_out: true }), 1);
}

#[test]
fn a_closed_tabs_shell_in_another_cluster_is_joined_or_else_named() {
    let with_shell_in_b = |mut browser: Browser| {
        browser.go("#/b");
        if browser
            .console
            .shared_token(&browser.console.clusters[1])
            .is_none()
        {
            browser.paste("b", "token-b");
        }
        browser.accept(Some("ann"));
        browser.shell("web");
        browser
    };
    let closed = with_shell_in_b(Browser::through_provider());
    let mut tab = closed.new_tab(site(Some(SignInKind::Provider)), "#/a");
    let given = SignInMessage::Tokens(Purpose::Redirect, Ok(tokens("token-2")));
    tab.sign_in("a", given);
    assert_eq!(tab.checks_of("b"), 1);

    let mut tab = with_shell_in_b(Browser::signed_in()).new_tab(site(None), "#/a");
    tab.paste("a", "token-2");
    tab.accept(Some("ann"));
    tab.sign_out();
    assert!(warning(&tab).contains("ns/web (b)"));
}
