//! What sessions leave behind: their lines in the audit log, and their recordings.

use std::pin::Pin;
use std::sync::Arc;

use porthole_protocol::failure::Failure;
use porthole_protocol::launch::Program;
use porthole_protocol::session::{FromClient, Recording};
use porthole_protocol::target::Target;
use serde_json::{Value, json};

use super::session::Session;
use crate::audit::{Actor, Audit, Outcome};
use crate::recording::{self, Scene};
use crate::serve::Gateway;

fn action(program: &Program) -> &'static str {
    match program {
        Program { node: Some(_), .. } => "node-shell",
        Program {
            attach: Some(_), ..
        } => "attach",
        _ => "exec",
    }
}

fn has_tty(program: &Program) -> bool {
    program.attach.is_none_or(|attach| attach.tty)
}

fn details(program: &Program) -> Value {
    json!({
        "protocol": "session",
        "command": program.command.as_ref().map(|line| [line]),
        "node": program.node,
        "tty": has_tty(program),
    })
}

/// Runs a session's `life`, audited and recorded as the operator wants. An
/// error says why its process may remain.
pub async fn leave(
    gateway: &Gateway,
    actor: Arc<Actor>,
    session: &Session,
    mut life: Pin<&mut impl Future<Output = Result<(), Failure>>>,
) -> Result<(), Failure> {
    let (target, program) = (&session.request.target, &session.request.program);
    let mut scene = Scene {
        action: action(program),
        command: program.command.clone(),
        node: program.node.as_deref(),
        tty: has_tty(program),
        ..Scene::of(&actor, target)
    };
    if let Some(output) = &session.state().output {
        scene.size = output.size();
    }
    let started = Box::pin(gateway.recordings.start(scene)).await;
    let mut activity = gateway.audit.begin(action(program), &actor, target, || {
        let mut details = details(program);
        details["session"] = session.id.as_str().into();
        details["recording"] = recording::id_of(&started).into();
        details
    });
    drop(actor);
    let result = match started {
        Err(failure) => {
            session.stop(failure);
            Ok(())
        }
        Ok(None) => life.await,
        Ok(Some(recorder)) => {
            let recorder = session.recorder.get_or_init(|| Box::new(recorder));
            let show = |recording| session.update(|state| state.recording = Some(recording));
            show(if recorder.takes_input() {
                Recording::OutputAndInput
            } else {
                Recording::Output
            });
            let result = tokio::select! {
                biased;
                failure = recorder.failure() => {
                    show(Recording::Failed);
                    if recorder.is_required() {
                        session.stop(failure);
                    }
                    life.await
                }
                result = &mut life => result,
            };
            Box::pin(recorder.finish(&mut activity)).await;
            if !session.state().running {
                Box::pin(recorder.discard()).await;
            }
            result
        }
    };
    activity.set("mayRemain", result.is_err().then_some(true));
    let end = session.state().end.clone();
    activity.end(end.map_or(Outcome::Closed, Outcome::from));
    result
}

/// Logs that the link refused `frame`, which came on a socket for `cluster`.
pub fn refused(audit: &Audit, actor: &Actor, cluster: &str, frame: &str, failure: &Failure) {
    if !audit.is_on() {
        return;
    }
    let somewhere = Target {
        cluster: cluster.to_owned(),
        ..Target::default()
    };
    let (action, target, details) = match serde_json::from_str(frame) {
        Ok(FromClient::Open {
            target, program, ..
        }) => (action(&program), target, details(&program)),
        Ok(FromClient::Resume { session, .. }) => {
            ("resume", somewhere, json!({"session": session}))
        }
        // A key may be good, for another cluster, so it is not logged.
        Ok(FromClient::Watch { .. }) => ("watch", somewhere, json!({})),
        Ok(FromClient::Share { .. }) => ("share", somewhere, json!({})),
        _ => return,
    };
    audit.note(action, actor, &target, failure, || details);
}

/// The fields that name `session` in a line about someone's dealings with it.
pub fn about(session: &Session) -> Value {
    json!({"session": session.id, "owner": session.request.owner})
}
