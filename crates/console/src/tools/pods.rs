//! A namespace's pods: reading them, keeping them up to date, and choosing one.

pub mod details;
pub mod feed;
pub mod picker;
pub mod ready;
pub mod roster;
pub mod selector;
mod summary;
mod table;

pub use self::summary::{Health, PodSummary};
pub use self::table::Pages;
