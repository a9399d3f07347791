//! Following one direction of a SPDY/3.1 connection that passes unchanged.
//!
//! A port-forward names its ports only in the headers of its streams, and all
//! the header blocks of a direction are one zlib stream.

use flate2::{Decompress, FlushDecompress};

/// What the SPDY/3 specification primes that zlib stream with.
const DICTIONARY: &[u8] = include_bytes!("spdy.dictionary");
const HEAD: usize = 8;
const CONTROL: u8 = 0x80;
const SYN_STREAM: u8 = 1;
const SYN_REPLY: u8 = 2;
const HEADERS: u8 = 8;
/// The most bytes of a header block, compressed or not. kubectl's have under a hundred.
const MAX_BLOCK: usize = 4096;

/// What some bytes held.
#[derive(Debug, Default, PartialEq)]
pub struct Seen {
    /// How many were the payload of a stream.
    pub data: u64,
    /// The port of each connection that they opened.
    pub ports: Vec<u16>,
}

/// It takes bytes however they are cut, and holds no payload.
#[derive(Default)]
pub struct Follower {
    /// Only one that reads headers has it.
    inflater: Option<Decompress>,
    /// The head of the present frame, and its body if that has headers.
    frame: Vec<u8>,
    /// How much of that body is still to come.
    left: usize,
}

impl Follower {
    /// One that also finds the ports, and so can fail.
    pub fn of_ports() -> Self {
        Self {
            inflater: Some(Decompress::new(true)),
            ..Self::default()
        }
    }

    /// Takes the next bytes. After `None`, the ports can no longer be known.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Option<Seen> {
        let mut seen = Seen::default();
        while !bytes.is_empty() {
            if self.frame.len() < HEAD {
                let count = bytes.len().min(HEAD - self.frame.len());
                self.frame.extend(bytes.split_off(..count)?);
                let [.., high, middle, low] = *match self.frame.first_chunk::<HEAD>() {
                    Some(head) => head,
                    None => break,
                };
                self.left = u32::from_be_bytes([0, high, middle, low]) as usize;
            }
            let block = self.block_start();
            if block.is_some() && self.left > MAX_BLOCK {
                return None;
            }
            let body = bytes.split_off(..bytes.len().min(self.left))?;
            self.left -= body.len();
            if block.is_some() {
                self.frame.extend(body);
            } else if self.frame[0] & CONTROL == 0 {
                seen.data += body.len() as u64;
            }
            if self.left == 0 {
                if let Some(start) = block {
                    let headers = inflate(self.inflater.as_mut()?, self.frame.get(start..)?)?;
                    seen.ports.extend(ports_in(&headers)?);
                }
                self.frame.clear();
            }
        }
        Some(seen)
    }

    /// Where the header block of the present frame starts, if it has one that is wanted.
    fn block_start(&self) -> Option<usize> {
        self.inflater.as_ref()?;
        match self.frame[..4] {
            [CONTROL..=u8::MAX, _, 0, SYN_STREAM] => Some(HEAD + 10),
            [CONTROL..=u8::MAX, _, 0, SYN_REPLY | HEADERS] => Some(HEAD + 4),
            _ => None,
        }
    }
}

fn inflate(inflater: &mut Decompress, compressed: &[u8]) -> Option<Vec<u8>> {
    let (mut block, before) = (Vec::with_capacity(MAX_BLOCK), inflater.total_in());
    let mut go_on = |inflater: &mut Decompress| {
        let rest = &compressed[(inflater.total_in() - before) as usize..];
        inflater.decompress_vec(rest, &mut block, FlushDecompress::Sync)
    };
    if let Err(error) = go_on(inflater) {
        error.needs_dictionary()?;
        inflater.set_dictionary(DICTIONARY).ok()?;
        go_on(inflater).ok()?;
    }
    (block.len() < MAX_BLOCK).then_some(block)
}

