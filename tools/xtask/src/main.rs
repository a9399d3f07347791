//! `cargo xtask`: runs, tests, packages and measures Porthole, installing
//! whatever that takes.

mod build;
mod check;
mod dist;
mod links;
mod run;
mod test_tools;
mod trials;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use porthole_setup::site::Profile;

#[derive(Parser)]
#[command(
    name = "cargo xtask",
    about = "Runs, tests, packages and measures Porthole"
)]
enum Task {
    /// Build and serve the console, on your kubeconfig's clusters or else on the sandbox.
    Run {
        /// Use the sandbox even though there is a kubeconfig.
        #[arg(long)]
        sandbox: bool,
        /// More flags for `porthole serve`, after `--`.
        #[arg(last = true)]
        serve: Vec<String>,
    },
    /// Run every check, or only some.
    Test {
        /// The checks to run. [default: all]
        parts: Vec<check::Part>,
        /// More arguments for Playwright, after `--`.
        #[arg(last = true)]
        playwright: Vec<String>,
    },
    /// Build a release in dist/: the binary, its image, the chart, the site and the npm packages.
    Dist {
        /// Where the image will be pushed, such as images.example.com/porthole. The
        /// packaged chart then installs it from there. [default: localhost/porthole]
        #[arg(long, value_name = "REPOSITORY", value_parser = dist::repository)]
        image: Option<String>,
    },
    /// Install the image and the chart of dist/ on a throwaway cluster, then use and upgrade them.
    TryChart(trials::Throwaway),
    /// Check the Backstage plugin's types, and open a shell in a real Backstage app.
    TryBackstage,
    /// Check the links in the Markdown files, as `test lint` does too.
    Links,
    /// Take the pictures in docs/images anew, on the sandbox.
    Screenshots,
    /// Run the benchmarks on a release build.
    Bench {
        /// Words in the names of those to run. [default: all but the soak]
        only: Vec<String>,
    },
    /// Build only the site, which a running debug gateway then serves.
    Site {
        /// Build it quickly, not small.
        #[arg(long)]
        quick: bool,
    },
}

/// The repository's root.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("this crate is in tools/")
}

/// Where Cargo builds.
fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Run { sandbox, serve } => run::run(sandbox, &serve),
        Task::Test { parts, playwright } => check::test(&parts, &playwright),
        Task::Dist { image } => dist::dist(image.as_deref()),
        Task::TryChart(cluster) => trials::chart(&cluster),
        Task::TryBackstage => trials::backstage(),
        Task::Links => links::check(root()),
        Task::Screenshots => trials::screenshots(),
        Task::Bench { only } => check::bench(&only),
        Task::Site { quick } => build::site(if quick {
            Profile::Quick
        } else {
            Profile::Small
        }),
    };
    if let Err(error) = result {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
