//! Downloads and uploads. Both stream, at the pace of the slower end.

use bytes::Bytes;
use porthole_protocol::operation::{Event, Stop};
use tokio::sync::mpsc;

use super::at_path;
use super::checksum::{Checksum, FIND_TOOL};
use crate::audit::Activity;
use crate::operations::download::Download;
use crate::operations::script::{self, Piece, Script, Stdin};
use crate::operations::{Ended, Job, problem};

/// Says what kind of thing it is, its size and the checksum tool; prints it;
/// and says its checksum. A file that the kernel makes up has no size or sum to
/// go by. The files of a ConfigMap or Secret volume are links, so there `tar`
/// follows links. GNU's exits with 1 when a file changed as it was read.
const DOWNLOAD: &str = r#"
exec 4>&1
if [ -d "$1" ]; then
  command -v tar >/dev/null || fail 'The container has no tar, so download the files one by one.'
  h=; [ -L "$1/..data" ] && h=h
  cd "$1" && n=./${PWD##*/} && cd .. || exit
  [ -L "$n" ] && n=$n/.
  { tee /proc/self/fd/4 </dev/null; } 2>/dev/null || sum=
  say folder - $sum
  pack() {
    tar -c${h}f - "$n" && return
    [ $? = 1 ] && case $(guard; tar --version 2>&1) in *GNU*) printf 'changed ' >&5;; *) false;; esac
  }
  part() { guard; "$@" || echo failed >&5; }
  s=$(guard; exec 5>&1; if [ -n "$sum" ]; then part pack | part tee /proc/self/fd/4 | $sum; else part pack >&4; fi)
  case $s in *failed*) exit 1;; esac
else
  [ -e "$1" ] || fail "There is no file $1"
  [ -f "$1" ] || fail "$1 is not a regular file."
  exec 5<"$1" 6<"$1"
  size=$(guard; stat -L -c %s "$1" 2>/dev/null || wc -c <"$1") || exit
  case $size:$(guard; stat -f -c %T "$1" 2>/dev/null) in 0:*|*:proc|*:sysfs) size=- sum=;; esac
  say file $size $sum
  s=$(guard; if [ -n "$sum" ]; then $sum <&5 & fi; cat <&6 >&4; c=$?; wait; exit $c) || exit
fi
say "$s""#;

/// The checksum of the start of a file that has grown.
const SUM_OF_START: &str = r#"head -c "$2" <"$1" | $sum"#;

