//! Turns the evidence of a failed Kubernetes request into the hop that failed,
//! a stable code, a sentence and the smallest fix.
//!
//! An [`Inquiry`] explains a failure that the caller has just met, and names
//! the follow-up requests that would tell more. [`explain`] reads the errors in
//! another program's output. Where the evidence fits several causes, all are
//! listed; what is not recognised is passed on as it came.
//!
//! Nothing here does I/O or reads a clock, and all of it builds for wasm.
#![warn(missing_docs)]

pub mod access;
mod code;
mod denial;
mod diagnosis;
mod evidence;
mod explain;
mod findings;
mod fix;
mod grant;
mod inquiry;
mod margin;
mod text;

pub use code::{Code, Hop};
pub use diagnosis::{Diagnosis, Suggestion};
pub use evidence::{Action, Context, Request};
pub use explain::{ExplainError, Explanation, MAX_EXPLAIN_LEN, explain};
pub use findings::nearby::workload_in;
pub use fix::{Fix, Snippet, Step};
pub use grant::MissingRights;
pub use inquiry::{Inquiry, Probe};
pub use text::{printable, scrub};
