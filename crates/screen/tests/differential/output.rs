//! Random pieces of the kinds of output that programs write.

use fastrand::Rng;

/// Outputs for a 10 by 3 terminal whose every state is hard to rebuild.
pub const AWKWARD: &[&str] = &[
    "012345678e\u{301}\u{302}x",
    "01234567漢\u{301}字—😀",
    "012345678\x1b[44m漢\x1b[m\r\n",
    "0123456789\x1b[31m\x1b[2Kx",
    "\x1b[4habc\rx\x1b[8b\x1b[1my",
    "012345678q\x1b(0q\x1b[3b\x1b(Bq",
    "\x1b(0\x1b7\x1b(B\x1b8lqk",
    "0123456789ab\x1b[A\x1b[5G\x1b[K\x1b[S",
    "\n\n\n\n\x1b7\x1b[3J\n\n\n\x1b8x",
    "\x1b[2\r\n;4Hx\x1b[1\x18y\x1b[1?2hz",
    "\x1b]52;c;aGk=\x07\x1b]0;títle\x07\x1b]11;?\x1b\\\x1b[6n\x07",
    "\x1bP$qm\x1b\\\x1b_é\u{9b}1mx\u{9d}2;c1\u{9c}",
    "\x1b[?7l0123456789ab漢\x1b[?7hcd",
    "\x1b#8\x1b[2;3r\x1b[?6h\x1b[Bx\n\n",
    "\x1b[?1049h\x1b[2;3H\x1b7\x1b[?1049l\x1b[?47h\x1b8x",
];

const COLORS: &[&str] = &[
    "",
    "0",
    "0",
    "1",
    "2",
    "3",
    "4",
    "5",
    "7",
    "8",
    "9",
    "21",
    "22",
    "23",
    "24",
    "25",
    "27",
    "28",
    "29",
    "31",
    "01;34",
    "39",
    "42",
    "49",
    "53",
    "55",
    "97",
    "104",
    "4:3",
    "4:0",
    "38;5;#",
    "48;5;#;1",
    "38;2;#;#;#",
    "48:2::#:#:#",
    "38:5:#",
    "4;58;5;#",
    "4:3;59",
];

/// Controls and sequences of line editors and command-line tools. `#` stands for a number.
const SHELL: &[&str] = &[
    "\r",
    "\n",
    "\x08",
    "\x08 \x08",
    "\t",
    "\x07",
    "\x1b[K",
    "\r\x1b[2K",
    "\x1b[1K",
    "\x1b[J",
    "\x1b[#A",
    "\x1b[#C",
    "\x1b[#D",
    "\x1b[#G",
    "\x1b[#P",
    "\x1b[#@",
    "\x1b[6n",
    "\x1b[?2004h",
    "\x1b[?2004l",
    "\x1b]0;~/dir #\x07",
    "\x1b]7;file:///#\x1b\\",
    "\x1b]133;A\x07",
    "\x1b]52;c;aGk=\x07",
    "\x1b(B\x1b[m",
];

const FULL_SCREEN: &[&str] = &[
    "\x1b[#;#H",
    "\x1b[#;#H",
    "\x1b[#;#f",
    "\x1b[H",
    "\x1b[#B",
    "\x1b[#E",
    "\x1b[#F",
    "\x1b[#d",
    "\x1b[#e",
    "\x1b[#a",
    "\x1b[#`",
    "\x1b[#X",
    "\x1b[#L",
    "\x1b[#M",
    "\x1b[#S",
    "\x1b[#T",
    "x\x1b[#b",
    "─\x1b[#b",
    "\x1b[2J",
    "\r\x1b[1J",
    "\x1b[H\x1b[2J\x1b[3J",
    "\x1b[#;#r",
    "\x1b[1;#r",
    "\x1b[r",
    "\x1bM",
    "\x1bD",
    "\x1bE",
    "\x1b7",
    "\x1b8",
    "\x1b[s",
    "\x1b[u",
    "\x1bH",
    "\x1b[g",
    "\x1b[3g",
    "\x1b[#I",
    "\x1b[#Z",
    "\x1b(0",
    "\x1b(B",
    "\x1b)0",
    "\x1b*A\x1bn",
    "\x0e",
    "\x0f",
    "\x1b=",
    "\x1b>",
    "\x1b[4h",
    "\x1b[4l",
    "\x1b[20h",
    "\x1b[20l",
    "\x1b[0 q",
    "\x1b[2 q",
    "\x1b[5 q",
    "\x1b[!p",
    "\x1b[?7l\r\x1b[2K\x1b[#Ca status line that is too long for its row #\x1b[?7h",
    "\x1bc",
    "\x1b[c",
    "\x1b[>4;2m",
    "\x1b[22;0t",
    "\x1b[23;0t",
    "\x1bP+q544e\x1b\\",
    "\x1b]4;#;rgb:12/34/56\x07",
    "\x1b]104\x07",
    "\x1b]11;?\x07",
    "\x1b]10;rgb:a/b/c\x07",
    "\x1b]110\x07",
    "\x1b[# @",
    "\x1b[# A",
    "\x1b[#'}",
    "\x1b[#'~",
];

