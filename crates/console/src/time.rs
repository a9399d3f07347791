//! Reading and writing Kubernetes' times. A library for dates would add much to the download.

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

/// `seconds` since the Unix epoch as a date and a time of day in UTC, with no zone.
pub fn text(seconds: u64) -> String {
    let (days, time) = (seconds / 86_400 + 719_468, seconds % 86_400);
    // The calendar repeats every 400 years, which are counted from March.
    let (era, day) = (days / 146_097, days % 146_097);
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let day = day - (153 * month + 2) / 5 + 1;
    let (year, month) = (
        400 * era + year + u64::from(month >= 10),
        (month + 2) % 12 + 1,
    );
    let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")
}

/// Reads what [`text`] writes, also with a `Z` or without its seconds, if there is such a time.
pub fn typed(time: &str) -> Option<u64> {
    let time = time.strip_suffix('Z').unwrap_or(time);
    let whole = format!("{time}{}", if time.len() == 16 { ":00" } else { "" });
    let read = u64::try_from(seconds(&whole)?).ok()?;
    (text(read) == whole).then_some(read)
}

#[cfg(test)]
#[test]
fn only_a_real_time_is_taken_as_typed() {
    for at in (0..5_000_000_000).step_by(86_399) {
        assert_eq!(typed(&text(at)), Some(at));
    }
    assert_eq!(typed("1970-01-01T00:01Z"), Some(60));
    for time in [
        "2025-02-29T00:00",
        "1969-01-01T00:00",
        "1970-01-01T00:00:00+01:00",
        "noon",
    ] {
        assert_eq!(typed(time), None, "{time}");
    }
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
