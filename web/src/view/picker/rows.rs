//! The pod table. Only the rows in view are drawn; all have one height, and
//! padding stands in for the others.

use std::rc::Rc;

use gloo_events::EventListener;
use gloo_timers::callback::Interval;
use porthole_console::tools::pods::Health;
use porthole_console::tools::pods::picker::{Among, Input, Picker};
use porthole_console::tools::pods::roster::{Entry, Line};
use porthole_protocol::target::Target;
use web_sys::{Element, HtmlInputElement};
use yew::prelude::*;

use crate::route::Route;
use crate::view::parts::{icon_button, text};
use crate::view::tool::ToolStore;
use crate::{host, words};

const INFO: &str = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18m0 8v5m0-8.2v.2";
/// The least height of a row in pixels, which sets how many fill the window.
const ROW_PIXELS: usize = 40;
/// Rows drawn beyond each edge, for the Tab key and for fast scrolling.
const SPARE: usize = 12;
/// How often the ages are drawn again.
const AGES_MS: u32 = 10_000;

#[derive(Properties)]
pub struct RowsProps {
    pub picker: Rc<ToolStore<Picker>>,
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
pub fn Rows(RowsProps { picker }: &RowsProps) -> Html {
    let (body, above) = (use_node_ref(), use_state_eq(|| 0_u32));
    let (measured, set_above, redraw) = (body.clone(), above.setter(), use_force_update());
    use_effect_with((), move |()| {
        let aged = redraw.clone();
        let clock = Interval::new(AGES_MS, move || aged.force_update());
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
        move || drop((listeners, clock))
    });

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
                let class = if entry.pod.workload.is_some() {
                    "owned"
                } else {
                    ""
                };
                (entry.pod.name.clone(), class, pod_cells(picker, entry))
            }
            Line::Workload(place) => {
                let (kind, name) = roster.0[place].pod.workload.clone().unwrap_or_default();
                (
                    format!("{kind}/{name}"),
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
    html! {
        <table class="pods" aria-rowcount={(lines.len() + 1).to_string()}>
            <thead>
                <tr aria-rowindex="1">
                    {tick(picker, "all that match", all, Among::All)}
                    {for ["Name", "Status", "Ready", "Restarts", "Age", "Containers"].map(|name| text("th", "", name))}
                    <td />
                </tr>
            </thead>
            <tbody ref={body} ~style={padding}>{for (start..end).map(row)}</tbody>
        </table>
    }
}

/// A real link, so that it can be copied; a plain click opens a new terminal.
pub fn shell_link(
    picker: &ToolStore<Picker>,
    choice: (Target, bool),
    class: &'static str,
    label: String,
) -> Html {
    let href = Route::Shell(choice.0.clone()).href();
    let open = picker.click(Input::Open(choice.0, choice.1));
    let onclick = move |event: MouseEvent| {
        if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
            event.prevent_default();
            open.emit(event);
        }
    };
    html! { <a {class} {href} {onclick}>{label}</a> }
}

/// How long ago a time in RFC 3339 was.
pub fn age(time: &str) -> String {
    words::span(host::now() - (js_sys::Date::parse(time) / 1000.0) as i64)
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
    let cluster = &picker.state().feed.place.cluster;
    let link = |container: Option<&str>, class, label| {
        let choice = (pod.target(cluster, container), pod.windows);
        shell_link(picker, choice, class, label)
    };
    let containers = pod.containers.iter().map(|container| {
        let name = &container.name;
        match container.role {
            _ if pod.containers.len() == 1 => text("span", "wide hint", name.clone()),
            Some(role) => link(Some(name), "chip", format!("{name} ({role})")),
            None => link(Some(name), "chip", name.clone()),
        }
    });
    let health = match pod.health() {
        Health::Ready => "state good",
        Health::NotReady => "state wait",
        Health::Failing => "state bad",
        Health::Completed => "state done",
    };
    let show = picker.click(Input::Detail(Some(pod.name.clone())));
    html! {
        <>
            {tick(picker, &pod.name, *chosen, Among::Pod(pod.name.clone()))}
            <th scope="row">{link(None, "pod", pod.name.clone())}</th>
            <td class="status"><span class={health}>{&pod.status}</span></td>
            {for [pod.ready.clone(), pod.restarts.clone(), age(&pod.created)].map(|cell| text("td", "wide", cell))}
            <td class="containers">{for containers}</td>
            <td class="more">{icon_button(INFO, format!("Details of {}", pod.name), show)}</td>
        </>
    }
}

fn workload_cells(picker: &ToolStore<Picker>, place: usize, kind: String, name: String) -> Html {
    let state = picker.state();
    let roster = &state.feed.roster;
    let entries = &roster.0[roster.siblings(place)];
    let ready = entries.iter().filter(|entry| entry.pod.is_ready).count();
    // A denied link still leads to its tool, which has the Role that would allow it.
    let link = |tool, arguments, label: &'static str, resource| {
        let href = state.tool_route(tool, arguments).href();
        let denial = state.denial(resource);
        let class = classes!("chip", denial.is_some().then_some("denied"));
        html! { <a {class} {href} title={denial}>{label}</a> }
    };
    let among = Among::Workload((kind.clone(), name.clone()));
    let workload = format!("{}/{name}", kind.to_ascii_lowercase());
    html! {
        <>
            {tick(picker, &format!("{kind} {name}"), all_ticked(&state, entries), among)}
            <th scope="row" colspan="5">
                {text("span", "", name.clone())}
                {text("span", "hint", format!("{kind} · {ready} of {} ready", entries.len()))}
            </th>
            <td class="containers" colspan="2">
                {link("ready", vec![kind.to_ascii_lowercase(), name], "Shell", "pods/exec")}
                {link("logs", vec![workload], "Logs", "pods/log")}
            </td>
        </>
    }
}
