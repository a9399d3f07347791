//! What changes a console from outside: shortcuts, the address, the system's
//! theme, and the passing of time.

use std::rc::Weak;

use gloo_events::{EventListener, EventListenerOptions};
use gloo_timers::callback::Interval;
use porthole_console::Message;
use porthole_console::keys::Meaning;
use porthole_console::message::ShellsMessage;
use wasm_bindgen::JsCast;
use web_sys::{BeforeUnloadEvent, Event, EventTarget, KeyboardEvent, MediaQueryList};

use super::{App, history};
use crate::embedder::Embedder;
use crate::host::{Host, window};
use crate::keyboard;

/// They listen for as long as this is held.
pub struct Listeners {
    _events: Vec<EventListener>,
    _clock: Interval,
}

impl Listeners {
    pub fn new(app: &Weak<App>, host: &Host) -> Self {
        let listen = |target: &EventTarget, name, handle: fn(&App, &Event)| {
            let (app, options) = (app.clone(), EventListenerOptions::enable_prevent_default());
            EventListener::new_with_options(target, name, options, move |event| {
                app.upgrade().inspect(|app| handle(app, event));
            })
        };
        let mut events = match &host.embedder {
            Some(embedder) => vec![listen(&embedder.root(), "keydown", App::key_pressed)],
            None => vec![
                listen(&window(), "keydown", App::key_pressed),
                listen(&window(), "beforeunload", App::leaving),
                listen(&window(), "hashchange", |app, _| {
                    app.send(Message::AddressChanged(history::address()));
                }),
            ],
        };
        events.extend(dark_query().map(|query| listen(&query, "change", |app, _| app.tick())));
        let ticking = app.clone();
        let tick = move || drop(ticking.upgrade().inspect(|app| app.tick()));
        Self {
            _events: events,
            _clock: Interval::new(1000, tick),
        }
    }
}

fn dark_query() -> Option<MediaQueryList> {
    window().match_media("(prefers-color-scheme: dark)").ok()?
}

pub fn prefers_dark(embedder: Option<&Embedder>) -> bool {
    match embedder {
        Some(embedder) => embedder.dark(),
        None => dark_query().is_some_and(|query| query.matches()),
    }
}

impl App {
    /// Passes on the time, and the colours too: a hidden element hears of no change in those.
    pub fn tick(&self) {
        let dark = prefers_dark(self.host.embedder.as_ref());
        if dark != self.host.state().prefers_dark {
            self.send(Message::PrefersDark(dark));
        }
        let is_hidden = window().document().is_some_and(|it| it.hidden());
        if is_hidden != self.host.state().shells.is_hidden {
            self.send(Message::Shells(ShellsMessage::Hidden(is_hidden)));
        }
        self.send(Message::Tick);
    }

    fn key_pressed(&self, event: &Event) {
        let Some(key) = event.dyn_ref::<KeyboardEvent>() else {
            return;
        };
        let has_overlay = self.host.state().overlay.is_some();
        let meaning = keyboard::meaning(key, &self.host.state());
        if let (Meaning::Command(command), false) = (meaning, has_overlay) {
            event.prevent_default();
            if command.repeats() || !key.repeat() {
                self.send(Message::Run(command));
            }
        }
    }

    fn leaving(&self, event: &Event) {
        if self.host.state().asks_before_leaving() {
            event.prevent_default();
            (event.unchecked_ref::<BeforeUnloadEvent>()).set_return_value("A shell is open.");
        }
        self.send(Message::LeaveAsked);
    }
}
