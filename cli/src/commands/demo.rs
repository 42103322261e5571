//! `relevo demo`: `init`, `run`, `board` and `events` in a row, on the example called `demo`.

use std::path::PathBuf;
use std::process::ExitCode;

use relevo_core::{Error, Result};

use super::context::Context;
use super::{board, events, init, run};
use crate::output::{Form, print, say};

const INTRODUCTION: &str = "\
A weekly article, as the flow in flows/article.md: trends, topic, outline, draft. \
Each is a small script that works on the notes in notes/.
Two faults are staged, to show what the engine does about them:
  - the topic step first exits 0 having written an empty file;
  - the outline step's first worker is killed with SIGKILL halfway through.
";

/// The arguments of `relevo demo`.
#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder [default: a new temporary one]
    dir: Option<PathBuf>,
}

/// Exits as the run does. With `--json`, the only data that it prints is the final board.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let folder = choose_folder(context, args)?;
    if let Ok(mut entries) = folder.read_dir()
        && entries.next().is_some()
    {
        return Err(Error::invalid(format!("{} is not empty", folder.display()))
            .with_hint("name a new folder, or none"));
    }
    let root = init::make_workspace(&folder, Some("demo"))?;
    // A server or a token that was named has no part in the demo.
    let in_demo = |form| Context {
        folder: Some(root.clone()),
        form,
        ..Context::default()
    };
    let for_people = in_demo(Form::Text);

    say(INTRODUCTION);
    let status = run::run(&for_people, &run::Args::of_flow("article"))?;
    if context.wants_json() {
        board::run(&in_demo(Form::Json), board::Args::default())?;
        return Ok(status);
    }
    print("\nThe board:");
    board::run(&for_people, board::Args::default())?;
    print("\nThe audit trail:");
    events::run(&for_people, events::Args::default())?;
    say(format!(
        "\nThe article is {0}/articles/draft.md. Look around with `relevo -C {0} show 1/draft`.",
        root.display()
    ));
    Ok(status)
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
