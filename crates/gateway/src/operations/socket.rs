//! One operations socket: starting and stopping its tasks, and their credit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::SplitStream;
use futures_util::{SinkExt, StreamExt};
use porthole_access::{Caller, Grant};
use porthole_audit::Party;
use porthole_basics::memory::Charge;
use porthole_basics::metrics::{Counted, METRICS};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{
    self, Event, HEARTBEAT_SECONDS, Operation, PIECE, RESUME_SECONDS, SUBPROTOCOL, Stop, WINDOW,
};
use porthole_protocol::target::Target;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_util::sync::CancellationToken;

use super::events::Outlet;
use super::running::{Afterlife, Running, bytes_of};
use super::{Ended, Events, Job, Operations, problem};
use crate::edge::caller;
use crate::edge::refusal::{Refused, bad_request};
use crate::edge::socket::{self, CLOSE_WAIT, Handshake, Socket};

/// The most operations at once on one socket.
const MAX_OPERATIONS: usize = 64;
/// How long a socket may take to ask for something that shows its token good.
const GREETING_WAIT: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(20);
/// How long a browser may leave pings unanswered.
const SILENCE: Duration = Duration::from_secs(90);

/// The memory of a socket's buffers and of the events that wait for it, besides its connection's.
const SOCKET_BYTES: usize = 2 << 20;
/// The memory of an operation that has ended.
const ENDED_BYTES: usize = 8 << 10;

struct Connection {
    operations: Arc<Operations>,
    caller: Caller,
    /// From the first cluster that it named. Its token is sent to no other.
    grant: Option<(Grant, Charge)>,
    /// Why its user starts what they do.
    reason: Option<String>,
    outbox: mpsc::Sender<Message>,
    running: HashMap<u32, (Outlet, Arc<Running>)>,
    /// Whether the link broke, so that the page may come back.
    was_cut: bool,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut waiting = Vec::new();
        for (outlet, running) in std::mem::take(&mut self.running).into_values() {
            outlet.credit.close();
            match running.afterlife {
                Afterlife::Waits if !running.events.go_to(&outlet) => {}
                Afterlife::Waits if self.was_cut => waiting.push(running),
                Afterlife::Waits | Afterlife::Ends => running.task.abort(),
                Afterlife::RunsOn => {}
            }
        }
        if let Some((grant, _)) = self.grant.take().filter(|_| !waiting.is_empty()) {
            let shutdown = self.operations.services.lifecycle.shutdown.clone();
            tokio::spawn(shutdown.run_until_cancelled_owned(async move {
                let patience = Duration::from_secs(RESUME_SECONDS.into());
                timeout(patience, grant.signed_out()).await.ok();
                drop(waiting);
            }));
        }
    }
}

/// Accepts an operations socket.
pub(super) async fn accept(
    State(operations): State<Arc<Operations>>,
    mut request: Request,
) -> Result<Response, Refused> {
    let (handshake, caller) = (Handshake::read(&mut request)?, caller::of(&request)?);
    let (lifecycle, (outbox, outgoing)) =
        (operations.services.lifecycle.clone(), mpsc::channel(WINDOW));
    let connection = Connection {
        operations,
        caller,
        grant: None,
        reason: None,
        outbox,
        running: HashMap::new(),
        was_cut: true,
    };
    let serve = |socket| connection.serve(socket, outgoing);
    Ok(handshake.accept(&lifecycle, Some(SUBPROTOCOL), PIECE + 4, serve))
}

