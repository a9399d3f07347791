//! A failure as it was observed, before anyone explains it.

use serde::{Deserialize, Serialize};

/// The reply header that says who made a reply that passed the gateway:
/// [`FROM_CLUSTER`], [`FROM_GATEWAY`], or the [`Refusal`] code. A reply
/// without it was made by something in front of the gateway.
pub const SOURCE_HEADER: &str = "x-porthole-source";
/// The reply was relayed from the cluster.
pub const FROM_CLUSTER: &str = "cluster";
/// The reply is the gateway's own.
pub const FROM_GATEWAY: &str = "gateway";

/// Offered beside a channel protocol, this asks the gateway to accept the
/// socket even when the upstream handshake fails, and to send the [`Failure`]
/// as JSON in one text message. Browsers hide a failed handshake's reply.
pub const EXPLAIN_SUBPROTOCOL: &str = "v1.failure.porthole";

/// The most of a reply's body that a failure keeps, in bytes.
pub const MAX_BODY: usize = 16 * 1024;

/// What went wrong, as the client or the gateway saw it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Failure {
    /// The cluster refused: the API server, a proxy before it, or a kubelet
    /// whose reply it relayed.
    Cluster {
        /// The HTTP status.
        status: u16,
        /// The body: often a Status in JSON, else plain text or HTML.
        body: String,
    },
    /// Something between the browser and the gateway answered in its place.
    Proxy {
        /// The HTTP status, which is 200 for many login pages.
        status: u16,
        /// The body.
        body: String,
    },
    /// The gateway refused, or could not reach the cluster.
    Gateway {
        /// Why, as a code.
        code: Refusal,
        /// Why, in words.
        message: String,
    },
    /// The socket opened, and the status channel then carried an error.
    Stream {
        /// The server's words.
        message: String,
    },
    /// None of the programs tried exists in the container.
    NotStarted {
        /// The programs, in order.
        tried: Vec<String>,
        /// The runtime's words about the first.
        message: String,
    },
    /// An HTTP request from the browser got no reply.
    Network {
        /// The browser's words.
        message: String,
    },
    /// A socket from the browser never opened, and the browser hides why.
    Handshake {
        /// Whether it was aimed straight at an API server.
        direct: bool,
    },
    /// An open stream ended with no outcome that can be trusted.
    Lost {
        /// What was seen.
        message: String,
    },
}

/// Why the gateway answered in the cluster's place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    /// The request has no token.
    NoToken,
    /// The token cannot be read, or cannot travel in a header.
    BadToken,
    /// The request is malformed.
    BadRequest,
    /// The page's origin is not allowed.
    OriginNotAllowed,
    /// A loopback listener was called by another name.
    HostNotAllowed,
    /// The request has an `Impersonate-*` header.
    Impersonation,
    /// The path or method is not on the gateway's list.
    RouteNotAllowed,
    /// A socket route was called without `Upgrade`.
    UpgradeMissing,
    /// No cluster has that name.
    UnknownCluster,
    /// The cluster's entry in the kubeconfig is unusable.
    BrokenCluster,
    /// The API server cannot be reached, or does not answer in time.
    Unreachable,
    /// The API server's certificate is not trusted.
    UntrustedCertificate,
    /// The request is past one of the gateway's limits.
    Limit,
    /// The gateway is stopping.
    ShuttingDown,
    /// This sign-in has no such session: it ended, or is someone else's.
    UnknownSession,
    /// The gateway ended the session: it was closed, left idle or left detached.
    SessionEnded,
    /// The link to a busy shell is gone, and nothing was done to its processes.
    CutOff,
    /// A durable shell runs on, and this gateway no longer holds it.
    Moved,
    /// A keeper cannot run in the container.
    NoKeeper,
    /// A durable shell's keeper is no longer in the container.
    KeeperGone,
    /// No session is shared under that key, or not any more.
    NotShared,
    /// The replica that holds what was asked for has stopped, or does not answer.
    ReplicaLost,
    /// The identity provider cannot be reached, or is not one.
    ProviderUnreachable,
    /// The identity provider refused a code or a refresh token.
    ProviderRefused,
    /// The trusted proxy supplied no token that this request may use.
    ProxyTokenMissing,
    /// Too many sign-ins have just failed for another to be tried.
    SignInBusy,
    /// The gateway's own credential cannot be read, or is not accepted.
    GatewayCredential,
    /// No Pinniped Concierge answers.
    ConciergeMissing,
    /// The Concierge refused the token.
    ExchangeRefused,
    /// The gateway verified the token, and found another audience.
    WrongAudience,
    /// The gateway verified the token, and found another fault.
    TokenRefused,
    /// The cluster does not let the gateway impersonate this user.
    CannotImpersonate,
    /// The handle has ended, or is for another cluster.
    UnknownHandle,
    /// The operator has turned this feature off for the cluster.
    TurnedOff,
    /// The cluster requires a reason, and none was given that will do.
    ReasonRequired,
    /// The store of recordings failed, or what was asked for cannot be recorded.
    NotRecorded,
    /// There is no such recording.
    UnknownRecording,
    /// The recording is another user's, and the caller is no auditor.
    RecordingDenied,
    /// The caller may not list, watch or end other people's sessions there.
    SessionsDenied,
    /// A port that was to be previewed answers, but not in HTTP/1.
    NotHttp,
    /// A code from a newer gateway.
    #[serde(other)]
    Other,
}

