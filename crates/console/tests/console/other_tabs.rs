use porthole_console::effect::SignInStep;
use porthole_console::message::ShellsMessage;
use porthole_console::message::SignInMessage;
use porthole_console::shells::Answer;
use porthole_console::sign_in::Purpose;
use porthole_console::state::Element;
use porthole_console::{Effect, Message, Startup};
use porthole_protocol::api::SignInKind;
use porthole_protocol::api::sign_in::Tokens;
use porthole_protocol::failure::{Failure, Refusal};

use crate::browser::*;

fn provider() -> Startup {
    site(Some(SignInKind::Provider))
}

/// Two tabs that are signed in through a provider.
fn pair() -> (Browser, Browser) {
    let mut first = Browser::through_provider();
    first.news.clear();
    let mut second = first.new_tab(provider(), "#/a");
    talk(&mut first, &mut second);
    second.accept(Some("ann"));
    talk(&mut first, &mut second);
    (first, second)
}

/// Has `asleep` hear only of what `awake` has stored.
fn only_storage(awake: &mut Browser, asleep: &mut Browser) {
    let stored = awake.news.drain(..);
    (stored.filter(|it| matches!(it, Message::Stored(..)))).for_each(|it| asleep.send(it));
}

#[test]
fn a_new_tab_gets_a_pasted_token_its_renewal_and_the_same_secret() {
    let mut first = Browser::signed_in();
    first.news.clear();
    let mut second = first.new_tab(site(None), "#/a/ns/web/app");
    talk(&mut first, &mut second);
    assert_eq!(
        [second.token("a"), second.secret()],
        ["token-1", "secret-1"]
    );
    assert_eq!(second.pane().spec.target.pod, "web");
    second.paste("a", "token-0");
    second.accept(Some("ann"));
    talk(&mut first, &mut second);
    assert_eq!([first.token("a"), second.token("a")], ["token-0"; 2]);
}

#[test]
fn nothing_that_lasts_holds_a_token() {
    let mut browser = Browser::through_provider();
    browser.paste("b", "token-pasted");
    browser.accept(Some("ann"));
    browser.shell("web");
    browser.wait(60);
    browser.answer_refresh(Ok(tokens("token-2")));
    browser.sign_out();
    let lasting = browser.news.iter().filter_map(|it| match it {
        Message::Stored(_, text) => text.clone(),
        _ => None,
    });
    let lasting: String = lasting.collect();
    assert!(lasting.contains("secret-1") && !lasting.contains("token-"));
}

#[test]
fn one_refresh_serves_every_tab() {
    let (mut first, mut second) = pair();
    assert_eq!(first.secret(), second.secret());
    first.wait(60);
    first.answer_refresh(Ok(tokens("token-2")));
    talk(&mut first, &mut second);
    second.accept(Some("ann"));
    second.wait(100);
    assert_eq!(second.token("a"), "token-2");
    assert!(second.steps().is_empty());
}

#[test]
fn a_tab_that_slept_never_replays_a_spent_refresh_token() {
    let (mut first, mut second) = pair();
    first.wait(60);
    first.answer_refresh(Ok(tokens("token-2")));
    only_storage(&mut first, &mut second);
    second.wait(100);
    assert!(second.steps().is_empty());
    assert_eq!(second.console.token_warnings().len(), 1);
    talk(&mut first, &mut second);
    second.accept(Some("ann"));
    assert_eq!(second.token("a"), "token-2");
    assert_eq!(second.console.token_warnings(), []);
}

#[test]
fn a_refresh_token_that_does_not_change_is_never_spent() {
    let (mut first, mut second) = pair();
    first.wait(60);
    let refresh = tokens("token-1").refresh;
    first.answer_refresh(Ok(Tokens {
        refresh,
        ..tokens("token-2")
    }));
    only_storage(&mut first, &mut second);
    second.wait(60);
    assert_eq!(second.steps().len(), 1);
}

