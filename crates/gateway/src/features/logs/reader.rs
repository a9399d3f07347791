//! One request for a container's log, and its reply as timed lines.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use jiff::Timestamp;
use porthole_cluster::Transport;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{LogOptions, Stop};
use porthole_protocol::target::{Target, encode};

use crate::operations::{Job, lost, problem};

/// How much of one line is kept. Runtimes store longer ones in pieces.
const MAX_LINE: usize = 16 * 1024;
const CUT: &str = "the log ended before its last line";

/// A line as the node sent it.
#[derive(Default)]
pub struct RawLine {
    /// In nanoseconds since the Unix epoch. The node's own errors have none.
    pub time: Option<u64>,
    /// Its start, less the earlier states of a long progress line.
    pub bytes: Vec<u8>,
    /// How many more bytes it has.
    pub left_out: usize,
    /// How many bytes it had in all.
    length: usize,
    /// Where the text after the last inner carriage return starts in `bytes`.
    state: usize,
    /// Whether its last byte was a carriage return.
    returned: bool,
}

/// A log that is being read.
pub struct Reader {
    body: Incoming,
    /// Whether it is the log from before the last restart.
    previous: bool,
    partial: RawLine,
    /// The time and length of the last line that was completed.
    completed: Option<(u64, usize)>,
    /// Whether the reply broke off.
    broken: bool,
}

/// The query for the part of a log that `options` ask for.
pub fn selection(options: &LogOptions) -> String {
    let from = (options.from).map(|it| {
        i64::try_from(it)
            .ok()
            .and_then(|it| Timestamp::from_second(it).ok())
    });
    let since = (from.map(|it| format!("&sinceTime={:.0}", it.unwrap_or(Timestamp::MAX))))
        .or(options.since.map(|it| format!("&sinceSeconds={it}")));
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
        let reply = job.grant.api().stream(&path).await?;
        Ok(Self {
            body: reply.into_body(),
            previous,
            partial: RawLine::default(),
            completed: None,
            broken: false,
        })
    }

    /// The time of the log's last line, if it has one.
    pub async fn last_time(
        job: &Job,
        target: &Target,
        previous: bool,
    ) -> Result<Option<u64>, Stop> {
        let mut reader = Self::open(job, target, previous, "&tailLines=1&limitBytes=64").await?;
        while let Some((_, lines)) = reader.next().await {
            if let Some(line) = lines.first() {
                return line
                    .complaint()
                    .map_or(Ok(line.time), |it| Err(problem(it)));
            }
        }
        Ok(reader.finish()?.and_then(|line| line.time))
    }

    /// The next bytes, and the lines that they complete. The API server may end
    /// a reply in the same way whether or not the node did. It is safe to cancel.
    pub async fn next(&mut self) -> Option<(Bytes, Vec<RawLine>)> {
        let frame = self.body.frame().await?;
        self.broken |= frame.is_err();
        let bytes = frame.ok()?.into_data().unwrap_or_default();
        let (mut lines, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', &bytes) {
            self.partial.add(&bytes[start..end]);
            let line = std::mem::take(&mut self.partial).timed();
            self.completed = line.mark().or(self.completed);
            lines.push(line);
            start = end + 1;
        }
        self.partial.add(&bytes[start..]);
        Some((bytes, lines))
    }

    /// What came after the last newline. It fails if the reply broke off, or
    /// ended in the node's error.
    pub fn finish(self) -> Result<Option<RawLine>, Stop> {
        let rest = self.partial.timed();
        if let Some(words) = rest.complaint() {
            return Err(problem(words));
        }
        if self.broken || (rest.time.is_none() && rest.length > 0) {
            return Err(lost(CUT));
        }
        Ok(Some(rest).filter(|line| line.length > 0))
    }

    /// As [`Reader::finish`], but it also fails unless the line came whole that
    /// was the log's last at the time `last`.
    pub async fn finish_whole(
        self,
        job: &Job,
        target: &Target,
        options: &LogOptions,
        last: Option<u64>,
    ) -> Result<Option<RawLine>, Stop> {
        let (completed, previous) = (self.completed, self.previous);
        let rest = self.finish()?;
        let Some(last) = last else { return Ok(rest) };
        let ours = rest.as_ref().and_then(RawLine::mark).or(completed);
        // A line that is stored in pieces has the time of its first, and `last`
        // is that of its last. So in doubt the end of the log is read again.
        let query = match ours {
            Some((time, _)) if time > last || (time == last && rest.is_none()) => return Ok(rest),
            Some((time, _)) => {
                let second = Timestamp::from_second((time / 1_000_000_000) as i64);
                format!("&sinceTime={}", second.unwrap_or_default())
            }
            None if options.since.is_some()
                || options.from.is_some()
                || options.tail == Some(0) =>
            {
                selection(options)
            }
            None => return Err(lost(CUT)),
        };
        let again = Self::open(job, target, previous, &query).await?;
        if again.last_up_to(last).await? != ours {
            return Err(lost(CUT));
        }
        Ok(rest)
    }

    /// The time and length of the last line that starts no later than `last`.
    async fn last_up_to(mut self, last: u64) -> Result<Option<(u64, usize)>, Stop> {
        let mark = |line: &RawLine| line.mark().filter(|(time, _)| *time <= last);
        let mut found = None;
        while let Some((_, lines)) = self.next().await {
            found = lines.iter().rev().find_map(mark).or(found);
        }
        Ok(self.finish()?.as_ref().and_then(mark).or(found))
    }
}

