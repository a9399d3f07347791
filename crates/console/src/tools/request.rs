//! HTTP requests and their replies, as values.

use porthole_diagnosis::access::{Review, Rules};
use porthole_protocol::failure::Failure;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Its body may hold a secret, so only tests can print it.
#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(test, derive(Debug))]
pub struct Request {
    /// On the API server or, with no first slash, on the gateway.
    pub path: String,
    pub accept: &'static str,
    /// The JSON to post. Without it, the request is a GET.
    pub body: Option<String>,
    /// Whether it is a DELETE instead.
    pub deletes: bool,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self {
            path,
            accept: "application/json, */*",
            body: None,
            deletes: false,
        }
    }

    pub fn post(path: &str, body: String) -> Self {
        Self {
            path: path.into(),
            accept: "application/json",
            body: Some(body),
            deletes: false,
        }
    }

    /// A call of one of the gateway's own routes.
    pub fn call(route: &str, body: &impl Serialize) -> Self {
        let body = serde_json::to_string(body).unwrap_or_default();
        Self::post(route.trim_start_matches('/'), body)
    }

    /// Asks whether the user may do this. An empty `name` means all.
    pub fn review(verb: &str, resource: &str, namespace: &str, name: &str) -> Self {
        Self::post(Review::PATH, Review::body(verb, resource, namespace, name))
    }

    /// Asks what the user may do in `namespace`.
    pub fn rules(namespace: &str) -> Self {
        Self::post(Rules::PATH, Rules::body(namespace))
    }
}

pub struct Reply {
    /// The body of a success. A stream's is empty, since it came in pieces.
    pub body: Result<String, Failure>,
    pub took_ms: u32,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(self) -> Result<T, Failure> {
        parse(&self.body?)
    }

    /// The body as `reader` understands it.
    pub fn read<T>(self, reader: fn(&str) -> Option<T>) -> Result<T, Failure> {
        let body = self.body?;
        reader(&body).ok_or_else(|| unreadable(&body))
    }

    /// For a [`Request::review`]: whether the cluster said no. One that did
    /// not answer has refused nothing.
    pub fn denies(self) -> bool {
        self.read(Review::parse).is_ok_and(|review| !review.allowed)
    }
}

/// The JSON of a successful reply.
pub fn parse<T: DeserializeOwned>(body: &str) -> Result<T, Failure> {
    serde_json::from_str(body).map_err(|_| unreadable(body))
}

/// Such a reply is usually the login page of a proxy.
fn unreadable(body: &str) -> Failure {
    Failure::from_reply(200, None, body)
}
