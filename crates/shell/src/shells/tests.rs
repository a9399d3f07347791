//! With this machine's `sh`, which on Debian is dash, and its bash.

use std::process::{Command, Stdio};

use porthole_protocol::channel::{Outcome, Size};
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::{End, Program};
use porthole_protocol::operation::Stop;
use porthole_protocol::target::Target;

use crate::launch::Launch;
use crate::{Piece, Reader, Script};

const PATH: (&str, &str) = ("PATH", "/usr/bin:/bin");
const MISSING: &str = r#"exec: "sh": executable file not found in $PATH"#;

/// Does what a runtime does with an exec. A script gets the line that lets it go.
fn exec(argv: &[String], env: &[(&str, &str)]) -> (Vec<u8>, Vec<u8>, Option<Outcome>) {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().envs(env.to_vec());
    let (input, mut typed) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut typed, b"\n").unwrap();
    match command.stdin(input).stderr(Stdio::piped()).output() {
        Ok(it) => {
            let code = it.status.code().unwrap().into();
            (it.stdout, it.stderr, Some(Outcome::Exited(code)))
        }
        Err(_) => (vec![], vec![], Some(Outcome::Failed(MISSING.into()))),
    }
}

fn in_terminal(line: &str, env: &[(&str, &str)]) -> String {
    let program = Program {
        command: Some(line.into()),
        ..Program::default()
    };
    let mut launch = Launch::new(&program, Size { cols: 80, rows: 24 }, "m1");
    loop {
        let (output, _, outcome) = exec(launch.argv(), env);
        launch.observe(&output);
        if let Some(end) = launch.finish(outcome, true) {
            assert_eq!(end, End::Exited(0));
            let output = String::from_utf8(output).unwrap();
            return output.split(['\x07', '\x1b']).nth(2).unwrap().to_owned();
        }
    }
}

fn in_run(line: &str, env: &[(&str, &str)]) -> String {
    let (script, mut reader) = (Script::command(line).unwrap(), Reader::new("m1"));
    while reader.starting() {
        let (output, errors, outcome) = exec(&script.argv(reader.shell(), "m1"), env);
        reader.stdout(&output);
        reader.stderr(&errors);
        if reader.starting() {
            reader.try_again(outcome).unwrap();
        }
    }
    let mut output = Vec::new();
    loop {
        match reader.next_piece().unwrap() {
            Piece::Out(bytes) => output.extend(bytes),
            Piece::End(0) => return String::from_utf8(output).unwrap(),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_command_gets_the_whole_environment() {
    let odd = [("app.mode", "a\nb"), ("db-host", "'x' $y"), ("1st", "z")];
    let short = [("c", "1"), ("m", "2"), ("s", "3")];
    for run in [in_terminal, in_run] {
        let env = [&[PATH][..], &odd, &short].concat();
        let printed = run("printenv app.mode db-host 1st c m s", &env);
        assert_eq!(printed, "a\nb\n'x' $y\nz\n1\n2\n3\n");
    }
}

#[test]
fn a_path_without_the_systems_folders_hides_no_shell_and_no_program() {
    for run in [in_terminal, in_run] {
        let env = [("PATH", "/app"), ("a.b", "c")];
        assert_eq!(run("printenv PATH a.b", &env), "/app:/usr/bin:/bin\nc\n");
        assert_eq!(run("printenv PATH", &[PATH]), "/usr/bin:/bin\n");
    }
}

#[test]
fn a_terminal_gets_a_locale_only_if_it_has_none() {
    let line = "echo $LANG,$LC_CTYPE,$LC_ALL";
    assert_eq!(in_terminal(line, &[PATH]), "C.UTF-8,,\n");
    assert_eq!(in_terminal(line, &[PATH, ("LANG", "C")]), "C,,\n");
    assert_eq!(in_terminal(line, &[PATH, ("LC_ALL", "C")]), ",,C\n");
}

#[test]
fn a_script_tries_each_shell_and_hands_over_only_once() {
    let mut reader = Reader::new("m1");
    let missing = || Some(Outcome::Failed(MISSING.into()));
    // Docker and CRI-O print the error.
    reader.stdout(MISSING.as_bytes());
    assert_eq!(reader.try_again(Some(Outcome::Exited(126))), Ok(()));
    assert_eq!((reader.shell(), reader.starting()), ("/bin/sh", true));
    assert_eq!(reader.next_piece(), None);
    assert_eq!(reader.try_again(missing()), Ok(()));
    assert!(matches!(
        reader.try_again(missing()),
        Err(Stop::Failed(Failure::NotStarted { tried, .. })) if tried == super::SHELLS
    ));

    let mut reader = Reader::new("m1");
    for is_first in [true, false] {
        reader.stdout(b"\x1b]7717;use;/bin/bash\x07");
        assert_eq!(reader.try_again(Some(Outcome::Exited(1))).is_ok(), is_first);
    }
}

#[test]
fn a_launch_passes_a_proxy_with_8_kib_for_the_request_line() {
    let size = Size { cols: 80, rows: 24 };
    let launch = Launch::new(&Program::default(), size, &"m".repeat(22));
    let length = Target::default().exec_path(launch.argv(), true).len();
    assert!(length < 7600, "{length}");
}
