//! The scripts that run in containers, and readers of what they print.
//!
//! Nothing here does I/O, and all of it builds for wasm.
#![warn(missing_docs)]

/// The text of a file in `scripts/`, as `build.rs` strips it.
macro_rules! embed {
    ($file:literal) => {
        include_str!(concat!(env!("OUT_DIR"), "/", $file))
    };
}

pub mod files;
pub mod keeper;
pub mod launch;
mod marked;
mod reader;
mod script;
mod shells;
pub mod terminal;

pub use marked::Piece;
pub use reader::Reader;
pub use script::Script;
