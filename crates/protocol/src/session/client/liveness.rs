//! Telling a dead link from a quiet one, with timers that may run late.
//!
//! Silence alone proves nothing, because a page that was asleep or busy has
//! not yet been given its messages. It only leads to a ping, and the link is
//! dead when that goes unanswered for a while and for two ticks.

/// How long a hello may go without so much as a heartbeat.
const HELLO_PATIENCE: u64 = 10_000;
/// How long input may go unanswered before a ping.
const INPUT_PATIENCE: u64 = 100;
/// The bounds on how long a ping may go unanswered.
const PING_PATIENCE: (u64, u64) = (500, 3_000);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Alive,
    Ping,
    Dead,
}

#[derive(Debug, Default)]
pub(super) struct Liveness {
    connected: u64,
    heard: u64,
    heartbeat: u64,
    patience: u64,
    /// Whether input was sent since the gateway was last heard.
    typed: bool,
    /// The tick that first saw `typed`.
    typed_at: Option<u64>,
    /// When an answer is due, and how many ticks have passed since it was asked for.
    awaited: Option<(u64, u8)>,
    welcomed: bool,
}

impl Liveness {
    pub(super) fn new(now: u64) -> Self {
        let mut liveness = Self {
            connected: now,
            ..Self::default()
        };
        liveness.heard(now);
        liveness
    }

    pub(super) fn welcomed(&mut self, now: u64, heartbeat: u32) {
        let round_trip = now.saturating_sub(self.connected);
        self.patience = (3 * round_trip).clamp(PING_PATIENCE.0, PING_PATIENCE.1);
        self.heartbeat = heartbeat.into();
        self.welcomed = true;
        self.heard(now);
    }

    pub(super) fn heard(&mut self, now: u64) {
        self.heard = now;
        (self.typed, self.typed_at) = (false, None);
        self.awaited = (!self.welcomed).then_some((now + HELLO_PATIENCE, 0));
    }

    pub(super) fn typed(&mut self) {
        self.typed = true;
    }

    /// Starts waiting for an answer, and says whether to send a ping.
    pub(super) fn probe(&mut self, now: u64) -> bool {
        let idle = self.awaited.is_none();
        self.awaited.get_or_insert((now + self.patience, 0));
        idle
    }

    pub(super) fn tick(&mut self, now: u64) -> Verdict {
        if let Some((due, ticks)) = &mut self.awaited {
            *ticks = ticks.saturating_add(1);
            let dead = now >= *due && *ticks >= 2;
            return if dead { Verdict::Dead } else { Verdict::Alive };
        }
        let unanswered = self.typed && now >= *self.typed_at.get_or_insert(now) + INPUT_PATIENCE;
        if (unanswered || now > self.heard + 2 * self.heartbeat) && self.probe(now) {
            return Verdict::Ping;
        }
        Verdict::Alive
    }
}
