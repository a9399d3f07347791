//! The Run tool: one command in many pods.

use std::cell::RefCell;
use std::rc::Rc;

use porthole_protocol::operation::{Event, Operation, Ran, Stop};
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::later::{View, later};
use super::operation::{Why, preset, use_redraw};
use super::parts::{Dialog, bind, button, submit, text, use_focus, waiting};
use super::tools::{Tool, ToolProps};
use crate::operations::Task;
use crate::words;

pub const TOOL: Tool = Tool {
    name: "run",
    title: "Run",
    glyph: None,
    view: |props| later(View::Run(props)),
};

const LIMITS: [(&str, u32); 4] = [("10 s", 10), ("1 min", 60), ("10 min", 600), ("1 h", 3600)];

#[derive(Default)]
struct Run {
    command: String,
    /// Equal results with their pods, the largest group first.
    groups: Vec<(Ran, Vec<String>)>,
    task: Option<Task>,
    stop: Option<Stop>,
}

impl Run {
    fn hear(&mut self, event: Event) {
        match event {
            Event::Ran(pod, ran) => {
                let known = self.groups.iter().position(|(it, _)| it.key == ran.key);
                let (ran, mut pods) = known.map_or((*ran, Vec::new()), |at| self.groups.remove(at));
                pods.insert(pods.partition_point(|it| *it < pod), pod);
                let at = self
                    .groups
                    .partition_point(|(_, it)| it.len() >= pods.len());
                self.groups.insert(at, (ran, pods));
            }
            Event::End(end) => (self.task, self.stop) = (None, end.err()),
            _ => {}
        }
    }
}

#[component]
pub fn RunOnMany(
    ToolProps {
        account,
        page,
        shown,
    }: &ToolProps,
) -> Html {
    let (redraw, field) = (use_redraw(), use_focus());
    let (command, limit, confirming) =
        (use_state(String::new), use_state(|| 1), use_state(|| false));
    let run: Rc<RefCell<Run>> = use_mut_ref(Run::default);
    let mut pods: Vec<String> = Vec::new();
    for pod in &page.arguments {
        if !pods.contains(pod) {
            pods.push(pod.clone());
        }
    }
    // The page's second argument is a pod, not a container.
    let target = Target {
        container: None,
        ..page.target()
    };
    let denied = use_state(|| None);
    let (user, place, set_denied) = (account.clone(), target.clone(), denied.setter());
    use_effect_with(account.api().token, move |_| {
        let check = Task::start(&user, place, Operation::MayRun, move |event| {
            if let Event::End(end) = event {
                let denial =
                    |it: &Stop| matches!(it, Stop::Failed(it) if it.cluster_status() == Some(403));
                set_denied.set(end.err().filter(denial));
            }
        });
        move || drop(check)
    });
    if pods.is_empty() {
        return html! { <div class="page">{text("h1", "", "Choose pods in the list first")}</div> };
    }

    let (shared, user, place, drawn) =
        (run.clone(), account.clone(), target.clone(), redraw.clone());
    let (line, chosen, seconds) = ((*command).clone(), pods.clone(), LIMITS[*limit].1);
    let (ask, close, started) = (
        confirming.setter(),
        confirming.setter(),
        confirming.setter(),
    );
    let start = Callback::from(move |_| {
        let (weak, drawn) = (Rc::downgrade(&shared), drawn.clone());
        let report = move |event| {
            if let Some(run) = weak.upgrade() {
                run.borrow_mut().hear(event);
                drawn.emit(());
            }
        };
        let (pods, command) = (chosen.clone(), line.clone());
        let task = Task::start(
            &user,
            place.clone(),
            Operation::Run {
                pods,
                command,
                seconds,
            },
            report,
        );
        shared.replace(Run {
            command: line.clone(),
            task: Some(task),
            ..Run::default()
        });
        started.set(false);
    });
    let stopped = run.clone();
    let stop = Callback::from(move |_| {
        stopped.borrow_mut().task = None;
        redraw.emit(());
    });

    let run = run.borrow();
    let count = words::count(pods.len(), "pod");
    // A modal dialog in a hidden tab would freeze the page.
    let dialog = (*confirming && *shown).then(|| {
        let cancel = Callback::from(move |()| close.set(false));
        html! {
            <Dialog title={format!("Run in {count}?")} onclose={cancel.clone()}>
                {text("pre", "output", (*command).clone())}
                {text("p", "", format!("In {}, on {}:", page.namespace, account.cluster.title()))}
                {names(&pods)}
                <div class="actions">{button("", "Cancel", cancel.reform(|_| ()))}{button("primary", "Run it", start)}</div>
            </Dialog>
        }
    });
    let mut left = pods.clone();
    left.retain(|pod| !run.groups.iter().any(|(_, done)| done.contains(pod)));
    let progress = if run.task.is_some() {
        let words = format!("{} of {count} done", pods.len() - left.len());
        html! { <div class="actions running">{waiting(words)}{button("", "Stop", stop)}</div> }
    } else if run.command.is_empty() {
        names(&pods)
    } else if left.is_empty() {
        text("p", "hint", format!("Finished in {count}: {}", run.command))
    } else {
        html! {
            <section class="card stack" role="alert">
                {text("h2", "state bad", format!("No result from {}", words::count(left.len(), "pod")))}
                {text("p", "", "There the command did not start, or was cut off and may have done part of its work.")}
                {names(&left)}
            </section>
        }
    };
    let trouble = run
        .stop
        .clone()
        .or((*denied).clone().filter(|_| run.command.is_empty()));
    let trouble = trouble.map(|stop| html! { <Why {stop} target={target.clone()} /> });
    let groups: Html = run
        .groups
        .iter()
        .map(|(ran, pods)| group(&target, ran, pods))
        .collect();
    html! {
        <div class="page stack run">
            <div>
                {text("h1", "", format!("Run in {count}"))}
                {text("p", "lead", format!("The command runs under sh in each pod’s default container, in {}.{}", page.namespace, if account.cluster.recorded { " It is recorded, with its output." } else { "" }))}
            </div>
            <form class="actions" onsubmit={submit(move || ask.set(true))}>
                <input ref={field} class="mono grow" aria-label="Command" placeholder="cat /etc/resolv.conf" required=true
                    spellcheck="false" autocomplete="off" autocapitalize="off" oninput={bind(&command)} />
                {preset("Stop after", &LIMITS, &limit)}
                <button class="primary" disabled={run.task.is_some()}>{"Run…"}</button>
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

fn group(target: &Target, ran: &Ran, pods: &[String]) -> Html {
    let (health, end, why) = match &ran.end {
        Ok(0) => ("state good", "exit code 0".into(), Html::default()),
        Ok(code) => ("state bad", format!("exit code {code}"), Html::default()),
        Err(stop) => {
            let named = |pod: &&String| matches!(stop, Stop::Failed(it) if it.message().contains(&format!("\"{pod}\"")));
            let pod = pods.iter().find(named).unwrap_or(&pods[0]).clone();
            let target = Target {
                pod,
                ..target.clone()
            };
            (
                "state bad",
                "failed".into(),
                html! { <Why stop={stop.clone()} {target} /> },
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
