//! The Logs tool.

mod rows;
mod scrolling;

use porthole_console::tools::logs::{Input, Logs, Phase};
use porthole_diagnosis::Action;
use porthole_protocol::operation::Stop;
use yew::prelude::*;

pub use self::rows::styled;
use self::rows::{Lines, LinesProps};
use self::scrolling::use_scroller;
use super::explain::explained;
use super::later::{View, later};
use super::operation::{Stopped, containers, preset};
use super::parts::{
    CopyButton, Dialog, button, changed_value, checkbox, glyph, icon_button, text, waiting,
};
use super::tool::{ToolKind, ToolProps, ToolStore, use_tool};
use super::transfers::{DOWNLOAD, list};
use crate::jobs::ToolContext;
use crate::{host, words};

pub const TOOL: ToolKind = ToolKind {
    name: "logs",
    title: "Logs",
    glyph: Some("M5 6h14M5 10h10M5 14h14M5 18h8"),
    view: |props| later(View::Logs(props)),
};

const TAILS: [(&str, Option<u32>); 4] = [
    ("100 lines", Some(100)),
    ("1,000 lines", Some(1000)),
    ("10,000 lines", Some(10_000)),
    ("All lines", None),
];
const SPANS: [(&str, Option<u32>); 5] = [
    ("Any time", None),
    ("1 min ago", Some(60)),
    ("10 min ago", Some(600)),
    ("1 h ago", Some(3600)),
    ("24 h ago", Some(86_400)),
];

#[component]
pub fn LogsPage(props: &ToolProps) -> Html {
    let context = &props.context;
    let logs = use_tool(context, props.shown, props.page.target(), |target| {
        Logs::new(target.clone())
    });
    let (scroller, onscroll) = use_scroller(logs.clone());
    let narrow = use_state(|| false);
    let state = logs.state();
    let host = context.api.host.clone();
    let is_troubled = !state.troubles.is_empty();
    let phase = match state.phase {
        Phase::Open if is_troubled && state.options.follows() => Phase::Reconnecting,
        ref phase => phase.clone(),
    };
    use_effect_with(phase, move |phase| {
        if let Some(embedder) = &host.embedder {
            let (name, problem) = for_element(phase);
            embedder.log(name, problem);
        }
    });

    let (target, viewport) = (&state.target, &state.viewport);
    let copied = logs.clone();
    let copy = Callback::from(move |()| rows::plain(&copied.state()));
    let (health, status) = match state.phase {
        Phase::Connecting => ("state wait", "Connecting"),
        Phase::Open if is_troubled && state.options.follows() => ("state bad", "Trying again"),
        Phase::Ended if is_troubled => ("state bad", "Incomplete"),
        Phase::Open if state.options.follows() => ("state good", "Following"),
        Phase::Open => ("state wait", "Reading"),
        Phase::Reconnecting => ("state wait", "Reconnecting"),
        Phase::Ended => ("state", "End of the log"),
        Phase::Stopped(_) => ("state bad", "Failed"),
    };
    // A modal dialog in a hidden tab would freeze the page.
    let dialog = state.explaining.as_ref().filter(|_| props.shown).map(|line| html! {
        <Dialog title="Explain" class="roomy" onclose={logs.on(|()| Input::Explain(None))}>{explained(line, &narrow)}</Dialog>
    });
    let buffer = &viewport.buffer;
    let dropped = (buffer.dropped > 0)
        .then(|| text("span", "badge", format!("{} older dropped", buffer.dropped)));
    let lines = (props.shown || viewport.held).then(|| html! { <Lines ..LinesProps::of(&logs) /> });
    let newest = (viewport.held).then(|| {
        button(
            "primary newest",
            "Back to the end",
            logs.click(Input::Newest),
        )
    });
    html! {
        <section class="logs" aria-label={format!("Logs of {}", target.pod)}>
            {text("h1", "unseen", "Logs")}
            <div class="pane-head">
                <span class="place">
                    {text("span", "wide", format!("{} / ", target.namespace))}
                    {text("strong", "", target.pod.clone())}
                </span>
                <span class={health} role="status">{status}</span>
                {text("span", "wide", words::count(buffer.count(), "line"))}
                {dropped.unwrap_or_default()}
                <span class="tools">
                    <CopyButton label="Copy lines" make={Some(copy)} />
                    {icon_button("M5 4h14M6 16l6-6 6 6", "Go to the oldest line", logs.click(Input::Oldest))}
                    {icon_button(DOWNLOAD, "Download the log", logs.click(Input::Download))}
                </span>
            </div>
            {controls(&logs)}
            <div class="aside">{list(context, &state.transfers, logs.on(Input::Transfer))}{aside(context, &logs)}</div>
            <div ref={scroller} class={classes!("lines", state.wrap.then_some("wrap"))} role="log" aria-live="off" tabindex="0" {onscroll}>{lines.unwrap_or_default()}</div>
            {newest.unwrap_or_default()}
            {dialog.unwrap_or_default()}
        </section>
    }
}

