//! The kubelet's routes and its refusals, in its words.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderMap, HeaderValue, UPGRADE};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

use super::connections::Connection;
use super::{Node, command, forward, logs, spdy, streams, websocket};
use crate::fault::Fault;
use crate::install::Version;
use crate::pki::KUBELET_CLIENT;
use crate::pods::State;
use crate::runtime::container::Container;
use crate::runtime::stdio::WantedStreams;

/// From this release the kubelet tries several subresources, and lists them when it refuses.
const SUBRESOURCE_LIST_SINCE: Version = Version(1, 32, 0);

/// The name of the WebSocket transport in `Upgrade`.
pub const WEBSOCKET: &str = "websocket";

/// The body of any answer.
pub type Body = UnsyncBoxBody<Bytes, Infallible>;

/// A status and a plain-text reason.
pub struct Refusal(pub StatusCode, pub String);

/// A request's query string.
pub struct Query(Vec<(String, String)>);

impl Query {
    /// Every value of `name`, in order.
    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |pair| pair.0 == name)
            .map(|pair| pair.1.as_str())
    }

    /// The first value of `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// Whether `name` is switched on.
    pub fn flag(&self, name: &str) -> bool {
        matches!(self.get(name), Some("1" | "true"))
    }
}

/// Every entry of a header that holds a list.
pub fn header_list<'a>(
    headers: &'a HeaderMap,
    name: &str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let lines = headers
        .get_all(name)
        .into_iter()
        .filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

/// The transport that a request asks for, [`WEBSOCKET`] or else SPDY, and the
/// start of the reply that agrees to it.
pub fn switch(request: &HeaderMap) -> Result<(&'static str, Response<Body>), Refusal> {
    let is_asked = |transport: &&str| {
        header_list(request, "upgrade").any(|offer| offer.eq_ignore_ascii_case(transport))
    };
    let Some(transport) = [WEBSOCKET, "SPDY/3.1"].into_iter().find(is_asked) else {
        let reason = "unable to upgrade: missing upgrade headers in request";
        return Err(Refusal(StatusCode::BAD_REQUEST, reason.into()));
    };
    let mut response = Response::new(Body::default());
    *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    let reply = response.headers_mut();
    reply.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    reply.insert(UPGRADE, HeaderValue::from_static(transport));
    Ok((transport, response))
}

/// Answers one request.
pub fn answer(
    node: &Node,
    connection: &Arc<Connection>,
    authenticated: bool,
    request: Request<Incoming>,
) -> Response<Body> {
    let routed = admit(node, authenticated, request.method())
        .and_then(|()| route(node, connection, request));
    routed.unwrap_or_else(|Refusal(status, reason)| {
        let mut response = Response::new(Full::from(reason).boxed_unsync());
        *response.status_mut() = status;
        response.headers_mut().insert(
            CONTENT_TYPE,
            HeaderValue::from_static("text/plain; charset=utf-8"),
        );
        response
    })
}

fn admit(node: &Node, authenticated: bool, method: &Method) -> Result<(), Refusal> {
    if !authenticated || node.fault() == Fault::Unauthorized {
        return Err(Refusal(StatusCode::UNAUTHORIZED, "Unauthorized".into()));
    }
    if node.fault() == Fault::Forbidden {
        let verb = if method == Method::POST {
            "create"
        } else {
            "get"
        };
        let reason = if node.version >= SUBRESOURCE_LIST_SINCE {
            format!(
                "Forbidden (user={KUBELET_CLIENT}, verb={verb}, resource=nodes, subresource(s)=[proxy])\n"
            )
        } else {
            format!(
                "Forbidden (user={KUBELET_CLIENT}, verb={verb}, resource=nodes, subresource=proxy)"
            )
        };
        return Err(Refusal(StatusCode::FORBIDDEN, reason));
    }
    Ok(())
}

fn route(
    node: &Node,
    connection: &Arc<Connection>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let uri = request.uri().clone();
    let query = Query(
        form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
    );
    let not_found = |reason: String| Refusal(StatusCode::NOT_FOUND, reason);
    let informed = node.fault() != Fault::UnknownPod;
    let known = |namespace, pod| node.pods.get(namespace, pod).filter(|_| informed);
    match uri.path().split('/').collect::<Vec<_>>()[..] {
        ["", "containerLogs", namespace, pod, container] => {
            let states = known(namespace, pod)
                .ok_or_else(|| not_found(format!("pod {pod:?} does not exist\n")))?;
            let mut query = query;
            if node.fault() == Fault::ShortLogs {
                query.0.push(("limitBytes".into(), "1000".into()));
            }
            logs::answer(pod, container, &states, &query, node.rotated.subscribe())
        }
        ["", verb @ ("exec" | "attach"), namespace, pod, name] => {
            let tty = query.flag("tty");
            let wanted = WantedStreams {
                stdin: query.flag("input"),
                stdout: query.flag("output"),
                stderr: query.flag("error") && !tty,
                tty,
            };
            if !(wanted.stdin || wanted.stdout || wanted.stderr) {
                let reason = "you must specify at least 1 of stdin, stdout, stderr";
                return Err(Refusal(StatusCode::BAD_REQUEST, reason.into()));
            }
            let states =
                known(namespace, pod).ok_or_else(|| not_found("pod does not exist".into()))?;
            let Some(State::Running(container)) = states.get(name).map(|known| &known.state) else {
                return Err(Refusal(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    format!("container not found ({name:?})"),
                ));
            };
            let command =
                (verb == "exec").then(|| query.all("command").map(String::from).collect());
            upgrade(
                node,
                connection.clone(),
                request,
                container.clone(),
                command,
                wanted,
            )
        }
        ["", "healthz"] => Ok(Response::new(Full::from("ok").boxed_unsync())),
        ["", "portForward", namespace, name] => {
            let pod = forward::Pod {
                pods: node.pods.clone(),
                namespace: namespace.into(),
                name: name.into(),
            };
            forward::answer(pod, connection.clone(), &query, request)
        }
        _ => Err(not_found("404 page not found\n".into())),
    }
}

/// Switches protocols, and then runs `command`, or attaches if there is none.
fn upgrade(
    node: &Node,
    connection: Arc<Connection>,
    request: Request<Incoming>,
    container: Arc<Container>,
    command: Option<Vec<String>>,
    wanted: WantedStreams,
) -> Result<Response<Body>, Refusal> {
    let (transport, mut response) = switch(request.headers())?;
    let (headers, reply) = (request.headers(), response.headers_mut());
    let websocket = if transport == WEBSOCKET {
        Some(websocket::negotiate(headers, reply, node.speaks_v5())?)
    } else {
        spdy::negotiate(headers, reply)?;
        None
    };
    connection.mark_upgraded();
    tokio::spawn(async move {
        let Ok(socket) = hyper::upgrade::on(request).await else {
            return;
        };
        let (command_streams, client) = streams::pair();
        tokio::spawn(async move {
            match command {
                Some(command) => command::exec(&container, &command, wanted, client).await,
                None => command::attach(&container, wanted, client).await,
            }
        });
        // However the connection ends, the command is left to run.
        let _ = match websocket {
            Some(protocol) => {
                websocket::serve(TokioIo::new(socket), protocol, wanted, command_streams).await
            }
            None => spdy::serve(TokioIo::new(socket), wanted, command_streams).await,
        };
        drop(connection);
    });
    Ok(response)
}
