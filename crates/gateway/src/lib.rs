//! Porthole's gateway: it serves the console, and carries each caller's
//! requests to Kubernetes under that caller's own token. It knows no flags
//! and no configuration file.

mod admission;
mod apart;
mod assets;

mod audit;
mod body;
mod caller;
mod clusters;

mod debug;
mod guard;

mod kubernetes;
mod listener;
mod metrics;
mod operations;
mod peers;
mod pod;
mod preview;
mod recording;
mod refusal;
mod serve;
mod sessions;
pub mod settings;
pub mod sign_in;
mod socket;
mod source;
mod upstream;

pub use clusters::Clusters;
use porthole_basics::{ids, watched};
pub use serve::{Server, check};
pub use upstream::Upstream;

/// The settings of every property test: a fixed seed, and no files written.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
