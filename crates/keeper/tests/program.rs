//! The built keepers: this machine's as it is, and the other under QEMU.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use porthole_keeper::NAME;
use porthole_keeper::wire::{self, FromKeeper, Hello, Refusal, ToKeeper, Typed};

const KEY: [u8; 32] = [7; 32];

fn provided(name: &str) -> PathBuf {
    let value = std::env::var_os(name);
    value
        .unwrap_or_else(|| panic!("{name} is not set; run `cargo xtask test rust`"))
        .into()
}

/// One run of a keeper's program, with what it has said of the shell's output.
struct Link {
    process: Child,
    output: String,
}

impl Link {
    fn open(machine: &str, program: &PathBuf, mode: &str) -> Self {
        let mut command = match machine == std::env::consts::ARCH {
            true => Command::new(program),
            false => Command::new(provided("PORTHOLE_TEST_QEMU")),
        };
        command.args((machine != std::env::consts::ARCH).then_some(program));
        let command = command
            .arg(mode)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (process, output) = (command.spawn().unwrap(), String::new());
        Self { process, output }
    }

    fn send(&mut self, frame: ToKeeper) {
        let input = self.process.stdin.as_mut().unwrap();
        frame.write(&mut |it| input.write_all(it).unwrap());
    }

    fn greet(&mut self, key: [u8; 32]) {
        let (generation, from, patience) = (0, 0, 60_000);
        self.send(ToKeeper::Hello(Hello {
            key,
            generation,
            from,
            patience,
        }));
    }

    /// Reads until `is_it` picks a frame, given the output so far.
    fn until(&mut self, is_it: impl Fn(FromKeeper, &str) -> bool) {
        loop {
            let (mut frame, stdout) =
                (vec![0; wire::HEADER], self.process.stdout.as_mut().unwrap());
            stdout.read_exact(&mut frame).expect(&self.output);
            frame.resize(wire::length(&frame).unwrap(), 0);
            stdout.read_exact(&mut frame[wire::HEADER..]).unwrap();
            let frame = FromKeeper::parse(&frame).unwrap();
            if let FromKeeper::Output(_, bytes) = frame {
                self.output += &String::from_utf8_lossy(bytes);
            }
            if is_it(frame, &self.output) {
                return;
            }
        }
    }
}

fn holds_a_shell_across_links(machine: &str) {
    let place = tempfile::tempdir().unwrap();
    let folder = place.path().join(NAME);
    let (built, program) = (
        provided("PORTHOLE_TEST_KEEPERS").join(machine),
        folder.join(NAME),
    );
    assert!(built.metadata().unwrap().len() < 150_000);
    std::fs::create_dir(&folder).unwrap();
    // A file that this process has open for writing could not be run by its other threads' children.
    let copy = Command::new("install").arg(built).arg(&program).status();
    assert!(copy.unwrap().success());

    let mut first = Link::open(machine, &program, "hold");
    let words =
        b"/bin/sh\0-c\0stty size; read -r a; read -r b; echo \"$a+$b\"; exit 5\0/bin/true\0";
    first.send(ToKeeper::Start((99, 31), 3, words));
    first.greet(KEY);
    first.send(ToKeeper::Typist(Typed {
        typist: 1,
        offset: 0,
    }));
    first.until(|_, output| output.contains("31 99"));
    first.send(ToKeeper::Input(b"one\n"));
    first.until(|_, output| output.contains("one"));
    // containerd would close stdin at the end of stderr.
    let mut errors = first.process.stderr.take().unwrap();
    let errors = std::thread::spawn(move || errors.read_to_end(&mut Vec::new()));

    let mut stranger = Link::open(machine, &program, "link");
    stranger.greet([8; 32]);
    stranger.until(|frame, _| frame == FromKeeper::Refused(Refusal::NotOwner));
    assert!(stranger.process.wait().unwrap().success());

    let mut second = Link::open(machine, &program, "link");
    second.greet(KEY);
    second.until(|frame, _| matches!(frame, FromKeeper::Welcome(it) if it.typed.offset == 4));
    first.until(|frame, _| frame == FromKeeper::Refused(Refusal::Replaced));
    second.send(ToKeeper::Input(b"two\n"));
    second.until(|frame, _| frame == FromKeeper::Exit(5));
    assert_eq!(second.output, "31 99\r\none\r\ntwo\r\none+two\r\n");
    assert!(!errors.is_finished());
    second.send(ToKeeper::Done);
    for mut link in [first, second] {
        assert!(link.process.wait().unwrap().success());
    }
    assert!(!folder.exists());
}

#[test]
fn the_keeper_for_amd64_holds_a_shell_across_links() {
    holds_a_shell_across_links("x86_64");
}

#[test]
fn the_keeper_for_arm64_holds_a_shell_across_links() {
    holds_a_shell_across_links("aarch64");
}
