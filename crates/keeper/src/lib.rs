//! The keeper holds a durable shell's terminal inside its container, so that the
//! shell outlives every exec that reaches it.
//!
//! This library is its protocol and its logic. It has no I/O, no heap and no
//! clock: times are milliseconds on any one. `program/` is the rest.
#![cfg_attr(not(test), no_std)]
#![warn(missing_docs)]

mod history;
mod keeper;
mod modes;
#[cfg(test)]
mod tests;
pub mod wire;

pub use keeper::{Action, Keeper};

/// The program's name, with which the name of its folder starts too.
pub const NAME: &str = "porthole-keeper";
