//! Giving local echo the terminal's row and a clock, and drawing its guess.

use gloo_timers::callback::Timeout;
use porthole_protocol::echo::{Echo, Row};

use super::Terminal;
use crate::host::now_ms;

/// One terminal's local echo.
#[derive(Default)]
pub struct LocalEcho {
    echo: Echo,
    /// Takes the guess back. There is one for as long as a guess is drawn.
    timer: Option<Timeout>,
}

impl Terminal {
    /// The user's `bytes` are on their way to the process.
    pub(super) fn echo_key(&self, bytes: &[u8]) {
        if self.account.host.state().settings.local_echo {
            let (echo, now) = (&mut self.echo.borrow_mut().echo, now_ms());
            echo.see(self.row(), now);
            echo.type_in(bytes, now);
        }
        self.draw_guess();
    }

    /// The terminal may have changed.
    pub(super) fn check_echo(&self) {
        if self.echo.borrow().echo.is_watching() {
            self.echo.borrow_mut().echo.see(self.row(), now_ms());
        }
        self.draw_guess();
    }

    fn row(&self) -> Row {
        Row {
            y: self.widget.cursor_y(),
            is_alternate: self.widget.on_alternate_screen(),
            cells: self.widget.cursor_row().chars().collect(),
            x: self.widget.cursor_x(),
        }
    }

    fn draw_guess(&self) {
        let (LocalEcho { echo, timer }, now) = (&mut *self.echo.borrow_mut(), now_ms());
        match echo.guess(now).zip(echo.deadline()) {
            Some((guess, deadline)) => {
                self.widget.guess(guess.from, &guess.text, guess.cursor);
                let this = self.this.clone();
                let expire = move || drop(this.upgrade().inspect(|it| it.draw_guess()));
                *timer = Some(Timeout::new((deadline - now) as u32, expire));
            }
            None if timer.take().is_some() => self.widget.guess(0, "", 0),
            None => {}
        }
    }
}
