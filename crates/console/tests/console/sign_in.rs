use porthole_console::Effect;
use porthole_console::effect::SignInStep;
use porthole_console::message::SignInMessage;
use porthole_console::sign_in::{Purpose, SignInError};
use porthole_console::state::Page;
use porthole_protocol::api::SignInKind;
use porthole_protocol::api::sign_in::{Started, Tokens};
use porthole_protocol::paste::PasteError;
use porthole_protocol::token::BearerToken;

use crate::browser::*;

fn paste_error(browser: &Browser) -> String {
    browser.console.pastes.error("a").unwrap().summary()
}

#[test]
fn a_link_opens_its_shell_only_after_the_cluster_accepts_the_paste() {
    let mut browser = Browser::open(site(None));
    browser.go("#/b/ns/web");
    browser.paste("b", " Bearer token-1\n");
    browser.paste("b", "a-second-press-of-enter");
    assert!(matches!(browser.console.page(), Page::SignIn(it) if it.name == "b"));
    assert_eq!(browser.stored("accounts"), None);
    assert_eq!(browser.accept(Some("ann")).token.reveal(), "token-1");
    assert_eq!(browser.pane().spec.target.pod, "web");
    assert_eq!(browser.count(Effect::SetTitle("web · Porthole".into())), 1);
}

#[test]
fn a_bad_paste_goes_nowhere_and_a_refused_one_is_explained() {
    let mut browser = Browser::open(site(None));
    browser.paste("a", "kubectl create token me");
    assert!(matches!(
        browser.console.pastes.error("a"),
        Some(SignInError::Paste(_))
    ));
    assert_eq!(browser.checks(), []);
    browser.paste("a", "token-1");
    browser.refuse();
    assert!(matches!(
        browser.console.pastes.error("a"),
        Some(SignInError::Diagnosed(_))
    ));
    assert!(!browser.console.holds_tokens());
    browser.go("#/b");
    assert_eq!(browser.console.pastes.progress("a"), None);
}

#[test]
fn a_pasted_document_waits_for_its_reader() {
    let mut browser = Browser::open(site(None));
    for token in [
        Err(PasteError::NoReader),
        Ok(BearerToken::new("found").unwrap()),
    ] {
        browser.paste("a", "users: []");
        let Some(Effect::ReadDocument {
            server, purpose, ..
        }) = browser.effects.pop()
        else {
            panic!("the document is not read");
        };
        browser.sign_in(
            "a",
            SignInMessage::DocumentRead {
                token,
                server,
                purpose,
            },
        );
    }
    browser.accept(Some("ann"));
    assert_eq!(browser.token("a"), "found");
}

#[test]
fn a_new_token_must_be_the_same_users() {
    let mut browser = Browser::signed_in();
    let account = browser.account();
    browser.sign_in("a", SignInMessage::Renew);
    browser.paste("a", "bobs");
    browser.accept(Some("bob"));
    assert!(paste_error(&browser).starts_with("That token belongs to bob"));
    assert_eq!(browser.token("a"), "token-1");
    browser.paste("a", "token-2");
    let token = browser.accept(Some("ann"));
    assert_eq!(browser.count(Effect::RenewAccount(account, token)), 1);
    assert_eq!(browser.console.overlay, None);
}

#[test]
fn where_no_one_is_named_a_new_token_may_not_cut_off_sessions() {
    let mut browser = Browser::open(site(None));
    browser.paste("a", "token-1");
    browser.accept(None);
    browser.shell("web");
    browser.paste("a", "token-2");
    browser.accept(None);
    assert!(paste_error(&browser).contains("cut off your shells"));
    assert_eq!(browser.token("a"), "token-1");
}

#[test]
fn a_typed_address_counts_only_in_direct_mode_and_only_once() {
    let mut browser = Browser::open(site(None));
    browser.paste("a", "token-1");
    assert_eq!(browser.accept(None).server, None);

    let mut browser = Browser::open(direct_site());
    browser.paste("direct", "token-1");
    browser.accept(None);
    let (text, server) = ("token-2".into(), Ok("https://elsewhere.test".into()));
    browser.sign_in("direct", SignInMessage::Pasted { text, server });
    assert_eq!(browser.accept(None).server.unwrap(), "https://typed.test");
}

