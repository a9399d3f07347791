//! The addresses at which browsers fetch downloads.
//!
//! A reply is chunked and has no `Content-Length`: Chromium calls a download
//! complete that falls short of its length, but not one that lacks its last chunk.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{AppendHeaders, IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, StatusCode, Version, header};
use porthole_access::connections::Connection;
use porthole_basics::ids::{Digest, digest, random_hex};
use porthole_basics::lock;
use porthole_basics::memory::Share;
use porthole_protocol::operation::DOWNLOADS;
use porthole_protocol::target::encode;
use tokio::sync::mpsc;

use super::Job;
use crate::edge::refusal::Refused;

/// How many pieces may wait for the browser.
const QUEUE: usize = 4;

/// The downloads that a browser may come for.
#[derive(Default)]
pub struct Tickets(Mutex<HashMap<String, Offer>>);

#[derive(Clone)]
struct Offer {
    /// The digest of the token that it counts against, and its user's memory.
    payer: (Digest, Share),
    name: String,
    /// The size of one that can be resumed.
    size: Option<u64>,
    /// The first reply's `ETag`. Only its holder may come again.
    tag: Option<String>,
    claims: mpsc::Sender<Claim>,
}

/// A browser's request for a download.
pub struct Claim {
    pub version: Version,
    /// How many bytes it has already.
    pub from: u64,
    /// Its reply's pieces. Only `None` is a good end.
    pub body: mpsc::Sender<Option<Bytes>>,
}

/// One download's address, until it is dropped.
pub struct Ticket {
    tickets: Arc<Tickets>,
    id: String,
    pub claims: mpsc::Receiver<Claim>,
}

impl Ticket {
    /// A new one for a file called `name`. With a `size`, its download can be resumed.
    pub fn new(job: &Job, name: String, size: Option<u64>) -> Self {
        let (id, (sender, claims)) = (job.services.access.ids.mint(), mpsc::channel(1));
        let offer = Offer {
            payer: (
                digest(job.grant.token().reveal()),
                job.grant.memory().clone(),
            ),
            name,
            size,
            tag: None,
            claims: sender,
        };
        lock(&job.tickets.0).insert(id.clone(), offer);
        let tickets = job.tickets.clone();
        Self {
            tickets,
            id,
            claims,
        }
    }

    /// Its address, under the base path.
    pub fn address(&self) -> String {
        format!("{}{}", &DOWNLOADS[1..], self.id)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        lock(&self.tickets.0).remove(&self.id);
    }
}

impl Tickets {
    /// The offer of `id`, and the offset that a request with `headers` may have it from.
    fn claim(&self, id: &str, headers: &HeaderMap) -> Option<(Offer, u64)> {
        let mut all = lock(&self.0);
        let offer = all.get_mut(id)?;
        let Some(tag) = &offer.tag else {
            offer.tag = Some(format!("\"{}\"", random_hex()));
            return Some((offer.clone(), 0));
        };
        // Chromium sends the first, and Firefox the second.
        let given = headers
            .get(header::IF_RANGE)
            .or(headers.get(header::IF_MATCH))?;
        let range = headers.get(header::RANGE)?.to_str().ok()?;
        let from = range
            .strip_prefix("bytes=")?
            .strip_suffix('-')?
            .parse()
            .ok()?;
        (digest(given) == digest(tag) && from < offer.size?).then(|| (offer.clone(), from))
    }
}

/// Answers a ticket's address once, and again only to resume that download.
pub async fn redeem(
    State(tickets): State<Arc<Tickets>>,
    Extension(connection): Extension<Arc<Connection>>,
    Path(ticket): Path<String>,
    version: Version,
    headers: HeaderMap,
) -> Response {
    let gone = (
        StatusCode::GONE,
        "This download was used, or has expired.\n",
    );
    let Some((offer, from)) = tickets.claim(&ticket, &headers) else {
        return gone.into_response();
    };
    if let Err(failure) = connection.admit(offer.payer.0, &offer.payer.1) {
        return Refused(failure).into_response();
    }
    let (body, pieces) = mpsc::channel(QUEUE);
    if offer
        .claims
        .send(Claim {
            version,
            from,
            body,
        })
        .await
        .is_err()
    {
        return gone.into_response();
    }
    if version == Version::HTTP_10 {
        return StatusCode::HTTP_VERSION_NOT_SUPPORTED.into_response();
    }
    let pieces = stream::unfold(pieces, async |mut pieces| match pieces.recv().await {
        Some(piece) => Some((Ok(piece?), pieces)),
        None => Some((Err(io::Error::other("the download failed")), pieces)),
    });
    let disposition = format!("attachment; filename*=UTF-8''{}", encode(&offer.name));
    let mut headers = vec![
        ("content-type", "application/octet-stream".into()),
        ("content-disposition", disposition),
        ("x-accel-buffering", "no".into()),
    ];
    let mut status = StatusCode::OK;
    if let Some((size, tag)) = offer.size.zip(offer.tag) {
        headers.extend([("accept-ranges", "bytes".into()), ("etag", tag)]);
        if from > 0 {
            headers.push(("content-range", format!("bytes {from}-{}/{size}", size - 1)));
            status = StatusCode::PARTIAL_CONTENT;
        }
    }
    (status, AppendHeaders(headers), Body::from_stream(pieces)).into_response()
}
