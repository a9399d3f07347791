//! The gateway's model of a terminal.

/// What a terminal shows after some output.
pub struct Screen(vt100::Parser);

impl Screen {
    /// A freshly reset terminal that keeps `scrollback` lines above the screen.
    pub fn new(cols: u16, rows: u16, scrollback: usize) -> Screen {
        Screen(vt100::Parser::new(size(rows), size(cols), scrollback))
    }

    /// Takes the next output, split anywhere.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.0.process(bytes);
    }

    /// Changes the size.
    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.0.screen_mut().set_size(size(rows), size(cols));
    }

    /// Bytes that draw the visible screen on a freshly reset terminal.
    pub fn snapshot(&mut self) -> Vec<u8> {
        self.0.screen().state_formatted().into()
    }
}

fn size(cells: u16) -> std::num::NonZeroU16 {
    std::num::NonZeroU16::MIN.saturating_add(cells.max(2) - 1)
}
