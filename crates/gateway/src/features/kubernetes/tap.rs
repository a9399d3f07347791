//! Auditing and recording an exec or attach that the gateway only relays.

use std::sync::Mutex;

use http::{HeaderMap, HeaderValue, header};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use porthole_access::Caller;
use porthole_audit::recording::Recorder;
use porthole_audit::{Activity, Outcome, Scene};
use porthole_cluster::{Permission, Subresource, Transport};
use porthole_protocol::channel::{self, Incoming};
use porthole_protocol::failure::{Failure, MAX_BODY};
use porthole_protocol::paste::shell_quote;
use porthole_protocol::target::Target;
use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use super::route::Route;
use crate::services::Services;
use porthole_basics::lock;

/// The header in which kubectl names its subcommand.
const KUBECTL_COMMAND: &str = "kubectl-command";

/// What a stream's address asks for.
#[derive(Debug, PartialEq)]
struct Asked {
    action: &'static str,
    target: Target,
    command: Vec<String>,
    tty: bool,
    stdin: bool,
    /// The address, spelled so that no server can read it otherwise than here.
    path: String,
}

impl Asked {
    /// Reads `/api/v1/namespaces/N/pods/P/(exec|attach)?QUERY`. A command may be any
    /// bytes, which a parser of forms would change.
    fn read(cluster: &str, address: &str) -> Self {
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).collect::<Vec<_>>();
        let encode = |bytes| percent_encode(bytes, NON_ALPHANUMERIC);
        let pairs: Vec<_> = (query.split('&').filter(|pair| !pair.is_empty()))
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .map(|(key, value)| (decode(key), decode(value)))
            .collect();
        let values = |name: &'static str| {
            let named = pairs.iter().filter(move |(key, _)| key == name.as_bytes());
            named.map(|(_, value)| String::from_utf8_lossy(value).into_owned())
        };
        let spelled: Vec<_> = (pairs.iter())
            .map(|(key, value)| format!("{}={}", encode(key), encode(value)))
            .collect();
        let is_set = |name| {
            (values(name).next()).is_some_and(|it| it != "0" && !it.eq_ignore_ascii_case("false"))
        };
        let part = |index| path.split('/').nth(index).unwrap_or_default().to_owned();
        Self {
            action: if part(7) == "attach" {
                "attach"
            } else {
                "exec"
            },
            target: Target {
                cluster: cluster.to_owned(),
                namespace: part(4),
                pod: part(6),
                container: values("container").next(),
            },
            command: values("command").collect(),
            tty: is_set("tty"),
            stdin: is_set("stdin"),
            path: format!("{path}?{}", spelled.join("&")),
        }
    }
}

/// Whether the stream of `route` has input that can end, which only v5 can say.
pub fn needs_v5(route: &Route) -> bool {
    let asked = Asked::read(&route.cluster, &route.upstream);
    asked.stdin && !asked.tty
}

/// Logs a request of kubectl's that the cluster has forbidden. It gets a pod before
/// it asks for a stream, so that is all that a user with no rights is seen to try.
pub async fn note_denial(
    Services { access, audit, .. }: &Services,
    caller: &Caller,
    route: &Route,
    headers: &HeaderMap,
    denial: &Failure,
) {
    let target = match route.pattern.starts_with("api/v1/namespaces/*/pods") {
        true => Asked::read(&route.cluster, &route.upstream).target,
        false => Target {
            cluster: route.cluster.clone(),
            ..Target::default()
        },
    };
    let path = route.upstream.split('?').next().unwrap_or_default();
    let (action, details) = match headers.get(KUBECTL_COMMAND).map(HeaderValue::as_bytes) {
        Some(b"kubectl exec" | b"kubectl cp") => ("exec", json!({})),
        Some(b"kubectl attach") => ("attach", json!({})),
        _ => {
            let route = format!("/clusters/{}{path}", route.cluster);
            ("request", json!({"route": route}))
        }
    };
    match access.grant(caller, &route.cluster).await {
        Ok(grant) => audit.note(action, &grant, &target, denial, details),
        Err(_) => audit.note(action, caller, &target, denial, details),
    }
}

