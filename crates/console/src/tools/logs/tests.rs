use std::ops::Range;
use std::rc::Rc;

use porthole_protocol::operation::Line;

use super::viewport::REACH;
use super::*;
use crate::tools::testing::{Harness, offline, refused, target};

fn print(page: &mut Harness<Logs>, numbers: Range<u64>) {
    let line = |order| Line {
        order,
        text: format!("Line {order}."),
        ..Line::default()
    };
    let resume = numbers.end.to_string();
    page.report(STREAM, Event::Lines(numbers.map(line).collect(), resume));
}

fn showing(numbers: Range<u64>) -> Harness<Logs> {
    let mut page = Harness::open(Logs::new(target()));
    print(&mut page, numbers);
    page.send(ToolMessage::Flush);
    page
}

fn drawn(page: &Harness<Logs>) -> Vec<u64> {
    let window = page.tool.viewport.window.iter();
    window.map(|row| row.line.order).collect()
}

fn asked(page: &Harness<Logs>) -> &LogOptions {
    match page.operation(STREAM).1 {
        Operation::Logs(options) => options,
        other => panic!("{other:?}"),
    }
}

fn scroll(above: i32, below: i32, resized: bool) -> Input {
    Input::Scrolled(Scroll {
        above,
        below,
        resized,
        ..Scroll::default()
    })
}

#[test]
fn the_drawn_lines_change_only_at_a_flush_that_has_new_ones() {
    let mut page = showing(0..2);
    let window = page.tool.viewport.window.clone();
    page.input(Input::Wrap(false));
    print(&mut page, 2..1000);
    assert!(Rc::ptr_eq(&window, &page.tool.viewport.window));
    page.send(ToolMessage::Flush);
    assert_eq!(drawn(&page), Vec::from_iter(1000 - REACH as u64..1000));
}

#[test]
fn a_lost_connection_is_resumed_but_one_that_never_opened_is_a_failure() {
    let mut page = showing(0..5);
    for _ in 0..2 {
        page.report(STREAM, Event::End(Err(offline().into())));
        assert_eq!(page.tool.phase, Phase::Reconnecting);
        page.elapse(STREAM);
        assert_eq!(asked(&page).resume, "5");
    }
    page.input(Input::Tail(None));
    assert_eq!((asked(&page).tail, &*asked(&page).resume), (None, ""));
    page.report(STREAM, Event::End(Err(offline().into())));
    assert_eq!(page.tool.phase, Phase::Stopped(offline().into()));
}

#[test]
fn no_control_loses_a_line_or_doubles_one() {
    let mut page = showing(0..6);
    page.input(Input::Readable(false));
    assert_eq!(page.tool.phase, Phase::Open);
    page.input(Input::Tail(Some(2)));
    print(&mut page, 4..7);
    page.send(ToolMessage::Flush);
    assert_eq!(drawn(&page), [4, 5, 6]);
    page.input(Input::Follow(false));
    assert_eq!(drawn(&page), [4, 5, 6]);
    page.input(Input::Since(Some(1), 5000));
    page.input(Input::Previous(true));
    assert!(drawn(&page).is_empty());

    page.input(Input::Previous(false));
    page.input(Input::Since(None, 5000));
    page.input(Input::Tail(None));
    page.report(STREAM, Event::End(Err(refused(404).into())));
    page.send(ToolMessage::Flush);
    assert_eq!(drawn(&page), Vec::from_iter(0..7));
}

