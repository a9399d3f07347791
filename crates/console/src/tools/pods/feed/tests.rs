use std::convert::Infallible;

use serde_json::{Value, json};

use super::*;
use crate::tools::Tool;
use crate::tools::testing::{Harness, offline, refused};

impl Tool for Feed {
    type Input = Infallible;

    fn update(&mut self, message: ToolMessage<Infallible>) -> Vec<ToolEffect> {
        self.take(message)
    }
}

/// A table of running pods, at version `version`.
pub fn table(names: &[&str], version: &str) -> Value {
    let row = |name| {
        let metadata = json!({"namespace": "ns", "name": name, "labels": {"app": name}});
        let pod = json!({"metadata": metadata, "spec": {"containers": [{"name": "app"}]}});
        json!({"cells": [name, "1/1", "Running", "2 (5m ago)"], "object": pod})
    };
    let columns = ["Name", "Ready", "Status", "Restarts"].map(|name| json!({"name": name}));
    let rows: Vec<_> = names.iter().map(row).collect();
    json!({"metadata": {"resourceVersion": version}, "columnDefinitions": columns, "rows": rows})
}

fn event(kind: &str, mut object: Value) -> Vec<u8> {
    object["columnDefinitions"] = Value::Null;
    format!("{}\n", json!({"type": kind, "object": object})).into()
}

fn names(feed: &Harness<Feed>) -> String {
    let entries = feed.tool.roster.0.iter();
    entries.map(|entry| &*entry.pod.name).collect()
}

fn list(feed: &mut Harness<Feed>, names: &[&str], may_watch: bool) {
    assert!(feed.request(STEP).path.contains("?limit="));
    feed.answer(STEP, table(names, "1"));
    feed.allow(STEP, may_watch);
}

fn live() -> Harness<Feed> {
    let mut feed = Harness::open(Feed::new("c", "ns"));
    list(&mut feed, &["a", "b"], true);
    feed
}

#[test]
fn the_first_list_is_shown_by_pages_and_a_later_one_when_whole() {
    let mut feed = Harness::open(Feed::new("c", "ns"));
    for (first, meanwhile, whole) in [("a", "a", "az"), ("b", "az", "bz")] {
        let mut page = table(&[first], "1");
        page["metadata"]["continue"] = "x/y".into();
        feed.answer(STEP, page);
        assert_eq!(names(&feed), meanwhile);
        assert!(feed.request(STEP).path.ends_with("continue=x%2Fy"));
        list(&mut feed, &["z"], false);
        assert_eq!(names(&feed), whole);
        assert_eq!(feed.elapse(STEP), POLL_MS);
    }
}

#[test]
fn a_slow_list_is_repeated_less_often() {
    let mut feed = Harness::open(Feed::new("c", "ns"));
    let (body, took_ms) = (Ok(table(&[], "1").to_string()), 5000);
    feed.reply(STEP, Reply { body, took_ms });
    feed.allow(STEP, false);
    assert_eq!(feed.elapse(STEP), 45_000);
}

#[test]
fn a_watch_is_read_however_it_is_cut_and_goes_on_from_its_bookmark() {
    let empty = json!({"cells": [], "object": {"spec": {"containers": null}}});
    let bookmark = json!({"metadata": {"resourceVersion": "9"}, "rows": [empty]});
    let events = [
        event("ADDED", table(&["é"], "2")),
        event("DELETED", table(&["a"], "3")),
        event("BOOKMARK", bookmark),
    ];
    for size in [1, 7, 10_000] {
        let mut feed = live();
        for piece in events.concat().chunks(size) {
            feed.send(ToolMessage::Received(STEP, piece.into()));
        }
        assert_eq!(names(&feed), "ab");
        feed.send(ToolMessage::Flush);
        assert_eq!(names(&feed), "bé");
        assert_eq!(feed.tool.roster.0[1].pod.restarts, "2");
        feed.answer(STEP, Value::Null);
        assert_eq!(feed.elapse(STEP), PAUSE_MS);
        assert!(feed.request(STEP).path.ends_with("resourceVersion=9"));
    }
}

#[test]
fn a_hidden_page_holds_no_watch_and_does_not_poll() {
    let mut feed = live();
    feed.send(ToolMessage::Shown(false));
    assert_eq!((feed.work(STEP), feed.work(WATCH_DEADLINE)), (None, None));
    feed.send(ToolMessage::Shown(true));
    assert!(feed.request(STEP).path.contains("watch=true"));

    feed.elapse(WATCH_DEADLINE);
    assert!(matches!(feed.tool.freshness, Freshness::Polled(_)));
    feed.send(ToolMessage::Shown(false));
    feed.elapse(STEP);
    assert_eq!(feed.work(STEP), None);
    feed.send(ToolMessage::Shown(true));
    list(&mut feed, &[], true);
    assert_eq!(feed.tool.freshness, Freshness::Live);
}

#[test]
fn an_expired_version_is_listed_again_at_once_but_not_without_pause() {
    let mut feed = live();
    let pause_after_expiry = |feed: &mut Harness<Feed>| {
        let expired = event("ERROR", json!({"metadata": {}, "code": 410}));
        feed.send(ToolMessage::Received(STEP, expired));
        let pause = feed.elapse(STEP);
        list(feed, &["a"], true);
        pause
    };
    assert_eq!(pause_after_expiry(&mut feed), 0);
    assert_eq!(pause_after_expiry(&mut feed), POLL_MS);
    feed.elapse(RELIST_PAUSE);
    assert_eq!(pause_after_expiry(&mut feed), 0);
}

#[test]
fn a_refusal_is_final_unless_the_server_has_just_come_back() {
    let mut feed = Harness::open(Feed::new("c", "ns"));
    for failure in [offline(), refused(403)] {
        feed.fail(STEP, failure);
        feed.diagnose(STEP);
        feed.elapse(STEP);
    }
    feed.fail(STEP, refused(403));
    feed.diagnose(STEP);
    assert!(feed.jobs.is_empty());
    feed.send(ToolMessage::Renewed);
    list(&mut feed, &["a"], true);
    assert_eq!(feed.tool.freshness, Freshness::Live);
}

#[test]
fn where_all_namespaces_are_refused_the_known_ones_are_listed_and_none_is_refused_twice() {
    let mut feed = Feed::new("c", "");
    feed.known = ["closed", "ns", "shut"].map(String::from).into();
    let mut feed = Harness::open(feed);
    let asks = |feed: &Harness<Feed>, place| {
        let path = &feed.request(STEP).path;
        assert!(path.starts_with(&format!("/api/v1/{place}?")), "{path}");
    };
    for place in ["pods", "namespaces/closed/pods"] {
        asks(&feed, place);
        feed.fail(STEP, refused(403));
    }
    feed.answer(STEP, table(&["a"], "1"));
    feed.fail(STEP, refused(403));
    assert_eq!(feed.tool.freshness, Freshness::Piecemeal(vec!["ns".into()]));

    feed.elapse(STEP);
    asks(&feed, "namespaces/ns/pods");
    feed.answer(STEP, table(&["b"], "2"));
    assert_eq!((names(&feed), feed.elapse(STEP)), ("b".into(), POLL_MS));
    feed.send(ToolMessage::Renewed);
    asks(&feed, "pods");
}
