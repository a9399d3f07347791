//! The components. Each draws a slice of the state, and holds only that of its form.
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
mod durable;
mod explain;
mod files;
mod fleet;
mod frame;
mod handover;
mod later;
mod leftovers;
mod login;
mod logs;
mod namespace;
mod operation;
mod overview;
mod palette;
mod pane;
mod pane_bars;
mod parts;
mod picker;
mod ports;
mod ready;
mod reason;
mod recordings;
mod replicas;
mod run;
mod script_page;
mod sessions;
mod settings;
mod subscribe;
mod tabs;
mod tiles;
mod tool;
mod tools;
mod transfers;

use std::rc::Rc;

use porthole_console::state::{Overlay, Page};
use yew::AppHandle;
use yew::prelude::*;

use self::later::{View, later};
use self::subscribe::{Ui, use_app, use_slice, use_tokens};
use crate::app::App;
use crate::route::Route;

#[derive(Properties, PartialEq)]
pub struct RootProps {
    ui: Ui,
}

/// Draws `app` in `element`, from now on.
pub fn draw(element: web_sys::Element, app: Rc<App>) -> AppHandle<Root> {
    yew::Renderer::with_root_and_props(element, RootProps { ui: Ui(app) }).render()
}

#[component]
pub fn Root(RootProps { ui }: &RootProps) -> Html {
    html! { <ContextProvider<Ui> context={ui.clone()}><Layout /><subscribe::AfterDrawing /></ContextProvider<Ui>> }
}

/// The whole console.
#[component]
fn Layout() -> Html {
    let ui = use_app();
    let (dark, is_bare) = *use_slice(|console| (console.is_dark(), console.is_bare()));
    // Another site's page has landmarks of its own.
    let embedded = ui.host.embedder.is_some();
    html! {
        <div class="console" data-theme={if dark { "dark" } else { "light" }}>
            <header role={embedded.then_some("none")}>
                if is_bare {
                    <frame::Banners />
                } else {
                    <frame::TopBar />
                    <frame::Banners />
                    <tabs::TabStrip />
                }
            </header>
            <div class="main" role={(!embedded).then_some("main")}>
                <CurrentPage />
                <tiles::Tiles />
            </div>
            <frame::Notices />
            <CurrentOverlay />
            <sessions::EndQuestion />
        </div>
    }
}

#[component]
fn CurrentPage() -> Html {
    let ui = use_app();
    use_tokens();
    let slice = use_slice(|it| (it.page(), it.shown_tab().is_some()));
    let (page, hidden) = (*slice).clone();
    // While the user signs in, unless the link leads past the list.
    let is_list_next = matches!(page, Page::SignIn(_))
        && matches!(ui.host.state().route, Route::Home | Route::Pods { .. });
    use_effect_with(is_list_next, |is_next| {
        if *is_next {
            later::prefetch_pods();
        }
    });
    let page = match page {
        Page::Explain => Some(later(View::Explain)),
        Page::NoSuchCluster(name) => Some(login::no_such_cluster(&ui, &name)),
        Page::SignIn(cluster) => Some(html! { <login::SignInPage {cluster} /> }),
        Page::Access(id, namespace) => (ui.account(id))
            .map(|it| later(View::Access(Box::new(tools::place(&ui, &it, namespace))))),
        Page::Pods(id, namespace) => (ui.account(id))
            .map(|it| later(View::Pods(id, Box::new(tools::place(&ui, &it, namespace))))),
        Page::None => None,
    };
    html! { <div class="scroller" {hidden}>{page.unwrap_or_default()}</div> }
}

#[component]
fn CurrentOverlay() -> Html {
    let ui = use_app();
    use_tokens();
    let slice = use_slice(|it| (it.overlay.clone(), it.account().map(|account| account.id)));
    let (overlay, account) = &*slice;
    match overlay {
        Some(Overlay::Clusters) => later(View::Clusters),
        Some(Overlay::Menu(x, y)) => html! { <tiles::Menu corner={(*x, *y)} /> },
        Some(Overlay::Palette | Overlay::PaletteBeside) => {
            match account.and_then(|id| ui.account(id)) {
                Some(account) => {
                    html! { <palette::PaletteDialog context={tools::context(&ui, &account)} account={account.clone()} /> }
                }
                None => Html::default(),
            }
        }
        Some(Overlay::Reason) => account
            .map(|id| reason::dialog(&ui, id))
            .unwrap_or_default(),
        Some(Overlay::Shells) => html! { <sessions::ShellsDialog /> },
        Some(Overlay::FinishSignOut(cluster)) => login::finish_sign_out(&ui, cluster),
        Some(Overlay::Handover) => later(View::Handover),
        Some(Overlay::Settings) => later(View::Settings),
        Some(Overlay::Renew(cluster)) => html! { <login::Renewal cluster={cluster.clone()} /> },
        None => Html::default(),
    }
}
