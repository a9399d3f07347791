//! The terminal's parser, on the damaged output of real programs.

use porthole_fuzz::run;
use porthole_screen::Screen;

const WORDS: [&str; 16] = [
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1b[2;4r",
    "\x1b[?6h",
    "\x1b[4h",
    "\x1b[99@",
    "\x1b[99b",
    "\x1b[38:2::1:2:3m",
    "\x1b]0;",
    "\x1bP",
    "\x1b(0",
    "\x1bM",
    "\x1b8",
    "\x18",
    "\u{301}",
    ";",
];

#[test]
fn fuzz_a_screen_is_bounded_and_the_same_however_output_is_cut() {
    let recordings: [&[u8]; 3] = [
        include_bytes!("../../../../crates/screen/tests/recordings/vim.raw"),
        include_bytes!("../../../../crates/screen/tests/recordings/tmux.raw"),
        include_bytes!("../../../../crates/screen/tests/recordings/bash.raw"),
    ];
    let samples: Vec<_> = recordings.iter().flat_map(|it| it.chunks(200)).collect();
    run(1000, |fuzzer| {
        let [mut whole, mut cut] = [(); 2].map(|()| Screen::new(80, 24, 5));
        for _ in 0..5 {
            let bytes = fuzzer.bytes(&samples, &WORDS);
            whole.feed(&bytes);
            for piece in fuzzer.pieces(&bytes) {
                cut.feed(piece);
            }
            let (cols, rows) = (fuzzer.rng.u16(..30), fuzzer.rng.u16(..10));
            whole.resize(cols, rows);
            cut.resize(cols, rows);
            let snapshot = whole.snapshot();
            assert_eq!(snapshot, cut.snapshot());
            assert!(snapshot.len() < 64 * 1024);
        }
    });
}
