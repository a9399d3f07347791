//! The list of a page's transfers.

use porthole_console::tools::transfers::{Input, Transfer, Transfers};
use porthole_diagnosis::Action;
use porthole_protocol::operation::{Operation, Stop};
use yew::prelude::*;

use super::operation::Stopped;
use super::parts::{button, glyph, icon_button, text};
use crate::jobs::ToolContext;
use crate::words;

pub fn list(context: &ToolContext, transfers: &Transfers, send: Callback<Input>) -> Html {
    let (all, conflicts) = (&transfers.list, transfers.conflicts().len());
    let rows: Html = all.iter().map(|it| row(context, it, &send)).collect();
    let done = all
        .iter()
        .filter(|it| matches!(it.end, Some(Ok(_))))
        .count();
    html! {
        <div class="transfer-list" hidden={all.is_empty()}>
            <div class="actions" hidden={all.len() < 4}>
                {text("span", "hint grow", format!("{done} of {} transferred", all.len()))}
                {button("quiet", "Clear those", send.reform(|_| Input::DismissDone))}
            </div>
            <div class="actions" hidden={conflicts < 2}>
                {text("span", "state wait grow", format!("{conflicts} files exist already."))}
                {button("small", "Replace them all", send.reform(|_| Input::AnswerAll(Input::Replace)))}
                {button("small", "Keep the old files", send.reform(|_| Input::AnswerAll(Input::Dismiss)))}
            </div>
            <ul class="transfers" aria-label="Transfers">{rows}</ul>
        </div>
    }
}

fn row(context: &ToolContext, transfer: &Transfer, send: &Callback<Input>) -> Html {
    let on = |input: Input| send.reform(move |_: MouseEvent| input);
    let (job, (done, total)) = (transfer.job, transfer.progress);
    let dismiss = icon_button(glyph::CLOSE, "Dismiss", on(Input::Dismiss(job)));
    let (health, status, rest) = match &transfer.end {
        None => {
            let of = total.map(|total| format!(" of {}", words::bytes(total)));
            let why = transfer.hindrance().map(|why| format!(". {why}"));
            let status = words::bytes(done) + &of.unwrap_or_default() + &why.unwrap_or_default();
            let rest = html! {
                <>
                    <progress aria-label="Progress" max={total.map(|it| it.to_string())} value={total.map(|_| done.to_string())} />
                    if transfer.can_cancel() { {button("small", "Cancel", on(Input::Cancel(job)))} }
                </>
            };
            ("state wait", status, rest)
        }
        Some(Ok(verdict)) => {
            let status = format!("{}. {verdict}", words::bytes(done));
            ("state good", status, dismiss)
        }
        Some(Err(Stop::Exists)) => {
            let rest = html! {
                <>{button("small", "Replace it", on(Input::Replace(job)))}{button("small", "Keep the old file", on(Input::Dismiss(job)))}</>
            };
            ("state wait", transfer.conflict(), rest)
        }
        Some(Err(stop)) => {
            let stopped = Stopped {
                target: transfer.target.clone(),
                action: match transfer.operation {
                    Operation::SaveLogs(_) => Action::Logs,
                    _ => Action::Exec,
                },
                retry: Some(on(Input::Retry(job))),
                tool: None,
            };
            let rest = html! { <>{dismiss}<div class="why">{stopped.view(context, stop)}</div></> };
            ("state bad", transfer.aftermath().into(), rest)
        }
    };
    html! {
        <li key={job.0}>
            {text("strong", "", transfer.name.clone())}
            <span class={classes!(health, "grow")} role={transfer.end.is_some().then_some("status")}>{status}</span>
            {rest}
        </li>
    }
}
