//! The list of shells that run with no terminal on them.

use std::rc::Rc;

use gloo_timers::callback::Interval;
use porthole_protocol::session::SessionInfo;
use yew::prelude::*;

use super::parts::{button, text};
use super::use_ui;
use crate::account::Account;
use crate::pane::Spec;
use crate::words;

#[derive(Properties, PartialEq)]
pub struct DetachedProps {
    pub account: Rc<Account>,
}

#[component]
pub fn Detached(DetachedProps { account }: &DetachedProps) -> Html {
    let ui = use_ui();
    let link = account.link.clone().filter(|_| ui.settings().sessions);
    let listing = link.clone();
    use_effect_with(link.is_some(), move |_| {
        let list = move || listing.iter().for_each(|link| link.list());
        list();
        let timer = Interval::new(10_000, list);
        move || drop(timer)
    });
    let Some(link) = link else {
        return Html::default();
    };

    let open: Vec<_> = ui
        .workspace
        .borrow()
        .panes()
        .iter()
        .filter_map(|pane| pane.state().spec.session.clone())
        .collect();
    let row = |session: SessionInfo| {
        let (id, left) = session
            .id
            .filter(|id| !open.contains(id))
            .zip(session.detached)?;
        let name = format!("{}/{}", session.target.namespace, session.target.pod);
        let what = words::program(&session.program).unwrap_or_else(|| "shell".into());
        let detail = format!(
            "{what} · opened {} ago · hung up in {}",
            words::span(session.age_seconds.into()),
            words::span(left.into())
        );
        let spec = Spec {
            target: session.target,
            program: session.program,
            session: Some(id.clone()),
            ..Spec::default()
        };
        let link = link.clone();
        Some(html! {
            <li>
                <span class="grow">{text("strong", "", name)}{text("span", "hint", detail)}</span>
                {button("small primary", "Resume", ui.on(move |app| app.open(spec.clone())))}
                {button("small", "Hang up", ui.on(move |_| link.close_session(&id)))}
            </li>
        })
    };
    let rows: Vec<_> = link
        .state()
        .sessions
        .clone()
        .into_iter()
        .filter_map(row)
        .collect();
    html! {
        if !rows.is_empty() {
            <section class="card detached">{text("h2", "", "Detached shells")}<ul>{for rows}</ul></section>
        }
    }
}
