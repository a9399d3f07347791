//! The Run tool: one command in many pods.

use porthole_console::tools::run::{Format, Group, Input, Round, Run};
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::later::{View, later};
use super::operation::{Stopped, preset, utc};
use super::parts::{Dialog, button, changed_value, property, submit, text, use_focus, waiting};
use super::tool::{ToolKind, ToolProps, ToolStore, use_stake, use_tool};
use crate::jobs::ToolContext;
use crate::{host, words};

pub const TOOL: ToolKind = ToolKind {
    name: "run",
    title: "Run",
    view: |props| later(View::Run(props)),
};

const LIMITS: [(&str, u32); 4] = [("10 s", 10), ("1 min", 60), ("10 min", 600), ("1 h", 3600)];

#[component]
pub fn RunOnMany(props: &ToolProps) -> Html {
    let (context, namespace) = (&props.context, &props.page.namespace);
    let run = use_tool(context, props.shown, props.page.clone(), |page| {
        Run::new(page, &context.api.host.state().runs)
    });
    let (field, stake) = (use_focus(), run.state().at_stake());
    use_stake(&props.page, stake);
    let state = run.state();
    if state.pods.is_empty() {
        return html! { <div class="page">{text("h1", "", "Choose pods in the list first")}</div> };
    }

    let count = words::count(state.pods.len(), "pod");
    // A modal dialog in a hidden tab would freeze the page.
    let dialog = state.proposed.as_ref().filter(|_| props.shown).map(|command| html! {
        <Dialog title={format!("Run in {count}?")} onclose={run.on(|()| Input::Dismiss)}>
            {text("pre", "output", command.clone())}
            {text("p", "", format!("In {namespace}, on {}:", context.cluster.title()))}
            {names(&state.pods)}
            <div class="actions">{button("", "Cancel", run.click(Input::Dismiss))}{button("primary", "Run it", run.on(|_| Input::Confirm(host::now_ms())))}</div>
        </Dialog>
    });
    let stopped = Stopped {
        target: state.target.clone(),
        ..Stopped::default()
    };
    let trouble = state.trouble().map(|stop| stopped.view(context, stop));
    let results = match state.round() {
        Some(round) => results(context, &run, round),
        None => names(&state.pods),
    };
    let (proposer, store) = (run.clone(), run.clone());
    let onkeydown = move |event: KeyboardEvent| {
        let caret = property(&property(&event, "target"), "selectionStart").as_f64();
        let typed: Vec<_> = store.state().typed.encode_utf16().collect();
        let (before, after) = typed.split_at(typed.len().min(caret.unwrap_or_default() as usize));
        store.send(match event.key().as_str() {
            _ if event.shift_key() || event.is_composing() => return,
            "Enter" => Input::Propose,
            "ArrowUp" if !before.contains(&10) => Input::Recall(true),
            "ArrowDown" if !after.contains(&10) => Input::Recall(false),
            _ => return,
        });
        event.prevent_default();
    };
    let earlier = |(place, round): (usize, &Round)| {
        let (health, outcome) = match state.running && place + 1 == state.rounds.len() {
            true => ("wait", "Running".into()),
            false if round.successes() == round.pods.len() => {
                ("good", format!("All {} succeeded", round.pods.len()))
            }
            false if !round.unanswered().is_empty() => (
                "wait",
                format!(
                    "No result from {} of {}",
                    round.unanswered().len(),
                    round.pods.len()
                ),
            ),
            false => (
                "bad",
                format!("{} of {} succeeded", round.successes(), round.pods.len()),
            ),
        };
        html! {
            <li>
                <button type="button" aria-current={(state.shown == Some(place)).to_string()} onclick={run.click(Input::Show(place))}>
                    {text("code", "", round.command.replace('\n', " ⏎ "))}
                    <span class={classes!("hint", "state", health)}>{format!("{outcome} · {} UTC", &utc(round.started)[11..19])}</span>
                </button>
            </li>
        }
    };
    let history: Html = state.rounds.iter().enumerate().rev().map(earlier).collect();
    html! {
        <div class="page stack run">
            <div>
                {text("h1", "", format!("Run in {count}"))}
                {text("p", "lead", format!("The command runs under sh in each pod’s default container, in {namespace}.{}", if context.cluster.recorded { " It is recorded, with its output." } else { "" }))}
            </div>
            <form class="actions" onsubmit={submit(move || proposer.send(Input::Propose))}>
                <textarea ref={field} class="grow" aria-label="Command" placeholder="cat /etc/resolv.conf" required=true value={state.typed.clone()}
                    rows={state.typed.split('\n').count().min(12).to_string()} spellcheck="false" autocomplete="off" autocapitalize="off"
                    oninput={run.on(|event: InputEvent| Input::Typed(changed_value(&event)))} {onkeydown} />
                {preset("Stop after", &LIMITS, state.seconds, run.on(Input::Limit))}
                <button class="primary" disabled={state.running}>{"Run…"}</button>
                {text("p", "hint wide keys", "Shift+Enter adds a line. ↑ recalls an earlier command.")}
            </form>
            <div class="rounds">
                <div class="stack">{trouble.unwrap_or_default()}{results}</div>
                <section hidden={state.rounds.is_empty()}>
                    {text("h2", "", format!("History in {namespace}"))}
                    <ul aria-label="History">{history}</ul>
                </section>
            </div>
            {dialog.unwrap_or_default()}
        </div>
    }
}

