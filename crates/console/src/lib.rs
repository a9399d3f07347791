//! The state of Porthole's page, as plain data.
//!
//! Nothing here knows the DOM, a clock or a source of randomness, so all of it
//! is tested natively.

pub mod route;
pub mod tools;
pub mod words;