impl Connection {
    /// Serves `socket` until it closes, misbehaves or falls silent.
    async fn serve(mut self, socket: Socket, mut outgoing: mpsc::Receiver<Message>) {
        let (mut sink, mut source) = socket.split();
        let (via, shutdown) = (
            self.caller.via.clone(),
            self.operations.services.lifecycle.shutdown.clone(),
        );
        let writing = async {
            let mut pings = tokio::time::interval(PING_EVERY);
            let every = Duration::from_secs(HEARTBEAT_SECONDS.into());
            let mut heartbeats = tokio::time::interval_at(Instant::now() + every, every);
            loop {
                let message = tokio::select! {
                    message = outgoing.recv() => message?,
                    _ = pings.tick() => Message::Ping(Bytes::new()),
                    _ = heartbeats.tick() => Message::Binary(Bytes::new()),
                };
                sink.send(message).await.ok()?;
            }
        };
        let reading = async {
            let outbox = self.outbox.clone();
            let close = self.read(&mut source).await;
            self.was_cut &= close.is_none();
            drop(self);
            if let Some(close) = close {
                outbox.send_timeout(close, CLOSE_WAIT).await.ok();
            }
            drop(outbox);
            // The writer ends once it has sent what is left, unless an operation outlives it.
            tokio::time::sleep(CLOSE_WAIT).await;
        };
        tokio::select! {
            _ = via.handle_ended() => return,
            None::<()> = writing => {}
            () = reading => {}
            () = shutdown.cancelled() => {}
        }
        if let Ok(socket) = sink.reunite(source) {
            socket::close(socket).await;
        }
    }

    /// Takes messages until the socket must end. If that is at a limit or a bad frame, it gives the close.
    async fn read(&mut self, source: &mut SplitStream<Socket>) -> Option<Message> {
        let greeting = Instant::now() + GREETING_WAIT;
        loop {
            let next = match self.grant {
                Some(_) => timeout(SILENCE, source.next()).await.ok()?,
                None => match timeout_at(greeting, source.next()).await {
                    // A timeout never ends a wait for a message that is there already.
                    Ok(next) if Instant::now() < greeting => next,
                    _ => {
                        let why =
                            format!("a socket must start an operation within {GREETING_WAIT:?}");
                        return Some(socket::past_limit(why));
                    }
                },
            };
            match next? {
                Err(error) => return socket::bad_frame(&error),
                Ok(Message::Text(text)) => {
                    let Ok((id, request)) = serde_json::from_str(&text) else {
                        return Some(socket::unreadable(
                            "a text message must be an id and a request",
                        ));
                    };
                    self.obey(id, request).await;
                }
                Ok(Message::Binary(message)) => {
                    let Some(id) = message.first_chunk().copied().map(u32::from_be_bytes) else {
                        return Some(socket::unreadable("a binary message must start with an id"));
                    };
                    if let Some((outlet, running)) = self.running.get(&id)
                        && !running.take_piece(outlet, message.slice(4..))
                    {
                        return Some(socket::past_limit(format!(
                            "an upload may be {WINDOW} pieces ahead"
                        )));
                    }
                }
                // A page that closes a socket for any other reason has cancelled what it does not want.
                Ok(Message::Close(frame)) => {
                    self.was_cut = frame.is_none_or(|it| it.code != CloseCode::Away);
                    return None;
                }
                Ok(_) => {}
            }
        }
    }

    async fn obey(&mut self, id: u32, request: operation::Request) {
        match request {
            operation::Request::Start(target, operation) => self.start(id, target, operation).await,
            operation::Request::Reason(text) => self.reason = Some(text),
            operation::Request::Cancel => self.cancel(id),
            operation::Request::Interrupt => {
                if let Some((_, running)) = self.running.get(&id) {
                    running.interrupt.cancel();
                }
            }
            operation::Request::More => {
                let credit = self.running.get(&id).map(|(outlet, _)| &outlet.credit);
                if let Some(credit) = credit.filter(|it| it.available_permits() < WINDOW) {
                    credit.add_permits(1);
                }
            }
        }
    }

    fn cancel(&mut self, id: u32) {
        if let Some((outlet, running)) = self.running.remove(&id)
            && running.events.go_to(&outlet)
        {
            running.task.abort();
        }
    }

