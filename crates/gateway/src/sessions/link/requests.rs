//! What a link does with the client's frames.

use std::sync::Arc;

use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::Program;
use porthole_protocol::session::{Data, FromClient, FromGateway, Kind, Position, StreamId};
use porthole_protocol::target::{Target, is_name};

use super::{Effect, Guest, Link, Stream};
use crate::sessions::attachment::{Attachment, not_shared};
use crate::sessions::guest::Pass;
use crate::sessions::output::Output;
use crate::sessions::process::stopping;
use crate::sessions::registry::SPARE;
use crate::sessions::session::{Holder, Request, Session};

/// The most answers that may wait for a client that does not read them.
const MAX_ANSWERS: usize = 1024;

impl Link {
    /// Takes a data frame. An error ends the socket.
    pub fn data(&mut self, message: &[u8]) -> Result<(), Failure> {
        let data = Data::parse(message)
            .filter(|data| data.kind == Kind::Input)
            .ok_or_else(|| malformed("a binary message must be an input frame"))?;
        let allowed = self.credential.locked_since().is_none() && !self.is_superseded();
        match self.attachment(data.stream) {
            Some(attachment) if allowed => attachment.input(data).map_err(malformed),
            _ => Ok(()),
        }
    }

    /// Takes a control frame. An error ends the socket.
    pub fn control(&mut self, text: &str) -> Result<Option<Effect>, Failure> {
        let frame = serde_json::from_str(text)
            .map_err(|error| malformed(&format!("a control frame cannot be read: {error}")))?;
        // Only streams that await the answer to `close` can be past the limit on streams.
        let closing = self.streams.len().saturating_sub(self.max_streams());
        if self.outbox.len() + closing >= MAX_ANSWERS {
            let message = format!("{MAX_ANSWERS} answers are waiting for the client to read them");
            return Err(Failure::gateway(Refusal::Limit, message));
        }
        match frame {
            _ if self.is_superseded() => {}
            FromClient::Hello(_) => return Err(malformed("hello comes only once")),
            FromClient::Ping => self.outbox.push_back(FromGateway::Heartbeat),
            FromClient::List => self.list(),
            FromClient::SignOut => {
                // First, so that its own sockets are told of that and not of their handle.
                self.sign_in.sign_out();
                self.registry.handles.end(self.sign_in.identity.key);
            }
            FromClient::Close { stream, session } => self.close(stream, session),
            _ if self.credential.locked_since().is_some() => {}
            FromClient::Open {
                stream,
                target,
                program,
                size,
            } => return Ok(self.begin(stream, |link| link.open(stream, target, program, size))),
            FromClient::Resume {
                stream,
                session,
                size,
                take,
                from,
            } => {
                return Ok(self.begin(stream, |link| {
                    let session = link.find(|each| each.id == session)?;
                    link.attach(stream, session.clone(), take, size, from);
                    let attached = link.attachment(stream).is_some();
                    Ok(attached.then_some(Effect::Did("resume", session)))
                }));
            }
            FromClient::Watch { stream, key, from } => {
                return Ok(self.begin(stream, |link| link.watch(stream, key, from)));
            }
            FromClient::Ack { stream, bytes } => {
                if let Some(attachment) = self.attachment(stream) {
                    attachment.acknowledge(bytes);
                }
            }
            FromClient::Resize { stream, size } => {
                if let Some(attachment) = self.attachment(stream) {
                    attachment.control(|state| attachment.session.resize(state, size));
                }
            }
            FromClient::Share { stream, on } => {
                self.sharing.clone()?;
                return Ok(self.share(stream, on));
            }
            FromClient::Detach { stream } => {
                if let Some(Stream::Owner(attachment)) = self.remove(stream) {
                    attachment.detach();
                }
            }
        }
        Ok(None)
    }

    /// Starts a stream with `start`, or tells it why not.
    fn begin(
        &mut self,
        stream: StreamId,
        start: impl FnOnce(&mut Self) -> Result<Option<Effect>, Failure>,
    ) -> Option<Effect> {
        self.remove(stream);
        let most = self.max_streams();
        let started = if self.streams.len() < most {
            start(self)
        } else {
            let message = format!("one socket may carry {most} streams");
            Err(Failure::gateway(Refusal::Limit, message))
        };
        started.unwrap_or_else(|failure| {
            self.refuse(stream, failure.clone());
            Some(Effect::Refused(failure))
        })
    }

