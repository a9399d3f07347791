//! What a request presents, before any cluster has judged it.

use std::net::IpAddr;
use std::sync::Arc;

use porthole_basics::ids::digest;
use porthole_basics::quota::Slot;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use tokio_util::sync::CancellationToken;

use crate::connections::Connection;

/// Where a request comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClientAddress {
    /// The client: the nearest hop that is not a configured proxy.
    pub address: IpAddr,
    /// The other end of the connection.
    pub peer: IpAddr,
}

/// The bearer of a token. Nothing goes to a cluster without one.
#[derive(Clone)]
pub struct Caller {
    /// Their token.
    pub token: BearerToken,
    /// How it came.
    pub via: Via,
    /// Where they are.
    pub address: Option<ClientAddress>,
    /// The connection that carries their request.
    pub connection: Option<Arc<Connection>>,
}

/// How a token reached the gateway.
#[derive(Clone)]
pub enum Via {
    /// The caller sent it.
    Caller,
    /// The trusted proxy supplied it.
    Proxy,
    /// The caller sent a handle for it.
    Handle {
        /// The one cluster that the handle is for.
        cluster: String,
        /// Cancelled at the next sign-out of its user.
        signed_out: Arc<CancellationToken>,
    },
}

impl Caller {
    /// The bearer of `token`, on no connection.
    pub fn new(token: BearerToken) -> Self {
        Self {
            token,
            via: Via::Caller,
            address: None,
            connection: None,
        }
    }

    /// Counts one more thing against their limit on connections, until it is dropped.
    pub fn take_slot(&self) -> Result<Option<Slot>, Failure> {
        let connection = self.connection.as_ref();
        connection
            .map(|it| it.slot(digest(self.token.reveal())))
            .transpose()
    }
}

impl Via {
    /// Waits until the user of a handle signs out, and gives the refusal of all
    /// that was opened with it. Such things go on with the token itself, so they
    /// outlast a handle that is merely left unused.
    pub async fn handle_ended(&self) -> Failure {
        match self {
            Self::Handle { signed_out, .. } => signed_out.cancelled().await,
            _ => std::future::pending().await,
        }
        let message = "this handle's user has signed out; trade the token for a new one";
        Failure::gateway(Refusal::UnknownHandle, message)
    }
}
