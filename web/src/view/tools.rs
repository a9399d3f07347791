//! The tools: pages about a pod that stay open in tabs, beside the terminals.

use std::rc::Rc;

use porthole_console::keys::{Command, is_pod_tool};
use porthole_console::pane::Spec;
use porthole_console::tools::PageEffect;
use porthole_console::workspace::{Tab, Tile};
use porthole_console::{Console, Message};
use porthole_protocol::api::{ClusterInfo, Feature};
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::frame::renew_button;
use super::parts::{glyph, icon_button, pod_name, text};
use super::reason::AfterReason;
use super::tiles::{Place, menu_button};
use super::tool::{PlaceProps, ToolKind, ToolProps};
use super::{Ui, use_app, use_slice, use_tokens};
use crate::account::Account;
use crate::jobs::ToolContext;
use crate::route::{POD_TOOL, Route, ToolRoute};

/// Every tool. Opening one by its link must never change anything.
const TOOLS: &[ToolKind] = &[
    super::overview::TOOL,
    super::logs::TOOL,
    super::files::TOOL,
    super::run::TOOL,
    super::ports::TOOL,
    super::debug::TOOL,
    super::ready::TOOL,
    super::replicas::TOOL,
    super::script_page::RECORDINGS,
    super::script_page::OPEN_NOW,
];

/// What the tools of `account` have of the console.
pub fn context(ui: &Ui, account: &Rc<Account>) -> ToolContext {
    let (app, owner) = (ui.clone(), account.clone());
    let page = move |effect| match effect {
        PageEffect::OpenTerminal(target, program) => app.open(Spec {
            target,
            program,
            ..Spec::default()
        }),
        PageEffect::OpenInPlaceOf(page, target) => app.send(Message::OpenInPlaceOf(page, target)),
        PageEffect::OpenGrid(page, specs) => app.send(Message::OpenGrid(page, specs)),
        PageEffect::Go(route) => app.go(route),
        PageEffect::GoInstead(route) => app.send(Message::GoInstead(route)),
        PageEffect::SetQuery(route, query, how) => app.send(Message::SetQuery(route, query, how)),
        PageEffect::Notify(words) => app.host.send(Message::NotifyHere(words)),
        PageEffect::KeepRun(run) => app.send(Message::KeepRun(run)),
        PageEffect::PreviewOpened => owner.note_preview(),
    };
    ToolContext {
        api: account.api(),
        cluster: account.cluster.clone(),
        user: account.name(),
        subject: account.subject(),
        secret: account.secret().into(),
        operations: account.operations.clone(),
        page: page.into(),
        renew_button: renew_button("primary", ui, account),
    }
}

/// What the pod list or the Access page is given.
pub fn place(ui: &Ui, account: &Rc<Account>, namespace: String) -> PlaceProps {
    let context = context(ui, account);
    PlaceProps { context, namespace }
}

fn find(page: &ToolRoute) -> Option<&'static ToolKind> {
    TOOLS.iter().find(|tool| tool.name == page.tool)
}

/// What the operator can turn `page` off with.
fn feature_of(page: &ToolRoute) -> Option<Feature> {
    match &*page.tool {
        "files" => Some(Feature::Files),
        "ports" => Some(Feature::Previews),
        "run" => Some(Feature::RunOnMany),
        _ => None,
    }
}

/// Whether `page` starts anything in a pod, other than by opening a terminal.
fn enters_pods(page: &ToolRoute) -> bool {
    matches!(&*page.tool, "files" | "ports" | "run" | "debug")
}

/// Links to the other tools, for a pod's own page.
pub fn links(target: &Target) -> Html {
    let link = |tool: &ToolKind| {
        let href = Route::Tool(ToolRoute::of(tool.name, target.clone())).href();
        html! { <a class="act" {href}>{tool.title}</a> }
    };
    let is_offered = |tool: &&ToolKind| is_pod_tool(tool.name) && tool.name != POD_TOOL;
    TOOLS.iter().filter(is_offered).map(link).collect()
}

/// An open tool's place in the tab strip.
#[derive(PartialEq)]
pub struct ToolTab {
    id: u32,
    others: usize,
    page: ToolRoute,
    shown: bool,
    mark: Option<Rc<ClusterInfo>>,
    names_namespace: bool,
}

impl ToolTab {
    pub fn of(console: &Console, tab: &Tab, page: &ToolRoute) -> Self {
        Self {
            id: tab.id,
            others: tab.tiles().len() - 1,
            page: page.clone(),
            shown: console.tool() == Some(page),
            mark: console.cluster_to_mark(&page.cluster),
            names_namespace: console.spans_namespaces() && !page.arguments.is_empty(),
        }
    }

