//! `relevo init`: makes a folder a workspace, with the files of an example if one is named.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use relevo_core::{Error, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::Workspace;
use relevo_projections::Board;
use serde_json::json;

use super::context::Context;
use crate::examples;
use crate::http::local_client;
use crate::output::say;

const STARTER_SETTINGS: &str =
    "# Relevo's settings. Every one has a default, and edits take effect without a restart.\n";

/// The arguments of `relevo init`.
#[derive(clap::Args)]
pub struct Args {
    /// Also write the files of this example
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
}

/// Makes the workspace, and says what to try next.
pub fn run(context: &Context, args: &Args) -> Result<()> {
    let root = make_workspace(&context.start_folder(), args.example.as_deref())?;
    let next = match args.example {
        Some(_) => "README.md says what to try",
        None => "try: relevo add hello --run 'echo hello' && relevo run",
    };
    context.show(json!({ "workspace": root }), |_| {
        say(format!("{} is a workspace; {next}", root.display()));
    });
    Ok(())
}

/// Makes a workspace with an empty board, and returns its full path. It changes nothing that is
/// there already.
pub fn make_workspace(folder: &Path, example: Option<&str>) -> Result<PathBuf> {
    if let Some(name) = example {
        examples::write(name, folder)?;
    }
    write_starter_settings(folder).map_err(|error| {
        let folder = folder.display();
        Error::invalid(format!("cannot make a workspace in {folder}: {error}"))
    })?;
    let client = local_client(Arc::new(Workspace::at(folder)?), None)?;
    // The first request makes the store.
    client.get::<Board>("/v1/board", ())?;
    Ok(client.workspace.root.clone())
}

fn write_starter_settings(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let file = folder.join(SETTINGS_FILE);
    if file.symlink_metadata().is_ok() {
        return Ok(());
    }
    fs::write(file, STARTER_SETTINGS)
}
