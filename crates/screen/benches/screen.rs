//! Prints the model's speed, memory and snapshot size at 80 by 24 with 5,000 lines of scrollback.

use std::alloc::System;
use std::time::{Duration, Instant};

use porthole_screen::Screen;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() {
    let log = |n: usize| {
        format!(
            "\x1b[2m2026-01-01T00:00:{:02}Z\x1b[0m \x1b[32m INFO\x1b[0m \x1b[1;34mhttp\x1b[0m GET /items/{n} status=200 took={}ms\r\n",
            n % 60,
            n % 97
        )
    };
    let marks = "\u{301}".repeat(15);
    println!("| output | MB/s | heap, KiB | snapshot, KiB | snapshot, ms |");
    measure("none", |_| String::new());
    measure("`yes`", |_| "y\r\n".to_owned());
    measure("coloured log", log);
    measure("Japanese text", |n| {
        format!("{n} {}\r\n", "端末の画面".repeat(6))
    });
    measure("a colour and 15 marks in each cell", |n| {
        format!("\x1b[38;5;{}me{marks}", n % 256)
    });
    measure("the longest repeats", |_| "漢\x1b[9999b".to_owned());
    measure("an endless title", |n| {
        if n == 0 { "\x1b]0;" } else { "title" }.to_owned()
    });
}

fn measure(name: &str, piece: impl Fn(usize) -> String) {
    let output: String = (0..450_000).map(piece).collect();
    let heap = Region::new(HEAP);
    let mut screen = Box::new(Screen::new(80, 24, 5000));
    // The median over chunks, so that other work on the machine counts for little.
    let mut rates = Vec::new();
    let start = Instant::now();
    for chunk in output.as_bytes().chunks(32 * 1024).cycle() {
        let before = Instant::now();
        screen.feed(chunk);
        rates.push(chunk.len() as f64 / before.elapsed().as_secs_f64() / 1e6);
        if start.elapsed() > Duration::from_secs(2) {
            break;
        }
    }
    rates.sort_by(f64::total_cmp);
    let rate = rates.get(rates.len() / 2).copied().unwrap_or(0.0);
    drop(rates);
    let held = heap.change().bytes_allocated - heap.change().bytes_deallocated;
    let start = Instant::now();
    let snapshot = screen.snapshot().len();
    let millis = start.elapsed().as_secs_f64() * 1e3;
    let kib = |bytes: usize| bytes as f64 / 1024.0;
    println!(
        "| {name} | {rate:.1} | {:.0} | {:.1} | {millis:.1} |",
        kib(held),
        kib(snapshot)
    );
}
