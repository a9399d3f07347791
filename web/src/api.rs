//! HTTP requests to a cluster, as the user.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gloo_net::http::{Method, RequestBuilder, Response};
use gloo_timers::callback::Timeout;
use porthole_console::tools::{Request, parse};
use porthole_protocol::api::{
    AUTHORIZATION_HEADER, HANDLES_PATH, Handle, MAX_HEADER_TOKEN, Trade, reason,
};
use porthole_protocol::failure::{Failure, Refusal, SOURCE_HEADER};
use porthole_protocol::target::encode;
use porthole_protocol::token::BearerToken;
use wasm_bindgen::UnwrapThrowExt;
use web_sys::{AbortController, AbortSignal, RequestCredentials, RequestMode, RequestRedirect};

use crate::host::Host;
use crate::socket;

/// Longer than the gateway waits, so that its account of a delay comes first.
const REPLY_WAIT_MS: u32 = 70_000;

/// Ends a request when it is dropped. One that nobody waits for would else keep
/// one of the browser's six connections for as long as a cluster hangs.
pub struct Stop {
    control: AbortController,
    _deadline: Option<Timeout>,
}

impl Stop {
    pub fn on_drop() -> Self {
        Self {
            control: AbortController::new().unwrap_throw(),
            _deadline: None,
        }
    }

    /// One that also ends it after this long.
    pub fn after(milliseconds: u32) -> Self {
        let control = AbortController::new().unwrap_throw();
        let late = control.clone();
        let give_up = move || late.abort_with_reason(&js_sys::Error::new("no answer in time"));
        Self {
            control,
            _deadline: Some(Timeout::new(milliseconds, give_up)),
        }
    }

    pub fn signal(&self) -> AbortSignal {
        self.control.signal()
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        self.control.abort();
    }
}

/// One token, and the one place that it may be sent.
#[derive(Clone)]
pub struct Api {
    pub host: Rc<Host>,
    pub cluster: String,
    /// In direct mode, the API server's address.
    pub server: Option<String>,
    pub token: BearerToken,
    header: Rc<Cell<&'static str>>,
    /// What the token was last traded for, if it is a long one.
    handle: Rc<RefCell<Option<BearerToken>>>,
}

impl Api {
    pub fn new(
        host: Rc<Host>,
        cluster: String,
        server: Option<String>,
        token: BearerToken,
    ) -> Self {
        // A proxy may strip `Authorization`, judge it, or put another's token in it.
        let header = if server.is_some() {
            "authorization"
        } else {
            AUTHORIZATION_HEADER
        };
        Self {
            host,
            cluster,
            server,
            token,
            header: Rc::new(Cell::new(header)),
            handle: Rc::default(),
        }
    }

    /// Whether there is no gateway, so that only sockets can be used.
    pub fn is_direct(&self) -> bool {
        self.server.is_some()
    }

    /// The address of one of the API server's paths.
    pub fn url(&self, path: &str) -> String {
        match &self.server {
            Some(server) => format!("{server}{path}"),
            // A path with no first slash is one of the gateway's own.
            None if !path.starts_with('/') => self.host.url(path),
            None => self
                .host
                .url(&format!("clusters/{}{path}", encode(&self.cluster))),
        }
    }

    /// Why the user goes into this cluster's pods, if they have said.
    pub fn reason(&self) -> Option<String> {
        self.host
            .state()
            .last_reason_of(&self.cluster)
            .map(Into::into)
    }

    /// The JSON that posting `body` gives.
    pub async fn post(&self, path: &str, body: &str) -> Result<String, Failure> {
        self.request(&Request::post(path, body.into())).await
    }

    /// The body of a successful reply.
    pub async fn request(&self, request: &Request) -> Result<String, Failure> {
        let stop = Stop::after(REPLY_WAIT_MS);
        self.read(self.send(request, &stop.signal()).await?).await
    }

    /// The body of a successful reply as it comes, until `stop`.
    pub async fn stream(
        &self,
        request: &Request,
        stop: &AbortSignal,
    ) -> Result<web_sys::ReadableStream, Failure> {
        let reply = self.send(request, stop).await?;
        let source = reply.headers().get(SOURCE_HEADER);
        let body = reply.body().filter(|_| reply.ok() && source.is_some());
        match body {
            Some(body) => Ok(body),
            None => Err(Failure::from_reply(
                reply.status(),
                None,
                &self.read(reply).await?,
            )),
        }
    }

