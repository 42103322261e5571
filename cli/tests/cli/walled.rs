//! A workspace whose one agent is a script, for the tests of confinement.

use std::fs;
use std::path::PathBuf;

use crate::support::{Space, words};

const SETTINGS: &str = "harness = 'script'\nharnesses.script.command = ['sh', 'agent.sh']";

/// A workspace with the agent `work`, which runs this script. `settings` are added to the usual ones.
pub fn with_agent(settings: &str, script: &str) -> Space {
    let space = Space::new();
    space.write("relevo.toml", format!("{SETTINGS}\n{settings}"));
    space.write("agents/work.md", "---\nmax_attempts: 1\n---\nWork.");
    space.write("agent.sh", script);
    space
}

/// A script that tries each of these commands, and lists in `out.txt` those that succeeded.
pub fn trying(commands: &[&str]) -> String {
    let mut script = "echo tried > \"$TMPDIR/out\"\n".to_owned();
    for command in commands {
        let quoted = shlex::try_quote(command).unwrap();
        script +=
            &format!("sh -c {quoted} < /dev/null && printf '%s\\n' {quoted} >> \"$TMPDIR/out\"\n");
    }
    script + "cat \"$TMPDIR/out\" > out.txt\n"
}

/// Has the agent try all of these in one attempt. Exactly the `allowed` ones must succeed.
#[track_caller]
pub fn assert_walls(space: &Space, flags: &str, allowed: &[&str], forbidden: &[&str]) {
    space.write("agent.sh", trying(&[forbidden, allowed].concat()));
    let id = add_work(space, &format!("--output out.txt {flags}"));
    space.relevo(&["run"]);
    assert_succeeded(space, &id, "out.txt", allowed);
}

/// The list that a script of [`trying`] wrote must hold exactly these commands.
#[track_caller]
pub fn assert_succeeded(space: &Space, id: &str, list: &str, allowed: &[&str]) {
    let story = format!("{}\n{}", space.ok(&["show", id]), space.ok(&["logs", id]));
    let listed = fs::read_to_string(space.root.join(list)).unwrap_or_default();
    let listed: Vec<_> = listed.lines().collect();
    assert_eq!(listed, [&["tried"], allowed].concat(), "{story}");
}

/// Adds a card for the agent `work`, and returns its id.
#[track_caller]
pub fn add_work(space: &Space, flags: &str) -> String {
    space.ok(&words(format!("add t --agent work {flags}").trim()))
}

/// Makes the workspace a repository with one commit of all that is in it.
pub fn commit_all(space: &Space) {
    space.write(
        "../home/.gitconfig",
        "[user]\nname = Owner\nemail = owner@example.org",
    );
    space.shell("git init -q -b main . && git add -A && git commit -qm start");
}

/// Every path under the workspace but those in `.relevo` and `.git`.
pub fn listing(space: &Space) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(&space.root)
        .sort_by_file_name()
        .into_iter();
    let is_own = |entry: &walkdir::DirEntry| {
        entry.depth() < 2
            || !entry
                .path()
                .iter()
                .any(|part| part == ".relevo" || part == ".git")
    };
    walk.filter_entry(is_own)
        .map(|entry| entry.unwrap().into_path())
        .collect()
}

/// From now on `relevo` runs as an ordinary user, even if the tests run as root.
pub fn become_ordinary(space: &mut Space) {
    if !rustix::process::geteuid().is_root() {
        return;
    }
    let top = space.root.parent().unwrap().to_owned();
    // That user may be unable to reach the build folder.
    fs::copy(&space.program, top.join("relevo")).unwrap();
    let top = top.display();
    let wrapper = format!(
        "#!/bin/sh\nchown -Rh 65534:65534 {top}\n\
         exec setpriv --reuid 65534 --regid 65534 --clear-groups {top}/relevo \"$@\""
    );
    space.write_program("../as-nobody", &wrapper);
    space.program = space.root.with_file_name("as-nobody");
}
