//! Handing a stream to the browser's own downloader, by a single-use ticket.
//!
//! The reply is chunked and has no `Content-Length`: Chromium calls a download
//! complete that falls short of its length, but not one that lacks its last chunk.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use bytes::{Bytes, BytesMut};
use futures_util::stream;
use http::{StatusCode, Version, header};
use porthole_access::connections::Connection;
use porthole_basics::ids::{Digest, digest};
use porthole_protocol::operation::{DOWNLOADS, Event, Stop};
use porthole_protocol::target::encode;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::{Events, Job, problem};
use crate::edge::refusal::Refused;
use porthole_basics::lock;

const TICKET_LIFE: Duration = Duration::from_secs(30);
const REPORT_EVERY: Duration = Duration::from_millis(200);
/// How many pieces may wait for the browser.
const QUEUE: usize = 4;
/// A fast download goes in pieces of this size, which cost both ends less.
const PIECE: usize = 256 * 1024;

/// The downloads that no browser has yet come for.
#[derive(Default)]
pub struct Tickets(Mutex<HashMap<String, Waiting>>);

struct Waiting {
    /// The digest of the token that it counts against.
    token: Digest,
    name: String,
    /// The pieces. Only `None` is a good end.
    body: mpsc::Receiver<Option<Bytes>>,
    claimed: oneshot::Sender<Version>,
}

/// Withdraws a ticket when dropped.
struct Issued<'a>(&'a Tickets, String);

impl Drop for Issued<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}

/// A download that the browser is taking. Unless finished, it is aborted.
pub struct Download {
    body: mpsc::Sender<Option<Bytes>>,
    events: Events,
    size: Option<u64>,
    reported: Instant,
    gathered: BytesMut,
    /// How many bytes have been written.
    pub sent: u64,
}

impl Download {
    /// Gives the page a ticket for a file called `name`, and waits for its use.
    pub async fn offer(job: &Job, name: String, size: Option<u64>) -> Result<Self, Stop> {
        let ((sender, body), (claimed, claim)) = (mpsc::channel(QUEUE), oneshot::channel());
        let ticket = Issued(&job.tickets, job.services.access.ids.mint());
        let waiting = Waiting {
            token: digest(job.grant.token().reveal()),
            name,
            body,
            claimed,
        };
        lock(&ticket.0.0).insert(ticket.1.clone(), waiting);
        let address = format!("{}{}", &DOWNLOADS[1..], ticket.1);
        job.events.send(Event::Ticket(address)).await;
        match timeout(TICKET_LIFE, claim).await {
            Ok(Ok(Version::HTTP_10)) => Err(problem(
                "A proxy asked for the download in HTTP/1.0, where a broken one looks complete. \
                 For nginx, set proxy_http_version 1.1.",
            )),
            Ok(Ok(_)) => Ok(Self {
                body: sender,
                events: job.events.clone(),
                size,
                reported: Instant::now(),
                gathered: BytesMut::new(),
                sent: 0,
            }),
            _ => Err(problem(
                "The browser did not start the download. Allow this site to download files.",
            )),
        }
    }

    /// Sends `bytes`, at the browser's pace.
    pub async fn write(&mut self, bytes: Bytes) -> Result<(), Stop> {
        self.sent += bytes.len() as u64;
        if self.gathered.is_empty() {
            self.gathered.reserve(PIECE + bytes.len());
        }
        self.gathered.extend_from_slice(&bytes);
        let is_due = self.reported.elapsed() >= REPORT_EVERY;
        if is_due || self.gathered.len() >= PIECE || self.sent <= PIECE as u64 {
            self.flush().await?;
        }
        if is_due {
            self.reported = Instant::now();
            let progress = Event::Progress(self.sent, self.size);
            self.events.offer(progress).await;
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Stop> {
        let piece = self.gathered.split().freeze();
        self.body.send(Some(piece)).await.map_err(abandoned)
    }

    /// Tells the browser that the file is whole.
    pub async fn finish(mut self) -> Result<(), Stop> {
        if !self.gathered.is_empty() {
            self.flush().await?;
        }
        let (whole, taken) = (self.body.send(None).await, self.body.closed());
        whole.map_err(abandoned)?;
        taken.await;
        let progress = Event::Progress(self.sent, Some(self.sent));
        self.events.send(progress).await;
        Ok(())
    }
}

fn abandoned<E>(_: E) -> Stop {
    problem("The browser stopped the download.")
}

/// Answers a ticket's address, once.
pub async fn redeem(
    State(tickets): State<Arc<Tickets>>,
    Extension(connection): Extension<Arc<Connection>>,
    Path(ticket): Path<String>,
    version: Version,
) -> Response {
    let Some(waiting) = lock(&tickets.0).remove(&ticket) else {
        return (
            StatusCode::GONE,
            "This download was used, or has expired.\n",
        )
            .into_response();
    };
    if let Err(failure) = connection.admit(waiting.token) {
        return Refused(failure).into_response();
    }
    waiting.claimed.send(version).ok();
    if version == Version::HTTP_10 {
        return StatusCode::HTTP_VERSION_NOT_SUPPORTED.into_response();
    }
    let pieces = stream::unfold(waiting.body, async |mut body| match body.recv().await {
        Some(piece) => Some((Ok(piece?), body)),
        None => Some((Err(io::Error::other("the download failed")), body)),
    });
    let disposition = format!("attachment; filename*=UTF-8''{}", encode(&waiting.name));
    let headers = [
        (header::CONTENT_TYPE.as_str(), "application/octet-stream"),
        (header::CONTENT_DISPOSITION.as_str(), &disposition),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(pieces)).into_response()
}
