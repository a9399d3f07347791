//! Recordings: the sign on a terminal, and the page, which `js/recordings` draws.

use porthole_console::tools::Request;
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::session::Recording;
use porthole_protocol::target::encode;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;
use web_sys::{AbortController, AbortSignal, Node};
use yew::prelude::*;

use super::Ui;
use super::later::{View, later};
use super::parts::icon_button;
use super::tool::{ToolKind, ToolProps};
use crate::route::{Route, ToolRoute};

const GLYPH: &str = "M4 5h16v14H4zm6 4v6l5-3z";

pub const TOOL: ToolKind = ToolKind {
    name: "recordings",
    title: "Recordings",
    glyph: None,
    view: |props| later(View::Recordings(props)),
};

type Get = Closure<dyn Fn(String, AbortSignal) -> js_sys::Promise>;

#[wasm_bindgen(raw_module = "porthole-recordings")]
extern "C" {
    #[wasm_bindgen(js_name = showRecordings)]
    fn show(root: Option<Node>, route: &str, namespace: &str, get: &Get, stop: Option<AbortSignal>);
}

#[component]
pub fn Recordings(ToolProps { context, page, .. }: &ToolProps) -> Html {
    let node = use_node_ref();
    let (root, namespace) = (node.clone(), page.namespace.clone());
    // A new token must not draw the page anew, which would stop a recording that plays.
    let api = use_mut_ref(|| context.api.clone());
    let latest = api.clone();
    use_effect_with(context.clone(), move |context| {
        latest.replace(context.api.clone());
    });
    let route = format!("api/clusters/{}/recordings", encode(&context.cluster.name));
    use_effect_with(context.secret.clone(), move |_| {
        let get = Get::new(move |path: String, stop: AbortSignal| {
            let api = api.borrow().clone();
            future_to_promise(async move {
                let mut request = Request::get(path);
                request.accept = "*/*";
                let body = api.stream(&request, &stop).await;
                Ok(body.map_err(|failure| failure.message())?.into())
            })
        });
        let stop = AbortController::new().ok();
        let signal = stop.as_ref().map(AbortController::signal);
        show(root.get(), &route, &namespace, &get, signal);
        move || {
            stop.inspect(|stop| stop.abort());
            drop(get);
        }
    });
    html! { <div ref={node} class="page stack recordings" /> }
}

/// The way to the page, where the gateway records.
pub fn button(ui: &Ui, cluster: &ClusterInfo, namespace: &str) -> Html {
    if !cluster.recorded {
        return Html::default();
    }
    let route = Route::Tool(ToolRoute {
        cluster: cluster.name.clone(),
        tool: TOOL.name.into(),
        namespace: namespace.into(),
        arguments: Vec::new(),
    });
    icon_button(GLYPH, TOOL.title, ui.on(move |app| app.go(route.clone())))
}

/// The sign in a terminal's head.
pub fn badge(recording: Recording) -> Html {
    let words = match recording {
        Recording::Output => "Recorded",
        Recording::OutputAndInput => "Recorded with typing",
        Recording::Failed => "Recording failed",
    };
    html! { <span class="badge recorded" aria-live="polite">{words}</span> }
}
