//! The Run tool: one command in many pods.

use porthole_console::tools::run::{Group, Input, Run};
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::later::{View, later};
use super::operation::{Stopped, preset};
use super::parts::{Dialog, button, submit, text, use_focus, value, waiting};
use super::tool::{ToolKind, ToolProps, use_tool};
use crate::jobs::ToolContext;
use crate::words;

pub const TOOL: ToolKind = ToolKind {
    name: "run",
    title: "Run",
    glyph: None,
    view: |props| later(View::Run(props)),
};

const LIMITS: [(&str, u32); 4] = [("10 s", 10), ("1 min", 60), ("10 min", 600), ("1 h", 3600)];

#[component]
pub fn RunOnMany(props: &ToolProps) -> Html {
    let (context, namespace) = (&props.context, &props.page.namespace);
    let run = use_tool(context, props.shown, props.page.clone(), Run::new);
    let field = use_focus();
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
            <div class="actions">{button("", "Cancel", run.click(Input::Dismiss))}{button("primary", "Run it", run.click(Input::Confirm))}</div>
        </Dialog>
    });
    let left = state.unanswered();
    let progress = match &state.command {
        _ if state.running => {
            let words = format!("{} of {count} done", state.pods.len() - left.len());
            html! { <div class="actions running">{waiting(words)}{button("", "Stop", run.click(Input::Stop))}</div> }
        }
        None => names(&state.pods),
        Some(command) if left.is_empty() => {
            text("p", "hint", format!("Finished in {count}: {command}"))
        }
        Some(_) => html! {
            <section class="card stack" role="alert">
                {text("h2", "state bad", format!("No result from {}", words::count(left.len(), "pod")))}
                {text("p", "", "There the command did not start, or was stopped partway. If only this page’s connection was lost, it runs on to its end or its time limit.")}
                {names(&left)}
            </section>
        },
    };
    let stopped = Stopped {
        target: state.target.clone(),
        ..Stopped::default()
    };
    let trouble = state.trouble().map(|stop| stopped.view(context, stop));
    let groups = state.groups.iter();
    let groups: Html = groups.map(|it| group(context, &state.target, it)).collect();
    let (typed, proposer) = (field.clone(), run.clone());
    html! {
        <div class="page stack run">
            <div>
                {text("h1", "", format!("Run in {count}"))}
                {text("p", "lead", format!("The command runs under sh in each pod’s default container, in {namespace}.{}", if context.cluster.recorded { " It is recorded, with its output." } else { "" }))}
            </div>
            <form class="actions" onsubmit={submit(move || proposer.send(Input::Propose(value(&typed))))}>
                <input ref={field} class="mono grow" aria-label="Command" placeholder="cat /etc/resolv.conf" required=true
                    spellcheck="false" autocomplete="off" autocapitalize="off" />
                {preset("Stop after", &LIMITS, state.seconds, run.on(Input::Limit))}
                <button class="primary" disabled={state.running}>{"Run…"}</button>
            </form>
            {trouble.unwrap_or_default()}
            {progress}
            {groups}
            {dialog.unwrap_or_default()}
        </div>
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
            ("state bad", "failed".into(), stopped.view(context, stop))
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
