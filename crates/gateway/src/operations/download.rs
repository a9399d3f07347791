//! Handing a stream to the browser's own downloader.
//!
//! A browser that resumes a download has less than it was sent. So the stream is
//! written again from its start, and what the browser has is only compared.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use crc32fast::Hasher;
use http::Version;
use porthole_protocol::operation::{Event, RESUME_SECONDS, Stop};
use tokio::time::{Instant, timeout};

use super::tickets::{Claim, Ticket};
use super::{Events, Job, problem};

const TICKET_LIFE: Duration = Duration::from_secs(30);
const REPORT_EVERY: Duration = Duration::from_millis(200);
/// A fast download goes in pieces of this size, which cost both ends less.
const PIECE: usize = 256 * 1024;
/// How often one may be resumed. Each time, its start is read again.
const MAX_RESUMES: usize = 100;

/// A download that the browser is taking. Unless finished, it is aborted.
pub struct Download {
    ticket: Ticket,
    claim: Claim,
    events: Events,
    /// The size of one that can be resumed.
    pub size: Option<u64>,
    reported: Instant,
    gathered: BytesMut,
    /// How many bytes have been written since the stream's start, and their checksum.
    pub sent: u64,
    sum: Hasher,
    /// The same where each earlier try ended.
    earlier: Vec<(u64, u32)>,
}

/// What the writer of a download must do next.
#[derive(PartialEq, Eq)]
pub enum Then {
    GoOn,
    /// Only one with a size is asked to.
    StartAgain,
}

impl Download {
    /// Gives the page a ticket for a file called `name`, and waits for its use.
    pub async fn offer(job: &Job, name: String, size: Option<u64>) -> Result<Self, Stop> {
        let mut ticket = Ticket::new(job, name, size);
        job.events.send(Event::Ticket(ticket.address())).await;
        match timeout(TICKET_LIFE, ticket.claims.recv()).await {
            Ok(Some(claim)) if claim.version == Version::HTTP_10 => Err(problem(
                "A proxy asked for the download in HTTP/1.0, where a broken one looks complete. \
                 For nginx, set proxy_http_version 1.1.",
            )),
            Ok(Some(claim)) => Ok(Self {
                ticket,
                claim,
                events: job.events.clone(),
                size,
                reported: Instant::now(),
                gathered: BytesMut::new(),
                sent: 0,
                sum: Hasher::new(),
                earlier: Vec::new(),
            }),
            _ => Err(problem(
                "The browser did not start the download. Allow this site to download files.",
            )),
        }
    }

    /// Sends `bytes`, at the browser's pace.
    pub async fn write(&mut self, bytes: Bytes) -> Result<Then, Stop> {
        let had = self
            .claim
            .from
            .saturating_sub(self.sent)
            .min(bytes.len() as u64);
        self.compare(&bytes)?;
        if self.gathered.is_empty() {
            self.gathered.reserve(PIECE + bytes.len());
        }
        self.gathered.extend_from_slice(&bytes[had as usize..]);
        let is_due = self.reported.elapsed() >= REPORT_EVERY;
        if is_due {
            self.reported = Instant::now();
            let progress = Event::Progress(self.sent.max(self.claim.from), self.size);
            self.events.offer(progress).await;
        }
        // Until the file is checked, a browser must not have all of it.
        let is_ready = is_due || self.gathered.len() >= PIECE || self.sent <= PIECE as u64;
        match is_ready && Some(self.sent) != self.size {
            true => self.flush().await,
            false => Ok(Then::GoOn),
        }
    }

    /// Counts `bytes`, and fails unless the stream so far is what the earlier tries sent.
    fn compare(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        for (end, earlier) in &self.earlier {
            if let Some(start) = end
                .checked_sub(self.sent)
                .and_then(|it| bytes.get(..it.try_into().ok()?))
            {
                let mut sum = self.sum.clone();
                sum.update(start);
                if sum.finalize() != *earlier {
                    return Err(changed());
                }
            }
        }
        self.sum.update(bytes);
        self.sent += bytes.len() as u64;
        Ok(())
    }

    async fn flush(&mut self) -> Result<Then, Stop> {
        match self.gathered.split().freeze() {
            piece if piece.is_empty() => Ok(Then::GoOn),
            piece => self.send(Some(piece)).await,
        }
    }

    /// Sends a piece, or the end, and waits until the browser has taken that. A dead
    /// connection can look alive for minutes, so a new claim takes its place at once.
    async fn send(&mut self, piece: Option<Bytes>) -> Result<Then, Stop> {
        let (body, is_end) = (&self.claim.body, piece.is_none());
        let sending = async {
            body.send(piece).await.ok()?;
            if is_end {
                body.closed().await;
            }
            Some(())
        };
        let mut claim = tokio::select! {
            biased;
            claim = self.ticket.claims.recv() => claim,
            sent = sending => match sent {
                Some(()) => return Ok(Then::GoOn),
                None => None,
            },
        };
        if claim.is_none() && self.size.is_some() {
            self.events.send(Event::Interrupted).await;
            claim = self.next_claim().await;
        }
        self.start_again(claim).await
    }

    async fn next_claim(&mut self) -> Option<Claim> {
        let patience = Duration::from_secs(RESUME_SECONDS.into());
        timeout(patience, self.ticket.claims.recv()).await.ok()?
    }

    async fn start_again(&mut self, claim: Option<Claim>) -> Result<Then, Stop> {
        let is_good =
            |it: &Claim| it.version != Version::HTTP_10 && self.earlier.len() < MAX_RESUMES;
        self.claim = claim
            .filter(is_good)
            .ok_or_else(|| problem("The browser stopped the download."))?;
        let sum = std::mem::take(&mut self.sum).finalize();
        self.earlier.push((std::mem::take(&mut self.sent), sum));
        self.gathered.clear();
        self.events
            .offer(Event::Progress(self.claim.from, self.size))
            .await;
        Ok(Then::StartAgain)
    }

    /// After it is finished, megabytes can still be on their way, and be cut. This waits
    /// for a while, and says whether the browser has come back, so that it must start again.
    pub async fn is_resumed_late(&mut self) -> bool {
        (self.events, self.gathered) = (Events::nowhere(), BytesMut::new());
        let claim = self.next_claim().await;
        self.start_again(claim).await.is_ok()
    }

    /// Tells the browser that the file is whole.
    pub async fn finish(&mut self) -> Result<Then, Stop> {
        if self.flush().await? == Then::StartAgain || self.send(None).await? == Then::StartAgain {
            return Ok(Then::StartAgain);
        }
        let progress = Event::Progress(self.sent, Some(self.sent));
        self.events.send(progress).await;
        Ok(Then::GoOn)
    }
}

/// The stop of a download whose parts would be of different files.
pub fn changed() -> Stop {
    problem("The file changed while its download was interrupted.")
}
