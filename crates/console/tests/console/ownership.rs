use porthole_console::message::SignInMessage;
use porthole_console::ownership::Handover;
use porthole_console::sign_in::Purpose;
use porthole_console::state::Overlay;
use porthole_console::{Effect, Message};
use porthole_protocol::api::SignInKind;
use porthole_protocol::api::ownership::Action;
use porthole_protocol::api::sign_in::Tokens;

use crate::browser::*;

fn visit_provider(browser: &mut Browser, token: &str, personal: &str) {
    let tokens = Tokens {
        secret: Some(personal.into()),
        ..tokens(token)
    };
    browser.sign_in("a", SignInMessage::Tokens(Purpose::Redirect, Ok(tokens)));
    browser.accept(Some("ann"));
}

/// Sends `message` from the dialog, and gives the gateway's `reply` if it is asked.
fn hand_over(browser: &mut Browser, message: SignInMessage, reply: Option<&str>) -> Option<Action> {
    browser.send(Message::SetOverlay(Some(Overlay::Handover)));
    browser.sign_in("a", message);
    let mut calls = browser.take(|effect| match effect {
        Effect::Ownership(id, call) => Some((*id, call.action.clone())),
        _ => None,
    });
    let (id, action) = calls.pop()?;
    browser.send(Message::Ownership(
        id,
        action.clone(),
        Ok(reply.map(Into::into)),
    ));
    Some(action)
}

#[test]
fn after_every_tab_has_closed_each_user_gets_their_own_secret_back() {
    let closed = Browser::signed_in();
    for (user, is_same) in [("ann", true), ("bo", false)] {
        let mut tab = closed.new_tab(site(None), "");
        assert!(!tab.console.holds_tokens());
        tab.paste("a", "token-2");
        tab.accept(Some(user));
        assert_eq!(tab.secret() == closed.secret(), is_same);
    }
}

#[test]
fn a_providers_secret_takes_the_place_of_the_browsers_once_that_owns_no_shell() {
    let mut browser = Browser::through_provider();
    browser.shell("web");
    visit_provider(&mut browser, "token-2", "personal");
    assert_eq!(browser.secret(), "secret-1");

    let mut idle = Browser::through_provider();
    visit_provider(&mut idle, "token-2", "personal");
    assert_eq!(idle.secret(), "personal");
}

#[test]
fn a_providers_secret_outlasts_refreshes_for_the_clusters_joined_later() {
    let mut browser = Browser::open(site(Some(SignInKind::Provider)));
    visit_provider(&mut browser, "token-1", "personal");
    browser.wait(60);
    browser.answer_refresh(Ok(tokens("token-2")));
    browser.accept(Some("ann"));
    browser.go("#/b");
    browser.accept(Some("ann"));
    assert_eq!(browser.secret(), "personal");
}

#[test]
fn a_code_brings_the_secret_to_every_tab_of_another_browser() {
    let mut first = Browser::signed_in();
    let asked = hand_over(&mut first, SignInMessage::ShowCode, Some("CODE"));
    assert!(asked == Some(Action::Offer("secret-1".into())));
    assert!(first.console.handover == Some(Handover::Code("CODE".into())));

    let mut second = Browser::signed_in();
    let mut tab = second.new_tab(site(None), "");
    talk(&mut second, &mut tab);
    let enter = || SignInMessage::EnterCode("CODE".into());
    hand_over(&mut second, enter(), None);
    assert!(matches!(second.console.handover, Some(Handover::Failed(_))));
    hand_over(&mut second, enter(), Some("brought"));
    talk(&mut second, &mut tab);
    assert_eq!([second.secret(), tab.secret()], ["brought"; 2]);
}

#[test]
fn a_code_is_not_taken_at_the_price_of_this_browsers_shells() {
    let mut browser = Browser::signed_in();
    browser.shell("web");
    let enter = SignInMessage::EnterCode("CODE".into());
    assert!(hand_over(&mut browser, enter, Some("brought")).is_none());
    assert_eq!(browser.secret(), "secret-1");
}
