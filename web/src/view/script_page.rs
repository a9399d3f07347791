//! The pages that `js/pages` draws: recordings, and what is open now.

use porthole_console::Message;
use porthole_console::effect::History;
use porthole_console::tools::Request;
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::target::encode;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;
use web_sys::{AbortController, AbortSignal, Node};
use yew::prelude::*;

use super::later::{View, later};
use super::parts::button;
use super::tool::{ToolKind, ToolProps};
use super::{Ui, use_app, use_slice};
use crate::route::{Route, ToolRoute};

pub const RECORDINGS: ToolKind = ToolKind {
    name: "recordings",
    title: "Recordings",
    view: |props| later(View::Script(props)),
};

pub const OPEN_NOW: ToolKind = ToolKind {
    name: "sessions",
    title: "Open now",
    ..RECORDINGS
};

type Ask = Closure<dyn Fn(String, AbortSignal, bool) -> js_sys::Promise>;

#[wasm_bindgen(raw_module = "porthole-pages")]
extern "C" {
    #[wasm_bindgen(js_name = showPage)]
    fn show(
        name: &str,
        root: Option<Node>,
        cluster: &str,
        namespace: &str,
        subject: Option<String>,
        ask: &Ask,
        stop: Option<AbortSignal>,
    ) -> Link;

    /// The query in a page's link.
    type Link;
    #[wasm_bindgen(method)]
    fn follow(this: &Link, query: &str);
    #[wasm_bindgen(method, setter)]
    fn set_keep(this: &Link, keep: &Closure<dyn Fn(String)>);
}

#[component]
pub fn ScriptPage(ToolProps { context, page, .. }: &ToolProps) -> Html {
    let node = use_node_ref();
    let (root, page) = (node.clone(), page.clone());
    // A new token must not draw the page anew, which would stop a recording that plays.
    let api = use_mut_ref(|| context.api.clone());
    let latest = api.clone();
    use_effect_with(context.clone(), move |context| {
        latest.replace(context.api.clone());
    });
    let (ui, route) = (use_app(), Route::Tool(page.clone()));
    let (watched, link) = (route.clone(), use_mut_ref(|| None));
    let (query, made) = (use_slice(move |it| it.query_of(&watched)), link.clone());
    use_effect_with(context.secret.clone(), move |_| {
        let keep = Closure::new(move |query: String| {
            ui.send(Message::SetQuery(
                route.clone(),
                query.into(),
                History::Replace,
            ));
        });
        let ask = Ask::new(move |path: String, stop: AbortSignal, deletes| {
            let api = api.borrow().clone();
            future_to_promise(async move {
                let mut request =
                    Request::get(format!("api/clusters/{}/{path}", encode(&api.cluster)));
                (request.accept, request.deletes) = ("*/*", deletes);
                let body = api.stream(&request, &stop).await;
                Ok(body.map_err(|failure| failure.message())?.into())
            })
        });
        let stop = AbortController::new().ok();
        let signal = stop.as_ref().map(AbortController::signal);
        let subject = page.arguments.first().cloned();
        let link = show(
            &page.tool,
            root.get(),
            &page.cluster,
            &page.namespace,
            subject,
            &ask,
            signal,
        );
        link.set_keep(&keep);
        made.replace(Some(link));
        move || {
            stop.inspect(|stop| stop.abort());
            drop((ask, keep));
        }
    });
    use_effect_with((context.secret.clone(), query), move |(_, query)| {
        if let Some(link) = &*link.borrow() {
            link.follow(query.as_str());
        }
    });
    html! { <div ref={node} class="page stack oversight" /> }
}

/// The ways to them, where the gateway has them.
pub fn buttons(ui: &Ui, cluster: &ClusterInfo, namespace: &str) -> Html {
    let link = |tool: &ToolKind| {
        let route = Route::Tool(ToolRoute {
            cluster: cluster.name.clone(),
            tool: tool.name.into(),
            namespace: namespace.into(),
            arguments: Vec::new(),
        });
        button("quiet", tool.title, ui.on(move |app| app.go(route.clone())))
    };
    html! {
        <>
            if ui.gateway {
                {link(&OPEN_NOW)}
            }
            if cluster.recorded {
                {link(&RECORDINGS)}
            }
        </>
    }
}
