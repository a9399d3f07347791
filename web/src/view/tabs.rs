//! The strip of tabs.

use std::rc::Rc;

use porthole_console::keys::Command;
use porthole_console::message::PaneMessage;
use porthole_console::pane::{PaneId, Status};
use porthole_console::route::Route;
use porthole_console::workspace::{Tab, Tile};
use porthole_console::{Console, Message};
use porthole_protocol::api::ClusterInfo;
use yew::prelude::*;

use super::fleet::chip;
use super::pane_bars::dot_class;
use super::parts::{glyph, icon_button, pod_name, text};
use super::tools::ToolTab;
use super::{Ui, use_app, use_slice};

#[derive(PartialEq)]
struct Strip {
    route: Route,
    pods: Route,
    /// The link to that, with its filters.
    pods_link: String,
    on_pods: bool,
    /// How many shells no pane here shows, where there is a list of them.
    elsewhere: Option<usize>,
    tabs: Vec<Heading>,
}

/// A tab is called after its current tile.
#[derive(PartialEq)]
enum Heading {
    Terminal(TerminalTab),
    Tool(ToolTab),
}

#[derive(PartialEq)]
struct TerminalTab {
    id: u32,
    current: PaneId,
    count: usize,
    pod: String,
    /// Its namespace, where others are open too.
    namespace: Option<String>,
    name: Option<String>,
    cluster: Rc<ClusterInfo>,
    is_marked: bool,
    status: Status,
    is_shown: bool,
}

impl Strip {
    fn of(console: &Console) -> Option<Self> {
        console.accounts.first()?;
        let shown = console.pane().map(|pane| pane.id);
        let terminal = |tab: &Tab| {
            let pane = match &tab.current {
                Tile::Shell(id) => console.workspace.pane(*id)?,
                Tile::Tool(page) => return Some(Heading::Tool(ToolTab::of(console, tab, page))),
            };
            let cluster = console.account_by_id(pane.account)?.cluster.clone();
            Some(Heading::Terminal(TerminalTab {
                id: tab.id,
                current: pane.id,
                count: tab.tiles().len(),
                pod: pane.spec.target.pod.clone(),
                namespace: (console.spans_namespaces()).then(|| pane.spec.target.namespace.clone()),
                name: pane.spec.name.clone(),
                is_marked: console.cluster_to_mark(&cluster.name).is_some(),
                cluster,
                status: console.status_of(pane),
                is_shown: shown == Some(pane.id),
            }))
        };
        let elsewhere = matches!(console.route, Route::Access { .. } | Route::Explain);
        let pods = console.pods_route();
        Some(Self {
            route: console.route.clone(),
            pods_link: console.query_of(&pods).link(&pods),
            pods,
            on_pods: shown.is_none() && console.tool().is_none() && !elsewhere,
            elsewhere: console.gateway.then(|| console.shells_elsewhere().len()),
            tabs: console.workspace.tabs.iter().filter_map(terminal).collect(),
        })
    }
}

#[component]
pub fn TabStrip() -> Html {
    let (ui, strip, node) = (use_app(), use_slice(Strip::of), use_node_ref());
    let route = (*strip).as_ref().map(|strip| strip.route.clone());
    use_effect_with((route, node.clone()), |(_, node)| {
        // A narrow strip scrolls as a whole, and a wide one only its open tabs.
        let strip = node.cast::<web_sys::Element>();
        let open = strip.as_ref().and_then(|it| it.last_element_child());
        for scroller in [open, strip].iter().flatten() {
            reveal_current(scroller);
        }
    });
    let Some(strip) = &*strip else {
        return Html::default();
    };
    let link = |label: &'static str, href: String, is_current: bool| {
        html! { <a class={classes!("tab", is_current.then_some("current"))} aria-current={is_current.then_some("page")} {href}>{label}</a> }
    };
    let access = match strip.pods.clone() {
        Route::Pods { cluster, .. } => {
            let namespace = strip.route.namespace().map(str::to_owned);
            let is_current = matches!(strip.route, Route::Access { .. });
            link(
                "Access",
                Route::Access { cluster, namespace }.href(),
                is_current,
            )
        }
        _ => Html::default(),
    };
    let shells = strip.elsewhere.map(|count| html! {
        <button type="button" class="tab" title="List your shells (Ctrl+Shift+S)" aria-haspopup="dialog" onclick={ui.sends(Message::Run(Command::Shells))}>
            {"Shells"}
            if count > 0 {
                {text("span", "tally", count.to_string())}
            }
        </button>
    });
    html! {
        <nav ref={node} class="tabs" aria-label="Pages and terminals">
            {link("Pods", strip.pods_link.clone(), strip.on_pods)}
            {access}
            {shells.unwrap_or_default()}
            <div class="open-tabs">{for strip.tabs.iter().map(|tab| match tab {
                Heading::Terminal(tab) => terminal_tab(&ui, tab),
                Heading::Tool(tab) => tab.view(&ui),
            })}</div>
        </nav>
    }
}

fn terminal_tab(ui: &Ui, tab: &TerminalTab) -> Html {
    let pod = match tab.pod.as_str() {
        "" => "Shared shell",
        pod => pod,
    };
    let title = format!("{} · {pod} · {}", tab.cluster.title(), tab.status.words);
    let name = tab.name.as_deref().unwrap_or(pod);
    let note = match tab.count {
        1 => String::new(),
        count => format!("+{}", count - 1),
    };
    html! {
        <div key={tab.id} class={classes!("tab", tab.is_shown.then_some("current"))}>
            <button type="button" class={classes!("state", dot_class(tab.status.dot))} {title} aria-current={tab.is_shown.then_some("page")}
                onclick={ui.sends(Message::Pane(tab.current, PaneMessage::Show))}>
                {pod_name("span", name)}{tab.namespace.clone().map(|it| text("small", "", it))}{text("small", "", note)}
                if tab.is_marked {
                    {chip(&tab.cluster)}
                }
            </button>
            {icon_button(glyph::CLOSE, format!("Close {name}"), ui.sends(Message::CloseTab(tab.id)))}
        </div>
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
