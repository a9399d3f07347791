//! The state machine, with time and ids given by hand.

mod keyboard;
mod life;
mod viewing;

use porthole_protocol::channel::Size;

const SIZE: Size = Size { cols: 80, rows: 24 };
