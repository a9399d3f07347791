//! What a replica's public port does first: it sees whose a request is.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use http::{Method, header};
use porthole_protocol::api::SIGN_IN_PATH;
use porthole_protocol::failure::SOURCE_HEADER;
use porthole_protocol::session;
use serde_json::Value;

use super::{Arrival, Missing, Peer, Peers, Question, elsewhere, forward, ids, port, previews};
use crate::ids::{digest, digest_parts};
use crate::refusal::Refused;
use crate::serve::Gateway;
use crate::{admission, operations, preview};

/// The longest body that is looked into, which no route that gets one exceeds.
const MAX_BODY: usize = 64 * 1024;
/// How long it may take to arrive.
const BODY_WAIT: Duration = Duration::from_secs(10);

/// The routes of the public port. For a lone gateway they are just `routes`.
pub fn around(routes: Router, gateway: &Arc<Gateway>) -> Router {
    let Some(peers) = gateway.peers.clone() else {
        return routes;
    };
    let state = (gateway.clone(), peers);
    routes
        .layer(middleware::from_fn_with_state(state, dispatch))
        .layer(middleware::from_fn(admission::track))
}

/// A request's head, and the means to have it answered here or by a peer.
pub struct Entry {
    /// This replica.
    pub gateway: Arc<Gateway>,
    /// The others.
    pub peers: Arc<Peers>,
    arrival: Arrival,
    head: Parts,
    next: Next,
}

impl Entry {
    /// This replica's reply to the request, with `body` as its body.
    pub fn here(&self, body: Bytes) -> impl Future<Output = Response> + use<> {
        let request = Request::from_parts(self.head.clone(), body.into());
        self.next.clone().run(request)
    }

    /// The same from `peer`.
    pub async fn there(&self, peer: &Peer, body: Bytes) -> Result<Response, Missing> {
        let mut head = self.arrival.clone();
        head.headers.remove(header::TRANSFER_ENCODING);
        head.headers.remove(header::CONTENT_LENGTH);
        self.peers.send(peer, &head, body.into()).await
    }

    /// Passes the request whole to the replica called `owner`.
    async fn pass(mut self, owner: &str, body: Body) -> Response {
        let sending = async {
            let peer = self.peers.find(owner).await?;
            self.peers.send(&peer, &self.arrival, body).await
        };
        match sending.await {
            Ok(reply) => {
                // The owner has let the caller in, and counts them against its limits.
                if reply.status().is_success() || !reply.headers().contains_key(SOURCE_HEADER) {
                    admission::welcome();
                }
                forward::hand_on(&self.gateway, self.head.extensions.remove(), reply)
            }
            // What it held has ended, which this replica can say as well.
            Err(Missing::Gone) => self.here(Bytes::new()).await,
            Err(missing) => Refused(missing.failure("this address")).into_response(),
        }
    }

    /// A provider that sees one refresh token twice ends the sign-in, so every
    /// use of one must meet on the same replica: the one that knows it or, if
    /// none does, the one that its hash picks.
    async fn refresh(self, sign_in: &str, body: Bytes) -> Response {
        let call: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(token) = call["refresh"].as_str() else {
            return self.here(body).await;
        };
        let question = Question::Refresh(sign_in.to_owned(), digest(token));
        if port::holds(&self.gateway, &question) {
            return self.here(body).await;
        }
        let survey = {
            let _turn = self.peers.open_surveys.acquire().await;
            let survey = (self.peers).survey_until(Some(question), |status| status.holds);
            survey.await
        };
        let rank = |name: &str| digest_parts(&[name, token]);
        let picked = (survey.answers.iter().map(|(peer, _)| peer))
            .max_by_key(|peer| rank(&peer.name))
            .filter(|peer| rank(&peer.name) > rank(ids::name()));
        let Some(peer) = survey.holders().next().or(picked) else {
            return self.here(body).await;
        };
        match self.there(peer, body.clone()).await {
            Ok(reply) => reply,
            Err(Missing::Gone) => self.here(body).await,
            // It may have used the token already.
            Err(silent) => Refused(silent.failure("this sign-in")).into_response(),
        }
    }
}

/// Whose a request is.
enum Way {
    /// The replica with this name has all that it needs.
    Owner(String),
    /// It is about a sign-in's previews, wherever they are.
    Previews,
    /// It may use a refresh token of the sign-in with this name.
    Refresh(String),
    /// It is a session socket, each of whose streams finds its own way.
    Streams,
}

/// The way of a request that this replica may not be able to answer alone.
fn way(gateway: &Gateway, request: &Request) -> Option<Way> {
    let owner = |id: &str| elsewhere(id).map(|name| Way::Owner(name.to_owned()));
    if let Some(host) = gateway.config.previews.preview_host(request.headers()) {
        let has_path = request.uri().path().starts_with('/');
        return owner(host.split('.').next()?).filter(|_| has_path);
    }
    let path = (request.uri().path()).strip_prefix(&gateway.config.base_path)?;
    match *request.method() {
        Method::GET if path == session::PATH => Some(Way::Streams),
        Method::GET => owner(path.strip_prefix(operations::DOWNLOADS)?),
        Method::POST if path == preview::api::PATH => Some(Way::Previews),
        Method::POST => {
            let rest = path.strip_prefix(SIGN_IN_PATH)?.strip_prefix('/')?;
            let name = rest.split_once('/')?.0;
            let has_flow = gateway.sign_ins.get(name)?.flow.is_some();
            has_flow.then(|| Way::Refresh(name.to_owned()))
        }
        _ => None,
    }
}

async fn dispatch(
    State((gateway, peers)): State<(Arc<Gateway>, Arc<Peers>)>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let Some(way) = way(&gateway, &request) else {
        return next.run(request).await;
    };
    let arrival = Arrival::of(&request, client);
    let split = |request: Request, arrival, next| {
        let (head, body) = request.into_parts();
        let entry = Entry {
            gateway,
            peers,
            arrival,
            head,
            next,
        };
        (entry, body)
    };
    match way {
        Way::Streams => {
            request.extensions_mut().insert(arrival);
            next.run(request).await
        }
        Way::Owner(owner) => {
            let (entry, body) = split(request, arrival, next);
            entry.pass(&owner, body).await
        }
        Way::Previews => {
            let (entry, body) = split(request, arrival, next);
            previews::call(&entry, read(body).await).await
        }
        Way::Refresh(name) => {
            let (entry, body) = split(request, arrival, next);
            entry.refresh(&name, read(body).await).await
        }
    }
}

/// A body that is too long or too slow counts as none, which its route refuses.
async fn read(body: Body) -> Bytes {
    let whole = crate::body::whole(body, MAX_BODY, BODY_WAIT).await;
    whole.unwrap_or_default()
}
