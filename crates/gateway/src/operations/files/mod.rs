//! A container's files.

mod listing;
mod transfer;

pub(super) use listing::{directories, list};
pub(super) use transfer::{download, upload};
