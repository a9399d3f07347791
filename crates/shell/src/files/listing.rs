//! Reading what is in a folder, and where the terminals are.

use std::collections::{BTreeMap, BTreeSet};

use porthole_protocol::operation::{Entry, Event};

pub(super) const MAX_ENTRIES: usize = 5000;

/// What [`directories`](super::directories) printed, as an [`Event::Directories`].
pub fn read_directories(output: &[u8]) -> Event {
    let output = String::from_utf8_lossy(output);
    let distinct: BTreeSet<_> = output.split_terminator('\0').map(str::to_owned).collect();
    Event::Directories(distinct.into_iter().collect())
}

/// What [`list`](super::list) printed, as an [`Event::Listing`] or [`Event::IsFile`].
pub fn read_listing(output: &[u8]) -> Event {
    if output.is_empty() {
        return Event::IsFile;
    }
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

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn an_entry_never_leads_out_of_its_folder() {
        let listing = read_listing(b"/a\0e f - ../e f - ./e f - /");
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
            let listed = |output: &[u8]| match read_listing(output) {
                Event::Listing(path, entries, whole) => (path, entries, whole),
                Event::IsFile => Default::default(),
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