#[test]
fn a_search_finds_either_case_and_the_text_as_it_was_written() {
    let mut page = showing(0..0);
    let line = Line {
        text: "Échec n=1".into(),
        raw: Some((r#"{"msg":"Échec","n":1}"#.into(), Vec::new())),
        ..Line::default()
    };
    page.report(STREAM, Event::Lines(vec![line], String::new()));
    for (query, start) in [("échec", "Échec"), (r#""N":1"#, "{")] {
        page.input(Input::Search(query.into()));
        let Viewport { buffer, window, .. } = &page.tool.viewport;
        assert_eq!(buffer.hits, 1);
        assert!(
            window[0]
                .drawn(true, &buffer.sieve.search)
                .0
                .starts_with(start)
        );
    }
}

#[test]
fn a_search_goes_round_and_outlasts_a_selection() {
    let mut page = showing(0..30);
    page.input(Input::Search("7.".into()));
    let find = |input| {
        page.input(input);
        page.tool.viewport.current.as_ref().unwrap().line.order
    };
    let steps = [Input::EarlierMatch, Input::LaterMatch, Input::LaterMatch];
    assert_eq!(steps.map(find), [27, 7, 17]);
    page.input(Input::OnlyMatches(true));
    page.input(Input::Since(Some(60), 100_000));
    print(&mut page, 10..30);
    page.send(ToolMessage::Flush);
    assert_eq!(drawn(&page), [17, 27]);
}

#[test]
fn only_the_reader_leaves_the_end_and_then_slides_the_window() {
    let mut page = showing(0..1000);
    page.input(scroll(1000, 500, true));
    assert!(!page.tool.viewport.held);
    page.input(scroll(1000, 500, false));
    print(&mut page, 1000..1010);
    page.send(ToolMessage::Flush);
    assert_eq!(drawn(&page).last(), Some(&999));

    for _ in 0..2 {
        page.input(scroll(100, 1400, false));
        assert_eq!(page.tool.viewport.anchor, Some((850, -100)));
    }
    page.input(Input::Placed);
    assert_eq!((drawn(&page)[0], page.tool.viewport.anchor), (700, None));
    page.input(Input::Newest);
    assert_eq!(drawn(&page).last(), Some(&1009));
}

#[test]
fn a_refusal_at_a_limit_is_tried_again_before_it_is_shown() {
    let mut page = Harness::open(Logs::new(target()));
    for is_last in [false, false, true] {
        let full = Failure::gateway(Refusal::Limit, "full");
        page.report(STREAM, Event::End(Err(full.into())));
        assert_eq!(matches!(page.tool.phase, Phase::Stopped(_)), is_last);
        if !is_last {
            page.elapse(STREAM);
        }
    }
}

/// A log with these lines, a second apart from the second 100 on.
fn reading(texts: &[&str]) -> Harness<Logs> {
    let mut page = showing(0..0);
    let line = |(order, text): (u64, &&str)| Line {
        order,
        time: (100 + order) * 1000,
        text: (*text).into(),
        ..Line::default()
    };
    page.report(
        STREAM,
        Event::Lines((0..).zip(texts).map(line).collect(), String::new()),
    );
    page.send(ToolMessage::Flush);
    page
}

#[test]
fn exclusion_levels_and_expressions_narrow_the_lines_together() {
    let mut page = reading(&[
        "GET /healthz 200",
        "GET /Écran 503",
        "ERROR lost",
        "  at db.rs",
        "DEBUG x",
    ]);
    page.input(Input::Exclude("HEALTH".into()));
    assert_eq!(drawn(&page), [1, 2, 3, 4]);
    page.input(Input::Level(Level::Error));
    assert_eq!((drawn(&page), page.tool.shown), (vec![2, 3], 2));
    page.input(Input::Level(Level::Info));
    page.input(Input::OnlyMatches(true));
    page.input(Input::Search(r"ÉCRAN\s\S0\d$|^error".into()));
    assert!(drawn(&page).is_empty());
    page.input(Input::Regex(true));
    assert_eq!(drawn(&page), [1, 2]);

    for unreadable in ["(", "((a{99}){99}){99}"] {
        page.input(Input::Search(unreadable.into()));
        assert!(page.tool.viewport.buffer.sieve.search.problem().is_some());
        assert_eq!(drawn(&page), [1, 2, 3]);
    }
}

#[test]
fn a_bar_leads_to_its_first_error_or_becomes_the_range() {
    let mut texts = ["fine"; 200];
    texts[13] = "ERROR lost";
    let mut page = reading(&texts);
    let strip = page.tool.strip.clone();
    assert_eq!((strip.start, strip.step, strip.bars.len()), (100, 5, 40));
    assert_eq!((strip.bars[2].lines, strip.bars[2].errors), (5, 1));
    for (bar, order) in [(2, 13), (3, 15)] {
        page.input(Input::GoToBar(bar));
        assert_eq!(
            page.tool.viewport.current.as_ref().unwrap().line.order,
            order
        );
    }
    page.input(Input::NarrowToBar(2));
    let asked = asked(&page);
    assert_eq!(
        (asked.from, asked.until, asked.tail),
        (Some(110), Some(114), None)
    );
    assert!(!asked.follows());
    assert_eq!(drawn(&page), [10, 11, 12, 13, 14]);
    page.input(Input::Since(None, 0));
    assert_eq!(page.tool.shown, 200);
}

#[test]
fn a_link_carries_every_choice_and_names_what_it_cannot_read() {
    let link = "?container=%2A&search=a%7Cb&only=yes&exclude=c&regex=yes&level=warning&last=5&since=60\
        &from=1970-01-01T00%3A01%3A00Z&until=1970-01-02T00%3A00%3A00Z&follow=no&previous=yes&times=yes&wrap=no&readable=no";
    let (mut page, query) = (showing(0..0), Query::split(link).1.unwrap());
    page.input(Input::Linked(query.clone(), 0));
    assert_eq!(page.tool.choices.query(), query);
    assert_eq!(page.operation(STREAM).0.container.as_deref(), Some("*"));
    assert_eq!((asked(&page).from, asked(&page).since), (Some(60), None));
    assert_eq!(page.effects, []);

    page.input(Input::Linked(
        Query::of(&[("from", "noon"), ("last", "-1")]),
        0,
    ));
    assert_eq!(page.tool.unread, ["last", "from"]);
    assert_eq!(page.tool.choices, Choices::default());
    assert_eq!(page.operation(STREAM).0.container, target().container);
}

#[test]
fn since_lifts_the_default_number_of_lines_but_not_one_that_was_chosen() {
    let mut page = showing(0..0);
    page.input(Input::Since(Some(600), 0));
    assert_eq!((asked(&page).since, asked(&page).tail), (Some(600), None));
    assert_eq!(page.tool.choices.query().as_str(), "since=600");
    page.input(Input::Since(None, 0));
    assert_eq!(page.tool.choices, Choices::default());

    for (link, tail) in [
        ("since=60", None),
        ("last=all", None),
        ("last=1000&since=60", Some(1000)),
    ] {
        page.input(Input::Linked(link.to_owned().into(), 0));
        assert_eq!(page.tool.choices.query().as_str(), link);
        page.input(Input::Since(Some(600), 0));
        assert_eq!(asked(&page).tail, tail);
    }
}

#[test]
fn a_filter_that_finds_nothing_says_when_earlier_lines_were_not_read() {
    let mut page = reading(&["one", "two", "three"]);
    page.input(Input::Search("zero".into()));
    assert_eq!(page.tool.fruitless_tail(), None);
    page.input(Input::Tail(Some(2)));
    assert_eq!(page.tool.fruitless_tail(), Some(2));
    for found in ["two", ""] {
        page.input(Input::Search(found.into()));
        assert_eq!(page.tool.fruitless_tail(), None);
    }
    page.input(Input::Level(Level::Error));
    assert_eq!(page.tool.fruitless_tail(), Some(2));
    page.input(Input::Tail(None));
    assert_eq!(page.tool.fruitless_tail(), None);
}

#[test]
fn what_the_names_of_merged_logs_share_ends_at_a_hyphen() {
    let mut logs = Logs::new(Target {
        pod: "app=pay".into(),
        ..target()
    });
    for (pod, shared) in [
        ("pay-eu-b2/a-b", "pay-eu-"),
        ("", "pay-eu-"),
        ("pay-es-b2/a-b", "pay-"),
        ("db", ""),
    ] {
        logs.pods.push(pod.into());
        assert_eq!(logs.shared_start(), shared);
    }
}
