//! A snapshot and the output after it leave real xterm.js as the whole output does.

mod output;
mod xterm;

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use porthole_screen::Screen;

use xterm::{Case, Xterm};

/// How many seeds each generated test tries. `SCREEN_SEEDS` asks for a longer search.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SCREEN_SEEDS").map_or(100, |n| n.parse().expect("SCREEN_SEEDS is a number"))
}

fn small_case(rng: &mut Rng, scrollbacks: &[usize]) -> Case {
    let scrollback = scrollbacks[rng.usize(..scrollbacks.len())];
    Case::new(rng.u16(8..=41), rng.u16(2..=10), scrollback)
}

fn check_generated(name: &str, piece: fn(&mut Rng) -> Vec<u8>) {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let mut case = small_case(&mut rng, &[0, 5, 30, 200]);
        let bytes: Vec<u8> = (0..rng.usize(5..300))
            .flat_map(|_| piece(&mut rng))
            .collect();
        case.write_with_cuts(&mut rng, &bytes, 6);
        Xterm::check(&format!("{name}, seed {seed}"), &case);
    }
}

#[test]
fn shell_output() {
    check_generated("shell", |rng| output::shell(rng).into());
}

#[test]
fn full_screen_output() {
    check_generated("full screen", |rng| output::full_screen(rng).into());
}

#[test]
fn binary_files_and_broken_sequences() {
    check_generated("binary", output::binary);
}

#[test]
fn resizes_of_a_shell() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        // xterm.js damages its last row when a rewrapped line overflows the scrollback, so only
        // short lines are at the top.
        let mut case = small_case(&mut rng, &[300]);
        if rng.bool() {
            case.write("filler\r\n".repeat(310).as_bytes());
        }
        for _ in 0..5 {
            let mut text: String = (0..rng.usize(..40))
                .map(|_| output::log_without_marks(&mut rng))
                .collect();
            text += "\r\n$ ";
            // A full-screen program is resized too, and then draws everything again.
            let in_program = rng.bool();
            if in_program {
                text += "\x1b[?1049h\x1b[H~\r\n~";
            }
            case.write_with_cuts(&mut rng, text.as_bytes(), 1);
            case.resize(rng.u16(8..=41), rng.u16(2..=10));
            case.cut();
            if in_program {
                case.write_with_cuts(&mut rng, b"\x1b[H\x1b[2J~\x1b[?1049l", 1);
            }
        }
        Xterm::check(&format!("resize, seed {seed}"), &case);
    }
}

#[test]
fn recordings_of_real_programs() {
    for name in [
        "busybox-vi",
        "busybox-less",
        "busybox-top",
        "vim",
        "tmux",
        "bash",
    ] {
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/recordings/{name}.raw"));
        let bytes = std::fs::read(path).expect("the recording is readable");
        let mut case = Case::new(80, 24, 100);
        case.write_with_cuts(&mut Rng::with_seed(0), &bytes, 60);
        Xterm::check(name, &case);
    }
}

#[test]
fn a_flood_past_the_default_scrollback() {
    let mut rng = Rng::with_seed(0);
    let mut case = Case::new(80, 24, 5000);
    let text: String = (0..30_000).map(|_| output::log(&mut rng)).collect();
    case.write(text.as_bytes());
    case.cut();
    case.write_with_cuts(&mut rng, "y\r\n".repeat(4000).as_bytes(), 1);
    Xterm::check("flood", &case);
}

#[test]
fn a_brief_snapshot_is_the_screen_without_its_scrollback() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let text: String = (0..200).map(|_| output::log(&mut rng)).collect();
        let [mut kept, mut none] = [300, 0].map(|lines| Screen::new(40, 10, lines));
        for screen in [&mut kept, &mut none] {
            screen.feed(text.as_bytes());
            screen.feed(b"\x1b[?2004h\x1b[4;9H\x1b7\x1b[H");
        }
        assert!(kept.brief_snapshot() == none.snapshot(), "seed {seed}");
        assert!(kept.snapshot().len() > none.snapshot().len());
    }
}

#[test]
fn a_cut_at_every_byte_of_the_awkward_cases() {
    for text in output::AWKWARD {
        for cut in 0..=text.len() {
            let mut case = Case::new(10, 3, 5);
            case.write(&text.as_bytes()[..cut]);
            case.cut();
            case.write(&text.as_bytes()[cut..]);
            case.cut();
            Xterm::check(&format!("{text:?} cut at {cut}"), &case);
        }
    }
}

#[test]
fn every_character_set() {
    let ascii: String = (' '..='~').collect();
    let text: String = ('0'..='Z')
        .map(|set| format!("\x1b({set}{ascii}"))
        .collect();
    let mut case = Case::new(80, 24, 100);
    case.write_with_cuts(&mut Rng::with_seed(0), text.as_bytes(), 10);
    case.cut();
    Xterm::check("character sets", &case);
}

#[test]
fn the_width_table_is_that_of_the_installed_addon() {
    let printed = Command::new("node")
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/xterm/widths.mjs"
        ))
        .output()
        .expect("node is installed");
    assert_eq!(
        String::from_utf8_lossy(&printed.stdout),
        include_str!("../../src/width_runs.in")
    );
}

#[test]
#[should_panic(expected = "normal line 0")]
fn a_wrong_snapshot_is_noticed() {
    let mut case = Case::new(10, 3, 5);
    case.write(b"a");
    case.screen.feed(b"\r\x1b[1ma\x1b[m");
    case.cut();
    Xterm::check("wrong", &case);
}
