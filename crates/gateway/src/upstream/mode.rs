//! How a caller's token becomes a credential that the cluster takes.

use std::time::Duration;

use bytes::Bytes;
use http::request::Builder;
use http::{HeaderMap, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use porthole_protocol::failure::{Failure, Refusal};

use super::Endpoint;
use super::impersonate::Impersonator;
use super::own::Own;
use super::pinniped::Concierge;
use crate::caller::Caller;
use crate::credentials::Credentials;
use crate::ids::{Digest, digest};

/// A cluster's sign-in mode.
pub enum Mode {
    /// The token is sent on.
    Passthrough,
    /// The token is exchanged for a client certificate.
    Pinniped(Concierge),
    /// The gateway verifies the token, and impersonates its user.
    Impersonate(Box<Impersonator>, Own),
    /// The holder of the launch token, of which this is the digest, gets the
    /// kubeconfig's own credentials.
    Local(Digest, Own),
}

/// All that makes a request someone's: connections, and headers.
#[derive(Clone)]
pub struct Pass {
    endpoint: Endpoint,
    pub(super) headers: HeaderMap,
}

impl Pass {
    /// The pass of `credentials`. With a certificate it gets connections of its own.
    pub fn new(endpoint: &Endpoint, credentials: Credentials) -> anyhow::Result<Self> {
        let mut headers = credentials.impersonation;
        if let Some(token) = credentials.token {
            headers.insert(header::AUTHORIZATION, Caller::new(token).authorization());
        }
        let endpoint = match credentials.certificate {
            Some(certificate) => endpoint.presenting(certificate)?,
            None => endpoint.clone(),
        };
        Ok(Self { endpoint, headers })
    }

    async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>, Failure> {
        remove_impersonation(request.headers_mut());
        request.headers_mut().remove(header::AUTHORIZATION);
        request.headers_mut().extend(self.headers.clone());
        self.endpoint.send(request).await
    }

    /// The status and body of the reply to a question of the gateway's own.
    pub(super) async fn ask(
        &self,
        request: Builder,
        body: &'static str,
    ) -> Result<(u16, String), Failure> {
        let request = self.headers.iter().fold(request, |request, (name, value)| {
            request.header(name, value)
        });
        self.endpoint
            .fetch(request.body(body.into()), Duration::from_secs(10))
            .await
    }

    /// After a 401 or 403, fails if the fault is the gateway's and not the
    /// caller's. A path that everyone may read tells the two apart.
    async fn check(&self) -> Result<(), Failure> {
        let (status, body) = self.ask(Request::get("/version"), "").await?;
        match status {
            401 => Err(Failure::gateway(
                Refusal::GatewayCredential,
                format!(
                    "{} does not accept the gateway's own credential",
                    self.endpoint.server()
                ),
            )),
            403 if body.contains("cannot impersonate") => Err(Failure::gateway(
                Refusal::CannotImpersonate,
                Failure::Cluster { status, body }.message(),
            )),
            _ => Ok(()),
        }
    }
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

    /// Sends `request` to `endpoint` as `caller`.
    pub async fn send(
        &self,
        endpoint: &Endpoint,
        caller: &Caller,
        request: Request<Bytes>,
    ) -> Result<Response<Incoming>, Failure> {
        let mut pass = self.pass(endpoint, caller).await?;
        let mut reply = pass.send(request.clone()).await?;
        // What the gateway kept may have been rotated. A request that got a
        // 401 has done nothing, so it can be sent again.
        if reply.status() == StatusCode::UNAUTHORIZED {
            match self {
                Self::Passthrough => return Ok(reply),
                Self::Pinniped(concierge) => concierge.doubt(caller),
                Self::Impersonate(_, own) | Self::Local(_, own) => own.doubt(),
            }
            pass = self.pass(endpoint, caller).await?;
            reply = pass.send(request).await?;
        }
        match (self, reply.status().as_u16()) {
            (Self::Impersonate(..), 401 | 403) | (Self::Local(..), 401) => pass.check().await?,
            _ => {}
        }
        Ok(reply)
    }

    async fn pass(&self, endpoint: &Endpoint, caller: &Caller) -> Result<Pass, Failure> {
        match self {
            Self::Passthrough => Ok(Pass {
                endpoint: endpoint.clone(),
                headers: HeaderMap::from_iter([(header::AUTHORIZATION, caller.authorization())]),
            }),
            Self::Pinniped(concierge) => concierge.pass(endpoint, caller).await,
            Self::Impersonate(impersonator, own) => {
                let user = impersonator.headers(caller.token()).await?;
                let mut pass = own.pass(endpoint).await?;
                remove_impersonation(&mut pass.headers);
                pass.headers.extend(user);
                impersonator.ensure_heeded(&pass).await?;
                Ok(pass)
            }
            Self::Local(launch, own) if *launch == digest(caller.token().reveal()) => {
                own.pass(endpoint).await
            }
            Self::Local(..) => Err(Failure::gateway(
                Refusal::TokenRefused,
                "this cluster takes only the launch token of this run; open the link that the gateway printed",
            )),
        }
    }
}

fn remove_impersonation(headers: &mut HeaderMap) {
    let names = headers
        .keys()
        .filter(|name| name.as_str().starts_with("impersonate-"));
    for name in names.cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