/// Whether kubectl made a request. The page asks for much that it may not get.
pub fn is_from_kubectl(headers: &HeaderMap) -> bool {
    let agent = headers.get(header::USER_AGENT);
    headers.contains_key(KUBECTL_COMMAND)
        || agent.is_some_and(|it| it.as_bytes().starts_with(b"kubectl"))
}

/// A relayed stream that is audited, recorded or both.
pub struct Tap {
    asked: Asked,
    activity: Activity,
    status: Mutex<Vec<u8>>,
}

impl Tap {
    /// Learns who asks for the stream at `address`, and starts its recording.
    /// There is no tap where nothing is audited or recorded.
    pub async fn open(
        Services { access, audit, .. }: &Services,
        caller: &Caller,
        route: &Route,
        spdy: bool,
    ) -> Result<Option<Self>, Failure> {
        if !route.streams || !(audit.is_on() || audit.recordings.is_on()) {
            return Ok(None);
        }
        let asked = Asked::read(&route.cluster, &route.upstream);
        let (action, target, tty) = (asked.action, &asked.target, asked.tty);
        let command = Some(&asked.command).filter(|_| action == "exec");
        let protocol = if spdy { "spdy" } else { "channel" };
        let details = json!({"command": command, "tty": tty, "protocol": protocol});
        let grant = access.grant(caller, &route.cluster).await;
        let grant = grant
            .inspect_err(|failure| audit.note(action, caller, target, failure, details.clone()))?;
        (audit.admit(&grant))
            .inspect_err(|it| audit.note(action, &grant, target, it, json!({})))?;
        let activity = if !spdy {
            let command = command
                .map(|words| Vec::from_iter(words.iter().map(|it| shell_quote(it))).join(" "));
            let scene = Scene {
                command,
                tty,
                ..Scene::default()
            };
            audit
                .begin_recorded(action, &grant, target, details, scene)
                .await?
        } else if let Some(unrecorded) = audit.recordings.refusal_of_spdy() {
            // kubectl falls back on SPDY after any refusal, and shows only the last one.
            let subresource = command.map_or(Subresource::Attach, |_| Subresource::Exec);
            let refusal = Permission::new(subresource, target)
                .attempt(grant.api())
                .await
                .err();
            let denial = refusal.filter(|it| it.cluster_status() == Some(403));
            return audit
                .begin(action, &grant, target, details)
                .ending(Err(denial.unwrap_or(unrecorded)));
        } else {
            audit.begin(action, &grant, target, details)
        };
        Ok(Some(Self {
            asked,
            activity,
            status: Mutex::default(),
        }))
    }

    /// The address to send upstream.
    pub fn path(&self) -> &str {
        &self.asked.path
    }

    /// Gives back `tap` with a stream that has `opened`, or ends it with the refusal.
    pub async fn after<T>(
        tap: Option<Self>,
        opened: Result<T, Failure>,
    ) -> Result<(T, Option<Self>), Failure> {
        match (opened, tap) {
            (Err(failure), Some(tap)) => {
                tap.activity.finish(&failure, false).await;
                Err(failure)
            }
            (opened, tap) => {
                tap.iter().for_each(|tap| tap.activity.admit());
                Ok((opened?, tap))
            }
        }
    }

    /// Watches the output. A terminal's user is told that they are recorded:
    /// if `eager` at once, and else just before the first output.
    pub fn watch(&self, eager: bool) -> Watch<'_> {
        let recorder = self.activity.recorder();
        Watch {
            tap: self,
            is_output: true,
            eager,
            greeting: recorder.and_then(|it| self.say(it.notice()?)),
            warns: recorder.is_some_and(|it| self.asked.tty && !it.is_required()),
        }
    }

    /// `words` as a line of a terminal. Without one, the output is a program's to read.
    fn say(&self, words: &str) -> Option<Message> {
        let line = || Message::binary(format!("\x01Porthole: {words}\r\n"));
        self.asked.tty.then(line)
    }

    /// Waits until a recording that is required has failed, and gives the
    /// status that tells the caller.
    pub async fn must_stop(tap: Option<&Self>) -> (Failure, Message) {
        let failure = match tap {
            Some(tap) => tap.activity.must_stop().await,
            None => std::future::pending().await,
        };
        let message = format!("Porthole ended this session: {}", failure.message());
        let status =
            json!({"status": "Failure", "reason": "ServiceUnavailable", "message": message});
        (failure, Message::binary(format!("\x03{status}")))
    }

    /// The stream is over: with the status that the cluster gave, or else as `otherwise`
    /// says. `v5` is whether the cluster spoke that, which reports a dead node as success.
    pub async fn end(self, otherwise: Outcome, v5: bool) {
        let status = channel::Outcome::parse(&lock(&self.status));
        let started = !matches!(status, Some(channel::Outcome::Failed(_)));
        let outcome = match status {
            // An attach ends in success whatever the process's exit code.
            Some(channel::Outcome::Exited(0)) if v5 || self.asked.action == "attach" => {
                Outcome::Unknown
            }
            Some(channel::Outcome::Exited(code)) => Outcome::Exited(code),
            Some(channel::Outcome::Failed(message)) => Outcome::Failed(Failure::Stream { message }),
            None => otherwise,
        };
        self.activity.finish(outcome, started).await;
    }
}

