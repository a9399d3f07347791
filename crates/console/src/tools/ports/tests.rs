use serde_json::{Value, json};

use super::*;
use crate::tools::testing::{Harness, offline, refused, target};

fn last_call(page: &Harness<Ports>) -> (Job, Action) {
    let job = Job(FIRST_CALL + page.tool.calls - 1);
    let body = page.request(job).body.as_ref().unwrap();
    (job, serde_json::from_str::<Call>(body).unwrap().action)
}

fn previews(count: usize) -> Value {
    let preview =
        json!({"id": "a", "origin": "", "namespace": "ns", "pod": "web", "port": 80, "keys": []});
    json!({"previews": vec![preview; count], "keySeconds": 1800})
}

fn open() -> Harness<Ports> {
    let mut page = Harness::open(Ports::new(target(), "secret".into()));
    page.answer(last_call(&page).0, previews(0));
    page
}

#[test]
fn only_tcp_ports_are_offered_and_a_denial_is_named() {
    let mut page = open();
    page.allow(REVIEW, false);
    let ports = json!([{"containerPort": 80}, {"containerPort": 53, "protocol": "UDP"}]);
    let pod = json!({"spec": {"containers": [{"name": "app", "ports": ports}]}});
    page.answer(READ_POD, pod);
    assert!(matches!(&page.tool.declared, Declared::Ports(it) if it.len() == 1));
    assert!(page.tool.denial.unwrap().contains(RESOURCE));
}

#[test]
fn a_port_is_opened_once_and_a_late_list_does_not_hide_it() {
    let mut page = open();
    for typed in ["0", "65536", "http"] {
        page.input(Input::Open(typed.into()));
        assert!(page.tool.problem.take().is_some() && !page.tool.is_opening());
    }
    page.elapse(REFRESH);
    let late = last_call(&page).0;
    page.input(Input::Open(" :80".into()));
    page.input(Input::Open("81".into()));
    page.elapse(REFRESH);
    let (job, action) = last_call(&page);
    assert!(matches!(action, Action::Open(Port { port: 80, .. })));
    let mut reply = previews(1);
    reply["visit"] = "https://a".into();
    page.answer(job, reply);
    page.answer(late, previews(0));
    assert!(
        page.effects
            .contains(&ToolEffect::Visit("https://a".into()))
    );
    assert_eq!(page.tool.listed.unwrap().previews.len(), 1);
}

#[test]
fn a_list_that_works_clears_only_a_lists_problem() {
    let after_a_good_list = |fail: fn(&mut Harness<Ports>) -> Failure| {
        let mut page = open();
        let failure = fail(&mut page);
        let job = last_call(&page).0;
        page.fail(job, failure);
        page.diagnose(job);
        page.elapse(REFRESH);
        page.answer(last_call(&page).0, previews(0));
        page.tool.problem.is_some()
    };
    assert!(!after_a_good_list(|page| {
        page.elapse(REFRESH);
        offline()
    }));
    assert!(after_a_good_list(|page| {
        page.input(Input::Open("80".into()));
        refused(403)
    }));
}

#[test]
fn a_key_has_the_life_chosen_last_within_the_gateways_limit() {
    let mut page = open();
    assert_eq!(Vec::from_iter(page.tool.key_lives()), [900, 1800]);
    assert_eq!(page.tool.key_life(), 1800);
    page.input(Input::KeyLife(900));
    page.input(Input::NewKey("a".into()));
    let made = last_call(&page).1;
    assert!(matches!(made, Action::AddKey { seconds: 900, .. }));
}

#[test]
fn a_hidden_page_stops_asking() {
    let mut page = open();
    page.send(ToolMessage::Shown(false));
    assert_eq!(page.work(REFRESH), None);
}

#[test]
fn a_port_that_is_not_http_is_left_to_kubectl() {
    let mut page = open();
    page.allow(REVIEW, true);
    let ports = [
        (5432, ""),
        (7000, "grpc-api"),
        (9092, "http-metrics"),
        (7001, ""),
    ];
    let ports = ports.map(|(port, name)| json!({"containerPort": port, "name": name}));
    let pod = json!({"spec": {"containers": [{"name": "app", "ports": ports}]}});
    page.answer(READ_POD, pod);
    assert_eq!(page.tool.for_kubectl(), [5432, 7000]);
    page.input(Input::Open("7001".into()));
    page.fail(last_call(&page).0, Failure::gateway(Refusal::NotHttp, ""));
    assert_eq!(page.tool.for_kubectl(), [5432, 7000, 7001]);
    page.tool.target.pod = "a; b".into();
    let commands = page
        .tool
        .kubectl("https://gateway/clusters/c", Some("a/b'"), 22);
    assert!(
        commands.contains("/clusters/c/reason/a%20b%27' -n "),
        "{commands}"
    );
    assert!(
        commands.ends_with(" port-forward 'pod/a; b' :22"),
        "{commands}"
    );
}
