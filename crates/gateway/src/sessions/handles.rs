//! Handles: short stand-ins for tokens that are too long for a proxy's headers.
//!
//! A handle is as secret as its token. It adds no rights, since the cluster
//! still judges that token on every request, and a caller whose handle is gone
//! trades the token again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use porthole_protocol::api::{HANDLE_PREFIX, PROXY_TOKEN};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::{BearerToken, MAX_TOKEN_LEN};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::access::identify;
use super::credential::Credential;
use super::lock;
use super::tether::{Tether, Tethers};
use crate::caller::{self, Caller};
use crate::ids::{Digest, digest, digest_parts};
use crate::peers;
use crate::refusal::Refused;
use crate::serve::Gateway;

/// The most handles of one user. One more ends the least recently used.
const PER_USER: usize = 32;
/// The same for all users together.
const IN_ALL: usize = 2048;
/// How long a handle may go unused.
const IDLE: Duration = Duration::from_secs(15 * 60);
/// Room for the longest token with every character escaped.
const MAX_BODY: usize = 2 * MAX_TOKEN_LEN + 1024;
/// How long the body and the cluster's verdict may take together.
const TRADE_WAIT: Duration = Duration::from_secs(30);

/// The handles that this replica has issued, by the digests of their ids.
#[derive(Default)]
pub struct Handles {
    all: Mutex<HashMap<Digest, Held>>,
    /// Also those of other replicas' handles that were used here.
    tethers: Tethers,
}

/// What a handle stands for.
#[derive(Clone)]
pub struct Traded {
    /// Its token, bound to its cluster.
    pub caller: Caller,
    /// The key of its user's identity.
    pub user: Digest,
    tether: Tether,
}

struct Held {
    id: String,
    traded: Traded,
    /// Equal for one token in one cluster.
    trade: Digest,
    expires: Option<Instant>,
    used: Instant,
}

impl Held {
    fn is_live(&self) -> bool {
        self.used.elapsed() < IDLE && self.expires.is_none_or(|end| end > Instant::now())
    }

    fn touch(&mut self) -> Option<&Self> {
        self.is_live().then(|| {
            self.used = Instant::now();
            &*self
        })
    }
}

impl Handles {
    /// What the handle with this id stands for.
    pub fn find(&self, id: &str) -> Option<Traded> {
        let mut all = lock(&self.all);
        Some(all.get_mut(&digest(id))?.touch()?.traded.clone())
    }

    /// Ends every handle of the identity whose key is `user`, and all that was
    /// opened with one. Its other sign-ins get new ones.
    pub fn end(&self, user: Digest) {
        let mut all = lock(&self.all);
        all.retain(|_, held| held.traded.user != user);
        self.tethers.cut(user);
    }

    /// Lets go of the tokens of handles that have ended.
    pub fn sweep(&self) {
        lock(&self.all).retain(|_, held| held.is_live());
        self.tethers.sweep();
    }

    /// The id that an earlier `trade` got, if that still stands.
    fn repeat(&self, trade: Digest) -> Option<String> {
        let mut all = lock(&self.all);
        let mut same = all.values_mut().filter(|held| held.trade == trade);
        same.find_map(|held| Some(held.touch()?.id.clone()))
    }

    /// An id for `caller`, whom the cluster has just accepted as `user`.
    fn issue(&self, trade: Digest, user: Digest, caller: Caller) -> String {
        if let Some(id) = self.repeat(trade) {
            return id;
        }
        self.sweep();
        let mut all = lock(&self.all);
        let held = Held {
            id: peers::mint(),
            expires: Credential::new(caller.clone()).expires,
            traded: Traded {
                caller,
                user,
                tether: self.tethers.tie(user),
            },
            trade,
            used: Instant::now(),
        };
        let has_most = all
            .values()
            .filter(|other| other.traded.user == user)
            .count()
            >= PER_USER;
        if has_most || all.len() >= IN_ALL {
            let rivals = (all.iter()).filter(|(_, other)| !has_most || other.traded.user == user);
            let oldest = rivals.min_by_key(|(_, other)| other.used);
            let oldest = oldest.map(|(key, _)| *key).unwrap_or_default();
            all.remove(&oldest);
        }
        let id = held.id.clone();
        all.insert(digest(&id), held);
        id
    }
}

/// The middleware that looks a request's handle up, for [`Caller::from_headers`]
/// and [`Tether::of`].
pub async fn receive(
    State(gateway): State<Arc<Gateway>>,
    mut request: Request,
    next: Next,
) -> Response {
    let handles = &gateway.sessions.registry.handles;
    let found = match (caller::handle_id(request.headers()), &gateway.peers) {
        (Some(id), Some(peers)) if peers::elsewhere(&id).is_some() => {
            let tie = |user| handles.tethers.tie(user);
            let found = peers.find_handle(&id).await;
            found.map(|(caller, user)| (caller, user.map(tie).unwrap_or_default()))
        }
        (id, _) => (id.and_then(|id| handles.find(&id))).map(|it| (it.caller, it.tether)),
    };
    let (caller, tether) = found.unzip();
    caller::note_traded(request.headers_mut(), caller.as_ref());
    if let Some(tether) = tether {
        request.extensions_mut().insert(tether);
    }
    next.run(request).await
}

