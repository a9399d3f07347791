//! The gateway's end of one accepted socket, with no I/O: frames in, frames out.

mod requests;

use std::collections::VecDeque;
use std::sync::Arc;

use porthole_protocol::failure::Failure;
use porthole_protocol::launch::End;
use porthole_protocol::session::{
    DEFLATE, FromGateway, Hello, Message, Position, StreamId, Welcome,
};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::access::Identity;
use super::attachment::{Attachment, Next};
use super::credential::Credential;
use super::guest::Pass;
use super::output::SCROLLBACK;
use super::quota::Slot;
use super::registry::Registry;
use super::session::Session;
use super::sign_in::{Presence, SignIn};
use super::{input, random_text, seconds_until};

/// Work that a frame calls for, and that needs the cluster or the audit log.
pub enum Effect {
    /// Run this new session's process.
    Start(Arc<Session>),
    /// Check the caller's right to watch this session, and keep checking.
    Vet(Arc<Session>, Arc<Pass>),
    /// Log that the owner has taken this action on this session.
    Did(&'static str, Arc<Session>),
    /// Log that the frame's stream was refused.
    Refused(Failure),
}

enum Stream {
    Owner(Attachment),
    Guest(Guest),
    Closing(Arc<Session>),
}

struct Guest {
    session: Arc<Session>,
    key: String,
    from: Option<Position>,
    pass: Arc<Pass>,
    attachment: Option<Attachment>,
    _checks: DropGuard,
}

/// What a link can do now.
#[allow(clippy::large_enum_variant, reason = "returned, and never stored")]
pub enum Poll {
    /// Send this.
    Send(Message),
    /// Nothing, until it is woken or, if there is one, this time.
    Wait(Option<Instant>),
    /// Send this, and close the socket.
    Last(FromGateway),
}

/// One socket's streams.
pub struct Link {
    /// Whose it is.
    pub sign_in: Arc<SignIn>,
    /// How the sign-in reaches it.
    pub presence: Arc<Presence>,
    /// The refusal of every request to share or watch, where sharing is off.
    pub sharing: Result<(), Failure>,
    registry: Arc<Registry>,
    credential: Arc<Credential>,
    cluster: String,
    /// In the order of their turns.
    streams: VecDeque<(StreamId, Stream)>,
    outbox: VecDeque<FromGateway>,
    inflates: bool,
    /// The streams that have been told of a drain.
    drain_told: Vec<StreamId>,
    warned: bool,
    locked: bool,
    _slot: Slot,
}

impl Link {
    /// Signs a socket in, as a caller whom the cluster has accepted.
    pub fn new(
        registry: &Arc<Registry>,
        hello: &Hello,
        identity: Identity,
        credential: Arc<Credential>,
    ) -> Result<Self, Failure> {
        let slot = registry.sockets.take(identity.key)?;
        let presence = Arc::new(Presence {
            client: hello.client.clone(),
            attempt: hello.attempt,
            wake: Arc::default(),
            superseded: CancellationToken::new(),
        });
        let sign_in = registry.join(hello, identity, &credential, &presence);
        let limits = &registry.limits;
        let locked = credential.locked_since();
        let inflates = hello.extras.iter().any(|extra| extra == DEFLATE);
        let welcome = Welcome {
            user: sign_in.identity.name.clone(),
            // While draining, opens go to other replicas, which this one cannot vouch for.
            epoch: (registry.drains_until())
                .map_or_else(|| sign_in.epoch(), |_| random_text::<16>()),
            heartbeat_ms: limits.heartbeat.as_millis().try_into().unwrap_or(u32::MAX),
            scrollback: SCROLLBACK as u32,
            input_window: input::WINDOW as u32,
            max_frame: limits.max_frame as u32,
            grace_seconds: limits.grace.as_secs() as u32,
            locked_seconds: locked.map(|since| seconds_until(since + limits.lock_grace)),
            extras: inflates.then(|| DEFLATE.into()).into_iter().collect(),
        };
        Ok(Self {
            sign_in,
            presence,
            sharing: Ok(()),
            registry: registry.clone(),
            credential,
            cluster: hello.cluster.clone(),
            streams: VecDeque::new(),
            outbox: [FromGateway::Welcome(welcome)].into(),
            inflates,
            drain_told: Vec::new(),
            warned: false,
            locked: locked.is_some(),
            _slot: slot,
        })
    }

