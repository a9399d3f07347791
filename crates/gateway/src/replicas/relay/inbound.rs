//! What a relay hears from peers, and passes on to its client.

use porthole_basics::lock;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{FromGateway, Message};

use super::{Relay, State};
use crate::features::terminals::Poll;

/// What the tasks of a relay tell it.
pub enum Inbound {
    /// A control frame for the client.
    Frame(FromGateway),
    /// Any other message for the client.
    Other(Message),
    /// The socket to the replica with this name is over.
    Over(String, Over),
    /// The peers have signed out. This many processes may remain, if all answered.
    SignedOut(Option<u32>),
}

/// How a socket to a peer ended.
pub enum Over {
    /// It carried nothing, for this reason.
    Unserved(Failure),
    /// It broke, or its replica is stopping.
    Broken,
    /// Its owner has signed out.
    SignedOut,
}

/// How far the peers are with a sign-out that this socket asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum SignOut {
    NotAsked,
    Asked,
    Done(Option<u32>),
}

impl Relay {
    /// The next message, from `here` and from the peers in turn.
    pub(super) fn next_in_turn(&self, here: &dyn Fn() -> Poll) -> Poll {
        let state = &mut *lock(&self.state);
        let here_first = state.here_first;
        state.here_first = !here_first;
        if !here_first && let Some(polled) = self.next(state) {
            return polled;
        }
        match here() {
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
            match state.inbound.try_recv().ok()? {
                Inbound::Other(message) => return Some(Poll::Send(message)),
                // This replica speaks of the token, and a peer's stop shows as a broken socket.
                Inbound::Frame(FromGateway::Locked { .. }) => self.client.grant.lock(),
                Inbound::Frame(FromGateway::Expiring { .. }) => {}
                Inbound::Frame(FromGateway::Refused(Failure::Gateway {
                    code: Refusal::ShuttingDown,
                    ..
                })) => {}
                Inbound::Frame(last @ FromGateway::Refused(_)) => return Some(Poll::Last(last)),
                Inbound::Frame(frame) => {
                    state.routes.follow(&frame);
                    return Some(Poll::Send(frame.into()));
                }
                Inbound::SignedOut(remaining) => state.sign_out = SignOut::Done(remaining),
                Inbound::Over(owner, over) => {
                    state.peers.retain(|(name, _)| *name != owner);
                    match over {
                        // The shell is still there, so the client tries again.
                        Over::Unserved(failure) if may_pass(&failure) => {
                            return Some(Poll::Last(FromGateway::Refused(failure)));
                        }
                        Over::Unserved(failure) => {
                            // The owner has asked the cluster more lately than this replica.
                            if failure.cluster_status() == Some(401) {
                                self.client.grant.lock();
                                state.routes.detach(&owner);
                            }
                            state.routes.refuse(&owner, &failure);
                        }
                        Over::SignedOut => drop(
                            (self.client.replicas.terminals).sign_out(self.client.grant.owner()),
                        ),
                        Over::Broken => {}
                    }
                    if state.routes.forget(&owner) && !self.owned.is_signing_out() {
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
