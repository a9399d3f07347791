//! An operation's way to the page, which a transfer can move to another socket.

use std::sync::{Arc, Mutex};

use porthole_basics::lock;
use porthole_protocol::operation::{Event, WINDOW};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_tungstenite::tungstenite::Message;

/// An operation's place on one socket.
#[derive(Clone)]
pub struct Outlet {
    id: u32,
    /// How many more events the page has room for. It is closed with the socket.
    pub credit: Arc<Semaphore>,
    outbox: mpsc::Sender<Message>,
}

impl Outlet {
    pub fn new(id: u32, outbox: &mpsc::Sender<Message>) -> Self {
        Self {
            id,
            credit: Arc::new(Semaphore::new(WINDOW)),
            outbox: outbox.clone(),
        }
    }

    /// Sends `event`, whatever the credit.
    pub async fn post(&self, event: &Event) {
        self.outbox.send(self.message(event)).await.ok();
    }

    fn message(&self, event: &Event) -> Message {
        Message::text(serde_json::to_string(&(self.id, event)).expect("an event is JSON"))
    }
}

/// One operation's way to the page. What is sent while it has none is lost.
#[derive(Clone)]
pub struct Events {
    outlet: watch::Sender<Outlet>,
    /// The last progress, interruption or end, which a new socket is told again.
    standing: Arc<Mutex<Vec<Event>>>,
}

impl Events {
    pub(super) fn new(outlet: Outlet) -> Self {
        Self {
            outlet: watch::Sender::new(outlet),
            standing: Arc::default(),
        }
    }

    /// For what goes on after its page has heard the end.
    pub fn nowhere() -> Self {
        let outlet = Outlet::new(0, &mpsc::channel(1).0);
        outlet.credit.close();
        Self::new(outlet)
    }

    /// Sends `event` once the page has room for it.
    pub async fn send(&self, event: Event) {
        let sending = async |outlet: Outlet| {
            if let Ok(credit) = outlet.credit.acquire().await {
                credit.forget();
                outlet.post(&event).await;
            }
        };
        let (outlet, mut moves) = self.note(&event);
        tokio::select! {
            () = sending(outlet) => {}
            _ = moves.changed() => {}
        }
    }

    /// Sends `event`, unless the page is behind.
    pub(super) async fn offer(&self, event: Event) {
        let has_room = self.outlet.borrow().credit.available_permits() > 0;
        match has_room {
            true => self.send(event).await,
            false => drop(self.note(&event)),
        }
    }

    /// Sends the last event, which needs no credit.
    pub(super) async fn end(&self, event: Event) {
        self.note(&event).0.post(&event).await;
    }

    /// Whether the page's socket is gone.
    pub fn are_unheard(&self) -> bool {
        self.outlet.borrow().credit.is_closed()
    }

    /// Whether they go to `outlet`.
    pub(super) fn go_to(&self, outlet: &Outlet) -> bool {
        Arc::ptr_eq(&self.outlet.borrow().credit, &outlet.credit)
    }

    /// Sends all that follows to `outlet`, after what `first` gives and how the operation stands.
    pub(super) async fn move_to(&self, outlet: &Outlet, first: impl FnOnce() -> Event) {
        let Ok(room) = outlet.outbox.reserve_many(3).await else {
            return;
        };
        let standing = lock(&self.standing);
        self.outlet.send_replace(outlet.clone());
        for (place, event) in room.zip([&first()].into_iter().chain(standing.iter())) {
            place.send(outlet.message(event));
        }
    }

    /// Remembers `event` if it says how the operation stands, and gives its outlet.
    fn note(&self, event: &Event) -> (Outlet, watch::Receiver<Outlet>) {
        let mut standing = lock(&self.standing);
        match event {
            Event::Progress(..) => *standing = vec![event.clone()],
            Event::Interrupted | Event::End(_) => {
                standing.retain(|it| matches!(it, Event::Progress(..)));
                standing.push(event.clone());
            }
            _ => {}
        }
        (self.outlet.borrow().clone(), self.outlet.subscribe())
    }
}
