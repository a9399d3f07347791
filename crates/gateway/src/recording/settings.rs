//! The flags of recording.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

/// What is recorded, where, and for how long.
#[derive(Debug, Args)]
#[group(id = "recordings")]
pub struct Settings {
    /// Record shells and commands. If that is required, nothing runs unrecorded.
    #[arg(
        long,
        env = "PORTHOLE_RECORDING",
        value_name = "MODE",
        default_value = "off"
    )]
    pub recording: Mode,

    /// Where recordings are kept: a folder, or s3://BUCKET/PREFIX with the AWS_* variables.
    #[arg(long, env = "PORTHOLE_RECORDING_STORE", value_name = "STORE", default_value = "porthole-recordings", value_parser = place)]
    pub recording_store: Place,

    /// Also record what is typed, which includes passwords.
    #[arg(long, env = "PORTHOLE_RECORDING_INPUT", value_parser = clap::builder::BoolishValueParser::new())]
    pub recording_input: bool,

    /// Delete a recording this long after its end, such as 90d. [default: never]
    #[arg(long, env = "PORTHOLE_RECORDING_RETENTION", value_name = "DURATION", value_parser = retention)]
    pub recording_retention: Option<Duration>,
}

/// Whether to record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// Record nothing.
    Off,
    /// Record what can be, and say so when it cannot.
    On,
    /// Refuse or end what cannot be recorded.
    Required,
}

/// Where a store is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    /// On this machine.
    Folder(PathBuf),
    /// In S3, under a prefix that may be empty.
    Bucket(String, object_store::path::Path),
}

fn place(text: &str) -> Result<Place, &'static str> {
    const EXPECTED: &str = "expected a folder or s3://BUCKET/PREFIX";
    match text.trim().split_once("://") {
        None if !text.trim().is_empty() => Ok(Place::Folder(text.trim().into())),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("s3") => {
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            let fits = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
            if bucket.is_empty() || !bucket.chars().all(fits) {
                return Err(EXPECTED);
            }
            let prefix = object_store::path::Path::parse(prefix).map_err(|_| EXPECTED)?;
            Ok(Place::Bucket(bucket.into(), prefix))
        }
        _ => Err(EXPECTED),
    }
}

fn retention(text: &str) -> Result<Duration, &'static str> {
    let range = Duration::from_secs(1)..=Duration::from_secs(50 * 366 * 24 * 3600);
    let duration = humantime::parse_duration(text).ok();
    (duration.filter(|duration| range.contains(duration)))
        .ok_or("expected a duration from 1s to 50y, such as 12h, 90d or 7y")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_is_a_folder_or_a_bucket() {
        let bucket = |prefix: &str| Ok(Place::Bucket("b".into(), prefix.into()));
        assert_eq!(
            place(" /var/casts\r"),
            Ok(Place::Folder("/var/casts".into()))
        );
        assert_eq!(place("s3://b"), bucket(""));
        assert_eq!(place("S3://b/a/c/"), bucket("a/c"));
        for text in ["", "gs://b", "s3://", "s3://key:secret@b", "s3://b/../a"] {
            assert!(place(text).is_err(), "{text}");
        }
    }
}
