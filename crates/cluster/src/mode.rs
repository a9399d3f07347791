//! How a user's token becomes a credential that the cluster takes.

use bytes::Bytes;
use http::{Request, StatusCode};
use porthole_basics::ids::{Digest, digest};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;

use crate::api::Transport;
use crate::authenticated::Authenticated;
use crate::endpoint::{Endpoint, Reply};
use crate::impersonate::{Impersonator, forbids_impersonation};
use crate::own::OwnCredential;
use crate::pinniped::Concierge;

/// A cluster's sign-in mode.
pub enum Mode {
    /// The token is sent on.
    Passthrough,
    /// The token is exchanged for a client certificate.
    Pinniped(Concierge),
    /// The gateway verifies the token, and impersonates its user.
    Impersonate(Box<Impersonator>, OwnCredential),
    /// The holder of the launch token, of which this is the digest, gets the
    /// kubeconfig's own credentials.
    Local(Digest, OwnCredential),
}

impl Mode {
    /// Its name in the configuration.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Passthrough => "passthrough",
            Self::Pinniped(_) => "pinniped",
            Self::Impersonate(..) => "impersonate",
            Self::Local(..) => "local",
        }
    }

    pub(crate) async fn send(
        &self,
        endpoint: &Endpoint,
        token: &BearerToken,
        request: Request<Bytes>,
    ) -> Result<Reply, Failure> {
        let mut user = self.authenticate(endpoint, token).await?;
        let mut reply = user.send(request.clone()).await?;
        // What the gateway kept may have been rotated. A request that got a
        // 401 has done nothing, so it can be sent again.
        if reply.status() == StatusCode::UNAUTHORIZED {
            match self {
                Self::Passthrough => return Ok(reply),
                Self::Pinniped(concierge) => concierge.forget_stale(token),
                Self::Impersonate(_, own) | Self::Local(_, own) => own.forget_stale(),
            }
            user = self.authenticate(endpoint, token).await?;
            reply = user.send(request).await?;
        }
        match (self, reply.status().as_u16()) {
            (Self::Impersonate(..), 401 | 403) | (Self::Local(..), 401) => {
                check_own_credential(&user, endpoint).await.map(|()| reply)
            }
            _ => Ok(reply),
        }
    }

    async fn authenticate(
        &self,
        endpoint: &Endpoint,
        token: &BearerToken,
    ) -> Result<Authenticated, Failure> {
        match self {
            Self::Passthrough => Ok(Authenticated::bearing(endpoint, token)),
            Self::Pinniped(concierge) => concierge.authenticate(endpoint, token).await,
            Self::Impersonate(impersonator, own) => {
                let impersonation = impersonator.headers(token).await?;
                let mut user = own.authenticate(endpoint).await?;
                user.impersonation = impersonation;
                impersonator.ensure_heeded(&user).await.map(|()| user)
            }
            Self::Local(launch, own) if *launch == digest(token.reveal()) => {
                own.authenticate(endpoint).await
            }
            Self::Local(..) => Err(Failure::gateway(
                Refusal::TokenRefused,
                "this cluster takes only the launch token of this run; open the link that the gateway printed",
            )),
        }
    }
}

/// After a 401 or 403, fails if the fault is the gateway's and not the user's.
/// A path that everyone may read shows which it is.
async fn check_own_credential(user: &Authenticated, endpoint: &Endpoint) -> Result<(), Failure> {
    match user.api().stream("/version").await {
        Err(Failure::Cluster { status: 401, .. }) => {
            let message = format!(
                "{} does not accept the gateway's own credential",
                endpoint.server()
            );
            Err(Failure::gateway(Refusal::GatewayCredential, message))
        }
        Err(failure) if forbids_impersonation(&failure) => Err(Failure::gateway(
            Refusal::CannotImpersonate,
            failure.message(),
        )),
        Ok(_) | Err(Failure::Cluster { .. }) => Ok(()),
        Err(failure) => Err(failure),
    }
}
