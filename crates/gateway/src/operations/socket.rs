//! One operations socket: starting and stopping its tasks, and their credit.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::SplitStream;
use futures_util::{SinkExt, StreamExt};
use porthole_access::{Caller, Grant};
use porthole_audit::Party;
use porthole_basics::metrics::{Counted, METRICS};
use porthole_basics::quota::Slot;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{self, Event, Operation, PIECE, SUBPROTOCOL, Stop, WINDOW};
use porthole_protocol::target::Target;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use super::download::Tickets;
use super::{Ended, Events, Job, Perform};
use crate::edge::caller;
use crate::edge::refusal::{Refused, bad_request};
use crate::edge::socket::{self, CLOSE_WAIT, Handshake, Socket};
use crate::services::Services;

/// The most operations at once on one socket.
const MAX_OPERATIONS: usize = 64;
/// How long a socket may take to ask for something that shows its token good.
const GREETING_WAIT: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(20);
/// How long a browser may leave pings unanswered.
const SILENCE: Duration = Duration::from_secs(90);

struct Running {
    task: AbortOnDropHandle<()>,
    events: Events,
    pieces: mpsc::Sender<Bytes>,
    /// Whether it is its user's own work, which only they may cut short.
    outlives_socket: bool,
}

struct Connection {
    services: Arc<Services>,
    tickets: Arc<Tickets>,
    perform: Perform,
    caller: Caller,
    /// From the first cluster that it named. Its token is sent to no other.
    grant: Option<Grant>,
    outbox: mpsc::Sender<Message>,
    running: HashMap<u32, Running>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        for (_, running) in self.running.drain().filter(|(_, it)| it.outlives_socket) {
            running.events.credit.close();
            running.task.detach();
        }
    }
}

/// Accepts an operations socket.
pub async fn accept(
    State((services, tickets, perform)): State<(Arc<Services>, Arc<Tickets>, Perform)>,
    mut request: Request,
) -> Result<Response, Refused> {
    let (handshake, caller) = (Handshake::read(&mut request)?, caller::of(&request)?);
    let (lifecycle, (outbox, outgoing)) = (services.lifecycle.clone(), mpsc::channel(WINDOW));
    let connection = Connection {
        services,
        tickets,
        perform,
        caller,
        grant: None,
        outbox,
        running: HashMap::new(),
    };
    let serve = |socket| connection.serve(socket, outgoing);
    Ok(handshake.accept(&lifecycle, Some(SUBPROTOCOL), PIECE + 4, serve))
}

impl Connection {
    /// Serves `socket` until it closes, misbehaves or falls silent.
    async fn serve(self, socket: Socket, mut outgoing: mpsc::Receiver<Message>) {
        let (mut sink, mut source) = socket.split();
        let (via, shutdown) = (
            self.caller.via.clone(),
            self.services.lifecycle.shutdown.clone(),
        );
        let writing = async {
            let mut pings = tokio::time::interval(PING_EVERY);
            loop {
                let message = tokio::select! {
                    message = outgoing.recv() => message?,
                    _ = pings.tick() => Message::Ping(Bytes::new()),
                };
                sink.send(message).await.ok()?;
            }
        };
        let reading = async {
            let outbox = self.outbox.clone();
            if let Some(close) = self.read(&mut source).await {
                outbox.send_timeout(close, CLOSE_WAIT).await.ok();
            }
            drop(outbox);
            // The writer ends once it has sent what is left.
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
    async fn read(mut self, source: &mut SplitStream<Socket>) -> Option<Message> {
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
                    if let Some(running) = self.running.get(&id)
                        && let Err(mpsc::error::TrySendError::Full(_)) =
                            running.pieces.try_send(message.slice(4..))
                    {
                        return Some(socket::past_limit(format!(
                            "an upload may be {WINDOW} pieces ahead"
                        )));
                    }
                }
                Ok(Message::Close(_)) => return None,
                Ok(_) => {}
            }
        }
    }

    async fn obey(&mut self, id: u32, request: operation::Request) {
        match request {
            operation::Request::Start(target, operation) => self.start(id, target, operation).await,
            operation::Request::Cancel => drop(self.running.remove(&id)),
            operation::Request::More => {
                let credit = self.running.get(&id).map(|it| &it.events.credit);
                if let Some(credit) = credit.filter(|it| it.available_permits() < WINDOW) {
                    credit.add_permits(1);
                }
            }
        }
    }

    async fn start(&mut self, id: u32, target: Target, operation: Operation) {
        let events = Events::new(id, &self.outbox);
        let (grant, slot) = match self.find_room(&target.cluster).await {
            Ok(room) => room,
            Err(failure) => {
                let party =
                    (self.grant.as_ref()).map_or_else(|| Party::from(&self.caller), Party::from);
                (self.services.audit).turned_away(party, &target.cluster, &failure);
                return end(&events, Err(failure.into())).await;
            }
        };
        // A followed log has no end, and loses nothing by being cut.
        let work = (!matches!(operation, Operation::Logs(_)))
            .then(|| self.services.lifecycle.work.token());
        let job = Job {
            services: self.services.clone(),
            grant,
            target,
            events: events.clone(),
            tickets: self.tickets.clone(),
        };
        let ((pieces, incoming), ending) = (mpsc::channel(WINDOW), events.clone());
        let outlives_socket = matches!(operation, Operation::Run { .. });
        let performing = (self.perform)(job, operation, incoming);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _counted = (slot, work, Counted::in_gauge(&METRICS.operations));
            end(&ending, performing.await).await;
        }));
        self.running.insert(
            id,
            Running {
                task,
                events,
                pieces,
                outlives_socket,
            },
        );
    }

    /// Counts one more operation in `cluster`, unless the socket or its caller is
    /// at a limit. The cluster judges the token before anything is held for it.
    async fn find_room(&mut self, cluster: &str) -> Result<(Grant, Option<Slot>), Failure> {
        let grant = match &self.grant {
            Some(grant) if grant.cluster() == cluster => grant.clone(),
            Some(_) => {
                return Err(bad_request(
                    "a socket serves only the cluster that it first named",
                ));
            }
            None => (self.grant)
                .insert(self.services.access.grant(&self.caller, cluster).await?)
                .clone(),
        };
        self.running.retain(|_, it| !it.task.is_finished());
        if self.running.len() >= MAX_OPERATIONS {
            let message = format!("at most {MAX_OPERATIONS} logs and transfers run at once");
            return Err(Failure::gateway(Refusal::Limit, message));
        }
        Ok((grant, self.caller.take_slot()?))
    }
}

async fn end(events: &Events, ended: Ended) {
    if let Err(Stop::Failed(failure)) = &ended {
        METRICS.refused(failure);
    }
    events.post(Event::End(ended)).await;
}
