//! The task of one session socket.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::Response;
use futures_util::future::BoxFuture;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use porthole_access::{Caller, Grant};
use porthole_audit::Party;
use porthole_basics::lock;
use porthole_basics::metrics::METRICS;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{
    self, FromClient, FromGateway, Hello, Inspection, SECRET_LENGTH, SUBPROTOCOL,
};
use porthole_session::stopping;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::owner::{ClientSocket, OwnedShells};
use super::streams::{Poll, Streams, Task};
use super::{OthersShells, Terminals, ended, life, listing};
use crate::edge::caller;
use crate::edge::refusal::{Refused, bad_request};
use crate::edge::socket::{self, CLOSE_WAIT, Handshake, Socket};

/// How long a caller may take to say hello.
const HELLO_WAIT: Duration = Duration::from_secs(5);
/// How many pings a peer may miss.
const MISSED_PINGS: u32 = 10;
/// The least time that a peer is given, however short the heartbeat.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

/// How many lists of one socket are made at once, and how many more may wait before its input does.
const LISTS: usize = 8;

/// Carries those of a socket's streams whose shells this gateway does not hold.
pub trait Elsewhere: Send + Sync {
    /// Takes the client's message unless it is for here, and says whether it
    /// did. An error ends the socket.
    fn take<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<bool, Failure>>;

    /// The owner's shells there, after those with these ids, or all, have been checked.
    fn shells(&self, check: Option<Vec<String>>) -> OthersShells<'_>;

    /// The next message, from `here` and from elsewhere in turn.
    fn poll(&self, here: &dyn Fn() -> Poll) -> Poll;
}

/// Among a request's extensions, this gives its socket an [`Elsewhere`].
pub type ElsewhereFactory = Arc<dyn Fn(&Hello, &Streams) -> Box<dyn Elsewhere> + Send + Sync>;

/// Where the lists that a client wants wait their turn.
type Lists = mpsc::Sender<Option<Box<Inspection>>>;

/// An accepted socket. Its directions run side by side, so that input never
/// waits behind output.
struct Connection {
    terminals: Arc<Terminals>,
    grant: Grant,
    owned: Arc<OwnedShells>,
    socket: Arc<ClientSocket>,
    streams: Mutex<Streams>,
    elsewhere: Option<Box<dyn Elsewhere>>,
}

/// Accepts a session socket. What is wrong with its token is said in band.
pub async fn accept(
    State(terminals): State<Arc<Terminals>>,
    mut request: Request,
) -> Result<Response, Refused> {
    let handshake = Handshake::read(&mut request)?;
    // The offer is not parsed here, since a bad token in it would hide the rest.
    let lines = request.headers().get_all("sec-websocket-protocol").iter();
    let mut offered =
        (lines.filter_map(|line| line.to_str().ok())).flat_map(|line| line.split(','));
    if !offered.any(|entry| entry.trim() == SUBPROTOCOL) {
        return Err(bad_request(format!("offer the subprotocol {SUBPROTOCOL}")).into());
    }
    let (caller, party) = (caller::of(&request), caller::party(&request));
    let (shared, elsewhere) = (terminals.clone(), request.extensions_mut().remove());
    let serve = move |socket| async move {
        // Boxed, so that what it needed is not kept for the life of the socket.
        if let Some((connection, socket)) =
            Box::pin(welcome(shared, caller, party, elsewhere, socket)).await
        {
            connection.serve(socket).await;
        }
    };
    let (lifecycle, max_frame) = (&terminals.services.lifecycle, terminals.limits.max_frame);
    Ok(handshake.accept(lifecycle, Some(SUBPROTOCOL), max_frame, serve))
}

/// Lets the caller in, or tells them why not.
async fn welcome(
    terminals: Arc<Terminals>,
    caller: Result<Caller, Failure>,
    mut party: Party,
    elsewhere: Option<ElsewhereFactory>,
    mut socket: Socket,
) -> Option<(Connection, Socket)> {
    let services = &terminals.services;
    let accepting = async {
        let caller = caller?;
        let (hello, grant) = greet(&terminals, &caller, &mut socket).await?;
        party = (&grant).into();
        let streams = Streams::new(&terminals, &hello, grant.clone())?;
        caller.connection.inspect(|it| it.exempt());
        Ok(Connection {
            terminals: terminals.clone(),
            grant,
            owned: streams.owned.clone(),
            socket: streams.socket.clone(),
            elsewhere: elsewhere.map(|make| make(&hello, &streams)),
            streams: Mutex::new(streams),
        })
    };
    let accepted = services
        .lifecycle
        .shutdown
        .run_until_cancelled(accepting)
        .await;
    match accepted.unwrap_or_else(|| Err(stopping())) {
        Ok(connection) => Some((connection, socket)),
        Err(failure) => {
            services.audit.turned_away(party, "", &failure);
            part(socket, FromGateway::Refused(failure)).await;
            None
        }
    }
}

