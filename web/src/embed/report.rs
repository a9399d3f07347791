//! Telling the element how things stand. It works out what has changed.

use porthole_protocol::operation::Stop;
use serde::Serialize;

use super::Embedder;
use crate::app::App;
use crate::logs;
use crate::pane::{Pane, Phase};
use crate::route::Route;

/// `value` in the form that crosses to the element.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Reports the sign-ins and the terminals, after a draw.
pub fn report(app: &App, to: &Embedder) {
    to.drawn();
    let current = app.account();
    match app.cluster() {
        Some(cluster) if current.is_none() && app.join_refusal(cluster).is_none() => {
            to.wants(&cluster.name)
        }
        Some(_) if matches!(app.route(), Route::Pods { .. }) => to.emptied(),
        _ => {}
    }
    for account in app.accounts() {
        to.account(
            &account.cluster.name,
            account.expires().map(|at| at as f64),
            account.is_rejected(),
            current.as_ref() == Some(&account),
        );
    }
    let (panes, shown) = (app.workspace.borrow().panes(), app.pane());
    for pane in panes {
        let code = match pane.state().phase {
            Phase::Exited(code) => code.map(|code| code as f64),
            _ => None,
        };
        let spec = json(&pane.state().spec);
        let is_shown = shown.as_ref() == Some(&pane);
        to.pane(pane.id, state_of(&pane), &spec, code, is_shown);
    }
}

fn state_of(pane: &Pane) -> &'static str {
    match (&pane.state().phase, pane.link_state()) {
        (Phase::Exited(_), _) => "exited",
        (Phase::Failed(_), _) => "failed",
        (Phase::TakenOver, _) => "taken-over",
        (_, Some(link)) if link.locked_until.is_some() => "locked",
        (Phase::Connecting, _) => "connecting",
        (_, Some(link)) if !link.up => "reconnecting",
        _ => "connected",
    }
}

/// Reports how far a log has come.
pub fn report_log(phase: &logs::Phase, to: &Embedder) {
    match phase {
        logs::Phase::Connecting => to.log("connecting", None),
        logs::Phase::Open => to.log("connected", None),
        logs::Phase::Reconnecting => to.log("reconnecting", None),
        logs::Phase::Ended => to.log("exited", None),
        logs::Phase::Stopped(Stop::Problem(words)) => to.log("failed", Some(words)),
        logs::Phase::Stopped(_) => to.log("failed", None),
    }
}
