//! The node's open connections, so that a fault can cut them.

use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

/// A second handle on a connection's socket. The connection ends when both are dropped.
pub struct Connection {
    socket: std::net::TcpStream,
    upgraded: AtomicBool,
}

impl Connection {
    /// Notes that the connection now carries an exec or attach, and no more requests.
    pub fn mark_upgraded(&self) {
        self.upgraded.store(true, Ordering::Relaxed);
    }

    /// Ends the connection below TLS, with no goodbye of any protocol.
    pub fn cut(&self) {
        // It fails only if the peer has gone already.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

/// Every [`Connection`] that is still in use.
#[derive(Default)]
pub struct Connections(Mutex<Vec<Weak<Connection>>>);

impl Connections {
    /// Tracks `socket` for as long as the result is kept.
    pub fn track(&self, socket: &impl AsFd) -> io::Result<Arc<Connection>> {
        let socket = socket.as_fd().try_clone_to_owned()?.into();
        let connection = Arc::new(Connection {
            socket,
            upgraded: AtomicBool::new(false),
        });
        let mut all = self.0.lock().expect("no holder panics");
        all.retain(|known| known.strong_count() > 0);
        all.push(Arc::downgrade(&connection));
        Ok(connection)
    }

    /// Cuts them all.
    pub fn cut_all(&self) {
        self.open().iter().for_each(|connection| connection.cut());
    }

    /// Cuts those that the API server could use for another request.
    pub fn cut_pooled(&self) {
        for connection in self.open() {
            if !connection.upgraded.load(Ordering::Relaxed) {
                connection.cut();
            }
        }
    }

    fn open(&self) -> Vec<Arc<Connection>> {
        self.0
            .lock()
            .expect("no holder panics")
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }
}
