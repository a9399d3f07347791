//! A typist, a slow link and a pod, in virtual time.

use proptest::prelude::*;

use super::*;

const WIDTH: usize = 30;
const LEFT: char = '←';
const RIGHT: char = '→';
const BACKSPACE: char = '⌫';

/// How a program reads a line.
#[derive(Debug, Clone, Copy)]
enum Reader {
    /// An editor, after this prompt.
    Edits(&'static str),
    /// It draws the prompt, and nothing more.
    Silent(&'static str),
    /// It draws this for each key.
    Masks(char),
}

/// A pod that gives each line to the next of its readers.
struct Pod {
    readers: VecDeque<Reader>,
    line: Vec<char>,
    at: usize,
    y: u16,
}

impl Pod {
    fn take(&mut self, key: char) {
        match key {
            '\r' => {
                self.readers.rotate_left(1);
                (self.line, self.at, self.y) = (Vec::new(), 0, (self.y + 1).min(2));
            }
            LEFT => self.at = self.at.saturating_sub(1),
            RIGHT => self.at = (self.at + 1).min(self.line.len()),
            BACKSPACE if self.at == 0 => {}
            BACKSPACE => {
                self.at -= 1;
                self.line.remove(self.at);
            }
            _ => {
                self.line.insert(self.at, key);
                self.at += 1;
            }
        }
    }

    fn row(&self) -> Row {
        let (prompt, line, at) = match self.readers[0] {
            Reader::Edits(prompt) => (prompt, self.line.clone(), self.at),
            Reader::Silent(prompt) => (prompt, Vec::new(), 0),
            Reader::Masks(mask) => ("PIN: ", vec![mask; self.line.len()], self.at),
        };
        let cells = prompt.chars().chain(line).chain(std::iter::repeat(' '));
        Row {
            y: self.y,
            is_alternate: false,
            cells: cells.take(WIDTH).collect(),
            x: (prompt.len() + at).min(WIDTH),
        }
    }
}

/// What the user sees of `row`, with `|` at the cursor.
fn drawn(row: &Row, guess: Option<Guess>) -> String {
    let (mut cells, mut x) = (row.cells.clone(), row.x);
    if let Some(Guess { from, text, cursor }) = guess {
        cells.splice(from..from + text.chars().count(), text.chars());
        x = cursor;
    }
    cells.insert(x, '|');
    String::from_iter(cells).trim_end().into()
}

struct Seen {
    /// Just after each key.
    at_once: Vec<String>,
    /// Every guess's text.
    guessed: String,
    /// Long after the last key, and what the pod alone has drawn then.
    settled: (String, String),
}

/// Types each key after its pause, over a link of this `round_trip`.
fn run(readers: &[Reader], keys: &[(char, u64)], round_trip: u64) -> Seen {
    let mut pod = Pod {
        readers: readers.iter().copied().collect(),
        line: Vec::new(),
        at: 0,
        y: 0,
    };
    let (mut echo, mut row, mut now) = (Echo::default(), pod.row(), 0);
    let (mut on_the_way, mut at_once, mut guessed) = (VecDeque::new(), Vec::new(), String::new());
    let last_pause = (None, 3 * round_trip + 100);
    for (key, pause) in keys.iter().map(|it| (Some(it.0), it.1)).chain([last_pause]) {
        now += pause;
        while let Some((at, next)) = on_the_way.pop_front_if(|it: &mut (u64, Row)| it.0 <= now) {
            row = next;
            if echo.is_watching() {
                echo.see(row.clone(), at);
            }
            guessed.extend(echo.guess(at).map(|it| it.text));
        }
        let Some(key) = key else { break };
        let bytes = match key {
            LEFT => "\x1b[D".into(),
            RIGHT => "\x1bOC".into(),
            BACKSPACE => "\x7f".into(),
            _ => key.to_string(),
        };
        echo.see(row.clone(), now);
        echo.type_in(bytes.as_bytes(), now);
        guessed.extend(echo.guess(now).map(|it| it.text));
        at_once.push(drawn(&row, echo.guess(now)));
        pod.take(key);
        on_the_way.push_back((now + round_trip, pod.row()));
    }
    Seen {
        at_once,
        guessed,
        settled: (drawn(&row, echo.guess(now)), drawn(&pod.row(), None)),
    }
}

fn steadily(keys: &str, pause: u64) -> Vec<(char, u64)> {
    keys.chars().map(|key| (key, pause)).collect()
}

const SHELL: Reader = Reader::Edits("$ ");

#[test]
fn after_one_echo_characters_backspace_and_arrows_show_at_once() {
    let seen = run(&[SHELL], &steadily("cät⌫←←→h\rls", 100), 150);
    let expected = [
        "$ |", "$ |", "$ cät|", "$ cä|", "$ c|ä", "$ |cä", "$ c|ä", "$ ch|ä", "$ ch|ä", "$ ch|ä",
        "$ |",
    ];
    assert_eq!(seen.at_once, expected);
}

#[test]
fn a_fast_link_gets_no_guess() {
    assert_eq!(run(&[SHELL], &steadily("echo hello", 100), 20).guessed, "");
}

#[test]
fn the_prompt_is_never_erased() {
    let seen = run(
        &[SHELL],
        &[('a', 0), (BACKSPACE, 200), (BACKSPACE, 1), (LEFT, 1)],
        150,
    );
    assert_eq!(seen.at_once[1..], ["$ |"; 3]);
}

#[test]
fn a_guess_that_gets_no_answer_is_taken_back() {
    let row = |text: &str| Row {
        cells: format!("{text:10}").chars().collect(),
        x: text.len(),
        ..Row::default()
    };
    let mut echo = Echo::default();
    echo.see(row("$ "), 0);
    echo.type_in(b"a", 0);
    echo.see(row("$ a"), 100);
    echo.type_in(b"b", 200);
    assert_eq!(echo.deadline(), Some(500));
    assert_eq!(echo.guess(499).unwrap().text, "b ");
    assert_eq!(echo.guess(500), None);
}

fn keys(text: &'static str) -> impl Strategy<Value = Vec<(char, u64)>> {
    let key = (
        prop::sample::select(Vec::from_iter(text.chars())),
        0..400u64,
    );
    prop::collection::vec(key, 0..40)
}

fn hiding() -> impl Strategy<Value = Reader> {
    use Reader::{Edits, Masks, Silent};
    // The last is a terminal's own echo of what is typed ahead.
    prop::sample::select(vec![
        Silent(""),
        Silent("Password: "),
        Masks('*'),
        Masks('x'),
        Edits(""),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn the_settled_screen_is_the_pods(keys in keys("aab x*⌫←→\r"), other in hiding(), round_trip in 1..900u64) {
        let (shown, real) = run(&[SHELL, SHELL, other], &keys, round_trip).settled;
        prop_assert_eq!(shown, real);
    }

    #[test]
    fn a_password_never_shows(
        [before, after] in [keys("abc"), keys("abc")],
        password in keys("abx*7⌫"),
        reader in hiding(),
        round_trip in 1..900u64,
    ) {
        let enter = vec![('\r', 5)];
        let keys = [before, enter.clone(), password.clone(), enter, after].concat();
        // Only a password has these.
        let guessed = run(&[SHELL, reader, SHELL], &keys, round_trip).guessed;
        prop_assert!(!guessed.contains(['x', '*', '7']), "{guessed}");
        prop_assert_eq!(run(&[reader], &password, round_trip).guessed, "");
    }
}
