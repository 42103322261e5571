//! `service` and `doctor`. The service manager is a script that notes what it was asked.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::needs;
use crate::support::*;

const AWKWARD: &str = "Bóveda/año \"1\" 100% $HOME & <co>";

/// A workspace with these scripts in a folder at the front of its PATH.
fn with_programs(name: &str, programs: &[&str]) -> (Space, PathBuf) {
    let mut space = Space::bare(name);
    let tools = PathBuf::from(&space.env[2].1).join("my tools 100%");
    std::fs::create_dir(&tools).unwrap();
    for program in programs {
        std::fs::write(
            tools.join(program),
            "#!/bin/sh\necho \"$*\" >> \"$HOME/asked\"\n",
        )
        .unwrap();
        std::fs::set_permissions(tools.join(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    space.env[0].1 = format!("{}:/usr/bin:/bin", tools.display());
    space.ok(&["init"]);
    (space, tools)
}

fn errors(space: &Space) -> Vec<Value> {
    json_lines(&space.relevo(&["doctor", "--json"]).out)
        .into_iter()
        .filter(|found| found["level"] == "error")
        .collect()
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs systemd-analyze"]
fn the_systemd_units_verify() {
    needs::programs(&["systemd-analyze"]);
    let (space, _) = with_programs(AWKWARD, &["systemctl"]);
    let installed = space.json(&["service", "install"]);
    let units = installed["files"].as_array().unwrap();
    assert_eq!(units.len(), 3);
    let verified = std::process::Command::new("systemd-analyze")
        .args(["verify", "--man=no"])
        .args(units.iter().map(|unit| unit.as_str().unwrap()))
        .output()
        .unwrap();
    assert!(
        verified.status.success() && !String::from_utf8_lossy(&verified.stderr).contains("relevo-"),
        "{verified:?}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_systemd_units_are_started_and_removed() {
    let (space, tools) = with_programs(AWKWARD, &["systemctl"]);
    let printed = space.lines(&["service", "install", "--print"]);
    let paths: Vec<_> = printed
        .iter()
        .map(|file| PathBuf::from(file["path"].as_str().unwrap()))
        .collect();
    assert!(paths.len() == 3 && !paths[0].exists());
    space.ok(&["service", "install"]);

    assert!(
        std::fs::read_to_string(&paths[0])
            .unwrap()
            .contains("KillMode=process")
    );
    assert_eq!(
        json_lines(&space.exits(1, &["service", "status", "--json"]).out)[0]["installed"],
        true
    );
    space.ok(&["service", "uninstall"]);
    let asked = std::fs::read_to_string(tools.join("../asked")).unwrap();
    assert_eq!(
        asked
            .lines()
            .map(|line| line.split(' ').nth(1).unwrap())
            .collect::<Vec<_>>(),
        ["daemon-reload", "enable", "restart", "disable"]
    );
    assert!(paths.iter().all(|path| !path.exists()));
}

#[test]
fn the_launchd_jobs_parse_and_carry_the_path() {
    let (space, _) = with_programs(AWKWARD, &[]);
    let printed = space.lines(&["service", "install", "--print", "--manager", "launchd"]);
    let jobs: Vec<Value> = printed
        .iter()
        .map(|file| plist::from_bytes(file["content"].as_str().unwrap().as_bytes()).unwrap())
        .collect();
    assert_eq!(
        jobs[0]["ProgramArguments"],
        json!([space.program, "-C", space.root, "serve"])
    );
    assert_eq!(
        (
            &jobs[0]["EnvironmentVariables"]["PATH"],
            &jobs[0]["AbandonProcessGroup"]
        ),
        (&json!(space.env[0].1), &json!(true))
    );
    assert_eq!(
        (&jobs[1]["ProgramArguments"][4], &jobs[1]["StartInterval"]),
        (&json!("--notify"), &json!(300))
    );
}

#[test]
fn doctor_names_a_program_that_this_shell_finds_but_the_server_does_not() {
    let (mut space, _) = with_programs("vault", &["transcribe", "lint"]);
    space.write("relevo.toml", "\nhooks.before_close = 'lint --all'");
    space.add("cd notes && transcribe a.m4a", &["--hold"]);
    assert!(errors(&space).is_empty());
    let full = std::mem::replace(&mut space.env[0].1, "/usr/bin:/bin".into());
    let _server = space.serve();
    space.env[0].1 = full;
    let found = errors(&space);
    assert_eq!(
        (&found[0]["code"], &found[0]["file"], &found[0]["line"]),
        (&json!("program_missing"), &json!("relevo.toml"), &json!(2))
    );
    assert!(
        found[1]["message"]
            .as_str()
            .unwrap()
            .starts_with("`transcribe`, used by card 1, is not on the server's PATH")
    );
}

#[test]
fn doctor_reads_the_path_of_the_installed_service() {
    let (mut space, _) = with_programs("vault", &["systemctl", "launchctl", "transcribe"]);
    space.add("transcribe", &[]);
    space.ok(&["service", "install"]);
    space.env[0].1 = "/usr/bin:/bin".into();
    assert_eq!(
        errors(&space)
            .iter()
            .map(|found| &found["code"])
            .collect::<Vec<_>>(),
        ["no_server"]
    );
}

#[test]
fn doctor_finds_a_synced_store_a_missing_secret_a_full_disk_and_broken_settings() {
    let space = Space::bare("Dropbox/vault");
    space.write("relevo.toml", "round = 5");
    assert_eq!(errors(&space)[0]["line"], 1);
    space.write(
        "relevo.toml",
        "alerts.low_disk_mib = 1_000_000_000_000\n[channels.phone]\nkind = 'ntfy'\nurl = { env = 'UNSET' }",
    );
    space.exits(1, &["doctor"]);
    assert_eq!(
        errors(&space)
            .iter()
            .map(|found| &found["code"])
            .collect::<Vec<_>>(),
        ["secret_missing", "low_disk", "store_synced"]
    );
}
