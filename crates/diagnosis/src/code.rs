//! The hops of a request, and the stable code of each way it can fail.

use serde::{Serialize, Serializer};

/// A place on the way from the user to the container.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hop {
    /// The browser, or whichever client made the request.
    Browser,
    /// A proxy on the way.
    Proxy,
    /// Porthole's gateway.
    Gateway,
    /// The API server, before it looks at who is asking.
    ApiServer,
    /// The API server's check of the credential.
    Authentication,
    /// The API server's check of rights.
    Authorization,
    /// The cluster's admission policies.
    Admission,
    /// The connection from the API server to the node.
    Kubelet,
    /// The pod and its container.
    Container,
}

impl Hop {
    /// Every hop, in the order that a request passes them.
    pub const ALL: [Self; 9] = [
        Self::Browser,
        Self::Proxy,
        Self::Gateway,
        Self::ApiServer,
        Self::Authentication,
        Self::Authorization,
        Self::Admission,
        Self::Kubelet,
        Self::Container,
    ];

    /// Whether it is worth showing how far a request came. Where the cluster has
    /// judged it, or the pod is the trouble, the way there is no news.
    pub fn is_news(self) -> bool {
        self <= Self::ApiServer || self == Self::Kubelet
    }

    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Browser => "Client",
            Self::Proxy => "Proxy",
            Self::Gateway => "Gateway",
            Self::ApiServer => "API server",
            Self::Authentication => "Authentication",
            Self::Authorization => "Authorization",
            Self::Admission => "Admission",
            Self::Kubelet => "Kubelet",
            Self::Container => "Container",
        }
    }
}

macro_rules! codes {
    ($($hop:ident { $($name:ident = $text:literal,)* })*) => {
        /// A kind of failure. Each has an entry in `docs/reference/troubleshooting.md`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[doc = concat!("`", $text, "`")] $name,)*)*
        }

        impl Code {
            /// Every code, in the order of their hops, and `unknown` last.
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            /// The code as it is printed. It never changes.
            pub fn as_str(self) -> &'static str {
                match self {
                    $($(Self::$name => $text,)*)*
                }
            }

            /// Where this failure happens, unless the evidence says otherwise.
            pub(crate) fn hop(self) -> Hop {
                match self {
                    $($(Self::$name)|* => Hop::$hop,)*
                }
            }
        }
    };
}

codes! {
    Browser {
        SocketFailed = "socket-failed",
        DirectSocketFailed = "direct-socket-failed",
        TokenNotOnSocket = "token-not-on-socket",
    }
    Proxy {
        UpgradeDropped = "upgrade-dropped",
        ProxyAnswered = "proxy-answered",
        HeaderTooLarge = "header-too-large",
        ProxyTokenMissing = "proxy-token-missing",
    }
    Gateway {
        GatewayDown = "gateway-down",
        GatewayStopping = "gateway-stopping",
        GatewayLimit = "gateway-limit",
        OriginNotAllowed = "origin-not-allowed",
        HostNotAllowed = "host-not-allowed",
        RequestRefused = "request-refused",
        UnknownCluster = "unknown-cluster",
        BrokenCluster = "broken-cluster",
        GatewayCredential = "gateway-credential",
        SignInBusy = "sign-in-busy",
        UnknownSession = "unknown-session",
        SessionEnded = "session-ended",
        CutOff = "cut-off",
        Moved = "moved",
        NoKeeper = "no-keeper",
        KeeperGone = "keeper-gone",
        NotShared = "not-shared",
        NotRecorded = "not-recorded",
        RecordingRefused = "recording-refused",
        SessionsDenied = "sessions-denied",
        ReplicaLost = "replica-lost",
        UnknownHandle = "unknown-handle",
        TurnedOff = "turned-off",
        ReasonRequired = "reason-required",
    }
    ApiServer {
        ApiServerUnreachable = "api-server-unreachable",
        UntrustedCa = "untrusted-ca",
        TooManyRequests = "too-many-requests",
    }
    Authentication {
        ProviderUnreachable = "provider-unreachable",
        ProviderRefused = "provider-refused",
        ConciergeMissing = "concierge-missing",
        ExchangeRefused = "exchange-refused",
        TokenRefused = "token-refused",
        CannotImpersonate = "cannot-impersonate",
        NoToken = "no-token",
        TokenMalformed = "token-malformed",
        TokenCutShort = "token-cut-short",
        TokenExpired = "token-expired",
        TokenNotYetValid = "token-not-yet-valid",
        TokenWrongAudience = "token-wrong-audience",
        TokenOtherIssuer = "token-other-issuer",
        TokenCheckIssuer = "token-check-issuer",
        TokenRejected = "token-rejected",
        TokenNotRecognised = "token-not-recognised",
        JwtNotAccepted = "jwt-not-accepted",
        Unauthorized = "unauthorized",
    }
    Authorization {
        RbacDenied = "rbac-denied",
        ExecNeedsGet = "exec-needs-get",
        ExecNeedsCreate = "exec-needs-create",
        RbacEscalation = "rbac-escalation",
        Forbidden = "forbidden",
    }
    Admission {
        AdmissionDenied = "admission-denied",
        AdmissionWebhookFailed = "admission-webhook-failed",
    }
    Kubelet {
        KubeletUnauthorized = "kubelet-unauthorized",
        KubeletForbidden = "kubelet-forbidden",
        KubeletCertificate = "kubelet-certificate",
        KubeletUnreachable = "kubelet-unreachable",
        KubeletNoAgent = "kubelet-no-agent",
        ConnectionLost = "connection-lost",
    }
    Container {
        PodNotFound = "pod-not-found",
        ContainerNotFound = "container-not-found",
        ContainerNotChosen = "container-not-chosen",
        PodPending = "pod-pending",
        CrashLoop = "crash-loop",
        PodCompleted = "pod-completed",
        ContainerNotRunning = "container-not-running",
        NoPreviousLogs = "no-previous-logs",
        NoShell = "no-shell",
        CommandNotFound = "command-not-found",
    }
    ApiServer {
        Unknown = "unknown",
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
