//! What the gateway does for its users. Each feature has its own state and its
//! own routes, acts only through a grant, and imports no other.

pub mod debug;
mod files;
pub mod kubernetes;
mod logs;
pub mod previews;
pub mod recordings;
mod run;
pub mod sign_in;
pub mod status;
pub mod terminals;

use futures_util::future::BoxFuture;
use porthole_protocol::operation::Operation;

use crate::operations::{Ended, Job, Pieces};

/// Gives an operation to its feature.
pub fn perform(job: Job, operation: Operation, pieces: Pieces) -> BoxFuture<'static, Ended> {
    match operation {
        Operation::Logs(options) => Box::pin(logs::show(job, options)),
        Operation::SaveLogs(options) => Box::pin(logs::save(job, options)),
        Operation::List(path) => Box::pin(files::list(job, path)),
        Operation::Directories => Box::pin(files::directories(job)),
        Operation::Download(path) => Box::pin(files::download(job, path)),
        Operation::Upload {
            path,
            size,
            overwrite,
        } => Box::pin(files::upload(job, path, size, overwrite, pieces)),
        Operation::MayRun => Box::pin(run::check(job)),
        Operation::Run {
            pods,
            command,
            seconds,
        } => Box::pin(run::on_many(job, pods, command, seconds)),
    }
}
