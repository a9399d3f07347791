//! Handles that another replica issued. A request with one is served where it
//! arrives, since its sessions may be anywhere: only the token is fetched, each
//! time, so that a handle which has ended is at once no good on any replica.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use futures_util::future::join_all;
use porthole_protocol::token::BearerToken;

use super::{Peers, elsewhere};
use crate::caller::Caller;
use crate::ids::Digest;
use crate::serve::Gateway;

/// Where a replica gives the cluster and token of one of its handles.
pub const FIND_PATH: &str = "/handles/find";
/// Where it ends a user's handles.
pub const END_PATH: &str = "/handles/end";

type Traded = Option<(String, String)>;

impl Peers {
    /// The caller that another replica's handle stands for. If that replica is
    /// lost, so is the handle, and its holder trades the token again.
    pub async fn find_handle(&self, id: &str) -> Option<Caller> {
        let peer = self.find(elsewhere(id)?).await.ok()?;
        let Ok(traded) = self.post::<Traded>(peer.address, FIND_PATH, &id).await else {
            self.forget(&peer);
            return None;
        };
        let (cluster, token) = traded?;
        Some(Caller::only_for(&cluster, BearerToken::new(&token).ok()?))
    }

    /// Ends the handles of `user` on every other replica, and says whether all heard.
    pub async fn end_handles(&self, user: Digest) -> bool {
        let survey = self.survey(None).await;
        let peers = survey.answers.iter().map(|(peer, _)| peer.address);
        let ended = join_all(peers.map(|address| self.post::<()>(address, END_PATH, &user))).await;
        survey.complete && ended.iter().all(Result::is_ok)
    }
}

/// Answers at [`FIND_PATH`].
pub async fn find(State(gateway): State<Arc<Gateway>>, Json(id): Json<String>) -> Json<Traded> {
    let found = gateway.sessions.handles().find(&id);
    Json(found.and_then(|it| Some((it.cluster()?.to_owned(), it.token().reveal().to_owned()))))
}

/// Answers at [`END_PATH`].
pub async fn end(State(gateway): State<Arc<Gateway>>, Json(user): Json<Digest>) -> Json<()> {
    gateway.sessions.handles().end(user);
    Json(())
}
