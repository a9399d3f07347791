use porthole_console::effect::TerminalEffect;
use porthole_console::message::PaneMessage;
use porthole_console::reason::{REMEMBERED, ReasonMessage};
use porthole_console::{Effect, Message, Startup};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{SessionInfo, StreamEvent};

use crate::browser::*;

fn strict() -> Startup {
    let mut site = site(None);
    site.config.clusters[0].require_reason = Some(Default::default());
    site
}

fn signed_in() -> Browser {
    let mut browser = Browser::open(strict());
    browser.paste("a", "token-1");
    browser.accept(Some("ann"));
    browser
}

fn open(browser: &mut Browser, pod: &str) {
    browser.go(&format!("#/a/ns/{pod}/app"));
    browser.tell(PaneMessage::Resized(SIZE));
}

fn checked(browser: &mut Browser, verdict: Result<&str, &str>) {
    let verdict = verdict.map(Into::into).map_err(Into::into);
    browser.send(Message::Reason(
        browser.account(),
        ReasonMessage::Checked(verdict),
    ));
}

/// The reason of each shell that has been started since this was last asked.
fn started(browser: &mut Browser) -> Vec<String> {
    browser.take(|effect| match effect {
        Effect::Terminal(_, TerminalEffect::Start(_, program, _)) => {
            Some(program.reason.clone().unwrap_or_default())
        }
        _ => None,
    })
}

#[test]
fn shells_wait_for_one_answer_which_lasts_for_a_while() {
    let mut browser = signed_in();
    open(&mut browser, "web");
    open(&mut browser, "db");
    checked(&mut browser, Err("it must match"));
    assert!(started(&mut browser).is_empty() && !browser.pane().takes_input());
    checked(&mut browser, Ok("INC-1"));
    assert_eq!(started(&mut browser), ["INC-1", "INC-1"]);

    let mut browser = browser.load(strict(), &[]);
    started(&mut browser);
    open(&mut browser, "cache");
    assert_eq!(started(&mut browser), ["INC-1"]);
    browser.wait(REMEMBERED);
    open(&mut browser, "queue");
    assert!(started(&mut browser).is_empty());
    assert_eq!(browser.console.last_reason_of("a"), Some("INC-1"));
    browser.sign_out();
    assert_eq!(browser.stored("accounts"), None);
}

#[test]
fn a_reason_that_the_gateway_refuses_is_asked_for_again() {
    let mut browser = signed_in();
    checked(&mut browser, Ok("old"));
    open(&mut browser, "web");
    assert_eq!(started(&mut browser), ["old"]);
    let refusal = End::Failed(Failure::gateway(Refusal::ReasonRequired, ""));
    browser.tell(PaneMessage::Stream(StreamEvent::Ended(refusal)));
    browser.tell(PaneMessage::Restart { same_command: true });
    assert!(started(&mut browser).is_empty());
    checked(&mut browser, Ok("new"));
    assert_eq!(started(&mut browser), ["new"]);
}

#[test]
fn a_durable_shell_that_is_older_than_the_rule_waits_for_a_reason() {
    let mut browser = Browser::open(site(None));
    browser.paste("a", "token-1");
    browser.accept(Some("ann"));
    open(&mut browser, "web");
    browser.tell(PaneMessage::Stream(StreamEvent::Attached(Box::new(
        SessionInfo {
            id: Some("id".into()),
            keeper: Some("/keeper".into()),
            target: browser.pane().spec.target.clone(),
            ..SessionInfo::default()
        },
    ))));
    let refusal = End::Failed(Failure::gateway(Refusal::ReasonRequired, ""));
    browser.tell(PaneMessage::Stream(StreamEvent::Ended(refusal)));
    browser.tell(PaneMessage::Stream(StreamEvent::Closed(None)));
    assert!(browser.pane().awaits_reason && browser.console.lacks_reason(browser.account()));
    checked(&mut browser, Ok("INC-1"));
    let resumed = browser.take(|effect| match effect {
        Effect::Terminal(_, TerminalEffect::ResumeDurable(it, _)) => it.program.reason.clone(),
        _ => None,
    });
    assert_eq!(resumed, ["INC-1"]);
}
