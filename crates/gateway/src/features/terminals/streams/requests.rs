//! What a socket does with the client's frames.

use std::sync::Arc;

use porthole_audit::Outcome;
use porthole_basics::ids::{digest, hex, random_text};
use porthole_basics::lock;
use porthole_protocol::api::Feature;
use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::Program;
use porthole_protocol::session::{
    Data, FromClient, FromGateway, Inspection, Kind, Position, SessionInfo, StreamId,
};
use porthole_protocol::target::Target;
use porthole_session::{By, Event, Holder, Request, Role, Session, ViewerId, not_shared, stopping};
use serde_json::{Value, json};

use super::super::footprint::Footprint;
use super::super::shell::{Attachment, Shell, now};
use super::super::{check_target, durable, ended, helper_pod, malformed, process, remembered};
use super::{Guest, Stream, Streams};

/// The most answers that may wait for a client that does not read them.
const MAX_ANSWERS: usize = 1024;

/// What a frame asks for that takes a task.
pub enum Task {
    /// To run this new shell.
    Start(Arc<Shell>),
    /// To answer this `inspect`, or else a `list`.
    List(Option<Inspection>),
}

impl Streams {
    /// Takes a data frame. An error ends the socket.
    pub fn data(&mut self, message: &[u8]) -> Result<(), Failure> {
        let data = Data::parse(message).filter(|data| data.kind == Kind::Input);
        let data = data.ok_or_else(|| malformed("a binary message must be an input frame"))?;
        if self.grant.locked_since().is_some() || self.socket.superseded.is_cancelled() {
            return Ok(());
        }
        let attachment = self.attachment(data.stream);
        attachment.map_or(Ok(()), |it| it.type_in(data).map_err(malformed))
    }

    /// Takes a control frame, and gives what is left to do. An error ends the socket.
    pub(in super::super) fn control(&mut self, text: &str) -> Result<Option<Task>, Failure> {
        let frame = serde_json::from_str(text)
            .map_err(|error| malformed(&format!("a control frame cannot be read: {error}")))?;
        // Only streams that await the answer to `close` can be past the limit on streams.
        let closing = self
            .streams
            .len()
            .saturating_sub(self.terminals.max_streams());
        if self.outbox.len() + closing >= MAX_ANSWERS {
            let message = format!("{MAX_ANSWERS} answers are waiting for the client to read them");
            return Err(Failure::gateway(Refusal::Limit, message));
        }
        match frame {
            // The client has opened a later socket, so this one's frames are stale.
            _ if self.socket.superseded.is_cancelled() => {}
            FromClient::Hello(_) => return Err(malformed("hello comes only once")),
            FromClient::Ping => self.outbox.push_back(FromGateway::Heartbeat),
            FromClient::List => return Ok(Some(Task::List(None))),
            FromClient::Inspect(inspection) => return Ok(Some(Task::List(Some(inspection)))),
            FromClient::SignOut => drop(self.terminals.sign_out(self.grant.owner())),
            FromClient::Close { stream, session } => self.close(stream, session),
            _ if self.grant.locked_since().is_some() => {}
            FromClient::Open {
                stream,
                target,
                program,
                size,
            } => {
                let line = (
                    process::action(&program),
                    target.clone(),
                    process::details(&program),
                );
                let open = |it: &mut Self| it.open(stream, target, program, size);
                return Ok(self.begin(stream, line, open).flatten().map(Task::Start));
            }
            FromClient::Resume {
                stream,
                session,
                size,
                take,
                from,
            } => {
                let line = ("resume", self.cluster(), json!({"session": session}));
                let role = Role::Owner {
                    holder: self.holder(stream),
                    take,
                    size,
                };
                self.begin(stream, line, |it| it.resume(stream, &session, role, from));
            }
            FromClient::TakeUp {
                stream,
                session,
                size,
                take,
                from,
            } => {
                let line = ("take-up", self.cluster(), json!({}));
                let holder = self.holder(stream);
                let role = Role::Owner { holder, take, size };
                let take_up = |it: &mut Self| it.take_up(stream, *session, role, from);
                return Ok(self.begin(stream, line, take_up).flatten().map(Task::Start));
            }
            // A key may be good, for another cluster, so it is not logged.
            FromClient::Watch { stream, key, from } => {
                let line = ("watch", self.cluster(), json!({}));
                self.begin(stream, line, |it| it.watch(stream, key, from));
            }
            FromClient::Ack { stream, bytes } => self.tell(stream, |it| Event::Parsed(it, bytes)),
            FromClient::Resize { stream, size } => self.tell(stream, |it| Event::Resized(it, size)),
            FromClient::Share { stream, on } => {
                let note =
                    |failure: &Failure| self.note("share", &self.cluster(), failure, json!({}));
                self.may_share().inspect_err(note)?;
                if on {
                    self.terminals.services.audit.admit(&self.grant)?;
                }
                self.share(stream, on);
            }
            FromClient::WantKeyboard {
                stream,
                offset,
                reason,
            } => self.want_keyboard(stream, offset, reason.as_deref()),
            FromClient::PassKeyboard { stream, to } => {
                self.tell(stream, |it| Event::Passed(it, to))
            }
            FromClient::Name { stream, name } => self.tell(stream, |it| Event::Named(it, name)),
            FromClient::Detach { stream, keep } => {
                self.tell(stream, |it| Event::Detached(it, keep));
                self.remove(stream);
            }
        }
        Ok(None)
    }

