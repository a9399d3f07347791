//! The choices of what a log shows.

use std::rc::Rc;

use porthole_console::time;
use porthole_console::tools::logs::{Input, Level, Logs, Pattern};
use porthole_protocol::operation::ALL_CONTAINERS;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use crate::host;
use crate::view::operation::{choice, preset};
use crate::view::parts::{changed_value, checkbox, glyph, icon_button, text};
use crate::view::tool::ToolStore;

const LEVELS: [(&str, Level); 4] = [
    ("All", Level::Debug),
    ("No debug", Level::Info),
    ("Warnings and errors", Level::Warning),
    ("Errors", Level::Error),
];
const TAILS: [(&str, Option<u32>); 4] = [
    ("100 lines", Some(100)),
    ("1,000 lines", Some(1000)),
    ("10,000 lines", Some(10_000)),
    ("All lines", None),
];
const SPANS: [(&str, Option<u32>); 5] = [
    ("Any time", None),
    ("1 min ago", Some(60)),
    ("10 min ago", Some(600)),
    ("1 h ago", Some(3600)),
    ("24 h ago", Some(86_400)),
];

#[derive(Properties)]
pub struct ControlsProps {
    pub logs: Rc<ToolStore<Logs>>,
    pub search_box: NodeRef,
}

impl PartialEq for ControlsProps {
    /// They are drawn whenever the log's page is.
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

#[component]
pub fn Controls(ControlsProps { logs, search_box }: &ControlsProps) -> Html {
    let unfolded = use_state(|| false);
    let state = logs.state();
    let (choices, buffer) = (&state.choices, &state.viewport.buffer);
    let (sieve, wanted) = (&buffer.sieve, &choices.wanted);
    let toggle = |label, on, input: fn(bool) -> Input| {
        let set = logs.on(input);
        checkbox(label, on, move |on| set.emit(on))
    };
    let typing =
        |input: fn(String) -> Input| logs.on(move |event: InputEvent| input(changed_value(&event)));
    let find = logs.on(|later| match later {
        true => Input::LaterMatch,
        false => Input::EarlierMatch,
    });
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            find.emit(event.shift_key());
        }
    };
    let matches = sieve
        .search
        .is_set()
        .then(|| format!("{} found", buffer.hits));
    let invalid = |pattern: &Pattern| pattern.problem().is_some().to_string();
    let is_unfolded = *unfolded;
    html! {
        <div class={classes!("controls", is_unfolded.then_some("unfolded"))}>
            <div>
                <span class="finder">
                    <input ref={search_box} type="search" aria-label="Search the log" placeholder="Search" aria-keyshortcuts="/" spellcheck="false" autocapitalize="off"
                        value={wanted.search.clone()} aria-invalid={invalid(&sieve.search)} oninput={typing(Input::Search)} {onkeydown} />
                    {text("span", "hint", matches.unwrap_or_default())}
                    {icon_button(glyph::UP, "Earlier match", logs.click(Input::EarlierMatch))}
                    {icon_button(glyph::DOWN, "Later match", logs.click(Input::LaterMatch))}
                    <button type="button" class="small unfold" aria-expanded={is_unfolded.to_string()} onclick={move |_| unfolded.set(!is_unfolded)}>{"Options"}</button>
                </span>
                {toggle("Only matches", wanted.only_matches, Input::OnlyMatches)}
                <label class="choice exclude">
                    {text("span", "", "Exclude")}
                    <input type="search" aria-label="Exclude lines" spellcheck="false" autocapitalize="off"
                        value={wanted.exclude.clone()} aria-invalid={invalid(&sieve.exclude)} oninput={typing(Input::Exclude)} />
                </label>
                {toggle("Regex", wanted.regex, Input::Regex)}
                {preset("Level", &LEVELS, wanted.level, logs.on(Input::Level))}
            </div>
            <div>
                {containers(logs)}
                {times(logs)}
                {toggle("Follow", choices.follow, Input::Follow)}
                {toggle("Previous", choices.previous, Input::Previous)}
                {toggle("Times", choices.timed, Input::Times)}
                {toggle("Wrap", choices.wrap, Input::Wrap)}
                {toggle("Readable JSON", choices.readable, Input::Readable)}
            </div>
            <p class="hint" aria-live="polite">{mistakes(&state)}</p>
        </div>
    }
}