    async fn start(&mut self, id: u32, target: Target, operation: Operation) {
        self.cancel(id);
        let (outlet, cluster) = (Outlet::new(id, &self.outbox), target.cluster.clone());
        let started = match (self.find_room(&cluster).await, operation) {
            (Ok(grant), Operation::Resume(key)) => {
                let Some(running) = self.operations.resumable.find(&grant, &key) else {
                    let gone = problem(
                        "The connection was cut, and the gateway has since restarted or given this transfer up.",
                    );
                    return outlet.post(&ending(Err(gone))).await;
                };
                running.resume(&outlet).await;
                Ok(running)
            }
            (Ok(grant), operation) => self.spawn(grant, target, operation, &outlet),
            (Err(failure), _) => Err(failure),
        };
        match started {
            Ok(running) => drop(self.running.insert(id, (outlet, running))),
            Err(failure) => {
                let party = (self.grant.as_ref())
                    .map_or_else(|| Party::from(&self.caller), |it| Party::from(&it.0));
                (self.operations.services.audit).turned_away(party, &cluster, &failure);
                outlet.post(&ending(Err(failure.into()))).await;
            }
        }
    }

    /// Starts the task of `operation`, unless its user is at a limit.
    fn spawn(
        &self,
        grant: Grant,
        target: Target,
        operation: Operation,
        outlet: &Outlet,
    ) -> Result<Arc<Running>, Failure> {
        let Operations {
            services,
            perform,
            tickets,
            resumable,
            pace,
        } = &*self.operations;
        services.audit.admit(&grant)?;
        let grant = match operation.enters_a_pod() {
            true => grant.for_reason(self.reason.as_deref())?,
            false => grant,
        };
        let room = (
            self.caller.take_slot()?,
            grant.memory().take(bytes_of(&operation))?,
        );
        let _charge = grant.memory().take(ENDED_BYTES)?;
        // A followed log has no end, and loses nothing by being cut.
        let work =
            (!matches!(operation, Operation::Logs(_))).then(|| services.lifecycle.work.token());
        let (events, afterlife) = (Events::new(outlet.clone()), Afterlife::of(&operation));
        let interrupt = CancellationToken::new();
        let job = Job {
            interrupt: interrupt.clone(),
            services: services.clone(),
            grant: grant.clone(),
            target,
            events: events.clone(),
            tickets: tickets.clone(),
            pace: pace.clone(),
        };
        let key = (afterlife == Afterlife::Waits).then(|| services.access.ids.mint());
        let ((pieces, incoming), told) = (mpsc::channel(WINDOW), (events.clone(), key.clone()));
        let (performing, services) = (perform(job, operation, incoming), services.clone());
        let task = tokio::spawn(async move {
            let (_counted, (events, key)) =
                ((room, work, Counted::in_gauge(&METRICS.operations)), told);
            if let Some(key) = key {
                events.send(Event::Key(key)).await;
            }
            events
                .end(ending(services.cpus.in_turns(performing).await))
                .await;
        });
        let running = Arc::new(Running {
            task,
            interrupt,
            events,
            afterlife,
            upload: Mutex::new((pieces, 0)),
            _charge,
        });
        key.inspect(|key| resumable.add(&grant, key, &running));
        Ok(running)
    }

    /// The grant for one more operation in `cluster`, unless the socket is at its
    /// limit. The cluster judges the token before anything is held for it.
    async fn find_room(&mut self, cluster: &str) -> Result<Grant, Failure> {
        let grant = match &self.grant {
            Some((grant, _)) if grant.cluster() == cluster => grant.clone(),
            Some(_) => {
                return Err(bad_request(
                    "a socket serves only the cluster that it first named",
                ));
            }
            None => {
                let grant = self
                    .operations
                    .services
                    .access
                    .grant(&self.caller, cluster)
                    .await?;
                self.grant = Some((
                    grant.clone(),
                    grant.memory().take_for_request(SOCKET_BYTES)?,
                ));
                grant
            }
        };
        // A transfer's end is kept for a page that may not have heard it.
        let is_full = self.running.len() >= MAX_OPERATIONS;
        (self.running).retain(|_, (_, it)| {
            !it.task.is_finished() || (it.afterlife == Afterlife::Waits && !is_full)
        });
        if self.running.len() >= MAX_OPERATIONS {
            let message = format!("at most {MAX_OPERATIONS} logs and transfers run at once");
            return Err(Failure::gateway(Refusal::Limit, message));
        }
        Ok(grant)
    }
}

fn ending(ended: Ended) -> Event {
    if let Err(Stop::Failed(failure)) = &ended {
        METRICS.refused(failure);
    }
    Event::End(ended)
}
