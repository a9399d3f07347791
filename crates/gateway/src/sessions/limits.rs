//! The operator's settings for sessions.

use std::time::Duration;

use clap::Args;

use crate::config::{count, period};

/// The limits and timers of sessions.
#[derive(Debug, Clone, Copy, Args)]
#[command(next_help_heading = "Sessions")]
pub struct Limits {
    /// The most sessions in all.
    #[arg(long, env = "PORTHOLE_MAX_SESSIONS", value_name = "COUNT", default_value = "2000", value_parser = count(0))]
    pub max_sessions: usize,

    /// The most sessions of one identity in one cluster.
    #[arg(long, env = "PORTHOLE_MAX_SESSIONS_PER_USER", value_name = "COUNT", default_value = "64", value_parser = count(0))]
    pub max_sessions_per_user: usize,

    /// The most guests of one session.
    #[arg(long, env = "PORTHOLE_MAX_GUESTS", value_name = "COUNT", default_value = "16", value_parser = count(0))]
    pub max_guests: usize,

    /// How much of a session's output is kept to replay after a reconnection.
    #[arg(long = "session-buffer", env = "PORTHOLE_SESSION_BUFFER", value_name = "SIZE", default_value = "1MiB", value_parser = size)]
    pub buffer: usize,

    /// The longest message taken on a session socket.
    #[arg(long = "session-max-frame", env = "PORTHOLE_SESSION_MAX_FRAME", value_name = "SIZE", default_value = "64KiB", value_parser = size)]
    pub max_frame: usize,

    /// How long a detached session is kept before it is hung up.
    #[arg(long = "session-grace", env = "PORTHOLE_SESSION_GRACE", value_name = "DURATION", default_value = "5m", value_parser = period)]
    pub grace: Duration,

    /// How long a session with no input and no output is kept.
    #[arg(long = "session-idle", env = "PORTHOLE_SESSION_IDLE", value_name = "DURATION", default_value = "4h", value_parser = period)]
    pub idle: Duration,

    /// How long a session whose token is no longer good waits for a new one.
    #[arg(long = "session-lock-grace", env = "PORTHOLE_SESSION_LOCK_GRACE", value_name = "DURATION", default_value = "1h", value_parser = period)]
    pub lock_grace: Duration,

    /// How long before a token expires to warn its holder.
    #[arg(long = "session-expiry-warning", env = "PORTHOLE_SESSION_EXPIRY_WARNING", value_name = "DURATION", default_value = "2m", value_parser = period)]
    pub expiry_warning: Duration,

    /// How often to ask the cluster whether tokens and exec rights still hold.
    #[arg(long = "session-recheck", env = "PORTHOLE_SESSION_RECHECK", value_name = "DURATION", default_value = "1m", value_parser = period)]
    pub recheck: Duration,

    /// How often to ping a browser. One that misses ten is dropped.
    #[arg(long = "session-heartbeat", env = "PORTHOLE_SESSION_HEARTBEAT", value_name = "DURATION", default_value = "3s", value_parser = period)]
    pub heartbeat: Duration,

    /// How often to ping a session's exec. One that misses three is lost.
    #[arg(long = "session-keep-alive", env = "PORTHOLE_SESSION_KEEP_ALIVE", value_name = "DURATION", default_value = "20s", value_parser = period)]
    pub keep_alive: Duration,
}

/// Reads a number of bytes, such as `65536`, `64KiB` or, as Kubernetes writes it, `1Mi`.
fn size(text: &str) -> Result<usize, &'static str> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - unit.len()].parse::<usize>().ok();
    let unit = match unit.trim().to_ascii_lowercase().trim_end_matches('b') {
        "" => Some(1),
        "k" | "ki" => Some(1 << 10),
        "m" | "mi" => Some(1 << 20),
        _ => None,
    };
    number
        .zip(unit)
        .and_then(|(number, unit)| number.checked_mul(unit))
        .filter(|bytes| (4 << 10..=256 << 20).contains(bytes))
        .ok_or("expected a size from 4KiB to 256MiB, such as 64KiB or 1MiB")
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
}
