//! A sign-in to one cluster: its token, who that is, and its session socket.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use porthole_diagnosis::access::{Identity, Review};
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::claims::{Claims, Shape, service_account};
use porthole_protocol::failure::Failure;
use porthole_protocol::token::BearerToken;
use serde::{Deserialize, Serialize};

use crate::api::Api;
use crate::host::{self, Host};
use crate::operations::Channel;
use crate::transport::Link;

/// A signed-in cluster.
pub struct Account {
    pub host: Rc<Host>,
    pub cluster: ClusterInfo,
    /// Who the API server says this is. It says nothing in direct mode, or
    /// where it has no SelfSubjectReview.
    pub user: Option<String>,
    /// The session socket. Direct mode has none.
    pub link: Option<Rc<Link>>,
    /// Whether its token is that of the cluster's shared sign-in, and follows that.
    pub shared: Cell<bool>,
    /// Whether that sign-in's newest token is being checked for it.
    pub renewing: Cell<bool>,
    /// The socket of its logs, transfers and commands, while any is open.
    pub operations: RefCell<Weak<Channel>>,
    api: RefCell<Api>,
    /// Tells this sign-in from others by the same identity.
    secret: String,
}

/// An account as `sessionStorage` holds it.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    cluster: String,
    server: Option<String>,
    token: String,
    user: Option<String>,
    secret: String,
    #[serde(default)]
    shared: bool,
}

impl PartialEq for Account {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Account {
    /// A new sign-in.
    pub fn new(cluster: ClusterInfo, api: Api, user: Option<String>) -> Rc<Self> {
        let secret = match &api.host.embedder {
            Some(embedder) => embedder.secret(&cluster.name, &host::random()),
            None => host::random(),
        };
        Self::with_secret(cluster, api, user, secret)
    }

    fn with_secret(
        cluster: ClusterInfo,
        api: Api,
        user: Option<String>,
        secret: String,
    ) -> Rc<Self> {
        let link = (!api.is_direct()).then(|| Link::new(&api, &secret));
        Rc::new(Self {
            host: api.host.clone(),
            cluster,
            user,
            link,
            shared: Cell::default(),
            renewing: Cell::default(),
            operations: RefCell::default(),
            api: RefCell::new(api),
            secret,
        })
    }

    /// The sign-in from before a reload, if its token would still go to the
    /// place that it was given for.
    pub fn restore(
        host: &Rc<Host>,
        clusters: &[ClusterInfo],
        gateway: bool,
        stored: Stored,
    ) -> Option<Rc<Self>> {
        let cluster = clusters
            .iter()
            .find(|cluster| cluster.name == stored.cluster)?;
        if gateway == stored.server.is_some()
            || (cluster.server.is_some() && cluster.server != stored.server)
        {
            return None;
        }
        let api = Api::new(
            host.clone(),
            stored.cluster,
            stored.server,
            BearerToken::new(&stored.token).ok()?,
        );
        let account = Self::with_secret(cluster.clone(), api, stored.user, stored.secret);
        account.shared.set(stored.shared);
        Some(account)
    }

    pub fn stored(&self) -> Stored {
        let Api {
            cluster,
            server,
            token,
            ..
        } = self.api();
        Stored {
            cluster,
            server,
            token: token.reveal().into(),
            user: self.user.clone(),
            secret: self.secret.clone(),
            shared: self.shared.get(),
        }
    }

    /// What proves this sign-in to the gateway, together with its token.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// The way to the cluster, with the current token.
    pub fn api(&self) -> Api {
        self.api.borrow().clone()
    }

    /// Goes on with a new token of the same identity.
    pub fn renew(&self, api: Api) {
        if let Some(link) = &self.link {
            link.set_token(api.clone());
        }
        self.api.replace(api);
    }

    /// What the token says of itself.
    pub fn claims(&self) -> Claims {
        Shape::of(&self.api.borrow().token)
            .claims()
            .cloned()
            .unwrap_or_default()
    }

    /// When the token expires, if that is known.
    pub fn expires(&self) -> Option<i64> {
        let announced = self.link.as_ref().and_then(|link| link.state().expires);
        announced.or(self.claims().expires)
    }

    /// Whether the gateway has said that the token is no longer accepted.
    pub fn is_rejected(&self) -> bool {
        self.link.as_ref().is_some_and(|link| {
            let state = link.state();
            let status = state.refusal.as_ref().and_then(Failure::cluster_status);
            state.locked_until.is_some() || status == Some(401)
        })
    }

    /// The identity, or what the token claims where the cluster does not say.
    pub fn name(&self) -> String {
        self.user
            .clone()
            .or(self.claims().subject)
            .unwrap_or_else(|| "Unnamed user".into())
    }

    /// A service account's own namespace.
    pub fn home_namespace(&self) -> Option<String> {
        service_account(&self.name()).map(|(namespace, _)| namespace.to_owned())
    }
}

/// Checks a token with the cluster, and gives the user's name if it tells.
pub async fn identify(api: &Api) -> Result<Option<String>, Failure> {
    if api.is_direct() {
        return Ok(None);
    }
    match api.post(Identity::PATH, Identity::BODY).await {
        Ok(body) => match Identity::parse(&body) {
            Some(identity) => {
                api.note_issuer(&identity.username);
                Ok(Some(identity.username))
            }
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
