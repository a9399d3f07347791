//! The views that a first shell does not need. The build moves their code into
//! a file of its own, which is fetched when one of them is first shown.

use std::cell::Cell;

use porthole_console::account::AccountId;
use porthole_protocol::target::Target;
use wasm_bindgen_futures::spawn_local;
use wasm_split_helpers::SplitLoaderError;
use yew::prelude::*;

use super::overview;
use super::parts::{Dialog, button, text, waiting};
use super::tool::{PlaceProps, ToolProps};
use super::use_app;
use super::{
    access, debug, dropped, explain, files, fleet, handover, logs, ports, reason, run, script_page,
    settings,
};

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
    Ports(ToolProps),
    Reason(AccountId),
    Run(ToolProps),
    Script(ToolProps),
    Settings,
    Uploads(dropped::UploadsProps),
}

/// Whatever only this function reaches is left out of the first download.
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
        View::Ports(props) => html! { <ports::PortsPage ..props /> },
        View::Reason(account) => html! { <reason::ReasonForm {account} /> },
        View::Script(props) => html! { <script_page::ScriptPage ..props /> },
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

thread_local! {
    /// Code belongs to the wasm instance, so all consoles on a page share it.
    static FETCHED: Cell<Option<Draw>> = const { Cell::new(None) };
}

/// `view`, once its code is here.
pub fn later(view: View) -> Html {
    html! { <Later {view} /> }
}

#[derive(PartialEq, Properties)]
struct LaterProps {
    view: View,
}

#[component]
fn Later(LaterProps { view }: &LaterProps) -> Html {
    let (ui, failed, fetched) = (use_app(), use_state(|| false), FETCHED.get());
    let host = ui.host.clone();
    use_effect_with(failed.clone(), move |failed| {
        if let Some(embedder) = host.embedder.as_ref().filter(|_| **failed) {
            embedder.log("failed", Some(NOT_SENT));
        }
        if fetched.is_none() && !**failed {
            let failed = failed.clone();
            spawn_local(async move {
                FETCHED.set(fetch().await.ok());
                failed.set(FETCHED.get().is_none());
            });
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
        None => html! { <div class="page later">{waiting("Loading…")}</div> },
    }
}
