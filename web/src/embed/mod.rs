//! The console inside another site's page. `js/embed/` has the elements, and
//! all that can be decided there, because the console's own page never loads it.

mod report;

use std::rc::Rc;

use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;
use web_sys::Element;
use yew::AppHandle;

pub use self::report::{json, report, report_log};
use crate::app::App;
use crate::host::Host;
use crate::route::Route;
use crate::view::{Console, ConsoleProps};

#[wasm_bindgen]
extern "C" {
    /// What stands in for the browser's tab. The members are documented in
    /// `js/embed/embedder.ts`.
    pub type Embedder;

    #[wasm_bindgen(method, getter)]
    pub fn root(this: &Embedder) -> Element;
    #[wasm_bindgen(method, getter)]
    pub fn bare(this: &Embedder) -> bool;
    #[wasm_bindgen(method, getter)]
    pub fn dark(this: &Embedder) -> bool;
    #[wasm_bindgen(method, getter)]
    pub fn container(this: &Embedder) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    pub fn command(this: &Embedder) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    pub fn place(this: &Embedder) -> String;
    #[wasm_bindgen(method)]
    pub fn moved(this: &Embedder, place: &str);
    #[wasm_bindgen(method, js_name = mayFocus)]
    pub fn may_focus(this: &Embedder) -> bool;
    #[wasm_bindgen(method)]
    pub fn load(this: &Embedder, name: &str) -> Option<String>;
    #[wasm_bindgen(method)]
    pub fn store(this: &Embedder, name: &str, json: Option<&str>);
    #[wasm_bindgen(method)]
    pub fn secret(this: &Embedder, cluster: &str, fresh: &str) -> String;
    #[wasm_bindgen(method)]
    pub fn begins(this: &Embedder) -> bool;
    #[wasm_bindgen(method)]
    pub fn download(this: &Embedder, url: &str);
    #[wasm_bindgen(method)]
    pub fn renew(this: &Embedder, cluster: &str);
    #[wasm_bindgen(method)]
    pub fn diagnosed(this: &Embedder, cluster: &str, json: &str);
    #[wasm_bindgen(method)]
    fn drawn(this: &Embedder);
    #[wasm_bindgen(method)]
    fn wants(this: &Embedder, cluster: &str);
    #[wasm_bindgen(method)]
    fn account(this: &Embedder, cluster: &str, expires: Option<f64>, rejected: bool, shown: bool);
    #[wasm_bindgen(method)]
    fn pane(this: &Embedder, id: u32, state: &str, spec: &str, code: Option<f64>, shown: bool);
    #[wasm_bindgen(method)]
    pub fn log(this: &Embedder, state: &str, problem: Option<&str>);
    #[wasm_bindgen(method)]
    fn emptied(this: &Embedder);
}

/// A console that is drawn in an element.
#[wasm_bindgen]
pub struct Embedded {
    app: Rc<App>,
    view: AppHandle<Console>,
}

#[wasm_bindgen]
impl Embedded {
    /// Draws the console of the site at `base`, whose `config.json` is `config`.
    #[wasm_bindgen(constructor)]
    pub fn new(base: String, config: &str, embedder: Embedder) -> Result<Self, JsError> {
        let config = serde_json::from_str(config)?;
        let root = embedder.root();
        let app = App::new(Host::new(base, Some(embedder)), config);
        let props = ConsoleProps { app: app.clone() };
        let view = yew::Renderer::with_root_and_props(root, props).render();
        Ok(Self { app, view })
    }

    /// Signs in to `cluster`, or renews its token. It resolves to nothing, or to
    /// the diagnosis in JSON, or to `null` if `token` is no token at all.
    pub fn admit(&self, cluster: String, token: String) -> Promise {
        let app = self.app.clone();
        future_to_promise(async move {
            Ok(match app.admit(&cluster, &token).await {
                Ok(()) => JsValue::UNDEFINED,
                Err(None) => JsValue::NULL,
                Err(Some(diagnosis)) => json(&*diagnosis).into(),
            })
        })
    }

    /// Shows `words` in place of the sign-in to `cluster`, or else that it goes on.
    pub fn explain(&self, cluster: &str, words: Option<String>) {
        self.app.explain_wait(cluster, words);
    }

    /// Follows one of its own links.
    pub fn go(&self, fragment: &str) {
        self.app.go(Route::parse(fragment));
    }

    pub fn redraw(&self) {
        self.app.host.changed();
    }

    /// Gives the keyboard to the current terminal, if there is one.
    pub fn focus(&self) -> bool {
        self.app.pane().map(|pane| pane.terminal.focus()).is_some()
    }

    /// Types `text` into the current terminal.
    pub fn send(&self, text: &str) {
        self.app
            .pane()
            .inspect(|pane| pane.terminal.type_text(text));
    }

    /// Hangs up its shells, and frees all else.
    pub fn close(self) {
        self.view.destroy();
        self.app.leave();
    }
}