    fn open(
        &mut self,
        stream: StreamId,
        mut target: Target,
        program: Program,
        size: Size,
    ) -> Result<Option<Effect>, Failure> {
        if target.cluster != self.cluster {
            return Err(malformed("the target is not in this socket's cluster"));
        }
        if program.attach.is_some() && (program.node.is_some() || program.command.is_some()) {
            return Err(malformed("an attach can have no node and no command"));
        }
        if program.node.is_some() {
            crate::debug::node::aim(&mut target);
        }
        let names = [
            Some(&target.namespace),
            Some(&target.pod),
            target.container.as_ref(),
            program.node.as_ref(),
        ];
        if let Some(name) = names.into_iter().flatten().find(|name| !is_name(name)) {
            let message = format!("no namespace, pod, container or node can be named {name:?}");
            return Err(malformed(&message));
        }
        let opener = self.holder(stream);
        let identity = &self.sign_in.identity;
        let make = || {
            if self.registry.drains_until().is_some() {
                return Err(stopping());
            }
            let slot = self.registry.sessions.take(identity.key)?;
            let request = Request {
                opener: opener.clone(),
                owner: identity.name.clone(),
                target,
                program,
            };
            let output = Output::new(size, self.registry.limits.buffer);
            Ok(Session::new(request, output, slot))
        };
        let is_repeat = |session: &Session| session.request.opener == opener;
        let (session, new) = self.sign_in.find_or_add(is_repeat, make)?;
        let from = Some(Position::default());
        self.attach(stream, session.clone(), false, size, from);
        Ok(new.then_some(Effect::Start(session)))
    }

    fn attach(
        &mut self,
        stream: StreamId,
        session: Arc<Session>,
        take: bool,
        size: Size,
        from: Option<Position>,
    ) {
        let (holder, wake) = (self.holder(stream), self.presence.wake.clone());
        match Attachment::owner(session, holder, take, size, from, wake) {
            Some(attachment) => self.streams.push_back((stream, Stream::Owner(attachment))),
            None => self.outbox.push_back(FromGateway::TakenOver { stream }),
        }
    }

    fn watch(
        &mut self,
        stream: StreamId,
        key: String,
        from: Option<Position>,
    ) -> Result<Option<Effect>, Failure> {
        self.sharing.clone()?;
        let session = (self.registry.shared(&key))
            .filter(|session| session.request.target.cluster == self.cluster)
            .ok_or_else(not_shared)?;
        let pass = Arc::new(Pass::default());
        let guest = Guest {
            session: session.clone(),
            key,
            from,
            pass: pass.clone(),
            attachment: None,
            _checks: pass.unwanted.clone().drop_guard(),
        };
        self.streams.push_back((stream, Stream::Guest(guest)));
        Ok(Some(Effect::Vet(session, pass)))
    }

    fn share(&mut self, stream: StreamId, on: bool) -> Option<Effect> {
        let registry = self.registry.clone();
        let attachment = self.attachment(stream)?;
        let key = attachment.control(|state| {
            if on {
                let key = state.share.get_or_insert_with(crate::peers::mint);
                registry.share(key, &attachment.session);
            } else if let Some(key) = state.unshare() {
                registry.unshare(&key);
            }
            state.share.clone()
        })?;
        let session = attachment.session.clone();
        tracing::info!(session = session.id, on, "sharing changed");
        self.outbox.push_back(FromGateway::Shared { stream, key });
        Some(Effect::Did(if on { "share" } else { "unshare" }, session))
    }

    fn close(&mut self, stream: StreamId, id: Option<String>) {
        self.remove(stream);
        let holder = self.holder(stream);
        let found = self.find(|session| match &id {
            Some(id) => session.id == *id,
            None => session.state().holder == holder,
        });
        let session = match found {
            Ok(session) => session,
            Err(failure) => {
                let remains = Some(failure);
                return (self.outbox).push_back(FromGateway::Closed { stream, remains });
            }
        };
        let reason = "the session's owner closed it";
        session.stop(Failure::gateway(Refusal::SessionEnded, reason));
        self.streams.push_back((stream, Stream::Closing(session)));
    }

    fn list(&mut self) {
        let answer = FromGateway::Sessions(self.sign_in.running(&self.registry.limits));
        // A list can be long, so only the newest waits.
        (self.outbox).retain(|frame| !matches!(frame, FromGateway::Sessions(_)));
        self.outbox.push_back(answer);
    }

    fn find(&self, is_it: impl Fn(&Session) -> bool) -> Result<Arc<Session>, Failure> {
        let mut sessions = self.sign_in.sessions().into_iter();
        sessions.find(|session| is_it(session)).ok_or_else(|| {
            let message = "this sign-in has no such session: it has ended, the gateway has \
                           restarted, or the token is another user's";
            Failure::gateway(Refusal::UnknownSession, message)
        })
    }

    fn max_streams(&self) -> usize {
        self.registry.limits.max_sessions_per_user + SPARE
    }

    fn holder(&self, stream: StreamId) -> Holder {
        let client = self.presence.client.clone();
        Holder { client, stream }
    }

    fn attachment(&mut self, stream: StreamId) -> Option<&mut Attachment> {
        match &mut self.streams.iter_mut().find(|(id, _)| *id == stream)?.1 {
            Stream::Owner(attachment) => Some(attachment),
            Stream::Guest(guest) => guest.attachment.as_mut(),
            Stream::Closing(_) => None,
        }
    }

    fn remove(&mut self, stream: StreamId) -> Option<Stream> {
        let index = self.streams.iter().position(|(id, _)| *id == stream)?;
        self.streams.remove(index).map(|(_, stream)| stream)
    }
}

fn malformed(message: &str) -> Failure {
    let message = &message[..message.floor_char_boundary(500)];
    Failure::gateway(Refusal::BadRequest, message)
}
