//! Whom a line or a recording is about.

use porthole_access::{Caller, ClientAddress, Grant, Identity};
use porthole_basics::ids::{Digest, hex};
use porthole_diagnosis::scrub;
use porthole_protocol::claims::Shape;
use porthole_protocol::token::BearerToken;
use serde_json::{Value, json};

/// A grant's user, or as much as is known of someone who got none.
#[derive(Clone, Default)]
pub struct Party {
    /// Where they are.
    pub address: Option<ClientAddress>,
    /// Their token, so that it can be kept out of every field.
    pub token: Option<BearerToken>,
    /// Who they are, once the cluster has accepted them.
    pub identity: Option<Identity>,
    /// Why they say that they do it.
    pub reason: Option<String>,
}

impl From<&Grant> for Party {
    fn from(grant: &Grant) -> Self {
        Self {
            address: grant.address,
            token: Some(grant.token()),
            identity: Some(grant.identity().clone()),
            reason: grant.reason().map(Into::into),
        }
    }
}

impl From<&Caller> for Party {
    fn from(caller: &Caller) -> Self {
        Self {
            address: caller.address,
            token: Some(caller.token.clone()),
            ..Self::default()
        }
    }
}

impl Party {
    pub(crate) fn name(&self) -> Option<&str> {
        self.identity.as_ref()?.name.as_deref()
    }

    /// Text that is the same for one user in one cluster, with or without a name.
    pub fn key(&self) -> Option<String> {
        Some(user_key(&self.identity.as_ref()?.key))
    }

    /// `text` without their token, or anything else that looks like one.
    pub fn redact(&self, text: &str) -> String {
        (self.token.as_ref()).map_or_else(|| scrub(text), |token| scrub(&token.redact(text)))
    }

    /// Their reason, as others may see it.
    pub fn stated_reason(&self) -> Option<String> {
        Some(self.redact(self.reason.as_ref()?))
    }

    /// Their fields in a line. What a refused token claims is anyone's text, and is left out.
    pub(crate) fn fields(&self) -> Value {
        let unnamed = self.identity.is_some() && self.name().is_none();
        let shape = self.token.as_ref().filter(|_| unnamed).map(Shape::of);
        json!({
            "user": self.name(),
            "userKey": self.key(),
            "statedReason": self.reason,
            "tokenSubject": shape.and_then(|shape| shape.claims()?.subject.clone()),
            "address": self.address.map(|it| it.address),
            "proxy": self.address.filter(|it| it.peer != it.address).map(|it| it.peer),
        })
    }
}

/// An identity's key as the log writes it.
pub(crate) fn user_key(key: &Digest) -> String {
    hex(&key[..16])
}
