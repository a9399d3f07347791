//! Builds cases, and has one node process judge them all with headless xterm.js.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use porthole_screen::Screen;
use serde_json::{Value, json};

/// Output, resizes and the model's snapshots between them.
pub struct Case {
    pub screen: Screen,
    setup: Value,
    steps: Vec<Value>,
    /// The steps but the snapshots, for a failure's message.
    story: String,
}

impl Case {
    pub fn new(cols: u16, rows: u16, scrollback: usize) -> Case {
        Case {
            screen: Screen::new(cols, rows, scrollback),
            setup: json!({ "cols": cols, "rows": rows, "scrollback": scrollback }),
            steps: Vec::new(),
            story: String::new(),
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.screen.feed(bytes);
        self.story += &format!(
            "\n{}: {:?}",
            self.steps.len(),
            String::from_utf8_lossy(bytes)
        );
        self.steps
            .push(json!({ "write": BASE64_STANDARD.encode(bytes) }));
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.screen.resize(cols, rows);
        self.story += &format!("\n{}: resize to {cols}x{rows}", self.steps.len());
        self.steps.push(json!({ "resize": [cols, rows] }));
    }

    pub fn cut(&mut self) {
        self.steps
            .push(json!({ "snapshot": BASE64_STANDARD.encode(self.screen.snapshot()) }));
    }

    /// Writes `bytes` with `cuts` snapshots at random offsets.
    pub fn write_with_cuts(&mut self, rng: &mut Rng, bytes: &[u8], cuts: usize) {
        let mut offsets: Vec<usize> = (0..cuts).map(|_| rng.usize(..=bytes.len())).collect();
        offsets.sort_unstable();
        let mut written = 0;
        for offset in offsets {
            self.write(&bytes[written..offset]);
            self.cut();
            written = offset;
        }
        self.write(&bytes[written..]);
    }
}

/// The node process. It ends when the tests do, since that closes its input.
pub struct Xterm {
    node: Child,
    answers: BufReader<ChildStdout>,
}

impl Xterm {
    /// Panics with the first difference that xterm.js shows in `case`.
    pub fn check(name: &str, case: &Case) {
        static XTERM: LazyLock<Mutex<Xterm>> = LazyLock::new(|| Mutex::new(Xterm::start()));
        let difference = XTERM.lock().expect("node is running").judge(case);
        if let Some(difference) = difference {
            let story: String = case.story.chars().take(10_000).collect();
            panic!("{name}, {}: {difference}{story}", case.setup);
        }
    }

    fn start() -> Xterm {
        let mut node = Command::new("node")
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/xterm/compare.mjs"
            ))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("node is installed");
        let answers = BufReader::new(node.stdout.take().expect("the output is piped"));
        Xterm { node, answers }
    }

    fn judge(&mut self, case: &Case) -> Option<String> {
        let mut request = case.setup.clone();
        request["steps"] = case.steps.clone().into();
        let input = self.node.stdin.as_mut().expect("the input is piped");
        input
            .write_all(format!("{request}\n").as_bytes())
            .expect("node takes the case");
        let mut answer = String::new();
        self.answers
            .read_line(&mut answer)
            .expect("node's answer is readable");
        serde_json::from_str(&answer).expect("node answers, which needs `npm ci`")
    }
}
