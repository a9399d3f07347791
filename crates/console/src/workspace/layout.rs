//! How one tab is divided among its tiles.

use serde::{Deserialize, Serialize};

use crate::pane::PaneId;
use crate::route::ToolRoute;

/// A tab's width or height, in the units of an [`Area`].
pub const WHOLE: u32 = 10_000;
/// How near a divider may come to the next.
const LEAST: u32 = 600;

/// One thing in a tab.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tile {
    Shell(PaneId),
    Tool(ToolRoute),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    Tile(Tile),
    /// Whether the parts are stacked, not side by side, and each with its weight.
    Split(bool, Vec<(u32, Layout)>),
}

/// A part of a tab: where it starts and ends from the left, and then from the top.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Area(pub [(u32, u32); 2]);

impl Area {
    pub const ALL: Self = Self([(0, WHOLE); 2]);

    fn along(self, stacked: bool) -> (u32, u32) {
        self.0[usize::from(stacked)]
    }

    fn with(mut self, stacked: bool, span: (u32, u32)) -> Self {
        self.0[usize::from(stacked)] = span;
        self
    }

    /// Whether it is better cut into a top and a bottom, in a window of the usual shape.
    pub(super) fn is_tall(self) -> bool {
        let [(left, right), (top, bottom)] = self.0;
        (right - left) * 4 < (bottom - top) * 3
    }
}

/// The line between two parts of a split.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Divider {
    pub stacked: bool,
    pub at: u32,
    /// That of both parts together.
    pub between: Area,
    /// The places that lead down to the first of them.
    path: Vec<usize>,
}

impl Divider {
    /// The line itself, which has no thickness.
    pub fn line(&self) -> Area {
        self.between.with(self.stacked, (self.at, self.at))
    }

    /// Whether it runs along a side of `area`.
    pub(super) fn borders(&self, area: Area) -> bool {
        let (side, own) = (area.along(!self.stacked), self.between.along(!self.stacked));
        let (start, end) = area.along(self.stacked);
        (start == self.at || end == self.at) && own.0 <= side.0 && side.1 <= own.1
    }
}

/// Where everything in a layout is, in reading order.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub tiles: Vec<(Tile, Area)>,
    pub dividers: Vec<Divider>,
}

impl Plan {
    pub fn area_of(&self, tile: &Tile) -> Option<Area> {
        Some(self.tiles.iter().find(|it| it.0 == *tile)?.1)
    }
}

impl Layout {
    /// `parts` in equal shares.
    pub(crate) fn even(stacked: bool, parts: impl Iterator<Item = Self>) -> Self {
        Self::Split(stacked, parts.map(|it| (WHOLE, it)).collect())
    }

    /// `tiles` in rows, about as many as there are columns.
    pub(crate) fn grid(tiles: &[Tile]) -> Self {
        let columns = (1..).find(|it| it * it >= tiles.len()).unwrap_or(1);
        let row = |row: &[Tile]| Self::even(false, row.iter().cloned().map(Self::Tile));
        Self::even(true, tiles.chunks(columns).map(row))
    }