#[derive(Deserialize)]
struct Trade {
    cluster: String,
    token: String,
}

/// Trades a token for a handle. Until the cluster accepts the token, its
/// bearer has only a place in the lobby.
pub async fn trade(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
) -> Result<Json<Value>, Refused> {
    let Ok(id) = timeout(TRADE_WAIT, id_for(&gateway, request)).await else {
        let message = "the token did not arrive, or the cluster did not judge it, in 30 seconds";
        return Err(Refused::new(Refusal::Unreachable, message));
    };
    let id = id?;
    Ok(Json(json!({"handle": format!("{HANDLE_PREFIX}{id}")})))
}

async fn id_for(gateway: &Gateway, request: Request) -> Result<String, Failure> {
    let body = axum::body::to_bytes(request.into_body(), MAX_BODY).await;
    // A parser's error could quote the token.
    let Some(Trade { cluster, token }) = body.ok().and_then(|it| serde_json::from_slice(&it).ok())
    else {
        let message = "expected up to 65 KiB of JSON, with cluster and token";
        return Err(Failure::gateway(Refusal::BadRequest, message));
    };
    if token.starts_with(HANDLE_PREFIX) || token.starts_with(PROXY_TOKEN) {
        let message = "only a cluster's own token can be traded for a handle";
        return Err(Failure::gateway(Refusal::BadToken, message));
    }
    let token = BearerToken::new(&token).map_err(caller::bad_token)?;
    let upstream = gateway.clusters.get(&cluster)?;
    let handles = &gateway.sessions.registry.handles;
    let trade = digest_parts(&[&cluster, token.reveal()]);
    // So a shell can be resumed while the API server is slow, as with the token itself.
    if let Some(id) = handles.repeat(trade) {
        return Ok(id);
    }
    let caller = Caller::only_for(&cluster, token);
    let identity = identify(upstream, &cluster, &caller).await?;
    Ok(handles.issue(trade, identity.key, caller))
}

#[cfg(test)]
mod tests {
    use std::time::{SystemTime, UNIX_EPOCH};

    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;
    use futures_util::FutureExt;
    use tokio::time::advance;

    use super::*;

    fn issue(handles: &Handles, user: &str, token: &str) -> String {
        let caller = Caller::only_for("c", BearerToken::new(token).unwrap());
        handles.issue(digest(token), digest(user), caller)
    }

    #[tokio::test(start_paused = true)]
    async fn a_handle_ends_with_its_token_or_when_it_is_left_unused() {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let claims = format!(r#"{{"exp":{}}}"#, now.as_secs() + 1500);
        let jwt = [r#"{"alg":"none"}"#, &claims, "sig"].map(|part| URL_SAFE_NO_PAD.encode(part));
        let handles = Handles::default();
        let ids = [&jwt.join("."), "used", "unused"].map(|token| issue(&handles, "ann", token));
        let has = |index: usize| handles.find(&ids[index]).is_some();
        advance(IDLE - Duration::from_secs(1)).await;
        assert!(has(0) && has(1));
        advance(IDLE - Duration::from_secs(1)).await;
        assert_eq!([0, 1, 2].map(has), [false, true, false]);
        handles.sweep();
        assert_eq!(lock(&handles.all).len(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_user_at_the_limit_pushes_out_only_their_own() {
        let handles = Handles::default();
        let bos = issue(&handles, "bo", "bos");
        let mut anns = Vec::new();
        for index in 0..=PER_USER {
            advance(Duration::from_secs(1)).await;
            anns.push(issue(&handles, "ann", &format!("anns-{index}")));
        }
        assert_eq!(issue(&handles, "ann", "anns-1"), anns[1]);
        let live: Vec<_> = anns.iter().map(|id| handles.find(id).is_some()).collect();
        assert_eq!(live, [&[false][..], &[true; PER_USER]].concat());
        handles.end(digest("ann"));
        assert_eq!(lock(&handles.all).len(), 1);
        assert!(handles.find(&bos).is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn what_a_handle_opened_outlasts_its_disuse_but_not_its_users_sign_out() {
        let handles = Handles::default();
        let tether = |user| handles.find(&issue(&handles, user, user)).unwrap().tether;
        let is_cut = |tether: &Tether| tether.cut().now_or_never().is_some();
        let (anns, bos) = (tether("ann"), tether("bo"));
        advance(IDLE).await;
        handles.sweep();
        assert!(lock(&handles.all).is_empty() && !is_cut(&anns));
        handles.end(digest("ann"));
        assert_eq!(
            [anns, bos, tether("ann")].each_ref().map(is_cut),
            [true, false, false]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn all_users_together_have_a_limit() {
        let handles = Handles::default();
        let first = issue(&handles, "first", "first");
        advance(Duration::from_secs(1)).await;
        for name in (0..IN_ALL).map(|index| index.to_string()) {
            issue(&handles, &name, &name);
        }
        assert_eq!(lock(&handles.all).len(), IN_ALL);
        assert!(handles.find(&first).is_none());
    }
}
