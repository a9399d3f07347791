//! Handles that another replica issued. A request with one is served where it
//! arrives, since its sessions may be anywhere: only the token is fetched, each
//! time, so that a handle which has ended is at once no good on any replica.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use futures_util::future::join_all;
use http::Uri;
use porthole_protocol::token::BearerToken;
use serde::{Deserialize, Serialize};

use super::{Peers, elsewhere};
use crate::caller::Caller;
use crate::ids::Digest;
use crate::serve::Gateway;

/// Where a replica gives the cluster and token of one of its handles.
pub const FIND_PATH: &str = "/handles/find";
/// Where it ends a user's handles.
pub const END_PATH: &str = "/handles/end";

/// The query that asks for the handle's user too. A replica of an earlier
/// release neither gives that nor can read it.
const WITH_USER: &str = "user";

/// A handle's cluster, its token, and the key of its user's identity.
#[derive(Serialize, Deserialize)]
pub struct Found(
    String,
    String,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<Digest>,
);

impl Peers {
    /// The caller that another replica's handle stands for, and its user. If that
    /// replica is lost, so is the handle, and its holder trades the token again.
    pub async fn find_handle(&self, id: &str) -> Option<(Caller, Option<Digest>)> {
        let peer = self.find(elsewhere(id)?).await.ok()?;
        let path = format!("{FIND_PATH}?{WITH_USER}");
        let Ok(found) = self.post::<Option<Found>>(peer.address, &path, &id).await else {
            self.forget(&peer);
            return None;
        };
        let Found(cluster, token, user) = found?;
        Some((
            Caller::only_for(&cluster, BearerToken::new(&token).ok()?),
            user,
        ))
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
pub async fn find(
    State(gateway): State<Arc<Gateway>>,
    uri: Uri,
    Json(id): Json<String>,
) -> Json<Option<Found>> {
    Json(gateway.sessions.handles().find(&id).and_then(|traded| {
        let (cluster, token) = (traded.caller.cluster()?, traded.caller.token().reveal());
        let user = (uri.query() == Some(WITH_USER)).then_some(traded.user);
        Some(Found(cluster.to_owned(), token.to_owned(), user))
    }))
}

/// Answers at [`END_PATH`].
pub async fn end(State(gateway): State<Arc<Gateway>>, Json(user): Json<Digest>) -> Json<()> {
    gateway.sessions.handles().end(user);
    Json(())
}

#[cfg(test)]
#[test]
fn an_answer_without_the_user_is_that_of_an_earlier_release() {
    let earlier = r#"["cluster","token"]"#;
    let found: Found = serde_json::from_str(earlier).unwrap();
    assert_eq!(serde_json::to_string(&found).unwrap(), earlier);
}
