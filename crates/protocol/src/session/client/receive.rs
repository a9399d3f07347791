//! What a client makes of the gateway's messages.

use super::stream::{Stream, Wish};
use super::{Client, Event, StreamEvent};
use crate::failure::{Failure, Refusal};
use crate::launch::End;
use crate::session::{Data, FromClient, FromGateway, Message, SessionInfo, StreamId, Welcome};

impl Client {
    /// The socket has delivered a message. Frames from a newer gateway that
    /// mean nothing here are ignored.
    pub fn received(&mut self, message: Message, now: u64) {
        let Some(link) = &mut self.link else { return };
        link.liveness.heard(now);
        match message {
            Message::Text(text) => {
                if let Ok(frame) = serde_json::from_str(&text) {
                    self.control(frame, now);
                }
            }
            Message::Binary(bytes) => {
                if let Some(data) = Data::parse(&bytes) {
                    self.data(data);
                }
            }
        }
    }

    fn data(&mut self, data: Data) {
        match self.attached(data.stream).map(|found| found.receive(data)) {
            Some(Ok(events)) => self.emit_all(data.stream, events),
            // A new socket starts again from the last good offset.
            Some(Err(_)) => self.give_up(Event::Dead),
            None => {}
        }
    }

    fn control(&mut self, frame: FromGateway, now: u64) {
        match frame {
            FromGateway::Welcome(welcome) => self.welcomed(welcome, now),
            FromGateway::Refused(failure) => self.give_up(Event::Refused(failure)),
            FromGateway::Heartbeat => {}
            FromGateway::Attached { stream, session } => self.attach(stream, session),
            FromGateway::Ack { stream, offset } => {
                if let Some(found) = self.attached(stream) {
                    found.input_acknowledged(offset);
                }
            }
            FromGateway::Snapshot {
                stream,
                offset,
                size,
                length,
                brief,
            } => {
                if let Some(found) = self.attached(stream) {
                    found.snapshot_begins(offset, size, length, brief);
                    let events = found.whole_snapshot();
                    self.emit_all(stream, events);
                }
            }
            FromGateway::Viewers {
                stream,
                owner,
                guests,
                overseers,
            } => {
                if self.attached(stream).is_some() {
                    self.emit(
                        stream,
                        StreamEvent::Viewers {
                            owner,
                            guests,
                            overseers,
                        },
                    );
                }
            }
            FromGateway::Keyboard { stream, state } => self.keyboard_changed(stream, state),
            FromGateway::KeyboardRefused { stream, failure } => {
                self.emit(stream, StreamEvent::KeyboardRefused(failure));
            }
            FromGateway::Dropped { stream, bytes } => {
                self.emit(stream, StreamEvent::Dropped(bytes));
            }
            FromGateway::Recording { stream, state } => {
                if self.attached(stream).is_some() {
                    self.emit(stream, StreamEvent::Recording(state));
                }
            }
            FromGateway::Link { stream, up } => {
                if let Some(found) = self.attached(stream) {
                    found.unlinked = !up;
                    self.emit(stream, StreamEvent::Linked(up));
                }
            }
            FromGateway::Unreached { stream, failure } => {
                if self.stream(stream).is_some_and(|found| !found.ended) {
                    self.emit(stream, StreamEvent::Unreached(failure));
                }
            }
            FromGateway::Shared { stream, key } => {
                if let Some(found) = self.attached(stream) {
                    found.shares.pop_front();
                    self.emit(stream, StreamEvent::Shared(key));
                }
            }
            FromGateway::Draining { stream, seconds } => {
                if self.stream(stream).is_some() {
                    self.emit(stream, StreamEvent::Draining(seconds));
                }
            }
            FromGateway::Cause { stream, words } => {
                if self.stream(stream).is_some_and(|found| !found.ended) {
                    self.emit(stream, StreamEvent::Cause(words));
                }
            }
            FromGateway::Inspected(answer) => {
                self.inspections.retain(|it| it.request != answer.request);
                if let Some(link) = &mut self.link
                    && link.reminders.contains(&answer.request)
                {
                    link.reminders.retain(|it| *it != answer.request);
                    self.send_sign_out();
                }
                self.events.push_back(Event::Inspected(answer));
            }
            FromGateway::Ended { stream, end } if self.begins_to_move(stream, &end) => {}
            FromGateway::Closed { stream, remains } if self.moves(stream, &remains, now) => {}
            FromGateway::Ended { stream, end } => self.end(stream, end),
            FromGateway::Closed { stream, remains } => self.finish(stream, remains),
            FromGateway::TakenOver { stream } => {
                // A stream that is closing waits for the answer to that.
                let open = |found: &mut Stream| !matches!(found.wish, Wish::Close { .. });
                if self.stream(stream).is_some_and(open) {
                    self.streams.retain(|each| each.id() != stream);
                    self.emit(stream, StreamEvent::TakenOver);
                }
            }
            FromGateway::Sessions(sessions) => {
                self.listing = false;
                self.events.push_back(Event::Sessions(sessions));
            }
            FromGateway::Expiring { seconds } => self.events.push_back(Event::Expiring(seconds)),
            FromGateway::Locked { seconds } => self.lock(seconds),
            FromGateway::SignedOut { remaining } => {
                self.streams.clear();
                self.inspections.clear();
                (self.listing, self.signing_out) = (false, false);
                self.give_up(Event::SignedOut(remaining));
            }
        }
    }

