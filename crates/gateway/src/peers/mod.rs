//! Running as one of several replicas.

mod ids;
mod settings;

pub use ids::{mint, owner_of};
pub use settings::Settings;
