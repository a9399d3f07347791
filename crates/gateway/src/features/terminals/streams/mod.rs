//! The gateway's end of one accepted socket: frames in, frames out.

mod guest;
mod requests;

use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Instant;

use porthole_access::Grant;
use porthole_basics::ids::random_text;
use porthole_basics::memory::Charge;
use porthole_basics::metrics::METRICS;
use porthole_basics::quota::Slot;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::End;
use porthole_protocol::session::{DEFLATE, FromGateway, Hello, Message, StreamId, Welcome};
use porthole_session::{INPUT_WINDOW, Next, SCROLLBACK, seconds_until};

use super::Terminals;
use super::owner::{ClientSocket, OwnedShells};
use super::shell::{Attachment, Shell, now};
use guest::Guest;
pub use requests::Task;

/// The most answers to `inspect` that wait for a client. Each can be long.
const MAX_LISTS: usize = 16;
/// The memory of a socket's buffers.
const SOCKET_BYTES: usize = 96 << 10;

enum Stream {
    Owner(Attachment),
    Guest(Guest),
    Closing(Arc<Shell>),
}

/// What a socket can do now.
pub enum Poll {
    /// Send this.
    Send(Message),
    /// Nothing, until it is woken or, if there is one, this time.
    Wait(Option<Instant>),
    /// Send this, and close the socket.
    Last(FromGateway),
}

/// One socket's streams.
pub struct Streams {
    /// Tied to the socket's own token.
    pub grant: Grant,
    /// The shells of its owner.
    pub owned: Arc<OwnedShells>,
    /// How they reach it.
    pub socket: Arc<ClientSocket>,
    terminals: Arc<Terminals>,
    /// In the order of their turns.
    streams: VecDeque<(StreamId, Stream)>,
    outbox: VecDeque<FromGateway>,
    inflates: bool,
    /// The streams that have been told of a drain.
    drain_told: Vec<StreamId>,
    warned: bool,
    locked: bool,
    /// For its buffers and the lists that wait.
    charge: Charge,
    /// Why there was no memory for one of those.
    overflow: Option<Failure>,
    _slot: Slot,
}

impl Streams {
    /// Welcomes a socket that began with `hello`, and was given `grant`.
    pub fn new(terminals: &Arc<Terminals>, hello: &Hello, grant: Grant) -> Result<Self, Failure> {
        let slot = terminals.sockets.take(grant.identity().key)?;
        let charge = grant.memory().take_for_request(SOCKET_BYTES)?;
        let socket = Arc::new(ClientSocket {
            client: hello.client.clone(),
            attempt: hello.attempt,
            wake: Arc::default(),
            superseded: Default::default(),
        });
        let (owned, limits) = (terminals.join(&grant, &socket), &terminals.limits);
        let inflates = hello.extras.iter().any(|extra| extra == DEFLATE);
        let locked_until = grant.locked_since().map(|since| since + limits.lock_grace);
        let welcome = Welcome {
            user: grant.identity().name.clone(),
            // While draining, opens go to other replicas, which this one cannot vouch for.
            epoch: match terminals.services.lifecycle.is_draining() {
                true => random_text::<16>(),
                false => owned.epoch(),
            },
            heartbeat_ms: limits.heartbeat.as_millis().try_into().unwrap_or(u32::MAX),
            scrollback: SCROLLBACK as u32,
            input_window: INPUT_WINDOW as u32,
            max_frame: limits.max_frame as u32,
            grace_seconds: limits.grace.as_secs() as u32,
            locked_seconds: locked_until.map(|end| seconds_until(end.into(), now())),
            extras: inflates.then(|| DEFLATE.into()).into_iter().collect(),
        };
        Ok(Self {
            grant,
            owned,
            socket,
            terminals: terminals.clone(),
            streams: VecDeque::new(),
            outbox: [FromGateway::Welcome(welcome)].into(),
            inflates,
            drain_told: Vec::new(),
            warned: false,
            locked: locked_until.is_some(),
            charge,
            overflow: None,
            _slot: slot,
        })
    }