    pub fn view(&self, ui: &Ui) -> Html {
        let Self {
            page, shown, mark, ..
        } = self;
        let namespace = self
            .names_namespace
            .then(|| text("small", "", page.namespace.clone()));
        let href = Route::Tool(page.clone()).href();
        let title = find(page).map_or("Unknown", |tool| tool.title);
        let mark = mark.as_deref().map(super::fleet::chip).unwrap_or_default();
        let (subject, more) = page.subject();
        html! {
            <div key={self.id} class={classes!("tab", shown.then_some("current"))}>
                <a {href} aria-current={shown.then_some("page")}>{text("small", "", title)}{pod_name("span", subject)}{more.map(|it| text("small", "", it))}{namespace}{(self.others > 0).then(|| text("small", "", format!("+{}", self.others)))}{mark}</a>
                {icon_button(glyph::CLOSE, format!("Close {title} {subject}"), ui.sends(Message::CloseTab(self.id)))}
            </div>
        }
    }
}

/// Every open tool's page. Those that are not on show are hidden, not removed.
#[component]
pub fn ToolPages() -> Html {
    let ui = use_app();
    use_tokens();
    let pages = use_slice(|console| {
        let open = |page: &ToolRoute| {
            let account = console.account_of(&page.cluster)?.id;
            Some((
                page.clone(),
                account,
                Place::of(console, &Tile::Tool(page.clone())),
            ))
        };
        Vec::from_iter(console.tools.iter().filter_map(open))
    });
    let draw = |(page, account, place): (ToolRoute, _, Place)| {
        let (shown, own) = (place.area.is_some(), page.clone());
        let (account, key) = (ui.account(account)?, Route::Tool(page.clone()).href());
        let sorry = |words| html! { <div class="page">{text("h1", "", words)}</div> };
        let off = feature_of(&page).and_then(|feature| account.cluster.why_not(feature));
        let view = match find(&page) {
            None => sorry("This console has no such page"),
            Some(_) if !ui.gateway => sorry("This page needs a gateway"),
            Some(_) if off.is_some() => html! {
                <div class="page stack">{text("h1", "", "This page is unavailable")}{text("p", "", off?)}</div>
            },
            Some(tool) => {
                let needs_reason = enters_pods(&page);
                let context = context(&ui, &account);
                let view = (tool.view)(ToolProps {
                    context,
                    page,
                    shown,
                });
                match needs_reason {
                    true => html! { <AfterReason account={account.id}>{view}</AfterReason> },
                    false => view,
                }
            }
        };
        Some(html! { <ToolTile {key} page={own} {place}>{view}</ToolTile> })
    };
    pages.iter().cloned().filter_map(draw).collect()
}

#[derive(Properties, PartialEq)]
struct ToolTileProps {
    page: ToolRoute,
    place: Place,
    children: Html,
}

/// A tool's page in its tab. Among others it has a head, as a terminal has.
#[component]
fn ToolTile(
    ToolTileProps {
        page,
        place,
        children,
    }: &ToolTileProps,
) -> Html {
    let (ui, node, tile) = (use_app(), use_node_ref(), Tile::Tool(page.clone()));
    let (host, own) = (ui.host.clone(), node.clone());
    // Or the keys would go on to a terminal beside it.
    use_effect_with(place.is_current && place.is_split, move |is_chosen| {
        let own = own
            .cast::<web_sys::HtmlElement>()
            .filter(|_| *is_chosen && host.may_focus());
        own.filter(|it| it.matches(":focus-within") == Ok(false))
            .map(|it| it.focus());
    });
    let title = find(page).map_or("Unknown", |tool| tool.title);
    let (subject, more) = page.subject();
    // The other tools have headings of their own.
    let has_head = place.is_split || page.tool == super::files::TOOL.name;
    let close = ui.sends(Message::RunAt(tile.clone(), Command::Close));
    html! {
        <div class={place.classes()} hidden={place.area.is_none()} ~style={place.style()} tabindex="-1"
            onfocusin={ui.sends(Message::TileFocused(tile.clone()))}>
            <div class="tile-head" hidden={!has_head}>
                if has_head {
                    <span class="place">{text("span", "kind", format!("{title} · "))}{text("span", "wide", format!("{} / ", page.namespace))}{pod_name("strong", subject)}{more.map(|it| text("span", "", format!(" {it}")))}</span>
                    {place.mark.as_deref().map(super::fleet::chip)}
                    <span class="tools">{menu_button(&ui, &tile, place)}{icon_button(glyph::CLOSE, "Close this pane", close)}</span>
                }
            </div>
            <div ref={node} class="scroller" tabindex={if place.is_split { "0" } else { "-1" }}>{children.clone()}</div>
        </div>
    }
}
