use std::ops::Range;
use std::rc::Rc;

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
fn lines_outlast_selections_that_bring_none() {
    let mut page = showing(0..3);
    page.input(Input::Readable(false));
    page.report(STREAM, Event::End(Err(refused(404).into())));
    page.input(Input::Follow(false));
    assert!(drawn(&page).is_empty());
    page.input(Input::Recall);
    page.send(ToolMessage::Renewed);
    assert_eq!((drawn(&page), page.work(STREAM)), (vec![0, 1, 2], None));

    page.input(Input::Follow(true));
    assert!(page.tool.can_recall());
    print(&mut page, 7..8);
    assert!(!page.tool.can_recall());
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
    page.input(Input::Since(Some(60)));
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
