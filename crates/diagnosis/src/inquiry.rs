//! Gathering evidence. The caller makes the requests; this decides which.

use porthole_protocol::failure::Failure;

use crate::diagnosis::Diagnosis;
use crate::evidence::{Context, Evidence, Request};
use crate::findings;

/// A request whose reply would tell more.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Probe(Request);

impl Probe {
    /// How to make it.
    pub fn request(&self) -> Request {
        self.0.clone()
    }
}

/// The search for the cause of one failure: make each [`Probe`] that it asks
/// for, record the reply, and conclude.
pub struct Inquiry {
    failure: Failure,
    evidence: Evidence,
}

impl Inquiry {
    /// Starts from what was seen.
    pub fn new(failure: Failure, context: Context) -> Self {
        let evidence = Evidence::new(context);
        Self { failure, evidence }
    }

    /// Says which issuer this cluster's service-account tokens name, if that is
    /// known from a token that it accepted. A rejected token cannot ask.
    pub fn set_cluster_issuer(&mut self, issuer: String) {
        self.evidence.cluster_issuer = Some(issuer);
    }

    /// Says that the same exec worked with the token in a header, so that a 401
    /// for a token in the subprotocol cannot be the kubelet's.
    pub fn set_header_works(&mut self) {
        self.evidence.header_works = true;
    }

    /// The next probe. None is asked for twice, whether it is recorded or not.
    pub fn next_probe(&mut self) -> Option<Probe> {
        // The reasoning itself notes the first reply that it missed, so a probe
        // is made only if the conclusion depends on it.
        self.evidence.take_missed();
        self.conclude();
        let request = self.evidence.take_missed()?;
        self.evidence.record(request.clone(), None);
        Some(Probe(request))
    }

    /// Takes the body of a probe's 2xx reply, or how it failed.
    pub fn record(&mut self, probe: Probe, reply: Result<String, Failure>) {
        self.evidence.record(probe.0, Some(reply));
    }

    /// What the evidence so far shows.
    pub fn conclude(&self) -> Diagnosis {
        findings::of_failure(&self.evidence, &self.failure)
    }
}
