//! Requests to the API server, with their replies as values or failures.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Method, Request, StatusCode, header};
use porthole_basics::memory::Share;
use porthole_protocol::failure::{Failure, MAX_BODY, Refusal};
use serde::de::DeserializeOwned;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::endpoint::{Reply, start_of, start_while, unsendable};
use crate::socket::{self, Socket};

/// The longest reply that is read whole.
const MAX_JSON: usize = 4 << 20;
/// The longest that is read even for a user whose memory is full.
const FREE_JSON: usize = 64 << 10;
/// The longest message taken from a cluster. Real ones are at most 32 KiB.
const MAX_MESSAGE: usize = 1 << 20;

/// Sends requests to one API server as one user.
pub trait Transport: Sync {
    /// Sends `request`, whose URI is a path on the server. A reply of any status is `Ok`.
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Reply, Failure>>;

    /// `text` without the user's token.
    fn redact(&self, text: &str) -> String;

    /// The share of memory that the user's long replies count against, if they have one.
    fn share(&self) -> Option<&Share> {
        None
    }

    /// The typed requests.
    fn api(&self) -> Api<'_>
    where
        Self: Sized,
    {
        Api(self)
    }
}

/// The requests that Porthole makes as one user.
#[derive(Clone, Copy)]
pub struct Api<'a>(&'a dyn Transport);

impl Api<'_> {
    /// The reply to `request`, if it has a status that `is_wanted`.
    pub async fn expect(
        self,
        request: http::Result<Request<Bytes>>,
        is_wanted: fn(u16) -> bool,
    ) -> Result<Reply, Failure> {
        let reply = self.0.send(request.map_err(unsendable)?).await?;
        let status = reply.status().as_u16();
        if is_wanted(status) {
            return Ok(reply);
        }
        // Enough more than is kept that a token cut by the limit is still found.
        Err(self.unwanted(status, &start_of(reply, MAX_BODY * 4).await))
    }

    /// Starts to get `path`. Any status but 200 is a failure.
    pub async fn stream(self, path: &str) -> Result<Reply, Failure> {
        let request = Request::get(path).body(Bytes::new());
        self.expect(request, |status| status == 200).await
    }

    /// Gets the JSON at `path`.
    pub async fn get<T: DeserializeOwned>(self, path: &str) -> Result<T, Failure> {
        self.json(self.stream(path).await?).await
    }

    /// Starts to get `path`, asking for only the metadata, as an object of this `kind`.
    pub async fn stream_metadata(self, path: &str, kind: &str) -> Result<Reply, Failure> {
        let accept = format!("application/json;as={kind};g=meta.k8s.io;v=v1,application/json");
        let request = Request::get(path).header(header::ACCEPT, accept);
        (self.expect(request.body(Bytes::new()), |status| status == 200)).await
    }

    /// Gets the list at `path`, with only its items' metadata.
    pub async fn list_metadata<T: DeserializeOwned>(self, path: &str) -> Result<T, Failure> {
        let reply = self.stream_metadata(path, "PartialObjectMetadataList");
        self.json(reply.await?).await
    }

    /// Posts JSON to `path`, and reads the JSON of the reply.
    pub async fn post<T: DeserializeOwned>(self, path: &str, body: String) -> Result<T, Failure> {
        self.json(self.write(Method::POST, path, body).await?).await
    }

    /// Sends JSON to `path`. A patch is a strategic one.
    pub async fn write(self, method: Method, path: &str, body: String) -> Result<Reply, Failure> {
        let kind = match method {
            Method::PATCH => "application/strategic-merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder().method(method).uri(path);
        let request = request.header(header::CONTENT_TYPE, kind).body(body.into());
        self.expect(request, |status| status / 100 == 2).await
    }

    /// Opens a WebSocket on `path`, and gives it with the one of `protocols`
    /// that the server chose.
    pub async fn socket<'p>(
        self,
        path: &str,
        protocols: &[&'p str],
    ) -> Result<(Socket, &'p str), Failure> {
        let offer = protocols.join(", ");
        let request = Request::get(path)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key())
            // The API server reads only the first such line.
            .header(header::SEC_WEBSOCKET_PROTOCOL, &offer)
            .body(Bytes::new());
        let is_switch = |status| status == StatusCode::SWITCHING_PROTOCOLS.as_u16();
        let reply = self.expect(request, is_switch).await?;
        let chosen = reply.headers().get(header::SEC_WEBSOCKET_PROTOCOL);
        let Some(chosen) = protocols
            .iter()
            .find(|it| chosen.is_some_and(|chosen| chosen == *it))
        else {
            let body = format!("the server chose none of the subprotocols {offer}");
            return Err(Failure::Cluster { status: 502, body });
        };
        let upgraded = hyper::upgrade::on(reply).await.map_err(|error| {
            let message = format!("the connection ended as it became a WebSocket: {error}");
            Failure::gateway(Refusal::Unreachable, message)
        })?;
        Ok((
            socket::wrap(upgraded, Role::Client, MAX_MESSAGE).await,
            chosen,
        ))
    }

    /// A login page comes with status 200 too, and is a failure.
    async fn json<T: DeserializeOwned>(self, reply: Reply) -> Result<T, Failure> {
        let status = reply.status().as_u16();
        let (mut charge, mut refusal) = (self.0.share().map(Share::charge), None);
        let body = start_while(reply, |length| {
            // A buffer that doubles, the text, and what is parsed of it.
            if let Some(charge) = charge.as_mut().filter(|_| length > FREE_JSON) {
                refusal = charge.try_set(4 * length).err();
            }
            length < MAX_JSON && refusal.is_none()
        });
        let body = body.await;
        if let Some(refusal) = refusal {
            return Err(refusal);
        }
        serde_json::from_str(&body).map_err(|_| match body.len() {
            MAX_JSON.. => {
                let message = "the cluster's reply is longer than the 4 MiB that the gateway reads";
                Failure::gateway(Refusal::Limit, message)
            }
            _ => self.unwanted(status, &body),
        })
    }

    fn unwanted(self, status: u16, body: &str) -> Failure {
        let mut body = self.0.redact(body);
        body.truncate(body.floor_char_boundary(MAX_BODY));
        Failure::Cluster { status, body }
    }
}
