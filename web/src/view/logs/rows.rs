//! One line of a log: its time, pod, colours, matches and button.

use std::rc::Rc;

use porthole_console::tools::logs::{Input, Level, Logs, Pattern, Row, Sieve};
use porthole_protocol::operation::Line;
use yew::prelude::*;

use crate::view::operation::utc;
use crate::view::parts::{button, text};
use crate::view::tool::ToolStore;

const POD_COLOURS: [&str; 6] = ["c4", "c5", "c6", "c2", "c3", "c1"];
const COLOURS: [&str; 8] = ["", "c1", "c2", "c3", "c4", "c5", "c6", "c7"];
/// The most matches that are marked in one line.
const MAX_MARKS: usize = 50;

/// All that the drawn lines depend on.
#[derive(Properties, PartialEq)]
pub struct LinesProps {
    logs: Rc<ToolStore<Logs>>,
    window: Same<[Rc<Row>]>,
    sieve: Same<Sieve>,
    /// The id of the match that was last gone to.
    current: Option<u64>,
    timed: bool,
    readable: bool,
}

/// What is compared by its address, since the state never changes it in place.
struct Same<T: ?Sized>(Rc<T>);

impl<T: ?Sized> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

#[component]
pub fn Lines(props: &LinesProps) -> Html {
    let state = props.logs.state();
    let rows = props.window.0.iter();
    let shared = state.shared_start();
    rows.map(|it| props.row(it, &state, shared)).collect()
}

impl LinesProps {
    pub fn of(logs: &Rc<ToolStore<Logs>>) -> Self {
        let state = logs.state();
        Self {
            logs: logs.clone(),
            window: Same(state.viewport.window.clone()),
            sieve: Same(state.viewport.buffer.sieve.clone()),
            current: state.viewport.current.as_ref().map(|row| row.id),
            timed: state.choices.timed,
            readable: state.choices.readable,
        }
    }

    fn row(&self, row: &Row, state: &Logs, shared: &str) -> Html {
        let (line, workload, pods) = (&row.line, state.has_several(), &state.pods);
        let mut parts = Vec::new();
        if self.timed && line.time > 0 {
            parts.push(text("time", "", utc(line.time) + " "));
        }
        if workload && !line.pod.is_empty() {
            let known = pods.iter().position(|it| *it == line.pod);
            let number = known.unwrap_or_else(|| line.pod.bytes().map(usize::from).sum());
            let label = state.label(&line.pod);
            let (shared, own) = (label.strip_prefix(shared)).map_or(("", label), |it| (shared, it));
            parts.push(html! {
                <span class={POD_COLOURS[number % 6]}>{text("span", "shared", shared.to_owned())}{format!("{own} ")}</span>
            });
        }
        let search = &self.sieve.0.search;
        let (words, styles) = row.drawn(self.readable, search);
        pieces(words, styles, row.hit.get().then_some(search), &mut parts);
        let folded = line.folded && words == line.text;
        let offer = |label, input| button("small", label, self.logs.click(input));
        if line.kind == Line::RESTART {
            let label = if workload {
                "Open its logs"
            } else {
                "Show the previous log"
            };
            parts.push(offer(label, Input::BeforeRestart(line.pod.clone())));
        } else if line.text.contains("orbidden") {
            parts.push(offer("Explain", Input::Explain(Some(line.text.clone()))));
        }
        let current = self.current == Some(row.id);
        let class = classes!(
            "log-line",
            (line.kind != Line::OUTPUT).then_some("note"),
            (row.level == Level::Error).then_some("error"),
            current.then_some("current"),
            folded.then_some("folded")
        );
        html! { <div key={row.id} data-id={row.id.to_string()} {class}>{for parts}</div> }
    }
}

/// A line by itself, with its colours.
pub fn styled(line: &Line) -> Html {
    let mut parts = Vec::new();
    pieces(&line.text, &line.styles, None, &mut parts);
    html! { <div class="log-line">{for parts}</div> }
}

/// All the lines that are held and pass the filter, as they read on the page.
pub fn plain(state: &Logs) -> String {
    let (timed, workload) = (state.choices.timed, state.has_several());
    let mut text = String::new();
    for row in state.viewport.buffer.around(None, usize::MAX) {
        let line = &row.line;
        if timed && line.time > 0 {
            text.extend([&utc(line.time), " "]);
        }
        if workload && !line.pod.is_empty() {
            text.extend([state.label(&line.pod), " "]);
        }
        // A copy has no mark to say that a line was folded.
        let (words, _) = row.drawn(
            state.choices.readable && !line.folded,
            &state.viewport.buffer.sieve.search,
        );
        text.extend([words, "\n"]);
    }
    text
}

/// `words`, cut wherever its style changes or a match starts or ends.
fn pieces(words: &str, styles: &[(usize, u8)], search: Option<&Pattern>, parts: &mut Vec<Html>) {
    let found = search
        .map(|it| it.places(words, MAX_MARKS))
        .unwrap_or_default();
    let edges = found.into_iter().flat_map(|it| [it.start, it.end]);
    let (mut edges, mut styles) = (edges.peekable(), styles.iter().peekable());
    let (mut at, mut style, mut marked) = (0, 0, false);
    while at < words.len() {
        while let Some((_, next)) = styles.next_if(|it| it.0 <= at) {
            style = *next;
        }
        while edges.next_if(|edge| *edge <= at).is_some() {
            marked = !marked;
        }
        let end = styles.peek().map_or(words.len(), |it| it.0);
        let end = edges.peek().map_or(end, |edge| end.min(*edge));
        let tag = match (marked, style & Line::BOLD) {
            (true, _) => "mark",
            (_, 0) => "span",
            _ => "strong",
        };
        let words = words.get(at..end).unwrap_or_default().to_owned();
        parts.push(text(tag, COLOURS[usize::from(style & Line::COLOUR)], words));
        at = end;
    }
}
