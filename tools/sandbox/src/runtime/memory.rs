//! A stand-in for a memory cgroup: it measures from time to time, where the kernel would count.

use std::fs;

/// The bytes in a whole quantity such as `64Mi` or `100M`.
pub fn bytes_in(quantity: &str) -> Option<u64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let unit: u64 = match &quantity[number.len()..] {
        "" => 1,
        "k" => 1000,
        "M" => 1_000_000,
        "G" => 1_000_000_000,
        "Ki" => 1 << 10,
        "Mi" => 1 << 20,
        "Gi" => 1 << 30,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(unit)
}

/// The anonymous memory of a process and its descendants, in bytes.
pub(super) fn used_by(pid: u32) -> u64 {
    let read = |name: &str| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let status = read("status");
    let own = (status.lines().find_map(|it| it.strip_prefix("RssAnon:")))
        .and_then(|it| it.trim_end_matches("kB").trim().parse::<u64>().ok());
    let children = read(&format!("task/{pid}/children"));
    let children = children.split_whitespace().filter_map(|it| it.parse().ok());
    own.unwrap_or_default() * 1024 + children.map(used_by).sum::<u64>()
}

#[cfg(test)]
#[test]
fn a_quantity_is_read_in_either_kind_of_unit() {
    let read = ["32Mi", "5M", "7", "1.5Gi", ""].map(bytes_in);
    assert_eq!(read, [Some(32 << 20), Some(5_000_000), Some(7), None, None]);
}
