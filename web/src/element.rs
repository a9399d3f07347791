//! The console inside another site's page, as the elements of `js/embed/` call it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use js_sys::Promise;
use porthole_console::Message;
use porthole_console::effect::History;
use porthole_console::message::SignInMessage;
use porthole_console::route::{Query, Route};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use yew::AppHandle;

use crate::app::App;
use crate::embedder::Embedder;
use crate::store::Watcher;
use crate::terminal::Terminal;
use crate::{site, view};

/// A console that is drawn in an element.
#[wasm_bindgen]
pub struct Embedded {
    app: Rc<App>,
    view: Cell<Option<AppHandle<view::Root>>>,
    /// Has each update reported while it hangs up, when no view does that.
    unseen: Cell<Option<Rc<Watcher>>>,
}

#[wasm_bindgen]
impl Embedded {
    /// Why the site at `base`, whose `config.json` is `config`, may take no token in this page.
    pub fn refusal(base: &str, config: &str) -> Result<Option<String>, JsError> {
        Ok(site::refusal(base, &serde_json::from_str(config)?))
    }

    /// Draws the console of the site at `base`, whose `config.json` is `config`.
    #[wasm_bindgen(constructor)]
    pub fn new(base: String, config: &str, embedder: Embedder) -> Result<Self, JsError> {
        let root = embedder.root();
        let app = App::start(base, serde_json::from_str(config)?, Some(embedder));
        let view = Cell::new(Some(view::draw(root, app.clone())));
        let unseen = Cell::default();
        Ok(Self { app, view, unseen })
    }

    /// Signs in to `cluster`, or renews its token. It resolves to nothing, or to
    /// the diagnosis in JSON, or to `null` if `token` is no token at all.
    pub fn admit(&self, cluster: String, token: String) -> Promise {
        let (call, answer) = self.app.begin_call();
        (self.app).send(Message::SignIn(cluster, SignInMessage::Given(call, token)));
        answer
    }

    /// Shows `words` in place of the sign-in to `cluster`, or else that it goes on.
    pub fn explain(&self, cluster: String, words: Option<String>) {
        (self.app).send(Message::SignIn(cluster, SignInMessage::NotGiven(words)));
    }

    /// Follows one of its own links.
    pub fn go(&self, fragment: &str) {
        let route = Route::parse(fragment);
        if let Some(query) = Query::split(fragment).1 {
            (self.app).send(Message::SetQuery(route.clone(), query, History::Replace));
        }
        self.app.go(route);
    }

    /// Takes the page's colours afresh, and reports how it stands.
    pub fn refresh(&self) {
        self.app.tick();
    }

    /// Gives the keyboard to the current terminal, if there is one.
    pub fn focus(&self) -> bool {
        self.terminal().map(|it| it.widget.focus()).is_some()
    }

    /// Types `text` into the current terminal.
    pub fn send(&self, text: &str) {
        self.terminal().inspect(|it| it.widget.type_text(text));
    }

    /// Stops drawing, and leaves its shells running.
    pub fn detach(&self) {
        self.end(Message::ElementRemoved);
    }

    /// Stops drawing, and starts to hang up its shells. The embedder hears when that is over.
    #[wasm_bindgen(js_name = hangUp)]
    pub fn hang_up(&self) {
        let app = Rc::downgrade(&self.app);
        let watcher: Rc<Watcher> = Rc::new(RefCell::new(Box::new(move |_| {
            let app = app.clone();
            // A report can lead to a message, which a watcher must not send.
            spawn_local(async move { drop(app.upgrade().inspect(|app| app.drawn())) });
        })));
        self.app.host.store.watch(&watcher);
        self.unseen.set(Some(watcher));
        self.end(Message::ElementClosed);
    }

    fn end(&self, message: Message) {
        if let Some(view) = self.view.take() {
            view.destroy();
        }
        self.app.send(message);
    }

    fn terminal(&self) -> Option<Rc<Terminal>> {
        self.app.terminal(self.app.host.state().pane()?.id)
    }
}
