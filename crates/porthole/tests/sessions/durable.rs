//! Shells under a keeper: where they run, whose they are, and what ends them.

use porthole_protocol::failure::Refusal;
use porthole_protocol::launch::{End, Program};
use porthole_protocol::session::{SessionInfo, StreamId, Work};
use serde_json::{Value, json};

use crate::setup::{Setup, code, entry_of, eventually, gateway_for, pod, unique};
use crate::tab::{SIZE, Tab};

fn open(tab: &mut Tab, name: &str, command: Option<&str>) -> StreamId {
    let program = Program {
        command: command.map(Into::into),
        durable: true,
        ..Program::default()
    };
    tab.client.open(pod(name), program, SIZE)
}

/// A durable shell at its prompt, and what is known of it.
async fn shell(tab: &mut Tab, name: &str) -> (StreamId, SessionInfo) {
    let stream = open(tab, name, None);
    tab.ask(stream, "ready").await;
    (stream, tab.terminal(stream).info.clone().unwrap())
}

/// A new busybox pod whose container has these fields too.
fn new_pod(setup: &Setup, fields: &Value) -> String {
    let name = format!("durable-{}", unique());
    let mut container =
        json!({"name": "app", "image": "localhost/busybox:1", "command": ["sleep", "600"]});
    (container.as_object_mut().unwrap()).extend(fields.as_object().unwrap().clone());
    let spec = json!({"spec": {"terminationGracePeriodSeconds": 1, "containers": [container]}});
    setup.kubectl(&format!("run {name} --image=x --overrides={spec}"));
    setup.kubectl(&format!(
        "wait --for=condition=Ready --timeout=120s pod/{name}"
    ));
    name
}

/// Waits until no file and no process of this shell is in its container.
async fn leaves_nothing(setup: &Setup, shell: &SessionInfo) {
    let folder = shell.keeper.as_deref().unwrap();
    let (start, last) = folder.rsplit_once('-').unwrap().1.split_at(8);
    let script = format!(
        "ls -d /tmp/*{start}[{0}]{1}; grep -l '{start}[{0}]{1}' /proc/[0-9]*/cmdline; :",
        &last[..1],
        &last[1..]
    );
    let args = [
        "-n",
        "test-ns",
        "exec",
        &shell.target.pod,
        "--",
        "sh",
        "-c",
        &script,
    ];
    eventually("nothing is left", || {
        setup.cluster.kubectl(&args).is_empty()
    })
    .await;
}

fn replace_gateway(setup: &mut Setup, flags: &[&str]) {
    setup.gateway = gateway_for(&entry_of(setup.cluster), flags);
}

#[tokio::test]
async fn it_is_the_usual_shell_and_leaves_nothing_however_it_ends() {
    let setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    for name in ["test-pod", "bash-pod"] {
        let plain = tab.shell_in(name).await;
        let (exiting, first) = shell(&mut tab, name).await;
        let about = "$(pwd; stty size; id -u; env | grep -v ^PORTHOLE_T | sort | cksum; grep SigBlk /proc/self/status)";
        assert_eq!(tab.ask(exiting, about).await, tab.ask(plain, about).await);
        tab.client.close(plain);
        tab.type_in(exiting, "exit 7\r").await;
        assert_eq!(tab.ended(exiting).await, End::Exited(7));
        leaves_nothing(&setup, &first).await;

        let (closed, second) = shell(&mut tab, name).await;
        tab.type_in(closed, "sleep 7100\r").await;
        let sleeping = Work::Running("sleep 7100".into());
        tab.lists(|all| all.iter().any(|it| it.work == sleeping))
            .await;
        tab.client.close(closed);
        assert_eq!(tab.closed(closed).await, None);
        leaves_nothing(&setup, &second).await;
    }
}

#[tokio::test]
async fn a_job_does_not_stall_without_a_gateway_and_its_exit_code_waits() {
    let mut setup = Setup::new(&[]).await;
    let (mut tab, file) = (setup.tab("test-sa").await, format!("/tmp/go-{}", unique()));
    let line = format!(
        "echo began; until rm {file} 2>&-; do sleep 0.1; done; {}; touch {file}; exit 3",
        crate::setup::count_to(200_000)
    );
    let job = open(&mut tab, "test-pod", Some(&line));
    tab.sees(job, "began").await;
    let info = tab.terminal(job).info.clone().unwrap();
    replace_gateway(&mut setup, &[]);
    let wait = format!(
        "touch {file}; while [ -e {file} ]; do sleep 0.01; done; until rm {file} 2>&-; do sleep 0.1; done"
    );
    (setup.cluster).kubectl(&["-n", "test-ns", "exec", "test-pod", "--", "sh", "-c", &wait]);

    let mut tab = tab.twin(&setup.gateway, &tab.token).await;
    let job = tab.client.resume_durable(Box::new(info.clone()), SIZE);
    assert_eq!(tab.ended(job).await, End::Exited(3));
    assert!(tab.terminal(job).text.contains("200000"));
    leaves_nothing(&setup, &info).await;
}

