use porthole_console::effect::TerminalEffect;
use porthole_console::keys::Command;
use porthole_console::message::PaneMessage;
use porthole_console::pane::Choice;
use porthole_console::{Effect, Message};
use porthole_protocol::session::{Asker, Keyboard, SessionInfo, Standing, StreamEvent};

use crate::browser::*;

fn attach(browser: &mut Browser, id: &str) {
    let session = SessionInfo {
        id: Some(id.into()),
        target: browser.pane().spec.target.clone(),
        ..SessionInfo::default()
    };
    browser.tell(PaneMessage::Stream(StreamEvent::Attached(session.into())));
}

fn told(browser: &mut Browser, typist: Option<&str>, asking: &[u64]) {
    let asker = |&guest| Asker {
        guest,
        name: "cy".into(),
    };
    browser.tell(PaneMessage::Stream(StreamEvent::Keyboard(Keyboard {
        typist: typist.map(Into::into),
        you: typist.map_or(Standing::Typing, |_| Standing::MayAsk),
        asking: asking.iter().map(asker).collect(),
    })));
}

fn press(browser: &mut Browser) -> Vec<String> {
    browser.send(Message::Run(Command::Keyboard));
    browser.take(|effect| match effect {
        Effect::Terminal(_, TerminalEffect::WantKeyboard(_)) => Some("take".into()),
        Effect::Terminal(_, TerminalEffect::PassKeyboard(to)) => Some(format!("give {to:?}")),
        _ => None,
    })
}

#[test]
fn the_owners_one_key_takes_the_keyboard_back_before_it_gives_it() {
    let mut browser = Browser::open(site(None));
    browser.paste("a", "token-1");
    browser.accept(Some("ann"));
    browser.go("#/a/ns/web/app");
    browser.tell(PaneMessage::Resized(SIZE));
    attach(&mut browser, "first");
    assert!(press(&mut browser).is_empty());
    told(&mut browser, None, &[7, 8]);
    assert_eq!(press(&mut browser), ["give Some(7)"]);
    told(&mut browser, Some("bo"), &[8]);
    assert!(!browser.pane().takes_input() && browser.console.asks_before_leaving());
    assert_eq!(press(&mut browser), ["take"]);
    assert!(browser.pane().takes_input());

    told(&mut browser, Some("bo"), &[]);
    attach(&mut browser, "first");
    assert!(!browser.pane().takes_input());
    attach(&mut browser, "at another gateway");
    assert!(browser.pane().takes_input());
}

#[test]
fn a_guest_is_asked_about_keys_from_an_outage_only_while_they_have_the_keyboard() {
    let mut browser = Browser::signed_in();
    browser.go("#/a/!watch/the-key");
    browser.tell(PaneMessage::Resized(SIZE));
    attach(&mut browser, "first");
    let stand = |you| {
        let state = Keyboard {
            you,
            ..Keyboard::default()
        };
        PaneMessage::Stream(StreamEvent::Keyboard(state))
    };
    browser.tell(stand(Standing::Typing));
    browser.tell(PaneMessage::InputHeld(3));
    let (id, prompt) = (browser.pane().id, browser.console.prompt_of(browser.pane()));
    let prompt = prompt.unwrap();
    assert!(prompt.words.starts_with("You have the keyboard. What you"));
    assert!(prompt.words.ends_with("gives the keyboard back."));
    assert!(prompt.choices.contains(&Choice::SendHeldInput));
    assert!(!(browser.terminal_effects(id)).contains(&TerminalEffect::SendHeldInput));

    for news in [stand(Standing::MayAsk), PaneMessage::InputHeld(3)] {
        browser.tell(news);
        assert_eq!(
            browser.terminal_effects(id),
            [TerminalEffect::SendHeldInput]
        );
    }
    browser.tell(PaneMessage::Stream(StreamEvent::Dropped(3)));
    let prompt = browser.console.prompt_of(browser.pane()).unwrap();
    assert!(prompt.words.starts_with("The owner has the keyboard. Keys"));
    assert_eq!(prompt.choices, [Choice::AskForKeyboard]);
}
