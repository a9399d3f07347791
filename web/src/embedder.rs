//! The element around a console in another site's page.

use porthole_console::state::Report;
use serde::Serialize;
use wasm_bindgen::prelude::*;
use web_sys::Element;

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
    pub fn durable(this: &Embedder) -> bool;
    #[wasm_bindgen(method, getter)]
    pub fn reason(this: &Embedder) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    pub fn start(this: &Embedder) -> String;
    #[wasm_bindgen(method, js_name = mayFocus)]
    pub fn may_focus(this: &Embedder) -> bool;
    #[wasm_bindgen(method, getter)]
    pub fn stored(this: &Embedder) -> String;
    #[wasm_bindgen(method)]
    pub fn store(this: &Embedder, name: &str, text: Option<&str>);
    #[wasm_bindgen(method)]
    pub fn close(this: &Embedder);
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
    fn pane(
        this: &Embedder,
        id: u32,
        state: &str,
        target: &str,
        resumes: bool,
        code: Option<f64>,
        shown: bool,
    );
    #[wasm_bindgen(method)]
    pub fn log(this: &Embedder, state: &str, problem: Option<&str>);
    #[wasm_bindgen(method)]
    fn emptied(this: &Embedder);
    #[wasm_bindgen(method)]
    fn closing(this: &Embedder, may_remain: bool, is_over: bool);
}

impl Embedder {
    /// Says how the console stands. The element works out what has changed.
    pub fn report(&self, report: Report) {
        self.drawn();
        if let Some(cluster) = &report.wants_token {
            self.wants(cluster);
        }
        if report.is_empty {
            self.emptied();
        }
        if let Some(may_remain) = report.may_remain {
            self.closing(may_remain, report.is_closed);
        }
        for it in report.accounts {
            let expires = it.expires.map(|at| at as f64);
            self.account(&it.cluster, expires, it.is_rejected, it.is_shown);
        }
        for it in report.panes {
            let code = it.exit_code.map(|code| code as f64);
            self.pane(
                it.id,
                it.state,
                &json(&it.target),
                it.resumes,
                code,
                it.is_shown,
            );
        }
    }
}

/// `value` in the form that crosses to the element.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
