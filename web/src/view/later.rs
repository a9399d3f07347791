//! The views that a first shell does not need. The build moves their code into
//! two files, each fetched when one of its views is first shown.

use std::cell::Cell;

use porthole_console::account::AccountId;
use porthole_protocol::target::Target;
use wasm_bindgen_futures::spawn_local;
use wasm_split_helpers::SplitLoaderError;
use yew::prelude::*;

use super::parts::{Dialog, button, text, waiting};
use super::tool::{PlaceProps, ToolProps};
use super::use_app;
use super::{
    access, debug, dropped, explain, files, fleet, handover, logs, ports, reason, run, script_page,
    settings,
};
use super::{overview, palette, picker, ready};

/// What to say when code that is fetched on demand does not come.
pub const NOT_SENT: &str = "The gateway did not send this part of the page. If it was upgraded meanwhile, reload the page.";

/// One of those views, with what it is given.
#[derive(Clone, PartialEq)]
pub enum View {
    Access(Box<PlaceProps>),
    Cause(Target),
    Clusters,
    Debug(ToolProps),
    Explain,
    Files(ToolProps),
    Handover,
    Logs(ToolProps),
    Overview(ToolProps),
    Palette(palette::ChoicesProps),
    Pods(AccountId, Box<PlaceProps>),
    Ports(ToolProps),
    Ready(ToolProps),
    Reason(AccountId),
    Replicas(ToolProps),
    Run(ToolProps),
    Script(ToolProps),
    Settings,
    Uploads(dropped::UploadsProps),
}

impl View {
    /// Whether it is for finding a pod. Those are soon needed, so they come apart from the tools.
    fn finds_pods(&self) -> bool {
        matches!(self, Self::Palette(_) | Self::Pods(..) | Self::Ready(_))
    }
}

/// Whatever only this function and the next reach is left out of the first download.
fn draw_pods(view: View) -> Html {
    match view {
        View::Palette(props) => html! { <palette::Choices ..props /> },
        View::Pods(account, place) => {
            let key = format!("{}/{}", account.0, place.namespace);
            html! { <picker::PodList {key} ..*place /> }
        }
        View::Ready(props) => html! { <ready::ReadyPage ..props /> },
        _ => Html::default(),
    }
}

fn draw(view: View) -> Html {
    match view {
        View::Access(props) => html! { <access::AccessPage ..*props /> },
        View::Cause(target) => html! { <overview::CauseOf {target} /> },
        View::Clusters => html! { <fleet::Clusters /> },
        View::Debug(props) => html! { <debug::DebugPage ..props /> },
        View::Explain => html! { <div class="page"><explain::Explain alone=true /></div> },
        View::Files(props) => html! { <files::FilesPage ..props /> },
        View::Handover => html! { <handover::HandoverDialog /> },
        View::Logs(props) => html! { <logs::LogsPage ..props /> },
        View::Overview(props) => html! { <overview::OverviewPage ..props /> },
        View::Palette(_) | View::Pods(..) | View::Ready(_) => Html::default(),
        View::Ports(props) => html! { <ports::PortsPage ..props /> },
        View::Reason(account) => html! { <reason::ReasonForm {account} /> },
        View::Script(props) => html! { <script_page::ScriptPage ..props /> },
        View::Replicas(props) => html! { <super::replicas::ReplicasPage ..props /> },
        View::Run(props) => html! { <run::RunOnMany ..props /> },
        View::Settings => html! { <settings::SettingsDialog /> },
        View::Uploads(props) => html! { <dropped::Uploads ..props /> },
    }
}

type Draw = fn(View) -> Html;

#[cfg(feature = "split")]
#[wasm_split_helpers::wasm_split(later, fallible)]
fn fetch() -> Result<Draw, SplitLoaderError> {
    Ok(draw)
}

#[cfg(not(feature = "split"))]
async fn fetch() -> Result<Draw, SplitLoaderError> {
    Ok(draw)
}

#[cfg(feature = "split")]
#[wasm_split_helpers::wasm_split(pods, fallible)]
fn fetch_pods() -> Result<Draw, SplitLoaderError> {
    Ok(draw_pods)
}

#[cfg(not(feature = "split"))]
async fn fetch_pods() -> Result<Draw, SplitLoaderError> {
    Ok(draw_pods)
}

thread_local! {
    /// Code belongs to the wasm instance, so all consoles on a page share it.
    static TOOLS: Cell<Option<Draw>> = const { Cell::new(None) };
    static PODS: Cell<Option<Draw>> = const { Cell::new(None) };
}

/// Says whether the code came.
async fn load(finds_pods: bool) -> bool {
    let (part, fetched) = match finds_pods {
        true => (&PODS, fetch_pods().await),
        false => (&TOOLS, fetch().await),
    };
    fetched.map(|draw| part.set(Some(draw))).is_ok()
}

/// Fetches the pod list before it is shown.
pub fn prefetch_pods() {
    spawn_local(async {
        load(true).await;
    });
}

/// `view`, once its code is here.
pub fn later(view: View) -> Html {
    html! { <Later key={u8::from(view.finds_pods())} view={view.clone()} /> }
}

#[derive(PartialEq, Properties)]
struct LaterProps {
    view: View,
}

#[component]
fn Later(LaterProps { view }: &LaterProps) -> Html {
    let (ui, failed, finds_pods) = (use_app(), use_state(|| false), view.finds_pods());
    let fetched = if finds_pods { PODS.get() } else { TOOLS.get() };
    let host = ui.host.clone();
    use_effect_with(failed.clone(), move |failed| {
        if let Some(embedder) = host.embedder.as_ref().filter(|_| **failed) {
            embedder.log("failed", Some(NOT_SENT));
        }
        if fetched.is_none() && !**failed {
            let failed = failed.clone();
            spawn_local(async move { failed.set(!load(finds_pods).await) });
        }
    });
    match fetched {
        Some(draw) => draw(view.clone()),
        // It only adds to a diagnosis.
        None if matches!(view, View::Cause(_)) => Html::default(),
        None if *failed => {
            let body = html! {
                <>
                    <p class="problem" role="alert">{NOT_SENT}</p>
                    <div class="actions">{button("", "Try again", Callback::from(move |_| failed.set(false)))}</div>
                </>
            };
            if matches!(view, View::Clusters | View::Handover | View::Settings) {
                let onclose = ui.sets_overlay(None);
                return html! { <Dialog title="Not loaded" {onclose}><div class="stack">{body}</div></Dialog> };
            }
            html! { <div class="page stack">{text("h1", "unseen", "Not loaded")}{body}</div> }
        }
        None => match view {
            View::Palette(props) => palette::waiting_field(&props.early),
            _ => html! { <div class="page later">{waiting("Loading…")}</div> },
        },
    }
}
