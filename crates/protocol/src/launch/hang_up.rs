//! Hanging up a terminal's processes from a second exec, since runtimes leave
//! them running when the socket closes.

use super::{MARK_VARIABLE, clean};

/// Finds the launch script by the mark in its command line, and signals the
/// processes of its session, which are those that a closing terminal reaches:
/// not a daemon, nor the panes of a tmux. Where the script does not lead its
/// session, each process must carry the mark as well. It needs only the
/// shell's builtins, and `sleep` if there is one; `read` skips NUL bytes.
const SCRIPT: &str = r#"
m=$1 v=$2 sid= leader=
has() { while IFS= read -r l || [ -n "$l" ]; do case $l in *"$2"*) return 0;; esac; done <"$1"; return 1; }
look() { l=; read -r l <"$1/stat"; set -f; set -- ${l##*) }; set +f; state=$1 session=$4; }
list() {
  found=
  for p in /proc/[0-9]*; do
    look $p
    [ "$session" = "$sid" ] && [ "$state" != Z ] || continue
    [ "$sid" = "$leader" ] || [ $p = /proc/$leader ] || has $p/environ "$v=$m" || continue
    found="$found ${p#/proc/}"
  done
  [ -n "$found" ]
}
exec 2>/dev/null
[ -r /proc/self/stat ] || { echo "$m:blind"; exit; }
for p in /proc/[0-9]*; do
  has $p/cmdline "7717;start;$m\\" || continue
  look $p
  [ -n "$session" ] || continue
  sid=$session leader=${p#/proc/}
  [ "$sid" = "$leader" ] && break
done
if [ -n "$sid" ] && list; then
  kill -HUP $found; kill -CONT $found
  n=0
  while list; do
    [ $((n+=1)) -gt 20 ] && { echo "$m:left"; exit; }
    sleep 0.1 || { sleep 1; n=$((n+9)); }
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
