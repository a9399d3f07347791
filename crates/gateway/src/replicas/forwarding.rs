//! What a replica's public port does first: it sees whose a request is.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::{Method, StatusCode};
use porthole_access::connections::Connection;
use porthole_basics::ids::{digest, digest_parts};
use porthole_protocol::api::sign_in::Refresh;
use porthole_protocol::api::{SIGN_IN_PATH, ownership, previews};
use porthole_protocol::failure::SOURCE_HEADER;
use porthole_protocol::operation::{self, DOWNLOADS};
use porthole_protocol::session;

use super::directory::Missing;
use super::questions::Question;
use super::sending::Arrival;
use super::{Replicas, gather, relay};
use crate::edge::refusal::Refused;
use crate::edge::{body, socket};
use crate::features::open_now;

/// The longest body that is looked into, which no route that gets one exceeds.
const MAX_BODY: usize = 64 * 1024;
/// How long it may take to arrive.
const BODY_WAIT: Duration = Duration::from_secs(10);

/// The outermost middleware of the public port.
pub async fn forward(
    State(replicas): State<Arc<Replicas>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let (settings, uri, arrival) = (
        &replicas.settings,
        request.uri().clone(),
        Arrival::of(&request, client),
    );
    let host = settings.previews.preview_host(request.headers());
    let path = (uri.path().strip_prefix(&settings.base_path)).unwrap_or_default();
    let id = match (&host, request.method().clone()) {
        (Some(host), _) => host
            .split('.')
            .next()
            .filter(|_| uri.path().starts_with('/')),
        (None, Method::GET) if path == session::PATH => {
            (request.extensions_mut()).insert(relay::factory(replicas.clone(), arrival));
            return next.run(request).await;
        }
        (None, Method::POST) if path == previews::PATH => {
            request.extensions_mut().insert(arrival);
            return next.run(request).await;
        }
        (None, Method::POST) if path == ownership::PATH => {
            (request.extensions_mut()).insert(gather::codes_elsewhere(replicas.clone()));
            return next.run(request).await;
        }
        (None, Method::GET) if open_now::rest_of(path) == Some("") => {
            (request.extensions_mut()).insert(gather::open_elsewhere(replicas.clone()));
            return next.run(request).await;
        }
        (None, Method::DELETE) => open_now::rest_of(path).and_then(|it| it.strip_prefix('/')),
        (None, Method::POST) if let Some(name) = replicas.flow_of(path) => {
            return replicas.refresh(name, arrival, request, next).await;
        }
        (None, Method::GET) => (path.strip_prefix(DOWNLOADS))
            .or_else(|| path.strip_prefix(operation::PATH)?.strip_prefix('/')),
        _ => None,
    };
    match id.and_then(|id| replicas.directory.ids.elsewhere(id)) {
        Some(owner) => replicas.hand_over(owner, arrival, request, next).await,
        None => next.run(request).await,
    }
}

impl Replicas {
    /// Gives a request whole to the replica called `owner`, and joins the two
    /// connections if it switches protocols. A drain waits for it, as the owner's would.
    async fn hand_over(
        &self,
        owner: &str,
        arrival: Arrival,
        mut request: Request,
        next: Next,
    ) -> Response {
        let body = std::mem::take(request.body_mut());
        let mut reply = match self.directory.send(owner, &arrival, body).await {
            Ok(reply) => reply,
            // What it held has ended, which this replica can say as well.
            Err(Missing::Gone) => return next.run(request).await,
            Err(missing) => return Refused(missing.failure("this address")).into_response(),
        };
        // The owner has let the caller in, and counts them against its limits.
        if reply.status().is_success() || !reply.headers().contains_key(SOURCE_HEADER) {
            (request.extensions().get::<Arc<Connection>>()).inspect(|it| it.exempt());
        }
        let lifecycle = &self.services.lifecycle;
        if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            lifecycle.spawn_work(socket::splice(
                hyper::upgrade::on(request),
                hyper::upgrade::on(&mut reply),
            ));
            return reply;
        }
        body::keeping(reply, lifecycle.work.token())
    }

    /// The sign-in that `path` is a step of, if it has refresh tokens.
    fn flow_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (name, _) = path
            .strip_prefix(SIGN_IN_PATH)?
            .strip_prefix('/')?
            .split_once('/')?;
        self.sign_ins.get(name)?.flow.as_ref().map(|_| name)
    }

    /// A provider that sees one refresh token twice ends the sign-in, so every
    /// use of one must meet on the same replica.
    async fn refresh(
        &self,
        sign_in: &str,
        arrival: Arrival,
        request: Request,
        next: Next,
    ) -> Response {
        let (head, body) = request.into_parts();
        // A body that is too long or too slow counts as none, which its route refuses.
        let body = body::whole(body, MAX_BODY, BODY_WAIT)
            .await
            .unwrap_or_default();
        let Refresh { refresh } = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(token) = refresh
            && let Some(owner) = self.owner_of_refresh(sign_in, &token).await
        {
            match self
                .directory
                .send(&owner, &arrival.unframed(), body.clone().into())
                .await
            {
                Ok(reply) => return reply,
                Err(Missing::Gone) => {}
                // It may have used the token already.
                Err(silent) => return Refused(silent.failure("this sign-in")).into_response(),
            }
        }
        next.run(Request::from_parts(head, Body::from(body))).await
    }

    /// The replica that knows `token` or, if none does, the one that its hash
    /// picks, unless that is this one.
    async fn owner_of_refresh(&self, sign_in: &str, token: &str) -> Option<String> {
        let question = Some(Question::Refresh(sign_in.to_owned(), digest(token)))
            .filter(|it| !self.holds(it))?;
        let _turn = self.directory.open_surveys.acquire().await;
        let survey = self.directory.survey(Some(question), |it| it.holds).await;
        let rank = |name: &str, holds| (holds, digest_parts(&[name, token]));
        let answers = survey.answers.into_iter().map(|(_, status)| status);
        let best = answers.max_by_key(|it| rank(&it.name, it.holds))?;
        (rank(&best.name, best.holds) > rank(self.directory.ids.name(), false)).then_some(best.name)
    }
}
