//! No output makes the model panic or grow without bound, and how it is split does not matter.

use fastrand::Rng;
use porthole_screen::Screen;

/// Bytes dense in sequences of every kind, with extreme numbers.
fn noise(rng: &mut Rng) -> Vec<u8> {
    let numbers = [
        "",
        "0",
        "1",
        "2",
        "3",
        "4",
        "6",
        "7",
        "45",
        "47",
        "1049",
        "99999999999",
    ];
    let number = |rng: &mut Rng| numbers[rng.usize(..numbers.len())];
    let prefix = |rng: &mut Rng, choices: [&'static str; 4]| choices[rng.usize(..4)];
    match rng.u8(..9) {
        0 => vec![rng.u8(..)],
        1 => prefix(rng, ["\r\n", "\x08", "\t", "\u{301}"]).into(),
        2 | 3 => prefix(rng, ["漢", "text", "😀e\u{301}", "long enough to wrap"]).into(),
        4 => format!(
            "\x1b{}{}",
            prefix(rng, ["", "", "(", "#"]),
            rng.char('0'..='o')
        )
        .into(),
        5 => format!("\x1b[?{}{}", number(rng), rng.char('h'..='l')).into(),
        _ => format!(
            "\x1b[{};{}{}{}",
            number(rng),
            number(rng),
            prefix(rng, ["", "", " ", "'"]),
            rng.char('@'..='~')
        )
        .into(),
    }
}

#[test]
fn splitting_the_output_and_taking_snapshots_change_nothing() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (cols, rows, scrollback) = (rng.u16(..12), rng.u16(..6), rng.usize(..8));
        let mut whole = Screen::new(cols, rows, scrollback);
        let mut split = Screen::new(cols, rows, scrollback);
        for _ in 0..10 {
            let bytes: Vec<u8> = (0..rng.usize(..80)).flat_map(|_| noise(&mut rng)).collect();
            whole.feed(&bytes);
            for byte in bytes {
                split.feed(&[byte]);
                if byte % 16 == 0 {
                    split.snapshot();
                }
            }
            let (cols, rows) = (rng.u16(..12), rng.u16(..6));
            whole.resize(cols, rows);
            split.resize(cols, rows);
            assert_eq!(whole.snapshot(), split.snapshot(), "seed {seed}");
        }
    }
}

#[test]
fn endless_sequences_are_not_kept() {
    for (start, filler) in [
        ("\x1b]0;", "title é"),
        ("\x1b]52;c;", "QUFB"),
        ("\x1bPq", "#0~~"),
        ("\x1b_G", "QUFB"),
        ("\x1b[", "1;"),
        ("\x1b", " "),
        ("e", "\u{301}"),
        ("", "\x1b[22t\x1b]2;title\x07"),
        ("\x1b[?2026h", "\rframe"),
        ("", "\r\x1b[31me\u{301}\x1b[32me\u{302}"),
    ] {
        let mut screen = Screen::new(80, 24, 5000);
        screen.feed(start.as_bytes());
        screen.feed(filler.repeat(100_000).as_bytes());
        assert!(screen.snapshot().len() < 4200, "{start:?} and {filler:?}");
        screen.feed(b"\x18after");
        assert!(String::from_utf8_lossy(&screen.snapshot()).contains("after"));
    }
}

#[test]
fn a_huge_repeat_is_cut_short() {
    let (mut huge, mut longest) = (Screen::new(80, 24, 5000), Screen::new(80, 24, 5000));
    huge.feed(b"x\x1b[2000000000b");
    longest.feed(&[b'x'; 257]);
    longest.feed(b"\x1b[m");
    assert_eq!(huge.snapshot(), longest.snapshot());
}

#[test]
fn the_widest_row_keeps_a_colour_for_each_cell_however_often_it_is_redrawn() {
    let row = |pass: usize| -> String {
        let cells = (0..1000).map(|x| format!("\x1b[38;2;{pass};{};{}me\u{301}", x / 256, x % 256));
        cells.chain(["\r".to_owned()]).collect()
    };
    let (mut redrawn, mut once) = (Screen::new(u16::MAX, 2, 0), Screen::new(1000, 2, 0));
    (0..=9).for_each(|pass| redrawn.feed(row(pass).as_bytes()));
    once.feed(row(9).as_bytes());
    assert_eq!(redrawn.snapshot(), once.snapshot());
}

/// Numbered lines of `cols` characters, in eight colours each.
fn coloured_lines(count: usize, cols: usize) -> String {
    let line = |number: usize| {
        let word = |colour| format!("\x1b[3{colour}m{number:<width$}", width = cols / 8);
        (0..8).map(word).collect::<String>() + "\x1b[m\r\n"
    };
    (0..count).map(line).collect()
}

fn text_of(screen: &mut Screen) -> String {
    String::from_utf8(screen.snapshot()).unwrap()
}

#[test]
fn a_full_coloured_scrollback_is_compact_and_whole() {
    let mut screen = Screen::new(200, 50, 5000);
    screen.feed(coloured_lines(6000, 200).as_bytes());
    assert!(screen.bytes() < 1300 << 10, "{}", screen.bytes());
    let text = text_of(&mut screen);
    assert!(text.contains("m951 ") && !text.contains("m950 ") && !text.contains("dropped"));
}

#[test]
fn the_costliest_output_is_bounded() {
    let cell = |x| {
        format!(
            "\x1b[38;2;1;{};{}me{}",
            x / 256,
            x % 256,
            "\u{301}".repeat(15)
        )
    };
    let row: String = (0..1000).map(cell).collect();
    let mut screen = Screen::new(1000, 200, 5000);
    for _ in 0..600 {
        screen.feed(row.as_bytes());
        assert!(screen.bytes() < 9 << 20);
    }
    screen.shed();
    assert!(screen.bytes() < 1500 << 10, "{}", screen.bytes());
}

#[test]
fn shed_lines_are_named_until_they_would_have_scrolled_away() {
    let mut screen = Screen::new(80, 24, 5000);
    screen.feed(coloured_lines(3000, 80).as_bytes());
    screen.shed();
    assert!(screen.bytes() < 100 << 10);
    for cols in [80, 50, 120] {
        screen.resize(cols, 24);
        let text = text_of(&mut screen);
        assert!(text.contains("[Porthole dropped older lines"), "{cols}");
        assert!(text.contains("m2900 ") && !text.contains("m1000 "));
    }
    screen.feed(coloured_lines(5100, 80).as_bytes());
    assert!(!text_of(&mut screen).contains("dropped"));
}
