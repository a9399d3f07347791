//! What is in a folder, and where the terminals are.

use porthole_shell::files;

use crate::operations::{Ended, Job, script};

const MAX_OUTPUT: usize = 4 * 1024 * 1024;

/// Sends the entries of the folder `path`.
pub async fn list(job: &Job, path: &str) -> Ended {
    let output = script::output(job, &files::list(path)?, MAX_OUTPUT).await?;
    job.events.send(files::read_listing(&output)).await;
    Ok(String::new())
}

/// Sends the working directories of the container's terminals.
pub async fn directories(job: &Job) -> Ended {
    let output = script::output(job, &files::directories()?, MAX_OUTPUT).await?;
    job.events.send(files::read_directories(&output)).await;
    Ok(String::new())
}