/// What was asked for and cannot be done.
fn mistakes(state: &Logs) -> String {
    let (sieve, choices) = (&state.viewport.buffer.sieve, &state.choices);
    let patterns = [("Search", &sieve.search), ("Exclude", &sieve.exclude)].into_iter();
    let mut all = Vec::from_iter(patterns.filter_map(|(name, it)| {
        Some(format!(
            "{name} is not used, as it is no regular expression: {}.",
            it.problem()?
        ))
    }));
    all.extend(
        (state.unread.iter())
            .map(|name| format!("The link's “{name}” cannot be read, and is not used.")),
    );
    if choices
        .from
        .zip(choices.until)
        .is_some_and(|(from, until)| until < from)
    {
        all.push("The range ends before it starts.".into());
    }
    all.join(" ")
}

fn containers(logs: &ToolStore<Logs>) -> Html {
    let state = logs.state();
    if state.containers.len() < 2 && state.container != ALL_CONTAINERS {
        return Html::default();
    }
    let with = |last: &str| [&state.containers[..], &[last.into()]].concat();
    let names = with(ALL_CONTAINERS);
    let chosen = names
        .iter()
        .position(|it| *it == state.container)
        .unwrap_or_default();
    let set = logs.on(move |place: usize| Input::Container(names[place].clone()));
    choice("Container", with("All containers"), chosen, set)
}

/// `presets` and, where a link has asked for something else, that too.
fn offered(
    presets: &[(&str, Option<u32>)],
    chosen: Option<u32>,
    unit: &str,
) -> (Vec<String>, Vec<Option<u32>>) {
    let other = chosen.filter(|_| presets.iter().all(|it| it.1 != chosen));
    let all = presets.iter().map(|it| (it.0.to_owned(), it.1));
    all.chain(other.map(|it| (format!("{it} {unit}"), chosen)))
        .unzip()
}

/// Last and Since, or the two ends of a range.
fn times(logs: &ToolStore<Logs>) -> Html {
    let state = logs.state();
    let choices = &state.choices;
    let (from, until, first) = (choices.from, choices.until, state.strip.start);
    let place = |values: &[Option<u32>], chosen| {
        values
            .iter()
            .position(|it| *it == chosen)
            .unwrap_or_default()
    };
    let (mut names, spans) = offered(&SPANS, choices.since, "s ago");
    names.push("A time range".into());
    let chosen = if choices.has_range() {
        spans.len()
    } else {
        place(&spans, choices.since)
    };
    let since = choice(
        "Since",
        names,
        chosen,
        logs.on(move |place: usize| match spans.get(place) {
            Some(span) => Input::Since(*span, host::now_ms()),
            None => Input::From(Some(if first > 0 {
                first
            } else {
                host::now_ms() / 1000
            })),
        }),
    );
    let rest = if choices.has_range() {
        html! { <>
            <TimeField label="From" at={from} set={logs.on(Input::From)} />
            <TimeField label="Until" at={until} set={logs.on(Input::Until)} />
            {text("span", "hint", "UTC")}
        </> }
    } else {
        let (names, tails) = offered(&TAILS, choices.tail, "lines");
        let chosen = place(&tails, choices.tail);
        choice(
            "Last",
            names,
            chosen,
            logs.on(move |place: usize| Input::Tail(tails[place])),
        )
    };
    html! { <>{since}{rest}</> }
}

#[derive(Properties, PartialEq)]
struct TimeProps {
    label: &'static str,
    at: Option<u64>,
    set: Callback<Option<u64>>,
}

/// The browser reports every half-typed time, so one is taken only by Enter or on leaving the field.
#[component]
fn TimeField(TimeProps { label, at, set }: &TimeProps) -> Html {
    let field = use_node_ref();
    // Not at every draw, which new lines would bring in the middle of typing.
    use_effect_with((field.clone(), *at), |(field, at)| {
        let text = at.map(time::text).unwrap_or_default();
        field
            .cast::<HtmlInputElement>()
            .inspect(|it| it.set_value(&text));
    });
    let take = set.reform(|event: Event| time::typed(&changed_value(&event)));
    let onblur = take.reform(|event: FocusEvent| event.into());
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            take.emit(event.into());
        }
    };
    html! {
        <label class="choice">
            {text("span", "", *label)}
            <input ref={field} type="datetime-local" step="1" {onblur} {onkeydown} />
        </label>
    }
}
