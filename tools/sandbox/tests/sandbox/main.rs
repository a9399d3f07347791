//! The sandbox, tested from outside: through its command line and its real API server.

mod containers;
mod faults;
mod install;
mod lifetime;
mod logs;
mod observed;
mod pods;
mod support;
