//! The tools: pages about a pod that stay open in tabs, beside the terminals.

use std::rc::Rc;

use porthole_console::{Console, Message};
use porthole_protocol::api::{ClusterInfo, Feature};
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::parts::{glyph, icon_button, text};
use super::{Ui, use_app, use_slice};
use crate::account::Account;
use crate::route::{Route, ToolRoute};

/// A kind of page.
pub struct Tool {
    /// Its name in links.
    pub name: &'static str,
    pub title: &'static str,
    /// The icon of its button, if it is offered for any container.
    pub glyph: Option<&'static str>,
    pub view: fn(ToolProps) -> Html,
}

/// Every tool. Opening one by its link must never change anything.
const TOOLS: &[Tool] = &[
    super::logs::TOOL,
    super::files::TOOL,
    super::run::TOOL,
    super::ports::TOOL,
    super::debug::TOOL,
    super::ready::TOOL,
    super::recordings::TOOL,
];

/// What a tool's page is given. It stays mounted while another tab is on show.
#[derive(Clone, PartialEq, Properties)]
pub struct ToolProps {
    pub account: Rc<Account>,
    pub page: ToolRoute,
    pub shown: bool,
}

fn find(page: &ToolRoute) -> Option<&'static Tool> {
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

/// A button for each tool that applies to `target`. Tools need the gateway.
pub fn buttons(ui: &Ui, target: &Target) -> Html {
    let button = |tool: &Tool| {
        let route = Route::Tool(ToolRoute::of(tool.name, target.clone()));
        Some(icon_button(
            tool.glyph?,
            tool.title,
            ui.on(move |app| app.go(route.clone())),
        ))
    };
    TOOLS
        .iter()
        .filter(|_| ui.gateway)
        .filter_map(button)
        .collect()
}

/// An open tool's place in the tab strip.
#[derive(PartialEq)]
pub struct ToolTab {
    page: ToolRoute,
    shown: bool,
    mark: Option<Rc<ClusterInfo>>,
}

impl ToolTab {
    pub fn all(console: &Console) -> Vec<Self> {
        let tab = |page: &ToolRoute| Self {
            page: page.clone(),
            shown: console.tool() == Some(page),
            mark: console.cluster_to_mark(&page.cluster),
        };
        console.tools.iter().map(tab).collect()
    }

    pub fn view(&self, ui: &Ui) -> Html {
        let Self { page, shown, mark } = self;
        let href = Route::Tool(page.clone()).href();
        let title = find(page).map_or("Unknown", |tool| tool.title);
        let mark = mark.as_deref().map(super::fleet::chip).unwrap_or_default();
        let subject = page.arguments.first().unwrap_or(&page.namespace);
        html! {
            <div key={href.clone()} class={classes!("tab", shown.then_some("current"))}>
                <a {href} aria-current={shown.then_some("page")}>{text("small", "", title)}{text("span", "name", subject.clone())}{mark}</a>
                {icon_button(glyph::CLOSE, format!("Close {title} {subject}"), ui.sends(Message::CloseTool(page.clone())))}
            </div>
        }
    }
}

/// Every open tool's page. Those that are not on show are hidden, not removed.
#[component]
pub fn ToolPages() -> Html {
    let ui = use_app();
    let pages = use_slice(|console| {
        let open = |page: &ToolRoute| {
            let account = console.account_of(&page.cluster)?.id;
            Some((page.clone(), account, console.tool() == Some(page)))
        };
        Vec::from_iter(console.tools.iter().filter_map(open))
    });
    let draw = |(page, account, shown): (ToolRoute, _, bool)| {
        let (account, key) = (ui.account(account)?, Route::Tool(page.clone()).href());
        let sorry = |words| html! { <div class="page">{text("h1", "", words)}</div> };
        let off = feature_of(&page).and_then(|feature| account.cluster.why_not(feature));
        let view = match find(&page) {
            None => sorry("This console has no such page"),
            Some(_) if !ui.gateway => sorry("This page needs a gateway"),
            Some(_) if off.is_some() => html! {
                <div class="page stack">{text("h1", "", "This page is unavailable")}{text("p", "", off?)}</div>
            },
            Some(tool) => (tool.view)(ToolProps {
                account,
                page,
                shown,
            }),
        };
        Some(html! { <div {key} class="scroller" hidden={!shown}>{view}</div> })
    };
    pages.iter().cloned().filter_map(draw).collect()
}
