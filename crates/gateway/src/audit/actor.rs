//! Who acts, and from where.

use http::Extensions;
use porthole_diagnosis::scrub;
use porthole_protocol::claims::Shape;
use porthole_protocol::failure::Failure;
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::ids::hex;
use crate::sessions::{Identity, identify};
use crate::source::Source;
use crate::upstream::Upstream;

/// What is known of whoever made a request.
#[derive(Clone, Default)]
pub struct Actor {
    source: Option<Source>,
    caller: Option<Caller>,
    identity: Option<Identity>,
}

impl Actor {
    /// The stranger who made the request that has these extensions.
    pub fn of(extensions: &Extensions) -> Self {
        Self {
            source: extensions.get().copied(),
            ..Self::default()
        }
    }

    /// The same, known to bear the token of `caller`.
    pub fn bearing(mut self, caller: Option<&Caller>) -> Self {
        self.caller = caller.cloned();
        self
    }

    /// The cluster has accepted them as `identity`.
    pub fn accept(&mut self, identity: &Identity) {
        self.identity = Some(identity.clone());
    }

    /// Asks the cluster who they are.
    pub async fn identify(
        &mut self,
        upstream: &Upstream,
        cluster: &str,
        caller: &Caller,
    ) -> Result<(), Failure> {
        self.caller = Some(caller.clone());
        self.identity = Some(Box::pin(identify(upstream, cluster, caller)).await?);
        Ok(())
    }

    /// Who they are, once the cluster has accepted them.
    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref()
    }

    /// Their name, if the API server gives one.
    pub fn name(&self) -> Option<&str> {
        self.identity.as_ref()?.name.as_deref()
    }

    /// Text that is the same for one user in one cluster, with or without a name.
    pub fn key(&self) -> Option<String> {
        Some(hex(&self.identity.as_ref()?.key[..16]))
    }

    /// `text` without their token, or anything else that looks like one.
    pub fn redact(&self, text: &str) -> String {
        match &self.caller {
            Some(caller) => scrub(&caller.token().redact(text)),
            None => scrub(text),
        }
    }

    /// Whether their token is in `text`.
    pub(super) fn bears(&self, text: &str) -> bool {
        (self.caller.as_ref()).is_some_and(|caller| text.contains(caller.token().reveal()))
    }

    /// The form of their token.
    pub(super) fn shape(&self) -> Option<Shape> {
        Some(Shape::of(self.caller.as_ref()?.token()))
    }

    /// Their fields in a line. What a refused token claims is anyone's text, and is left out.
    pub(super) fn fields(&self) -> Value {
        let unnamed = self.identity.is_some() && self.name().is_none();
        let shape = unnamed.then(|| self.shape()).flatten();
        let proxied = self.source.filter(|source| source.peer != source.address);
        json!({
            "user": self.name(),
            "userKey": self.key(),
            "tokenSubject": shape.and_then(|shape| shape.claims()?.subject.clone()),
            "address": self.source.map(|source| source.address),
            "proxy": proxied.map(|source| source.peer),
        })
    }
}