/// The port that a block names, unless it opens the stream of a connection's errors.
/// Bytes past its last header could be the node's next block, so there must be none.
fn ports_in(mut block: &[u8]) -> Option<Vec<u16>> {
    fn number(bytes: &mut &[u8]) -> Option<usize> {
        Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
    }
    fn text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
        let length = number(bytes)?;
        let text = str::from_utf8(bytes.split_off(..length)?).ok()?;
        // Of several values, the node takes the first.
        text.split('\0').next()
    }
    let (mut ports, mut kinds) = (Vec::new(), Vec::new());
    for _ in 0..number(&mut block)? {
        let (name, value) = (text(&mut block)?, text(&mut block)?);
        match &*name.to_ascii_lowercase() {
            "port" => ports.extend(value.parse::<u16>()),
            "streamtype" => kinds.push(value),
            _ => {}
        }
    }
    ports.retain(|_| kinds != ["error"]);
    block.is_empty().then_some(ports)
}

#[cfg(test)]
mod tests {
    use flate2::{Compress, Compression, FlushCompress};

    use super::*;

    fn frame(kind: [u8; 4], body: &[u8]) -> Vec<u8> {
        [&kind, &(body.len() as u32).to_be_bytes(), body].concat()
    }

    /// What kubectl sends for a connection to each of `ports`, with five bytes on each.
    fn connections(ports: &[&str]) -> Vec<u8> {
        let mut deflater = Compress::new(Compression::best(), true);
        deflater.set_dictionary(DICTIONARY).unwrap();
        let mut bytes = Vec::new();
        for port in ports {
            for kind in ["error", "data"] {
                let mut block = 2_u32.to_be_bytes().to_vec();
                for text in ["streamtype", kind, "port", port] {
                    block.extend((text.len() as u32).to_be_bytes());
                    block.extend(text.as_bytes());
                }
                let mut body = Vec::with_capacity(1024);
                body.extend([0; 10]);
                (deflater.compress_vec(&block, &mut body, FlushCompress::Sync)).unwrap();
                bytes.extend(frame([CONTROL, 3, 0, SYN_STREAM], &body));
            }
            bytes.extend(frame([CONTROL, 3, 0, 6], b"ping"));
            bytes.extend(frame([0, 0, 0, 1], b"hello"));
            bytes.extend(frame([0, 0, 0, 1], b""));
        }
        bytes
    }

    #[test]
    fn each_connection_is_seen_once_however_the_bytes_are_cut() {
        let bytes = connections(&["5432", "6379", "5432"]);
        for size in 1..=bytes.len() {
            let (mut follower, mut all) = (Follower::of_ports(), Seen::default());
            for piece in bytes.chunks(size) {
                let seen = follower.feed(piece).unwrap();
                all.data += seen.data;
                all.ports.extend(seen.ports);
            }
            assert_eq!((all.data, all.ports), (15, vec![5432, 6379, 5432]));
        }
    }

    #[test]
    fn headers_that_cannot_be_read_stop_only_one_that_needs_them() {
        let long = connections(&[&"1".repeat(MAX_BLOCK)]);
        let damaged = frame([CONTROL, 3, 0, SYN_STREAM], &[7; 40]);
        for bytes in [long, damaged] {
            assert_eq!(Follower::of_ports().feed(&bytes), None);
            assert!(Follower::default().feed(&bytes).is_some());
        }
    }

    #[test]
    fn fuzz_any_bytes_are_followed_in_little_memory() {
        let sample = connections(&["80", "443"]);
        porthole_fuzz::run(2000, |fuzzer| {
            let (mut follower, bytes) = (Follower::of_ports(), fuzzer.bytes(&[&sample], &[]));
            let seen = follower.feed(&bytes).unwrap_or_default();
            assert!(seen.data as usize <= bytes.len());
            assert!(follower.frame.len() <= HEAD + MAX_BLOCK);
        });
    }
}