    /// The next message. Answers come first, and then the streams in turn.
    pub fn poll(&mut self, now: Instant) -> Poll {
        let mut wake_at = self.follow_token(now);
        self.warn_of_drain(now);
        if let Some(failure) = self.overflow.take() {
            return Poll::Last(FromGateway::Refused(failure));
        }
        if let Some(frame) = self.outbox.pop_front() {
            return Poll::Send(frame.into());
        }
        self.charge.set(SOCKET_BYTES);
        if let Some(remaining) = self.owned.signed_out() {
            self.terminals.forget(&self.owned);
            return Poll::Last(FromGateway::SignedOut { remaining });
        }
        let (cpus, user) = (&self.terminals.services.cpus, self.grant.identity().key);
        if let Some(until) = cpus.effort.spent_until(user) {
            return Poll::Wait(Some(until.into_std()));
        }
        for _ in 0..self.streams.len() {
            self.streams.rotate_left(1);
            let Some((id, stream)) = self.streams.back_mut() else {
                break;
            };
            let (id, next) = match stream {
                Stream::Owner(attachment) => (*id, attachment.next(self.inflates, now)),
                Stream::Guest(guest) => (*id, guest.next(&self.socket.wake, self.inflates, now)),
                Stream::Closing(shell) => match shell.read(|it| it.closed().cloned()) {
                    Some(remains) => (
                        *id,
                        Next::Last(FromGateway::Closed {
                            stream: *id,
                            remains,
                        }),
                    ),
                    None => continue,
                },
            };
            if let (Next::Send(Message::Text(_)) | Next::Refuse(_), Some(it)) =
                (&next, stream.attachment())
            {
                it.shell.count_effort(cpus, user);
            }
            match next {
                Next::Send(message) => return Poll::Send(message),
                Next::Wait(until) => wake_at = wake_at.into_iter().chain(until).min(),
                Next::Last(frame) => {
                    self.streams.pop_back();
                    return Poll::Send(frame.into());
                }
                Next::Refuse(failure) => {
                    self.streams.pop_back();
                    self.refuse(id, failure);
                    return self.poll(now);
                }
            }
        }
        Poll::Wait(wake_at)
    }

    /// Queues the answer to a `list` or an `inspect`, in place of an older one where too many wait.
    pub fn answer(&mut self, frame: FromGateway) {
        let most = if matches!(frame, FromGateway::Sessions(_)) {
            1
        } else {
            MAX_LISTS
        };
        let mut alike = (0..self.outbox.len())
            .filter(|it| discriminant(&self.outbox[*it]) == discriminant(&frame));
        if let Some(oldest) = alike.nth_back(most - 1) {
            self.outbox.remove(oldest);
        }
        self.outbox.push_back(frame);
        let listed = self.outbox.iter().flat_map(|frame| match frame {
            FromGateway::Sessions(all) => &all[..],
            FromGateway::Inspected(answer) => &answer.sessions[..],
            _ => &[],
        });
        // Only commands can make a list long, and it is copied twice as it is sent.
        let commands = listed.filter_map(|it| it.program.command.as_ref());
        let bytes = 3 * commands.map(String::len).sum::<usize>();
        if let Err(failure) = self.charge.try_set(bytes.max(SOCKET_BYTES)) {
            (self.outbox, self.overflow) = (VecDeque::new(), Some(failure));
        }
        self.socket.wake.notify_one();
    }

    /// Whether any shell that this socket owns has yet to be closed.
    pub fn awaits_a_close(&self) -> bool {
        self.streams.iter().any(|(_, stream)| match stream {
            Stream::Owner(attachment) => attachment.shell.read(|it| it.closed().is_none()),
            Stream::Closing(_) => true,
            Stream::Guest(_) => false,
        })
    }

    /// Tells each terminal, once, how long a draining gateway leaves it.
    fn warn_of_drain(&mut self, now: Instant) {
        let Some(deadline) = self.terminals.services.lifecycle.drain.get() else {
            return;
        };
        let is_lost = |it: &Attachment| it.shell.read(|it| it.keeper().is_none());
        let terminals =
            (self.streams.iter()).filter(|(_, it)| it.attachment().is_some_and(is_lost));
        let told = std::mem::replace(&mut self.drain_told, terminals.map(|it| it.0).collect());
        let seconds = seconds_until(deadline.into_std(), now);
        let untold = self.drain_told.iter().filter(|id| !told.contains(id));
        (self.outbox).extend(untold.map(|&stream| FromGateway::Draining { stream, seconds }));
    }

    /// Warns and locks as the token's end comes, and says when to look again.
    fn follow_token(&mut self, now: Instant) -> Option<Instant> {
        if self.locked {
            return None;
        }
        let limits = &self.terminals.limits;
        if let Some(since) = self.grant.locked_since() {
            self.locked = true;
            self.streams
                .retain(|(_, it)| matches!(it, Stream::Closing(_)));
            let seconds = seconds_until(since.into_std() + limits.lock_grace, now);
            self.outbox.push_back(FromGateway::Locked { seconds });
            return None;
        }
        let expires = self.grant.expires().filter(|_| !self.warned)?.into_std();
        if now + limits.expiry_warning < expires {
            return Some(expires - limits.expiry_warning);
        }
        self.warned = true;
        let seconds = seconds_until(expires, now);
        self.outbox.push_back(FromGateway::Expiring { seconds });
        None
    }

    /// Ends a stream that the socket does not hold.
    fn refuse(&mut self, stream: StreamId, failure: Failure) {
        METRICS.refused(&failure);
        let (end, remains) = (End::Failed(failure), None);
        (self.outbox).extend([
            FromGateway::Ended { stream, end },
            FromGateway::Closed { stream, remains },
        ]);
    }
}

impl Stream {
    fn attachment(&self) -> Option<&Attachment> {
        match self {
            Self::Owner(attachment) => Some(attachment),
            Self::Guest(guest) => guest.attachment.as_ref(),
            Self::Closing(_) => None,
        }
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.owned.part(&self.socket);
    }
}
