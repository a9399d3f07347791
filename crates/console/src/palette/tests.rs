use serde_json::json;

use super::*;
use crate::keys::Command;
use crate::tools::testing::{Harness, refused};

fn labels(palette: &mut Harness<Palette>, typed: &str) -> Vec<String> {
    let scope = Scope {
        namespace: "here".into(),
        ..Scope::default()
    };
    palette.input(Input::Typed(typed.into()));
    let entries = palette.tool.entries(&scope);
    entries.into_iter().map(|entry| entry.label).collect()
}

fn open(everywhere: Everywhere, now: i64) -> Harness<Palette> {
    Harness::open(Palette::new(true, "here", &[], everywhere, now))
}

fn table(places: &[&str]) -> serde_json::Value {
    let row = |place: &&str| {
        let (namespace, name) = place.split_once('/').unwrap();
        json!({"cells": [], "object": {"metadata": {"namespace": namespace, "name": name}}})
    };
    json!({"rows": Vec::from_iter(places.iter().map(row))})
}

#[test]
fn the_very_name_comes_first_and_then_this_namespace() {
    let mut palette = open(Everywhere::default(), 0);
    palette.answer(HERE, table(&["here/db", "here/web-2", "here/web"]));
    labels(&mut palette, "w");
    palette.answer(ALL, table(&["a/web-1", "a/web", "here/web"]));
    assert_eq!(
        labels(&mut palette, "web"),
        ["here/web", "a/web", "here/web-2", "a/web-1"]
    );
}

#[test]
fn the_whole_cluster_is_listed_only_for_a_search_and_only_now_and_then() {
    let mut first = open(Everywhere::default(), 0);
    assert_eq!(first.jobs.len(), 1);
    labels(&mut first, "w");
    first.answer(ALL, table(&["a/web"]));
    for (now, lists) in [(KEPT.0 - 1, 1), (KEPT.0, 2)] {
        let mut next = open(first.tool.everywhere.clone(), now);
        assert_eq!(labels(&mut next, "web"), ["a/web"]);
        assert_eq!(next.jobs.len(), lists);
        labels(&mut next, "just-made");
        assert_eq!(next.jobs.len(), 2);
    }
}

#[test]
fn a_tools_name_before_a_pod_opens_that_tool_even_in_a_namespace_only_known() {
    let known = ["shop".to_owned()];
    let palette = Palette::new(true, "here", &known, Everywhere::default(), 0);
    let mut palette = Harness::open(palette);
    labels(&mut palette, "Logs we");
    palette.fail(ALL, refused(403));
    palette.answer(ALL, table(&["shop/web"]));
    let scope = Scope {
        cluster: "c".into(),
        ..Scope::default()
    };
    let entry = palette.tool.entries(&scope).remove(0);
    assert!(matches!(entry.deed, Deed::Send(Message::Go(it)) if it.href() == "#/c/!logs/shop/web"));
}

#[test]
fn the_pages_buttons_are_listed_and_those_of_rows_only_by_their_verb() {
    let mut palette = open(Everywhere::default(), 0);
    palette.answer(HERE, table(&["here/web"]));
    let button = |label: &str, is_in_row| Button {
        label: label.into(),
        is_on: None,
        is_in_row,
    };
    palette.input(Input::Buttons(vec![
        button("Upload…", false),
        button("Delete web.xml", true),
    ]));
    assert!(labels(&mut palette, "").contains(&"Upload…".into()));
    assert_eq!(labels(&mut palette, "web"), ["here/web"]);
    assert_eq!(labels(&mut palette, "delete web"), ["Delete web.xml"]);
}

#[test]
fn someone_who_may_list_nothing_can_still_name_a_pod() {
    let mut palette = open(Everywhere::default(), 0);
    assert!(palette.request(HERE).path.contains("/namespaces/here/"));
    palette.fail(HERE, refused(403));
    assert_eq!(labels(&mut palette, " Sett"), ["Settings", "here/sett"]);
    palette.fail(ALL, refused(403));
    assert_eq!(labels(&mut palette, "shop/db"), ["shop/db"]);
    assert!(palette.jobs.is_empty());
}

#[test]
fn enter_waits_for_the_lists_where_it_could_only_guess() {
    let (mut palette, scope) = (open(Everywhere::default(), 0), Scope::default());
    labels(&mut palette, "settings");
    assert!(palette.tool.is_listing() && !palette.tool.must_wait(&scope));
    assert_eq!(labels(&mut palette, "cache"), ["here/cache"]);
    assert!(palette.tool.must_wait(&scope));
    palette.input(Input::EarlyEnter(true));
    palette.answer(HERE, table(&["here/web"]));
    assert_eq!(palette.tool.due_enter(), None);
    palette.answer(ALL, table(&["staging/cache-0"]));
    assert_eq!(palette.tool.due_enter(), Some(true));
    assert_eq!(labels(&mut palette, "cache"), ["staging/cache-0"]);
    assert!(!palette.tool.holds_enter() && !palette.tool.is_listing());
}

/// What each line for `typed` says, and where it leads.
fn offers(typed: &str) -> Vec<String> {
    let row = |(name, owner): (&str, &str)| {
        let owners =
            json!([{"kind": "StatefulSet", "name": owner, "controller": !owner.is_empty()}]);
        let metadata = json!({"namespace": "here", "name": name, "ownerReferences": owners});
        let spec = json!({"containers": [{"name": "app"}, {"name": "proxy"}]});
        json!({"cells": ["Running"], "object": {"metadata": metadata, "spec": spec}})
    };
    let rows = [("web-0", "web"), ("web-1", "web"), ("runner", "")].map(row);
    let mut palette = open(Everywhere::default(), 0);
    palette.answer(
        HERE,
        json!({"columnDefinitions": [{"name": "Status"}], "rows": rows}),
    );
    palette.input(Input::Typed(typed.into()));
    let scope = Scope {
        cluster: "c".into(),
        commands: vec![(Command::Close, "", "Leave it running")],
        ..Scope::default()
    };
    let said = |entry: PaletteEntry| match entry.deed {
        Deed::Send(Message::Go(route)) => format!("{} {}", entry.detail, route.href()),
        Deed::Send(Message::Open(spec)) => format!("{} {}", entry.detail, spec.route().href()),
        _ => entry.label,
    };
    palette.tool.entries(&scope).into_iter().map(said).collect()
}

#[test]
fn the_words_choose_the_tool_and_the_container() {
    for (typed, first) in [
        ("-1 proxy", "container proxy · Running #/c/here/web-1/proxy"),
        (
            "files -1 prox",
            "Files · container proxy · Running #/c/!files/here/web-1/proxy",
        ),
        ("copy web", "Debug · Running #/c/!debug/here/web-0/app"),
        ("overview", "Overview · Running #/c/!pod/here/web-0"),
        ("runn /", "Running #/c/here/runner/app"),
    ] {
        assert_eq!(offers(typed)[0], first);
    }
    assert_eq!(
        offers("grid"),
        ["Grid of shells · StatefulSet #/c/!replicas/here/statefulset/web"]
    );
    assert_eq!(offers("grid web"), offers("grid"));
    assert_eq!(
        offers("run"),
        [
            "Running #/c/here/runner/app",
            "Run a command · 2 pods #/c/!run/here/web-0/web-1",
            "Run a command · 1 pod #/c/!run/here/runner",
        ]
    );
}