    fn welcomed(&mut self, welcome: Welcome, now: u64) {
        let Some(link) = &mut self.link else { return };
        link.liveness.welcomed(now, welcome.heartbeat_ms);
        link.welcome = Some(welcome.clone());
        let could_rerun = |stream: &Stream| stream.could_rerun(&welcome.epoch);
        while let Some(stream) = self.streams.iter().find(|s| could_rerun(s)).map(Stream::id) {
            let message = "the link broke as the command was sent, and the gateway no longer \
                           knows whether it ran";
            let message = message.to_owned();
            self.end(stream, End::Failed(Failure::Lost { message }));
            self.finish(stream, None);
        }
        for inspection in self
            .inspections
            .clone()
            .into_iter()
            .filter(|it| !super::is_short(it))
        {
            self.send_inspection(inspection);
        }
        let locked = welcome.locked_seconds;
        self.events.push_back(Event::Ready(welcome));
        match locked {
            Some(seconds) => self.lock(seconds),
            None if std::mem::take(&mut self.locked) => self.events.push_back(Event::Unlocked),
            None => {}
        }
    }

    fn lock(&mut self, seconds: u32) {
        self.locked = true;
        for stream in &mut self.streams {
            stream.attached = false;
        }
        self.events.push_back(Event::Locked(seconds));
    }

    fn attach(&mut self, stream: StreamId, mut info: Box<SessionInfo>) {
        let Some(found) = self.stream(stream) else {
            return;
        };
        match (&mut found.wish, info.id.clone()) {
            (Wish::Close { started, .. }, _) => return *started = true,
            (Wish::Watch { .. }, _) | (_, None) => {}
            (wish, Some(session)) => {
                let take = false;
                *wish = Wish::Resume { session, take };
            }
        }
        found.attached = true;
        found.durable = info.keeper.is_some().then(|| info.clone());
        // It came back only to hear how the hang-up went.
        if found.ended {
            return;
        }
        let shares = found.shares.clone();
        if let Some(name) = found.name.clone().filter(|name| *name != info.name) {
            info.name.clone_from(&name);
            self.send(FromClient::Name { stream, name });
        }
        for on in shares {
            self.send(FromClient::Share { stream, on });
        }
        self.emit(stream, StreamEvent::Attached(info));
    }

    fn end(&mut self, stream: StreamId, end: End) {
        let Some(found) = self.stream(stream) else {
            return;
        };
        if !std::mem::replace(&mut found.ended, true) && !matches!(found.wish, Wish::Close { .. }) {
            self.emit(stream, StreamEvent::Ended(end));
        }
    }

    fn finish(&mut self, stream: StreamId, remains: Option<Failure>) {
        let Some(found) = self.stream(stream) else {
            return;
        };
        // The gateway cannot know that an `open` it never saw started nothing.
        let never_started = matches!(found.wish, Wish::Close { started: false, .. });
        let remains = remains.filter(|why| !(never_started && why.is(Refusal::UnknownSession)));
        self.detach(stream);
        self.emit(stream, StreamEvent::Closed(remains));
    }

    pub(super) fn attached(&mut self, stream: StreamId) -> Option<&mut Stream> {
        self.stream(stream).filter(|found| found.attached)
    }

    fn emit_all(&mut self, stream: StreamId, events: Vec<StreamEvent>) {
        for event in events {
            self.emit(stream, event);
        }
    }
}