    /// Starts a stream with `start`, or tells it why not and logs that as `line`.
    fn begin<T>(
        &mut self,
        stream: StreamId,
        line: (&'static str, Target, Value),
        start: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Option<T> {
        self.remove(stream);
        let most = self.terminals.max_streams();
        let started = match self.streams.len() < most {
            true => (self.terminals.services.audit.admit(&self.grant)).and_then(|()| start(self)),
            false => Err(Failure::gateway(
                Refusal::Limit,
                format!("one socket may carry {most} streams"),
            )),
        };
        let refuse = |failure| {
            self.note(line.0, &line.1, &failure, line.2);
            self.refuse(stream, failure);
        };
        started.map_err(refuse).ok()
    }

    fn open(
        &mut self,
        stream: StreamId,
        mut target: Target,
        program: Program,
        size: Size,
    ) -> Result<Option<Arc<Shell>>, Failure> {
        helper_pod::name_helper(&mut target, &program);
        check_target(&self.grant, &target, &program)?;
        self.terminals.wants_keeper(&target.cluster, &program)?;
        self.grant.for_reason(program.reason.as_deref())?;
        let (holder, terminals, identity) =
            (self.holder(stream), &self.terminals, self.grant.identity());
        let make = |others: &[Arc<Shell>]| {
            if terminals.services.lifecycle.is_draining() {
                return Err(stopping());
            }
            let footprint = Footprint::new(self.grant.memory(), size)?;
            let count =
                |are_so: &dyn Fn(&Shell) -> bool| others.iter().filter(|it| are_so(it)).count();
            let slot = match terminals.sessions.take(identity.key) {
                // One of the owner's may be idle, which takes an exec to find out.
                Err(_)
                    if count(&|it| it.read(Session::may_make_room))
                        > count(&|it| !it.has_slot() && it.read(|it| it.end().is_none())) =>
                {
                    None
                }
                slot => Some(slot?),
            };
            let request = Request {
                id: terminals.services.access.ids.mint(),
                mark: random_text::<16>(),
                opener: holder.clone(),
                owner: identity.name.clone(),
                target,
                program,
                size,
            };
            let session = Session::new(
                request.clone(),
                terminals.limits_of(&request.program),
                now(),
            );
            Ok(Shell::new(request, session, slot, footprint))
        };
        let (shell, is_new) = self
            .owned
            .find_or_add(|it| it.request.opener == holder, make)?;
        let role = Role::Owner {
            holder,
            take: false,
            size,
        };
        let attachment = shell.attach(role, Some(Position::default()), &self.socket.wake);
        self.streams.push_back((stream, Stream::Owner(attachment)));
        Ok(is_new.then_some(shell))
    }

    fn resume(
        &mut self,
        stream: StreamId,
        id: &str,
        role: Role,
        from: Option<Position>,
    ) -> Result<(), Failure> {
        let shell = self.find(|shell| shell.request.id == id)?;
        if matches!(role, Role::Owner { take: true, .. }) && shell.read(Session::can_be_taken_up) {
            return Err(durable::moved());
        }
        let attachment = shell.attach(role, from, &self.socket.wake);
        if shell.read(|it| it.has(attachment.viewer)) {
            let outcome = match shell.read(|it| it.end().is_some()) {
                true => Outcome::Problem("the session had ended".into()),
                false => Outcome::Succeeded,
            };
            self.note("resume", &shell.request.target, outcome, shell.about());
        }
        self.streams.push_back((stream, Stream::Owner(attachment)));
        Ok(())
    }

    fn take_up(
        &mut self,
        stream: StreamId,
        session: SessionInfo,
        role: Role,
        from: Option<Position>,
    ) -> Result<Option<Arc<Shell>>, Failure> {
        if session.keeper.is_none() {
            return Err(malformed("only a shell that has a keeper can be taken up"));
        }
        for old in self.owned.all(Session::can_be_taken_up) {
            if session.mark.as_ref() == Some(&old.request.mark) {
                old.tell(Event::Forgotten);
            }
        }
        let holder = self.holder(stream);
        let (shell, is_new) =
            remembered::adopt(&self.terminals, &self.grant, &self.owned, session, holder)?;
        let attachment = shell.attach(role, from, &self.socket.wake);
        if !is_new {
            self.note(
                "resume",
                &shell.request.target,
                Outcome::Succeeded,
                shell.about(),
            );
        }
        self.streams.push_back((stream, Stream::Owner(attachment)));
        Ok(is_new.then_some(shell))
    }

    fn watch(
        &mut self,
        stream: StreamId,
        key: String,
        from: Option<Position>,
    ) -> Result<(), Failure> {
        let shell = (lock(&self.terminals.shared).get(&digest(&key))).and_then(|it| it.upgrade());
        let shell = shell.filter(|it| it.request.target.cluster == self.grant.cluster());
        let key = Some(key).filter(|key| shell.as_ref().is_none_or(|it| it.request.id != *key));
        if key.is_some() {
            self.may_share()?;
        }
        let (shell, audit) = (
            shell.ok_or_else(not_shared)?,
            &self.terminals.services.audit,
        );
        let charge = self.grant.memory().take(Guest::BYTES)?;
        let mut details = shell.about();
        details["overseer"] = key.is_none().then_some(true).into();
        let activity = audit.begin("watch", &self.grant, &shell.request.target, details);
        let name = self.grant.identity().name.clone().unwrap_or_default();
        let client = hex(&self.grant.identity().key) + &self.socket.client;
        let holder = Holder { client, stream };
        let asked = (Role::Guest { holder, key, name }, from);
        let guest = Guest::new(
            &self.grant,
            shell,
            asked,
            &self.socket.wake,
            activity,
            charge,
        );
        self.streams.push_back((stream, Stream::Guest(guest)));
        Ok(())
    }

    /// A guest who types goes into the pod as anyone does, with a reason and a line in the log.
    fn want_keyboard(&mut self, stream: StreamId, offset: u64, reason: Option<&str>) {
        let found = self.streams.iter().find(|(id, _)| *id == stream);
        let Some((_, Stream::Guest(guest))) = found else {
            return self.tell(stream, |it| Event::Wanted(it, offset));
        };
        let Some(place) = &guest.attachment else {
            return;
        };
        let admitted = self.terminals.services.audit.admit(&self.grant);
        match admitted.and_then(|()| self.grant.for_reason(reason)) {
            Ok(grant) => {
                guest.permit.recheck_now();
                place.ask_for_keyboard(offset, (&grant).into());
            }
            Err(failure) => {
                let shell = &place.shell;
                self.note("keyboard", &shell.request.target, &failure, shell.about());
                (self.outbox).push_back(FromGateway::KeyboardRefused { stream, failure });
            }
        }
    }

    fn may_share(&self) -> Result<(), Failure> {
        (self.terminals.services.access.clusters).allow(self.grant.cluster(), Feature::Sharing)
    }

    fn share(&mut self, stream: StreamId, on: bool) -> Option<()> {
        let Attachment { shell, viewer } = self.attachment(stream)?;
        let shared_as = || shell.read(|it| it.share().map(str::to_owned));
        let old = shell.read(|it| it.is_in_control(*viewer)).then(shared_as)?;
        let mut shared = lock(&self.terminals.shared);
        shell.tell(Event::Shared(
            *viewer,
            on.then(|| self.terminals.services.access.ids.mint()),
        ));
        let key = shared_as();
        let has_changed = old != key;
        old.and_then(|old| shared.remove(&digest(old)));
        shared.extend(key.iter().map(|key| (digest(key), Arc::downgrade(shell))));
        drop(shared);
        if has_changed {
            tracing::info!(session = shell.request.id, on, "sharing changed");
            let action = if on { "share" } else { "unshare" };
            self.note(
                action,
                &shell.request.target,
                Outcome::Succeeded,
                shell.about(),
            );
        }
        self.outbox.push_back(FromGateway::Shared { stream, key });
        Some(())
    }

    fn close(&mut self, stream: StreamId, id: Option<String>) {
        let holder = self.holder(stream);
        let found = self.find(|shell| match &id {
            Some(id) => shell.request.id == *id,
            None => shell.read(|it| it.is_held_by(&holder)),
        });
        // Only now, since a stream that waits for a link holds its shell no longer than that.
        self.remove(stream);
        match found {
            Ok(shell) => {
                shell.stop(ended("the session's owner closed it"), By::Owner);
                self.streams.push_back((stream, Stream::Closing(shell)));
            }
            Err(failure) => (self.outbox).push_back(FromGateway::Closed {
                stream,
                remains: Some(failure),
            }),
        }
    }

    fn find(&self, is_it: impl Fn(&Shell) -> bool) -> Result<Arc<Shell>, Failure> {
        self.owned.find(is_it).ok_or_else(|| {
            let message = "this sign-in has no such session: it has ended, the gateway has \
                           restarted, or the token is another user's";
            Failure::gateway(Refusal::UnknownSession, message)
        })
    }

    /// Tells the shell of `stream`, if it has one, what its viewer did.
    fn tell(&self, stream: StreamId, event: impl FnOnce(ViewerId) -> Event<'static>) {
        if let Some(Attachment { shell, viewer }) = self.attachment(stream) {
            shell.tell(event(*viewer));
        }
    }

    fn note(
        &self,
        action: &'static str,
        target: &Target,
        outcome: impl Into<Outcome>,
        details: Value,
    ) {
        (self.terminals.services.audit).note(action, &self.grant, target, outcome, details);
    }

    fn cluster(&self) -> Target {
        Target {
            cluster: self.grant.cluster().into(),
            ..Target::default()
        }
    }

    fn holder(&self, stream: StreamId) -> Holder {
        let client = self.socket.client.clone();
        Holder { client, stream }
    }

    fn attachment(&self, stream: StreamId) -> Option<&Attachment> {
        self.streams
            .iter()
            .find(|(id, _)| *id == stream)?
            .1
            .attachment()
    }

    fn remove(&mut self, stream: StreamId) {
        self.streams.retain(|(id, _)| *id != stream);
    }
}
