use porthole_console::Message;
use porthole_console::effect::TerminalEffect::{ResumeDurable, Start};
use porthole_console::message::PaneMessage;
use porthole_console::pane::Choice;
use porthole_console::settings::Settings;
use porthole_protocol::api::DurableShells::{self, Always, Off, Offered};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{SessionInfo, StreamEvent};

use crate::browser::*;

fn signed_in(mode: DurableShells, durable: bool) -> Browser {
    let mut site = site(None);
    site.config.clusters[0].durable_shells = Some(mode);
    let mut browser = Browser::signed_in().load(site, &[]);
    browser.send(Message::SetSettings(Settings {
        durable,
        ..Settings::default()
    }));
    browser
}

fn stream(browser: &mut Browser, event: StreamEvent) {
    browser.tell(PaneMessage::Stream(event));
}

#[test]
fn a_users_default_counts_only_where_the_operator_leaves_the_choice() {
    for (mode, wish, is_durable) in [
        (Offered, false, false),
        (Offered, true, true),
        (Off, true, false),
        (Always, false, true),
    ] {
        let mut browser = signed_in(mode, wish);
        browser.go("#/a/ns/web/app");
        assert_eq!(browser.pane().spec.program.durable, is_durable);
    }
}

#[test]
fn a_lost_link_is_only_a_reconnection_and_a_reload_brings_what_finds_the_keeper() {
    let mut browser = signed_in(Offered, true);
    let id = browser.shell("web");
    let shell = SessionInfo {
        keeper: Some("/tmp/porthole-keeper-mark1".into()),
        id: Some("session".into()),
        mark: Some("mark1".into()),
        target: browser.pane().spec.target.clone(),
        ..SessionInfo::default()
    };
    stream(&mut browser, StreamEvent::Attached(Box::new(shell.clone())));
    for (is_up, words) in [(false, "Reconnecting…"), (true, "Connected")] {
        stream(&mut browser, StreamEvent::Linked(is_up));
        assert_eq!(browser.console.status_of(browser.pane()).words, words);
        assert!(browser.console.prompt_of(browser.pane()).is_none());
    }
    let effects = browser.load(site(None), &[]).terminal_effects(id);
    assert_eq!(effects[0], ResumeDurable(Box::new(shell), SIZE));
}

#[test]
fn a_command_that_can_have_no_keeper_runs_without_one_only_when_asked() {
    let mut browser = signed_in(Offered, true);
    browser.go("#/a/ns/web/app");
    browser.tell(PaneMessage::Resized(SIZE));
    let id = browser.pane().id;
    browser.terminal_effects(id);
    let failure = Failure::gateway(Refusal::NoKeeper, "no folder");
    stream(
        &mut browser,
        StreamEvent::Ended(End::Failed(failure.clone())),
    );
    browser.tell(PaneMessage::Diagnosed(diagnosis(failure)));
    let prompt = browser.console.prompt_of(browser.pane()).unwrap();
    assert_eq!(prompt.choices, [Choice::OrdinaryShell, Choice::Close]);
    let starts = |browser: &mut Browser| {
        let effects = browser.terminal_effects(id).into_iter();
        Vec::from_iter(effects.filter_map(|it| match it {
            Start(_, program, _) => Some(program.durable),
            _ => None,
        }))
    };
    assert_eq!(starts(&mut browser), [false; 0]);
    browser.tell(PaneMessage::RestartAs { durable: false });
    assert_eq!(starts(&mut browser), [false]);
}
