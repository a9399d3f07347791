//! A console, driven through `update` by a stand-in for the browser.

mod browser;
mod direct;
mod durable;
mod element;
mod keyboard;
mod other_tabs;
mod ownership;
mod panes;
mod reasons;
mod renewal;
mod shells;
mod sign_in;
mod sign_out;
mod storage;
mod tiles;
mod workspace;
