//! A small real Kubernetes control plane for trying, testing and benchmarking:
//! real etcd, a real kube-apiserver, and a stand-in for the node.
//!
//! The crate uses no other Porthole crate, so that it cannot share their
//! mistakes. It runs on Linux. `tools/sandbox/README.md` is the manual.

mod api;
mod cli;
mod control_plane;
mod fault;
mod fixture;
mod folder;
mod install;
mod node;
mod pki;
mod pods;
mod process;
mod runtime;
mod sweeper;
mod up;

pub use cli::run;
pub use fault::{Fault, set_fault};
