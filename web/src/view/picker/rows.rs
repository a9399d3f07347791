//! The pod table. Only the rows in view are drawn; all have one height, and
//! padding stands in for the others.

use std::rc::Rc;

use gloo_events::EventListener;
use porthole_console::tools::pods::Health;
use porthole_console::tools::pods::order::{Column, Sort};
use porthole_console::tools::pods::picker::{Among, Input, Picker};
use porthole_console::tools::pods::roster::{Entry, Line};
use porthole_protocol::target::Target;
use web_sys::{Element, HtmlInputElement};
use yew::prelude::*;

use super::arrows;
use crate::route::{POD_TOOL, Route};
use crate::view::parts::{pod_name, text};
use crate::view::tool::ToolStore;
use crate::{host, words};

/// The least height of a row in pixels, which sets how many fill the window.
const ROW_PIXELS: usize = 36;
/// Rows drawn beyond each edge, for the Tab key and for fast scrolling.
const SPARE: usize = 12;

#[derive(Properties)]
pub struct RowsProps {
    pub picker: Rc<ToolStore<Picker>>,
    /// Where the keyboard goes from the first row up.
    pub leave: NodeRef,
}

impl PartialEq for RowsProps {
    /// The list is drawn for a change of its state, nearly all of which the table shows.
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

/// How many rows have scrolled out of the top of the window.
fn rows_above(body: &Element) -> Option<u32> {
    let row = body.first_element_child()?.get_bounding_client_rect();
    Some((-body.get_bounding_client_rect().top() / row.height()) as u32)
}

#[component]
pub fn Rows(RowsProps { picker, leave }: &RowsProps) -> Html {
    let (body, above) = (use_node_ref(), use_state_eq(|| 0_u32));
    let (measured, set_above, redraw) = (body.clone(), above.setter(), use_force_update());
    use_effect_with((), move |()| {
        let listeners = measured.cast::<Element>().and_then(|body| {
            let scroller = body.closest(".scroller").ok()??;
            let measure = Rc::new(move || set_above.set(rows_above(&body).unwrap_or(0)));
            let on_scroll = measure.clone();
            let on_resize = move |_: &Event| {
                measure();
                redraw.force_update();
            };
            Some([
                EventListener::new(&scroller, "scroll", move |_| on_scroll()),
                EventListener::new(&host::window(), "resize", on_resize),
            ])
        });
        move || drop(listeners)
    });

    let (measured, set_above, leave) = (body.clone(), above.setter(), leave.clone());
    let onkeydown = move |event: KeyboardEvent| {
        arrows::step(&event, &leave);
        // A held key can be quicker than the scroll's event.
        if let Some(rows) = measured.cast().and_then(|body| rows_above(&body)) {
            set_above.set(rows);
        }
    };

    let state = picker.state();
    let (roster, lines) = (&state.feed.roster, &state.lines);
    let height = host::window().inner_height().ok();
    let height = height
        .and_then(|height| height.as_f64())
        .unwrap_or_default();
    let room = height as usize / ROW_PIXELS + 2 * SPARE;
    let end = lines
        .len()
        .min((*above as usize).saturating_sub(SPARE) + room);
    let start = end.saturating_sub(room);
    let row = |index: usize| {
        let (key, class, cells) = match lines[index] {
            Line::Pod(place) => {
                let entry = &roster.0[place];
                let class = if entry.pod.workload.is_some() && state.sort.is_none() {
                    "owned"
                } else {
                    ""
                };
                (
                    format!("{}/{}", entry.pod.namespace, entry.pod.name),
                    class,
                    pod_cells(picker, entry),
                )
            }
            Line::Workload(place) => {
                let pod = &roster.0[place].pod;
                let (kind, name) = pod.workload.clone().unwrap_or_default();
                (
                    format!("{}/{kind}/{name}", pod.namespace),
                    "workload",
                    workload_cells(picker, place, kind, name),
                )
            }
        };
        html! { <tr {key} {class} aria-rowindex={(index + 2).to_string()}>{cells}</tr> }
    };
    let all = all_ticked(&state, &roster.0);
    // Set as a property, since a strict policy forbids the attribute.
    let padding = format!("--above:{start};--below:{}", lines.len() - end);
    let spans = state.feed.lists_all();
    let columns = (Column::ALL.into_iter()).filter(|it| spans || it.0 != Column::Namespace);
    html! {
        <table class={classes!("pods", spans.then_some("everywhere"))} aria-rowcount={(lines.len() + 1).to_string()}>
            <thead>
                <tr aria-rowindex="1">
                    {tick(picker, "all that match", all, Among::All)}
                    {for columns.map(|column| heading(picker, column, state.sort))}
                    {text("th", "containers", "Containers")}
                    <td />
                </tr>
            </thead>
            <tbody ref={body} ~style={padding} {onkeydown}>{for (start..end).map(row)}</tbody>
        </table>
    }
}

fn heading(
    picker: &ToolStore<Picker>,
    (column, name): (Column, &'static str),
    sort: Option<Sort>,
) -> Html {
    let sort = sort.filter(|it| it.column == column);
    let order = sort.map(|it| {
        if it.ascends() {
            "ascending"
        } else {
            "descending"
        }
    });
    html! {
        <th class={name.to_ascii_lowercase()} aria-sort={order}>
            <button type="button" onclick={picker.click(Input::SortBy(column))}>{name}</button>
        </th>
    }
}

/// A real link, so that it can be copied; a plain click opens a new terminal.
fn shell_link(
    picker: &ToolStore<Picker>,
    choice: (Target, bool),
    class: &'static str,
    label: String,
    content: Html,
) -> Html {
    let href = Route::Shell(choice.0.clone()).href();
    let open = picker.click(Input::Open(choice.0, choice.1));
    let onclick = move |event: MouseEvent| {
        if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
            event.prevent_default();
            open.emit(event);
        }
    };
    html! { <a {class} {href} aria-label={label} {onclick}>{content}</a> }
}

/// A link that needs `resource`. One that is denied still leads to its tool, which has the Role that would allow it.
fn tool_link(
    state: &Picker,
    route: Route,
    title: &'static str,
    subject: &str,
    resource: &str,
) -> Html {
    let denial = state.denial(resource);
    let class = classes!("act", denial.is_some().then_some("denied"));
    html! { <a {class} href={route.href()} aria-label={format!("{title} of {subject}")} title={denial}>{title}</a> }
}

/// Whether all of `entries` that match are ticked.
fn all_ticked(state: &Picker, entries: &[Entry]) -> bool {
    (entries.iter()).all(|entry| entry.chosen || !state.filter.passes(&entry.pod))
}

fn tick(picker: &ToolStore<Picker>, what: &str, checked: bool, among: Among) -> Html {
    let onchange = picker.on(move |event: Event| {
        let on = event.target_unchecked_into::<HtmlInputElement>().checked();
        Input::Tick(among.clone(), on)
    });
    html! { <td class="tick"><label><input type="checkbox" aria-label={format!("Choose {what}")} {checked} {onchange} /></label></td> }
}

fn pod_cells(picker: &ToolStore<Picker>, Entry { pod, chosen }: &Entry) -> Html {
    let state = picker.state();
    let (cluster, now) = (&state.feed.place.cluster, state.filter.now);
    let shell = |container: Option<&str>, class, label, content| {
        let choice = (pod.target(cluster, container), pod.windows);
        shell_link(picker, choice, class, label, content)
    };
    let containers = pod.containers.iter().map(|container| {
        let name = &container.name;
        let label = (container.role).map_or(name.clone(), |role| format!("{name} ({role})"));
        match pod.containers.len() {
            1 => text("span", "hint", label),
            _ => shell(Some(name), "chip", label.clone(), label.into()),
        }
    });
    let tool = |tool, title, resource, container: Option<&str>| {
        let arguments = [&*pod.name].into_iter().chain(container).map(Into::into);
        let route = state.tool_route(tool, &pod.namespace, arguments.collect());
        tool_link(&state, route, title, &pod.name, resource)
    };
    let health = match pod.health(now) {
        Health::Ready => "state good",
        Health::NotReady => "state wait",
        Health::Failing => "state bad",
        Health::Completed => "state done",
    };
    let has_restarted = pod.restarts != "0";
    let restarted = (pod.restarted.filter(|_| has_restarted))
        .map(|at| text("span", "", format!(", {} ago", words::span(now - at))));
    html! {
        <>
            {tick(picker, &pod.name, *chosen, Among::Pod(pod.namespace.clone(), pod.name.clone()))}
            <th scope="row" class="name">{shell(None, "pod", pod.name.clone(), pod_name("span", &pod.name))}</th>
            if state.feed.lists_all() {
                {text("td", "namespace", pod.namespace.clone())}
            }
            <td class="status" title={pod.status.clone()}><span class={health}>{text("span", "", pod.status.clone())}</span></td>
            {text("td", "ready", pod.ready.clone())}
            <td class={classes!("restarts", has_restarted.then_some("some"))}>{&pod.restarts}{restarted}</td>
            {text("td", "age", words::span(now - pod.created))}
            <td class="node" title={pod.node.clone()}>{&pod.node}</td>
            <td class="containers">{for containers}</td>
            <td class="more">
                {shell(None, "act shell", format!("Shell in {}", pod.name), "Shell".into())}
                {tool("logs", "Logs", "pods/log", pod.failing_container(now))}
                {tool("files", "Files", "pods/exec", None)}
                {tool(POD_TOOL, "Overview", "pods", None)}
            </td>
        </>
    }
}

fn workload_cells(picker: &ToolStore<Picker>, place: usize, kind: String, name: String) -> Html {
    let state = picker.state();
    let roster = &state.feed.roster;
    let (entries, namespace) = (
        &roster.0[roster.siblings(place)],
        &roster.0[place].pod.namespace,
    );
    let ready = entries.iter().filter(|entry| entry.pod.is_ready).count();
    let within = match state.feed.lists_all() {
        true => format!(" in {namespace}"),
        false => String::new(),
    };
    let (subject, short) = (format!("{kind} {name}{within}"), kind.to_ascii_lowercase());
    let failing = roster.failing_container(place, state.filter.now);
    let logs = [format!("{short}/{name}")]
        .into_iter()
        .chain(failing.map(Into::into));
    let link = |tool, arguments, title, resource| {
        let route = state.tool_route(tool, namespace, arguments);
        tool_link(&state, route, title, &subject, resource)
    };
    let among = Among::Workload(namespace.clone(), (kind.clone(), name.clone()));
    html! {
        <>
            {tick(picker, &subject, all_ticked(&state, entries), among)}
            <th scope="row" colspan={if state.feed.lists_all() { "8" } else { "7" }}>
                {pod_name("span", &name)}
                {text("span", "hint", format!("{kind}{within} · {ready} of {} ready", entries.len()))}
            </th>
            <td class="more">
                {link("ready", vec![short.clone(), name.clone()], "Shell", "pods/exec")}
                {link("replicas", vec![short.clone(), name.clone()], "Grid", "pods/exec")}
                {link("logs", logs.collect(), "Logs", "pods/log")}
            </td>
        </>
    }
}
