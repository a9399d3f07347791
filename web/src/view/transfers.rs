//! The list of a page's transfers.

use std::rc::Rc;

use porthole_diagnosis::Action;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{Operation, Stop};
use yew::prelude::*;

use super::operation::{Why, use_redraw};
use super::parts::{button, glyph, icon_button, text};
use crate::account::Account;
use crate::transfers::{Shared, Transfers};
use crate::words;

pub const DOWNLOAD: &str = "M12 4v11m-5-4 5 5 5-5M5 20h14";
const CANCELLED: &str = "Cancelled.";

/// Transfers that last as long as the component.
#[hook]
pub fn use_transfers(account: &Rc<Account>) -> Rc<Transfers> {
    let redraw = use_redraw();
    use_memo(account.clone(), |account| {
        Transfers::new(account.clone(), redraw)
    })
}

pub fn list(transfers: &Rc<Transfers>) -> Html {
    let all = transfers.list.borrow();
    let rows: Html = all.iter().map(|shared| row(transfers, shared)).collect();
    html! { <ul class="transfers" aria-label="Transfers" hidden={all.is_empty()}>{rows}</ul> }
}

fn row(transfers: &Rc<Transfers>, shared: &Shared) -> Html {
    let on = |act: fn(&Rc<Transfers>, &Shared)| {
        let (transfers, shared) = (transfers.clone(), shared.clone());
        Callback::from(move |_: MouseEvent| act(&transfers, &shared))
    };
    let transfer = shared.borrow();
    let (done, total) = transfer.progress;
    let dismiss = icon_button(glyph::CLOSE, "Dismiss", on(|all, it| all.dismiss(it)));
    let (health, status, rest) = match &transfer.end {
        None => {
            let of = total.map(|total| format!(" of {}", words::bytes(total)));
            let cancel = on(|all, it| all.end(it, Err(Stop::Problem(CANCELLED.into()))));
            let too_late = transfer.is_all_sent() && total == Some(done);
            let rest = html! {
                <>
                    <progress aria-label="Progress" max={total.map(|it| it.to_string())} value={total.map(|_| done.to_string())} />
                    if !too_late { {button("small", "Cancel", cancel)} }
                </>
            };
            (
                "state wait",
                words::bytes(done) + &of.unwrap_or_default(),
                rest,
            )
        }
        Some(Ok(verdict)) => (
            "state good",
            format!("{}. {verdict}", words::bytes(done)),
            dismiss,
        ),
        Some(Err(Stop::Exists)) => {
            let rest = html! {
                <>{button("small", "Replace it", on(Transfers::retry))}{button("small", "Keep the old file", on(|all, it| all.dismiss(it)))}</>
            };
            ("state wait", "That file exists.".into(), rest)
        }
        Some(Err(stop)) => {
            let action = match transfer.operation {
                Operation::SaveLogs(_) => Action::Logs,
                _ => Action::Exec,
            };
            let retry = Some(on(Transfers::retry));
            let why = html! { <Why stop={stop.clone()} target={transfer.target.clone()} {action} {retry} /> };
            let unheard = match stop {
                Stop::Problem(words) => words == CANCELLED,
                _ => matches!(
                    stop,
                    Stop::Failed(Failure::Lost { .. } | Failure::Network { .. })
                ),
            };
            let status = match transfer.operation {
                _ if !(unheard && transfer.is_all_sent()) => "Not transferred",
                Operation::Upload {
                    overwrite: true, ..
                } => "The file may have been replaced",
                _ => "The file may have been written",
            };
            (
                "state bad",
                status.into(),
                html! { <>{dismiss}<div class="why">{why}</div></> },
            )
        }
    };
    html! {
        <li key={Rc::as_ptr(shared) as usize}>
            {text("strong", "", transfer.name.clone())}
            <span class={classes!(health, "grow")} role={transfer.end.is_some().then_some("status")}>{status}</span>
            {rest}
        </li>
    }
}
