use porthole_console::Effect;
use porthole_console::account::SocketStatus;
use porthole_console::message::SignInMessage;
use porthole_console::sign_in::Purpose;
use porthole_console::state::Remedy;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;

use crate::browser::*;

fn warnings(browser: &Browser) -> Vec<String> {
    let warnings = browser.console.token_warnings();
    warnings.into_iter().map(|it| it.words).collect()
}

#[test]
fn one_refresh_serves_every_cluster_and_keeps_the_shells() {
    let mut browser = Browser::through_provider();
    let pane = browser.shell("web");
    browser.go("#/b");
    browser.accept(Some("ann"));
    browser.wait(59);
    assert!(browser.steps().is_empty());
    browser.wait(20);
    browser.answer_refresh(Ok(tokens("token-2")));
    browser.wait(20);
    let checks = browser.checks();
    assert_eq!(checks.len(), 2);
    for (token, purpose) in checks {
        browser.effects.push(Effect::Identify(token, purpose));
        browser.accept(Some("ann"));
    }
    assert_eq!([browser.token("a"), browser.token("b")], ["token-2"; 2]);
    assert_eq!(browser.terminal_effects(pane), []);
    assert!(
        browser
            .stored("grants")
            .unwrap()
            .contains("refresh-token-2")
    );
}

#[test]
fn a_refresh_is_tried_again_until_the_provider_refuses() {
    let mut browser = Browser::through_provider();
    browser.wait(60);
    browser.answer_refresh(Err(Failure::gateway(Refusal::Unreachable, "")));
    browser.wait(4);
    assert!(browser.steps().is_empty() && warnings(&browser).is_empty());
    browser.wait(1);
    browser.answer_refresh(Err(Failure::gateway(Refusal::ProviderRefused, "")));
    browser.wait(600);
    assert!(browser.steps().is_empty());
    assert_eq!(
        warnings(&browser),
        ["a: Your sign-in has expired. Your shells keep running."]
    );
    assert_eq!(
        browser.console.token_warnings()[0].remedy,
        Remedy::VisitProvider
    );
}

#[test]
fn an_account_keeps_its_token_until_the_cluster_names_the_new_ones_user() {
    let mut browser = Browser::through_provider();
    browser.wait(60);
    browser.answer_refresh(Ok(tokens("token-2")));
    browser.refuse();
    browser.wait(4);
    assert_eq!((browser.checks(), browser.token("a")), (vec![], "token-1"));
    browser.wait(1);
    browser.accept(Some("ann"));
    assert_eq!(browser.token("a"), "token-2");
}

#[test]
fn another_users_token_never_gets_the_shells() {
    let mut browser = Browser::through_provider();
    let id = browser.account();
    browser.shell("web");
    browser.wait(60);
    browser.answer_refresh(Ok(tokens("bobs")));
    browser.accept(Some("bob"));
    assert_eq!(
        browser.count(Effect::CloseAccount {
            id,
            sign_out: false
        }),
        1
    );
    assert!(browser.console.notices[0].contains("no longer signed in to a as ann"));
    browser.accept(Some("bob"));
    assert_ne!(browser.account(), id);
    assert_eq!(browser.console.workspace.panes().count(), 0);
}

#[test]
fn a_late_answer_does_not_replace_newer_tokens() {
    let mut browser = Browser::through_provider();
    let stale = Purpose::Renew(BearerToken::new("token-0").unwrap());
    browser.sign_in("a", SignInMessage::Tokens(stale, Ok(tokens("late"))));
    assert!(!browser.stored("grants").unwrap().contains("late"));
}

#[test]
fn the_warning_follows_a_token_from_its_last_minutes_to_its_lock() {
    let mut browser = Browser::signed_in();
    browser.shell("web");
    let mut status = SocketStatus {
        up: true,
        expires: Some(START + 30),
        ..SocketStatus::default()
    };
    browser.socket(status.clone());
    assert_eq!(warnings(&browser), ["a: Your token expires in 30 s."]);
    browser.wait(30);
    assert_eq!(warnings(&browser), ["a: Your token has expired."]);
    status.locked_until = Some(browser.now + 120);
    browser.socket(status);
    assert!(
        warnings(&browser)[0].ends_with("Jobs keep running, and idle shells are kept for 2 min.")
    );
    assert_eq!(browser.console.status_of(browser.pane()).words, "Locked");
    browser.wait(120);
    assert_eq!(warnings(&browser), ["a: Your token is no longer accepted."]);
}

#[test]
fn a_token_that_renews_itself_is_not_warned_of() {
    let mut browser = Browser::through_provider();
    browser.socket(SocketStatus {
        expires: Some(START + 90),
        ..SocketStatus::default()
    });
    assert_eq!(warnings(&browser), [""; 0]);
    let console = &browser.console;
    assert_eq!(
        console.token_note(console.account().unwrap()),
        "through SSO"
    );
}
