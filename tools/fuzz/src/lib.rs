//! The mutator behind the fuzz tests. It damages good samples, by their bytes,
//! their format's words or their JSON tree, and a test checks what must still hold.
//!
//! The tests of public parsers are in this crate; the others are beside their code.
#![warn(missing_docs)]

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

/// A number of seconds to search with fresh seeds, or `seed:N` to repeat one case.
const VARIABLE: &str = "PORTHOLE_FUZZ";

/// What troubles any parser.
const AWKWARD: [&str; 24] = [
    "\0",
    "\n",
    "\r",
    "\r\n",
    "\t",
    " ",
    "\"",
    "'",
    "\\",
    "%",
    "/",
    "..",
    "é",
    "漢",
    "😀",
    "İ",
    "\u{a0}",
    "\u{85}",
    "\u{202e}",
    "\x1b[",
    "-1",
    "65536",
    "4294967295",
    "18446744073709551616",
];

/// Runs `check` on as many fixed seeds as `cases`, or as `PORTHOLE_FUZZ` says.
pub fn run(cases: u64, mut check: impl FnMut(&mut Fuzzer)) {
    let mut case = |seed| {
        check(&mut Fuzzer {
            rng: Rng::with_seed(seed),
            seed,
            made: Vec::new(),
        });
    };
    let Ok(setting) = std::env::var(VARIABLE) else {
        return (0..cases).for_each(case);
    };
    let number = setting.trim_start_matches("seed:").parse();
    let number = number.unwrap_or_else(|_| panic!("{VARIABLE} is seconds, or seed:NUMBER"));
    if setting.starts_with("seed:") {
        return case(number);
    }
    let (start, mut seeds) = (
        Instant::now(),
        Rng::with_seed(RandomState::new().hash_one(0)),
    );
    while start.elapsed() < Duration::from_secs(number) {
        case(seeds.u64(..));
    }
}

/// The inputs of one case. If the case fails, it prints them and its seed.
pub struct Fuzzer {
    /// For the test's own choices.
    pub rng: Rng,
    seed: u64,
    made: Vec<Vec<u8>>,
}

impl Drop for Fuzzer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for input in &self.made {
                eprintln!("input: {}", input[..input.len().min(2000)].escape_ascii());
            }
            eprintln!("repeat it with {VARIABLE}=seed:{}", self.seed);
        }
    }
}

impl Fuzzer {
    /// One of `choices`.
    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.rng.usize(..choices.len())]
    }

    /// Up to `most` of `words` and of awkward characters, in a row.
    pub fn string(&mut self, words: &[&str], most: usize) -> String {
        let count = self.rng.usize(..=most);
        (0..count).map(|_| self.word(words)).collect()
    }

    /// One of `samples` after up to four changes, some of which put in `words`.
    pub fn bytes(&mut self, samples: &[impl AsRef<[u8]>], words: &[&str]) -> Vec<u8> {
        let mut bytes = self.pick(samples).as_ref().to_vec();
        for _ in 0..self.rng.u8(..=4) {
            let at = self.range(&bytes);
            let (replaced, with) = match self.rng.u8(..12) {
                0 => (at, Vec::new()),
                1 => (at.start..bytes.len(), Vec::new()),
                2 => (at, vec![self.rng.u8(..)]),
                3 => (at.clone(), bytes[at].repeat(self.rng.usize(2..100))),
                4 | 5 => {
                    let other = self.pick(samples).as_ref();
                    (at, other[self.range(other)].to_vec())
                }
                6 | 7 => (at, self.word(words).into()),
                _ => (at.start..at.start, self.word(words).into()),
            };
            bytes.splice(replaced, with);
        }
        self.made.push(bytes.clone());
        bytes
    }

    /// As [`Fuzzer::bytes`], for a parser of text.
    pub fn text(&mut self, samples: &[impl AsRef<[u8]>], words: &[&str]) -> String {
        String::from_utf8_lossy(&self.bytes(samples, words)).into_owned()
    }

    /// One of `samples`, with up to three values changed, moved or taken out.
    pub fn json(&mut self, samples: &[Value], words: &[&str]) -> Value {
        let mut value = self.pick(samples).clone();
        for _ in 0..self.rng.u8(..=3) {
            self.change(&mut value, words);
        }
        self.made.push(value.to_string().into());
        value
    }

    /// `bytes` cut at random, as a network would.
    pub fn pieces<'a>(&mut self, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
        let longest = *self.pick(&[1, 8, 100, 10_000]) + bytes.len() / 500;
        let mut pieces = Vec::new();
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(self.rng.usize(1..=longest.min(bytes.len())));
            pieces.push(piece);
            bytes = rest;
        }
        pieces
    }

    fn word<'a>(&mut self, words: &[&'a str]) -> &'a str {
        if words.is_empty() || self.rng.u8(..3) == 0 {
            self.pick::<&str>(&AWKWARD)
        } else {
            self.pick::<&str>(words)
        }
    }

    fn range(&mut self, bytes: &[u8]) -> std::ops::Range<usize> {
        let (start, longest) = (self.rng.usize(..=bytes.len()), *self.pick(&[1, 4, 40]));
        start..bytes.len().min(start + self.rng.usize(1..=longest))
    }

    fn change(&mut self, value: &mut Value, words: &[&str]) {
        let choice = self.rng.u8(..10);
        match value {
            Value::Array(items) if choice > 0 && !items.is_empty() => {
                let at = self.rng.usize(..items.len());
                match choice {
                    1 => drop(items.remove(at)),
                    2 => items.insert(0, items[at].clone()),
                    _ => self.change(&mut items[at], words),
                }
            }
            Value::Object(fields) if choice > 0 && !fields.is_empty() => {
                let keys: Vec<_> = fields.keys().cloned().collect();
                let key = self.pick(&keys);
                match choice {
                    1 => drop(fields.remove(key)),
                    2 => drop(fields.insert(self.word(words).into(), fields[key].clone())),
                    _ => self.change(&mut fields[key], words),
                }
            }
            Value::String(text) if choice > 2 => *text = self.text(&[&*text], words),
            Value::Number(_) if choice > 2 => {
                let power = u64::MAX >> self.rng.u8(..64);
                *value = (*self.pick(&[0, 1, power, u32::MAX.into(), u64::MAX])).into();
            }
            _ => {
                let others = json!([null, true, -1, 0.5, 1e300, "", [], {}, [value.take()]]);
                *value = others[self.rng.usize(..9)].clone();
            }
        }
    }
}
