//! The pod table. Only the rows in view are drawn; all have one height, and
//! padding stands in for the others.

use std::rc::Rc;

use gloo_events::EventListener;
use porthole_protocol::target::Target;
use web_sys::{Element, HtmlInputElement};
use yew::prelude::*;

use super::tool_link;
use crate::host;
use crate::pods::Pod;
use crate::pods::feed::Feed;
use crate::pods::roster::{Entry, Filter, Line, Roster};
use crate::route::Route;
use crate::view::parts::{icon_button, text};
use crate::words;

const INFO: &str = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18m0 8v5m0-8.2v.2";
/// The least height of a row in pixels, which sets how many fill the window.
const ROW_PIXELS: usize = 40;
/// Rows drawn beyond each edge, for the Tab key and for fast scrolling.
const SPARE: usize = 12;

/// What the table shows. Each is new, so the table is drawn whenever its parent is.
pub struct List {
    pub feed: Rc<Feed>,
    pub cluster: String,
    pub filter: Filter,
    pub open: Callback<(Target, bool)>,
    /// Takes the name of the pod to show in detail.
    pub detail: UseStateSetter<String>,
    /// Why the user has no use for a workload's links.
    pub no_shell: Option<String>,
    pub no_logs: Option<String>,
}

#[derive(Properties)]
pub struct RowsProps {
    pub list: Rc<List>,
}

impl PartialEq for RowsProps {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.list, &other.list)
    }
}

/// How many rows have scrolled out of the top of the window.
fn rows_above(body: &Element) -> Option<u32> {
    let row = body.first_element_child()?.get_bounding_client_rect();
    Some((-body.get_bounding_client_rect().top() / row.height()) as u32)
}

#[component]
pub fn Rows(RowsProps { list }: &RowsProps) -> Html {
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

    let roster = list.feed.roster.borrow();
    let lines = roster.lines(&list.filter);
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
                (entry.pod.name.clone(), class, list.pod(entry))
            }
            Line::Workload(place) => {
                let (kind, name) = roster.0[place].pod.workload.clone().unwrap_or_default();
                (
                    format!("{kind}/{name}"),
                    "workload",
                    list.workload(&roster, place, kind, name),
                )
            }
        };
        html! { <tr {key} {class} aria-rowindex={(index + 2).to_string()}>{cells}</tr> }
    };
    let all = list.members(&roster.0).all(|entry| entry.chosen);
    // Set as a property, since a strict policy forbids the attribute.
    let padding = format!("--above:{start};--below:{}", lines.len() - end);
    html! {
        <table class="pods" aria-rowcount={(lines.len() + 1).to_string()}>
            <thead>
                <tr aria-rowindex="1">
                    {list.tick("all that match", all, Rc::new(|_| true))}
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
    open: &Callback<(Target, bool)>,
    choice: (Target, bool),
    class: &'static str,
    label: String,
) -> Html {
    let (open, href) = (open.clone(), Route::Shell(choice.0.clone()).href());
    let onclick = move |event: MouseEvent| {
        if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
            event.prevent_default();
            open.emit(choice.clone());
        }
    };
    html! { <a {class} {href} {onclick}>{label}</a> }
}

/// How long ago a time in RFC 3339 was.
pub fn age(time: &str) -> String {
    words::span(host::now() - (js_sys::Date::parse(time) / 1000.0) as i64)
}

impl List {
    fn members<'a>(&'a self, entries: &'a [Entry]) -> impl Iterator<Item = &'a Entry> {
        entries
            .iter()
            .filter(|entry| self.filter.passes(&entry.pod))
    }

    /// A checkbox that chooses the pods that `which` picks among those that match.
    fn tick(self: &Rc<Self>, what: &str, checked: bool, which: Rc<dyn Fn(&Pod) -> bool>) -> Html {
        let list = self.clone();
        let onchange = move |event: Event| {
            let on = event.target_unchecked_into::<HtmlInputElement>().checked();
            list.feed
                .choose(&|pod| which(pod) && list.filter.passes(pod), on);
        };
        html! { <td class="tick"><label><input type="checkbox" aria-label={format!("Choose {what}")} {checked} {onchange} /></label></td> }
    }

    fn pod(self: &Rc<Self>, Entry { pod, chosen }: &Entry) -> Html {
        let link = |container: Option<&str>, class, label| {
            let choice = (pod.target(&self.cluster, container), pod.windows);
            shell_link(&self.open, choice, class, label)
        };
        let containers = pod.containers.iter().map(|container| {
            let name = &container.name;
            match container.role {
                _ if pod.containers.len() == 1 => text("span", "wide hint", name.clone()),
                Some(role) => link(Some(name), "chip", format!("{name} ({role})")),
                None => link(Some(name), "chip", name.clone()),
            }
        });
        let (name, detailed, detail) = (pod.name.clone(), pod.name.clone(), self.detail.clone());
        let show = Callback::from(move |_| detail.set(detailed.clone()));
        html! {
            <>
                {self.tick(&pod.name, *chosen, Rc::new(move |pod| pod.name == name))}
                <th scope="row">{link(None, "pod", pod.name.clone())}</th>
                <td class="status"><span class={classes!("state", pod.health())}>{&pod.status}</span></td>
                {for [pod.ready.clone(), pod.restarts.clone(), age(&pod.created)].map(|cell| text("td", "wide", cell))}
                <td class="containers">{for containers}</td>
                <td class="more">{icon_button(INFO, format!("Details of {}", pod.name), show)}</td>
            </>
        }
    }

    fn workload(
        self: &Rc<Self>,
        roster: &Roster,
        place: usize,
        kind: String,
        name: String,
    ) -> Html {
        let (pod, places) = (&roster.0[place].pod, roster.siblings(place));
        let entries = &roster.0[places.clone()];
        let ready = entries.iter().filter(|entry| entry.pod.is_ready).count();
        let chosen = self.members(entries).all(|entry| entry.chosen);
        // A denied link still leads to its tool, which has the Role that would allow it.
        let link = |tool, arguments, label: &'static str, denial: &Option<String>| {
            let href = tool_link(&self.cluster, tool, &pod.namespace, arguments).href();
            let class = classes!("chip", denial.is_some().then_some("denied"));
            html! { <a {class} {href} title={denial.clone()}>{label}</a> }
        };
        let (workload, selector) = (pod.workload.clone(), roster.selector(places));
        html! {
            <>
                {self.tick(&format!("{kind} {name}"), chosen, Rc::new(move |pod| pod.workload == workload))}
                <th scope="row" colspan="5">
                    {text("span", "", name.clone())}
                    {text("span", "hint", format!("{kind} · {ready} of {} ready", entries.len()))}
                </th>
                <td class="containers" colspan="2">
                    {link("ready", vec![kind.to_ascii_lowercase(), name], "Shell", &self.no_shell)}
                    if !selector.is_empty() {
                        {link("logs", vec![selector], "Logs", &self.no_logs)}
                    }
                </td>
            </>
        }
    }
}