    pub fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        self.lay_out(Area::ALL, &mut Vec::new(), &mut plan);
        plan
    }

    fn lay_out(&self, area: Area, path: &mut Vec<usize>, plan: &mut Plan) {
        let (stacked, parts) = match self {
            Self::Tile(tile) => return plan.tiles.push((tile.clone(), area)),
            Self::Split(stacked, parts) => (*stacked, parts),
        };
        let weight = |count| {
            parts
                .iter()
                .take(count)
                .map(|it| u64::from(it.0))
                .sum::<u64>()
        };
        let (start, end) = area.along(stacked);
        let edge = |place| {
            start + (u64::from(end - start) * weight(place) / weight(usize::MAX).max(1)) as u32
        };
        for (place, (_, part)) in parts.iter().enumerate() {
            path.push(place);
            part.lay_out(
                area.with(stacked, (edge(place), edge(place + 1))),
                path,
                plan,
            );
            if place + 1 < parts.len() {
                plan.dividers.push(Divider {
                    stacked,
                    at: edge(place + 1),
                    between: area.with(stacked, (edge(place), edge(place + 2))),
                    path: path.clone(),
                });
            }
            path.pop();
        }
    }

    pub fn holds(&self, tile: &Tile) -> bool {
        match self {
            Self::Tile(own) => own == tile,
            Self::Split(_, parts) => parts.iter().any(|it| it.1.holds(tile)),
        }
    }

    /// It with each tile as `change` gives it, or without. A split of one part becomes that part.
    pub(crate) fn map(&self, change: &mut dyn FnMut(&Tile) -> Option<Tile>) -> Option<Self> {
        let (stacked, parts) = match self {
            Self::Tile(tile) => return change(tile).map(Self::Tile),
            Self::Split(stacked, parts) => (*stacked, parts),
        };
        let part = |(weight, part): &(u32, Self)| {
            Some(((*weight).clamp(1, 100 * WHOLE), part.map(change)?))
        };
        let mut parts = Vec::from_iter(parts.iter().filter_map(part));
        match parts.len() {
            0 | 1 => parts.pop().map(|it| it.1),
            _ => Some(Self::Split(stacked, parts)),
        }
    }

    /// Puts `new` to the right of `beside`, or under it.
    pub(super) fn insert(&mut self, beside: &Tile, new: Tile, stacked: bool) {
        let Self::Split(own, parts) = self else {
            *self = Self::even(stacked, [self.clone(), Self::Tile(new)].into_iter());
            return;
        };
        let Some(place) = parts.iter().position(|it| it.1.holds(beside)) else {
            return;
        };
        if *own != stacked || matches!(parts[place].1, Self::Split(..)) {
            return parts[place].1.insert(beside, new, stacked);
        }
        let average = parts.iter().map(|it| it.0).sum::<u32>() / parts.len() as u32;
        parts.insert(place + 1, (average, Self::Tile(new)));
    }

    /// Moves one of its plan's dividers as near to `to` as leaves both parts some room.
    pub(super) fn move_divider(&mut self, divider: &Divider, to: u32) -> Option<()> {
        let (place, above) = divider.path.split_last()?;
        let parts = above
            .iter()
            .try_fold(self, |it, place| Some(&mut it.parts()?.get_mut(*place)?.1));
        let [first, second] = parts?.parts()?.get_mut(*place..place + 2)? else {
            return None;
        };
        let (start, end) = divider.between.along(divider.stacked);
        let least = LEAST.min((end - start) / 2);
        let (both, length) = (
            first.0 + second.0,
            to.clamp(start + least, end - least) - start,
        );
        first.0 = (u64::from(both) * u64::from(length)).checked_div((end - start).into())? as u32;
        second.0 = both - first.0;
        Some(())
    }

    fn parts(&mut self) -> Option<&mut Vec<(u32, Self)>> {
        match self {
            Self::Tile(_) => None,
            Self::Split(_, parts) => Some(parts),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Tile::Shell;
    use super::*;

    fn areas(layout: &Layout) -> Vec<[(u32, u32); 2]> {
        let percent = |(start, end): (u32, u32)| (start / 100, end / 100);
        layout
            .plan()
            .tiles
            .iter()
            .map(|it| it.1.0.map(percent))
            .collect()
    }

    #[test]
    fn splits_nest_both_ways_and_a_part_that_goes_leaves_its_room_to_its_split() {
        let mut layout = Layout::Tile(Shell(1));
        layout.insert(&Shell(1), Shell(2), false);
        layout.insert(&Shell(2), Shell(3), true);
        layout.insert(&Shell(3), Shell(4), false);
        let right = [
            [(50, 100), (0, 50)],
            [(50, 75), (50, 100)],
            [(75, 100), (50, 100)],
        ];
        assert_eq!(areas(&layout)[1..], right);
        let layout = layout
            .map(&mut |it| Some(it.clone()).filter(|it| *it != Shell(2)))
            .unwrap();
        assert_eq!(
            areas(&layout)[1..],
            [[(50, 75), (0, 100)], [(75, 100), (0, 100)]]
        );
    }

    #[test]
    fn a_divider_moves_only_its_two_parts_and_never_hides_one() {
        let mut layout = Layout::grid(&Vec::from_iter((1..=5).map(Shell)));
        layout.move_divider(&layout.plan().dividers[1], 0);
        let widths = Vec::from_iter(areas(&layout).iter().map(|it| it[0]));
        assert_eq!(widths, [(0, 33), (33, 39), (39, 100), (0, 50), (50, 100)]);
    }

    #[test]
    fn fuzz_any_stored_layout_fills_its_tab_exactly() {
        let sample = Layout::grid(&Vec::from_iter((1..=7).map(Shell)));
        let samples = [serde_json::to_string(&sample).unwrap()];
        porthole_fuzz::run(2000, |fuzzer| {
            let text = fuzzer.text(&[&samples[0]], &["0", "4294967295", "[]", "true", "false"]);
            let read = serde_json::from_str::<Layout>(&text).ok();
            let Some(mut layout) = read.and_then(|it| it.map(&mut |tile| Some(tile.clone())))
            else {
                return;
            };
            for divider in layout.plan().dividers {
                layout.move_divider(&divider, u32::MAX);
            }
            let size = |Area([(left, right), (top, bottom)])| (right - left) * (bottom - top);
            let covered: u32 = layout.plan().tiles.iter().map(|it| size(it.1)).sum();
            assert_eq!(covered, WHOLE * WHOLE);
        });
    }
}