/// How far `round` has come, and what its pods have said.
fn results(context: &ToolContext, run: &ToolStore<Run>, round: &Round) -> Html {
    let (state, left) = (run.state(), round.unanswered());
    let count = words::count(round.pods.len(), "pod");
    let head = match state.shows_running() {
        true if state.stopping => {
            html! { <>{waiting("Stopping…")}{button("small", "Do not wait for the output", run.click(Input::Stop))}</> }
        }
        true => {
            html! { <>{waiting(format!("{} of {count} done", round.pods.len() - left.len()))}{button("small", "Stop", run.click(Input::Stop))}</> }
        }
        false => html! {
            <>
                {text("p", "hint grow", format!("{} in {count}: {}", if left.is_empty() { "Finished" } else { "Started" }, round.command))}
                {button("quiet", "Edit the command", run.click(Input::Typed(round.command.clone())))}
                {button("quiet", "Export as text", run.click(Input::Export(Format::Text)))}
                {button("quiet", "Export as JSON", run.click(Input::Export(Format::Json)))}
            </>
        },
    };
    let groups = round.groups.iter();
    let groups: Html = groups.map(|it| group(context, &state.target, it)).collect();
    html! {
        <>
            <div class="actions running">{head}</div>
            if !left.is_empty() && !state.shows_running() {
                <section class="card stack" role="alert">
                    {text("h2", "state bad", format!("No result from {}", words::count(left.len(), "pod")))}
                    {text("p", "", match round.is_over {
                        true => "There the command did not start, or was stopped partway. If only this page’s connection was lost, it runs on to its end or its time limit.",
                        false => "It was started in another tab, or before a reload. It may have finished, or still run until its time limit.",
                    })}
                    {names(&left)}
                </section>
            }
            {groups}
        </>
    }
}

fn names(pods: &[String]) -> Html {
    html! { <ul class="names" aria-label="Pods" tabindex="0">{for pods.iter().map(|pod| text("li", "chip", pod.clone()))}</ul> }
}

fn group(context: &ToolContext, target: &Target, group: &Group) -> Html {
    let Group { ran, pods } = group;
    let (health, end, why) = match &ran.end {
        Ok(0) => ("state good", "exit code 0".into(), Html::default()),
        Ok(code) => ("state bad", format!("exit code {code}"), Html::default()),
        Err(stop) => {
            let mut stopped = Stopped::default();
            stopped.target.clone_from(target);
            stopped.target.pod = group.example().into();
            (
                "state bad",
                "no exit code".into(),
                stopped.view(context, stop),
            )
        }
    };
    let output = |label, class, printed: &String| {
        html! { <pre {class} aria-label={label} tabindex="0" hidden={printed.is_empty()}>{printed}</pre> }
    };
    html! {
        <section key={ran.key.clone()} class="card stack result">
            {text("h2", health, format!("{}: {end}", words::count(pods.len(), "pod")))}
            {names(pods)}
            {output("Output", "output", &ran.stdout)}
            {output("Error output", "output errors", &ran.stderr)}
            {why}
        </section>
    }
}
