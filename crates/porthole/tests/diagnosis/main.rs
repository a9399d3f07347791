//! `porthole doctor` and `porthole explain` against a real API server.
//!
//! The tests share one sandbox, whose node is a stand-in. They need
//! `porthole-sandbox` (beside `porthole`, or in `PORTHOLE_SANDBOX_BIN`), `nginx`,
//! and a Python with the `kubernetes` package in `PORTHOLE_TEST_PYTHON`.

mod clients;
mod inputs;
mod kubelet;
mod path;
mod rbac;
mod sandbox;
mod targets;
mod tokens;
