//! The console's route for previews. Each call proves its sign-in, does one
//! thing, and gets back all of that sign-in's previews.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use porthole_protocol::api::Feature;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::{Target, is_name};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::Previews;
use super::door::ENTRANCE;
use super::port::{Preview, Subject};
use crate::audit::{Actor, Outcome};
use crate::caller::Caller;
use crate::refusal::{Refused, bad_request};
use crate::serve::Gateway;
use crate::sessions::{Owner, Tether};
use porthole_basics::lock;

/// Where the console posts.
pub const PATH: &str = "/api/previews";

/// The longest call, in bytes.
const MAX_CALL: usize = 4096;
/// How long a call may take to arrive.
const CALL_WAIT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Call {
    cluster: String,
    /// The sign-in's, as in a session socket's hello.
    secret: String,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
enum Action {
    List,
    Open {
        namespace: String,
        pod: String,
        port: u16,
    },
    Visit {
        id: String,
    },
    Close {
        id: String,
    },
    AddKey {
        id: String,
        seconds: u64,
    },
    RevokeKey {
        id: String,
        key: String,
    },
}

/// Answers one call.
pub async fn handle(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
) -> Result<Json<Value>, Refused> {
    let (head, body) = request.into_parts();
    let caller = Caller::from_headers(&head.headers)?;
    let body = crate::body::whole(body, MAX_CALL, CALL_WAIT).await;
    // A parser's error could quote the secret.
    let Call {
        cluster,
        secret,
        action,
    } = body
        .and_then(|body| serde_json::from_slice(&body).ok())
        .ok_or_else(|| {
            let message = "expected up to 4 KiB of JSON within 10 s, with cluster, secret and \
                           an action's fields";
            bad_request(message)
        })?;
    let mut actor = Actor::of(&head.extensions).bearing(Some(&caller));
    let allowed = gateway.clusters.allow(&cluster, Feature::Previews);
    allowed.inspect_err(|failure| gateway.audit.turned_away(&actor, &cluster, failure))?;
    let upstream = gateway.clusters.get(&cluster)?.clone();
    let seat = gateway
        .sessions
        .seat(
            &upstream,
            &cluster,
            &secret,
            caller,
            Tether::of(&head.extensions),
        )
        .await?;
    actor.accept(seat.identity());
    let note = |action, subject: &Subject, outcome: Outcome| {
        (gateway.audit).note(action, &actor, &subject.target, outcome, || {
            subject.details()
        });
    };
    let (owner, previews, settings) = (seat.owner(), &gateway.previews, &gateway.config.previews);
    let domain = settings.domain_for(&head.headers, gateway.config.tls_cert.is_some());
    let own = |id: &str| {
        previews
            .find(|preview| preview.seat.owner() == owner && preview.subject.id == id)
            .ok_or_else(|| bad_request("this sign-in has no such preview; it may have ended"))
    };

    let mut reply = json!({"off": domain.as_ref().err()});
    match action {
        Action::List => {}
        Action::Open {
            namespace,
            pod,
            port,
        } => {
            if !is_name(&namespace) || !is_name(&pod) || port == 0 {
                return Err(bad_request(
                    "expected a namespace's name, a pod's name and a port above 0",
                )
                .into());
            }
            let target = Target {
                cluster,
                namespace,
                pod,
                container: None,
            };
            let new = Preview::new(
                &gateway,
                upstream,
                seat,
                &domain.map_err(bad_request)?,
                target,
                port,
            );
            let subject = new.subject.clone();
            let opened = open(&gateway, new, &actor).await;
            let opened = opened.inspect_err(|failure| note("preview", &subject, failure.into()))?;
            reply["visit"] = visit(&opened).into();
        }
        Action::Visit { id } => reply["visit"] = visit(&*own(&id)?).into(),
        Action::Close { id } => {
            if let Ok(preview) = own(&id) {
                previews.end(&preview, None);
            }
            let ended = &mut lock(&previews.0).ended;
            ended.retain(|old| old.owner != owner || old.subject.id != id);
        }
        Action::AddKey { id, seconds } => {
            let preview = own(&id)?;
            let key = add_key(&gateway, &preview, Duration::from_secs(seconds));
            note("add-preview-key", &preview.subject, (&key).into());
            reply["key"] = key?.into();
        }
        Action::RevokeKey { id, key } => {
            let preview = own(&id)?;
            let mut passes = lock(&preview.passes);
            let named = passes.keys().iter().filter(|each| each.id == key);
            named.for_each(|key| key.void.cancel());
            note("revoke-preview-key", &preview.subject, Outcome::Succeeded);
        }
    }
    reply["previews"] = list(previews, owner).into();
    reply["idleSeconds"] = settings.preview_idle.as_secs().into();
    reply["keySeconds"] = settings.preview_key_life.as_secs().into();
    Ok(Json(reply))
}

/// Opens `new`, unless its sign-in has that port open already.
async fn open(
    gateway: &Arc<Gateway>,
    new: Preview,
    actor: &Actor,
) -> Result<Arc<Preview>, Failure> {
    let (owner, previews) = (new.seat.owner(), &gateway.previews);
    let twin =
        || previews.find(|old| old.seat.owner() == owner && old.subject.is_like(&new.subject));
    if twin().is_none() {
        previews.check_room(&gateway.config.previews, owner)?;
    }
    new.probe().await?;
    if let Some(old) = twin() {
        return Ok(old);
    }
    let new = Arc::new(new);
    Previews::add(gateway, &new, actor)?;
    Ok(new)
}

/// An address that admits one browser, once.
fn visit(preview: &Preview) -> String {
    preview.touch();
    let ticket = lock(&preview.passes).ticket();
    format!("{}{ENTRANCE}?{ticket}", preview.subject.site.origin)
}

fn add_key(gateway: &Gateway, preview: &Preview, life: Duration) -> Result<String, Failure> {
    let settings = &gateway.config.previews;
    let (most, longest) = (settings.max_preview_keys, settings.preview_key_life);
    let mut passes = lock(&preview.passes);
    let message = if life.is_zero() || life > longest {
        let longest = humantime::format_duration(longest);
        format!("a key may last from 1s to {longest}; --preview-key-life raises that")
    } else if passes.keys().len() >= most {
        format!("one preview may have {most} keys; revoke one, or raise --max-preview-keys")
    } else {
        preview.touch();
        let (expires, void) = (Instant::now() + life, preview.ended.child_token());
        let key = passes.add_key(expires, void.clone());
        tokio::spawn(async move {
            timeout_at(expires, void.cancelled()).await.ok();
            void.cancel();
        });
        return Ok(key);
    };
    Err(Failure::gateway(Refusal::Limit, message))
}

fn list(previews: &Previews, owner: Owner) -> Vec<Value> {
    let describe = |subject: &Subject, keys: Vec<Value>, ended: Option<&str>| {
        json!({
            "id": subject.id,
            "origin": subject.site.origin,
            "namespace": subject.target.namespace,
            "pod": subject.target.pod,
            "port": subject.port,
            "keys": keys,
            "ended": ended,
        })
    };
    let (all, now) = (lock(&previews.0), Instant::now());
    let open = all
        .open
        .iter()
        .rev()
        .filter(|preview| preview.seat.owner() == owner);
    let open = open.map(|preview| {
        let mut passes = lock(&preview.passes);
        let keys = passes.keys().iter();
        let keys = keys.map(|key| json!({"id": key.id, "seconds": (key.expires - now).as_secs()}));
        describe(&preview.subject, keys.collect(), None)
    });
    let ended = all.ended.iter().filter(|old| old.owner == owner);
    let ended = ended.map(|old| describe(&old.subject, Vec::new(), Some(&old.why)));
    open.chain(ended).collect()
}
