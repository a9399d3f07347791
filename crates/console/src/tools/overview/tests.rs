use serde_json::json;

use super::setup::Setup;
use super::*;
use crate::tools::testing::{Harness, offline, refused, target};

const AT: &str = "1970-01-01T00:01:00Z";

fn showing(pod: Value) -> Harness<Overview> {
    let mut page = Harness::open(Overview::new(target()));
    page.answer(POD, pod);
    page
}

fn pod(status: Value) -> Value {
    let app =
        json!({"name": "app", "image": "shop:1", "resources": {"limits": {"memory": "512Mi"}}});
    let inits = json!([{"name": "prepare"}, {"name": "proxy", "restartPolicy": "Always"}]);
    json!({"metadata": {"uid": "u1"}, "spec": {"containers": [app], "initContainers": inits}, "status": status})
}

fn looping(name: &str, reason: &str, code: i64) -> Value {
    let end = json!({"reason": reason, "exitCode": code, "finishedAt": AT});
    let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    json!({"name": name, "restartCount": 3, "state": state, "lastState": {"terminated": end}})
}

#[test]
fn each_trouble_has_its_words() {
    let waiting = |reason| json!({"name": "app", "state": {"waiting": {"reason": reason, "message": "Said."}}});
    let unscheduled = json!({"type": "PodScheduled", "status": "False", "message": "Said."});
    let retrying = "has had 3 restarts, and is waiting for its next try.";
    for (status, wanted) in [
        (
            json!({"containerStatuses": [looping("app", "OOMKilled", 137)]}),
            format!(
                "Killed for memory 2 min ago: its limit is 512 MiB | The container app {retrying}"
            ),
        ),
        (
            json!({"containerStatuses": [waiting("PodInitializing")], "initContainerStatuses": [looping("prepare", "Error", 127)]}),
            format!(
                "Exited 2 min ago with code 127, as when a command is not found | The init container prepare {retrying}"
            ),
        ),
        (
            json!({"initContainerStatuses": [looping("proxy", "Completed", 0)]}),
            format!(
                "Exited 2 min ago with code 0, but is meant to keep running | The sidecar proxy {retrying}"
            ),
        ),
        (
            json!({"containerStatuses": [waiting("ImagePullBackOff")]}),
            "The image shop:1 cannot be pulled | Said.".into(),
        ),
        (
            json!({"conditions": [unscheduled]}),
            "No node has taken it | Said.".into(),
        ),
        (
            json!({"phase": "Failed", "reason": "Evicted", "message": "Said."}),
            "The cluster ended it: Evicted | Said.".into(),
        ),
        (
            json!({"phase": "Running"}),
            "It runs, but is not ready | ".into(),
        ),
    ] {
        let cause = showing(pod(status)).tool.cause(180).unwrap();
        assert_eq!(
            format!("{} | {}", cause.headline, cause.details.concat()),
            wanted
        );
    }
}

#[test]
fn an_init_container_that_succeeded_at_last_is_no_cause() {
    let mut prepare = looping("prepare", "Error", 1);
    prepare["state"] = json!({"terminated": {"exitCode": 0}});
    let ready = json!({"type": "Ready", "status": "True"});
    let page = showing(pod(
        json!({"conditions": [ready], "initContainerStatuses": [prepare]}),
    ));
    assert_eq!(page.tool.cause(0), None);
}

#[test]
fn the_log_of_each_failed_run_is_read_once() {
    let mut status = json!({"initContainerStatuses": [looping("proxy", "Error", 1)]});
    let mut page = showing(pod(status.clone()));
    let (target, Operation::Logs(options)) = page.operation(LAST_WORDS) else {
        panic!("no log");
    };
    assert_eq!(
        (target.container.as_deref(), options.previous),
        (Some("proxy"), true)
    );
    page.report(LAST_WORDS, Event::End(Ok(String::new())));
    for (ended, is_read) in [(AT, false), ("1970-01-01T00:02:00Z", true)] {
        status["initContainerStatuses"][0]["lastState"]["terminated"]["finishedAt"] = ended.into();
        page.elapse(POD);
        page.answer(POD, pod(status.clone()));
        assert_eq!(page.work(LAST_WORDS).is_some(), is_read);
    }
}

