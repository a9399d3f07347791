//! Installing without a package manager, from a loopback mirror of made-up releases.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::support::{PROGRAM, assert_contains, program};

/// Lays out the files as the Kubernetes and etcd projects do.
const RELEASES: &str = r#"
for arch in amd64 arm64; do
  mkdir -p v1.34.3/bin/linux/$arch v3.5.21/etcd-v3.5.21-linux-$arch
  for name in kube-apiserver kubectl; do
    file=v1.34.3/bin/linux/$arch/$name
    printf '#!/bin/sh\necho %s\n' $name >$file
    sha256sum <$file | head -c 64 >$file.sha256
  done
  (
    cd v3.5.21
    printf '#!/bin/sh\necho etcd\n' >etcd-v3.5.21-linux-$arch/etcd
    chmod +x etcd-v3.5.21-linux-$arch/etcd
    tar -czf etcd-v3.5.21-linux-$arch.tar.gz etcd-v3.5.21-linux-$arch
    sha256sum *.tar.gz >SHA256SUMS
  )
done"#;

/// A machine with curl and tar, but with no package manager and an empty cache.
struct Machine {
    top: TempDir,
    mirror: String,
}

impl Machine {
    fn new() -> Self {
        let top = TempDir::new().unwrap();
        for folder in ["bin", "mirror"] {
            fs::create_dir(top.path().join(folder)).unwrap();
        }
        for name in ["curl", "tar", "gzip"] {
            symlink(program(name), top.path().join("bin").join(name)).unwrap();
        }
        let machine = Self {
            mirror: serve(top.path().join("mirror")),
            top,
        };
        machine.on_mirror(RELEASES);
        machine
    }

    fn on_mirror(&self, script: &str) {
        let status = Command::new("sh")
            .args(["-ec", script])
            .current_dir(self.top.path().join("mirror"))
            .status();
        assert!(status.unwrap().success());
    }

    fn install(&self, flags: &[&str]) -> Output {
        Command::new(PROGRAM)
            .arg("install")
            .args(flags)
            .env_clear()
            .env("PATH", self.top.path().join("bin"))
            .env("XDG_CACHE_HOME", self.top.path())
            .env("PORTHOLE_KUBERNETES_MIRROR", &self.mirror)
            .env("PORTHOLE_ETCD_MIRROR", format!("{}/", self.mirror))
            .output()
            .unwrap()
    }

    fn refusal(&self, flags: &[&str]) -> String {
        let output = self.install(flags);
        assert!(!output.status.success() && output.stdout.is_empty());
        String::from_utf8(output.stderr).unwrap()
    }
}

fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&socket)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) =
                fs::read(folder.join(&path[1..])).map_or((404, Vec::new()), |body| (200, body));
            write!(
                socket,
                "HTTP/1.0 {status} \r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            socket.write_all(&body).unwrap();
        }
    });
    address
}

#[test]
fn releases_are_downloaded_once() {
    let machine = Machine::new();
    let bin = machine.top.path().join("porthole/kubernetes-1.34.3/bin");
    let expected = format!("{}\n", bin.join("kubectl").display());
    assert_eq!(
        String::from_utf8_lossy(&machine.install(&[]).stdout),
        expected
    );
    for name in ["etcd", "kube-apiserver", "kubectl"] {
        assert_eq!(
            Command::new(bin.join(name)).output().unwrap().stdout,
            format!("{name}\n").as_bytes()
        );
    }
    machine.on_mirror("rm -r v1.34.3 v3.5.21");
    assert_eq!(
        String::from_utf8_lossy(&machine.install(&[]).stdout),
        expected
    );
}

#[test]
fn a_damaged_download_is_refused_and_can_be_tried_again() {
    for files in ["v1.34.3/bin/linux/*/kubectl", "v3.5.21/*.tar.gz"] {
        let machine = Machine::new();
        machine.on_mirror(&format!(
            "for file in {files}; do echo damage >>$file; done"
        ));
        assert_contains(&machine.refusal(&[]), "has the checksum");
        machine.on_mirror(RELEASES);
        assert!(machine.install(&[]).status.success());
    }
}

#[test]
fn a_release_that_does_not_exist_is_named() {
    let machine = Machine::new();
    assert_contains(
        &machine.refusal(&["--kubernetes-version=1.99.0"]),
        "cannot install kubernetes-1.99.0",
    );
    assert_contains(
        &machine.refusal(&["--kubernetes-version=../1"]),
        "three numbers",
    );
}
