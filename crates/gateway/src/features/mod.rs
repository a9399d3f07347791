//! What the gateway does for its users. Each feature has its own state and its
//! own routes, acts only through a grant, and imports no other.

pub mod debug;
mod files;
pub mod kubernetes;
mod logs;
pub mod open_now;
pub mod ownership;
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
    // Pieces that nobody reads still fill their window, which ends the socket.
    Box::pin(async move {
        match operation {
            Operation::Logs(options) => logs::show(job, options).await,
            Operation::SaveLogs(options) => logs::save(job, options).await,
            Operation::List(path) => files::list(job, path).await,
            Operation::Directories => files::directories(job, String::new()).await,
            Operation::DirectoryOf(mark) => files::directories(job, mark).await,
            Operation::Read(path) => files::read(job, path).await,
            Operation::Save {
                path,
                size,
                version,
            } => files::save(job, path, size, version, pieces).await,
            Operation::Change {
                folder,
                name,
                change,
            } => files::change(job, folder, name, change).await,
            Operation::Download(path) => files::download(job, path).await,
            Operation::Upload {
                path,
                size,
                overwrite,
                make_folders,
            } => files::upload(job, path, size, overwrite, make_folders, pieces).await,
            Operation::Resume(_) => unreachable!("its socket answers that"),
            Operation::MayRun => run::check(job).await,
            Operation::Run {
                pods,
                command,
                seconds,
            } => run::on_many(job, pods, command, seconds).await,
        }
    })
}