#[test]
fn it_recovers_from_a_passing_failure_but_a_refusal_waits_for_a_new_token() {
    let mut page = Harness::open(Overview::new(target()));
    page.fail(POD, offline());
    page.diagnose(POD);
    page.elapse(POD);
    page.fail(POD, refused(401));
    page.diagnose(POD);
    assert!(page.jobs.is_empty() && page.tool.failure.is_some());
    page.send(ToolMessage::Renewed);
    page.answer(POD, pod(json!({})));
    assert!(page.tool.failure.is_none());
    page.send(ToolMessage::Shown(false));
    assert_eq!(page.work(POD), None);
}

#[test]
fn events_and_metrics_that_are_denied_are_not_asked_for_again() {
    let mut page = showing(pod(json!({})));
    page.allow(EVENTS, false);
    page.fail(USAGE, refused(403));
    page.elapse(POD);
    page.answer(POD, pod(json!({})));
    assert_eq!((page.work(EVENTS), page.work(USAGE)), (None, None));
    assert!(matches!(page.tool.events, Some(Err(why)) if why.contains("list on events")));
}

#[test]
fn events_of_either_api_are_in_order_of_their_last_time() {
    let mut page = showing(pod(json!({})));
    page.allow(EVENTS, true);
    assert!(page.request(EVENTS).path.ends_with("uid%3Du1"));
    let items = json!([
        {"lastTimestamp": "2", "count": 3, "eventTime": null},
        {"eventTime": "0", "lastTimestamp": null, "series": {"lastObservedTime": "3", "count": 5}},
        {"metadata": {"creationTimestamp": "1"}},
    ]);
    page.answer(EVENTS, json!({"items": items}));
    let events = page.tool.events.unwrap().unwrap();
    assert_eq!(
        Vec::from_iter(events.iter().map(PodEvent::count)),
        [5, 3, 1]
    );
}

#[test]
fn a_measurement_counts_once_in_whatever_unit() {
    let mut page = showing(pod(json!({})));
    for (time, cpu, memory) in [
        ("1", "250000000n", "2048Ki"),
        ("1", "9", "9"),
        ("2", "2", "3e9"),
    ] {
        let app = json!({"name": "app", "usage": {"cpu": cpu, "memory": memory}});
        page.answer(USAGE, json!({"timestamp": time, "containers": [app]}));
        page.elapse(POD);
        page.answer(POD, pod(json!({})));
    }
    let samples = page.tool.usage.of("app").iter();
    let said =
        samples.map(|[cores, bytes]| format!("{} {}", usage::cpu(*cores), usage::memory(*bytes)));
    assert_eq!(Vec::from_iter(said), ["250m 2 MiB", "2000m 2861 MiB"]);
}

#[test]
fn references_stay_references() {
    let app = json!({
        "name": "app",
        "envFrom": [{"prefix": "DB_", "secretRef": {"name": "db"}}],
        "env": [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}],
        "volumeMounts": [{"name": "v", "mountPath": "/etc/tls", "readOnly": true}],
        "livenessProbe": {"httpGet": {"port": 80, "path": "/up"}, "periodSeconds": 10, "timeoutSeconds": 1, "failureThreshold": 3},
    });
    let volume = json!({"name": "v", "secret": {"secretName": "tls"}});
    let pod = json!({"spec": {"containers": [app], "volumes": [volume]}});
    let [.., environment, mounts, probes] = Setup::of(&pod, "app").facts();
    assert_eq!(environment.1, "DB_* ← Secret db\nA=1\nB ← Secret s, key k");
    assert_eq!(mounts.1, "/etc/tls ← Secret tls, read-only");
    assert_eq!(
        probes.1,
        "liveness: GET :80/up, every 10 s, within 1 s, failing after 3"
    );
}

#[test]
fn only_the_managed_fields_are_left_out_of_the_yaml() {
    let yaml = "metadata:\n  managedFields:\n  - manager: a\n    time: b\n  name: web\nspec:\n  containers:\n  - name: app\n";
    let wanted = "metadata:\n  name: web\nspec:\n  containers:\n  - name: app\n";
    assert_eq!(without_managed_fields(yaml), wanted);
}

#[test]
fn a_command_keeps_its_words_apart() {
    let app = json!({"name": "app", "command": ["sh", "-c"], "args": ["echo a; exit 2", ""]});
    let [_, command, ..] = Setup::of(&json!({"spec": {"containers": [app]}}), "app").facts();
    assert_eq!(command.1, "sh -c 'echo a; exit 2' ''");
}
