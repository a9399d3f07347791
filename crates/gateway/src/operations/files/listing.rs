//! What is in a folder, and where the terminals are.

use std::collections::{BTreeMap, BTreeSet};

use porthole_protocol::operation::{Entry, Event};

use super::at_path;
use crate::operations::{Ended, Job, script};

const MAX_ENTRIES: usize = 5000;
const MAX_OUTPUT: usize = 4 * 1024 * 1024;

/// Prints the folder's path and a NUL, then records that end in `/`, which no
/// name holds. The shell finds the entries; `stat`, if any, adds to them.
const LIST: &str = r#"
most=$2 n=0
[ -z "$1" ] || [ -d "$1" ] || fail "There is no folder $1"
[ -z "$1" ] || cd "$1" || exit
[ -r . ] || fail "The container’s user may not read $PWD"
printf '%s\000' "$PWD"
details() { [ $# = 0 ] || stat -L -c 's %s %Y %n/' "$@" 2>/dev/null; }
set --
for f in .* *; do
  case $f in .|..) continue;; esac
  l=-; [ -L "./$f" ] && l=l
  if [ -d "./$f" ]; then k=d; elif [ -f "./$f" ]; then k=f
  elif [ -e "./$f" ] || [ $l = l ]; then k=o; else continue; fi
  n=$((n + 1)); [ $n -le $most ] || { printf more/; break; }
  printf 'e %s %s %s/' $k $l "$f"
  set -- "$@" "./$f"; [ $# -lt 200 ] || { details "$@"; set --; }
done
details "$@"; exit 0"#;

/// Finds the terminals by their launch scripts, and prints the directory of
/// the process in the foreground of each, with a NUL. One that cannot be read
/// is empty. This script finds itself too, but has no terminal.
const DIRECTORIES: &str = r#"
for f in $(guard; grep -l '7717;start;' /proc/[0-9]*/cmdline 2>/dev/null); do
  read -r l <"${f%/*}/stat" || continue
  set -- ${l##*) }
  [ "$6" = -1 ] && continue
  cd -P "/proc/$6/cwd" 2>/dev/null && printf %s "$PWD"
  printf '\000'
done; exit 0"#;

/// Sends the entries of the folder `path`.
pub async fn list(job: &Job, path: &str) -> Ended {
    let body = match path {
        "" => LIST.to_owned(),
        _ => at_path(path, LIST)?,
    };
    let output = script::output(job, &body, &[path, &MAX_ENTRIES.to_string()], MAX_OUTPUT).await?;
    job.events.send(parse(&output)).await;
    Ok(String::new())
}

/// Sends the working directories of the container's terminals.
pub async fn directories(job: &Job) -> Ended {
    let output = script::output(job, DIRECTORIES, &[], MAX_OUTPUT).await?;
    let output = String::from_utf8_lossy(&output);
    let distinct: BTreeSet<_> = output.split_terminator('\0').map(str::to_owned).collect();
    let event = Event::Directories(distinct.into_iter().collect());
    job.events.send(event).await;
    Ok(String::new())
}

fn parse(output: &[u8]) -> Event {
    let output = String::from_utf8_lossy(output);
    let (path, records) = output.split_once('\0').unwrap_or_default();
    let (mut entries, mut whole) = (BTreeMap::new(), true);
    let mut records = records.split('/');
    while let Some(record) = records.next() {
        let fields: Vec<_> = record.trim_start_matches('\n').splitn(4, ' ').collect();
        match fields[..] {
            ["e", _, _, "" | "." | ".."] => {}
            ["e", kind @ ("d" | "f" | "o"), link, name] if entries.len() < MAX_ENTRIES => {
                let entry = Entry {
                    name: name.to_owned(),
                    kind: kind.parse().unwrap_or('o'),
                    link: link == "l",
                    details: None,
                };
                entries.insert(name.to_owned(), entry);
            }
            ["s", size, time, "."] => {
                if let Some(entry) = records.next().and_then(|name| entries.get_mut(name)) {
                    entry.details = size.parse().ok().zip(time.parse().ok());
                }
            }
            ["more"] => whole = false,
            _ => {}
        }
    }
    let mut entries: Vec<_> = entries.into_values().collect();
    entries.sort_by_key(|entry| entry.kind != 'd');
    Event::Listing(path.to_owned(), entries, whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_never_leads_out_of_its_folder() {
        let listing = parse(b"/a\0e f - ../e f - ./e f - /");
        assert!(matches!(listing, Event::Listing(_, entries, _) if entries.is_empty()));
    }

    #[test]
    fn fuzz_any_name_is_listed_as_it_is_and_damage_makes_no_path() {
        let words = ["e f - ", "s 1 2 .", "more", "."];
        porthole_fuzz::run(2000, |fuzzer| {
            let names = (0..4).map(|_| fuzzer.string(&words, 4).replace(['/', '\0'], ""));
            let mut names: BTreeSet<_> = names.collect();
            names.retain(|name| !["", ".", ".."].contains(&name.as_str()));
            let found = names.iter().map(|name| format!("e f l {name}/"));
            let details = names
                .iter()
                .map(|name| format!("s {} 7 ./{name}/\n", name.len()));
            let output = format!("/a b\0{}", found.chain(details).collect::<String>());
            let entry = |name: &String| Entry {
                name: name.clone(),
                kind: 'f',
                link: true,
                details: Some((name.len() as u64, 7)),
            };
            let listed = |output: &[u8]| match parse(output) {
                Event::Listing(path, entries, whole) => (path, entries, whole),
                other => panic!("{other:?}"),
            };
            let entries = names.iter().map(entry).collect();
            assert_eq!(listed(output.as_bytes()), ("/a b".into(), entries, true));

            for entry in listed(&fuzzer.bytes(&[output], &words)).1 {
                assert!(!entry.name.contains('/') && !["", ".", ".."].contains(&&*entry.name));
                assert!("dfo".contains(entry.kind));
            }
        });
    }
}
