//! Gathering evidence. The caller makes the requests; this decides which.

use std::cell::Cell;

use porthole_protocol::claims::Shape;
use porthole_protocol::failure::Failure;
use porthole_protocol::target::{Target, pods_path};
use serde_json::Value;

use crate::access::{Identity, Review, Rules};
use crate::diagnosis::Diagnosis;
use crate::findings;

/// What the user was trying to do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    /// Have a token accepted.
    SignIn,
    /// List or read pods.
    ListPods,
    /// Run something in a container.
    #[default]
    Exec,
    /// Read a container's log.
    Logs,
    /// Reach a pod's port.
    Forward,
}

/// What is known around a failure. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Context {
    /// What failed.
    pub action: Action,
    /// What it was aimed at. Fields that do not apply are empty.
    pub target: Target,
    /// The form of the token, if one was sent.
    pub token: Option<Shape>,
    /// The token's length in bytes.
    pub token_len: usize,
    /// The time, in seconds since the Unix epoch.
    pub now: i64,
    /// Whether the page talks straight to an API server. It can then read no
    /// REST reply, so no probe is made.
    pub direct: bool,
    /// The page's origin, or `None` outside a browser.
    pub origin: Option<String>,
}

/// How to make a probe.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// A GET on the API server, as the user.
    Get {
        /// The path and query.
        path: String,
    },
    /// A POST on the API server, as the user. It changes nothing.
    Post {
        /// The path.
        path: String,
        /// The JSON to send.
        body: String,
    },
    /// A WebSocket without a token to the gateway's socket check. The reply is
    /// `Ok` of anything if it opened.
    SocketCheck,
}

/// A request whose reply would tell more.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Probe(Request);

impl Probe {
    /// How to make it.
    pub fn request(&self) -> Request {
        self.0.clone()
    }
}

type Reply = Result<String, Failure>;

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
        self.evidence.missed.set(None);
        self.conclude();
        let request = self.evidence.missed.take()?;
        self.evidence.replies.push((request.clone(), None));
        Some(Probe(request))
    }

    /// Takes the body of a probe's 2xx reply, or how it failed.
    pub fn record(&mut self, probe: Probe, reply: Result<String, Failure>) {
        let replies = &mut self.evidence.replies;
        replies.retain(|(request, _)| *request != probe.0);
        replies.push((probe.0, Some(reply)));
    }

    /// What the evidence so far shows.
    pub fn conclude(&self) -> Diagnosis {
        findings::of_failure(&self.evidence, &self.failure)
    }
}

/// The context and the probes' replies. Each getter gives `None` for a probe
/// that was not made or whose reply is of no use.
pub(crate) struct Evidence {
    pub context: Context,
    pub cluster_issuer: Option<String>,
    pub header_works: bool,
    replies: Vec<(Request, Option<Reply>)>,
    missed: Cell<Option<Request>>,
}

impl Evidence {
    pub fn new(context: Context) -> Self {
        Self {
            context,
            cluster_issuer: None,
            header_works: false,
            replies: Vec::new(),
            missed: Cell::new(None),
        }
    }

    fn reply(&self, request: Request) -> Option<&Reply> {
        let asked = self.replies.iter().find(|(asked, _)| *asked == request);
        if asked.is_none() && !self.context.direct {
            self.missed.set(self.missed.take().or(Some(request)));
        }
        asked?.1.as_ref()
    }

    fn post(&self, path: &str, body: String) -> Option<&Reply> {
        let path = path.to_owned();
        self.reply(Request::Post { path, body })
    }

    pub fn socket_opens(&self) -> Option<bool> {
        self.reply(Request::SocketCheck).map(Result::is_ok)
    }

    pub fn self_review(&self) -> Option<&Reply> {
        self.post(Identity::PATH, Identity::BODY.to_owned())
    }

    pub fn identity(&self) -> Option<Identity> {
        Identity::parse(body(self.self_review())?)
    }

    pub fn review(
        &self,
        verb: &str,
        resource: &str,
        namespace: &str,
        name: &str,
    ) -> Option<Review> {
        let request = Review::body(verb, resource, namespace, name);
        Review::parse(body(self.post(Review::PATH, request))?)
    }

    pub fn rules(&self, namespace: &str) -> Option<Rules> {
        Rules::parse(body(self.post(Rules::PATH, Rules::body(namespace)))?)
    }

    fn pod_reply(&self) -> Option<&Reply> {
        let target = &self.context.target;
        if target.namespace.is_empty() || target.pod.is_empty() {
            return None;
        }
        let path = target.pod_path();
        self.reply(Request::Get { path })
    }

    pub fn pod(&self) -> Option<Value> {
        let pod: Value = serde_json::from_str(body(self.pod_reply())?).ok()?;
        pod["spec"].is_object().then_some(pod)
    }

    pub fn pod_is_gone(&self) -> bool {
        matches!(self.pod_reply(), Some(Err(failure)) if failure.cluster_status() == Some(404))
    }

    /// The first 500 pods of the target's namespace.
    pub fn pods(&self) -> Option<Value> {
        let namespace = Some(&self.context.target.namespace).filter(|name| !name.is_empty())?;
        let path = format!("{}?limit=500", pods_path(namespace));
        serde_json::from_str(body(self.reply(Request::Get { path }))?).ok()
    }
}

fn body(reply: Option<&Reply>) -> Option<&str> {
    reply?.as_deref().ok()
}
