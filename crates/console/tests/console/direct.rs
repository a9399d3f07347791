use porthole_console::direct::{DirectMessage, Marked};
use porthole_console::keys::Command;
use porthole_console::{Effect, Message};
use porthole_protocol::session::Work;
use porthole_shell::terminal::{Order, Report};

use crate::browser::*;

/// Unsigned JWTs: two of Ann's, and one of Bob's.
const ANN: &str = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbm4ifQ.AAAA";
const ANN_LATER: &str = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbm4ifQ.BBBA";
const BOB: &str = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJib2IifQ.AAAA";

fn give(browser: &mut Browser, token: &str) {
    browser.paste("direct", token);
    browser.accept(None);
}

fn with_shell(token: &str) -> Browser {
    let mut browser = Browser::open(direct_site());
    give(&mut browser, token);
    let pane = browser.shell("web");
    let marked = Marked {
        target: browser.pane().spec.target.clone(),
        mark: "mark".into(),
        shell: Some("sh".into()),
    };
    browser.send(Message::Direct(DirectMessage::Launched(pane, marked)));
    browser
}

fn orders(browser: &mut Browser) -> Vec<Order> {
    browser.take(|effect| match effect {
        Effect::GiveOrder(_, _, order) => Some(*order),
        _ => None,
    })
}

fn answer(browser: &mut Browser, order: Order, report: Option<Report>) {
    assert_eq!(orders(browser), [order]);
    let reported = DirectMessage::Reported("mark".into(), order, report);
    browser.send(Message::Direct(reported));
}

#[test]
fn a_reload_names_what_it_left_until_that_is_hung_up() {
    let browser = with_shell(ANN);
    assert_eq!(browser.console.leftovers(), []);
    let mut browser = browser.load(direct_site(), &[]);
    let running = Report::Found(Work::Running("migrate".into()));
    answer(&mut browser, Order::Check, Some(running));
    let words = &browser.console.leftovers()[0].words;
    assert!(words.starts_with("“migrate” was left running in ns/web."));

    for (report, left) in [(None, 1), (Some(Report::Gone), 0)] {
        browser.send(Message::Direct(DirectMessage::HangUp(vec!["mark".into()])));
        answer(&mut browser, Order::End, report);
        assert_eq!(browser.console.leftovers().len(), left);
    }
    assert_eq!(browser.console.notices.len(), 1);
    assert_eq!(browser.stored("direct-shells"), None);
}

#[test]
fn a_sign_out_keeps_no_marks() {
    let mut browser = with_shell(ANN).load(direct_site(), &[]);
    browser.send(Message::SignOut);
    assert_eq!(browser.stored("direct-shells"), None);
}

#[test]
fn only_a_token_that_names_the_same_user_is_taken_over_a_live_shell() {
    for (old, new, kept) in [
        (ANN, ANN_LATER, ANN_LATER),
        (ANN, BOB, ANN),
        (ANN, "opaque", ANN),
        ("opaque", "another", "opaque"),
    ] {
        let mut browser = with_shell(old);
        give(&mut browser, new);
        assert_eq!(browser.token("direct"), kept);
    }
}

#[test]
fn a_close_asks_unless_the_shell_is_idle() {
    let found = |work| Some(Report::Found(work));
    for close in [Message::Run(Command::Close), Message::SignOut] {
        for (report, asks) in [
            (found(Work::Idle), false),
            (found(Work::Running("migrate".into())), true),
            (None, true),
        ] {
            let mut browser = with_shell(ANN);
            browser.send(close.clone());
            assert!(browser.console.question().is_none() && browser.console.pane().is_some());
            answer(&mut browser, Order::Check, report);
            let named = browser.console.question().map(|it| it.shells.len());
            assert_eq!(named, asks.then_some(1));
            assert_eq!(browser.console.pane().is_some(), asks);
        }
    }
}
