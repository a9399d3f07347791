//! Hanging up a terminal's processes from a second exec, since runtimes leave
//! them running when the socket closes.

use super::clean;

/// The variable that `start.sh` sets to the mark.
const MARK_VARIABLE: &str = "PORTHOLE_TERMINAL";

/// The command that hangs up the terminal launched with `mark`. Run it in the
/// same container with no terminal, and give its output to [`hung_up`].
pub fn hang_up(mark: &str) -> Vec<String> {
    let script = embed!("hang-up.sh");
    ["sh", "-c", script, "hang-up", &clean(mark), MARK_VARIABLE]
        .map(str::to_owned)
        .into()
}

/// Whether the output of [`hang_up`] proves that the processes are gone, and
/// if not, why some may remain. Its exit status proves nothing.
pub fn hung_up(mark: &str, output: &[u8]) -> Result<(), &'static str> {
    let output = String::from_utf8_lossy(output);
    let says = |word| output.contains(&format!("{}:{word}", clean(mark)));
    if says("gone") {
        Ok(())
    } else if says("left") {
        Err("a process is still running after the hang-up signal, as under nohup")
    } else if says("blind") {
        Err("the container has no /proc to find the processes in")
    } else {
        Err("the hang-up command did not finish")
    }
}

/// With this machine's `sh`, which on Debian is dash. The gateway's tests run
/// the command in containers.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use porthole_protocol::channel::Size;
    use porthole_protocol::launch::Program;

    use super::*;
    use crate::launch::Launch;

    /// Starts a launch script in a new session, and hangs it up with `path` for PATH.
    fn check(name: &str, path: &str) {
        let mark = format!("{name}{}", std::process::id());
        let program = Program {
            command: Some("sleep 30 & echo; sleep 30; echo survived".into()),
            ..Program::default()
        };
        let launch = Launch::new(&program, Size { cols: 80, rows: 24 }, &mark);
        // Under nohup, the script would inherit an ignored signal.
        let mut child = Command::new("env")
            .args(["--default-signal=HUP", "setsid"])
            .args(launch.argv())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut printed = BufReader::new(child.stdout.take().unwrap());
        printed.read_line(&mut String::new()).unwrap();
        let argv = launch.hang_up().unwrap();
        let output = Command::new("/bin/sh")
            .args(&argv[1..])
            .env("PATH", path)
            .output()
            .unwrap();
        assert_eq!(hung_up(&mark, &output.stdout), Ok(()));
        child.wait().unwrap();
        assert_eq!(std::io::read_to_string(printed).unwrap(), "");
    }

    #[test]
    fn the_script_and_its_children_end() {
        check("tools", "/usr/bin:/bin");
    }

    #[test]
    fn builtins_are_enough() {
        check("bare", "/nonexistent");
    }

    #[test]
    fn only_the_proof_for_this_mark_counts() {
        assert!(hung_up("a1", b"").is_err());
        assert!(hung_up("a1", b"b2:gone\n").is_err());
        assert!(hung_up("a1", b"a1:left\n").is_err());
    }
}
