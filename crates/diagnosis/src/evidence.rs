//! What is known around a failure, and what probes have found.

use std::cell::Cell;

use porthole_protocol::claims::Shape;
use porthole_protocol::failure::Failure;
use porthole_protocol::pod::{Pod, PodList};
use porthole_protocol::target::{Target, pods_path};

use crate::access::{Identity, Review, Rules};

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

type Reply = Result<String, Failure>;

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

    /// The first request whose reply was wanted and never asked for, since the last call.
    pub fn take_missed(&self) -> Option<Request> {
        self.missed.take()
    }

    /// Notes that `request` was asked for, with its reply once there is one.
    pub fn record(&mut self, request: Request, reply: Option<Reply>) {
        self.replies.retain(|(asked, _)| *asked != request);
        self.replies.push((request, reply));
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

    pub fn pod(&self) -> Option<Pod> {
        let pod: Pod = serde_json::from_str(body(self.pod_reply())?).ok()?;
        (!pod.spec.containers.is_empty()).then_some(pod)
    }

    pub fn pod_is_gone(&self) -> bool {
        matches!(self.pod_reply(), Some(Err(failure)) if failure.cluster_status() == Some(404))
    }

    /// The first 500 pods of the target's namespace.
    pub fn pods(&self) -> Option<PodList> {
        let namespace = Some(&self.context.target.namespace).filter(|name| !name.is_empty())?;
        let path = format!("{}?limit=500", pods_path(namespace));
        serde_json::from_str(body(self.reply(Request::Get { path }))?).ok()
    }
}

fn body(reply: Option<&Reply>) -> Option<&str> {
    reply?.as_deref().ok()
}