impl Refusal {
    /// Whether a sign-in mode judged the token, and found it no good.
    pub fn is_of_token(self) -> bool {
        matches!(
            self,
            Self::ExchangeRefused | Self::WrongAudience | Self::TokenRefused
        )
    }

    /// The code as it stands in JSON and in [`SOURCE_HEADER`].
    pub fn code(self) -> String {
        match serde_json::to_value(self) {
            Ok(serde_json::Value::String(code)) => code,
            _ => unreachable!("unit variants serialise as strings"),
        }
    }
}

impl Failure {
    /// A refusal by the gateway.
    pub fn gateway(code: Refusal, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Gateway { code, message }
    }

    /// An unwanted reply to a request that was sent to the gateway. `source`
    /// is the value of its [`SOURCE_HEADER`].
    pub fn from_reply(status: u16, source: Option<&str>, body: &str) -> Self {
        let body = body[..body.floor_char_boundary(MAX_BODY)].to_owned();
        match source {
            None => Self::Proxy { status, body },
            Some(FROM_CLUSTER) => Self::Cluster { status, body },
            Some(code) => Self::Gateway {
                code: serde_json::from_value(code.into()).unwrap_or(Refusal::Other),
                message: status_message(&body),
            },
        }
    }

    /// Whether it is the gateway's refusal with this `code`.
    pub fn is(&self, code: Refusal) -> bool {
        matches!(self, Self::Gateway { code: own, .. } if *own == code)
    }

    /// The HTTP status, if the cluster gave one, or a sign-in mode judged the
    /// caller in its place.
    pub fn cluster_status(&self) -> Option<u16> {
        match self {
            Self::Cluster { status, .. } => Some(*status),
            Self::Gateway { code, .. } if code.is_of_token() => Some(401),
            Self::Gateway { code, .. } if *code == Refusal::CannotImpersonate => Some(403),
            _ => None,
        }
    }

    /// The words of whoever failed.
    pub fn message(&self) -> String {
        match self {
            Self::Cluster { body, .. } | Self::Proxy { body, .. } => status_message(body),
            Self::Gateway { message, .. }
            | Self::Stream { message }
            | Self::NotStarted { message, .. }
            | Self::Network { message }
            | Self::Lost { message } => message.clone(),
            Self::Handshake { .. } => "the WebSocket did not open".to_owned(),
        }
    }
}

/// The `message` of a Kubernetes Status or of a proxy's JSON, or all of any other body.
fn status_message(body: &str) -> String {
    #[derive(Deserialize)]
    struct Worded {
        message: String,
    }
    match serde_json::from_str::<Worded>(body) {
        // A struct can be read from a list too.
        Ok(status) if body.trim_start().starts_with('{') => status.message,
        _ => body.trim().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_header_says_who_answered() {
        let body = r#"{"kind":"Status","message":"no"}"#;
        let from = |source| Failure::from_reply(403, source, body);
        assert!(matches!(from(None), Failure::Proxy { status: 403, .. }));
        assert_eq!(from(Some("cluster")).cluster_status(), Some(403));
        assert_eq!(from(Some("cluster")).message(), "no");
        assert_eq!(
            from(Some("origin-not-allowed")),
            Failure::gateway(Refusal::OriginNotAllowed, "no")
        );
        assert_eq!(
            from(Some("from-the-future")),
            Failure::gateway(Refusal::Other, "no")
        );
    }

    #[test]
    fn a_long_body_is_cut_between_characters() {
        let failure = Failure::from_reply(502, None, &"€".repeat(MAX_BODY));
        assert_eq!(failure.message(), "€".repeat(MAX_BODY / 3));
    }
}
