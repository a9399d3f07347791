//! The operator's settings for sessions.

use std::time::Duration;

/// The limits and timers of sessions.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub max_sessions: usize,
    pub max_sessions_per_user: usize,
    pub max_guests: usize,
    pub buffer: usize,
    pub max_frame: usize,
    pub grace: Duration,
    pub idle: Duration,
    pub lock_grace: Duration,
    pub expiry_warning: Duration,
    pub recheck: Duration,
    pub heartbeat: Duration,
    pub keep_alive: Duration,
}
