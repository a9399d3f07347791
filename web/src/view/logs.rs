//! The Logs tool.

mod rows;
mod scrolling;

use porthole_diagnosis::Action;
use porthole_protocol::operation::{LogOptions, Operation};
use porthole_protocol::target::{Target, is_name};
use yew::prelude::*;

use self::rows::Drawing;
use self::scrolling::{scroll, use_scroller};
use super::explain::explained;
use super::later::{View, later};
use super::operation::{Why, containers, opener, preset, use_redraw};
use super::parts::{CopyButton, Dialog, bind, button, checkbox, glyph, icon_button, text, waiting};
use super::tools::{Tool, ToolProps};
use super::transfers::{DOWNLOAD, list, use_transfers};
use super::use_ui;
use crate::logs::{Log, Phase, State};
use crate::route::{Route, ToolRoute};
use crate::words;

pub const TOOL: Tool = Tool {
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
pub fn Logs(
    ToolProps {
        account,
        page,
        shown,
    }: &ToolProps,
) -> Html {
    let (ui, redraw) = (use_ui(), use_redraw());
    let transfers = use_transfers(account);
    let container = use_state(|| page.target().container);
    let (tail, since) = (use_state(|| 1), use_state(|| 0));
    let (follow, previous, readable) =
        (use_state(|| true), use_state(|| false), use_state(|| true));
    let (timed, wrap, filtered) = (use_state(|| false), use_state(|| true), use_state(|| false));
    let (query, narrow, explaining) = (
        use_state(String::new),
        use_state(|| false),
        use_state(|| None),
    );
    let target = Target {
        container: (*container).clone(),
        ..page.target()
    };
    let options = LogOptions {
        follow: *follow,
        previous: *previous,
        since: SPANS[*since].1,
        tail: TAILS[*tail].1,
        readable: *readable,
        resume: String::new(),
    };
    let follows = options.follows();
    let log = use_memo((target.clone(), options.clone()), |(target, options)| {
        Log::new(account.clone(), target.clone(), options.clone(), redraw)
    });
    let last = use_mut_ref(|| log.clone());
    let earlier = last.replace(log.clone());
    if earlier != log {
        log.inherit(&earlier);
    }
    use_effect_with((log.clone(), account.api().token), |(log, _)| log.connect());
    let scroller = use_scroller(log.clone());
    log.state.borrow_mut().prepare(&query, *filtered);
    let state = log.state.borrow();
    let host = ui.host.clone();
    use_effect_with(state.phase.clone(), move |phase| {
        host.embedder.as_ref().inspect(|it| report(phase, it));
    });

    let act = |act: fn(&mut State)| {
        let log = log.clone();
        Callback::from(move |_: MouseEvent| log.change(act))
    };
    let toggle = |label, state: &UseStateHandle<bool>| {
        let set = state.setter();
        checkbox(label, **state, move |on| set.set(on))
    };
    let (searched, scrolled, retried) = (log.clone(), log.clone(), log.clone());
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            searched.change(|state| find(state, event.shift_key()));
        }
    };
    let onscroll = move |event: Event| scroll(&scrolled, &event.target_unchecked_into());
    let (saver, saved) = (transfers.clone(), target.clone());
    let whole = Operation::SaveLogs(LogOptions {
        tail: None,
        ..options
    });
    let save = Callback::from(move |_| {
        saver.add(
            format!("Logs of {}", saved.pod),
            saved.clone(),
            whole.clone(),
            None,
        )
    });

    let workload = !is_name(&target.pod);
    let (app, to_previous, place_of) = (ui.clone(), previous.setter(), target.clone());
    let (open, close) = (explaining.setter(), explaining.setter());
    let drawing = Drawing {
        state: &state,
        timed: *timed,
        workload,
        explain: Callback::from(move |line: String| open.set(Some(line))),
        previous: Callback::from(move |pod| {
            if workload {
                let target = Target {
                    pod,
                    ..place_of.clone()
                };
                app.go(Route::Tool(ToolRoute::of("logs", target)));
            } else {
                to_previous.set(true);
            }
        }),
    };
    let (copied, with_times) = (log.clone(), *timed);
    let copy = Callback::from(move |()| rows::plain(&copied.state.borrow(), with_times, workload));
    let drawn = state.window.iter().filter(|_| *shown || state.held);
    let rows: Html = drawn.map(|row| drawing.row(row)).collect();
    let (health, status) = match state.phase {
        Phase::Connecting => ("state wait", "Connecting"),
        Phase::Open if follows => ("state good", "Following"),
        Phase::Open => ("state wait", "Reading"),
        Phase::Reconnecting => ("state wait", "Reconnecting"),
        Phase::Ended => ("state", "End of the log"),
        Phase::Stopped(_) => ("state bad", "Failed"),
    };
    let aside = match &state.phase {
        Phase::Stopped(stop) => {
            let pod = if workload {
                String::new()
            } else {
                target.pod.clone()
            };
            let retry = Callback::from(move |_| retried.connect());
            html! {
                <Why stop={stop.clone()} target={Target { pod, ..target.clone() }} action={Action::Logs}
                    retry={Some(retry)} onpick={opener(&ui, "logs")} />
            }
        }
        _ if !state.window.is_empty() => Html::default(),
        Phase::Connecting => waiting("Connecting…"),
        _ if state.buffer.count() > 0 => text("p", "waiting", "No line matches."),
        _ => text("p", "waiting", "No lines so far."),
    };
    // A modal dialog in a hidden tab would freeze the page.
    let dialog = explaining.as_ref().filter(|_| *shown).map(|line| html! {
        <Dialog title="Explain" class="roomy" onclose={move |()| close.set(None)}>{explained(line, &narrow)}</Dialog>
    });
    let buffer = &state.buffer;
    let matches = (!query.is_empty()).then(|| format!("{} found", buffer.hits));
    let dropped = (buffer.dropped > 0)
        .then(|| text("span", "badge", format!("{} older dropped", buffer.dropped)));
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
                    {icon_button("M5 4h14M6 16l6-6 6 6", "Go to the oldest line", act(|it| it.go_to(it.buffer.oldest(), 0)))}
                    {icon_button(DOWNLOAD, "Download the log", save)}
                </span>
            </div>
            <div class="controls">
                <span class="finder">
                    <input type="search" aria-label="Search the log" placeholder="Search" spellcheck="false" oninput={bind(&query)} {onkeydown} />
                    {text("span", "hint", matches.unwrap_or_default())}
                    {icon_button(glyph::UP, "Earlier match", act(|it| find(it, false)))}
                    {icon_button(glyph::DOWN, "Later match", act(|it| find(it, true)))}
                </span>
                {toggle("Only matches", &filtered)}
                {containers(&state.containers, &state.container, container.setter())}
                {preset("Last", &TAILS, &tail)}
                {preset("Since", &SPANS, &since)}
                {toggle("Follow", &follow)}
                {toggle("Previous", &previous)}
                {toggle("Times", &timed)}
                {toggle("Wrap", &wrap)}
                {toggle("Readable JSON", &readable)}
            </div>
            <div class="aside">{list(&transfers)}{aside}</div>
            <div ref={scroller} class={classes!("lines", wrap.then_some("wrap"))} role="log" aria-live="off" tabindex="0" {onscroll}>{rows}</div>
            if state.recalled {
                {text("p", "earlier", "These lines are from before your last change.")}
            } else if state.earlier.is_some() {
                <p class="earlier offer">{button("small", "Show the lines from before", act(State::recall))}</p>
            }
            {if state.held { button("primary newest", "Back to the end", act(|it| it.held = false)) } else { Html::default() }}
            {dialog.unwrap_or_default()}
        </section>
    }
}

fn find(state: &mut State, forward: bool) {
    state.current = state.buffer.next_hit(state.current.as_deref(), forward);
    state.go_to(state.current.clone(), 100);
}

/// Tells an element how far its log has come.
fn report(phase: &Phase, to: &crate::embedder::Embedder) {
    use porthole_protocol::operation::Stop;
    match phase {
        Phase::Connecting => to.log("connecting", None),
        Phase::Open => to.log("connected", None),
        Phase::Reconnecting => to.log("reconnecting", None),
        Phase::Ended => to.log("exited", None),
        Phase::Stopped(Stop::Problem(words)) => to.log("failed", Some(words)),
        Phase::Stopped(_) => to.log("failed", None),
    }
}
