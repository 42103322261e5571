//! macOS: `sandbox-exec` with a Seatbelt profile.
//!
//! Seatbelt judges every operation by its path, so a rule holds for a file that does not exist yet
//! or is replaced. Of the rules that match, the last decides, so they are written from the top down.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use super::stand_ins::{Kind, StandIns};
use super::start::{Start, Streams};
use crate::table::{Access, Shape, Walls};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// `mktemp` and `xcrun` use the user's temporary folder whatever `TMPDIR` says, so their own names
/// are writable there. The last three rules close the ways to have a process started outside.
const BASE: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|ttys[0-9]+|fd/[0-9]+)$"))
(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/(tmp\.|xcrun_db)"))
(deny file-read* (regex #"/\.relevo/(token|secret|tokens\.json)$"))
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
(deny signal)
(allow signal (target same-sandbox))
(deny mach-priv-task-port)
(allow mach-priv-task-port (target same-sandbox))
(deny sysctl-read (sysctl-name "kern.procargs") (sysctl-name "kern.procargs2"))
(deny user-preference-write)
(deny job-creation)
(deny lsopen)
(deny appleevent-send)
"#;

pub struct Sandbox {
    walls: Walls,
    _stand_ins: StandIns,
}

impl Sandbox {
    /// A folder that may be written is made, since the folder above it may not be.
    pub fn prepare(
        walls: &Walls,
        workspace: &Path,
        store: &Path,
        _program: &Path,
    ) -> io::Result<Self> {
        let mut wanted = Vec::new();
        for (path, shape) in &walls.shapes {
            if walls.rule_for(path) == Access::Write && walls.rule_around(path) != Access::Write {
                let kind = if *shape == Shape::Folder {
                    Kind::Folder
                } else {
                    Kind::EmptyFile
                };
                wanted.push((path.as_path(), kind));
            }
        }
        Ok(Self {
            walls: Walls::default(),
            _stand_ins: StandIns::place(workspace, store, &wanted)?,
        })
    }

    pub fn hold_to(&mut self, walls: Walls) {
        self.walls = walls;
    }

    pub fn spawn(&mut self, start: &Start, streams: Streams) -> io::Result<Child> {
        // The system keeps `DYLD_` variables from this program, so none can act before the walls stand.
        Command::new(PROGRAM)
            .arg("-p")
            .arg(profile(&self.walls))
            .arg("--")
            .args(start.argv)
            .current_dir(start.dir)
            .env_clear()
            .envs(start.env)
            .envs(start.outer_env)
            .stdin(streams.stdin)
            .stdout(streams.stdout)
            .stderr(streams.stderr)
            .process_group(0)
            .spawn()
    }

    pub fn tend(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// `sandbox-exec` becomes the process, so its own failure cannot be told from that of the work.
    pub fn has_started(&mut self) -> bool {
        true
    }
}

/// Seatbelt's rules need no repair.
pub fn repair_main() -> io::Result<()> {
    Ok(())
}

pub fn cure_for(_complaint: &str) -> String {
    "macOS allows no sandbox inside another, so start Relevo from a terminal or as a service"
        .to_owned()
}

fn profile(walls: &Walls) -> String {
    let mut lines = vec![BASE.to_owned()];
    for (path, access) in &walls.rules {
        let all = format!("(subpath {})", quoted(path));
        let sockets = format!("network-outbound (remote unix-socket {all})");
        match access {
            // Programs look at every folder above a path, so that much stays allowed.
            Access::Hidden => {
                lines.push(format!(
                    "(deny file-read-data file-read-xattr file-write* {all})"
                ));
                lines.push(format!("(deny {sockets})"));
            }
            Access::Protected | Access::Read => {
                lines.push(format!("(allow file-read-data file-read-xattr {all})"));
                lines.push(format!("(deny file-write* {all})"));
            }
            Access::Write => {
                lines.push(format!(
                    "(allow file-read-data file-read-xattr file-write* {all})"
                ));
            }
        }
        let is_own = walls.rule_around(path) == Access::Hidden && *access != Access::Hidden;
        if *access == Access::Write || is_own || walls.granted.contains(path) {
            lines.push(format!("(allow {sockets})"));
        }
    }
    for path in walls.fixed_links.iter().chain(&walls.unwanted) {
        lines.push(format!("(deny file-write* (literal {}))", quoted(path)));
    }
    // A folder on the way to a protected path may be made, but not moved.
    for folder in walls.fixed_folders() {
        lines.push(format!(
            "(deny file-write-unlink (literal {}))",
            quoted(folder)
        ));
    }
    lines.join("\n")
}

/// A string of the profile's language, in which only these two characters are special.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nearer_rule_comes_later_and_a_name_stays_a_name() {
        let mut walls = Walls::default();
        walls
            .rules
            .insert("/v \")(allow/bin/x.sh".into(), Access::Protected);
        walls.rules.insert("/v \")(allow".into(), Access::Write);
        let profile = profile(&walls);
        let place = |rule: &str| {
            profile
                .find(rule)
                .unwrap_or_else(|| panic!("{rule} in {profile}"))
        };
        let folder = place(r#"file-write* (subpath "/v \")(allow"))"#);
        let script = place(r#"(deny file-write* (subpath "/v \")(allow/bin/x.sh"))"#);
        let between = place(r#"(deny file-write-unlink (literal "/v \")(allow/bin"))"#);
        assert!(folder < script && script < between);
    }
}