const PRIVATE_MODES: &[&str] = &[
    "1",
    "6",
    "9",
    "12",
    "25",
    "45",
    "66",
    "1000",
    "1002;1006",
    "1003",
    "1004",
    "1016",
    "1048",
    "2026",
];

/// Switching screens in origin mode, or with a restored character set, is a documented limit.
const SCREEN_SWITCHES: &[&str] = &[
    "\x0f\x1b[?6l\x1b[?47",
    "\x0f\x1b[?6l\x1b[?1047",
    "\x0f\x1b[?6l\x1b[?1049",
];

fn pick(rng: &mut Rng, choices: &[&str]) -> String {
    let mut parts = choices[rng.usize(..choices.len())].split('#');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let most = [4, 12, 60][rng.usize(..3)];
        format!("{text}{}{part}", rng.u8(..most))
    })
}

fn text(rng: &mut Rng) -> String {
    match rng.u8(..5) {
        0 => pick(
            rng,
            &[
                "漢字",
                "😀",
                "e\u{301}",
                "—é",
                "ก\u{e34}\u{e48}",
                "👩\u{200d}💻",
                "❤\u{fe0f}",
                "│",
                "  ",
            ],
        ),
        _ => (0..rng.usize(1..25)).map(|_| rng.char(' '..='~')).collect(),
    }
}

/// Coloured lines, some longer than the screen is wide.
pub fn log(rng: &mut Rng) -> String {
    match rng.u8(..4) {
        0 => "\r\n".to_owned(),
        1 => format!(
            "\x1b[{}m{}\x1b[0m",
            pick(rng, &["1", "31", "38;5;#", "4;32"]),
            text(rng)
        ),
        _ => text(rng),
    }
}

/// The same without combining marks, which xterm.js moves to other cells when it rewraps.
pub fn log_without_marks(rng: &mut Rng) -> String {
    log(rng).replace(
        ['\u{301}', '\u{e34}', '\u{e48}', '\u{200d}', '\u{fe0f}'],
        "",
    )
}

/// Logs, prompts, line editing and progress bars.
pub fn shell(rng: &mut Rng) -> String {
    match rng.u8(..5) {
        0 | 1 => log(rng),
        2 => format!("\x1b[{}m", pick(rng, COLORS)),
        _ => pick(rng, SHELL),
    }
}

/// All that editors, pagers and multiplexers use.
pub fn full_screen(rng: &mut Rng) -> String {
    match rng.u8(..10) {
        0..5 => shell(rng),
        5 if rng.u8(..4) == 0 => pick(rng, SCREEN_SWITCHES) + &pick(rng, &["h", "l"]),
        5 => format!(
            "\x1b[?{}{}",
            pick(rng, PRIVATE_MODES),
            pick(rng, &["h", "l"])
        ),
        _ => pick(rng, FULL_SCREEN),
    }
}

/// Random bytes, and sequences that break off.
pub fn binary(rng: &mut Rng) -> Vec<u8> {
    if rng.bool() {
        return (0..rng.usize(..16)).map(|_| rng.u8(..)).collect();
    }
    let mut bytes = shell(rng).into_bytes();
    bytes.truncate(rng.usize(..=bytes.len()));
    bytes
}
