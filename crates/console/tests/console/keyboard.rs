use porthole_console::effect::TerminalEffect;
use porthole_console::keys::Command;
use porthole_console::message::PaneMessage;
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
