//! The tasks that drive a browser outside the test suite, from `tests/tasks`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
use porthole_setup::process::{run, run_quietly, step};
use porthole_setup::site::Profile;
use porthole_setup::tools;

use crate::check::equip;
use crate::dist::{self, Files, VERSION};
use crate::test_tools::{self, npx};
use crate::{build, root, target};

/// A cluster to install the chart on.
#[derive(clap::Args)]
pub struct Throwaway {
    /// An administrator's kubeconfig. Its current context is used.
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// The port of 127.0.0.1 that leads to the cluster's NodePort 30080.
    #[arg(long, default_value_t = 30080)]
    port: u16,
    /// An image with sh and sleep, for the pod that the shell is opened in.
    #[arg(long, value_name = "IMAGE", default_value = "busybox:1.37")]
    pod_image: String,
    /// The command that loads an image into the cluster, after `--`, such as
    /// `kind load image-archive`. The archive's path is added to it.
    #[arg(last = true)]
    load: Vec<String>,
}

/// Installs the image and the chart of `dist/` on `cluster`, and uses and upgrades them.
pub fn chart(cluster: &Throwaway) -> anyhow::Result<()> {
    let (image, kubeconfig) = (
        dist::image_file(),
        std::path::absolute(&cluster.kubeconfig)?,
    );
    ensure!(kubeconfig.is_file(), "there is no {}", kubeconfig.display());
    let binaries = release()?;
    if let [program, arguments @ ..] = cluster.load.as_slice() {
        step("Loading the image");
        run_quietly(Command::new(program).args(arguments).arg(&image))?;
    }
    let mut playwright = playwright("chart", binaries)?;
    step("Installing the chart, opening a shell and upgrading under it");
    run(playwright
        .env("PORTHOLE_TEST_KUBECONFIG", kubeconfig)
        .env("PORTHOLE_TEST_CHART", dist::chart_file())
        .env("PORTHOLE_TEST_IMAGE", image)
        .env("PORTHOLE_TEST_PORT", cluster.port.to_string())
        .env("PORTHOLE_TEST_POD_IMAGE", &cluster.pod_image))
}

/// Checks the plugin's types, and opens a shell in a Backstage app that has its tarball,
/// through the gateway of `dist/`.
pub fn backstage() -> anyhow::Result<()> {
    let (binaries, app) = (release()?, target().join("backstage"));
    Files::under(&root().join("web/backstage/dev"))?.write_to(&app)?;
    tools::npm_install(&app, true)?;
    let in_app = |program: &str, arguments: &[&str]| {
        run_quietly(tools::node(program)?.args(arguments).current_dir(&app))
    };
    tools::once(&app.join("node_modules/.porthole-sqlite"), b"", || {
        step("Building SQLite for Backstage");
        // From its source and not a download, and quickly rather than fast.
        run_quietly(
            tools::node("npm")?
                .args(["rebuild", "better-sqlite3"])
                .envs([("npm_config_build_from_source", "true"), ("CFLAGS", "-O0")])
                .current_dir(&app),
        )
    })?;

    step("Packing the plugin, and checking its types");
    dist::npm_pack("web/backstage", &app)?;
    let (tarball, installed) = (
        format!("porthole-backstage-{VERSION}.tgz"),
        app.join("node_modules/porthole-backstage"),
    );
    fs::create_dir_all(&installed)?;
    run_quietly(
        Command::new("tar")
            .args(["--strip-components=1", "-xf"])
            .arg(app.join(tarball))
            .current_dir(installed),
    )?;
    // The sources find Backstage's types only from inside the app.
    fs::remove_dir_all(app.join("web")).ok();
    for package in ["web/backstage", "web/package"] {
        Files::under(&root().join(package))?.write_to(&app.join(package))?;
    }
    in_app("npx", &["--no", "--", "tsc"])?;

    step("Bundling the Backstage app");
    in_app("node", &["build.js"])?;
    run(playwright("backstage", binaries)?.env("PORTHOLE_TEST_BACKSTAGE", app))
}

/// Takes the manual's pictures anew, on the sandbox.
pub fn screenshots() -> anyhow::Result<()> {
    build::embedded(Profile::Small)?;
    run(&mut playwright("screenshots", build::binaries(false)?)?)
}

/// `dist/`, if it has been filled.
fn release() -> anyhow::Result<PathBuf> {
    let is_built = dist::image_file().is_file();
    ensure!(is_built, "there is no release; run `cargo xtask dist`");
    Ok(dist::folder())
}

/// The command that runs `tests/tasks/<task>.task.ts` with the programs in `binaries`.
fn playwright(task: &str, binaries: PathBuf) -> anyhow::Result<Command> {
    tools::npm_install(root(), true)?;
    let programs = test_tools::programs(false)?;
    let mut playwright = equip(npx("playwright")?, &binaries, &programs)?;
    playwright.args([
        "test",
        "--project=tasks",
        "--workers=1",
        &format!("{task}.task.ts"),
    ]);
    Ok(playwright)
}
