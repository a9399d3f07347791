//! An account's connections to its cluster.

use std::cell::RefCell;
use std::rc::Rc;

use porthole_console::account::AccountId;
use porthole_console::palette::Everywhere;
use porthole_diagnosis::access::{Identity, Review};
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::failure::Failure;

use crate::api::Api;
use crate::host::Host;
use crate::operations::SharedChannel;
use crate::transport::{CurrentApi, SessionSocket};

/// The way to act as a signed-in user. It stays the same when their token is renewed.
pub struct Account {
    pub id: AccountId,
    pub host: Rc<Host>,
    pub cluster: Rc<ClusterInfo>,
    /// Direct mode has none.
    pub sessions: Option<Rc<SessionSocket>>,
    /// The socket of its logs, transfers and commands, while any is open.
    pub operations: SharedChannel,
    pub current_api: CurrentApi,
    /// What the last palette knew.
    pub pods: RefCell<Everywhere>,
    secret: String,
}

impl PartialEq for Account {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Account {
    pub fn new(id: AccountId, cluster: Rc<ClusterInfo>, api: Api, secret: String) -> Rc<Self> {
        let (host, is_direct) = (api.host.clone(), api.is_direct());
        let current_api = Rc::new(RefCell::new(api));
        Rc::new(Self {
            id,
            host,
            cluster,
            sessions: (!is_direct).then(|| SessionSocket::new(id, current_api.clone(), &secret)),
            operations: Rc::default(),
            current_api,
            pods: RefCell::default(),
            secret,
        })
    }

    /// What proves this sign-in to the gateway, together with its token.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// The way to the cluster, with the current token.
    pub fn api(&self) -> Api {
        self.current_api.borrow().clone()
    }

    /// Goes on with a new token of the same identity.
    pub fn renew(&self, api: Api) {
        self.current_api.replace(api);
        if let Some(sessions) = &self.sessions {
            sessions.drive(|connection, now| connection.token_changed(now));
        }
    }

    /// Notes that it has a preview, which must end when it does.
    pub fn note_preview(&self) {
        if let Some(sessions) = &self.sessions {
            sessions.drive(|connection, _| connection.note_preview());
        }
    }

    /// The identity, or what the token claims where the cluster does not say.
    pub fn name(&self) -> String {
        let state = self.host.state();
        let account = state.account_by_id(self.id);
        account.map(|it| it.name().into()).unwrap_or_default()
    }

    pub fn subject(&self) -> String {
        let state = self.host.state();
        let account = state.account_by_id(self.id);
        account.map(|it| it.subject().into()).unwrap_or_default()
    }
}

/// Checks a token with the cluster, and gives the user's name if it tells.
pub async fn identify(api: &Api) -> Result<Option<String>, Failure> {
    if api.is_direct() {
        return Ok(None);
    }
    match api.post(Identity::PATH, Identity::BODY).await {
        Ok(body) => match Identity::parse(&body) {
            Some(identity) => Ok(Some(identity.username)),
            None => Err(Failure::from_reply(200, None, &body)),
        },
        // Before Kubernetes 1.28 this proves the token, but names no one.
        Err(failure) if matches!(failure.cluster_status(), Some(403 | 404)) => api
            .post(Review::PATH, &Review::body("get", "pods", "", ""))
            .await
            .map(|_| None),
        Err(failure) => Err(failure),
    }
}
