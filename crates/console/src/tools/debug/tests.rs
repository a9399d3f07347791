use porthole_protocol::api::debug::DebugContainer;
use serde_json::{Value, json};

use super::*;
use crate::tools::testing::{Harness, refused, target};

/// A plan in which a debug container was added, and has come this far.
fn plan(state: Progress) -> Value {
    let mut plan = Plan::default();
    plan.node.namespace = "nodes".into();
    plan.debug.added = Some("debugger".into());
    plan.debug.containers.push(DebugContainer {
        name: "debugger".into(),
        image: String::new(),
        state,
        detail: String::new(),
    });
    json!(plan)
}

fn adding() -> Harness<Ways> {
    let mut page = Harness::open(Ways::new(target()));
    page.answer(POLL, plan(Progress::Running));
    NEEDS.iter().for_each(|_| page.allow(POLL, true));
    assert_eq!(page.effects, [], "nothing opens unasked");
    page.input(Input::Add(Wish::default()));
    page
}

#[test]
fn each_way_is_denied_for_its_first_missing_right() {
    let mut page = Harness::open(Ways::new(target()));
    page.answer(POLL, plan(Progress::Ended));
    for allowed in [false, true, true, false, true, false] {
        assert!(page.tool.plan.is_none());
        page.allow(POLL, allowed);
    }
    assert_eq!(
        [Way::DebugContainer, Way::Attach, Way::NodeShell, Way::Copy]
            .map(|way| page.tool.denial(way)),
        [
            Some("you lack patch on pods/ephemeralcontainers in ns"),
            None,
            Some("you lack get on pods in nodes"),
            Some("you lack delete on pods in ns")
        ]
    );
    assert_eq!(page.tool.role(Way::Attach, "ann"), None);
    let role = page.tool.role(Way::NodeShell, "ann").unwrap().yaml(false);
    for part in [
        "namespace: nodes",
        "\"delete\"",
        "\"pods/exec\"",
        "name: ann",
    ] {
        assert!(role.contains(part), "{role}");
    }
    assert_eq!(page.elapse(POLL), REFRESH_MS);
    page.send(ToolMessage::Shown(false));
    assert!(page.jobs.is_empty());
}

#[test]
fn an_added_container_is_opened_once_and_only_if_it_comes_to_run() {
    for (end, opened) in [(Progress::Running, 1), (Progress::Stuck, 0)] {
        let mut page = adding();
        let again = ToolMessage::Input(Input::Add(Wish::default()));
        assert_eq!(page.tool.update(again), []);
        page.answer(ADD, plan(Progress::Starting));
        page.answer(POLL, plan(Progress::Starting));
        assert_eq!(page.elapse(POLL), STARTING_MS);
        page.answer(POLL, plan(end));
        assert_eq!(page.elapse(POLL), REFRESH_MS);
        page.answer(POLL, plan(Progress::Running));
        assert_eq!(page.effects.len(), opened);
    }
}

#[test]
fn a_refused_container_leaves_the_plan_on_show() {
    let mut page = adding();
    page.fail(ADD, refused(403));
    page.diagnose(ADD);
    assert!(page.tool.refusal.is_some() && !page.tool.adding);
    assert!(matches!(page.tool.plan, Some(Ok(_))));
}
