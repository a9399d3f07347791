//! Hanging up a session's processes, by a second exec as their owner.

use std::time::Duration;

use porthole_access::Grant;
use porthole_cluster::Transport;
use porthole_cluster::failure::{RetryAfterOutage, is_gone};

use porthole_protocol::channel::Outcome;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use porthole_shell::launch::hung_up;
use tokio::time::{sleep, timeout};

/// How long to keep trying. A kubelet that restarts is usually back within it.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);

/// A try that did not prove the processes gone.
enum Miss {
    /// Another would fare no better.
    Final(Failure),
    Passing(Failure),
}

/// Runs `argv`, the hang-up command for `mark`. An error says why a process may remain.
pub async fn hang_up(
    grant: &Grant,
    target: &Target,
    argv: &[String],
    mark: &str,
) -> Result<(), Failure> {
    let path = target.exec_path(argv, false);
    let mut last = unproven("the hang-up command did not finish in 30 seconds");
    let mut retry = RetryAfterOutage::default();
    let trying = async {
        loop {
            match attempt(grant, &path, mark).await {
                Ok(()) => return Ok(()),
                Err(Miss::Final(failure) | Miss::Passing(failure)) if retry.excuses(&failure) => {
                    last = failure;
                }
                Err(Miss::Final(failure)) => return Err(failure),
                Err(Miss::Passing(failure)) => last = failure,
            }
            sleep(RETRY).await;
        }
    };
    timeout(PATIENCE, trying).await.unwrap_or(Err(last))
}

/// Why a process may remain, where no server has said so.
pub fn unproven(message: &str) -> Failure {
    let message = message.to_owned();
    Failure::Stream { message }
}

async fn attempt(grant: &Grant, path: &str, mark: &str) -> Result<(), Miss> {
    let (output, outcome) = match grant.api().exec(path).await {
        Ok(exec) => exec.finish().await.map_err(Miss::Passing)?,
        Err(failure) => return refused(failure),
    };
    hung_up(mark, &output).map_err(|why| match outcome {
        Some(Outcome::Failed(message)) => Miss::Passing(Failure::Stream { message }),
        _ if output.is_empty() => Miss::Passing(unproven(why)),
        _ => Miss::Final(unproven(why)),
    })
}

/// What a refusal of the exec means for the processes.
fn refused(failure: Failure) -> Result<(), Miss> {
    match &failure {
        _ if is_gone(&failure) => Ok(()),
        Failure::Cluster {
            status: 400..=403, ..
        } => Err(Miss::Final(failure)),
        _ => Err(Miss::Passing(failure)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_api_server_can_say_that_a_pod_is_gone() {
        let judge = |status, body: &str| {
            refused(Failure::Cluster {
                status,
                body: body.into(),
            })
        };
        assert!(judge(404, r#"{"kind":"Status","reason":"NotFound"}"#).is_ok());
        assert!(matches!(
            judge(404, "pod does not exist"),
            Err(Miss::Passing(_))
        ));
        assert!(matches!(judge(403, "forbidden"), Err(Miss::Final(_))));
    }
}
