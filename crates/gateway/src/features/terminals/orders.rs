//! Orders about a durable shell, which go over its keeper's link. That is an open
//! stream, so it costs no exec and outlives its token.

use std::sync::Mutex;

use porthole_basics::lock;
use porthole_shell::terminal::Order;
use tokio::sync::{mpsc, oneshot};

/// An order, and the way back for what it prints.
pub type Given = (Order, oneshot::Sender<Vec<u8>>);

/// The way to the present link, if there is one.
#[derive(Default)]
pub struct Orders {
    link: Mutex<Option<mpsc::Sender<Given>>>,
    /// A keeper takes one order at a time.
    turn: tokio::sync::Mutex<()>,
}

impl Orders {
    /// Gives the orders from now on to a new link, until that drops the receiver.
    pub fn open(&self) -> mpsc::Receiver<Given> {
        let (sender, receiver) = mpsc::channel(1);
        *lock(&self.link) = Some(sender);
        receiver
    }

    /// What `order` printed, unless there is no link or it is lost.
    pub async fn give(&self, order: Order) -> Option<Vec<u8>> {
        let _turn = self.turn.lock().await;
        let (link, (reply, answer)) = (lock(&self.link).clone()?, oneshot::channel());
        link.send((order, reply)).await.ok()?;
        answer.await.ok()
    }
}
