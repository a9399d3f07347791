use std::rc::Rc;

use porthole_console::account::SocketStatus;
use porthole_console::effect::TerminalEffect::*;
use porthole_console::message::{FoundContainer, PaneMessage};
use porthole_console::pane::{Choice, Phase, Spec};
use porthole_console::{Effect, Message};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::StreamEvent;

use crate::browser::*;

fn end(browser: &mut Browser, end: End) {
    browser.tell(PaneMessage::Stream(StreamEvent::Ended(end)));
}

fn choices(browser: &Browser) -> Vec<Choice> {
    browser.console.prompt_of(browser.pane()).unwrap().choices
}

#[test]
fn a_pane_starts_once_it_knows_its_size_and_its_container() {
    let mut browser = Browser::signed_in();
    browser.go("#/a/ns/web");
    let (id, mut target) = (browser.pane().id, browser.pane().spec.target.clone());
    assert_eq!(browser.terminal_effects(id), [FocusIfAllowed]);
    browser.tell(PaneMessage::Resized(SIZE));
    assert_eq!(
        browser.terminal_effects(id),
        [FindContainer(target.clone())]
    );
    target.container = Some("app".into());
    browser.tell(PaneMessage::ContainerFound(Some(FoundContainer {
        target: target.clone(),
        windows: false,
    })));
    assert_eq!(
        browser.terminal_effects(id),
        [Start(target, Program::default(), SIZE)]
    );
    assert_eq!(browser.history, ["", "#/a/ns/web/app"]);
}

#[test]
fn a_pane_that_was_closed_meanwhile_starts_nothing() {
    let mut browser = Browser::signed_in();
    browser.go("#/a/ns/web");
    let id = browser.pane().id;
    browser.tell(PaneMessage::Resized(SIZE));
    browser.tell(PaneMessage::Close);
    browser.terminal_effects(id);
    browser.send(Message::Pane(id, PaneMessage::ContainerFound(None)));
    assert_eq!(browser.terminal_effects(id), []);
}

#[test]
fn a_command_runs_again_only_when_asked() {
    let mut browser = Browser::signed_in();
    browser.shell("web");
    let mut spec = Spec::shell(browser.pane().spec.target.clone());
    spec.program.command = Some("migrate".into());
    browser.send(Message::Open(spec.clone()));
    let id = browser.connect();
    end(&mut browser, End::Exited(3));
    assert_eq!(browser.terminal_effects(id), [MarkEnd]);
    assert_eq!(
        browser.console.status_of(browser.pane()).words,
        "Exited with code 3"
    );
    assert_eq!(
        choices(&browser),
        [Choice::NewShell, Choice::RunAgain, Choice::Close]
    );
    for (same_command, program) in [(true, spec.program), (false, Program::default())] {
        browser.tell(PaneMessage::Restart { same_command });
        let start = Start(spec.target.clone(), program, SIZE);
        assert_eq!(
            browser.terminal_effects(id),
            [MarkRestart, Disconnect, start, FocusIfAllowed]
        );
    }
}

#[test]
fn a_diagnosis_is_dropped_if_the_pane_has_moved_on() {
    let mut browser = Browser::signed_in();
    browser.shell("web");
    let why = diagnosis(unauthorized());
    end(&mut browser, End::Failed(unauthorized()));
    browser.tell(PaneMessage::Diagnosed(why.clone()));
    assert_eq!(
        choices(&browser),
        [Choice::Details, Choice::NewShell, Choice::Close]
    );
    browser.tell(PaneMessage::Restart { same_command: true });
    browser.tell(PaneMessage::Diagnosed(why));
    assert_eq!(browser.pane().phase, Phase::Connecting);
}

#[test]
fn in_direct_mode_a_lost_shell_is_hung_up_for_the_next() {
    let mut browser = Browser::open(direct_site());
    browser.paste("direct", "token-1");
    browser.accept(None);
    let id = browser.shell("web");
    let message = String::new();
    end(&mut browser, End::Failed(Failure::Lost { message }));
    browser.tell(PaneMessage::Restart { same_command: true });
    assert!(matches!(
        browser.terminal_effects(id)[..],
        [.., HangUp, Start(..), _]
    ));
}

#[test]
fn in_an_outage_only_typed_keys_are_kept_and_may_be_discarded() {
    let mut browser = Browser::signed_in();
    let id = browser.shell("web");
    browser.socket(SocketStatus::default());
    assert_eq!(
        browser.console.status_of(browser.pane()).words,
        "Reconnecting…"
    );
    assert_eq!(
        [true, false].map(|typed| browser.console.takes_input(id, typed)),
        [true, false]
    );
    browser.tell(PaneMessage::InputHeld(9));
    assert_eq!(
        choices(&browser),
        [Choice::SendHeldInput, Choice::DiscardHeldInput]
    );
    browser.tell(PaneMessage::Reattach);
    assert_eq!(
        browser.terminal_effects(id),
        [Detach, Resume("session-1".into(), SIZE), Focus]
    );
    assert_eq!(browser.console.prompt_of(browser.pane()), None);
}

#[test]
fn a_paste_is_sent_only_with_consent_and_to_the_process_that_it_was_for() {
    let mut browser = Browser::signed_in();
    let (id, text) = (browser.shell("web"), Rc::new("rm -r *\n".to_owned()));
    for agreed in [false, true] {
        browser.tell(PaneMessage::AskToPaste(text.clone()));
        browser.tell(PaneMessage::AnswerPaste(agreed));
        assert_eq!(
            browser.terminal_effects(id).contains(&Paste(text.clone())),
            agreed
        );
    }
    browser.tell(PaneMessage::AskToPaste(text));
    end(&mut browser, End::Unconfirmed);
    browser.tell(PaneMessage::AnswerPaste(true));
    assert_eq!(browser.terminal_effects(id), [MarkEnd, Focus]);
}

#[test]
fn a_stopping_gateway_is_counted_down() {
    let mut browser = Browser::signed_in();
    browser.shell("web");
    browser.tell(PaneMessage::Stream(StreamEvent::Draining(50)));
    browser.wait(20);
    let prompt = browser.console.prompt_of(browser.pane()).unwrap();
    assert!(
        prompt.words.contains("In 30 s it hangs up an idle shell"),
        "{}",
        prompt.words
    );
}

#[test]
fn a_finished_pane_outlives_a_reload_and_even_its_gateway_until_it_is_closed() {
    let mut browser = Browser::signed_in();
    let id = browser.shell("web");
    end(&mut browser, End::Exited(3));
    let mut browser = browser.load(site(None), &[]);
    assert_eq!(
        browser.terminal_effects(id),
        [Resume("session-1".into(), SIZE), FocusIfAllowed]
    );
    browser.tell(PaneMessage::OutputBegan);
    let unknown = Failure::gateway(Refusal::UnknownSession, "");
    end(&mut browser, End::Failed(unknown));
    assert_eq!(browser.pane().phase, Phase::Exited(Some(3)));
    browser.tell(PaneMessage::Close);
    let forget = Effect::ForgetSession(browser.account(), "session-1".into());
    assert_eq!(browser.count(forget), 1);
}
