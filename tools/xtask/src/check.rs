//! `cargo xtask test` and `cargo xtask bench`.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use clap::ValueEnum;
use porthole_setup::keepers;
use porthole_setup::process::{output, run, step};
use porthole_setup::site::Profile;
use porthole_setup::tools::{self, WASM};

use crate::test_tools::{self, Programs, npx};
use crate::{build, dist, links, root, target};

/// A group of checks.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Part {
    /// Formatting, linters and type checkers.
    Lint,
    /// Rust's unit, property and integration tests.
    Rust,
    /// The tests in tests/: two browsers, kubectl, Python and nginx.
    E2e,
}

/// Runs `parts`, or all of them.
pub fn test(parts: &[Part], playwright: &[String]) -> anyhow::Result<()> {
    let wanted = |part| parts.is_empty() || parts.contains(&part);
    tools::npm_install(root(), true)?;
    if parts == [Part::Lint] {
        build::embedded(Profile::Small)?;
        return lint();
    }
    // Downloads hardly need a processor, so they run beside the compiler.
    let programs = std::thread::scope(|scope| {
        let installing = scope.spawn(|| test_tools::programs(wanted(Part::E2e)));
        build::embedded(Profile::Small)?;
        installing.join().expect("installing does not panic")
    })?;
    if wanted(Part::Lint) {
        lint()?;
    }
    let binaries = match wanted(Part::Rust) {
        true => build::workspace()?,
        false => build::binaries(false)?,
    };
    let equip = |command| equip(command, &binaries, &programs);
    if wanted(Part::Rust) {
        step("Running the Rust tests");
        run(equip(build::cargo())?.args(["test", "--locked", "--workspace", "--no-fail-fast"]))?;
    }
    if wanted(Part::E2e) {
        step("Running the end-to-end tests");
        run(equip(npx("playwright")?)?
            .args(["test", "--project=e2e", "--project=oldest"])
            .args(playwright))?;
    }
    Ok(())
}

/// Runs the benchmarks whose names hold one of `only`, or all of them.
pub fn bench(only: &[String]) -> anyhow::Result<()> {
    tools::npm_install(root(), true)?;
    dist::dist(None)?;
    step("Running the benchmarks");
    let filter = (!only.is_empty()).then(|| format!("--grep={}", only.join("|")));
    // The soak takes about half an hour, so it runs only when it is named.
    let no_soak = (!only.iter().any(|word| word.contains("soak"))).then_some("--grep-invert=soak");
    let programs = test_tools::programs(false)?;
    run(equip(npx("playwright")?, &dist::folder(), &programs)?
        .env("PORTHOLE_TEST_TTYD", test_tools::program("ttyd", "ttyd")?)
        .env(
            "PORTHOLE_TEST_MOSH_SERVER",
            test_tools::system_program(&["mosh-server"], "mosh", "mosh")?,
        )
        .args(["test", "--project=bench", "--workers=1"])
        .args(filter)
        .args(no_soak))
}

fn lint() -> anyhow::Result<()> {
    let deny = ["--", "--deny", "warnings"];
    step("Checking the manual's links");
    links::check(root())?;

    step("Checking Rust");
    run(build::cargo().args(["fmt", "--all", "--check"]))?;
    run(build::cargo()
        .args(["clippy", "--locked", "--workspace", "--all-targets"])
        .args(deny))?;
    let for_wasm = [
        "porthole-web",
        "porthole-console",
        "porthole-protocol",
        "porthole-shell",
        "porthole-diagnosis",
    ]
    .map(|name| format!("--package={name}"));
    let mut clippy = tools::wasm_cargo()?;
    clippy
        .current_dir(root())
        .args(["clippy", "--locked", "--all-targets", "--target", WASM])
        .args(for_wasm);
    run(clippy
        .arg("--target-dir")
        .arg(target().join("wasm"))
        .args(deny))?;
    run(keepers::cargo("clippy", root(), &target(), keepers::MACHINES[0])?.args(deny))?;

    step("Checking TypeScript, JavaScript and styles");
    run(npx("prettier")?.args(["--check", "."]))?;
    run(npx("eslint")?.args(["--max-warnings=0", "."]))?;
    run(&mut npx("tsc")?)?;

    step("Checking shell scripts");
    let shellcheck = test_tools::program("shellcheck", "shellcheck")?;
    let scripts = fs::read_dir(root().join("crates/shell/scripts"))?.map(|file| Ok(file?.path()));
    run(Command::new(&shellcheck).args(scripts.collect::<io::Result<Vec<_>>>()?))?;
    run(Command::new(&shellcheck)
        .args([".ci/run", "deploy/rootfs.sh", "tests/support/pod-app.bash"])
        .current_dir(root()))?;

    step("Checking the release workflow");
    run(
        Command::new(test_tools::program("actionlint", "actionlint")?)
            .arg("-shellcheck")
            .arg(&shellcheck)
            .arg(".github/workflows/release.yml")
            .current_dir(root()),
    )?;

    step("Checking Python");
    let python = test_tools::python()?;
    let ruff = |arguments: &[&str]| {
        run(Command::new(python.join("ruff"))
            .args(arguments)
            .current_dir(root()))
    };
    ruff(&["check", "."])?;
    ruff(&["format", "--check", "tests", "crates"])
}

/// Installs Kubernetes, and tells `command` where all that tests need is.
pub fn equip(
    mut command: Command,
    binaries: &Path,
    programs: &Programs,
) -> anyhow::Result<Command> {
    let sandbox = binaries.join("porthole-sandbox");
    command
        .env(
            "PORTHOLE_TEST_KUBECTL",
            output(Command::new(&sandbox).arg("install").envs(programs))?,
        )
        .env("PORTHOLE_SANDBOX_BIN", sandbox)
        .env("PORTHOLE_BIN", binaries.join("porthole"))
        .env("PORTHOLE_TEST_SITE", build::site_folder())
        .env("PORTHOLE_TEST_KEEPERS", build::keepers_folder())
        .envs(programs);
    Ok(command)
}
