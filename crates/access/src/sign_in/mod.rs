//! Where callers get their tokens: a provider, a trusted proxy, or local
//! mode's launch link. What a token then becomes is up to its cluster's mode.

mod client;
mod dialect;
mod flow;

mod launch;
mod personal;
mod proxy;

use std::sync::Arc;

use porthole_protocol::api::SignInInfo;

pub use client::Secret;
pub use flow::{Flow, OWN_PARAMETERS};
pub use launch::Launch;
pub use personal::PersonalSecrets;
pub use porthole_cluster::provider::{self, Provider};
pub use proxy::Proxy;

/// Every sign-in of the configuration.
pub struct SignIns {
    /// Those of the file.
    pub named: Vec<SignIn>,
    /// The launch token, if any cluster is in local mode.
    pub launch: Option<Launch>,
    /// The secrets of those whom a provider or the proxy has signed in.
    pub personal: PersonalSecrets,
}

/// One entry of `signIns`.
pub struct SignIn {
    /// What the page is told.
    pub info: SignInInfo,
    /// The provider of its tokens, if it names one.
    pub provider: Option<Arc<Provider>>,
    /// The flow that the gateway runs with its provider, if it has one.
    pub flow: Option<Arc<Flow>>,
    /// The proxy that supplies its tokens, if one does.
    pub proxy: Option<Proxy>,
}

impl SignIns {
    /// The sign-in called `name`.
    pub fn get(&self, name: &str) -> Option<&SignIn> {
        self.named.iter().find(|sign_in| sign_in.info.name == name)
    }

    /// The proxy that signs users in, if there is one.
    pub fn proxy(&self) -> Option<&Proxy> {
        self.named.iter().find_map(|sign_in| sign_in.proxy.as_ref())
    }
}
