//! The routes by which the page gets and renews tokens, and trades a long one for a handle.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::header;
use porthole_access::sign_in::SignIns;
use porthole_basics::ids::digest;
use porthole_cluster::provider;
use porthole_protocol::api::sign_in::{Finish, Refresh, Start, Tokens};
use porthole_protocol::api::{
    HANDLE_PREFIX, HANDLES_PATH, Handle, LOCAL_SIGN_IN, PROXY_TOKEN, SIGN_IN_PATH, Trade,
};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::{BearerToken, MAX_TOKEN_LEN};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use crate::edge::refusal::{Refused, bad_request};
use crate::edge::{body, caller};
use crate::services::Services;

const MAX_STEP: usize = 64 * 1024;
const STEP_WAIT: Duration = Duration::from_secs(10);
/// Room for the longest token with every character escaped.
const MAX_TRADE: usize = 2 * MAX_TOKEN_LEN + 1024;
/// How long a trade's body and the cluster's verdict may take together.
const TRADE_WAIT: Duration = Duration::from_secs(30);
/// How often the page looks for a new token at the proxy, in seconds.
const PROXY_CHECK: u64 = 10;

/// The routes.
pub fn routes(services: &Arc<Services>, sign_ins: &Arc<SignIns>) -> Router {
    let steps = format!("{SIGN_IN_PATH}/{{name}}/{{step}}");
    Router::new()
        .route(&steps, post(take_step).with_state(sign_ins.clone()))
        .route(HANDLES_PATH, post(trade).with_state(services.clone()))
}

async fn take_step(
    State(sign_ins): State<Arc<SignIns>>,
    Path((name, step)): Path<(String, String)>,
    mut request: Request,
) -> Result<Response, Refused> {
    let origin = request.headers().get(header::ORIGIN).cloned();
    // The edge has checked the origin, so a code goes to no other site.
    let check_return = |redirect: &str| match provider::split(given("redirect", redirect)?) {
        Ok((site, _)) if origin.is_some_and(|origin| origin == site) => Ok(()),
        _ => Err(bad_request(
            "a provider's sign-in needs a page on https or loopback, and returns only to that page",
        )),
    };
    let body = body::json(std::mem::take(request.body_mut()), MAX_STEP, STEP_WAIT).await;
    let body: Value =
        body.ok_or_else(|| bad_request("expected up to 64 KiB of JSON within 10 s"))?;
    let sign_in = sign_ins.get(&name);
    let tokens = match (
        &*step,
        sign_in.and_then(|it| it.flow.as_ref()),
        &sign_ins.launch,
    ) {
        ("start", Some(flow), _) => {
            let Start { redirect } = read(body)?;
            check_return(&redirect)?;
            return Ok(Json(flow.start(&redirect).await?).into_response());
        }
        ("finish", Some(flow), _) => {
            let Finish {
                code,
                verifier,
                redirect,
                iss,
            } = read(body)?;
            let (code, verifier) = (given("code", &code)?, given("verifier", &verifier)?);
            check_return(&redirect)?;
            let issuer = iss.as_deref().filter(|it| !it.is_empty());
            let tokens = flow.finish(code, verifier, &redirect, issuer).await?;
            // Only here, and at no refresh, so that no token alone leads to it.
            let token = BearerToken::new(&tokens.token).map_err(caller::bad_token)?;
            Tokens {
                secret: sign_ins.personal.of(&name, &token),
                ..tokens
            }
        }
        (step @ ("refresh" | "revoke"), Some(flow), _) => {
            let Refresh { refresh } = read(body)?;
            let refresh = given("refresh", refresh.as_deref().unwrap_or_default())?;
            if step == "revoke" {
                flow.revoke(refresh).await?;
                return Ok(Json(serde_json::Map::new()).into_response());
            }
            flow.refresh(refresh).await?
        }
        ("finish", _, Some(launch)) if name == LOCAL_SIGN_IN => {
            let Finish { code, .. } = read(body)?;
            launch.redeem(given("code", &code)?)?
        }
        (step @ ("refresh" | "revoke"), _, Some(launch)) if name == LOCAL_SIGN_IN => {
            let Refresh { refresh } = read(body)?;
            let pass = given("refresh", refresh.as_deref().unwrap_or_default())?;
            if step == "revoke" {
                launch.revoke(pass);
                return Ok(Json(serde_json::Map::new()).into_response());
            }
            launch.admit(pass)?
        }
        // The page never sees the proxy's token: only a name that changes with it.
        ("refresh", ..) if sign_in.is_some_and(|it| it.proxy.is_some()) => {
            let version =
                URL_SAFE_NO_PAD.encode(&digest(caller::proxy_token(&request)?.reveal())[..6]);
            Tokens {
                token: format!("{PROXY_TOKEN}{version}"),
                renew_in: Some(PROXY_CHECK),
                ..Tokens::default()
            }
        }
        _ => return Err(bad_request("there is no such sign-in, or it has no such step").into()),
    };
    Ok(Json(tokens).into_response())
}

fn read<T: DeserializeOwned>(body: Value) -> Result<T, Failure> {
    // The parser's error could quote a token.
    T::deserialize(body).map_err(|_| bad_request("the body is not the JSON of this step"))
}

fn given<'a>(name: &str, text: &'a str) -> Result<&'a str, Failure> {
    (Some(text).filter(|text| !text.is_empty()))
        .ok_or_else(|| bad_request(format!("the body has no {name}")))
}

async fn trade(
    State(services): State<Arc<Services>>,
    request: Request,
) -> Result<Json<Handle>, Refused> {
    let Ok(id) = timeout(TRADE_WAIT, handle_for(&services, request)).await else {
        let message = "the token did not arrive, or the cluster did not judge it, in 30 seconds";
        return Err(Refused::new(Refusal::Unreachable, message));
    };
    let handle = format!("{HANDLE_PREFIX}{}", id?);
    Ok(Json(Handle { handle }))
}

async fn handle_for(
    Services { access, .. }: &Services,
    mut request: Request,
) -> Result<String, Failure> {
    let body = body::json(
        std::mem::take(request.body_mut()),
        MAX_TRADE,
        2 * TRADE_WAIT,
    )
    .await;
    let Trade { cluster, token } =
        body.ok_or_else(|| bad_request("expected up to 65 KiB of JSON, with cluster and token"))?;
    if token.starts_with(HANDLE_PREFIX) || token.starts_with(PROXY_TOKEN) {
        let message = "only a cluster's own token can be traded for a handle";
        return Err(Failure::gateway(Refusal::BadToken, message));
    }
    let caller = caller::bearing(
        &request,
        BearerToken::new(&token).map_err(caller::bad_token)?,
    );
    // So a shell can be resumed while the API server is slow, as with the token itself.
    if let Some(id) = access.handles.repeat(&cluster, &caller.token) {
        return Ok(id);
    }
    let grant = access.grant(&caller, &cluster).await?;
    Ok(access.handles.issue(&grant, access.ids.mint()))
}
