//! What a relay passes on to its client, and how a peer's news changes it.

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::FromGateway;

use super::leg::{News, Over};
use super::{Relay, SignOut, State};
use crate::sessions::link::Poll;
use porthole_basics::lock;

impl Relay {
    /// The next message, from `link` and from the peers in turn.
    pub fn poll(&self, link: impl FnOnce() -> Poll) -> Poll {
        let state = &mut *lock(&self.state);
        let link_first = state.link_first;
        state.link_first = !link_first;
        if !link_first && let Some(polled) = self.next(state) {
            return polled;
        }
        match link() {
            waiting @ Poll::Wait(_) => self.next(state).unwrap_or(waiting),
            Poll::Last(FromGateway::SignedOut { remaining }) => match self.next(state) {
                Some(polled) => polled,
                None => signed_out(remaining, state.sign_out),
            },
            polled => polled,
        }
    }

    fn next(&self, state: &mut State) -> Option<Poll> {
        loop {
            if let Some(frame) = state.routes.next_answer() {
                return Some(Poll::Send(frame.into()));
            }
            match state.news.try_recv().ok()? {
                News::Other(message) => return Some(Poll::Send(message)),
                // The link speaks of the token, and a peer's stop shows as a broken leg.
                News::Frame(FromGateway::Locked { .. }) => self.credential.refuse(),
                News::Frame(FromGateway::Expiring { .. }) => {}
                News::Frame(FromGateway::Refused(Failure::Gateway {
                    code: Refusal::ShuttingDown,
                    ..
                })) => {}
                News::Frame(last @ FromGateway::Refused(_)) => return Some(Poll::Last(last)),
                News::Frame(frame) => {
                    state.routes.follow(&frame);
                    return Some(Poll::Send(frame.into()));
                }
                News::SignedOut(remaining) => state.sign_out = SignOut::Done(remaining),
                News::Over(owner, over) => {
                    state.legs.retain(|(name, _)| *name != owner);
                    match over {
                        // The shell is still there, so the client tries again.
                        Over::Unserved(failure) if may_pass(&failure) => {
                            return Some(Poll::Last(FromGateway::Refused(failure)));
                        }
                        Over::Unserved(failure) => {
                            // The owner has asked the cluster more lately than this replica.
                            if failure.cluster_status() == Some(401) {
                                self.credential.refuse();
                                state.routes.detach(&owner);
                            }
                            state.routes.refuse(&owner, &failure);
                        }
                        Over::SignedOut => self.sign_in.sign_out(),
                        Over::Broken => {}
                    }
                    if state.routes.forget(&owner) && !self.sign_in.is_signing_out() {
                        // No refusal, so that the client comes back at once.
                        return Some(Poll::Last(FromGateway::Heartbeat));
                    }
                }
            }
        }
    }
}

/// What to say once this replica has signed out, leaving `remaining` processes.
fn signed_out(remaining: u32, peers: SignOut) -> Poll {
    let remaining = match peers {
        SignOut::NotAsked => remaining,
        SignOut::Done(Some(theirs)) => remaining + theirs,
        SignOut::Asked => return Poll::Wait(None),
        SignOut::Done(None) => {
            let message = "a gateway replica could not be told of the sign-out";
            let failure = Failure::gateway(Refusal::ReplicaLost, message);
            return Poll::Last(FromGateway::Refused(failure));
        }
    };
    Poll::Last(FromGateway::SignedOut { remaining })
}

/// Whether an owner that refused a caller for this reason may soon let them in.
fn may_pass(failure: &Failure) -> bool {
    match failure {
        Failure::Cluster { status, .. } => *status == 429 || *status >= 500,
        Failure::Gateway { code, .. } => {
            matches!(code, Refusal::Unreachable | Refusal::SignInBusy)
        }
        _ => false,
    }
}

#[cfg(test)]
#[test]
fn a_busy_cluster_ends_no_terminal_on_another_replica() {
    let cluster = |status| Failure::Cluster {
        status,
        body: String::new(),
    };
    let gateway = |code| Failure::gateway(code, "");
    assert!(may_pass(&cluster(503)) && may_pass(&gateway(Refusal::SignInBusy)));
    assert!(!may_pass(&cluster(401)) && !may_pass(&gateway(Refusal::ReplicaLost)));
}
