//! Auditing and recording an exec, attach or port-forward that the gateway only relays.

use std::future::{pending, ready};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, header};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use porthole_access::{Caller, Grant};
use porthole_audit::recording::Recorder;
use porthole_audit::{Activity, Outcome, Scene};
use porthole_cluster::{Permission, Subresource, Transport};
use porthole_protocol::api::Feature;
use porthole_protocol::api::sessions::{Kind, State};
use porthole_protocol::channel::{self, Incoming};
use porthole_protocol::failure::{Failure, MAX_BODY, Refusal};
use porthole_protocol::paste::shell_quote;
use porthole_protocol::target::Target;
use serde_json::json;
use tokio::sync::SetOnce;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::route::Route;
use super::traffic::{Framing, Toward, Traffic};
use crate::edge::socket::close_frame;
use crate::register::{BUSY_FOR, Entry, Open, Registered};
use crate::services::Services;
use porthole_basics::lock;

/// The header in which kubectl names its subcommand.
const KUBECTL_COMMAND: &str = "kubectl-command";
const PORT_FORWARD: &str = "port-forward";

/// What a stream's address asks for.
#[derive(Debug, PartialEq)]
struct Asked {
    action: &'static str,
    target: Target,
    command: Vec<String>,
    tty: bool,
    stdin: bool,
    /// Only the channel protocol names them here.
    ports: Vec<u16>,
    /// The address, spelled so that no server can read it otherwise than here.
    path: String,
}

impl Asked {
    /// Reads `/api/v1/namespaces/N/pods/P/(exec|attach|portforward)?QUERY`. A command may be any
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
            action: match &*part(7) {
                "attach" => "attach",
                "portforward" => PORT_FORWARD,
                _ => "exec",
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
            ports: (values("ports"))
                .flat_map(|list| Vec::from_iter(list.split(',').flat_map(str::parse::<u16>)))
                .collect(),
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
        Some(b"kubectl port-forward") => (PORT_FORWARD, json!({})),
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

/// The refusal of a reason, with the way in which a Kubernetes client gives one.
fn with_advice(refusal: Failure) -> Failure {
    let advice = "add /reason/TEXT to the server's address, or send the header X-Porthole-Reason";
    Failure::gateway(
        Refusal::ReasonRequired,
        format!("{}; {advice}", refusal.message()),
    )
}

/// A relayed stream, with its lines in the audit log and its recording.
pub struct Tap {
    services: Arc<Services>,
    grant: Grant,
    asked: Asked,
    activity: Activity,
    status: Mutex<Vec<u8>>,
    id: String,
    live: Arc<Live>,
    listed: Option<Registered>,
}

/// The part of a tap that the register of what is open reaches.
struct Live {
    kind: Kind,
    recording: Option<String>,
    traffic: Mutex<Traffic>,
    /// Why it may not go on.
    stop: SetOnce<Failure>,
}

impl Open for Live {
    fn recording(&self) -> Option<&str> {
        self.recording.as_deref()
    }

    fn state(&self) -> BoxFuture<'_, State> {
        let traffic = lock(&self.traffic);
        let is_used = traffic.last.is_some_and(|at| at.elapsed() < BUSY_FOR);
        Box::pin(ready(State {
            // A silent process may be hard at work.
            busy: (is_used || self.kind == Kind::PortForward).then_some(is_used),
            ports: traffic.ports.clone(),
            ..State::default()
        }))
    }

    fn end(&self, why: Failure) -> BoxFuture<'_, Option<String>> {
        self.stop.set(why).ok();
        let why = "its client started it, so the gateway cannot find its process to hang it up";
        Box::pin(ready((self.kind == Kind::Exec).then(|| why.into())))
    }
}

