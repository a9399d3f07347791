//! Reading a setting's value. No message quotes it, since it may be a secret.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use http::uri::Authority;
use ipnet::IpNet;
use porthole_gateway::settings::RecordingMode;
use porthole_protocol::api::DurableShells;
use porthole_protocol::target::{encode, is_name};

const DAY: u64 = 24 * 3600;

/// A value, or what was expected.
type Parsed<T> = Result<T, &'static str>;

pub fn boolean(text: &str) -> Parsed<bool> {
    match &*text.to_ascii_lowercase() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// A whole number from `least` to `most`.
pub fn whole<T>(least: T, most: T) -> impl TypedValueParser<Value = T>
where
    T: FromStr + PartialOrd + Display + Copy + Send + Sync + 'static,
{
    move |text: &str| match text.parse() {
        Ok(number) if (least..=most).contains(&number) => Ok(number),
        _ if text.parse::<i128>().is_ok() => Err(format!("expected {least} to {most}")),
        _ => Err("expected a whole number, with no point, comma or unit".into()),
    }
}

/// A whole number from `least` to a million.
pub fn count(least: usize) -> impl TypedValueParser<Value = usize> {
    whole(least, 1_000_000)
}

/// A number of bytes, such as `65536`, `64KiB` or, as Kubernetes writes it, `1Mi`.
fn bytes(text: &str, range: RangeInclusive<u64>) -> Option<u64> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - unit.len()].parse::<u64>().ok()?;
    let unit = match unit.trim().to_ascii_lowercase().trim_end_matches('b') {
        "" => 1,
        "k" | "ki" => 1 << 10,
        "m" | "mi" => 1 << 20,
        "g" | "gi" => 1 << 30,
        "t" | "ti" => 1 << 40,
        _ => return None,
    };
    number.checked_mul(unit).filter(|it| range.contains(it))
}

/// The size of a buffer.
pub fn size(text: &str) -> Parsed<usize> {
    let size = bytes(text, 4 << 10..=256 << 20).map(|it| it as usize);
    size.ok_or("expected a size from 4KiB to 256MiB, such as 64KiB or 1MiB")
}

pub fn memory(text: &str) -> Parsed<u64> {
    bytes(text, 128 << 20..=1 << 40)
        .ok_or("expected a size from 128MiB to 1TiB, such as 512MiB or 2GiB")
}

/// How much may be written.
pub fn volume(text: &str) -> Parsed<u64> {
    bytes(text, 64 << 10..=1 << 50)
        .ok_or("expected a size from 64KiB to 1024TiB, such as 32MiB or 10GiB")
}

fn duration(text: &str, seconds: RangeInclusive<u64>) -> Option<Duration> {
    let range = Duration::from_secs(*seconds.start())..=Duration::from_secs(*seconds.end());
    let duration = humantime::parse_duration(text).ok();
    duration.filter(|duration| range.contains(duration))
}

pub fn period(text: &str) -> Parsed<Duration> {
    let period = period_or_zero(text).ok().filter(|period| !period.is_zero());
    period.ok_or("expected a duration above zero and up to a year, such as 500ms, 30s or 5m")
}

pub fn period_or_zero(text: &str) -> Parsed<Duration> {
    duration(text, 0..=365 * DAY).ok_or("expected a duration up to a year, such as 0s, 30s or 10m")
}

pub fn retention(text: &str) -> Parsed<Duration> {
    duration(text, 1..=50 * 366 * DAY)
        .ok_or("expected a duration from 1s to 50y, such as 12h, 90d or 7y")
}

/// An address to listen on.
pub fn address(text: &str) -> Parsed<SocketAddr> {
    let all = text.trim().to_socket_addrs().ok();
    all.and_then(|mut all| all.next())
        .ok_or("expected HOST:PORT, such as 127.0.0.1:8080 or 0.0.0.0:8080")
}

/// An address or a CIDR range.
pub fn range(text: &str) -> Parsed<IpNet> {
    let text = text.trim();
    (text.parse())
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "expected addresses or ranges, such as 127.0.0.1 or 10.0.0.0/8")
}

pub fn peer(text: &str) -> Parsed<String> {
    let is_whole = |authority: &Authority| {
        authority.port_u16().is_some_and(|port| port > 0)
            && !authority.host().is_empty()
            && !authority.as_str().contains('@')
    };
    let authority = text.trim().parse().ok().filter(is_whole);
    let authority = authority.ok_or("expected HOST:PORT, such as porthole-peers:8443")?;
    Ok(authority.to_string())
}

/// Whether `name` can stand as it is between two slashes of a URL.
pub fn is_segment(name: &str) -> bool {
    encode(name) == name && !name.trim_matches('.').is_empty()
}

/// Gives `/a/b`, or nothing for the root.
pub fn base_path(text: &str) -> Parsed<String> {
    let segments = text.trim().split('/').filter(|segment| !segment.is_empty());
    let parts = segments.map(|segment| is_segment(segment).then(|| format!("/{segment}")));
    (parts.collect::<Option<_>>())
        .ok_or("expected a path of letters, digits and -._~, such as /porthole")
}

pub fn image(text: &str) -> Parsed<String> {
    let text = text.trim();
    (!text.is_empty() && text.chars().all(|c| c.is_ascii_graphic()))
        .then(|| text.into())
        .ok_or("expected an image, such as busybox:1.37")
}

pub fn namespace(text: &str) -> Parsed<String> {
    let name = is_name(text.trim()).then(|| text.trim().into());
    name.ok_or("expected a namespace, such as node-shells")
}

pub fn durable_shells() -> impl TypedValueParser<Value = DurableShells> {
    let names = PossibleValuesParser::new([
        PossibleValue::new("off").help("None does"),
        PossibleValue::new("offered").help("Users choose"),
        PossibleValue::new("always").help("Every shell that can"),
    ]);
    names.map(|name| match &*name {
        "off" => DurableShells::Off,
        "offered" => DurableShells::Offered,
        _ => DurableShells::Always,
    })
}

pub fn recording_mode() -> impl TypedValueParser<Value = RecordingMode> {
    let names = PossibleValuesParser::new([
        PossibleValue::new("off").help("Record nothing"),
        PossibleValue::new("on").help("Record what can be, and say so when it cannot"),
        PossibleValue::new("required").help("Refuse or end what cannot be recorded"),
    ]);
    names.map(|name| match &*name {
        "off" => RecordingMode::Off,
        "on" => RecordingMode::On,
        _ => RecordingMode::Required,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        for text in ["65536", "64KiB", "64Ki", " 64 kb"] {
            assert_eq!(size(text), Ok(65536), "{text}");
        }
        for text in ["", "MiB", "1", "-4096", "1.5MiB", "1GiB", "257MiB"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_base_path_is_taken_with_or_without_slashes() {
        for text in ["tools/porthole", "/tools/porthole/", " //tools//porthole"] {
            assert_eq!(base_path(text).as_deref(), Ok("/tools/porthole"));
        }
        assert_eq!(base_path("/").as_deref(), Ok(""));
        for text in ["/a b", "/..", "https://host/a", "/{a}"] {
            assert!(base_path(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_peer_is_a_host_and_a_port() {
        for text in ["peers.tools.svc:8443", " 10.0.0.1:1", "[::1]:8443"] {
            assert_eq!(peer(text).as_deref(), Ok(text.trim()));
        }
        for text in ["peers", "https://peers:8443", ":8443", "a@b:1", "a:0"] {
            assert!(peer(text).is_err(), "{text}");
        }
    }
}
