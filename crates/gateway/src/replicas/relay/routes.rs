//! Which of a socket's streams are on which other replica. No I/O.

use std::collections::VecDeque;

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{FromGateway, StreamId};

/// What a stream has asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// To hold a session.
    Owner,
    /// To watch one.
    Guest,
    /// To hang one up.
    Closing,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Asked,
    Attached,
    /// Kept only for the `detach` that frees the session's screen.
    Closed,
}

struct Route {
    stream: StreamId,
    owner: String,
    role: Role,
    phase: Phase,
}

/// The streams that are elsewhere.
pub struct Routes {
    all: Vec<Route>,
    most: usize,
    answers: VecDeque<FromGateway>,
}

impl Routes {
    /// Room for `most` streams, on as many replicas.
    pub fn new(most: usize) -> Self {
        Self {
            all: Vec::new(),
            most,
            answers: VecDeque::new(),
        }
    }

    /// Puts `stream` on the replica called `owner`, for a socket that already reaches so many `peers`.
    pub fn add(
        &mut self,
        stream: StreamId,
        owner: &str,
        role: Role,
        peers: usize,
    ) -> Result<(), Failure> {
        if self.all.len() >= self.most {
            self.all.retain(|route| route.phase != Phase::Closed);
        }
        if self.all.len().max(peers) >= self.most {
            let message = format!("one socket may carry {} streams", self.most);
            return Err(Failure::gateway(Refusal::Limit, message));
        }
        self.all.push(Route {
            stream,
            owner: owner.to_owned(),
            role,
            phase: Phase::Asked,
        });
        Ok(())
    }

    /// The replica that `stream` is on, unless that is this one.
    pub fn owner(&self, stream: StreamId) -> Option<String> {
        Some(self.all[self.place(stream)?].owner.clone())
    }

    /// The same, once that replica has attached it.
    pub fn attached(&self, stream: StreamId) -> Option<String> {
        let route = &self.all[self.place(stream)?];
        (route.phase == Phase::Attached).then(|| route.owner.clone())
    }

    /// Forgets `stream`, and says where it was.
    pub fn remove(&mut self, stream: StreamId) -> Option<String> {
        Some(self.all.remove(self.place(stream)?).owner)
    }

    /// Takes note of a frame on its way to the client.
    pub fn follow(&mut self, frame: &FromGateway) {
        let (stream, phase) = match *frame {
            FromGateway::Attached { stream, .. } => (stream, Phase::Attached),
            FromGateway::Closed { stream, .. } => (stream, Phase::Closed),
            FromGateway::TakenOver { stream } => (stream, Phase::Closed),
            _ => return,
        };
        // One that is closing still awaits the answer to that.
        let is_crossed = matches!(frame, FromGateway::TakenOver { .. });
        if let Some(route) = self.place(stream).map(|place| &mut self.all[place])
            && !(is_crossed && route.role == Role::Closing)
        {
            route.phase = phase;
        }
    }

    /// Ends the streams of `owner`, which never heard of them, with `failure`.
    pub fn refuse(&mut self, owner: &str, failure: &Failure) {
        for Route { stream, role, .. } in self.all.extract_if(.., |route| route.owner == owner) {
            if role != Role::Closing {
                let end = End::Failed(failure.clone());
                self.answers.push_back(FromGateway::Ended { stream, end });
            }
            // A replica that was killed has hung nothing up.
            let remains = (role != Role::Guest).then(|| failure.clone());
            self.answers
                .push_back(FromGateway::Closed { stream, remains });
        }
    }

    /// Forgets the terminals of `owner` without ending them, as a lock does.
    pub fn detach(&mut self, owner: &str) {
        (self.all).retain(|route| route.owner != owner || route.role == Role::Closing);
    }

    /// Forgets the streams of `owner`, and says whether any was still open.
    pub fn forget(&mut self, owner: &str) -> bool {
        let theirs = self.all.extract_if(.., |route| route.owner == owner);
        theirs.filter(|route| route.phase != Phase::Closed).count() > 0
    }

    /// The next frame that [`Routes::refuse`] has made.
    pub fn next_answer(&mut self) -> Option<FromGateway> {
        self.answers.pop_front()
    }

    fn place(&self, stream: StreamId) -> Option<usize> {
        self.all.iter().position(|route| route.stream == stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn closed(stream: StreamId, remains: Option<Failure>) -> FromGateway {
        FromGateway::Closed { stream, remains }
    }

    #[test]
    fn a_lost_replica_ends_its_own_streams_and_only_a_guest_leaves_no_process() {
        let mut routes = Routes::new(8);
        let roles = [Role::Owner, Role::Guest, Role::Closing];
        for (stream, role) in (1..).zip(roles) {
            routes.add(stream, "lost", role, 0).unwrap();
        }
        routes.add(4, "well", Role::Owner, 0).unwrap();
        let failure = Failure::gateway(Refusal::ReplicaLost, "gone");
        routes.refuse("lost", &failure);
        let ended = |stream| FromGateway::Ended {
            stream,
            end: End::Failed(failure.clone()),
        };
        let remains = || Some(failure.clone());
        assert_eq!(
            Vec::from_iter(std::iter::from_fn(|| routes.next_answer())),
            [
                ended(1),
                closed(1, remains()),
                ended(2),
                closed(2, None),
                closed(3, remains())
            ]
        );
        assert!(!routes.forget("lost"));
        assert!(routes.forget("well"));
    }

    #[test]
    fn closed_streams_wait_for_their_detach_but_give_way_at_the_limit() {
        let mut routes = Routes::new(2);
        for stream in [1, 2] {
            routes.add(stream, "a", Role::Owner, 1).unwrap();
        }
        assert!(routes.add(3, "a", Role::Owner, 1).is_err());
        routes.follow(&closed(1, None));
        assert_eq!(routes.owner(1).as_deref(), Some("a"));
        assert_eq!(routes.attached(1), None);
        routes.add(3, "a", Role::Owner, 1).unwrap();
        assert_eq!(routes.owner(1), None);
    }
}
