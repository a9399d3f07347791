//! The Logs tool.

mod controls;
mod rows;
mod scrolling;
mod strip;

use porthole_console::tools::logs::{Input, Logs, Phase};
use porthole_console::tools::{Tool, ToolMessage};
use porthole_diagnosis::Action;
use porthole_protocol::operation::{ALL_CONTAINERS, Stop};
use web_sys::{Element, HtmlElement};
use yew::prelude::*;

pub use self::rows::styled;
use self::rows::{Lines, LinesProps};
use self::scrolling::use_scroller;
use super::explain::explained;
use super::later::{View, later};
use super::operation::Stopped;
use super::parts::{CopyButton, Dialog, button, pod_name, text, waiting};
use super::tool::{ToolKind, ToolProps, ToolStore, use_query, use_stake, use_tool};
use super::transfers::list;
use super::use_slice;
use crate::jobs::ToolContext;
use crate::route::Route;
use crate::{host, words};

pub const TOOL: ToolKind = ToolKind {
    name: "logs",
    title: "Logs",
    view: |props| later(View::Logs(props)),
};

#[component]
pub fn LogsPage(props: &ToolProps) -> Html {
    let (context, route) = (&props.context, Route::Tool(props.page.clone()));
    let linked = |query| Input::Linked(query, host::now_ms());
    let logs = use_tool(context, props.shown, props.page.target(), |target| {
        let mut logs = Logs::new(target.clone());
        logs.update(ToolMessage::Input(linked(
            context.api.host.state().query_of(&route),
        )));
        logs
    });
    use_query(route, logs.on(linked));
    let stake = logs.state().transfers.at_stake();
    use_stake(&props.page, stake);
    let search_box = use_node_ref();
    let (scroller, onscroll) = use_scroller(logs.clone());
    use_keyboard(props, scroller.clone());
    let narrow = use_state(|| false);
    let state = logs.state();
    let host = context.api.host.clone();
    let (is_troubled, follows) = (
        !state.troubles.is_empty(),
        state.choices.options().follows(),
    );
    let phase = match state.phase {
        Phase::Open if is_troubled && follows => Phase::Reconnecting,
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
        Phase::Open if is_troubled && follows => ("state bad", "Trying again"),
        Phase::Ended if is_troubled => ("state bad", "Incomplete"),
        Phase::Open if follows => ("state good", "Following"),
        Phase::Open => ("state wait", "Reading"),
        Phase::Reconnecting => ("state wait", "Reconnecting"),
        Phase::Ended if state.choices.until.is_some() => ("state", "End of the range"),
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
    let mut count = words::count(buffer.count(), "line");
    if state.shown < buffer.count() {
        count = format!("{} of {count}", state.shown);
    }
    let field = search_box.clone();
    let onkeydown = move |event: KeyboardEvent| {
        let is_typing = event.target_unchecked_into::<Element>().tag_name() == "INPUT";
        if event.key() == "/" && !is_typing {
            event.prevent_default();
            field.cast::<HtmlElement>().map(|it| it.focus());
        }
    };
    html! {
        <section class="logs" aria-label={format!("Logs of {}", target.pod)} {onkeydown}>
            {text("h1", "unseen", "Logs")}
            <div class="pane-head">
                <span class="place">
                    {text("span", "wide", format!("{} / ", target.namespace))}
                    {pod_name("strong", &target.pod)}
                </span>
                <span class={health} role="status">{status}</span>
                {text("span", "wide", count)}
                {dropped.unwrap_or_default()}
                <span class="tools">
                    <CopyButton label="Copy lines" make={Some(copy)} />
                    <button type="button" class="quiet" aria-label="Go to the oldest line" onclick={logs.click(Input::Oldest)}>{"Oldest"}</button>
                    <button type="button" class="quiet" aria-label="Download the log" onclick={logs.click(Input::Download)}>{"Download"}</button>
                </span>
            </div>
            <controls::Controls logs={logs.clone()} {search_box} />
            <strip::StripView logs={logs.clone()} strip={state.strip.clone()} />
            <div class="aside">{list(context, &state.transfers, logs.on(Input::Transfer))}{aside(context, &logs)}</div>
            <div ref={scroller} class={classes!("lines", state.choices.wrap.then_some("wrap"))} role="log" aria-live="off" tabindex="0" {onscroll}>{lines.unwrap_or_default()}</div>
            {newest.unwrap_or_default()}
            {dialog.unwrap_or_default()}
        </section>
    }
}

/// Gives `lines` the keyboard when their page becomes the current one, unless one of its controls has it.
#[hook]
fn use_keyboard(props: &ToolProps, lines: NodeRef) {
    let (host, page) = (props.context.api.host.clone(), props.page.clone());
    let is_current = *use_slice(move |console| console.tool() == Some(&page));
    use_effect_with(is_current && props.shown, move |is_current| {
        let is_in_use = |lines: &HtmlElement| {
            let tile = lines.closest(".tile").ok().flatten();
            let used = ":is(.logs, .tile-head):focus-within";
            tile.is_some_and(|it| matches!(it.query_selector(used), Ok(Some(_))))
        };
        let lines = lines.cast::<HtmlElement>();
        lines
            .filter(|it| *is_current && host.may_focus() && !is_in_use(it))
            .map(|it| it.focus());
    });
}

/// Why the stream stopped, or why there are no lines.
fn aside(context: &ToolContext, logs: &ToolStore<Logs>) -> Html {
    let state = logs.state();
    let is_stopped = matches!(state.phase, Phase::Stopped(_));
    // One pod's log fails by itself. Among several, the others go on.
    if let (Some((pod, failure)), true) =
        (state.troubles.first(), state.has_several() && !is_stopped)
    {
        let stopped = Stopped {
            target: state.target_of(pod),
            action: Action::Logs,
            ..Stopped::default()
        };
        return stopped.view(context, &Stop::Failed(failure.clone()));
    }
    let fruitless = state.fruitless_tail();
    match &state.phase {
        Phase::Stopped(stop) => {
            let mut target = state.target.clone();
            if state.is_workload() {
                target.pod.clear();
            }
            target.container.take_if(|it| it == ALL_CONTAINERS);
            let stopped = Stopped {
                target,
                action: Action::Logs,
                retry: Some(logs.click(Input::Retry)),
                tool: Some(TOOL.name),
            };
            stopped.view(context, stop)
        }
        _ if fruitless.is_some() => html! {
            <p class="waiting" role="status">
                {format!("No line matches, but only the last {} were read.", words::count(fruitless.unwrap_or_default() as usize, "line"))}
                {button("small", "Search all lines", logs.click(Input::Tail(None)))}
            </p>
        },
        _ if !state.viewport.window.is_empty() => Html::default(),
        Phase::Connecting => waiting("Connecting…"),
        _ if state.viewport.buffer.count() > 0 => text("p", "waiting", "No line matches."),
        _ if state.choices.until.is_some() => {
            text("p", "waiting", "The node has no lines of that time.")
        }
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
