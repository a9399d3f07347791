//! The three images, put together from this machine's own programs.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::install::on_path;

/// busybox: `sh` and the usual tools, but no bash.
pub const BUSYBOX: &str = "localhost/busybox:1";
/// The same, and bash.
pub const BASH: &str = "localhost/bash:1";
/// Nothing but `/sleep`.
pub const NO_SHELL: &str = "localhost/no-shell:1";

/// What stands in for busybox on a machine that has none.
const COMMON_TOOLS: &str = "awk base64 cat chmod clear cp cut date dd echo env false find grep head \
    hostname id kill less ln ls mkdir mv printf ps readlink rm sed seq setsid sh sha256sum sleep sort \
    stat stty tail tar tee test top touch tr true tty uname vi wc which yes";

/// Stands in for `nsenter OPTIONS -- COMMAND`. The node has nothing to enter,
/// and this machine must not be entered, so the command runs where it is.
const NSENTER: &str = r#"#!/bin/sh
for word; do shift; [ "$word" = -- ] && exec "$@"; done
echo 'nsenter: the sandbox has only a stand-in, which needs -- before the command' >&2
exit 1
"#;

/// A file tree. Paths in it are relative to its root.
#[derive(Clone, Default)]
pub struct Image {
    /// The file on this machine behind each program and library.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// The command of a container that names none.
    pub command: Vec<String>,
    applets: Vec<String>,
    has_userland: bool,
}

/// The images, by name.
pub struct Images(BTreeMap<&'static str, Image>);

impl Images {
    /// Finds each image's programs, and says which are missing.
    pub fn from_this_machine(busybox: Option<&Path>) -> Result<Self> {
        let mut base = Image {
            command: vec!["sh".into()],
            has_userland: true,
            ..Image::default()
        };
        if let Some(busybox) = busybox {
            let list = Command::new(busybox)
                .arg("--list")
                .output()
                .context("cannot run busybox")?;
            let list = String::from_utf8_lossy(&list.stdout);
            base.applets = list
                .lines()
                .filter(|name| !["bash", "nsenter"].contains(name))
                .map(String::from)
                .collect();
            base.add("bin/busybox", busybox);
        } else {
            eprintln!(
                "There is no busybox, so containers get this machine's own sh and common tools instead."
            );
            for name in COMMON_TOOLS.split_whitespace() {
                if let Some(program) = on_path(name) {
                    base.add(&format!("bin/{name}"), &program);
                }
            }
        }

        let mut no_shell = Image {
            command: vec!["/sleep".into(), "2147483647".into()],
            ..Image::default()
        };
        let sleep = busybox.map(Path::to_owned).or_else(|| on_path("sleep"));
        no_shell.add(
            "sleep",
            &sleep.context("neither busybox nor sleep is on PATH")?,
        );

        let mut images = BTreeMap::from([(BUSYBOX, base.clone()), (NO_SHELL, no_shell)]);
        if let Some(bash) = on_path("bash") {
            base.command = vec!["bash".into()];
            base.add("bin/bash", &bash);
            if let Some(dash) = on_path("dash") {
                base.add("bin/sh", &dash);
            }
            images.insert(BASH, base);
        } else {
            eprintln!("There is no bash on PATH, so pods of the image {BASH} cannot start.");
        }
        Ok(Self(images))
    }

    /// The image of this name, if there is one.
    pub fn get(&self, name: &str) -> Option<&Image> {
        self.0.get(name)
    }
}

impl Image {
    /// Adds a program and the libraries that it loads.
    fn add(&mut self, path: &str, program: &Path) {
        self.files.insert(path.into(), program.to_owned());
        // ldd lists nothing for a static program.
        let listing = Command::new("ldd")
            .arg(program)
            .output()
            .map(|ldd| ldd.stdout)
            .unwrap_or_default();
        for word in String::from_utf8_lossy(&listing).split_whitespace() {
            if let Some(inside) = word.strip_prefix('/').filter(|_| Path::new(word).is_file()) {
                self.files.insert(inside.into(), word.into());
            }
        }
    }

    /// Whether the image has this busybox applet.
    pub fn has_applet(&self, name: &str) -> bool {
        self.applets.iter().any(|applet| applet == name)
    }

    /// Makes a container's root, all but [`Image::files`], which are mounted or linked.
    pub fn unpack(&self, root: &Path, hostname: &str) -> io::Result<()> {
        fs::create_dir_all(root.join("etc"))?;
        fs::write(root.join("etc/hostname"), format!("{hostname}\n"))?;
        fs::write(
            root.join("etc/hosts"),
            format!("127.0.0.1\tlocalhost {hostname}\n"),
        )?;
        if !self.has_userland {
            return Ok(());
        }
        for folder in ["bin", "root", "tmp"] {
            fs::create_dir(root.join(folder))?;
        }
        fs::set_permissions(root.join("tmp"), fs::Permissions::from_mode(0o1777))?;
        fs::write(root.join("etc/passwd"), "root:x:0:0:root:/root:/bin/sh\n")?;
        fs::write(root.join("etc/group"), "root:x:0:\n")?;
        fs::write(root.join("bin/nsenter"), NSENTER)?;
        fs::set_permissions(root.join("bin/nsenter"), fs::Permissions::from_mode(0o755))?;
        for applet in &self.applets {
            let path = Path::new("bin").join(applet);
            if !self.files.contains_key(&path) {
                symlink("busybox", root.join(path))?;
            }
        }
        Ok(())
    }
}
