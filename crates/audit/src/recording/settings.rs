//! The settings of recording.

use std::path::PathBuf;
use std::time::Duration;

/// What is recorded, where, and for how long.
#[derive(Debug)]
pub struct Settings {
    pub recording: Mode,
    pub recording_store: Place,
    pub recording_input: bool,
    pub recording_retention: Option<Duration>,
    pub max_recording_per_user: u64,
}

/// Whether to record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

impl std::str::FromStr for Place {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_is_a_folder_or_a_bucket() {
        let place = str::parse::<Place>;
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
