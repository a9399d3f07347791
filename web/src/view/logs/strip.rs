//! A log's lines and errors over time.

use std::rc::Rc;

use porthole_console::time;
use porthole_console::tools::logs::strip::Strip;
use porthole_console::tools::logs::{Input, Logs};
use yew::prelude::*;

use crate::view::parts::text;
use crate::view::tool::ToolStore;
use crate::words;

#[derive(Properties, PartialEq)]
pub struct StripProps {
    pub logs: Rc<ToolStore<Logs>>,
    pub strip: Rc<Strip>,
}

/// One stop for the Tab key. The arrows go from bar to bar, and with Shift from error to error.
#[component]
pub fn StripView(StripProps { logs, strip }: &StripProps) -> Html {
    // The second that was last gone to, since a bar's place can change.
    let visited = use_state(|| None::<u64>);
    let Some(last) = strip.bars.len().checked_sub(1) else {
        return Html::default();
    };
    let chosen = visited
        .and_then(|at| at.checked_sub(strip.start))
        .map(|it| (it / strip.step) as usize)
        .filter(|it| *it <= last);
    let (store, drawn, set_visited) = (logs.clone(), strip.clone(), visited.setter());
    let choose = Callback::from(move |(place, narrows): (usize, bool)| {
        set_visited.set((!narrows).then(|| drawn.seconds(place).0));
        store.send(if narrows {
            Input::NarrowToBar(place)
        } else {
            Input::GoToBar(place)
        });
    });
    let describe = |place: usize| {
        let (bar, at) = (
            strip.bars[place],
            time::text(strip.seconds(place).0).replace('T', " "),
        );
        let (lines, errors) = (
            words::count(bar.lines as usize, "line"),
            words::count(bar.errors as usize, "error"),
        );
        format!("{at} UTC: {lines}, {errors}")
    };
    let most = strip
        .bars
        .iter()
        .map(|it| it.lines)
        .max()
        .unwrap_or_default()
        .max(1);
    let bar = |place: usize| {
        let percent = |count: u32| {
            if count == 0 {
                0
            } else {
                (100 * count / most).max(12)
            }
        };
        let (lines, errors) = (
            percent(strip.bars[place].lines),
            percent(strip.bars[place].errors),
        );
        let title = format!(
            "{}. A click goes there, and with Shift shows only that time.",
            describe(place)
        );
        let onclick = choose.reform(move |event: MouseEvent| (place, event.shift_key()));
        html! { <span class={classes!((chosen == Some(place)).then_some("chosen"))} {title} ~style={format!("--lines:{lines}%;--errors:{errors}%")} {onclick} /> }
    };
    let bars: Html = (0..=last).map(bar).collect();
    let drawn = strip.clone();
    let onkeydown = move |event: KeyboardEvent| {
        let count = |place: usize| {
            if event.shift_key() {
                drawn.bars[place].errors
            } else {
                drawn.bars[place].lines
            }
        };
        let mut stops = (0..=last).filter(|place| count(*place) > 0);
        let next = match &*event.key() {
            "ArrowLeft" => stops.rfind(|it| chosen.is_none_or(|chosen| *it < chosen)),
            "ArrowRight" => stops.find(|it| Some(*it) > chosen),
            "Home" => stops.next(),
            "End" => stops.next_back(),
            "Enter" => chosen,
            _ => return,
        };
        event.prevent_default();
        next.inspect(|place| choose.emit((*place, event.key() == "Enter")));
    };
    let (first, end) = (time::text(strip.start), time::text(strip.seconds(last).1));
    let is_one_day = first[..10] == end[..10];
    let label = |at: &str| {
        text(
            "span",
            "hint",
            if is_one_day {
                at[11..].to_owned()
            } else {
                at[5..16].replace('T', " ")
            },
        )
    };
    let now = chosen.unwrap_or(last);
    html! {
        <div class="over-time">
            {label(&first)}
            <div role="slider" tabindex="0" aria-label="Lines and errors" aria-valuemin="0" aria-valuemax={last.to_string()}
                aria-valuenow={now.to_string()} aria-valuetext={describe(now)} {onkeydown}>{bars}</div>
            {label(&end)}
        </div>
    }
}
