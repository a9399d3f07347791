//! One request for a container's log, and its reply as timed lines.

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use k8s_openapi::jiff::Timestamp;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::LogOptions;
use porthole_protocol::target::{Target, encode};

use crate::operations::Job;
use crate::upstream::refusal;

/// How much of one line is kept. Runtimes store longer ones in pieces.
const MAX_LINE: usize = 16 * 1024;

/// A line as the node sent it.
#[derive(Default)]
pub struct RawLine {
    /// In nanoseconds since the Unix epoch. The node's own errors have none.
    pub time: Option<u64>,
    /// Its start.
    pub bytes: Vec<u8>,
    /// How many more bytes it has.
    pub left_out: usize,
}

/// A log that is being read.
pub struct Reader {
    body: Incoming,
    partial: RawLine,
}

/// The query for the part of a log that `options` ask for.
pub fn selection(options: &LogOptions) -> String {
    let since = options.since.map(|it| format!("&sinceSeconds={it}"));
    let tail = options.tail.map(|it| format!("&tailLines={it}"));
    since.into_iter().chain(tail).collect()
}

impl Reader {
    /// Opens the log of `target`, with `query` added. A pod that has no node
    /// yet fails with the status 204.
    pub async fn open(
        job: &Job,
        target: &Target,
        previous: bool,
        query: &str,
    ) -> Result<Self, Failure> {
        let container = encode(target.container.as_deref().unwrap_or_default());
        let path = format!(
            "{}/log?timestamps=true&container={container}&previous={previous}{query}",
            target.pod_path()
        );
        let request = Request::get(path).body(Bytes::new());
        let request =
            request.map_err(|why| Failure::gateway(Refusal::BadRequest, why.to_string()))?;
        let reply = job.upstream.request(&job.caller, request).await?;
        if reply.status() != StatusCode::OK {
            return Err(refusal(&job.caller, reply).await);
        }
        Ok(Self {
            body: reply.into_body(),
            partial: RawLine::default(),
        })
    }

    /// The time of the log's last line, if it has one.
    pub async fn last_time(
        job: &Job,
        target: &Target,
        previous: bool,
    ) -> Result<Option<u64>, Failure> {
        let mut reader = Self::open(job, target, previous, "&tailLines=1&limitBytes=64").await?;
        while let Some((_, lines)) = reader.next().await {
            if let Some(line) = lines.first() {
                return Ok(line.time);
            }
        }
        Ok(reader.unfinished().and_then(|line| line.time))
    }

    /// The next bytes, and the lines that they complete. The API server ends a
    /// reply in the same way whether or not the node did. It is safe to cancel.
    pub async fn next(&mut self) -> Option<(Bytes, Vec<RawLine>)> {
        let frame = self.body.frame().await?.ok()?;
        let bytes = frame.into_data().unwrap_or_default();
        let (mut lines, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', &bytes) {
            self.partial.add(&bytes[start..end]);
            lines.push(std::mem::take(&mut self.partial).timed());
            start = end + 1;
        }
        self.partial.add(&bytes[start..]);
        Some((bytes, lines))
    }

    /// What came after the last newline.
    pub fn unfinished(self) -> Option<RawLine> {
        Some(self.partial.timed()).filter(|line| line.time.is_some())
    }
}

impl RawLine {
    fn add(&mut self, bytes: &[u8]) {
        let kept = bytes.len().min(MAX_LINE - self.bytes.len());
        self.bytes.extend_from_slice(&bytes[..kept]);
        self.left_out += bytes.len() - kept;
    }

    fn timed(mut self) -> Self {
        let end = memchr::memchr(b' ', &self.bytes).unwrap_or_default();
        let stamp = str::from_utf8(&self.bytes[..end]).ok();
        let stamp = stamp.and_then(|stamp| stamp.parse::<Timestamp>().ok());
        self.time = stamp.and_then(|stamp| stamp.as_nanosecond().try_into().ok());
        if self.time.is_some() {
            self.bytes.drain(..=end);
        }
        self
    }

    /// Whether the line that was the log's last at `time` is this or an earlier
    /// one. Of a long line, `time` is that of its last piece.
    pub fn reaches(&self, time: u64) -> bool {
        self.time >= Some(time) || self.left_out > 0
    }
}
