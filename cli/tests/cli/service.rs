//! `service` and `doctor`. The service manager is a script that notes what it was asked.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::launchd::launchd_jobs;
use crate::needs;
use crate::support::{
    SYSTEM_PATH, Space, assert_has, assert_has_none, column, items, json_lines, succeed, text,
    words,
};

const AWKWARD: &str = "Bóveda/año \"1\" 100% $HOME & <co>";

/// A workspace whose PATH has these programs. Each only appends its arguments to `~/asked`.
fn with_programs(name: &str, programs: &[&str]) -> Space {
    let mut space = Space::bare(name);
    let tools = space.home().join("my tools 100%");
    for program in programs {
        let script = "#!/bin/sh\necho \"$*\" >> \"$HOME/asked\"\n";
        space.write_program(tools.join(program).to_str().unwrap(), script);
    }
    space.put_on_path(&tools);
    space.ok(&["init"]);
    space
}

/// The errors that `doctor` finds.
fn errors(space: &Space) -> Vec<Value> {
    let mut findings = json_lines(&space.relevo(&["doctor", "--json"]).out);
    findings.retain(|finding| finding["level"] == "error");
    findings
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs systemd-analyze"]
fn the_systemd_units_verify() {
    needs::programs(&["systemd-analyze"]);
    let space = with_programs(AWKWARD, &["systemctl"]);
    let installed = space.json(&["service", "install"]);
    let units = items(&installed["files"]);
    assert_eq!(units.len(), 3);

    let mut verify = Command::new("systemd-analyze");
    verify.args(["verify", "--man=no"]);
    verify.args(units.iter().map(text));
    assert_has_none(&succeed(&mut verify).err, &["relevo-"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_systemd_units_are_started_and_removed() {
    let space = with_programs(AWKWARD, &["systemctl"]);
    let printed = space.lines(&["service", "install", "--print"]);
    let units: Vec<_> = printed.iter().map(|file| text(&file["path"])).collect();
    assert_eq!(units.len(), 3);
    assert!(!Path::new(units[0]).exists());

    space.ok(&["service", "install"]);
    assert_has(&space.read(units[0]), &["KillMode=process"]);

    let status = space.exits(1, &["service", "status", "--json"]);
    assert_eq!(json_lines(&status.out)[0]["installed"], true);

    space.ok(&["service", "uninstall"]);
    let asked = std::fs::read_to_string(space.home().join("asked")).unwrap();
    let verbs: Vec<_> = asked.lines().map(|line| words(line)[1]).collect();
    assert_eq!(verbs, ["daemon-reload", "enable", "restart", "disable"]);
    assert!(units.iter().all(|unit| !Path::new(unit).exists()));
}

#[test]
fn the_launchd_jobs_parse_and_carry_the_path() {
    let space = with_programs(AWKWARD, &[]);
    let jobs = launchd_jobs(&space);
    assert_eq!(
        jobs[0]["ProgramArguments"],
        json!([space.program, "-C", space.root, "serve"])
    );
    assert_eq!(jobs[0]["EnvironmentVariables"]["PATH"], space.var("PATH"));
    assert_eq!(jobs[0]["AbandonProcessGroup"], true);
    assert_eq!(jobs[1]["ProgramArguments"][4], "--notify");
    assert_eq!(jobs[1]["StartInterval"], 300);
}

#[test]
fn doctor_names_a_program_that_this_shell_finds_but_the_server_does_not() {
    let mut space = with_programs("vault", &["transcribe", "lint"]);
    space.write("relevo.toml", "\nhooks.before_close = 'lint --all'");
    space.add("cd notes && transcribe a.m4a", &["--hold"]);
    assert!(errors(&space).is_empty());

    let shells_path = space.var("PATH").to_owned();
    space.set_var("PATH", SYSTEM_PATH);
    let _server = space.serve();
    space.set_var("PATH", &shells_path);
    let found = errors(&space);
    assert_eq!(found[0]["code"], "program_missing");
    assert_eq!(found[0]["file"], "relevo.toml");
    assert_eq!(found[0]["line"], 2);
    assert!(
        text(&found[1]["message"])
            .starts_with("`transcribe`, used by card 1, is not on the server's PATH")
    );
}

#[test]
fn doctor_reads_the_path_of_the_installed_service() {
    let mut space = with_programs("vault", &["systemctl", "launchctl", "transcribe"]);
    space.add("transcribe", &[]);
    space.ok(&["service", "install"]);
    space.set_var("PATH", SYSTEM_PATH);
    assert_eq!(column(&errors(&space), "code"), json!(["no_server"]));
}

#[test]
fn doctor_finds_a_synced_store_a_missing_secret_a_full_disk_and_broken_settings() {
    let space = Space::bare("Dropbox/vault");
    space.write("relevo.toml", "round = 5");
    assert_eq!(errors(&space)[0]["line"], 1);

    space.write(
        "relevo.toml",
        "alerts.low_disk_mib = 1_000_000_000_000
[channels.phone]
kind = 'ntfy'
url = { env = 'UNSET' }",
    );
    space.exits(1, &["doctor"]);
    assert_eq!(
        column(&errors(&space), "code"),
        json!(["secret_missing", "low_disk", "store_synced"])
    );
}

#[test]
#[ignore = "needs the system's checker of service files"]
fn the_self_test_proves_five_things_and_leaves_nothing_behind() {
    let space = Space::new();
    let report = space.ok(&words("doctor --self-test"));
    assert_has(
        &report,
        &[
            "3000 cards",
            "grandchild",
            "outlived its server",
            "could not read the token",
            "accepts them",
        ],
    );
    assert_eq!(space.ok(&["list", "--json"]), "");
    space.shell("! ls .relevo | grep self-test");
}

#[cfg(target_os = "linux")]
#[test]
fn a_failed_self_test_stops_the_install() {
    let space = with_programs("vault", &["systemctl"]);
    let checker = space.home().join("my tools 100%/systemd-analyze");
    space.write_program(
        checker.to_str().unwrap(),
        "#!/bin/sh\necho bad unit >&2; exit 1",
    );
    assert_has(
        &space.exits(1, &words("service install")).err,
        &["nothing was installed", "bad unit"],
    );
    assert!(!space.home().join("asked").exists());
}
