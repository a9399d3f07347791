//! The client against scripted frames.
