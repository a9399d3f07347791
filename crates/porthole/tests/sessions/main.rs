//! Sessions and operations, through the gateway's binary, a real API server and the real client.

mod access;
mod durable;
mod environment;
mod flow;
mod guards;
mod lifetime;
mod operations;
mod resume;
mod setup;
mod sharing;
#[path = "../support/mod.rs"]
mod support;
mod tab;
mod upstream;
mod work;
