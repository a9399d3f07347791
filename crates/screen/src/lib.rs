//! The gateway's model of a terminal.

/// What a terminal shows after some output.
pub struct Screen(vt100::Parser);

impl Screen {
    /// A freshly reset terminal that keeps `scrollback` lines above the screen.
    pub fn new(cols: u16, rows: u16, scrollback: usize) -> Screen {
        Screen(vt100::Parser::new(rows.max(1), cols.max(2), scrollback))
    }

    /// Takes the next output, split anywhere.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.0.process(bytes);
    }

    /// Changes the size.
    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.0.screen_mut().set_size(rows.max(1), cols.max(2));
    }

    /// Bytes that draw the visible screen on a freshly reset terminal.
    pub fn snapshot(&mut self) -> Vec<u8> {
        self.0.screen().state_formatted()
    }
}
