//! `relevo demo`: a verified chain, its failures explained, and a careless change undone.
//!
//! It runs ordinary commands on the example called `demo`, and shows each as a person would type it.

use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use relevo_core::{Error, Result};
use relevo_host::self_test::own_command;

use super::context::Context;
use super::init;
use crate::exit;
use crate::output::{print, say};

/// What each part is there to show, and its commands.
const PARTS: [(&str, &[&str]); 3] = [
    (
        "1. A verified chain. Four scripts pass files along to make an article, and two faults are staged:\n\
        one step first exits 0 with an empty file, and another is killed halfway.",
        &["run article", "board"],
    ),
    (
        "2. Its failures, explained. Neither was taken for success, and each was tried again.",
        &["failures"],
    ),
    (
        "3. A careless change, undone. This flow tidies the notes, and ruins them.",
        &["run tidy", "changes 6", "undo 6"],
    ),
];

/// The arguments of `relevo demo`.
#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder [default: a new temporary one]
    dir: Option<PathBuf>,
}

/// Exits 1 if any command fails. With `--json`, the only data that it prints is the final board.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let folder = choose_folder(context, args)?;
    if let Ok(mut entries) = folder.read_dir()
        && entries.next().is_some()
    {
        return Err(Error::invalid(format!("{} is not empty", folder.display()))
            .with_hint("name a new folder, or none"));
    }
    let root = init::make_workspace(&folder, Some("demo"))?;
    for (heading, commands) in PARTS {
        say(format!("\n{heading}"));
        for command in commands {
            if !context.wants_json() {
                print(format!("\n$ relevo {command}"));
            }
            let output = if context.wants_json() {
                Stdio::null()
            } else {
                Stdio::inherit()
            };
            if !succeeds(&root, command, output)? {
                return Ok(exit::success_if(false));
            }
        }
    }
    say(format!(
        "\nThe notes are whole again, and the article is {0}/articles/draft.md.\nThe whole record is in `relevo -C {0} events`.",
        root.display()
    ));
    Ok(exit::success_if(
        !context.wants_json() || succeeds(&root, "board --json", Stdio::inherit())?,
    ))
}

fn succeeds(root: &Path, command: &str, output: Stdio) -> Result<bool> {
    let arguments: Vec<_> = command.split(' ').collect();
    let status = own_command(root, &arguments)?.stdout(output).status();
    Ok(status
        .map_err(|error| Error::unavailable(format!("cannot run `relevo {command}`: {error}")))?
        .success())
}

fn choose_folder(context: &Context, args: &Args) -> Result<PathBuf> {
    match (&context.folder, &args.dir) {
        (Some(start), Some(dir)) => Ok(start.join(dir)),
        (Some(folder), None) | (None, Some(folder)) => Ok(folder.clone()),
        (None, None) => {
            let temporary = tempfile::Builder::new()
                .prefix("relevo-demo-")
                .tempdir()
                .map_err(|error| {
                    Error::invalid(format!("cannot make a temporary folder: {error}"))
                })?;
            // It is kept, so that the person can look around in it.
            Ok(temporary.keep())
        }
    }
}
