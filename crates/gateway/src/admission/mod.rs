//! What callers may take of the gateway and of a cluster.
//!
//! Every connection is a [`Visit`]. It waits in the [`Lobby`], which has a fixed
//! size, except while it serves a caller who has signed in. A token that the
//! cluster has not accepted reaches it only at the pace of the [`Gate`].
//!
//! Code that finds a caller good says so with [`seat`] or [`welcome`]. Both act
//! on the connection of the task that calls them, and do nothing in any other.

mod gate;
mod lobby;
mod stream;

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http::StatusCode;
use http_body_util::BodyExt;
use porthole_protocol::failure::Failure;

pub use gate::Gate;
pub use lobby::{Lobby, Visit};
pub use stream::Visiting;

use crate::caller::Caller;
use crate::ids::digest;
use crate::sessions::Slot;
use crate::source::Source;

/// The limits on connections of callers who have signed in.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub max_connections: usize,
    pub max_connections_per_user: usize,
}

tokio::task_local! {
    static VISIT: Arc<Visit>;
}

fn visit() -> Option<Arc<Visit>> {
    VISIT.try_with(Arc::clone).ok()
}

/// Takes the connection out of the lobby for the rest of its request, and counts
/// it against the limits of `caller`, whose token has been accepted.
pub fn seat(caller: &Caller) -> Result<(), Failure> {
    visit().map_or(Ok(()), |visit| visit.seat(digest(caller.token().reveal())))
}

/// Counts one more thing against the limits of `caller`, until the result is dropped.
pub fn count_for(caller: &Caller) -> Result<Option<Slot>, Failure> {
    let token = digest(caller.token().reveal());
    visit().map(|visit| visit.slot(token)).transpose()
}

/// Fails if [`seat`] would.
fn check_room(caller: &Caller) -> Result<(), Failure> {
    let token = digest(caller.token().reveal());
    visit().map_or(Ok(()), |visit| visit.check_room(token))
}

/// Like [`seat`], for what other limits count.
pub fn welcome() {
    if let Some(visit) = visit() {
        visit.welcome();
    }
}

/// Where the present request comes from, if this task serves one.
fn address() -> Option<IpAddr> {
    visit()?.address()
}

/// Counts `bytes` that the caller can make the gateway allocate without sending them.
pub fn reserve(bytes: usize) {
    if let Some(visit) = visit() {
        visit.hold(bytes);
    }
}

/// Makes `work`, which will run in another task, part of the present visit.
pub fn carry<W: Future<Output = ()>>(work: W) -> impl Future<Output = ()> {
    let (visit, work) = (visit(), Box::pin(work));
    async move {
        match visit {
            Some(visit) => visit.attend(work).await.unwrap_or_default(),
            None => work.await,
        }
    }
}

/// The middleware that sends a connection back to the lobby after each reply: a
/// proxy may use it for anyone next.
pub async fn track(request: Request, next: Next) -> Response {
    struct Replying(Arc<Visit>);

    impl Drop for Replying {
        fn drop(&mut self) {
            self.0.wait();
        }
    }

    let Some(visit) = visit() else {
        return next.run(request).await;
    };
    visit.begin(request.extensions().get().map(|it: &Source| it.address));
    let response = next.run(request).await;
    visit.answer();
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        return response;
    }
    keeping(response, Replying(visit))
}

/// `response`, with `kept` living until its body is sent or given up.
pub fn keeping(response: Response, kept: impl Send + 'static) -> Response {
    response.map(|body| {
        Body::new(body.map_err(move |error| {
            let _moved_in = &kept;
            error
        }))
    })
}
