//! Which of a log's lines are drawn, and where the reader is among them.

use std::mem::replace;
use std::rc::Rc;

use super::buffer::{Buffer, Row};
use super::level::Level;
use super::sieve::{Sieve, Wanted};

/// How many lines are drawn on either side of the place on show.
pub(super) const REACH: usize = 150;
/// How near an edge scrolling brings more lines. This and the next two are in pixels.
const NEAR: i32 = 400;
/// How near the end counts as being there.
const AT_END: i32 = 8;
/// How far below the top edge a match is put.
const MATCH_OFFSET: i32 = 100;

/// Where the view is after it has scrolled, in pixels.
#[derive(Clone, Default)]
pub struct Scroll {
    /// How much is out of sight above, and below.
    pub above: i32,
    pub below: i32,
    /// How far down the first drawn line begins, and the last.
    pub first_top: i32,
    pub last_top: i32,
    /// Whether the layout has changed since the last draw. It is then the
    /// layout that moved the view, and not the reader.
    pub resized: bool,
}

#[derive(Default)]
pub struct Viewport {
    pub buffer: Buffer,
    /// The lines that are drawn. It is replaced only when they change.
    pub window: Rc<[Rc<Row>]>,
    /// Whether the reader has left the end, so that new lines move nothing.
    pub held: bool,
    /// A line's id, and how far below the top edge to put it in the next draw.
    pub anchor: Option<(u64, i32)>,
    /// The line that was last gone to.
    pub current: Option<Rc<Row>>,
}

impl Viewport {
    /// Shows other lines, under the same search, and gives those that it had.
    pub(super) fn replace(&mut self, mut buffer: Buffer) -> Buffer {
        buffer.sift(self.buffer.sieve.clone());
        let fresh = Self {
            buffer,
            ..Self::default()
        };
        replace(self, fresh).buffer
    }

    /// Draws the newest lines, unless the reader is elsewhere.
    pub(super) fn follow_end(&mut self) {
        if self.held {
            return;
        }
        let newest = self.buffer.around(None, REACH);
        let (new, old) = (newest.iter(), self.window.iter());
        if !new.map(Rc::as_ptr).eq(old.map(Rc::as_ptr)) {
            self.window = newest.into();
        }
    }

    pub(super) fn sift(&mut self, wanted: Wanted) {
        let old = self.buffer.sieve.clone();
        if wanted == old.wanted {
            return;
        }
        // A search that only marks lines leaves the reader where they are.
        let marks = |it: &Wanted| Wanted {
            search: String::new(),
            ..it.clone()
        };
        self.held &= !wanted.only_matches && marks(&wanted) == marks(&old.wanted);
        let is_same_search = wanted.search == old.wanted.search;
        self.buffer.sift(Rc::new(Sieve::new(wanted)));
        self.current
            .take_if(|row| !is_same_search || !row.is_shown());
        self.go_to(self.current.clone(), MATCH_OFFSET);
    }

    /// Goes to the first error between these seconds, or else to their first line.
    pub(super) fn go_to_seconds(&mut self, (first, last): (u64, u64)) {
        let rows = || {
            (self.buffer.output())
                .filter(|row| row.is_shown() && (first..=last).contains(&row.second()))
        };
        let found = (rows().find(|row| row.level == Level::Error))
            .or_else(|| rows().next())
            .cloned();
        self.current = found.clone().or(self.current.take());
        self.go_to(found, MATCH_OFFSET);
    }

    pub(super) fn find(&mut self, forward: bool) {
        self.current = self.buffer.next_hit(self.current.as_deref(), forward);
        self.go_to(self.current.clone(), MATCH_OFFSET);
    }

    pub(super) fn go_to_oldest(&mut self) {
        self.go_to(self.buffer.oldest(), 0);
    }

    /// Shows `row`, `offset` pixels below the top edge.
    fn go_to(&mut self, row: Option<Rc<Row>>, offset: i32) {
        if let Some(row) = row.map(|it| self.buffer.latest(&it)) {
            self.window = self.buffer.around(Some(&row), REACH).into();
            (self.held, self.anchor) = (true, Some((row.id, offset)));
        }
    }

    /// Slides the window along when the reader nears its edge.
    pub(super) fn scrolled(&mut self, scroll: Scroll) {
        let Scroll { above, below, .. } = scroll;
        let still_following = !self.held && (below < AT_END || scroll.resized);
        // With an anchor, the page has yet to catch up with the last move.
        if self.anchor.is_some() || still_following {
            return;
        }
        if above < NEAR && self.has_more(false) {
            self.go_to(self.window.first().cloned(), scroll.first_top - above);
        } else if self.held && below < NEAR && self.has_more(true) {
            self.go_to(self.window.last().cloned(), scroll.last_top - above);
        } else {
            self.held = below >= AT_END || (self.current.is_some() && self.held);
        }
    }

    /// Whether there are lines to show beyond the window's last, or its first.
    fn has_more(&self, newer: bool) -> bool {
        let edge = |rows: &[Rc<Row>]| if newer { rows.last() } else { rows.first() }.cloned();
        edge(&self.window).is_some_and(|row| {
            let row = self.buffer.latest(&row);
            let beyond = edge(&self.buffer.around(Some(&row), 2));
            beyond.is_some_and(|it| it.id != row.id && (it.place() > row.place()) == newer)
        })
    }
}

#[cfg(test)]
#[test]
fn scrolling_goes_on_after_lines_of_one_time_have_come_again() {
    let line = |number: usize| porthole_protocol::operation::Line {
        text: number.to_string(),
        ..Default::default()
    };
    let mut viewport = Viewport::default();
    viewport.buffer.add((0..1000).map(line).collect());
    viewport.follow_end();
    viewport.held = true;
    viewport.buffer.expect_repeats();
    viewport.buffer.add((0..1000).map(line).collect());
    viewport.scrolled(Scroll::default());
    assert_eq!(viewport.window[0].line.text, (1000 - 2 * REACH).to_string());
}
