use std::path::Path;
use std::sync::Arc;

use relevo_core::{Error, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::Workspace;
use relevo_projections::Board;
use serde_json::json;

use super::Context;
use crate::examples;
use crate::output::say;
use relevo_protocol::client::Client;

const STARTER_SETTINGS: &str =
    "# Relevo's settings. Every one has a default, and edits take effect without a restart.\n";

#[derive(clap::Args)]
pub struct Args {
    /// Also write the files of this example
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
}

pub fn run(context: &Context, args: &Args) -> Result<()> {
    let client = make_workspace(&context.start_folder(), args.example.as_deref())?;
    let root = &client.workspace.root;
    context.show(json!({ "workspace": root }), |_| {
        let next = if args.example.is_some() {
            "README.md says what to try"
        } else {
            "try: relevo add hello --run 'echo hello' && relevo run"
        };
        say(format!("{} is a workspace; {next}", root.display()));
    });
    Ok(())
}

/// It changes nothing that is there already.
pub fn make_workspace(folder: &Path, example: Option<&str>) -> Result<Client> {
    let cannot = |error: std::io::Error| {
        Error::invalid(format!(
            "cannot make a workspace in {}: {error}",
            folder.display()
        ))
    };
    example
        .map(|name| examples::write(name, folder))
        .transpose()?;
    std::fs::create_dir_all(folder).map_err(cannot)?;
    if folder.join(SETTINGS_FILE).symlink_metadata().is_err() {
        std::fs::write(folder.join(SETTINGS_FILE), STARTER_SETTINGS).map_err(cannot)?;
    }
    let client = crate::http::local_client(Arc::new(Workspace::at(folder)?), None)?;
    client.get::<Board>("/v1/board", ()).map(|_| client)
}
