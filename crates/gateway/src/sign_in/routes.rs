//! `POST /api/sign-in/<name>/<step>`, by which the page gets and renews tokens.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Request, State};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::header;
use porthole_protocol::api::{LOCAL_SIGN_IN, PROXY_TOKEN};
use serde_json::{Value, json};

use super::{provider, proxy};
use crate::ids::digest;
use crate::refusal::{Refused, bad_request};
use crate::serve::Gateway;

const MAX_BODY: usize = 64 * 1024;
const BODY_WAIT: Duration = Duration::from_secs(10);
/// How often the page looks for a new token at the proxy, in seconds.
const PROXY_CHECK: u32 = 10;

/// Takes one step of a sign-in. The body is a JSON object of strings.
pub async fn handle(
    State(gateway): State<Arc<Gateway>>,
    Path((name, step)): Path<(String, String)>,
    request: Request,
) -> Result<Json<Value>, Refused> {
    let (head, body) = request.into_parts();
    let body = crate::body::whole(body, MAX_BODY, BODY_WAIT).await;
    let body: Option<Value> = body.and_then(|body| serde_json::from_slice(&body).ok());
    let body = body.ok_or_else(|| bad_request("expected up to 64 KiB of JSON within 10 s"))?;
    let given = |name: &str| body[name].as_str().filter(|text| !text.is_empty());
    let field =
        |name: &str| given(name).ok_or_else(|| bad_request(format!("the body has no {name}")));
    // The guard has checked the origin, so a code goes to no other site.
    let redirect = || {
        let redirect = field("redirect")?;
        let origin = head.headers.get(header::ORIGIN);
        match provider::split(redirect) {
            Ok((site, _)) if origin.is_some_and(|origin| *origin == site) => Ok(redirect),
            _ => Err(bad_request(
                "a provider's sign-in needs a page on https or loopback, and returns only to that page",
            )),
        }
    };

    let sign_in = gateway.sign_ins.get(&name);
    let flow = sign_in.and_then(|sign_in| sign_in.flow.as_ref());
    Ok(Json(
        match (step.as_str(), flow, &gateway.sign_ins.launch) {
            ("start", Some(flow), _) => json!(flow.start(redirect()?).await?),
            ("finish", Some(flow), _) => {
                json!(
                    flow.finish(
                        field("code")?,
                        field("verifier")?,
                        redirect()?,
                        given("iss"),
                    )
                    .await?
                )
            }
            ("refresh", Some(flow), _) => json!(flow.refresh(field("refresh")?).await?),
            ("revoke", Some(flow), _) => {
                flow.revoke(field("refresh")?).await?;
                json!({})
            }
            ("finish", _, Some(launch)) if name == LOCAL_SIGN_IN => {
                json!({"token": launch.redeem(field("code")?)?.reveal()})
            }
            // The page never sees the proxy's token: only a name that changes with it.
            ("refresh", ..) if sign_in.is_some_and(|sign_in| sign_in.proxy.is_some()) => {
                let version =
                    URL_SAFE_NO_PAD.encode(&digest(proxy::token(&head.headers)?.reveal())[..6]);
                json!({"token": format!("{PROXY_TOKEN}{version}"), "renewIn": PROXY_CHECK})
            }
            _ => {
                return Err(bad_request("there is no such sign-in, or it has no such step").into());
            }
        },
    ))
}
