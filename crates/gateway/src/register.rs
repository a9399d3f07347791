//! Everything on this replica that is open into a pod, whichever feature holds it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use porthole_access::Grant;
use porthole_audit::Party;
use porthole_basics::lock;
use porthole_protocol::api::sessions::{Kind, OpenSession, State};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

/// How long something that is no shell counts as busy after it has carried data.
pub const BUSY_FOR: Duration = Duration::from_mins(1);

/// What a feature does for its entry.
pub trait Open: Send + Sync {
    /// How it stands. That may take an exec to find out.
    fn state(&self) -> BoxFuture<'_, State>;

    /// How many seconds ago it began, if that can be before it was registered.
    fn age(&self) -> Option<u32> {
        None
    }

    /// The id of its recording, if it has one.
    fn recording(&self) -> Option<&str> {
        None
    }

    /// Ends it, with `why` for its user, and says why a process may remain.
    fn end(&self, why: Failure) -> BoxFuture<'_, Option<String>>;
}

/// One thing that is open.
pub struct Entry {
    /// Where it is.
    pub target: Target,
    /// All that does not change.
    pub session: OpenSession,
    /// The way to it.
    pub open: Arc<dyn Open>,
    /// Cancelled when it has left the register.
    pub gone: CancellationToken,
}

/// Which entries are wanted, of any replica.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wanted {
    pub cluster: String,
    /// Only those with one of these scopes.
    pub namespaces: Option<Vec<String>>,
    /// Whether to find out how each stands.
    pub with_state: bool,
}

/// The entries, by id.
#[derive(Clone, Default)]
pub struct Register(Arc<Mutex<HashMap<String, Arc<Entry>>>>);

/// Keeps an entry in the register, until it is dropped.
pub struct Registered(Register, String);

impl Entry {
    /// One that the user of `grant` opens now.
    pub fn new(id: &str, kind: Kind, grant: &Grant, target: &Target, open: Arc<dyn Open>) -> Self {
        let party = Party::from(grant);
        let session = OpenSession {
            id: id.into(),
            kind,
            user: grant.identity().name.clone(),
            user_key: party.key(),
            namespace: target.namespace.clone(),
            pod: target.pod.clone(),
            container: target.container.clone(),
            started: jiff::Timestamp::now().as_second(),
            reason: party.stated_reason(),
            ..OpenSession::default()
        };
        Self {
            target: target.clone(),
            session,
            open,
            gone: CancellationToken::new(),
        }
    }
}

impl Register {
    pub fn add(&self, entry: Entry) -> Registered {
        let id = entry.session.id.clone();
        lock(&self.0).insert(id.clone(), Arc::new(entry));
        Registered(self.clone(), id)
    }

    pub fn find(&self, cluster: &str, id: &str) -> Option<Arc<Entry>> {
        let found = lock(&self.0).get(id).cloned();
        found.filter(|it| it.target.cluster == cluster)
    }

    /// Those that are `wanted`. No right is checked here.
    pub async fn list(&self, wanted: &Wanted) -> Vec<OpenSession> {
        let is_wanted = |it: &&Arc<Entry>| {
            let is_among =
                |names: &Vec<String>| names.iter().any(|name| name == it.session.scope());
            it.target.cluster == wanted.cluster && wanted.namespaces.as_ref().is_none_or(is_among)
        };
        let entries = Vec::from_iter(lock(&self.0).values().filter(is_wanted).cloned());
        let described = entries.into_iter().map(|entry| async move {
            let mut session = entry.session.clone();
            if wanted.with_state {
                session.state = entry.open.state().await;
            }
            if let Some(age) = entry.open.age() {
                let began = jiff::Timestamp::now().as_second() - i64::from(age);
                session.started = session.started.min(began);
            }
            session
        });
        join_all(described).await
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        let entry = lock(&self.0.0).remove(&self.1);
        entry.inspect(|it| it.gone.cancel());
    }
}
