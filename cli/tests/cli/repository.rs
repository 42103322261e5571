//! A workspace that is a git repository, for the tests of worktrees and merges.

use crate::support::{Space, succeed, words};

/// Its branch `main` has one commit, in which `app.txt` says `old`.
pub fn repository(settings: &str) -> Space {
    let space = Space::new();
    space.write("relevo.toml", format!("round = '100ms'\n{settings}"));
    space.write("app.txt", "old\n");
    space.write(".gitignore", ".env\nnode_modules/\nbuild/\n");
    start_repository(&space);
    space
}

/// Commits all that is in the workspace, as the start of `main`.
pub fn start_repository(space: &Space) {
    space.shell(
        "git init -qb main && git config user.name t && git config user.email t@example.invalid",
    );
    space.shell("git add -A && git commit -qm start");
}

/// What git prints for these arguments, which are split at their spaces.
#[track_caller]
pub fn git(space: &Space, arguments: &str) -> String {
    succeed(space.tool("git").args(words(arguments)))
        .out
        .trim_end()
        .to_owned()
}

/// Adds a command that works in a worktree, and is retried at once.
pub fn add_isolated(space: &Space, run: &str, more: &[&str]) -> String {
    space.add(run, &[&words("--isolation worktree")[..], more].concat())
}

/// The files at the tip of a card's branch, on one line.
pub fn files_on_branch(space: &Space, id: &str) -> String {
    let commit = space.card(id)["commit"].as_str().unwrap().to_owned();
    git(space, &format!("ls-tree -r --name-only {commit}")).replace('\n', " ")
}

/// The text of a file at the tip of a card's branch.
pub fn on_branch(space: &Space, id: &str, file: &str) -> String {
    let commit = space.card(id)["commit"].as_str().unwrap().to_owned();
    git(space, &format!("show {commit}:{file}"))
}