/// One direction of a tapped stream.
pub struct Watch<'a> {
    /// The stream.
    pub tap: &'a Tap,
    is_output: bool,
    eager: bool,
    /// What the user has yet to be told.
    greeting: Option<Message>,
    /// Whether they have yet to be told of a failure.
    warns: bool,
}

impl<'a> Watch<'a> {
    /// Watches the input.
    pub fn input(tap: &'a Tap) -> Self {
        Self {
            tap,
            is_output: false,
            eager: false,
            greeting: None,
            warns: false,
        }
    }

    /// Waits until there is something to tell the user.
    pub async fn notice(watch: &mut Option<Self>) -> Message {
        if let Some(watch) = watch.as_mut().filter(|watch| watch.eager) {
            if let Some(greeting) = watch.greeting.take() {
                return greeting;
            }
            if let Some(recorder) = watch.tap.activity.recorder().filter(|_| watch.warns) {
                let words = format!(
                    "{}. This session goes on unrecorded.",
                    recorder.failure().await.message()
                );
                watch.warns = false;
                if let Some(warning) = watch.tap.say(&words) {
                    return warning;
                }
            }
        }
        std::future::pending().await
    }

    /// Takes note of `message` once the recording has room for it, and gives
    /// what must go before it.
    pub async fn see(&mut self, message: &Message) -> Option<Message> {
        let bytes: &[u8] = match message {
            Message::Binary(bytes) => bytes,
            // The API server takes text for the same.
            Message::Text(text) => text.as_bytes(),
            _ => return None,
        };
        let recorder = self.tap.activity.recorder();
        // Nothing passes between the failure and `Tap::must_stop`.
        if recorder.is_some_and(Recorder::forbids_more) {
            return std::future::pending().await;
        }
        if !self.is_output {
            recorder?.sent(bytes).await;
            return None;
        }
        match Incoming::parse(bytes) {
            Incoming::Stdout(bytes) => recorder?.stdout(bytes).await,
            Incoming::Stderr(bytes) => recorder?.stderr(bytes).await,
            Incoming::Status(part) => {
                let mut status = lock(&self.tap.status);
                let room = MAX_BODY - status.len();
                status.extend(part.iter().take(room));
                return None;
            }
            Incoming::Nothing => return None,
        }
        self.eager = true;
        self.greeting.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cluster_is_asked_for_just_what_is_logged() {
        let pod = "/api/v1/namespaces/n/pods/p";
        let query = "command=a+b&command=c;d&%63ommand=%zz%FF&container=x&container=y&tty=FALSE";
        let asked = Asked::read("c", &format!("{pod}/exec?{query}"));
        assert_eq!(asked.command, ["a b", "c;d", "%zz\u{fffd}"]);
        assert_eq!((asked.target.pod_path().as_str(), asked.tty), (pod, false));
        assert_eq!(asked.target.container.as_deref(), Some("x"));
        // Go drops a pair with a semicolon or a bad escape.
        let plain =
            "command=a%20b&command=c%3Bd&command=%25zz%FF&container=x&container=y&tty=FALSE";
        assert_eq!(asked.path, format!("{pod}/exec?{plain}"));
        let attach = Asked::read("c", &format!("{pod}/attach?tty"));
        assert_eq!((attach.action, attach.tty), ("attach", true));
    }
}