    /// The next message. Answers come first, and then the streams in turn.
    pub fn poll(&mut self, now: Instant) -> Poll {
        let mut wake_at = self.mind_token(now);
        self.mind_drain();
        if let Some(frame) = self.outbox.pop_front() {
            return Poll::Send(frame.into());
        }
        if let Some(remaining) = self.sign_in.signed_out() {
            self.registry.forget(&self.sign_in);
            return Poll::Last(FromGateway::SignedOut { remaining });
        }
        for _ in 0..self.streams.len() {
            let Some((id, mut stream)) = self.streams.pop_front() else {
                break;
            };
            match self.next_of(id, &mut stream, now) {
                Next::Send(message) => {
                    self.streams.push_back((id, stream));
                    return Poll::Send(message);
                }
                Next::Wait(until) => {
                    self.streams.push_back((id, stream));
                    wake_at = wake_at.into_iter().chain(until).min();
                }
                Next::Last(frame) => return Poll::Send(frame.into()),
                Next::Refuse(failure) => {
                    self.refuse(id, failure);
                    return self.poll(now);
                }
            }
        }
        Poll::Wait(wake_at)
    }

    /// Whether the client has opened a later socket, so that this one's frames are stale.
    fn is_superseded(&self) -> bool {
        self.presence.superseded.is_cancelled()
    }

    /// Whether any session that this socket owns has yet to be closed.
    pub fn awaits_a_close(&self) -> bool {
        self.streams.iter().any(|(_, stream)| match stream {
            Stream::Owner(attachment) => attachment.session.state().closed.is_none(),
            Stream::Closing(_) => true,
            Stream::Guest(_) => false,
        })
    }

    /// Tells each terminal, once, how long a draining gateway leaves it.
    fn mind_drain(&mut self) {
        let Some(deadline) = self.registry.drains_until() else {
            return;
        };
        let terminals = self.streams.iter().filter(|(_, stream)| match stream {
            Stream::Owner(_) => true,
            Stream::Guest(guest) => guest.attachment.is_some(),
            Stream::Closing(_) => false,
        });
        let told = std::mem::replace(&mut self.drain_told, terminals.map(|it| it.0).collect());
        let seconds = seconds_until(deadline);
        let untold = self.drain_told.iter().filter(|id| !told.contains(id));
        (self.outbox).extend(untold.map(|&stream| FromGateway::Draining { stream, seconds }));
    }

    /// Warns and locks as the token's end comes, and says when to look again.
    fn mind_token(&mut self, now: Instant) -> Option<Instant> {
        if self.locked {
            return None;
        }
        let limits = &self.registry.limits;
        if let Some(since) = self.credential.locked_since() {
            self.locked = true;
            let closing = |(_, stream): &(_, Stream)| matches!(stream, Stream::Closing(_));
            self.streams.retain(closing);
            let seconds = seconds_until(since + limits.lock_grace);
            self.outbox.push_back(FromGateway::Locked { seconds });
            return None;
        }
        let expires = self.credential.expires.filter(|_| !self.warned)?;
        if now + limits.expiry_warning < expires {
            return Some(expires - limits.expiry_warning);
        }
        self.warned = true;
        let seconds = seconds_until(expires);
        self.outbox.push_back(FromGateway::Expiring { seconds });
        None
    }

    fn next_of(&self, id: StreamId, stream: &mut Stream, now: Instant) -> Next {
        let limits = &self.registry.limits;
        let guest = match stream {
            Stream::Owner(attachment) => return attachment.next(limits, self.inflates, now),
            Stream::Guest(guest) => guest,
            Stream::Closing(session) => {
                let closed = session.state().closed.clone();
                let stream = id;
                return closed.map_or(Next::Wait(None), |remains| {
                    Next::Last(FromGateway::Closed { stream, remains })
                });
            }
        };
        if let Some(failure) = guest.pass.denied.get() {
            return Next::Refuse(failure.clone());
        }
        if guest.attachment.is_none() && guest.pass.granted.get().is_some() {
            let name = self.sign_in.identity.name.clone().unwrap_or_default();
            let (session, wake) = (guest.session.clone(), self.presence.wake.clone());
            match Attachment::guest(session, id, (&guest.key, name), guest.from, wake, limits) {
                Ok(attachment) => guest.attachment = Some(attachment),
                Err(failure) => return Next::Refuse(failure),
            }
        }
        let attachment = guest.attachment.as_mut();
        attachment.map_or(Next::Wait(None), |attachment| {
            attachment.next(limits, self.inflates, now)
        })
    }

    /// Ends a stream that the link does not hold.
    fn refuse(&mut self, stream: StreamId, failure: Failure) {
        crate::metrics::METRICS.refused(&failure);
        let (end, remains) = (End::Failed(failure), None);
        self.outbox.push_back(FromGateway::Ended { stream, end });
        self.outbox
            .push_back(FromGateway::Closed { stream, remains });
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.sign_in.part(&self.presence);
    }
}
