//! The modes that are only switches, grouped by which resets clear them in xterm.js.

/// Modes that a soft reset clears.
#[derive(Default)]
pub struct SoftModes {
    /// Printing moves the rest of the row right.
    pub insert: bool,
    /// Rows are counted from the scroll region.
    pub origin: bool,
    /// Text stops at the right edge.
    pub no_wrap: bool,
    /// A backspace follows a wrapped line upwards.
    pub reverse_wrap: bool,
    /// The keypad sends escape sequences.
    pub application_keypad: bool,
    /// The cursor's shape and blinking, 0 for the default.
    pub cursor_style: usize,
    application_cursor: bool,
    focus_reports: bool,
    bracketed_paste: bool,
}

/// All the modes.
#[derive(Default)]
pub struct Modes {
    /// Cleared by both resets.
    pub soft: SoftModes,
    /// A line feed also returns the carriage. No reset clears this.
    pub newline: bool,
    /// Cleared by a soft reset only.
    cursor_hidden: bool,
    /// An option of the page until a program sets it. No reset clears this.
    cursor_blink: Option<bool>,
    /// The numbers of the private modes in force. Cleared by a full reset only.
    mouse_protocol: Option<u16>,
    mouse_encoding: Option<u16>,
}

impl Modes {
    /// Sets or clears an ANSI mode.
    pub fn set(&mut self, mode: u16, on: bool) {
        match mode {
            4 => self.soft.insert = on,
            20 => self.newline = on,
            _ => {}
        }
    }

    /// Sets or clears a private mode.
    pub fn set_private(&mut self, mode: u16, on: bool) {
        match mode {
            1 => self.soft.application_cursor = on,
            6 => self.soft.origin = on,
            7 => self.soft.no_wrap = !on,
            12 => self.cursor_blink = Some(on),
            25 => self.cursor_hidden = !on,
            45 => self.soft.reverse_wrap = on,
            66 => self.soft.application_keypad = on,
            9 | 1000 | 1002 | 1003 => self.mouse_protocol = on.then_some(mode),
            1004 => self.soft.focus_reports = on,
            1006 | 1016 => self.mouse_encoding = on.then_some(mode),
            2004 => self.soft.bracketed_paste = on,
            _ => {}
        }
    }

    /// What a soft reset does.
    pub fn soft_reset(&mut self) {
        self.soft = SoftModes::default();
        self.cursor_hidden = false;
    }

    /// What a full reset does.
    pub fn full_reset(&mut self) {
        self.soft = SoftModes::default();
        (self.mouse_protocol, self.mouse_encoding) = (None, None);
    }

    /// The sequences that set these modes after a full reset. They may move the cursor.
    pub fn sequences(&self) -> String {
        let soft = &self.soft;
        let private = [
            soft.application_cursor.then_some((1, true)),
            soft.origin.then_some((6, true)),
            soft.no_wrap.then_some((7, false)),
            self.cursor_blink.map(|on| (12, on)),
            Some((25, !self.cursor_hidden)),
            soft.reverse_wrap.then_some((45, true)),
            soft.application_keypad.then_some((66, true)),
            self.mouse_protocol.map(|mode| (mode, true)),
            soft.focus_reports.then_some((1004, true)),
            self.mouse_encoding.map(|mode| (mode, true)),
            soft.bracketed_paste.then_some((2004, true)),
        ];
        let letter = |on| if on { 'h' } else { 'l' };
        let mut out = format!("\x1b[20{}", letter(self.newline));
        for (mode, on) in private.into_iter().flatten() {
            out += &format!("\x1b[?{mode}{}", letter(on));
        }
        if soft.insert {
            out += "\x1b[4h";
        }
        if soft.cursor_style != 0 {
            out += &format!("\x1b[{} q", soft.cursor_style);
        }
        out
    }
}
