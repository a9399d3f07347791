//! The keeper's program. It links no C library, so that it is small and runs in any image.
#![no_std]
#![no_main]

mod folder;
mod hold;
mod link;
#[allow(unsafe_code)]
mod runtime;
#[allow(unsafe_code)]
mod system;

use core::ffi::CStr;

use folder::Folder;
use runtime::Environment;

const ABOUT: &str = "this program holds a durable shell for Porthole, a console for Kubernetes. \
                     It removes itself when that shell ends";

/// What could not be done.
type Outcome<T = ()> = Result<T, &'static str>;

fn main(arguments: &[&'static CStr], environment: Environment) -> Outcome {
    let [program, mode, rest @ ..] = arguments else {
        return Err(ABOUT);
    };
    match (mode.to_bytes(), rest) {
        (b"hold", []) => hold::run(Folder::of(program)?, environment),
        (b"link", []) => link::run(Folder::of(program)?),
        (b"sweep", [other]) => Folder::of(other)?.connect().map(drop),
        _ => Err(ABOUT),
    }
}
