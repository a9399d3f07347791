//! Logging the requests that are refused before anyone knows what they are for.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::header;
use porthole_protocol::failure::{Failure, Refusal, SOURCE_HEADER};
use porthole_protocol::operation::DOWNLOADS;
use porthole_protocol::target::Target;
use serde_json::json;

use super::caller;
use crate::services::Services;

/// The middleware that logs a refused token, origin, host, header or route.
/// The query is left out, since people put tokens there.
pub async fn watch(
    State(services): State<Arc<Services>>,
    request: Request,
    next: Next,
) -> Response {
    if !services.audit.is_on() {
        return next.run(request).await;
    }
    let party = caller::party(&request);
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let is_stream = request.headers().contains_key(header::UPGRADE)
        && ["/exec", "/attach", "/portforward"]
            .iter()
            .any(|it| uri.path().ends_with(it));
    let response = next.run(request).await;

    let status = response.status().as_u16();
    let source = response.headers().get(SOURCE_HEADER);
    let failure = Failure::from_reply(status, source.and_then(|it| it.to_str().ok()), "");
    let is_refusal = match &failure {
        // A stream's own line says so, and names its pod.
        _ if failure.cluster_status() == Some(401) => !is_stream,
        Failure::Gateway { code, .. } => matches!(
            code,
            Refusal::NoToken
                | Refusal::BadToken
                | Refusal::OriginNotAllowed
                | Refusal::HostNotAllowed
                | Refusal::Impersonation
                | Refusal::RouteNotAllowed
                | Refusal::Limit
        ),
        _ => false,
    };
    if is_refusal {
        // A ticket that was refused here is still good.
        let route = uri.path().split_inclusive(DOWNLOADS).next();
        let details = json!({"method": method.as_str(), "route": route});
        (services.audit).note("request", party, &Target::default(), &failure, details);
    }
    response
}
