//! Small parts that all of the gateway's crates use. They know nothing of
//! Kubernetes, users or routes.

pub mod allowance;
pub mod attempt;
pub mod ids;
pub mod memory;
pub mod metrics;
pub mod quota;
pub mod rate;
pub mod text;
pub mod watched;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, even if a holder has panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
