//! A diagnosis: the hops with the broken one marked, the cause, and the fix.

use std::rc::Rc;

use porthole_console::Message;
use porthole_console::effect::History;
use porthole_console::tools::steps;
use porthole_diagnosis::{Diagnosis, Fix, Hop, MissingRights};
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::later::{View, later};
use super::parts::{CopyButton, button, checkbox, glyph, icon, snippet, text};
use super::use_app;

#[derive(Properties, PartialEq)]
pub struct DiagnosisProps {
    pub diagnosis: Rc<Diagnosis>,
    /// Opens a suggested pod or container. Without it, none is offered.
    #[prop_or_default]
    pub onpick: Option<Callback<Target>>,
    /// More buttons.
    #[prop_or_default]
    pub children: Html,
}

#[component]
pub fn DiagnosisView(
    DiagnosisProps {
        diagnosis,
        onpick,
        children,
    }: &DiagnosisProps,
) -> Html {
    let ui = use_app();
    let narrow = use_state(|| false);
    let suggestions = onpick.iter().flat_map(|onpick| {
        diagnosis.suggestions.iter().map(|suggestion| {
            let target = suggestion.target.clone();
            html! { <button type="button" onclick={onpick.reform(move |_| target.clone())}>{&suggestion.label}</button> }
        })
    });
    // A bare element has no tabs, and so no way back from a tool.
    let has_tools = ui.gateway && !ui.host.state().is_bare();
    let offered =
        (diagnosis.fixes.iter()).filter_map(|fix| fix.step.as_ref().filter(|_| has_tools));
    let buttons = offered.enumerate().map(|(place, (step, target))| {
        let (words, route, query) = steps::offer(*step, target);
        let go = ui.on(move |app| {
            app.send(Message::SetQuery(
                route.clone(),
                query.clone(),
                History::Replace,
            ));
            app.go(route.clone());
        });
        button(if place == 0 { "primary" } else { "" }, words, go)
    });
    let last_words = steps::stopped_pod(diagnosis).filter(|_| ui.gateway);
    let fixes = (diagnosis.fixes.iter()).filter(|fix| !has_tools || fix.step.is_none());
    html! {
        <div class="diagnosis" data-code={diagnosis.code.as_str()}>
            if let Some(hop) = diagnosis.broken_hop().filter(|it| it.is_news()) {
                {hops(hop, ui.gateway)}
            }
            <div role="alert">
                {text("h2", "", diagnosis.summary.clone())}
                {text("code", "code", diagnosis.code.as_str())}
                if let Some(hop) = diagnosis.broken_hop().filter(|it| !it.is_news()) {
                    {hops(hop, ui.gateway)}
                }
            </div>
            {last_words.map(|pod| later(View::Cause(pod.clone()))).unwrap_or_default()}
            if let Some(said) = &diagnosis.server_said {
                <div>{text("h3", "", "What was reported")}<pre class="said" tabindex="0">{said}</pre></div>
            }
            if !diagnosis.causes.is_empty() {
                <div>
                    {text("h3", "", "The evidence fits each of these")}
                    <ul>{for diagnosis.causes.iter().map(|cause| text("li", "", cause.clone()))}</ul>
                </div>
            }
            {warnings(&diagnosis.warnings)}
            {diagnosis.grant.as_ref().map(|grant| grant_view(grant, &narrow))}
            {for fixes.map(fix_view)}
            <div class="actions">
                {for buttons}
                {for suggestions}
                {children.clone()}
                <CopyButton label="Copy report" text={diagnosis.report_for(*narrow)} />
            </div>
        </div>
    }
}

/// A diagnosis with no further buttons, in a card.
pub fn diagnosis_card(diagnosis: Rc<Diagnosis>) -> Html {
    html! { <div class="card"><DiagnosisView {diagnosis} /></div> }
}

fn hops(broken: Hop, gateway: bool) -> Html {
    let place = Hop::ALL
        .iter()
        .position(|hop| *hop == broken)
        .unwrap_or_default();
    let on_the_way =
        |(_, hop): &(usize, &Hop)| gateway || **hop != Hop::Gateway || broken == Hop::Gateway;
    let items = Hop::ALL.iter().enumerate().filter(on_the_way).map(|(index, hop)| {
        let (class, mark, said) = match index.cmp(&place) {
            std::cmp::Ordering::Less => ("passed", icon(glyph::CHECK), ": passed"),
            std::cmp::Ordering::Equal => ("broken", icon(glyph::CLOSE), ": failed"),
            std::cmp::Ordering::Greater => ("", Html::default(), ": not reached"),
        };
        html! { <li {class}><span class="node">{mark}</span>{text("span", "name", hop.label())}{text("span", "unseen", said)}</li> }
    });
    html! { <ol class={if broken.is_news() { "hops large" } else { "hops small" }} aria-label="The request’s path">{for items}</ol> }
}

/// What to beware of before applying a fix.
pub fn warnings(warnings: &[String]) -> Html {
    warnings
        .iter()
        .map(|warning| text("p", "banner warn", warning.clone()))
        .collect()
}

/// An RBAC fix, which `narrow` limits to the one object.
pub fn grant_view(grant: &MissingRights, narrow: &UseStateHandle<bool>) -> Html {
    let set_narrow = narrow.setter();
    html! {
        <>
            if grant.can_narrow() {
                {checkbox("Grant it only for the named object, such as this one pod", **narrow, move |on| set_narrow.set(on))}
            }
            {for grant.fixes(**narrow).iter().map(fix_view)}
        </>
    }
}

#[derive(Properties, PartialEq)]
pub struct RoleProps {
    /// What it would allow.
    pub title: AttrValue,
    pub rights: Option<MissingRights>,
}

/// The Role for a denial that a review has found, folded away.
#[component]
pub fn RoleView(RoleProps { title, rights }: &RoleProps) -> Html {
    let narrow = use_state(|| false);
    html! {
        if let Some(rights) = rights {
            <details class="card role">
                <summary>{format!("The Role for “{title}”")}</summary>
                <div class="diagnosis">
                    {text("h2", "unseen", title.to_string())}
                    {warnings(&rights.warnings())}
                    {grant_view(rights, &narrow)}
                </div>
            </details>
        }
    }
}

fn fix_view(fix: &Fix) -> Html {
    html! {
        <div class="fix">
            {text("h3", "", fix.title.clone())}
            {fix.text.clone().map(|words| text("p", "", words))}
            {fix.snippet.as_ref().map(|code| snippet(code.code.clone()))}
        </div>
    }
}
