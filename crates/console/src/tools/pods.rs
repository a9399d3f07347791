//! Pods: reading them, keeping them up to date, and choosing one.

pub mod feed;
pub mod order;
pub mod picker;
pub mod ready;
pub mod replicas;
pub mod roster;
pub mod selector;
pub mod services;
mod summary;
mod table;
pub(super) mod trouble;

pub(super) use self::summary::role;
pub use self::summary::{Health, PodSummary};
pub use self::table::Pages;
