//! The user's preferences, which the browser keeps between visits.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The font sizes on offer, in pixels.
pub const FONT_SIZES: RangeInclusive<u8> = 8..=32;

/// The stored form. A missing field takes its default and an unknown one is
/// ignored, so fields can be added without a migration.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// `system`, `light` or `dark`.
    pub theme: String,
    pub font_size: u8,
    /// `auto`, `webgl` or `dom`.
    pub renderer: String,
    pub screen_reader: bool,
    /// Whether keys may be drawn before the pod has echoed them, on a slow link.
    pub local_echo: bool,
    /// Whether new shells are durable, where that is offered.
    pub durable: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            theme: "system".into(),
            font_size: 14,
            renderer: "auto".into(),
            screen_reader: false,
            local_echo: true,
            durable: false,
        }
    }
}
