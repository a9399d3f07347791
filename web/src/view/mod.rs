//! The components. They draw the [`App`], and hold only the state of forms.
//!
//! Yew pairs old and new children from the end, and an `Option` or a `for` is
//! not one child but any number. So one that follows an element with state,
//! such as a field, is made a single `Html`, or that element would be remade.
//!
//! Each component adds to the download, so a view with no state is a function.

mod access;
mod debug;
mod diagnosis;
mod dropped;
mod explain;
mod files;
mod fleet;
mod frame;
mod later;
mod login;
mod logs;
mod namespace;
mod operation;
mod palette;
mod pane;
mod pane_bars;
mod parts;
mod picker;
mod ports;
mod ready;
mod recordings;
mod run;
mod sessions;
mod settings;
mod tabs;
mod tools;
mod transfers;

use std::cell::Cell;
use std::rc::Rc;

use gloo_events::{EventListener, EventListenerOptions};
use gloo_timers::callback::Interval;
use wasm_bindgen::JsCast;
use yew::prelude::*;

use crate::app::{App, Overlay};
use crate::host;
use crate::keys::{self, Command, Meaning};
use crate::route::Route;

/// The app, as components get it. Each change of the app makes a new one, so
/// all that use it are drawn again. Terminal output never passes through here.
#[derive(Clone, PartialEq)]
pub struct Ui {
    app: Rc<App>,
    revision: u32,
    /// Whether the dark theme is in use.
    pub dark: bool,
}

impl std::ops::Deref for Ui {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

impl Ui {
    /// An event handler that acts on the app.
    pub fn on<E>(&self, act: impl Fn(&App) + 'static) -> Callback<E> {
        let app = self.app.clone();
        Callback::from(move |_| act(&app))
    }
}

#[hook]
fn use_ui() -> Ui {
    use_context().expect("every component is inside the console")
}

#[derive(Properties, PartialEq)]
pub struct ConsoleProps {
    pub app: Rc<App>,
}

/// The whole console.
#[component]
pub fn Console(ConsoleProps { app }: &ConsoleProps) -> Html {
    let revision = use_state(|| 0);
    let system_dark = use_memo((), |()| {
        host::window()
            .match_media("(prefers-color-scheme: dark)")
            .ok()
            .flatten()
    });
    use_effect_with(
        (app.clone(), revision.setter(), system_dark.clone()),
        |(app, set_revision, system_dark)| {
            let (set_revision, count) = (set_revision.clone(), Cell::new(0));
            app.host.on_change(Callback::from(move |()| {
                count.set(count.get() + 1);
                set_revision.set(count.get());
            }));
            let wakers = wakers(app, system_dark.as_ref().as_ref());
            move || drop(wakers)
        },
    );
    let syncing = app.clone();
    use_effect(move || syncing.sync());

    let dark = match (app.settings().theme.as_str(), &app.host.embedder) {
        ("dark", _) => true,
        ("light", _) => false,
        (_, Some(embedder)) => embedder.dark(),
        (_, None) => system_dark.iter().any(web_sys::MediaQueryList::matches),
    };
    let ui = Ui {
        app: app.clone(),
        revision: *revision,
        dark,
    };
    let page = match (app.route(), app.cluster(), app.account()) {
        (Route::Explain, ..) => later::later(later::View::Explain),
        (_, None, _) => login::no_such_cluster(&ui),
        (_, Some(cluster), None) => login::page(&ui, cluster),
        _ if app.host.is_bare() => Html::default(),
        (Route::Access { .. }, _, Some(account)) => {
            later::later(later::View::Access(app.namespace(&account), account))
        }
        (Route::Shell(_) | Route::Watch { .. } | Route::Tool(_), ..) => Html::default(),
        (_, Some(cluster), Some(account)) => {
            let namespace = app.namespace(&account);
            let key = format!("{}/{namespace}", cluster.name);
            html! { <picker::Picker {key} {account} {namespace} /> }
        }
    };
    let overlay = match app.overlay() {
        Some(Overlay::Clusters) => later::later(later::View::Clusters),
        Some(Overlay::Palette) => html! { <palette::Palette /> },
        Some(Overlay::Settings) => later::later(later::View::Settings),
        Some(Overlay::Renew(cluster)) => login::renewal(&ui, &cluster),
        None => Html::default(),
    };
    // Another site's page has landmarks of its own.
    let embedded = app.host.embedder.is_some();
    html! {
        <ContextProvider<Ui> context={ui.clone()}>
            <div class="console" data-theme={if dark { "dark" } else { "light" }}>
                <header role={embedded.then_some("none")}>
                    if app.host.is_bare() {
                        {frame::banners(&ui)}
                    } else {
                        {frame::top_bar(&ui)}
                        {frame::banners(&ui)}
                        <tabs::TabStrip />
                    }
                </header>
                <div class="main" role={(!embedded).then_some("main")}>
                    <div class="scroller" hidden={app.pane().is_some() || app.tool().is_some()}>{page}</div>
                    {tabs::terminals(&ui)}
                    {tools::pages(&ui)}
                </div>
                {frame::notices(&ui)}
                {overlay}
            </div>
        </ContextProvider<Ui>>
    }
}

/// What changes the console from outside: shortcuts, the system's theme, and
/// the passing of time.
fn wakers(app: &Rc<App>, system_dark: Option<&web_sys::MediaQueryList>) -> impl Sized + use<> {
    let redraw = || {
        let host = app.host.clone();
        move || host.changed()
    };
    let on_theme = redraw();
    let keyboard: web_sys::EventTarget = match &app.host.embedder {
        Some(embedder) => embedder.root().into(),
        None => host::window().into(),
    };
    let app = app.clone();
    let clock = Interval::new(10_000, redraw());
    let on_key = move |event: &Event| {
        let meaning = event.dyn_ref().map(keys::meaning);
        if let Some(Meaning::Command(command)) = meaning.filter(|_| app.overlay().is_none()) {
            event.prevent_default();
            // Held down, Close would hang up one shell after another.
            if command == Command::ControlW || !event.unchecked_ref::<KeyboardEvent>().repeat() {
                app.run(command);
            }
        }
    };
    (
        EventListener::new_with_options(
            &keyboard,
            "keydown",
            EventListenerOptions::enable_prevent_default(),
            on_key,
        ),
        system_dark.map(|query| EventListener::new(query, "change", move |_| on_theme())),
        clock,
    )
}
