//! The route by which another browser comes to own someone's shells.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::future::BoxFuture;
use porthole_access::handovers::code_digest;
use porthole_access::sign_in::SignIns;
use porthole_access::{Grant, Via};
use porthole_basics::ids::{Digest, hex};
use porthole_protocol::api::ownership::{Action, Call, PATH, Reply};
use porthole_protocol::claims::service_account;
use porthole_protocol::failure::Failure;

use crate::edge::refusal::{Refused, bad_request};
use crate::edge::{body, caller};
use crate::services::Services;

const MAX_CALL: usize = 4096;
const CALL_WAIT: Duration = Duration::from_secs(10);

/// Among a request's extensions, this redeems a user's code at other gateways.
pub type CodesElsewhere = Arc<dyn Fn(Digest, Digest) -> Redemption + Send + Sync>;
type Redemption = BoxFuture<'static, Result<Option<String>, Failure>>;

/// The route.
pub fn routes(services: &Arc<Services>, sign_ins: &Arc<SignIns>) -> Router {
    let state = (services.clone(), sign_ins.clone());
    Router::new().route(PATH, post(answer).with_state(state))
}

async fn answer(
    State((services, sign_ins)): State<(Arc<Services>, Arc<SignIns>)>,
    mut request: Request,
) -> Result<Json<Reply>, Refused> {
    let (access, caller) = (&services.access, caller::of(&request)?);
    let elsewhere = request.extensions_mut().remove::<CodesElsewhere>();
    let call = body::json(request.into_body(), MAX_CALL, CALL_WAIT).await;
    let Call { cluster, action } =
        call.ok_or_else(|| bad_request("expected up to 4 KiB of JSON, with cluster and action"))?;
    let text = match action {
        Action::Find => personal_secret(&sign_ins, &access.grant(&caller, &cluster).await?),
        Action::Offer(secret) => {
            let grant = access.owners_grant(&caller, &cluster, &secret).await?;
            Some(access.handovers.offer(grant.owner(), secret)?)
        }
        Action::Redeem(code) => {
            let user = access.grant(&caller, &cluster).await?.identity().key;
            let code = code_digest(&code);
            match (access.handovers.redeem(user, code), elsewhere) {
                (None, Some(redeem)) => redeem(user, code).await?,
                (secret, _) => secret,
            }
        }
    };
    Ok(Json(Reply { text }))
}

/// A token that its bearer sent may be a stolen one, so only the proxy's counts.
fn personal_secret(sign_ins: &SignIns, grant: &Grant) -> Option<String> {
    let name = grant.identity().name.as_deref()?;
    let is_person = matches!(grant.via, Via::Proxy) && service_account(name).is_none();
    is_person.then(|| (sign_ins.personal).of(&hex(&grant.identity().key), &grant.token()))?
}