/// The time at the start of a line, in nanoseconds, and how many bytes it takes with its space.
pub fn stamp(line: &[u8]) -> Option<(u64, usize)> {
    let end = memchr::memchr(b' ', line)?;
    let time: Timestamp = str::from_utf8(&line[..end]).ok()?.parse().ok()?;
    Some((time.as_nanosecond().try_into().ok()?, end + 1))
}

impl RawLine {
    fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len();
        for part in bytes.split_inclusive(|byte| *byte == b'\r') {
            if self.returned && part != b"\r" {
                self.state = self.bytes.len();
            }
            self.returned = part.ends_with(b"\r");
            if self.bytes.len() + part.len() > MAX_LINE {
                let stamp = memchr::memchr(b' ', &self.bytes[..self.state]);
                let start = stamp.map_or(0, |end| end + 1);
                self.bytes.drain(start..self.state);
                self.state = start;
            }
            let kept = part.len().min(MAX_LINE - self.bytes.len());
            self.bytes.extend_from_slice(&part[..kept]);
        }
    }

    fn timed(mut self) -> Self {
        self.left_out = self.length - self.bytes.len();
        if let Some((time, length)) = stamp(&self.bytes) {
            self.time = Some(time);
            self.bytes.drain(..length);
        }
        self
    }

    fn mark(&self) -> Option<(u64, usize)> {
        Some((self.time?, self.length))
    }

    /// The node's error, if this is one: it has no time, nor the start of one.
    fn complaint(&self) -> Option<String> {
        let of_a_time = |byte: &u8| b"0123456789-+:.TZ".contains(byte);
        (self.time.is_none() && !self.bytes.iter().all(of_a_time)).then(|| {
            let words = String::from_utf8_lossy(&self.bytes);
            format!("The node could not read the log: {}", words.trim())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str, piece: usize) -> RawLine {
        let mut line = RawLine::default();
        text.as_bytes().chunks(piece).for_each(|it| line.add(it));
        line.timed()
    }

    #[test]
    fn a_long_progress_line_keeps_its_last_state_and_counts_the_rest() {
        let steps: String = (0..=9000).map(|step| format!("step {step}\r")).collect();
        for (before, piece) in [(0, 1), (0, 7), (0, usize::MAX), (2 * MAX_LINE, 1000)] {
            let text = format!("2026-01-01T00:00:00Z {}\r{steps}", "x".repeat(before));
            let line = line(&text, piece);
            assert!(line.bytes.ends_with(b"\rstep 9000\r"));
            assert_eq!(21 + line.bytes.len() + line.left_out, text.len());
            assert_eq!(line.mark(), Some((1_767_225_600_000_000_000, text.len())));
        }
    }

    #[test]
    fn a_long_line_that_ends_in_crlf_keeps_its_start() {
        let text = format!("2026-01-01T00:00:00Z {}\r", "x".repeat(MAX_LINE));
        let line = line(&text, 1000);
        assert_eq!((line.bytes.len(), line.left_out), (MAX_LINE - 21, 22));
    }

    #[test]
    fn only_untimed_words_are_the_nodes_error() {
        let error = "unable to retrieve container logs for containerd://1f";
        assert!(line(error, 9).complaint().unwrap().ends_with(error));
        for text in ["", "2026-01-01T00:0", "2026-01-01T00:00:00Z unable"] {
            assert_eq!(line(text, 9).complaint(), None, "{text}");
        }
    }

    #[test]
    fn fuzz_a_line_is_bounded_and_the_same_however_it_is_cut() {
        let (stamp, long) = ("2026-01-01T00:00:00.5Z", "x".repeat(MAX_LINE - 30));
        let samples = [
            format!("{stamp} 10%\r20%\r\r"),
            format!("{stamp} {long}\rsome more\rand the last"),
            format!("{stamp} first\r{long} and more than fits\r"),
        ];
        porthole_fuzz::run(300, |fuzzer| {
            let bytes = fuzzer.bytes(&samples, &["\r", "\r\r", " ", "+23:59", &long]);
            let read = |pieces: Vec<&[u8]>| {
                let mut line = RawLine::default();
                pieces.into_iter().for_each(|piece| line.add(piece));
                let line = line.timed();
                assert!(line.bytes.len() <= MAX_LINE && line.length == bytes.len());
                (line.time, line.left_out, line.bytes)
            };
            let (cut, whole) = (read(fuzzer.pieces(&bytes)), read(vec![&bytes]));
            assert_eq!((cut.0, cut.1), (whole.0, whole.1));
            assert!(cut.2 == whole.2);
        });
    }
}
