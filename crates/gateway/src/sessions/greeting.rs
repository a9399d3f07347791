//! A socket's first moments, before the cluster has accepted its caller.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::session::{FromClient, FromGateway, Hello, SECRET_LENGTH};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::access::{Identity, identify};
use super::connection::{read_failure, to_wire};
use super::credential::Credential;
use super::registry::Registry;
use crate::caller::Caller;
use crate::refusal::bad_request;
use crate::serve::Gateway;
use crate::socket::Socket;
use crate::upstream::Upstream;

/// How long a caller may take to say hello.
const HELLO_WAIT: Duration = Duration::from_secs(5);
/// How long the cluster may take to judge a new token.
const NEW_TOKEN_WAIT: Duration = Duration::from_secs(20);
/// The same for a token that it has accepted before, and that stands if it does not answer.
const KNOWN_TOKEN_WAIT: Duration = Duration::from_secs(2);

/// A caller whom the cluster has accepted.
pub struct Accepted {
    /// What they said.
    pub hello: Hello,
    /// Their cluster.
    pub upstream: Upstream,
    /// Who they are.
    pub identity: Identity,
    /// Their token.
    pub credential: Arc<Credential>,
}

/// Reads the hello, and has the cluster judge the token.
pub async fn greet(
    gateway: &Gateway,
    caller: Caller,
    socket: &mut Socket,
) -> Result<Accepted, Failure> {
    let hello = timeout(HELLO_WAIT, read_hello(gateway, socket))
        .await
        .unwrap_or_else(|_| Err(bad_request("no hello came within 5 seconds")))?;
    let upstream = gateway.clusters.get(&hello.cluster)?.clone();
    let heartbeats = async {
        loop {
            sleep(gateway.config.sessions.heartbeat).await;
            let heartbeat = to_wire(FromGateway::Heartbeat.into());
            if socket.send(heartbeat).await.is_err() {
                return bad_request("the socket closed");
            }
        }
    };
    let (identity, credential) = tokio::select! {
        judged = judge(&gateway.sessions.registry, &upstream, &hello, caller) => judged?,
        failure = heartbeats => return Err(failure),
    };
    Ok(Accepted {
        hello,
        upstream,
        identity,
        credential,
    })
}

async fn read_hello(gateway: &Gateway, socket: &mut Socket) -> Result<Hello, Failure> {
    let frame = match socket.next().await {
        Some(Ok(Message::Text(text))) => serde_json::from_str(&text).ok(),
        Some(Err(error)) => {
            let failure = read_failure(&error, &gateway.config.sessions);
            return Err(failure.unwrap_or_else(|| bad_request("the socket broke before its hello")));
        }
        _ => None,
    };
    // A parser's error could quote the secret.
    let Some(FromClient::Hello(hello)) = frame else {
        return Err(bad_request(
            "the first message must be a hello with cluster, secret and client",
        ));
    };
    let fits = |text: &str| SECRET_LENGTH.contains(&text.len());
    if !fits(&hello.secret) || !fits(&hello.client) {
        return Err(bad_request(
            "secret and client must be random, and 22 to 128 bytes long",
        ));
    }
    Ok(hello)
}

/// A token that this sign-in already uses is not asked about again before its
/// recheck is due, and gets in, locked, even when it is no longer good: its
/// holder may still see how long the sessions wait, and sign out.
pub async fn judge(
    registry: &Registry,
    upstream: &Upstream,
    hello: &Hello,
    caller: Caller,
) -> Result<(Identity, Arc<Credential>), Failure> {
    caller.may_reach(&hello.cluster)?;
    let ask = |wait| timeout(wait, identify(upstream, &hello.cluster, &caller));
    let Some((identity, known)) = registry.recognise(hello, &caller) else {
        let identity = ask(NEW_TOKEN_WAIT).await.unwrap_or_else(|_| {
            let message = format!("{} did not answer in 20 seconds", upstream.server());
            Err(Failure::gateway(Refusal::Unreachable, message))
        })?;
        return Ok((identity, Arc::new(Credential::new(caller))));
    };
    let locked = known.locked_since().is_some();
    if known.has_expired() || (!locked && known.verified().elapsed() < registry.limits.recheck) {
        return Ok((identity, known));
    }
    match ask(KNOWN_TOKEN_WAIT).await {
        Ok(Ok(now)) if locked || now != identity => {
            return Ok((now, Arc::new(Credential::new(caller))));
        }
        Ok(Ok(_)) => known.confirm(),
        Ok(Err(failure)) if failure.cluster_status() == Some(401) => known.refuse(),
        _ => {}
    }
    Ok((identity, known))
}
