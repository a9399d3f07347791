//! Ending what was opened with a handle, when the handle's user signs out.
//!
//! A socket, a streamed reply or a preview goes on with the token itself, and
//! may outlast a handle that is left unused or pushed out. So it is tied to the
//! handle's user, and not to the handle.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use axum::BoxError;
use axum::body::Body;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::Extensions;
use porthole_protocol::failure::{Failure, Refusal};
use tokio_util::sync::CancellationToken;

use super::{Digest, lock};

/// What ties a request to the user of its handle. Without a handle it is never cut.
#[derive(Clone, Default)]
pub struct Tether(Option<Arc<CancellationToken>>);

impl Tether {
    /// That of the request with these extensions.
    pub fn of(extensions: &Extensions) -> Self {
        extensions.get().cloned().unwrap_or_default()
    }

    /// Waits until the user signs out, and gives the refusal of whatever was open.
    pub async fn cut(&self) -> Failure {
        match &self.0 {
            Some(sign_out) => sign_out.cancelled().await,
            None => std::future::pending().await,
        }
        let message = "this handle's user has signed out; trade the token for a new one";
        Failure::gateway(Refusal::UnknownHandle, message)
    }

    /// `body`, which breaks off when the tether is cut.
    pub fn hold(self, body: Body) -> Body {
        if self.0.is_none() {
            return body;
        }
        let pieces = body.into_data_stream().map_err(BoxError::from);
        Body::from_stream(stream::unfold(
            (self, pieces),
            async |(tether, mut pieces)| {
                let piece = tokio::select! {
                    biased;
                    failure = tether.cut() => Err(failure.message().into()),
                    piece = pieces.next() => piece?,
                };
                Some((piece, (tether, pieces)))
            },
        ))
    }
}

/// The tethers that are in use, by the keys of their users' identities.
#[derive(Default)]
pub struct Tethers(Mutex<HashMap<Digest, Weak<CancellationToken>>>);

impl Tethers {
    /// A tether that the next sign-out of `user` cuts.
    pub fn tie(&self, user: Digest) -> Tether {
        let mut all = lock(&self.0);
        let sign_out = all.get(&user).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(user, Arc::downgrade(&sign_out));
        Tether(Some(sign_out))
    }

    /// Cuts every tether of `user`.
    pub fn cut(&self, user: Digest) {
        if let Some(sign_out) = lock(&self.0).remove(&user).and_then(|it| it.upgrade()) {
            sign_out.cancel();
        }
    }

    /// Forgets the users who have none left.
    pub fn sweep(&self) {
        lock(&self.0).retain(|_, sign_out| sign_out.strong_count() > 0);
    }
}
