//! The 7-bit character sets: line drawing, and the national replacement sets.

/// What DEC Special Graphics shows for `` ` `` to `~`.
const GRAPHICS: &str = "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

/// The characters that a national set may replace.
const NATIONAL: &str = "#@[\\]^_`{|}~";

/// A character set, as the letter that selects it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Charset(u8);

impl Default for Charset {
    fn default() -> Charset {
        Charset(b'B')
    }
}

impl Charset {
    /// The set that `letter` selects, if there is one.
    pub fn named(letter: u8) -> Option<Charset> {
        let set = Charset(letter);
        (matches!(letter, b'0' | b'B') || set.national().is_some()).then_some(set)
    }

    fn national(self) -> Option<&'static str> {
        Some(match self.0 {
            b'A' => "£@[\\]^_`{|}~",
            b'4' => "£¾i½|^_`¨f¼´",
            b'C' | b'5' => "#@ÄÖÅÜ_éäöåü",
            b'R' => "£à°ç§^_`éùè¨",
            b'Q' => "#àâçêî_ôéùèû",
            b'K' => "#§ÄÖÜ^_`äöüß",
            b'Y' => "£§°çé^_ùàòèì",
            b'E' | b'6' => "#ÄÆØÅÜ_äæøåü",
            b'Z' => "£§¡Ñ¿^_`°ñç~",
            b'H' | b'7' => "#ÉÄÖÅÜ_éäöåü",
            b'=' => "ùàéçêîèôäöüû",
            _ => return None,
        })
    }

    /// What `c` shows as.
    #[inline]
    pub fn map(self, c: char) -> char {
        if self == Charset::default() || !c.is_ascii() {
            return c;
        }
        let replacement = match (self.0, c) {
            (b'0', '`'..='~') => GRAPHICS.chars().nth(c as usize - '`' as usize),
            _ => self
                .national()
                .and_then(|set| set.chars().nth(NATIONAL.find(c)?)),
        };
        replacement.unwrap_or(c)
    }

    /// A character that shows as `c`.
    pub fn unmap(self, c: char) -> char {
        if self == Charset::default() {
            return c;
        }
        (' '..='~')
            .find(|&source| self.map(source) == c)
            .unwrap_or(c)
    }

    /// The sequence that puts this set in `slot`.
    pub fn designation(self, slot: usize) -> String {
        String::from_iter(['\x1b', ['(', ')', '*', '+'][slot], self.0.into()])
    }
}

/// The four slots, G0 to G3, and which is in use.
#[derive(Default)]
pub struct Charsets {
    slots: [Charset; 4],
    shifted: usize,
    /// The shifted slot's set, unless restoring the cursor brought another.
    pub active: Charset,
}

impl Charsets {
    /// Puts `set` in `slot`.
    pub fn designate(&mut self, slot: usize, set: Charset) {
        self.slots[slot] = set;
        if slot == self.shifted {
            self.active = set;
        }
    }

    /// Starts to use `slot`.
    pub fn shift(&mut self, slot: usize) {
        self.shifted = slot;
        self.active = self.slots[slot];
    }

    /// Whether the active set is one that only restoring the cursor can bring back.
    pub fn is_restored(&self) -> bool {
        self.active != self.slots[self.shifted]
    }

    /// The sequence that puts the active set in the shifted slot.
    pub fn active_designation(&self) -> String {
        self.active.designation(self.shifted)
    }

    /// The sequences that set up the slots and the shift after a reset.
    pub fn sequences(&self) -> String {
        let slots = self.slots.iter().enumerate();
        let changed = slots.filter(|(_, set)| **set != Charset::default());
        let designations: String = changed.map(|(slot, set)| set.designation(slot)).collect();
        designations + ["", "\x0e", "\x1bn", "\x1bo"][self.shifted]
    }
}