/// Reads the hello, and has the cluster judge the token.
async fn greet(
    terminals: &Terminals,
    caller: &Caller,
    socket: &mut Socket,
) -> Result<(Hello, Grant), Failure> {
    let first = timeout(HELLO_WAIT, socket.next()).await;
    let frame = match first.map_err(|_| bad_request("no hello came within 5 seconds"))? {
        Some(Ok(Message::Text(text))) => serde_json::from_str(&text).ok(),
        Some(Err(error)) => {
            let broke = || bad_request("the socket broke before its hello");
            return Err(unread(&error, terminals).unwrap_or_else(broke));
        }
        _ => None,
    };
    // A parser's error could quote the secret.
    let Some(FromClient::Hello(hello)) = frame else {
        return Err(bad_request(
            "the first message must be a hello with cluster, secret and client",
        ));
    };
    if ![&hello.secret, &hello.client]
        .iter()
        .all(|it| SECRET_LENGTH.contains(&it.len()))
    {
        return Err(bad_request(
            "secret and client must be random, and 22 to 128 bytes long",
        ));
    }
    let heartbeats = async {
        sleep(terminals.limits.heartbeat).await;
        while (socket.send(to_wire(FromGateway::Heartbeat.into())).await).is_ok() {
            sleep(terminals.limits.heartbeat).await;
        }
    };
    let access = &terminals.services.access;
    let grant = tokio::select! {
        grant = access.owners_grant_even_if_locked(caller, &hello.cluster, &hello.secret) => grant?,
        () = heartbeats => return Err(bad_request("the socket closed")),
    };
    Ok((hello, grant))
}

async fn part(mut socket: Socket, last: FromGateway) {
    let mut close = None;
    if let FromGateway::Refused(failure) = &last {
        METRICS.refused(failure);
        close = Some(socket::refusing(failure));
    }
    if let Ok(Ok(())) = timeout(CLOSE_WAIT, socket.send(to_wire(last.into()))).await {
        if let Some(close) = close {
            timeout(CLOSE_WAIT, socket.send(close)).await.ok();
        }
        socket::close(socket).await;
    }
}

impl Connection {
    async fn serve(self, socket: Socket) {
        let ((mut sink, mut source), (lists, wanted)) = (socket.split(), mpsc::channel(LISTS));
        let last = tokio::select! {
            biased;
            () = self.socket.superseded.cancelled() => None,
            failure = self.handle_ended() => Some(FromGateway::Refused(failure)),
            failure = self.read(&mut source, &lists) => failure.map(FromGateway::Refused),
            () = self.list(wanted) => None,
            last = self.write(&mut sink) => last,
            last = self.token_ended() => Some(last),
        };
        drop(self);
        if let (Some(last), Ok(socket)) = (last, sink.reunite(source)) {
            part(socket, last).await;
        }
    }

    fn patience(&self) -> Duration {
        (self.terminals.limits.heartbeat * MISSED_PINGS).max(LEAST_PATIENCE)
    }

    /// Takes frames until the peer goes, or sends one that must be refused.
    async fn read(&self, source: &mut SplitStream<Socket>, lists: &Lists) -> Option<Failure> {
        loop {
            let taken = match timeout(self.patience(), source.next()).await.ok()?? {
                Ok(message) => self.take(message, lists).await,
                Err(error) => return unread(&error, &self.terminals),
            };
            if let Err(failure) = taken {
                return Some(failure);
            }
        }
    }