/// Reads exactly the file's bytes, since v4 cannot end stdin, and says their
/// checksum. Only when the gateway agrees does the file get its name. A link is
/// followed step by step, since `readlink -f` would lead out of `/proc/<pid>/`.
///
/// `dd` writes 8 MiB at a time, and each part is read back for the checksum
/// while the next arrives. Busybox's `head` and `wc` go byte by byte, so they
/// are only the fallback. That `head` also reads ahead, so it takes the file in
/// one part, and hides why a write failed, so `cat` writes for it.
const UPLOAD: &str = r#"
f=$1 size=$2 overwrite=$3
[ -d "$f" ] && fail "$f is a folder."
taken() { [ -z "$overwrite" ] && { [ -e "$f" ] || [ -L "$f" ]; } && say exists; }
taken && exit
n=0
while [ -L "$f" ]; do
  to=$(readlink "$f" && echo .) && [ $((n += 1)) -le 40 ] || fail "The link $1 cannot be followed."
  case $to in /*) f=${to%??};; *) f=${f%/*}/${to%??};; esac
done
[ -e "$f" ] && ! [ -f "$f" ] && fail "$f is not a regular file."
t=${f%/*}/.porthole-$m
trap 'rm -f "$t" 2>/dev/null' EXIT; trap 'exit 1' HUP INT TERM PIPE
[ -e "$f" ] && umask 077
why=$({ true >"$t"; } 2>&1) || fail "Cannot write in ${f%/*}/: ${why##*: }"
dd='dd iflag=fullblock status=none'
if { $dd count=0 && stat -c %s "$t"; } </dev/null >/dev/null 2>&1; then
  step=8388608
  blocks() { [ $1 = 0 ] || [ $2 = 0 ] || $dd count=$1 bs=$2; }
  take() { blocks $(($1 / 65536)) 65536 && blocks 1 $(($1 % 65536)); }
  length() { stat -c %s "$t"; }
else
  step=$size
  take() { head -c $1 | cat; }
  length() { wc -c <"$t"; }
fi
receive() {
  at=0
  while [ $at != $size ]; do
    n=$((size - at < step ? size - at : step)); at=$((at + n))
    take $n >>"$t" && [ $(length) = $at ] || { echo failed >&6; break; }
    if [ -n "$sum" ]; then wait; cat <&5 & fi
  done
  wait
}
say ready $sum
s=$(exec 5<"$t" 6>&1; receive | ${sum:-cat})
case $s in *failed*) fail 'The file could not be written.';; esac
say "$s"
read -r answer && [ "$answer" = "keep" ] || exit
taken && exit
if [ -e "$f" ]; then
  chown "$(stat -c %u:%g "$f")" "$t" 2>/dev/null || chgrp "$(stat -c %g "$f")" "$t" 2>/dev/null
  mode=$(stat -c %a "$f") && chmod $mode "$t" || exit
fi
mv -f "$t" "$f""#;

/// The next thing that `script` says.
async fn hear(script: &mut Script) -> Result<String, Stop> {
    match script.next_or_fail().await? {
        Some(Piece::Said(words)) if words == "exists" => Err(Stop::Exists),
        Some(Piece::Said(words)) => Ok(words),
        _ => Err(problem("The container’s shell gave an unexpected answer.")),
    }
}

/// Sends the file or folder at `path` to the browser. Of a file that grows,
/// such as a log, that is as much as it held at the start.
pub async fn download(job: &Job, path: &str, activity: &mut Activity) -> Ended {
    let body = at_path(path, &format!("{FIND_TOOL}{DOWNLOAD}"))?;
    let mut script = Script::start(job, &job.target, &body, &[path], Stdin::Unused).await?;
    let header = hear(&mut script).await?;
    let mut words = header.split(' ');
    let suffix = match words.next() {
        Some("folder") => ".tar",
        _ => "",
    };
    let size: Option<u64> = words.next().and_then(|size| size.parse().ok());
    let mut checksum = Checksum::of_tool(words.next().unwrap_or_default());
    let name = path.rsplit('/').find(|part| !part.is_empty());
    let name = format!("{}{suffix}", name.unwrap_or("root"));

    let mut download = Download::offer(job, name, size).await?;
    let mut printed = String::new();
    while let Some(piece) = script.next_or_fail().await? {
        match piece {
            Piece::Out(mut bytes) => {
                let room = size.map_or(u64::MAX, |size| size - download.sent);
                bytes.truncate(room.try_into().unwrap_or(usize::MAX));
                checksum.update(&bytes);
                download.write(bytes).await?;
                activity.set("bytes", download.sent);
            }
            Piece::Said(words) => printed = words,
            _ => {}
        }
    }
    drop(script);
    let (printed, caveat) = match printed.strip_prefix("changed ") {
        Some(sum) => (sum, "Some files changed while they were read. "),
        None => (printed.as_str(), ""),
    };
    let verdict = match (size, checksum.confirm(printed)) {
        (Some(size), _) if download.sent < size => Err(problem(format!(
            "Only {} of {size} bytes came; the file may have shrunk.",
            download.sent
        ))),
        (Some(size), Err(_)) => {
            let body = at_path(path, &format!("{FIND_TOOL}{SUM_OF_START}"))?;
            let printed = script::output(job, &body, &[path, &size.to_string()], 1024).await?;
            checksum.confirm(&String::from_utf8_lossy(&printed))
        }
        (_, verdict) => verdict,
    }?;
    download.finish().await?;
    Ok(format!("{caveat}{verdict}"))
}

/// Writes `size` bytes of `pieces` to `path`, or leaves it as it was.
pub async fn upload(
    job: &Job,
    path: &str,
    size: u64,
    overwrite: bool,
    mut pieces: mpsc::Receiver<Bytes>,
) -> Ended {
    let body = at_path(path, &format!("{FIND_TOOL}{UPLOAD}"))?;
    let arguments = [path, &size.to_string(), if overwrite { "yes" } else { "" }];
    let mut script = Script::start(job, &job.target, &body, &arguments, Stdin::Read).await?;
    let ready = hear(&mut script).await?;
    let mut checksum = Checksum::of_tool(ready.trim_start_matches("ready "));
    let input = script.input();

    let sending = async {
        let mut sent = 0;
        loop {
            if sent == 0 || sent < size {
                job.events.send(Event::Progress(sent, Some(size))).await;
            }
            let Some(piece) = pieces.recv().await else {
                return problem("The page stopped sending.");
            };
            sent += piece.len() as u64;
            if sent > size {
                return problem("The page sent more than the file’s size.");
            }
            checksum.update(&piece);
            // If stdin has closed, the script's output says why.
            input.send(piece).await.ok();
        }
    };
    let printed = tokio::select! {
        stop = sending => return Err(stop),
        printed = hear(&mut script) => printed?,
    };
    let verdict = checksum.confirm(&printed)?;
    // The last progress tells the page that it is too late to cancel.
    job.events.send(Event::Progress(size, Some(size))).await;
    input.send(Bytes::from_static(b"keep\n")).await.ok();
    match script.next_or_fail().await? {
        None => Ok(verdict),
        Some(_) => Err(Stop::Exists),
    }
}
