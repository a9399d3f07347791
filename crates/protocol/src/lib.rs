//! What Porthole's page and gateway say to each other and to Kubernetes.
//!
//! Nothing here does I/O or reads a clock, and all of it builds for wasm.
#![warn(missing_docs)]

pub mod api;
pub mod channel;
pub mod claims;
pub mod echo;
pub mod failure;
pub mod launch;
pub mod operation;
pub mod paste;
pub mod pod;
pub mod session;
mod status;
pub mod target;
pub mod token;

/// The settings of every property test: a fixed seed, and no files written.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x706f_7274),
        failure_persistence: None,
        ..Default::default()
    }
}