#[tokio::test]
async fn with_no_gateway_left_it_ends_when_it_is_idle_and_not_before() {
    let mut setup = Setup::new(&["--session-grace=1s"]).await;
    let mut tab = setup.tab("test-sa").await;
    let ((_, idle), (stream, busy)) = (
        shell(&mut tab, "test-pod").await,
        shell(&mut tab, "test-pod").await,
    );
    let seconds = setup.sleep_in(&mut tab, stream).await;
    replace_gateway(&mut setup, &[]);
    leaves_nothing(&setup, &idle).await;
    assert!(setup.is_sleeping("test-pod", &seconds));

    // Its owner's browser remembers both, and one of them is found.
    let mut tab = tab.twin(&setup.gateway, &tab.token).await;
    tab.inspect(vec![idle, busy.clone()]).await;
    let work = Work::Running(format!("sleep {seconds}"));
    let listed = tab
        .lists(|all| matches!(all, [only] if only.work == work))
        .await;
    assert_eq!((&listed[0].mark, listed[0].cut_off), (&busy.mark, false));
    tab.client.close_session(listed[0].id.as_ref().unwrap());
    tab.flush().await;
    leaves_nothing(&setup, &busy).await;
}

#[tokio::test]
async fn only_its_owner_takes_it_up_and_only_with_the_right_to_exec() {
    let mut setup = Setup::new(&[]).await;
    let account = setup.account("get,create");
    let mut tab = setup.tab(&account).await;
    let (stream, info) = shell(&mut tab, "test-pod").await;
    let pid = tab.ask(stream, "$$").await;
    replace_gateway(&mut setup, &[]);
    let same_secret = tab.twin(&setup.gateway, &setup.token("test-sa")).await;
    for mut stranger in [same_secret, setup.tab(&account).await] {
        let stream = stranger.client.resume_durable(Box::new(info.clone()), SIZE);
        let End::Failed(why) = stranger.ended(stream).await else {
            panic!("it ended")
        };
        assert_eq!(why.message(), "that shell belongs to another sign-in");
        assert_eq!(stranger.terminal(stream).text, "");
    }

    setup.kubectl(&format!("delete rolebinding {account}"));
    let can = format!("auth can-i --list --as=system:serviceaccount:test-ns:{account}");
    eventually("it is revoked", || {
        !setup.kubectl(&can).contains("pods/exec")
    })
    .await;
    let mut tab = tab.twin(&setup.gateway, &tab.token).await;
    let denied = tab.client.resume_durable(Box::new(info.clone()), SIZE);
    assert!(
        matches!(tab.ended(denied).await, End::Failed(why) if why.cluster_status() == Some(403))
    );
    let listed = tab
        .lists(|all| matches!(all, [only] if only.cut_off))
        .await
        .remove(0);

    setup.kubectl(&format!(
        "create rolebinding {account} --role={account} --serviceaccount=test-ns:{account}"
    ));
    eventually("it is granted", || {
        setup.kubectl(&can).contains("pods/exec")
    })
    .await;
    let back = tab.client.resume_durable(Box::new(listed), SIZE);
    assert_eq!(tab.ask(back, "$$").await, pid);
    tab.client.close(back);
    assert_eq!(tab.closed(back).await, None);
}

#[tokio::test]
async fn a_close_reaches_a_shell_whose_gateway_has_gone() {
    let mut setup = Setup::new(&[]).await;
    let mut tab = setup.tab("test-sa").await;
    let (stream, info) = shell(&mut tab, "test-pod").await;
    setup.sleep_in(&mut tab, stream).await;
    replace_gateway(&mut setup, &[]);
    let mut tab = tab.twin(&setup.gateway, &tab.token).await;
    let stream = tab.client.resume_durable(Box::new(info.clone()), SIZE);
    tab.client.close(stream);
    assert_eq!(tab.closed(stream).await, None);
    leaves_nothing(&setup, &info).await;
}

#[tokio::test]
async fn where_it_cannot_run_that_is_said_and_always_falls_back() {
    let mut setup = Setup::new(&[]).await;
    let locked = new_pod(
        &setup,
        &json!({"securityContext": {"readOnlyRootFilesystem": true}}),
    );
    let refusal = async |setup: &Setup, name: &str| {
        let mut tab = setup.tab("test-sa").await;
        let stream = open(&mut tab, name, None);
        match tab.ended(stream).await {
            End::Failed(why) if why.is(Refusal::NoKeeper) => why.message(),
            other => panic!("{other:?}"),
        }
    };
    assert!(
        refusal(&setup, &locked)
            .await
            .contains("no folder in which")
    );
    assert!(refusal(&setup, "no-shell-pod").await.contains("has no sh"));
    replace_gateway(&mut setup, &["--durable-shells=off"]);
    assert!(
        refusal(&setup, "test-pod")
            .await
            .contains("turned durable shells off")
    );

    replace_gateway(&mut setup, &["--durable-shells=always"]);
    let mut tab = setup.tab("test-sa").await;
    for (name, is_durable) in [("test-pod", true), (locked.as_str(), false)] {
        let stream = tab.shell_in(name).await;
        let info = tab.terminal(stream).info.clone().unwrap();
        assert_eq!(info.keeper.is_some(), is_durable);
        tab.client.close(stream);
        assert_eq!(tab.closed(stream).await, None);
    }
    setup.kubectl(&format!("delete pod {locked} --wait=false"));
}

#[tokio::test]
async fn it_ends_with_its_pod_and_says_so() {
    let setup = Setup::new(&[]).await;
    let (mut tab, name) = (setup.tab("test-sa").await, new_pod(&setup, &json!({})));
    let (stream, _) = shell(&mut tab, &name).await;
    setup.kubectl(&format!("delete pod {name} --wait=false"));
    let end = tab.ended(stream).await;
    assert!(
        code(&end) == Some(Refusal::KeeperGone) || end == End::Exited(137),
        "{end:?}"
    );
    assert_eq!(
        tab.terminal(stream).cause.as_deref(),
        Some("The pod was deleted.")
    );
    assert_eq!(tab.closed(stream).await, None);
}
