//! A hold on a sign-in, for what belongs to one without being a session.

use std::sync::Arc;

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{Hello, SECRET_LENGTH};

use super::credential::Credential;
use super::greeting::judge;
use super::sign_in::{Presence, SignIn};
use super::{Digest, Sessions, Tether, random_text};
use crate::caller::Caller;
use crate::upstream::Upstream;

/// Keeps a sign-in from being forgotten, as a socket does, until it is dropped.
pub struct Seat {
    sign_in: Arc<SignIn>,
    presence: Arc<Presence>,
    tether: Tether,
}

/// Equal only for one sign-in: one secret of one identity in one cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Owner {
    secret: Digest,
    /// Equal for all sign-ins of one identity.
    pub user: Digest,
}

/// Why a sign-in can no longer act.
pub enum Over {
    /// Its user signed out: of it or, if the seat was taken by a handle, of any.
    SignedOut,
    /// Its token has expired, or the cluster has refused it.
    Token,
}

impl Sessions {
    /// A seat at the sign-in that `caller` and `secret` prove, which is made
    /// if there is none. A newer token becomes the sign-in's.
    pub async fn seat(
        &self,
        upstream: &Upstream,
        cluster: &str,
        secret: &str,
        caller: Caller,
        tether: Tether,
    ) -> Result<Seat, Failure> {
        if !SECRET_LENGTH.contains(&secret.len()) {
            let message = "the secret must be random, and 22 to 128 bytes long";
            return Err(Failure::gateway(Refusal::BadRequest, message));
        }
        let hello = Hello {
            cluster: cluster.into(),
            secret: secret.into(),
            client: random_text::<16>(),
            attempt: 0,
            extras: Vec::new(),
        };
        let (identity, credential) = judge(&self.registry, upstream, &hello, caller).await?;
        if credential.locked_since().is_some() {
            let body = r#"{"kind":"Status","message":"Unauthorized","code":401}"#.into();
            return Err(Failure::Cluster { status: 401, body });
        }
        let presence = Arc::new(Presence {
            client: hello.client.clone(),
            attempt: 0,
            wake: Arc::default(),
            superseded: Default::default(),
        });
        let sign_in = self.registry.join(&hello, identity, &credential, &presence);
        Ok(Seat {
            sign_in,
            presence,
            tether,
        })
    }
}

impl Seat {
    /// Whose it is.
    pub fn owner(&self) -> Owner {
        Owner {
            secret: self.sign_in.key,
            user: self.sign_in.identity.key,
        }
    }

    /// Its user.
    pub fn identity(&self) -> &super::Identity {
        &self.sign_in.identity
    }

    /// The user's name, if the API server gives one.
    pub fn user(&self) -> Option<&str> {
        self.sign_in.identity.name.as_deref()
    }

    /// The sign-in's best token.
    pub fn credential(&self) -> Arc<Credential> {
        self.sign_in.credential()
    }

    /// Waits until the sign-in can no longer act. Only one task may wait.
    pub async fn over(&self) -> Over {
        let mut credentials = self.sign_in.credential.subscribe();
        loop {
            let credential = credentials.borrow_and_update().clone();
            if self.sign_in.is_signing_out() {
                return Over::SignedOut;
            }
            tokio::select! {
                biased;
                _ = self.tether.cut() => return Over::SignedOut,
                _ = credentials.changed() => {}
                () = self.presence.wake.notified() => {}
                _ = credential.locked() => {
                    self.sign_in.fall_back();
                    if self.credential().locked_since().is_some() {
                        return Over::Token;
                    }
                }
            }
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.sign_in.part(&self.presence);
    }
}