    /// What to put in a header: the token or, if that is too long for proxies,
    /// a handle that the gateway has just vouched for.
    pub async fn fresh_credential(&self) -> Result<BearerToken, Failure> {
        if self.is_direct() || self.token.reveal().len() <= MAX_HEADER_TOKEN {
            return Ok(self.token.clone());
        }
        let trade = Trade {
            cluster: self.cluster.clone(),
            token: self.token.reveal().into(),
        };
        let trade = Request::call(HANDLES_PATH, &trade);
        let stop = Stop::after(REPLY_WAIT_MS);
        let request = RequestBuilder::new(&self.url(&trade.path));
        let reply = fetch(request, trade.body.as_deref(), &stop.signal()).await?;
        let reply = self.read(reply).await?;
        let handle = BearerToken::new(&parse::<Handle>(&reply)?.handle)
            .map_err(|_| Failure::from_reply(200, None, &reply))?;
        self.handle.replace(Some(handle.clone()));
        Ok(handle)
    }

    /// Sends a request, and again if the gateway did not get its token.
    async fn send(&self, request: &Request, stop: &AbortSignal) -> Result<Response, Failure> {
        let mut retries = 0..2;
        loop {
            let known = self.handle.borrow().clone();
            let credential = match known {
                Some(handle) => handle,
                None => self.fresh_credential().await?,
            };
            let mut head = RequestBuilder::new(&self.url(&request.path))
                .header(
                    self.header.get(),
                    &format!("Bearer {}", credential.reveal()),
                )
                .header("accept", request.accept);
            if request.deletes {
                head = head.method(Method::DELETE);
            }
            // Only a call of one of the gateway's own routes can start something.
            if request.body.is_some()
                && !request.path.starts_with('/')
                && let Some(reason) = self.reason()
            {
                head = head.header(reason::HEADER, &encode(&reason));
            }
            let reply = fetch(head, request.body.as_deref(), stop).await?;
            let source = reply.headers().get(SOURCE_HEADER);
            let refusal = retries.next().and(source).filter(|_| reply.status() == 401);
            if refusal == Some(Refusal::NoToken.code()) {
                // A proxy passes only the headers that it knows.
                self.header.set("authorization");
            } else if refusal == Some(Refusal::UnknownHandle.code()) {
                self.handle.take();
            } else {
                return Ok(reply);
            }
        }
    }

    async fn read(&self, reply: Response) -> Result<String, Failure> {
        let source = reply.headers().get(SOURCE_HEADER);
        let text = reply.text().await.map_err(network)?;
        if reply.ok() && (source.is_some() || text.starts_with('{')) {
            return Ok(text);
        }
        let handle = self.handle.borrow();
        let secrets = handle.iter().chain([&self.token]);
        let text = secrets.fold(text, |text, secret| secret.redact(&text));
        Err(Failure::from_reply(
            reply.status(),
            source.as_deref(),
            &text,
        ))
    }

    /// In direct mode, a request with no token. An API server asks for an
    /// optional client certificate, and Chromium cancels a WebSocket that is
    /// asked unless an ordinary request has already settled the answer.
    pub async fn settle_certificate(&self) {
        let request = RequestBuilder::new(&self.url("/version"))
            .mode(RequestMode::NoCors)
            .credentials(RequestCredentials::Include)
            .abort_signal(Some(&AbortSignal::timeout_with_u32(15_000)));
        request.send().await.ok();
    }
}

impl socket::Credentials for Api {
    fn for_socket(&self) -> socket::Pending {
        let api = self.clone();
        Box::pin(async move { api.fresh_credential().await })
    }
}

/// Sends a request that holds a secret: a POST if it has a `body`, else a GET.
async fn fetch(
    request: RequestBuilder,
    body: Option<&str>,
    stop: &AbortSignal,
) -> Result<Response, Failure> {
    // Following a redirect could take the token somewhere else.
    let request = request
        .redirect(RequestRedirect::Manual)
        .abort_signal(Some(stop));
    let request = match body {
        Some(body) => request
            .method(Method::POST)
            .header("content-type", "application/json")
            .body(body),
        None => request.build(),
    };
    let reply = request.map_err(network)?.send().await.map_err(network)?;
    if reply.status() == 0 {
        return Err(Failure::Proxy {
            status: 302,
            body: "a redirect, which the page does not follow with a token".into(),
        });
    }
    Ok(reply)
}

fn network(error: gloo_net::Error) -> Failure {
    Failure::Network {
        message: error.to_string(),
    }
}
