//! The task of one session socket.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use porthole_protocol::api::Feature;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{self, FromGateway};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_tungstenite::tungstenite::{self, Message};

use super::credential::Credential;
use super::greeting::{Accepted, greet};
use super::guest::Vetting;
use super::limits::Limits;
use super::link::{Effect, Link, Poll};
use super::recheck::Checks;
use super::relay::Relay;
use super::sign_in::{Presence, SignIn};
use super::tether::Tether;
use super::{lock, process, trail};
use crate::apart::apart;
use crate::audit::{Actor, Outcome};
use crate::caller::Caller;
use crate::peers::Arrival;
use crate::serve::Gateway;
use crate::socket::{self, CLOSE_WAIT, Socket};
use crate::upstream::Upstream;

/// How many pings a peer may miss.
const MISSED_PINGS: u32 = 10;
/// The least time that a peer is given, however short the heartbeat.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

/// Serves a socket until it ends. With its `arrival`, it can reach other replicas.
pub async fn serve(
    gateway: Arc<Gateway>,
    caller: Result<Caller, Failure>,
    tether: Tether,
    actor: Actor,
    arrival: Option<Arrival>,
    mut socket: Socket,
) {
    let greeting = async {
        let mut actor = actor;
        let accepting = async {
            let accepted = greet(&gateway, caller?, &mut socket).await?;
            actor.accept(&accepted.identity);
            Connection::new(&gateway, accepted, &actor, arrival)
        };
        let accepted = gateway.shutdown.run_until_cancelled(accepting).await;
        match accepted.unwrap_or_else(|| Err(process::stopping())) {
            Ok(connection) => Some((connection, socket)),
            Err(failure) => {
                gateway.audit.turned_away(&actor, "", &failure);
                part(socket, FromGateway::Refused(failure)).await;
                None
            }
        }
    };
    // Boxed, so that what it needed is not kept for the life of the socket.
    let Some((connection, socket)) = Box::pin(greeting).await else {
        return;
    };
    crate::admission::welcome();
    let (mut sink, mut source) = socket.split();
    let last = tokio::select! {
        biased;
        () = apart(connection.presence.superseded.cancelled()) => None,
        failure = apart(connection.mind_handle(&tether)) => Some(FromGateway::Refused(failure)),
        failure = apart(connection.read(&mut source)) => failure.map(FromGateway::Refused),
        last = apart(connection.write(&mut sink)) => last,
        last = apart(connection.mind_token()) => Some(last),
    };
    drop(connection);
    if let (Some(last), Ok(socket)) = (last, sink.reunite(source)) {
        part(socket, last).await;
    }
}

async fn part(mut socket: Socket, last: FromGateway) {
    if let FromGateway::Refused(failure) = &last {
        crate::metrics::METRICS.refused(failure);
    }
    let sending = socket.send(to_wire(last.into()));
    if let Ok(Ok(())) = timeout(CLOSE_WAIT, sending).await {
        socket::close(socket).await;
    }
}

/// An accepted socket. Its directions run apart, so that input never waits
/// behind output.
struct Connection {
    gateway: Arc<Gateway>,
    upstream: Upstream,
    cluster: String,
    credential: Arc<Credential>,
    sign_in: Arc<SignIn>,
    presence: Arc<Presence>,
    link: Mutex<Link>,
    actor: Arc<Actor>,
    relay: Option<Box<Relay>>,
}

impl Connection {
    fn new(
        gateway: &Arc<Gateway>,
        accepted: Accepted,
        actor: &Actor,
        arrival: Option<Arrival>,
    ) -> Result<Self, Failure> {
        let Accepted {
            hello,
            upstream,
            identity,
            credential,
        } = accepted;
        let registry = &gateway.sessions.registry;
        let mut link = Link::new(registry, &hello, identity, credential.clone())?;
        link.sharing = gateway.clusters.allow(&hello.cluster, Feature::Sharing);
        let relay = (gateway.peers.clone().zip(arrival))
            .map(|way| Box::new(Relay::new(gateway, way, &hello, &link, credential.clone())));
        Ok(Self {
            relay,
            gateway: gateway.clone(),
            upstream,
            cluster: hello.cluster,
            credential,
            sign_in: link.sign_in.clone(),
            presence: link.presence.clone(),
            link: Mutex::new(link),
            actor: Arc::new(actor.clone()),
        })
    }

    fn limits(&self) -> &Limits {
        &self.gateway.config.sessions
    }

    fn patience(&self) -> Duration {
        (self.limits().heartbeat * MISSED_PINGS).max(LEAST_PATIENCE)
    }

    /// Takes frames until the peer goes, or sends one that must be refused.
    async fn read(&self, source: &mut SplitStream<Socket>) -> Option<Failure> {
        loop {
            let message = timeout(self.patience(), source.next()).await.ok()??;
            if let (Some(relay), Ok(message)) = (&self.relay, &message) {
                match Box::pin(relay.take(message)).await {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(failure) => return Some(failure),
                }
            }
            let handled = match message {
                Ok(Message::Text(text)) => {
                    let handled = lock(&self.link).control(&text);
                    if let Ok(Some(Effect::Refused(failure))) | Err(failure) = &handled {
                        trail::refused(
                            &self.gateway.audit,
                            &self.actor,
                            &self.cluster,
                            &text,
                            failure,
                        );
                    }
                    handled
                }
                // Input gives the writer nothing to do until it has gone on.
                Ok(Message::Binary(bytes)) => match lock(&self.link).data(&bytes) {
                    Ok(()) => continue,
                    Err(failure) => Err(failure),
                },
                // After a close, one more read sends the answer to it.
                Ok(_) => continue,
                Err(error) => return read_failure(&error, self.limits()),
            };
            match handled {
                Ok(Some(effect)) => self.perform(effect),
                Ok(None) => {}
                Err(failure) => return Some(failure),
            }
            self.presence.wake.notify_one();
        }
    }

