//! What some tests need from outside: programs, installed fixtures and real data.
//!
//! Such a test has `#[ignore = "needs …"]`, so that plain `cargo test` shows it as ignored.
//! `fixtures/test.sh` runs it. Each function here fails the test if the thing is missing.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{SYSTEM_PATH, in_project};

/// Fails unless each of these programs is where a workspace's commands will look for it.
#[track_caller]
pub fn programs(names: &[&str]) {
    for name in names {
        assert!(
            which::which_in(name, Some(SYSTEM_PATH), "/").is_ok(),
            "`{name}` is not in {SYSTEM_PATH}; fixtures/setup.sh installs it"
        );
    }
}

/// The full path of a program on the PATH that the tests were started with.
#[track_caller]
pub fn on_path(name: &str) -> PathBuf {
    match which::which(name) {
        Ok(path) => path,
        Err(_) => panic!("`{name}` is not on the PATH; fixtures/setup.sh installs it"),
    }
}

/// The full path of something that `fixtures/setup.sh` installs under `fixtures/`.
#[track_caller]
pub fn installed(path: &str) -> PathBuf {
    let full = in_project("fixtures").join(path);
    assert!(
        full.exists(),
        "fixtures/{path} is missing; fixtures/setup.sh installs it"
    );
    full
}

/// A program of the Python checkers, set to run in their folder.
#[track_caller]
pub fn checker(program: &str) -> Command {
    let mut command = Command::new(installed(&format!("checkers/.venv/bin/{program}")));
    command.current_dir(in_project("fixtures/checkers"));
    command
}

/// A file or folder under `RELEVO_TEST_DATA`.
///
/// The test must have `real_data` in its name: that is how `fixtures/test.sh` leaves it out when
/// there is no such folder.
#[track_caller]
pub fn real_data(part: &str) -> PathBuf {
    let folder = std::env::var_os("RELEVO_TEST_DATA")
        .expect("RELEVO_TEST_DATA must name the folder of real data");
    let path = Path::new(&folder).join(part);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// The rows of a tab-separated file of the real data, without its heading. There is at least one.
#[track_caller]
pub fn real_table(part: &str) -> Vec<Vec<String>> {
    let table = std::fs::read_to_string(real_data(part)).unwrap();
    let cells = |line: &str| line.split('\t').map(str::to_owned).collect();
    let rows: Vec<_> = table.lines().skip(1).map(cells).collect();
    assert!(!rows.is_empty(), "{part} has no rows");
    rows
}