#[test]
fn a_shared_paste_reaches_another_cluster_only_when_that_is_visited() {
    let mut browser = Browser::open(site(Some(SignInKind::Token)));
    browser.paste("a", "token-1");
    browser.accept(Some("ann"));
    browser.wait(30);
    assert_eq!(browser.checks(), []);
    browser.go("#/b");
    browser.refuse();
    browser.wait(30);
    assert_eq!(browser.checks(), [], "a refusal is not repeated unasked");

    browser.paste("b", "only-for-b");
    browser.accept(Some("ann"));
    browser.wait(30);
    assert_eq!(browser.checks(), []);
    assert_eq!(
        [browser.token("a"), browser.token("b")],
        ["token-1", "only-for-b"]
    );
}

#[test]
fn a_proxys_token_is_taken_unasked() {
    let mut browser = Browser::open(site(Some(SignInKind::Proxy)));
    browser.answer_refresh(Ok(tokens("porthole-proxy.1")));
    browser.accept(Some("ann"));
    assert_eq!(
        browser.console.page(),
        Page::Pods(browser.account(), "default".into())
    );
}

#[test]
fn an_answer_with_no_token_is_not_asked_for_again_and_again() {
    let mut browser = Browser::open(site(Some(SignInKind::Proxy)));
    browser.answer_refresh(Ok(Tokens::default()));
    browser.wait(30);
    assert!(browser.steps().is_empty() && browser.console.joins.error("a").is_some());
}

/// A tab that has left a link to `b` for its provider, and come back with `query`.
fn returned(query: &[(&str, &str)]) -> Browser {
    let provider = || site(Some(SignInKind::Provider));
    let mut browser = Browser::open(provider());
    browser.go("#/b/ns/web");
    browser.sign_in("b", SignInMessage::VisitProvider);
    assert!(matches!(&browser.steps()[..], [SignInStep::Start(it)] if it.redirect == BASE));
    let started = Started {
        url: "https://sso.test/in".into(),
        state: "ours".into(),
        verifier: "proof".into(),
    };
    browser.sign_in("b", SignInMessage::Started(Ok(started)));
    assert_eq!(
        browser.count(Effect::LeaveFor("https://sso.test/in".into())),
        1
    );
    browser.history.push(String::new());
    browser.load(provider(), query)
}

#[test]
fn a_providers_code_leads_back_to_the_link() {
    let mut browser = returned(&[("state", "ours"), ("code", "once")]);
    let [SignInStep::Finish(finish)] = &browser.steps()[..] else {
        panic!("not one finish");
    };
    assert_eq!([&finish.code, &finish.verifier], ["once", "proof"]);
    assert_eq!(
        (browser.address(), browser.stored("visit")),
        ("#/b/ns/web", None)
    );
    browser.sign_in(
        "b",
        SignInMessage::Tokens(Purpose::Redirect, Ok(tokens("token-1"))),
    );
    browser.accept(Some("ann"));
    assert_eq!(browser.pane().spec.target.pod, "web");
}

#[test]
fn a_code_that_this_tab_did_not_ask_for_is_ignored() {
    let mut browser = returned(&[("state", "theirs"), ("code", "once")]);
    assert!(browser.steps().is_empty());
    assert!(browser.console.notices[0].contains("not started in this browser tab"));
}

#[test]
fn a_providers_error_is_shown_on_the_sign_in_page() {
    let browser = returned(&[("state", "ours"), ("error", "access_denied")]);
    let error = browser.console.joins.error("b").unwrap().summary();
    assert_eq!(error, "The provider did not sign you in: access_denied");
}

#[test]
fn a_launch_code_leaves_the_address_at_once() {
    let mut local = site(Some(SignInKind::Local));
    local.address.fragment = "#launch=once".into();
    let mut browser = Browser::open(local);
    assert_eq!(browser.history, ["#/"]);
    assert!(matches!(&browser.steps()[..], [SignInStep::Finish(it)] if it.code == "once"));
}