#[test]
fn a_sign_out_ends_every_tab_and_only_its_own_tab_ends_shells() {
    let (mut first, mut second) = pair();
    let id = second.account();
    second.shell("web");
    first.sign_out();
    talk(&mut first, &mut second);
    assert!(!first.console.holds_tokens() && !second.console.holds_tokens());
    let sign_out = false;
    assert_eq!(second.count(Effect::CloseAccount { id, sign_out }), 1);
    assert_eq!(second.address(), "#/a");
}

#[test]
fn a_tab_that_missed_a_sign_out_signs_nobody_in() {
    let (mut first, mut frozen) = pair();
    let mut closed = frozen.load(provider(), &[]);
    first.sign_out();
    for stored in first.news.drain(..) {
        if let Message::Stored(name, text) = stored {
            let keep = porthole_console::storage::Keep::ForGood;
            closed.storage.set(keep, &name, text.as_deref());
        }
    }
    let reopened = closed.load(provider(), &[]);
    assert!(!reopened.console.holds_tokens());
    assert_eq!(reopened.stored("grants"), None);

    frozen.wait(60);
    frozen.answer_refresh(Ok(tokens("token-2")));
    talk(&mut frozen, &mut first);
    assert!(!first.console.holds_tokens() && !frozen.console.holds_tokens());
}

#[test]
fn a_sign_in_after_a_sign_out_outlasts_a_reload_and_has_a_new_secret() {
    let mut browser = Browser::signed_in();
    browser.sign_out();
    browser.paste("a", "token-1");
    browser.accept(Some("ann"));
    assert_eq!(browser.load(site(None), &[]).secret(), "secret-2");
}

#[test]
fn elements_and_shared_origins_neither_tell_nor_listen() {
    let element = Startup {
        element: Some(Element::default()),
        ..site(None)
    };
    let proxied = Startup {
        base: "https://api.test/api/v1/namespaces/ns/services/porthole/proxy/".into(),
        ..site(None)
    };
    for site in [element, proxied] {
        let mut first = Browser::signed_in();
        let mut apart = first.new_tab(site, "#/a");
        talk(&mut first, &mut apart);
        assert!(!apart.console.holds_tokens());
        apart.paste("a", "token-2");
        apart.accept(Some("ann"));
        assert_ne!(apart.secret(), first.secret());
        assert!(apart.news.is_empty());
    }
}

#[test]
fn in_local_mode_a_pass_signs_new_tabs_in_until_its_gateway_stops() {
    let local = || site(Some(SignInKind::Local));
    let given = || Tokens {
        renew_in: None,
        ..tokens("launch")
    };
    let mut closed = Browser::open(local());
    closed.sign_in("a", SignInMessage::Tokens(Purpose::Redirect, Ok(given())));
    let mut tab = closed.new_tab(local(), "");
    let [SignInStep::Refresh(shown, Purpose::Join)] = &tab.steps()[..] else {
        panic!("not one refresh");
    };
    assert_eq!(shown.refresh, given().refresh);

    let refused = Failure::gateway(Refusal::TokenRefused, "another run");
    tab.sign_in("a", SignInMessage::Tokens(Purpose::Join, Err(refused)));
    assert!(tab.console.joins.progress("a").is_none());
    assert!(tab.new_tab(local(), "").steps().is_empty());

    closed.sign_out();
    assert!(matches!(closed.steps()[..], [SignInStep::Revoke(_)]));
    assert!(closed.new_tab(local(), "").steps().is_empty());
}

#[test]
fn a_sign_out_asks_about_another_tabs_work_for_as_long_as_that_tab_answers() {
    let (mut first, mut second) = pair();
    second.go("#/a/!run/ns/web");
    let run = second.console.tool().unwrap().clone();
    second.send(Message::AtStake(run, Some("A command runs.".into())));
    talk(&mut first, &mut second);
    first.send(Message::SignOut);
    talk(&mut first, &mut second);
    assert!(first.console.question().unwrap().losses[0].starts_with("A command runs."));
    first.send(Message::Shells(ShellsMessage::Answer(Answer::Cancel)));

    first.send(Message::SignOut);
    first.wait(2);
    assert!(!first.console.holds_tokens());
}
