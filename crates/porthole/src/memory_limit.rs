//! How much memory the gateway may use.

use std::fs::read_to_string;
use std::path::Path;

use porthole_basics::memory::DEFAULT_LIMIT;

/// Version 1 of cgroups writes a number near 2^63 for no limit.
const UNLIMITED: u64 = 1 << 50;

/// The operator's limit, else that of the process's cgroup, else the default.
pub fn memory_limit(given: Option<u64>) -> usize {
    let groups = || read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = given.or_else(|| of_cgroups(Path::new("/sys/fs/cgroup"), &groups()));
    limit.map_or(DEFAULT_LIMIT, |it| it.try_into().unwrap_or(usize::MAX))
}

/// The least limit of these `groups` and those above them, which are mounted at `root`.
fn of_cgroups(root: &Path, groups: &str) -> Option<u64> {
    let files = groups.lines().flat_map(|line| {
        let (folder, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("", "memory.max", group),
            [_, "memory", group] => ("memory", "memory.limit_in_bytes", group),
            _ => return Vec::new(),
        };
        let above = Path::new(group.trim_start_matches('/')).ancestors();
        Vec::from_iter(above.map(|group| root.join(folder).join(group).join(file)))
    });
    let limits = files.filter_map(|file| read_to_string(file).ok()?.trim().parse().ok());
    limits.min().filter(|limit| *limit < UNLIMITED)
}

#[cfg(test)]
#[test]
fn the_least_limit_counts_in_either_version() {
    let root = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("pod/app/memory.max", "max\n"),
        ("pod/memory.max", "536870912\n"),
        ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ("memory/old/memory.limit_in_bytes", "268435456\n"),
    ] {
        let file = root.path().join(file);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    let limit = |groups| of_cgroups(root.path(), groups);
    assert_eq!(limit("0::/pod/app\n"), Some(512 << 20));
    assert_eq!(limit("5:cpu:/x\n4:memory:/old\n"), Some(256 << 20));
    assert_eq!([limit("0::/"), limit("4:memory:/"), limit("")], [None; 3]);
}
