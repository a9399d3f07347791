//! A [`Failure`] as an HTTP reply that Kubernetes clients can read.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use porthole_protocol::failure::{FROM_CLUSTER, Failure, Refusal, SOURCE_HEADER};

/// How long a caller at a limit is told to wait. kubectl tries ten times.
const RETRY_SECONDS: u16 = 1;

/// The error of every handler.
#[derive(Debug)]
pub struct Refused(pub Failure);

impl Refused {
    /// A refusal by the gateway itself.
    pub fn new(code: Refusal, message: impl Into<String>) -> Self {
        Self(Failure::gateway(code, message))
    }
}

/// The refusal of a request that is malformed.
pub fn bad_request(message: impl Into<String>) -> Failure {
    Failure::gateway(Refusal::BadRequest, message)
}

impl From<Failure> for Refused {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

/// The refusal of a body that is past its limit, which no waiting would mend.
pub fn too_large(message: &str) -> Response {
    let failure = Failure::gateway(Refusal::Limit, message);
    porthole_basics::metrics::METRICS.refused(&failure);
    let status = (StatusCode::PAYLOAD_TOO_LARGE, "RequestEntityTooLarge");
    as_status(&failure, Refusal::Limit, status)
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let mut response = self.reply();
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            (response.headers_mut()).insert(header::RETRY_AFTER, RETRY_SECONDS.into());
        }
        response
    }
}

impl Refused {
    fn reply(self) -> Response {
        porthole_basics::metrics::METRICS.refused(&self.0);
        let code = match self.0 {
            Failure::Cluster { status, body } => {
                let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
                let kind = if body.starts_with('{') {
                    "application/json"
                } else {
                    "text/plain; charset=utf-8"
                };
                let headers = [
                    (header::CONTENT_TYPE.as_str(), kind),
                    (SOURCE_HEADER, FROM_CLUSTER),
                ];
                return (status, headers, body).into_response();
            }
            Failure::Gateway { code, .. } => code,
            _ => Refusal::Other,
        };
        let status = match code {
            Refusal::NoToken
            | Refusal::BadToken
            | Refusal::UnknownHandle
            | Refusal::ProviderRefused
            | Refusal::ProxyTokenMissing => (StatusCode::UNAUTHORIZED, "Unauthorized"),
            _ if code.is_of_token() => (StatusCode::UNAUTHORIZED, "Unauthorized"),
            Refusal::SignInBusy | Refusal::Limit => {
                (StatusCode::TOO_MANY_REQUESTS, "TooManyRequests")
            }
            Refusal::BadRequest | Refusal::UpgradeMissing => {
                (StatusCode::BAD_REQUEST, "BadRequest")
            }
            Refusal::OriginNotAllowed
            | Refusal::HostNotAllowed
            | Refusal::Impersonation
            | Refusal::CannotImpersonate
            | Refusal::TurnedOff
            | Refusal::ReasonRequired
            | Refusal::RouteNotAllowed
            | Refusal::SessionsDenied
            | Refusal::RecordingDenied => (StatusCode::FORBIDDEN, "Forbidden"),
            Refusal::UnknownCluster | Refusal::UnknownRecording | Refusal::UnknownSession => {
                (StatusCode::NOT_FOUND, "NotFound")
            }
            Refusal::ShuttingDown | Refusal::NotRecorded => {
                (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable")
            }
            _ => (StatusCode::BAD_GATEWAY, "InternalError"),
        };
        as_status(&self.0, code, status)
    }
}

fn as_status(failure: &Failure, code: Refusal, (status, reason): (StatusCode, &str)) -> Response {
    // The message can quote the caller, so only the code is logged.
    tracing::info!(code = code.code(), "refused");
    let body = serde_json::json!({
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": failure.message(),
        "reason": reason,
        "code": status.as_u16(),
    });
    (status, [(SOURCE_HEADER, code.code())], Json(body)).into_response()
}

#[cfg(test)]
#[test]
fn a_limit_says_when_to_come_back_unless_that_cannot_help() {
    for code in [Refusal::Limit, Refusal::SignInBusy] {
        let reply = Refused::new(code, "").into_response();
        assert_eq!(reply.status(), 429);
        assert_eq!(reply.headers()["retry-after"], "1");
    }
    let reply = too_large("");
    assert_eq!(reply.status(), 413);
    assert!(!reply.headers().contains_key("retry-after"));
}
