//! Hanging up a terminal's processes from a second exec, since runtimes leave
//! them running when the socket closes.

use super::{MARK_VARIABLE, clean};

/// Finds the launch script by the mark in its command line, and signals the
/// processes of its session, which are those that a closing terminal reaches:
/// not a daemon, nor the panes of a tmux. Where the script does not lead its
/// session, each process must carry the mark as well. They are stopped first,
/// so that none forks a child unseen.
///
/// It needs only the shell's builtins. But `read`, which skips NUL bytes, takes
/// a byte at a time, so `grep` narrows each search where there is one.
const SCRIPT: &str = r#"
m=$1 v=$2 sid= leader=
exec 2>/dev/null
narrow() { grep -lF -e "$@"; }
has() { while read -r l || [ -n "$l" ]; do case $l in *"$2"*) return 0;; esac; done <"$1"; return 1; }
look() {
  p=${1#/proc/}; p=${p%/*}; l=; read -r l </proc/$p/stat
  set -f; set -- ${l##*) }; set +f; state=$1 session=$4
}
list() {
  found=
  for f in $(narrow " $sid " /proc/[0-9]*/stat); do
    look $f
    [ "$session" = "$sid" ] && [ "$state" != Z ] || continue
    [ "$sid" = "$leader" ] || [ $p = "$leader" ] || has /proc/$p/environ "$v=$m" || continue
    found="$found $p"
  done
  [ -n "$found" ]
}
[ -r /proc/self/stat ] || { echo "$m:blind"; exit; }
scripts=$(narrow "$m" /proc/[0-9]*/cmdline)
# This command holds the mark too, so a grep that works has found something.
[ -n "$scripts" ] || { narrow() { shift; echo "$@"; }; scripts=/proc/[0-9]*/cmdline; }
for f in $scripts; do
  [ $f != /proc/$$/cmdline ] && has $f "7717;start;$m\\" || continue
  look $f
  [ -n "$session" ] || continue
  sid=$session leader=$p
  [ "$sid" = "$leader" ] && break
done
if [ -n "$sid" ]; then
  frozen=
  for n in 1 2 3 4; do
    list && [ "$found" != "$frozen" ] || break
    kill -STOP $found; frozen=$found
  done
  [ -z "$found" ] || { kill -HUP $found; kill -CONT $found; }
  for pause in 0.05 0.2 1 1 ''; do
    list || break
    [ -n "$pause" ] || { echo "$m:left"; exit; }
    sleep $pause || { n=0; while [ $((n+=1)) -lt 50000 ]; do :; done; }
  done
fi
echo "$m:gone"
"#;

/// The command that hangs up the terminal launched with `mark`. Run it in the
/// same container with no terminal, and give its output to [`hung_up`].
pub fn hang_up(mark: &str) -> Vec<String> {
    ["sh", "-c", SCRIPT, "hang-up", &clean(mark), MARK_VARIABLE]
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

    use super::*;
    use crate::channel::Size;
    use crate::launch::{Launch, Program};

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
