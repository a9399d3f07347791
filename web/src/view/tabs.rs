//! The strip of tabs, and their terminals.

use yew::prelude::*;

use super::pane::PaneView;
use super::pane_bars::status;
use super::parts::{glyph, icon_button, text};
use super::{Ui, use_ui};
use crate::route::Route;
use crate::workspace::Tab;

#[component]
pub fn TabStrip() -> Html {
    let ui = use_ui();
    let (route, shown) = (ui.route(), ui.pane());
    let tabs = ui.workspace.borrow().tabs.clone();
    let strip = use_node_ref();
    use_effect_with((route.clone(), strip.clone()), |(_, strip)| {
        strip.cast().and_then(|strip| reveal_current(&strip));
    });
    if ui.accounts().is_empty() {
        return Html::default();
    }
    let current = |is: bool| is.then_some("page");
    let on_access = matches!(route, Route::Access { .. });
    let on_pods = shown.is_none() && ui.tool().is_none() && !on_access && route != Route::Explain;
    let access = ui.cluster().map(|cluster| Route::Access {
        cluster: cluster.name.clone(),
        namespace: route.namespace().map(Into::into),
    });
    let tab = |tab: Tab| {
        let is_shown = shown.as_ref() == Some(&tab.current);
        let pod = Some(tab.current.state().spec.target.pod.clone()).filter(|pod| !pod.is_empty());
        let pod = pod.unwrap_or_else(|| "Shared shell".into());
        let (health, words) = status(&tab.current);
        let title = format!("{} · {pod} · {words}", tab.current.account.cluster.title());
        let mark = super::fleet::mark(&ui, &tab.current.account.cluster.name);
        let note = match tab.panes.len() {
            1 => String::new(),
            count => format!("+{}", count - 1),
        };
        html! {
            <div key={tab.id} class={classes!("tab", is_shown.then_some("current"))}>
                <button type="button" class={classes!("state", health)} {title} aria-current={current(is_shown)}
                    onclick={ui.on(move |app| app.show(&tab.current))}>
                    {text("span", "name", pod.clone())}{text("small", "", note)}{mark}
                </button>
                {icon_button(glyph::CLOSE, format!("Close {pod}"), ui.on(move |app| tab.panes.iter().for_each(|pane| app.close(pane))))}
            </div>
        }
    };
    html! {
        <nav ref={strip} class="tabs" aria-label="Pages and terminals">
            <a class={classes!("tab", on_pods.then_some("current"))} aria-current={current(on_pods)} href={ui.pods_route().href()}>{"Pods"}</a>
            if let Some(access) = access {
                <a class={classes!("tab", on_access.then_some("current"))} aria-current={current(on_access)} href={access.href()}>{"Access"}</a>
            }
            <>{for tabs.into_iter().map(tab)}</>
            {super::tools::tabs(&ui)}
        </nav>
    }
}

/// Scrolls `strip` to its current tab. `scrollIntoView` would scroll a page around the console too.
fn reveal_current(strip: &web_sys::Element) -> Option<()> {
    let tab = strip.query_selector(".tab.current").ok()??;
    let (tab, room) = (
        tab.get_bounding_client_rect(),
        strip.get_bounding_client_rect(),
    );
    let by = (tab.right() - room.right())
        .max(0.0)
        .min(tab.left() - room.left());
    strip.set_scroll_left(strip.scroll_left() + by.ceil() as i32);
    Some(())
}

/// Every tab's terminals. Those that are not on show are hidden, not removed.
pub fn terminals(ui: &Ui) -> Html {
    let shown = ui.pane();
    let tabs = ui.workspace.borrow().tabs.clone();
    let tab = |tab: Tab| {
        let panes = tab.panes.iter().map(|pane| html! { <PaneView key={pane.id} pane={pane.clone()} split={tab.panes.len() > 1} /> });
        html! {
            <div key={tab.id} class={classes!("panes", tab.stacked.then_some("stacked"))} hidden={shown.as_ref() != Some(&tab.current)}>
                {for panes}
            </div>
        }
    };
    html! {
        <>
            if shown.is_some() {
                {text("h1", "unseen", "Terminals")}
            }
            <>{for tabs.into_iter().map(tab)}</>
        </>
    }
}
