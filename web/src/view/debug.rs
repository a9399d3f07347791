//! Other ways into a container: a debug container, a copy of its pod, an attach, and a
//! shell on its node. The gateway says what each would do; nothing happens without a click.

use porthole_console::tools::debug::{Input, Way, Ways};
use porthole_diagnosis::MissingRights;
use porthole_protocol::api::debug::{DebugContainer, Plan, Progress, Terms, Wish};
use yew::prelude::*;

use super::diagnosis::{DiagnosisView, RoleView};
use super::later::{View, later};
use super::parts::{button, submit, text, value, waiting};
use super::tool::{ToolKind, ToolProps, ToolStore, use_tool};

pub const TOOL: ToolKind = ToolKind {
    name: "debug",
    title: "Debug",
    view: |props| later(View::Debug(props)),
};

#[component]
pub fn DebugPage(props: &ToolProps) -> Html {
    let ways = use_tool(&props.context, props.shown, props.page.target(), |target| {
        Ways::new(target.clone())
    });
    let (image, user) = (use_node_ref(), use_node_ref());
    let (adder, fields) = (ways.clone(), (image.clone(), user.clone()));
    let add = submit(move || {
        let (image, user) = (value(&fields.0), value(&fields.1).parse().ok());
        adder.send(Input::Add(Wish { image, user }));
    });

    let copy_first = use_mut_ref(|| None);

    let state = ways.state();
    let body = match &state.plan {
        None => waiting("Reading the pod…"),
        Some(Err(diagnosis)) => html! {
            <div class="card">
                <DiagnosisView diagnosis={diagnosis.clone()}>
                    {button("primary", "Try again", ways.click(Input::Retry))}
                </DiagnosisView>
            </div>
        },
        Some(Ok(plan)) => {
            let images = plan.debug.images.iter().enumerate();
            let form = html! {
                <form class="stack" onsubmit={add}>
                    {text("p", "banner warn", "A debug container cannot be removed: it stays in the pod until the pod is deleted. One that fits and still runs is used again.")}
                    <div class="actions">
                        <label class="field grow">
                            {"Image"}
                            <select ref={image}>{for images.map(|(place, image)| html! { <option selected={place == 0}>{image}</option> })}</select>
                        </label>
                        <label class="field">
                            {"User id"}
                            <input ref={user} type="number" min="0" max="2147483647" placeholder="Automatic" />
                        </label>
                        <button class="primary" disabled={state.adding}>{"Add and open"}</button>
                    </div>
                </form>
            };
            let added = html! {
                <div class="stack" aria-live="polite">
                    {for plan.debug.containers.iter().map(|each| container(&ways, each))}
                    if let Some(diagnosis) = state.refusal.clone() {
                        <DiagnosisView {diagnosis} />
                    }
                </div>
            };
            let lead = format!(
                "Brings a shell and tools to {}, for an image that has none or keeps crashing.",
                plan.container
            );
            let denial = |way| Some((state.denial(way)?, state.role(way, &props.context.subject)));
            let mut first = [
                card(
                    "Debug container",
                    lead,
                    &plan.debug.terms,
                    denial(Way::DebugContainer),
                    form,
                    added,
                ),
                copy(&ways, plan, denial(Way::Copy)),
            ];
            // Settled once, or the buttons would trade places at each restart.
            if *copy_first.borrow_mut().get_or_insert(plan.is_down) {
                first.reverse();
            }
            html! {
                <>
                    {for first}
                    {attach(&ways, plan, denial(Way::Attach))}
                    {node_shell(&ways, plan, denial(Way::NodeShell))}
                </>
            }
        }
    };
    html! { <div class="page stack debug">{text("h1", "", format!("Debug {}", state.target.pod))}{body}</div> }
}

/// The right that the user lacks, if any, and the Role that would give it.
type Denial<'a> = Option<(&'a str, Option<MissingRights>)>;

/// A way in: what it is, and either `action` or why it is unavailable.
fn card(
    title: &'static str,
    lead: String,
    terms: &Terms,
    denial: Denial,
    action: Html,
    more: Html,
) -> Html {
    let notes = terms.notes.iter().map(|note| text("li", "", note.clone()));
    html! {
        <section class="card stack way" aria-label={title}>
            {text("h2", "", title)}
            {text("p", "", lead)}
            if let Some((reason, rights)) = terms.obstacle.as_deref().map(|it| (it, None)).or(denial) {
                {text("p", "state hint", format!("Unavailable: {reason}."))}
                <RoleView {title} {rights} />
            } else {
                <ul class="hint">{for notes}</ul>
                {action}
            }
            {more}
        </section>
    }
}

/// A debug container that has been added.
fn container(ways: &ToolStore<Ways>, each: &DebugContainer) -> Html {
    let class = match each.state {
        Progress::Running => "state good",
        Progress::Starting => "state wait",
        Progress::Stuck => "state bad",
        Progress::Ended => "state",
    };
    html! {
        <div class="actions added">
            <div class="grow">{text("strong", class, each.name.clone())}{text("p", "hint", format!("{} · {}", each.image, each.detail))}</div>
            if each.state == Progress::Running {
                {button("", "Open", ways.click(Input::Enter(each.name.clone())))}
            }
        </div>
    }
}

fn copy(ways: &ToolStore<Ways>, plan: &Plan, denial: Denial) -> Html {
    let lead = format!(
        "A shell in a new pod with the image, environment and volumes of {}, whose program is not started. The original is not touched.",
        plan.container
    );
    let action = button("primary", "Open a shell in a copy", ways.click(Input::Copy));
    card(
        "Copy of the pod",
        lead,
        &plan.copy,
        denial,
        action,
        Html::default(),
    )
}

fn attach(ways: &ToolStore<Ways>, plan: &Plan, denial: Denial) -> Html {
    let lead = format!(
        "Shows what the first process of {} prints from now on. Closing the terminal leaves it running.",
        plan.container
    );
    let action = button("", "Attach", ways.click(Input::Attach));
    let terms = &plan.attach.terms;
    card("Attach", lead, terms, denial, action, Html::default())
}

fn node_shell(ways: &ToolStore<Ways>, plan: &Plan, denial: Denial) -> Html {
    let lead = format!(
        "A root shell on {}, with power over every pod there.",
        plan.node.name.as_deref().unwrap_or("the pod’s node")
    );
    let action = button("", "Open a node shell", ways.click(Input::NodeShell));
    let terms = &plan.node.terms;
    card("Node shell", lead, terms, denial, action, Html::default())
}