    async fn take(&self, message: Message, lists: &Lists) -> Result<(), Failure> {
        if let Some(elsewhere) = &self.elsewhere
            && elsewhere.take(&message).await?
        {
            return Ok(());
        }
        match message {
            Message::Text(text) => {
                let task = lock(&self.streams).control(&text)?;
                match task {
                    Some(Task::Start(shell)) => {
                        life::start(&self.terminals, self.grant.lasting(), &self.owned, shell)
                    }
                    Some(Task::List(inspection)) => {
                        drop(lists.send(inspection.map(Box::new)).await)
                    }
                    None => {}
                }
                self.socket.wake.notify_one();
                Ok(())
            }
            // Input gives the writer nothing to do until it has gone on.
            Message::Binary(bytes) => lock(&self.streams).data(&bytes),
            // After a close, one more read sends the answer to it.
            _ => Ok(()),
        }
    }

    /// Makes each list that is `wanted`.
    async fn list(&self, mut wanted: mpsc::Receiver<Option<Box<Inspection>>>) {
        let others = |check| match &self.elsewhere {
            Some(elsewhere) => elsewhere.shells(check),
            None => Box::pin(std::future::ready((Vec::new(), true))),
        };
        let wanted = futures_util::stream::poll_fn(|context| wanted.poll_recv(context));
        let answering = wanted.for_each_concurrent(LISTS, |inspection| async move {
            let inspection = inspection.map(|it| *it);
            let answer = listing::answer(
                &self.terminals,
                &self.grant,
                &self.owned,
                inspection,
                others,
            )
            .await;
            lock(&self.streams).answer(answer);
        });
        answering.await;
    }

    /// Sends frames until the peer goes, or one is the last.
    async fn write(&self, sink: &mut SplitSink<Socket, Message>) -> Option<FromGateway> {
        let (heartbeat, shutdown) = (
            self.terminals.limits.heartbeat,
            &self.terminals.services.lifecycle.shutdown,
        );
        let mut next_ping = Instant::now() + heartbeat;
        let mut next_heartbeat = next_ping;
        loop {
            let (now, is_stopping) = (Instant::now(), shutdown.is_cancelled());
            let message = if now >= next_ping {
                next_ping = now + heartbeat;
                Message::Ping(Default::default())
            } else {
                // Asked first, so that a close cannot slip in between the two.
                let finished = is_stopping && !lock(&self.streams).awaits_a_close();
                let here = || lock(&self.streams).poll(now.into_std());
                let message = match (self.elsewhere.as_ref()).map_or_else(here, |it| it.poll(&here))
                {
                    Poll::Send(message) => message,
                    Poll::Last(frame) => return Some(frame),
                    Poll::Wait(_) if finished => return Some(FromGateway::Refused(stopping())),
                    Poll::Wait(_) if now >= next_heartbeat => FromGateway::Heartbeat.into(),
                    Poll::Wait(until) => {
                        let until = until.map_or(next_ping, Instant::from_std).min(next_ping);
                        tokio::select! {
                            () = self.socket.wake.notified() => {}
                            () = sleep_until(until.min(next_heartbeat)) => {}
                            () = shutdown.cancelled(), if !is_stopping => {}
                        }
                        continue;
                    }
                };
                next_heartbeat = now + heartbeat;
                to_wire(message)
            };
            timeout(self.patience(), sink.send(message))
                .await
                .ok()?
                .ok()?;
        }
    }

    /// Returns when the user of the socket's handle signs out with another
    /// secret. This one's sign-out has an answer of its own.
    async fn handle_ended(&self) -> Failure {
        let failure = self.grant.via.handle_ended().await;
        if self.owned.is_signing_out() {
            return std::future::pending().await;
        }
        failure
    }

    /// Waits until the socket's token is no longer good, and then gives the
    /// socket as long as the sessions have. The result is its last frame.
    async fn token_ended(&self) -> FromGateway {
        self.grant.until_locked().await;
        self.socket.wake.notify_one();
        let since = self.grant.locked_since().unwrap_or_else(Instant::now);
        let end = since + self.terminals.limits.lock_grace + CLOSE_WAIT;
        match timeout_at(end, self.grant.until_accepted_again()).await {
            // No refusal, so that the client comes back at once and is judged anew.
            Ok(()) => FromGateway::Heartbeat,
            Err(_) => FromGateway::Refused(ended(
                "the token is no longer good, and no new one came in time",
            )),
        }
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
fn unread(error: &Error, terminals: &Terminals) -> Option<Failure> {
    let most = terminals.limits.max_frame;
    let message = format!("a message may have {most} bytes; --session-max-frame raises that");
    match error {
        Error::Capacity(_) => Some(Failure::gateway(Refusal::Limit, message)),
        _ => socket::broken_rule(error).map(|(_, why)| bad_request(why)),
    }
}