impl Tap {
    /// Learns who asks for the stream of `route`, and starts its recording.
    pub async fn open(
        services: &Arc<Services>,
        caller: &Caller,
        route: &Route,
        framing: Framing,
    ) -> Result<Self, Failure> {
        let Services { access, audit, .. } = &**services;
        let (asked, forwards) = (
            Asked::read(&route.cluster, &route.upstream),
            route.forwards(),
        );
        let (action, target, tty) = (asked.action, &asked.target, asked.tty);
        let command = Some(&asked.command).filter(|_| action == "exec");
        let details = json!({"command": command, "tty": (!forwards).then_some(tty), "protocol": framing.name()});
        let grant = access.grant(caller, &route.cluster).await;
        let grant = grant
            .inspect_err(|failure| audit.note(action, caller, target, failure, details.clone()))?;
        let refused =
            |failure: &Failure| audit.note(action, &grant, target, failure, details.clone());
        audit.admit(&grant).inspect_err(refused)?;
        let grant = grant.for_reason(route.reason.as_deref());
        let grant = grant.inspect_err(refused).map_err(with_advice)?;
        let (id, mut traffic) = (access.ids.mint(), Traffic::new(framing, forwards));
        let mut details = details.clone();
        details["session"] = id.as_str().into();
        let activity = if forwards {
            (access.clusters.allow(&route.cluster, Feature::PortForward)).inspect_err(refused)?;
            if framing == Framing::Channel {
                traffic.connect(asked.ports.clone()).inspect_err(refused)?;
            }
            details["ports"] = json!(Some(&traffic.ports).filter(|it| !it.is_empty()));
            audit.begin(action, &grant, target, details)
        } else if framing == Framing::Channel {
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
        let kind = match action {
            "exec" => Kind::Exec,
            "attach" => Kind::Attach,
            _ => Kind::PortForward,
        };
        let recording = activity.recording().map(Into::into);
        Ok(Self {
            services: services.clone(),
            grant,
            asked,
            activity,
            status: Mutex::default(),
            id,
            live: Arc::new(Live {
                kind,
                recording,
                traffic: Mutex::new(traffic),
                stop: SetOnce::new(),
            }),
            listed: None,
        })
    }

    /// The address to send upstream.
    pub fn path(&self) -> &str {
        &self.asked.path
    }

    /// Whether it is a port-forward.
    pub fn forwards(&self) -> bool {
        self.live.kind == Kind::PortForward
    }

    /// Gives itself back with a stream that has `opened`, or ends with the refusal.
    pub async fn after<T>(mut self, opened: Result<T, Failure>) -> Result<(T, Self), Failure> {
        match opened {
            Ok(opened) => {
                self.activity.admit();
                let (live, target) = (self.live.clone(), &self.asked.target);
                let entry = Entry::new(&self.id, live.kind, &self.grant, target, live);
                self.listed = Some(self.services.register.add(entry));
                Ok((opened, self))
            }
            Err(failure) => {
                self.activity.finish(&failure, false).await;
                Err(failure)
            }
        }
    }

    /// Counts bytes that are about to pass. If they may not, this never returns, and
    /// [`Tap::must_stop`] does. A port gets its line before anything reaches it.
    pub async fn count(&self, toward: Toward, bytes: &[u8]) {
        let (audit, counted) = (
            &self.services.audit,
            lock(&self.live.traffic).count(toward, bytes),
        );
        let log = |port| {
            audit.admit(&self.grant)?;
            let (target, details) = (&self.asked.target, json!({"port": port}));
            audit.note(
                "forward-port",
                &self.grant,
                target,
                Outcome::Succeeded,
                details,
            );
            Ok(())
        };
        if let Err(failure) = counted.and_then(|ports| ports.into_iter().try_for_each(log)) {
            self.live.stop.set(failure).ok();
            pending().await
        }
    }

    /// Watches the output. A terminal's user is told that they are recorded:
    /// if `eager` at once, and else just before the first output.
    pub fn watch(&self, eager: bool) -> Watch<'_> {
        let recorder = self.activity.recorder();
        Watch {
            tap: self,
            toward: Toward::Caller,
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

    /// Waits until it may not go on, as when a recording that is required has failed.
    pub async fn must_stop(&self) -> Failure {
        tokio::select! {
            failure = self.activity.must_stop() => failure,
            failure = self.live.stop.wait() => failure.clone(),
        }
    }

    /// The messages that tell the caller of a WebSocket that it ends with `failure`.
    pub fn last_words(&self, failure: &Failure) -> Vec<Message> {
        let message = format!("Porthole ended this session: {}", failure.message());
        if self.forwards() {
            return vec![close_frame(CloseCode::Policy, &message)];
        }
        let status =
            json!({"status": "Failure", "reason": "ServiceUnavailable", "message": message});
        let status = Message::binary(format!("\x03{status}"));
        vec![status, close_frame(CloseCode::Normal, "")]
    }

    /// The stream is over: with the status that the cluster gave, or else as `otherwise`
    /// says. `v5` is whether the cluster spoke that, which reports a dead node as success.
    pub async fn end(mut self, otherwise: Outcome, v5: bool) {
        if self.forwards() {
            let traffic = lock(&self.live.traffic);
            self.activity.set("ports", traffic.ports.clone());
            self.activity.set("connections", traffic.connections);
            self.activity
                .set("bytesToPod", traffic.bytes[Toward::Pod as usize]);
            self.activity
                .set("bytesFromPod", traffic.bytes[Toward::Caller as usize]);
        }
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
    toward: Toward,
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
            toward: Toward::Pod,
            eager: false,
            greeting: None,
            warns: false,
        }
    }

    /// Waits until there is something to tell the user.
    pub async fn notice(&mut self) -> Message {
        if self.eager {
            if let Some(greeting) = self.greeting.take() {
                return greeting;
            }
            if let Some(recorder) = self.tap.activity.recorder().filter(|_| self.warns) {
                let words = format!(
                    "{}. This session goes on unrecorded.",
                    recorder.failure().await.message()
                );
                self.warns = false;
                if let Some(warning) = self.tap.say(&words) {
                    return warning;
                }
            }
        }
        pending().await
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
        self.tap.count(self.toward, bytes).await;
        if self.tap.forwards() {
            return None;
        }
        let recorder = self.tap.activity.recorder();
        // Nothing passes between the failure and `Tap::must_stop`.
        if recorder.is_some_and(Recorder::forbids_more) {
            return pending().await;
        }
        if self.toward == Toward::Pod {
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
        let forward = Asked::read("c", &format!("{pod}/portforward?ports=80,443&%70orts=22"));
        assert_eq!(
            (forward.action, forward.ports),
            (PORT_FORWARD, vec![80, 443, 22])
        );
    }
}
