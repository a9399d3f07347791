//! Porthole's gateway: it serves the console, and carries each caller's
//! requests to Kubernetes under that caller's own token. It knows no flags
//! and no configuration file.
//!
//! A request passes the `edge`, gets its grant, and is served by one of the
//! `features`, which import neither each other nor the `replicas`. `routes`
//! puts them together.

mod cpu;
mod edge;
mod features;
mod operations;
mod register;
mod replicas;
mod routes;
mod server;
mod services;
pub mod settings;
#[cfg(test)]
mod tests;

pub use replicas::PEER_NAME;
pub use server::{Server, check};

/// The settings of every property test: a fixed seed, and no files written.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
