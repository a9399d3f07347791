//! What admits a visitor to one preview: tickets, the cookie and keys. No I/O.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use porthole_basics::ids::{Digest, digest, random_hex};

/// How long a ticket is good for.
const TICKET_LIFE: Duration = Duration::from_secs(60);
/// How many tickets can wait to be used. One more voids the oldest.
const TICKETS: usize = 8;

/// A key for programs other than the browser.
pub struct Key {
    /// Its public name, which is also how it begins.
    pub id: String,
    /// The end of its life.
    pub expires: Instant,
    /// Cancelled when it is revoked or expires, which cuts what it has open.
    pub void: CancellationToken,
    hashed: Digest,
}

/// One preview's secrets.
pub struct Secrets {
    cookie: String,
    tickets: VecDeque<(Digest, Instant)>,
    keys: Vec<Key>,
}

impl Secrets {
    /// Nobody can get in yet.
    pub fn new() -> Self {
        Self {
            cookie: random_hex(),
            tickets: VecDeque::new(),
            keys: Vec::new(),
        }
    }

    /// A new ticket.
    pub fn ticket(&mut self) -> String {
        let ticket = random_hex();
        self.tickets.truncate(TICKETS - 1);
        self.tickets
            .push_front((digest(&ticket), Instant::now() + TICKET_LIFE));
        ticket
    }

    /// Trades a ticket, once, for the cookie's value.
    pub fn redeem(&mut self, ticket: &str) -> Option<String> {
        let hashed = digest(ticket);
        let place = self.tickets.iter().position(|(each, _)| *each == hashed)?;
        let (_, expires) = self.tickets.remove(place)?;
        (Instant::now() < expires).then(|| self.cookie.clone())
    }

    /// Whether `value` is the cookie's.
    pub fn is_cookie(&self, value: &[u8]) -> bool {
        digest(value) == digest(&self.cookie)
    }

    /// A new key, which `void` ends. Only its digest is kept.
    pub fn add_key(&mut self, expires: Instant, void: CancellationToken) -> String {
        let id = format!("porthole-{}", &random_hex()[..8]);
        let secret = format!("{id}-{}", random_hex());
        let hashed = digest(&secret);
        self.keys.push(Key {
            id,
            expires,
            void,
            hashed,
        });
        secret
    }

    /// The keys that are still good.
    pub fn keys(&mut self) -> &[Key] {
        self.keys.retain(|key| !key.void.is_cancelled());
        &self.keys
    }

    /// The good key whose text is `secret`.
    pub fn key(&mut self, secret: &[u8]) -> Option<&Key> {
        let hashed = digest(secret);
        self.keys().iter().find(|key| key.hashed == hashed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_ticket_is_good_once_and_for_a_minute() {
        let mut secrets = Secrets::new();
        let (first, second) = (secrets.ticket(), secrets.ticket());
        assert!(!secrets.is_cookie(first.as_bytes()));
        tokio::time::advance(Duration::from_secs(59)).await;
        let cookie = secrets.redeem(&first).unwrap();
        assert!(secrets.is_cookie(cookie.as_bytes()));
        assert_eq!(secrets.redeem(&first), None);
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(secrets.redeem(&second), None);
    }

    #[test]
    fn unused_tickets_do_not_pile_up() {
        let mut secrets = Secrets::new();
        let tickets: Vec<_> = (0..=TICKETS).map(|_| secrets.ticket()).collect();
        assert_eq!(secrets.redeem(&tickets[0]), None);
        assert!(secrets.redeem(&tickets[1]).is_some());
    }
}
