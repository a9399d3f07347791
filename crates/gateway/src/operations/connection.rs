//! One operations socket: starting and stopping its tasks, and their credit.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::SplitStream;
use futures_util::{SinkExt, StreamExt};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{Event, Operation, Request, Stop, WINDOW};
use porthole_protocol::target::Target;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use super::{Ended, Job, perform};
use crate::audit::Actor;
use crate::caller::Caller;
use crate::metrics::{Counted, METRICS};
use crate::refusal::bad_request;
use crate::serve::Gateway;
use crate::sessions::Slot;
use crate::socket::{self, Socket};
use crate::upstream::Upstream;

/// The most operations at once on one socket.
const MAX_OPERATIONS: usize = 64;
/// How long a socket may take to ask for something that shows its token good.
const GREETING_WAIT: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(20);
/// How long a browser may leave pings unanswered.
const SILENCE: Duration = Duration::from_secs(90);

/// One operation's way to the page.
#[derive(Clone)]
pub struct Events {
    id: u32,
    credit: Arc<Semaphore>,
    outbox: mpsc::Sender<Message>,
}

impl Events {
    /// Sends `event` once the page has room for it.
    pub async fn send(&self, event: Event) {
        if let Ok(credit) = self.credit.acquire().await {
            credit.forget();
            self.post(event).await;
        }
    }

    /// Sends `event`, unless the page is behind.
    pub async fn offer(&self, event: Event) {
        if self.credit.forget_permits(1) == 1 {
            self.post(event).await;
        }
    }

    async fn end(&self, ended: Ended) {
        if let Err(Stop::Failed(failure)) = &ended {
            METRICS.refused(failure);
        }
        self.post(Event::End(ended)).await;
    }

    async fn post(&self, event: Event) {
        let text = serde_json::to_string(&(self.id, event)).expect("an event is JSON");
        self.outbox.send(Message::text(text)).await.ok();
    }
}

struct Running {
    task: AbortOnDropHandle<()>,
    events: Events,
    pieces: mpsc::Sender<Bytes>,
}

struct Connection {
    gateway: Arc<Gateway>,
    caller: Caller,
    actor: Arc<Actor>,
    outbox: mpsc::Sender<Message>,
    /// The cluster that accepted the token, which is sent to no other.
    cluster: Option<(String, Upstream)>,
    running: HashMap<u32, Running>,
}

/// Serves `socket` until it closes, misbehaves or falls silent.
pub async fn serve(gateway: Arc<Gateway>, caller: Caller, actor: Actor, socket: Socket) {
    let (mut sink, mut source) = socket.split();
    let (outbox, mut outgoing) = mpsc::channel(WINDOW);
    let connection = Connection {
        gateway: gateway.clone(),
        caller,
        actor: Arc::new(actor),
        outbox,
        cluster: None,
        running: HashMap::new(),
    };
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
        let outbox = connection.outbox.clone();
        if let Some(close) = connection.read(&mut source).await {
            outbox.send_timeout(close, socket::CLOSE_WAIT).await.ok();
        }
        drop(outbox);
        // The writer ends once it has sent what is left.
        tokio::time::sleep(socket::CLOSE_WAIT).await;
    };
    tokio::select! {
        None::<()> = writing => {}
        () = reading => {}
        () = gateway.shutdown.cancelled() => {}
    }
    if let Ok(socket) = sink.reunite(source) {
        socket::close(socket).await;
    }
}

impl Connection {
    /// Takes messages until the socket must end. If that is at a limit, it gives the close.
    async fn read(mut self, source: &mut SplitStream<Socket>) -> Option<Message> {
        let greeting = Instant::now() + GREETING_WAIT;
        loop {
            let next = match self.cluster {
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
            let message = match next? {
                Ok(message) => message,
                Err(error) => return socket::too_long(&error),
            };
            match message {
                Message::Text(text) => {
                    let (id, request) = serde_json::from_str(&text).ok()?;
                    self.obey(id, request).await;
                }
                Message::Binary(message) => {
                    let id = u32::from_be_bytes(*message.first_chunk()?);
                    if let Some(running) = self.running.get(&id)
                        && let Err(mpsc::error::TrySendError::Full(_)) =
                            running.pieces.try_send(message.slice(4..))
                    {
                        let why = format!("an upload may be {WINDOW} pieces ahead");
                        return Some(socket::past_limit(why));
                    }
                }
                Message::Close(_) => return None,
                _ => {}
            }
        }
    }

    async fn obey(&mut self, id: u32, request: Request) {
        match request {
            Request::Start(target, operation) => self.start(id, target, operation).await,
            Request::Cancel => drop(self.running.remove(&id)),
            Request::More => {
                let credit = self.running.get(&id).map(|it| &it.events.credit);
                if let Some(credit) = credit.filter(|it| it.available_permits() < WINDOW) {
                    credit.add_permits(1);
                }
            }
        }
    }

    async fn start(&mut self, id: u32, target: Target, operation: Operation) {
        let events = Events {
            id,
            credit: Arc::new(Semaphore::new(WINDOW)),
            outbox: self.outbox.clone(),
        };
        let (upstream, slot) = match self.find_room(&target.cluster).await {
            Ok(room) => room,
            Err(failure) => {
                (self.gateway.audit).turned_away(&self.actor, &target.cluster, &failure);
                return events.end(Err(failure.into())).await;
            }
        };
        let job = Job {
            gateway: self.gateway.clone(),
            upstream,
            caller: self.caller.clone(),
            actor: self.actor.clone(),
            target,
            events: events.clone(),
        };
        let (pieces, incoming) = mpsc::channel(WINDOW);
        let ending = events.clone();
        let task = async move {
            let _counted = (slot, Counted::in_gauge(&METRICS.operations));
            ending.end(perform(job, operation, incoming).await).await;
        };
        let task = AbortOnDropHandle::new(tokio::spawn(task));
        let running = Running {
            task,
            events,
            pieces,
        };
        self.running.insert(id, running);
    }

    /// Counts one more operation in `cluster`, unless the socket or its caller is at a limit.
    async fn find_room(&mut self, cluster: &str) -> Result<(Upstream, Option<Slot>), Failure> {
        let upstream = self.admit(cluster).await?;
        self.running.retain(|_, it| !it.task.is_finished());
        if self.running.len() >= MAX_OPERATIONS {
            let message = format!("at most {MAX_OPERATIONS} logs and transfers run at once");
            return Err(Failure::gateway(Refusal::Limit, message));
        }
        Ok((upstream, crate::admission::count_for(&self.caller)?))
    }

    /// Has the cluster judge the token before anything is held for its bearer.
    async fn admit(&mut self, name: &str) -> Result<Upstream, Failure> {
        match &self.cluster {
            Some((known, upstream)) if known == name => return Ok(upstream.clone()),
            Some(_) => {
                let message = "a socket serves only the cluster that it first named";
                return Err(bad_request(message));
            }
            None => {}
        }
        let upstream = self.gateway.clusters.get(name)?.clone();
        let actor = Arc::make_mut(&mut self.actor);
        actor.identify(&upstream, name, &self.caller).await?;
        self.cluster = Some((name.to_owned(), upstream.clone()));
        Ok(upstream)
    }
}
