//! Where a relative `recordingStore` is, with and without a store under the
//! working directory.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use tempfile::TempDir;

const FILE: &str = "\
listen: 127.0.0.1:0
recording: on
recordingRetention: 1d
clusters: [{name: a, server: 'http://127.0.0.1:1'}]
";
const NAMED: &str = "recordingStore: casts";
const ADVICE: &str = "Until then it stays in use";

/// A working directory `work`, and a configuration in `etc`.
struct Machine(TempDir);

struct Gateway(Child);

impl Machine {
    fn new(more: &str) -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        fs::create_dir(machine.path("work")).unwrap();
        fs::create_dir(machine.path("etc")).unwrap();
        fs::write(machine.path("etc/f.yaml"), format!("{FILE}{more}")).unwrap();
        machine
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// Puts a recording of `day` into `store`, and gives its file.
    fn record(&self, store: &str, day: &str) -> PathBuf {
        let name = format!("{day}T122530.399Z-91a419321a8a_ns_{}", "f".repeat(32));
        let folder = self.path(&format!("{store}/a/{day}/{name}"));
        fs::create_dir_all(&folder).unwrap();
        let file = folder.join("000000000.cast");
        let mut cast = fs::File::create(&file).unwrap();
        std::io::Write::write_all(&mut cast, b"{}\n").unwrap();
        if day < "2001" {
            cast.set_modified(std::time::UNIX_EPOCH).unwrap();
        }
        file
    }

    fn start(&self, arguments: &[&str]) -> Gateway {
        let mut command = crate::porthole();
        command.args(arguments).arg("--config=../etc/f.yaml");
        command.current_dir(self.path("work"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Gateway(command.spawn().unwrap())
    }
}

impl Gateway {
    /// Its log until it listens, or else all that it said.
    fn started(&mut self) -> Result<String, String> {
        let mut log = String::new();
        let mut stderr = BufReader::new(self.0.stderr.as_mut().unwrap());
        while stderr.read_line(&mut log).unwrap() > 0 {
            if log.contains("\"listening\"") {
                return Ok(log);
            }
        }
        Err(log)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Retention runs in the store that is in use, and so shows which that is.
fn wait_for_removal(expired: &std::path::Path) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
    while expired.exists() {
        assert!(
            std::time::Instant::now() < deadline,
            "another store is in use"
        );
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

#[test]
fn only_the_files_own_path_starts_at_its_folder() {
    for (line, flags, store) in [
        (NAMED, &["serve"][..], "etc/casts"),
        (NAMED, &["serve", "--recording-store=casts"], "work/casts"),
        ("", &["serve"], "work/porthole-recordings"),
    ] {
        let machine = Machine::new(line);
        assert!(!machine.start(flags).started().unwrap().contains(ADVICE));
        assert!(machine.path(store).is_dir(), "{store}");
    }
}

#[test]
fn replicas_that_start_at_once_keep_the_old_store_beside_a_read_only_file() {
    let machine = Machine::new(NAMED);
    let kept = machine.record("work/casts", "29991231");
    let expired = machine.record("work/casts", "20000101");
    let set_mode = |mode| fs::set_permissions(machine.path("etc"), PermissionsExt::from_mode(mode));
    set_mode(0o555).unwrap();
    let mut replicas = [(); 2].map(|()| machine.start(&["serve"]));
    for replica in &mut replicas {
        assert!(replica.started().unwrap().contains(ADVICE));
    }
    wait_for_removal(&expired);
    assert!(kept.exists() && !machine.path("etc/casts").exists());
    set_mode(0o755).unwrap();
}

#[test]
fn of_two_folders_the_one_with_recordings_is_used() {
    for (full, empty) in [("work/casts", "etc/casts"), ("etc/casts", "work/casts")] {
        let machine = Machine::new(NAMED);
        fs::create_dir_all(machine.path(empty).join("lost+found")).unwrap();
        let expired = machine.record(full, "20000101");
        let mut gateway = machine.start(&["serve"]);
        let log = gateway.started().unwrap();
        assert_eq!(log.contains(ADVICE), full == "work/casts");
        wait_for_removal(&expired);
    }
}

#[test]
fn an_old_store_that_is_empty_stays_in_use() {
    let machine = Machine::new(NAMED);
    fs::create_dir(machine.path("work/casts")).unwrap();
    let (mut check, mut said) = (machine.start(&["config", "check"]), String::new());
    let mut stdout = check.0.stdout.take().unwrap();
    stdout.read_to_string(&mut said).unwrap();
    assert!(said.contains(ADVICE), "{said}");
    machine.start(&["serve"]).started().unwrap();
    assert!(!machine.path("etc/casts").exists());
}

#[test]
fn two_stores_with_recordings_are_both_named_and_left_alone() {
    let machine = Machine::new(NAMED);
    let casts = ["work/casts", "etc/casts"].map(|store| machine.record(store, "20000101"));
    for action in [&["serve"][..], &["config", "check"]] {
        let said = machine.start(action).started().unwrap_err();
        assert!(
            said.contains("work/casts") && said.contains("etc/casts"),
            "{said}"
        );
    }
    assert!(casts.iter().all(|cast| cast.exists()));
}

#[test]
fn one_folder_by_two_names_is_one_store() {
    let machine = Machine::new(NAMED);
    machine.record("work/casts", "29991231");
    symlink("../work/casts", machine.path("etc/casts")).unwrap();
    let log = machine.start(&["serve"]).started().unwrap();
    assert!(!log.contains(ADVICE));
}
