//! Handles: short stand-ins for tokens that are too long for a proxy's headers.
//!
//! A handle is as secret as its token. It adds no rights, since the cluster
//! still judges that token on every request, and a caller whose handle is gone
//! trades the token again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use porthole_basics::ids::{Digest, digest};
use porthole_basics::lock;
use porthole_protocol::token::BearerToken;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::caller::Via;
use crate::grant::Grant;
use crate::token::AcceptedToken;

/// The most handles of one user. One more ends the least recently used.
const PER_USER: usize = 32;
/// The same for all users together.
const IN_ALL: usize = 2048;
/// How long a handle may go unused.
const IDLE: Duration = Duration::from_secs(15 * 60);

/// The handles that this replica has issued.
#[derive(Default)]
pub struct Handles {
    /// By the digests of their ids.
    all: Mutex<HashMap<Digest, Held>>,
    /// By user, also for other replicas' handles that were used here.
    sign_outs: Mutex<HashMap<Digest, Weak<CancellationToken>>>,
}

/// What a handle stands for.
#[derive(Clone)]
pub struct Traded {
    /// The one cluster that it is for.
    pub cluster: String,
    /// The token.
    pub token: BearerToken,
    /// The key of its user's identity.
    pub user: Digest,
}

struct Held {
    id: String,
    cluster: String,
    token: Arc<AcceptedToken>,
    user: Digest,
    used: Instant,
}

impl Held {
    fn is_live(&self) -> bool {
        self.used.elapsed() < IDLE && !self.token.has_expired()
    }

    fn touch(&mut self) -> Option<&Self> {
        self.used = self.is_live().then(Instant::now)?;
        Some(self)
    }
}

impl Handles {
    /// What the handle with this id stands for.
    pub fn find(&self, id: &str) -> Option<Traded> {
        let mut all = lock(&self.all);
        let held = all.get_mut(&digest(id))?.touch()?;
        Some(Traded {
            cluster: held.cluster.clone(),
            token: held.token.bearer.clone(),
            user: held.user,
        })
    }

    /// The token of a caller who presents the handle for `traded`, and how it came.
    pub fn present(&self, traded: Traded) -> (BearerToken, Via) {
        let mut all = lock(&self.sign_outs);
        let signed_out = all
            .get(&traded.user)
            .and_then(Weak::upgrade)
            .unwrap_or_default();
        all.insert(traded.user, Arc::downgrade(&signed_out));
        (
            traded.token,
            Via::Handle {
                cluster: traded.cluster,
                signed_out,
            },
        )
    }

    /// The id that an earlier trade of `token` got, if that still stands.
    pub fn repeat(&self, cluster: &str, token: &BearerToken) -> Option<String> {
        let (mut all, token) = (lock(&self.all), digest(token.reveal()));
        let mut same =
            (all.values_mut()).filter(|held| held.token.digest == token && held.cluster == cluster);
        same.find_map(|held| Some(held.touch()?.id.clone()))
    }

    /// An id for the token of `grant`, which is `id` unless it has one.
    pub fn issue(&self, grant: &Grant, id: String) -> String {
        let (cluster, token, user) = (
            grant.cluster().to_owned(),
            grant.current(),
            grant.identity().key,
        );
        if let Some(id) = self.repeat(&cluster, &token.bearer) {
            return id;
        }
        self.sweep();
        let mut all = lock(&self.all);
        let has_most = all.values().filter(|it| it.user == user).count() >= PER_USER;
        if has_most || all.len() >= IN_ALL {
            let rivals = all.iter().filter(|(_, it)| !has_most || it.user == user);
            let oldest = rivals.min_by_key(|(_, it)| it.used).map(|(key, _)| *key);
            all.remove(&oldest.unwrap_or_default());
        }
        all.insert(
            digest(&id),
            Held {
                id: id.clone(),
                cluster,
                token,
                user,
                used: Instant::now(),
            },
        );
        id
    }

    /// Ends every handle of `user`, and all that was opened with one.
    pub(crate) fn end(&self, user: Digest) {
        lock(&self.all).retain(|_, held| held.user != user);
        if let Some(signed_out) = lock(&self.sign_outs)
            .remove(&user)
            .and_then(|it| it.upgrade())
        {
            signed_out.cancel();
        }
    }

    /// Lets go of the tokens of handles that have ended.
    pub fn sweep(&self) {
        lock(&self.all).retain(|_, held| held.is_live());
        lock(&self.sign_outs).retain(|_, it| it.strong_count() > 0);
    }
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
        handles.issue(
            &crate::tests::grant(user, token),
            porthole_basics::ids::random_hex(),
        )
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
        let via = |user| {
            handles
                .present(handles.find(&issue(&handles, user, user)).unwrap())
                .1
        };
        let is_cut = |via: &Via| via.handle_ended().now_or_never().is_some();
        let (anns, bos) = (via("ann"), via("bo"));
        advance(IDLE).await;
        handles.sweep();
        assert!(lock(&handles.all).is_empty() && !is_cut(&anns));
        handles.end(digest("ann"));
        assert_eq!(
            [anns, bos, via("ann")].each_ref().map(is_cut),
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