    fn perform(&self, effect: Effect) {
        let (gateway, upstream) = (self.gateway.clone(), self.upstream.clone());
        match effect {
            Effect::Start(session) => {
                let running = process::run(
                    gateway,
                    upstream,
                    self.actor.clone(),
                    self.sign_in.clone(),
                    session,
                );
                self.gateway.tasks.spawn(running);
            }
            Effect::Refused(_) => {}
            Effect::Did(action, session) => {
                let (target, about) = (&session.request.target, || trail::about(&session));
                (gateway.audit).note(action, &self.actor, target, Outcome::Succeeded, about);
            }
            Effect::Vet(session, pass) => {
                let (target, about) = (&session.request.target, || trail::about(&session));
                let activity = gateway.audit.begin("watch", &self.actor, target, about);
                let guest = Vetting {
                    upstream,
                    credential: self.credential.clone(),
                    presence: self.presence.clone(),
                    name: self.sign_in.identity.name.clone(),
                };
                let recheck = self.limits().recheck;
                tokio::spawn(async move {
                    let vetting = guest.run(&session, &pass, recheck);
                    pass.unwanted.run_until_cancelled(vetting).await;
                    activity.end(pass.denied.get().map_or(Outcome::Closed, Outcome::from));
                });
            }
        }
    }

    /// Sends frames until the peer goes, or one is the last.
    async fn write(&self, sink: &mut SplitSink<Socket, Message>) -> Option<FromGateway> {
        let heartbeat = self.limits().heartbeat;
        let mut next_ping = Instant::now() + heartbeat;
        let mut next_heartbeat = next_ping;
        loop {
            let now = Instant::now();
            let stopping = self.gateway.shutdown.is_cancelled();
            let message = if now >= next_ping {
                next_ping = now + heartbeat;
                Message::Ping(Default::default())
            } else {
                // Asked first, so that a close cannot slip in between the two.
                let finished = stopping && !lock(&self.link).awaits_a_close();
                let own = || lock(&self.link).poll(now);
                let polled = self.relay.as_ref().map_or_else(own, |it| it.poll(own));
                let message = match polled {
                    Poll::Send(message) => message,
                    Poll::Last(frame) => return Some(frame),
                    Poll::Wait(_) if finished => {
                        return Some(FromGateway::Refused(process::stopping()));
                    }
                    Poll::Wait(_) if now >= next_heartbeat => FromGateway::Heartbeat.into(),
                    Poll::Wait(until) => {
                        let until = until.unwrap_or(next_ping).min(next_ping);
                        tokio::select! {
                            () = self.presence.wake.notified() => {}
                            () = sleep_until(until.min(next_heartbeat)) => {}
                            () = self.gateway.shutdown.cancelled(), if !stopping => {}
                        }
                        continue;
                    }
                };
                next_heartbeat = now + heartbeat;
                to_wire(message)
            };
            let sending = timeout(self.patience(), sink.send(message));
            sending.await.ok()?.ok()?;
        }
    }

    /// Returns when the user of the socket's handle signs out of another
    /// sign-in. This one's sign-out has an answer of its own.
    async fn mind_handle(&self, tether: &Tether) -> Failure {
        let failure = tether.cut().await;
        if self.sign_in.is_signing_out() {
            return std::future::pending().await;
        }
        failure
    }

    /// Checks the socket's token until it is no longer good, and then gives the
    /// socket as long as the sessions have. The result is its last frame.
    async fn mind_token(&self) -> FromGateway {
        let checks = Checks {
            upstream: &self.upstream,
            cluster: &self.cluster,
            credential: &self.credential,
            every: self.limits().recheck,
        };
        let since = checks.until_locked(&self.sign_in).await;
        self.presence.wake.notify_one();
        let end = since + self.limits().lock_grace + CLOSE_WAIT;
        if timeout_at(end, checks.until_accepted()).await.is_ok() {
            // No refusal, so that the client comes back at once and is judged anew.
            return FromGateway::Heartbeat;
        }
        let message = "the token is no longer good, and no new one came in time";
        FromGateway::Refused(Failure::gateway(Refusal::SessionEnded, message))
    }
}

/// A frame as the WebSocket library wants it.
pub fn to_wire(message: session::Message) -> Message {
    match message {
        session::Message::Text(text) => Message::text(text),
        session::Message::Binary(bytes) => Message::binary(bytes),
    }
}

/// What to tell a peer whose message could not be read, unless the link broke.
pub fn read_failure(error: &tungstenite::Error, limits: &Limits) -> Option<Failure> {
    let tungstenite::Error::Capacity(_) = error else {
        return None;
    };
    let most = limits.max_frame;
    let message = format!("a message may have {most} bytes; --session-max-frame raises that");
    Some(Failure::gateway(Refusal::Limit, message))
}
