//! The list of shells that run with no terminal on them.

use std::rc::Rc;

use porthole_console::Message;
use porthole_protocol::session::SessionInfo;
use yew::prelude::*;

use super::parts::{button, text};
use super::{use_app, use_slice};
use crate::account::Account;
use crate::pane::Spec;
use crate::words;

#[derive(Properties, PartialEq)]
pub struct DetachedProps {
    pub account: Rc<Account>,
}

#[component]
pub fn Detached(DetachedProps { account }: &DetachedProps) -> Html {
    let (ui, account) = (use_app(), account.id);
    let sessions = use_slice(move |console| console.detached_sessions(account));
    let row = |session: SessionInfo| {
        let (id, left) = session.id.zip(session.detached)?;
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
        Some(html! {
            <li>
                <span class="grow">{text("strong", "", name)}{text("span", "hint", detail)}</span>
                {button("small primary", "Resume", ui.sends(Message::Open(spec)))}
                {button("small", "Hang up", ui.sends(Message::CloseSession(account, id)))}
            </li>
        })
    };
    let rows: Vec<_> = sessions.iter().cloned().filter_map(row).collect();
    html! {
        if !rows.is_empty() {
            <section class="card detached">{text("h2", "", "Detached shells")}<ul>{for rows}</ul></section>
        }
    }
}
