//! Every sign-in and every shared session, and the limits on them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use porthole_protocol::session::Hello;
use tokio::time::Instant;

use super::access::Identity;
use super::credential::Credential;
use super::handles::Handles;
use super::limits::Limits;
use super::quota::Quota;
use super::session::Session;
use super::sign_in::{Presence, SignIn};
use super::{Digest, digest_parts, lock};
use crate::caller::Caller;

/// How many more sockets, or streams on one socket, there may be than
/// sessions: those of guests, and of tabs with no terminal.
pub const SPARE: usize = 64;

/// What outlives sockets.
pub struct Registry {
    /// The operator's settings.
    pub limits: Limits,
    /// The limits on sessions.
    pub sessions: Arc<Quota>,
    /// The limits on sockets.
    pub sockets: Arc<Quota>,
    /// The handles that stand for long tokens.
    pub handles: Handles,
    sign_ins: Mutex<Vec<Arc<SignIn>>>,
    shared: Mutex<HashMap<Digest, Weak<Session>>>,
    drain: OnceLock<Instant>,
}

impl Registry {
    /// Nobody has signed in.
    pub fn new(limits: Limits) -> Self {
        let (per_user, in_all) = (limits.max_sessions_per_user, limits.max_sessions);
        let quota = |noun, per_user, in_all| Quota::new(noun, "--max-sessions", per_user, in_all);
        Self {
            limits,
            sessions: quota("sessions", per_user, in_all),
            sockets: quota("session sockets", per_user + SPARE, 2 * in_all + SPARE),
            handles: Handles::default(),
            sign_ins: Mutex::default(),
            shared: Mutex::default(),
            drain: OnceLock::new(),
        }
    }

    /// The identity and credential of a sign-in with this secret, if it was
    /// last given this very token.
    pub fn recognise(&self, hello: &Hello, caller: &Caller) -> Option<(Identity, Arc<Credential>)> {
        let key = key_of(hello);
        let sign_ins = lock(&self.sign_ins);
        let candidates = sign_ins.iter().filter(|sign_in| sign_in.key == key);
        candidates
            .map(|sign_in| (sign_in.identity.clone(), sign_in.credential()))
            .find(|(_, credential)| credential.belongs_to(caller))
    }

    /// Adds `socket` to the sign-in of this secret and identity, which it
    /// makes if there is none.
    pub fn join(
        &self,
        hello: &Hello,
        identity: Identity,
        credential: &Arc<Credential>,
        socket: &Arc<Presence>,
    ) -> Arc<SignIn> {
        let key = key_of(hello);
        let mut sign_ins = lock(&self.sign_ins);
        let is_it = |each: &&Arc<SignIn>| each.key == key && each.identity == identity;
        let found = sign_ins.iter().find(is_it).cloned();
        let sign_in = found.unwrap_or_else(|| {
            if sign_ins.len() >= 3 * self.limits.max_sessions + SPARE
                && let Some(unused) = sign_ins.iter().position(|s| s.unused_since().is_some())
            {
                sign_ins.remove(unused);
            }
            let new = Arc::new(SignIn::new(key, identity, credential.clone()));
            sign_ins.push(new.clone());
            new
        });
        if credential.locked_since().is_none() {
            sign_in.offer(credential);
        }
        sign_in.join(socket);
        sign_in
    }

    /// The sign-ins with this key: one for each identity that has used the secret.
    pub fn with_key(&self, key: &Digest) -> Vec<Arc<SignIn>> {
        let sign_ins = lock(&self.sign_ins);
        let same = sign_ins.iter().filter(|sign_in| sign_in.key == *key);
        same.cloned().collect()
    }

    /// Says when the gateway will stop, and has every socket pass that on.
    pub fn drain(&self, deadline: Instant) {
        self.drain.get_or_init(|| deadline);
        lock(&self.sign_ins).iter().for_each(|it| it.wake_sockets());
    }

    /// When the gateway will stop, if it is draining.
    pub fn drains_until(&self) -> Option<Instant> {
        self.drain.get().copied()
    }

    /// Forgets a sign-in that has signed out, and with it its token.
    pub fn forget(&self, sign_in: &Arc<SignIn>) {
        lock(&self.sign_ins).retain(|other| !Arc::ptr_eq(other, sign_in));
    }

    /// Lets guests find `session` by `key`.
    pub fn share(&self, key: &str, session: &Arc<Session>) {
        lock(&self.shared).insert(digest_parts(&[key]), Arc::downgrade(session));
    }

    /// Retires `key`.
    pub fn unshare(&self, key: &str) {
        lock(&self.shared).remove(&digest_parts(&[key]));
    }

    /// The session that was shared under `key`.
    pub fn shared(&self, key: &str) -> Option<Arc<Session>> {
        lock(&self.shared).get(&digest_parts(&[key]))?.upgrade()
    }

    /// An unused sign-in is kept a while, to tell whoever returns how their
    /// sessions ended: longer if its token is of no use to anyone.
    fn forget_unused(&self) {
        lock(&self.sign_ins).retain(|sign_in| {
            let keep = match sign_in.credential().locked_since() {
                Some(_) => self.limits.lock_grace,
                None => self.limits.grace,
            };
            let unused = sign_in.unused_since();
            unused.is_none_or(|since| since.elapsed() < keep)
        });
        lock(&self.shared).retain(|_, session| session.strong_count() > 0);
        self.handles.sweep();
    }
}

/// Forgets what is unused, for as long as `registry` exists.
pub async fn sweep(registry: Weak<Registry>) {
    loop {
        tokio::time::sleep(Duration::from_secs(30)).await;
        match registry.upgrade() {
            Some(registry) => registry.forget_unused(),
            None => return,
        }
    }
}

fn key_of(hello: &Hello) -> Digest {
    sign_in_key(&hello.cluster, &hello.secret)
}

/// What a sign-in is found by, on any replica.
pub fn sign_in_key(cluster: &str, secret: &str) -> Digest {
    digest_parts(&[cluster, secret])
}
