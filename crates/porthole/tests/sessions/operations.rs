//! Operations that are cut short: by their time limit, or by the node.

use futures_util::{SinkExt, StreamExt};
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{Event, Operation, PATH, Request, SUBPROTOCOL, Stop};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use crate::setup::{NODE, PATIENCE, Setup, eventually, pod, unique};
use crate::support;
use crate::tab::{Socket, dial_at};

/// A socket on which `operation` has started in `test-pod`, as number 1.
async fn start(setup: &Setup, operation: Operation) -> Socket {
    let token = setup.token("test-sa");
    let mut socket = dial_at(&setup.gateway.address, PATH, SUBPROTOCOL, Some(&token)).await;
    let request = serde_json::to_string(&(1, Request::Start(pod("test-pod"), operation)));
    socket.send(Message::text(request.unwrap())).await.unwrap();
    socket
}

/// The next event that is about more than the choice of a container.
async fn next(socket: &mut Socket) -> Event {
    loop {
        let message = timeout(PATIENCE, socket.next()).await.unwrap();
        if let Message::Text(text) = message.unwrap().unwrap() {
            let (_, event): (u32, Event) = serde_json::from_str(&text).unwrap();
            if !matches!(event, Event::Containers(..)) {
                return event;
            }
        }
    }
}

#[tokio::test]
async fn a_command_past_its_time_is_a_failure_and_is_stopped() {
    let (setup, seconds) = (Setup::new(&[]).await, unique());
    let run = Operation::Run {
        pods: vec!["test-pod".into()],
        command: format!("echo started; sleep {seconds}"),
        seconds: 2,
    };
    // On a slow node, the time can be over before the command has started.
    for _ in 0..10 {
        let mut socket = start(&setup, run.clone()).await;
        let Event::Ran(_, ran) = next(&mut socket).await else {
            panic!("no result");
        };
        assert_eq!(ran.end, Err(Stop::Problem("Stopped after 2 s.".into())));
        if ran.stdout == "started\n" {
            return eventually("it is gone", || !setup.is_sleeping("test-pod", &seconds)).await;
        }
    }
    panic!("the command never started");
}

#[tokio::test]
async fn a_node_lost_midway_fails_an_upload_and_leaves_the_old_file() {
    support::sandbox();
    let _alone = NODE.write().await;
    let setup = Setup::for_faults();
    let path = format!("/tmp/upload-{}", unique());
    setup.kubectl(&format!("exec test-pod -- cp /etc/passwd {path}"));
    let content = || setup.kubectl(&format!("exec test-pod -- cat {path}"));
    let old = content();
    let upload = Operation::Upload {
        path: path.clone(),
        size: 8,
        make_folders: false,
        overwrite: true,
    };
    let mut socket = start(&setup, upload).await;
    assert!(matches!(next(&mut socket).await, Event::Key(_)));
    assert!(matches!(next(&mut socket).await, Event::Progress(0, _)));
    socket
        .send(Message::binary(&b"\0\0\0\x01half"[..]))
        .await
        .unwrap();
    assert!(matches!(next(&mut socket).await, Event::Progress(4, _)));
    setup.cluster.fault("drop");
    let end = next(&mut socket).await;
    assert!(
        matches!(end, Event::End(Err(Stop::Failed(Failure::Lost { .. })))),
        "{end:?}"
    );
    assert_eq!(content(), old);
}
