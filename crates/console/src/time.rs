//! Reading Kubernetes' times. A library for dates would add much to the download.

/// The seconds since the Unix epoch of a time in RFC 3339 and UTC, as an API server writes all.
pub fn seconds(time: &str) -> Option<i64> {
    let number = |at: usize, digits| time.get(at..at + digits)?.parse::<i64>().ok();
    let (year, month, day) = (number(0, 4)?, number(5, 2)?, number(8, 2)?);
    // Counted from March, a year has its leap day last.
    let (year, month) = (year - i64::from(month < 3), (month + 9) % 12);
    let leap_days = year / 4 - year / 100 + year / 400;
    let days = 365 * year + leap_days + (153 * month + 2) / 5 + day - 719_469;
    Some(((days * 24 + number(11, 2)?) * 60 + number(14, 2)?) * 60 + number(17, 2)?)
}

#[cfg(test)]
#[test]
fn leap_days_count_and_fractions_do_not() {
    for (time, wanted) in [
        ("1970-01-01T00:00:00Z", Some(0)),
        ("2000-02-29T23:59:59Z", Some(951_868_799)),
        ("2024-03-01T00:00:01.500000Z", Some(1_709_251_201)),
        ("2100-03-01T00:00:00Z", Some(4_107_542_400)),
        ("2024-03-01", None),
        ("ééééééééééé", None),
    ] {
        assert_eq!(seconds(time), wanted, "{time}");
    }
}
