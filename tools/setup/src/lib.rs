//! Installs what building Porthole needs, and builds its web site and its keepers. Both
//! `cargo xtask` and the gateway's build script use it, so that
//! `cargo install` gives the whole console.
#![warn(missing_docs)]

pub mod keepers;
pub mod process;
pub mod site;
pub mod tools;
