//! The console's calls. Each proves whose it is, does one thing, and gets back
//! all of that owner's previews.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use porthole_audit::Outcome;
use porthole_basics::lock;
use porthole_protocol::api::Feature;
use porthole_protocol::api::previews::{Action, Call, Reply};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::{Target, is_name};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::Previews;
use super::port::Preview;
use super::visitors::ENTRANCE;
use crate::edge::refusal::{Refused, bad_request};
use crate::edge::{body, caller};

/// The longest call, in bytes.
const MAX_CALL: usize = 4096;
/// How long a call may take to arrive.
const CALL_WAIT: Duration = Duration::from_secs(10);

/// The call in a request's `body`.
pub async fn read_call(body: Body) -> Result<Call, Failure> {
    let expected =
        "expected up to 4 KiB of JSON within 10 s, with cluster, secret and an action's fields";
    (body::json(body, MAX_CALL, CALL_WAIT).await).ok_or_else(|| bad_request(expected))
}

/// Answers one call.
pub async fn handle(
    State(previews): State<Arc<Previews>>,
    request: Request,
) -> Result<Json<Reply>, Refused> {
    let (caller, settings) = (caller::of(&request)?, &previews.settings);
    let domain = settings.domain_for(request.headers(), previews.has_tls);
    let reason = caller::reason(request.headers());
    let Call {
        cluster,
        secret,
        action,
    } = read_call(request.into_body()).await?;
    let (access, audit) = (&previews.services.access, &previews.services.audit);
    let allowed = access.clusters.allow(&cluster, Feature::Previews);
    allowed.inspect_err(|failure| audit.turned_away(&caller, &cluster, failure))?;
    let grant = access.owners_grant(&caller, &cluster, &secret).await?;
    let note = |action, it: &Preview, outcome: Outcome| {
        audit.note(action, &grant, &it.target, outcome, it.details())
    };
    let own = |id: &str| {
        let found = previews.find(|it| it.grant.owner() == grant.owner() && it.id == id);
        found.ok_or_else(|| bad_request("this sign-in has no such preview; it may have ended"))
    };
    let mut reply = Reply {
        off: domain.as_ref().err().map(ToString::to_string),
        idle_seconds: settings.preview_idle.as_secs(),
        key_seconds: settings.preview_key_life.as_secs(),
        ..Reply::default()
    };
    if matches!(action, Action::Open(_) | Action::AddKey { .. }) {
        audit.admit(&grant)?;
    }
    match action {
        Action::List => {}
        Action::Open(port) => {
            if !is_name(&port.namespace) || !is_name(&port.pod) || port.port == 0 {
                return Err(bad_request(
                    "expected a namespace's name, a pod's name and a port above 0",
                )
                .into());
            }
            let stated = grant.for_reason(reason.as_deref()).inspect_err(|refusal| {
                let mut target = Target::namespace(&cluster, &port.namespace);
                target.pod.clone_from(&port.pod);
                audit.note(
                    "preview",
                    &grant,
                    &target,
                    refusal,
                    json!({"port": port.port}),
                );
            })?;
            let new = Preview::new(
                &previews,
                stated.lasting(),
                &domain.map_err(bad_request)?,
                port,
            );
            let opened = open(&previews, &new).await;
            reply.visit = Some(visit(&*opened.inspect_err(|failure| {
                audit.note("preview", &stated, &new.target, failure, new.details())
            })?));
        }
        Action::Visit { id } => reply.visit = Some(visit(&*own(&id)?)),
        Action::Close { id } => {
            if let Ok(preview) = own(&id) {
                previews.end(&preview, None);
            }
            (lock(&previews.all).ended)
                .retain(|(owner, old)| *owner != grant.owner() || old.id != id);
        }
        Action::AddKey { id, seconds } => {
            let preview = own(&id)?;
            let key = add_key(&previews, &preview, Duration::from_secs(seconds));
            note("add-preview-key", &preview, (&key).into());
            reply.key = Some(key?);
        }
        Action::RevokeKey { id, key } => {
            let preview = own(&id)?;
            let mut secrets = lock(&preview.secrets);
            for key in secrets.keys().iter().filter(|each| each.id == key) {
                key.void.cancel();
                note("revoke-preview-key", &preview, Outcome::Succeeded);
            }
        }
    }
    reply.previews = previews.list(grant.owner());
    Ok(Json(reply))
}

/// Opens `new`, unless its owner has that port open already.
async fn open(previews: &Arc<Previews>, new: &Arc<Preview>) -> Result<Arc<Preview>, Failure> {
    let owner = new.grant.owner();
    let twin = || previews.find(|old| old.grant.owner() == owner && old.port == new.port);
    if twin().is_none() {
        previews.quota.take(owner.user)?;
    }
    new.probe().await?;
    if let Some(old) = twin() {
        return Ok(old);
    }
    previews.add(new, previews.quota.take(owner.user)?);
    Ok(new.clone())
}

/// An address that admits one browser, once.
fn visit(preview: &Preview) -> String {
    preview.touch();
    let ticket = lock(&preview.secrets).ticket();
    format!("{}{ENTRANCE}?{ticket}", preview.site.origin)
}

fn add_key(previews: &Previews, preview: &Preview, life: Duration) -> Result<String, Failure> {
    let (most, longest) = (
        previews.settings.max_preview_keys,
        previews.settings.preview_key_life,
    );
    let mut secrets = lock(&preview.secrets);
    let message = if life.is_zero() || life > longest {
        let longest = humantime::format_duration(longest);
        format!("a key may last from 1s to {longest}; --preview-key-life raises that")
    } else if secrets.keys().len() >= most {
        format!("one preview may have {most} keys; revoke one, or raise --max-preview-keys")
    } else {
        preview.touch();
        let (expires, void) = (Instant::now() + life, preview.ended.child_token());
        let key = secrets.add_key(expires, void.clone());
        tokio::spawn(async move {
            timeout_at(expires, void.cancelled()).await.ok();
            void.cancel();
        });
        return Ok(key);
    };
    Err(Failure::gateway(Refusal::Limit, message))
}
