//! The state of Porthole's page, as plain data, and every decision about it.
//!
//! [`update`] takes a [`Message`] and the time, changes the [`Console`], and
//! returns the [`Effect`]s for the browser to carry out. Nothing here knows the
//! DOM, a clock or a source of randomness, so all of it is tested natively.
//!
//! A terminal's bytes are no part of that state: they pass only through [`transport`].

pub mod account;
pub mod direct;
pub mod effect;
pub mod kept_runs;
pub mod keys;
pub mod message;
pub mod ownership;
pub mod palette;
pub mod pane;
pub mod plain_http;
pub mod reason;
pub mod route;
pub mod settings;
pub mod shells;
pub mod sign_in;
pub mod state;
pub mod storage;
pub mod time;
pub mod tools;
pub mod transport;
mod update;
pub mod words;
pub mod workspace;

pub use effect::Effect;
pub use message::Message;
pub use state::Console;
pub use update::{Startup, start, update};
