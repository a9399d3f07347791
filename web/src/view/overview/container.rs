//! One container on its pod's page.

use porthole_console::tools::PageEffect;
use porthole_console::tools::overview::Overview;
use porthole_console::tools::overview::setup::Setup;
use porthole_console::tools::overview::usage::{RESOURCES, SAMPLES, cpu, memory};
use porthole_protocol::launch::Program;
use porthole_protocol::pod::State;
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::{age, facts};
use crate::jobs::ToolContext;
use crate::view::parts::{button, text};
use crate::view::tools;

/// The height of a graph, in its own units.
const HEIGHT: u32 = 100;

pub fn view(context: &ToolContext, overview: &Overview, name: &str) -> Option<Html> {
    let (pod, whole) = overview.pod.as_ref()?;
    let (status, setup) = (pod.status_of(name), Setup::of(whole, name));
    let target = Target {
        container: Some(name.into()),
        ..overview.target.clone()
    };
    let program = Program {
        windows: pod.is_windows(),
        ..Program::default()
    };
    let shell = PageEffect::OpenTerminal(target.clone(), program);
    let of_status = status.map(|it| {
        [
            state(&it.state),
            it.restart_count.to_string(),
            state(&it.last_state),
        ]
    });
    let [now, restarts, last] = of_status.unwrap_or_default();
    let states = [("State", now), ("Restarts", restarts), ("Last ended", last)];
    let samples = overview.usage.of(name);
    let graph = |place: usize| {
        let values = Vec::from_iter(samples.iter().map(|it| it[place]));
        let (title, words) = [("CPU", cpu as fn(f64) -> String), ("Memory", memory)][place];
        graph(title, &values, setup.limit(RESOURCES[place]), words)
    };
    Some(html! {
        <section class="card stack" aria-label={format!("Container {name}")}>
            <div class="actions">
                {text("h2", "", name.to_owned())}
                {text("span", "hint grow", overview.role(name).unwrap_or_default())}
                if status.is_some_and(|it| it.state.running.is_some()) && !overview.is_deleted {
                    {button("small primary", "Shell", context.page.reform(move |_| shell.clone()))}
                }
                <span>{tools::links(&target)}</span>
            </div>
            if !samples.is_empty() {
                <div class="columns">{graph(0)}{graph(1)}</div>
            }
            {facts(&[&states[..], &setup.facts()].concat())}
        </section>
    })
}

/// `values` over time. The top edge is the limit or, without one, twice the most.
fn graph(
    title: &str,
    values: &[f64],
    limit: Option<f64>,
    words: fn(f64) -> String,
) -> Option<Html> {
    let (latest, most) = (*values.last()?, values.iter().copied().fold(0.0, f64::max));
    let top = limit.map_or(2.0 * most, |limit| limit.max(most));
    let bar = |(back, value): (usize, &f64)| {
        let height = ((value / top * f64::from(HEIGHT)) as u32).max(2);
        format!("M{} {HEIGHT}v-{height}h1v{height}z", SAMPLES - 1 - back)
    };
    let bars: String = values.iter().rev().enumerate().map(bar).collect();
    let of = limit.map_or(", with no limit".into(), |it| format!(" of {}", words(it)));
    let is_tight = limit.is_some_and(|limit| latest > 0.9 * limit);
    Some(html! {
        <figure class={classes!("usage", is_tight.then_some("tight"))}>
            <figcaption>{format!("{title} {}{of}", words(latest))}</figcaption>
            <svg viewBox={format!("0 0 {SAMPLES} {HEIGHT}")} preserveAspectRatio="none" aria-hidden="true"><path d={bars} /></svg>
        </figure>
    })
}

/// A container's state in words, with the runtime's message on a line below.
fn state(state: &State) -> String {
    let (words, stage) = match (&state.running, &state.terminated, &state.waiting) {
        (Some(running), ..) => {
            return format!("Running for {}", age(running.started_at.as_deref()));
        }
        (_, Some(end), _) => {
            let (reason, code) = (end.reason.as_deref().unwrap_or("Ended"), end.exit_code);
            let ago = age(end.finished_at.as_deref());
            (format!("{reason}, exit code {code}, {ago} ago"), end)
        }
        (.., Some(waiting)) => (waiting.reason.clone().unwrap_or_default(), waiting),
        _ => return String::new(),
    };
    let message = stage.message.as_deref().unwrap_or_default();
    format!("{words}\n{message}").trim().into()
}
