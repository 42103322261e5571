use std::path::PathBuf;
use std::process::ExitCode;

use relevo_core::{Error, Result};

use super::{Context, board, events, init, run};
use crate::output::{print, say};

const INTRODUCTION: &str = "\
A weekly article, as the flow in flows/article.md: trends, topic, outline, draft. Each is a small script that works on the notes in notes/.
Two faults are staged, to show what the engine does about them:
  - the topic step first exits 0 having written an empty file;
  - the outline step's first worker is killed with SIGKILL halfway through.
";

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder [default: a new temporary one]
    dir: Option<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let temporary = || {
        tempfile::Builder::new()
            .prefix("relevo-demo-")
            .tempdir()
            .map(tempfile::TempDir::keep)
    };
    let given = args
        .dir
        .map(|dir| context.folder.clone().unwrap_or_default().join(dir))
        .or_else(|| context.folder.clone());
    let folder = given
        .map_or_else(temporary, Ok)
        .map_err(|error| Error::invalid(format!("cannot make a temporary folder: {error}")))?;
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
    {
        return Err(Error::invalid(format!("{} is not empty", folder.display()))
            .with_hint("name a new folder, or none"));
    }
    let root = init::make_workspace(&folder, Some("demo"))?
        .workspace
        .root
        .clone();
    let quiet = &Context {
        folder: Some(root.clone()),
        json: false,
        ..Context::default()
    };
    say(INTRODUCTION);
    let status = run::run(quiet, &run::Args::of_flow("article"))?;
    if context.json {
        return board::run(
            &Context {
                folder: Some(root),
                json: true,
                ..Context::default()
            },
            board::Args::default(),
        )
        .map(|()| status);
    }
    print("\nThe board:");
    board::run(quiet, board::Args::default())?;
    print("\nThe audit trail:");
    events::run(quiet, events::Args::default())?;
    say(format!(
        "\nThe article is {0}/articles/draft.md. Look around with `relevo -C {0} show 1/draft`.",
        root.display()
    ));
    Ok(status)
}