fn controls(logs: &ToolStore<Logs>) -> Html {
    let state = logs.state();
    let (options, buffer) = (&state.options, &state.viewport.buffer);
    let toggle = |label, on, input: fn(bool) -> Input| {
        let set = logs.on(input);
        checkbox(label, on, move |on| set.emit(on))
    };
    let find = logs.on(|later| match later {
        true => Input::LaterMatch,
        false => Input::EarlierMatch,
    });
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            find.emit(event.shift_key());
        }
    };
    let oninput = logs.on(|event: InputEvent| Input::Search(changed_value(&event)));
    let matches = (!buffer.query.is_empty()).then(|| format!("{} found", buffer.hits));
    html! {
        <div class="controls">
            <span class="finder">
                <input type="search" aria-label="Search the log" placeholder="Search" spellcheck="false" {oninput} {onkeydown} />
                {text("span", "hint", matches.unwrap_or_default())}
                {icon_button(glyph::UP, "Earlier match", logs.click(Input::EarlierMatch))}
                {icon_button(glyph::DOWN, "Later match", logs.click(Input::LaterMatch))}
            </span>
            {toggle("Only matches", buffer.filtered, Input::OnlyMatches)}
            {containers(&state.containers, &state.container, logs.on(Input::Container))}
            {preset("Last", &TAILS, options.tail, logs.on(Input::Tail))}
            {preset("Since", &SPANS, options.since, logs.on(|since| Input::Since(since, host::now_ms())))}
            {toggle("Follow", options.follow, Input::Follow)}
            {toggle("Previous", options.previous, Input::Previous)}
            {toggle("Times", state.timed, Input::Times)}
            {toggle("Wrap", state.wrap, Input::Wrap)}
            {toggle("Readable JSON", state.readable, Input::Readable)}
        </div>
    }
}

/// Why the stream stopped, or why there are no lines.
fn aside(context: &ToolContext, logs: &ToolStore<Logs>) -> Html {
    let state = logs.state();
    let is_stopped = matches!(state.phase, Phase::Stopped(_));
    // One pod's log fails by itself. Among several, the others go on.
    if let (Some((pod, failure)), true) =
        (state.troubles.first(), state.is_workload() && !is_stopped)
    {
        let mut stopped = Stopped {
            target: state.target.clone(),
            action: Action::Logs,
            ..Stopped::default()
        };
        stopped.target.pod.clone_from(pod);
        return stopped.view(context, &Stop::Failed(failure.clone()));
    }
    match &state.phase {
        Phase::Stopped(stop) => {
            let mut target = state.target.clone();
            if state.is_workload() {
                target.pod.clear();
            }
            let stopped = Stopped {
                target,
                action: Action::Logs,
                retry: Some(logs.click(Input::Retry)),
                tool: Some(TOOL.name),
            };
            stopped.view(context, stop)
        }
        _ if !state.viewport.window.is_empty() => Html::default(),
        Phase::Connecting => waiting("Connecting…"),
        _ if state.viewport.buffer.count() > 0 => text("p", "waiting", "No line matches."),
        _ => text("p", "waiting", "No lines so far."),
    }
}

/// The element's `state` for a phase, and the problem that no diagnosis will tell of.
fn for_element(phase: &Phase) -> (&'static str, Option<&str>) {
    match phase {
        Phase::Connecting => ("connecting", None),
        Phase::Open => ("connected", None),
        Phase::Reconnecting => ("reconnecting", None),
        Phase::Ended => ("exited", None),
        Phase::Stopped(Stop::Problem(words)) => ("failed", Some(words)),
        Phase::Stopped(_) => ("failed", None),
    }
}
