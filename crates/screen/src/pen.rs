//! Colours and attributes, read from and written as SGR sequences.

use crate::params::Params;

/// A colour, in the form in which the program chose it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Color(u32);

impl Color {
    const BASIC: u8 = 1;
    const RGB: u8 = 2;
    const INDEXED: u8 = 5;

    fn new(kind: u8, [a, b, c]: [u16; 3]) -> Color {
        Color(u32::from_be_bytes([kind, a as u8, b as u8, c as u8]))
    }

    fn basic(index: u16) -> Color {
        Color::new(Color::BASIC, [index, 0, 0])
    }

    /// Reads what follows 38, 48 or 58: its sub-parameters, or else the next parameters.
    fn read<'a>(&mut self, group: &[u16], following: &mut impl Iterator<Item = &'a [u16]>) {
        let mut subs = group[1..].iter().copied();
        let has_subs = group.len() > 1;
        let mut next = || match has_subs {
            true => subs.next().unwrap_or(0),
            false => following.next().map_or(0, |group| group[0]),
        };
        match next() {
            5 => *self = Color::new(Color::INDEXED, [next(), 0, 0]),
            2 => {
                if has_subs {
                    let _color_space = next();
                }
                *self = Color::new(Color::RGB, [next(), next(), next()]);
            }
            _ => {}
        }
    }

    /// Appends this colour's parameters; `base` is 30 for text, 40 behind it, 50 for underlines.
    fn write(self, base: u8, out: &mut String) {
        out.push_str(&match self.0.to_be_bytes() {
            [Color::BASIC, index @ 0..8, ..] => format!(";{}", base + index),
            [Color::BASIC, index, ..] => format!(";{}", base + 60 + index - 8),
            [Color::INDEXED, index, ..] => format!(";{};5;{index}", base + 8),
            [Color::RGB, r, g, b] => format!(";{};2;{r};{g};{b}", base + 8),
            _ => return,
        });
    }
}

/// The SGR numbers that each turn one attribute on, in the order of their bits.
const ATTRIBUTES: [u16; 8] = [1, 2, 3, 5, 7, 8, 9, 53];

/// How text is drawn.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Pen {
    foreground: Color,
    background: Color,
    underline_color: Color,
    attributes: u16,
    /// 0 for none, then single, double, curly, dotted and dashed.
    underline: u16,
}

impl Pen {
    /// What this pen leaves in a cell that it erases: only its background.
    pub fn eraser(self) -> Pen {
        Pen {
            background: self.background,
            ..Pen::default()
        }
    }

    /// Goes back to a saved pen. xterm.js saves neither an underline's style nor its colour.
    pub fn restore(&mut self, saved: Pen) {
        *self = Pen {
            underline: match saved.underline {
                0 => 0,
                _ => self.underline.max(1),
            },
            underline_color: self.underline_color,
            ..saved
        };
    }

    /// Applies an SGR sequence.
    #[inline]
    pub fn apply(&mut self, params: &Params) {
        let mut groups = params.groups();
        while let Some(group) = groups.next() {
            match group[0] {
                0 => *self = Pen::default(),
                4 => self.underline = group.get(1).copied().filter(|&n| n <= 5).unwrap_or(1),
                21 => self.underline = 2,
                22 => self.attributes &= !(bit(1) | bit(2)),
                24 => self.underline = 0,
                code @ (23 | 25 | 27..=29) => self.attributes &= !bit(code - 20),
                code @ 30..=37 => self.foreground = Color::basic(code - 30),
                38 => self.foreground.read(group, &mut groups),
                39 => self.foreground = Color::default(),
                code @ 40..=47 => self.background = Color::basic(code - 40),
                48 => self.background.read(group, &mut groups),
                49 => self.background = Color::default(),
                55 => self.attributes &= !bit(53),
                58 => self.underline_color.read(group, &mut groups),
                59 => self.underline_color = Color::default(),
                code @ 90..=97 => self.foreground = Color::basic(code - 90 + 8),
                code @ 100..=107 => self.background = Color::basic(code - 100 + 8),
                code => self.attributes |= bit(code),
            }
        }
    }

    /// Appends a byte whose bits say how long each of its four parts is, and then those.
    #[inline]
    pub fn pack(self, out: &mut Vec<u8>) {
        let style = u32::from(self.attributes) << 16 | u32::from(self.underline);
        let parts = [
            self.foreground.0,
            self.background.0,
            self.underline_color.0,
            style,
        ];
        let at = out.len();
        out.push(0);
        for (place, part) in parts.into_iter().enumerate().filter(|(_, it)| *it != 0) {
            // Most parts need only their high half.
            let halves = if part as u16 == 0 { 1 } else { 2 };
            out[at] |= (halves as u8) << (2 * place);
            out.extend_from_slice(&part.to_be_bytes()[..2 * halves]);
        }
    }

    /// Takes what [`Pen::pack`] wrote off the start of `packed`.
    pub fn unpack(packed: &mut &[u8]) -> Pen {
        let halves = packed.split_off_first().copied().unwrap_or_default();
        let [foreground, background, underline_color, style] = [0, 2, 4, 6].map(|shift| {
            let (mut bytes, length) = ([0; 4], 2 * usize::from(halves >> shift & 3));
            bytes[..length].copy_from_slice(packed.split_off(..length).unwrap_or_default());
            u32::from_be_bytes(bytes)
        });
        Pen {
            foreground: Color(foreground),
            background: Color(background),
            underline_color: Color(underline_color),
            attributes: (style >> 16) as u16,
            underline: style as u16,
        }
    }

    /// Appends the SGR sequence that selects this pen, whatever the one before.
    pub fn write(self, out: &mut String) {
        out.push_str("\x1b[");
        for code in ATTRIBUTES {
            if self.attributes & bit(code) != 0 {
                out.push_str(&format!(";{code}"));
            }
        }
        if self.underline != 0 {
            out.push_str(&format!(";4:{}", self.underline));
        }
        self.foreground.write(30, out);
        self.background.write(40, out);
        self.underline_color.write(50, out);
        out.push('m');
    }
}

fn bit(code: u16) -> u16 {
    let index = ATTRIBUTES.iter().position(|&known| known == code);
    index.map_or(0, |index| 1 << index)
}
