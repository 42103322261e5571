//! `relevo doctor`: checks the whole set-up, and prints a line for each finding.

use std::process::ExitCode;
use std::sync::Arc;

use relevo_core::Result;
use relevo_definitions::workspace::Workspace;
use relevo_host::doctor::{Diagnosis, Level, try_channels};
use relevo_host::{checkup, self_test};

use super::context::Context;
use crate::exit;
use crate::http::local_client;
use crate::output::{one_line, print};

/// The arguments of `relevo doctor`.
#[derive(clap::Args)]
pub struct Args {
    /// Also send a test message through every channel
    #[arg(long)]
    send: bool,
    /// Instead, prove in a scratch folder that this machine and this disk do what the engine relies on
    #[arg(long, conflicts_with = "send")]
    self_test: bool,
}

/// Exits 1 if a finding is an error. Settings that do not load are a finding like any other.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let root = Workspace::find_root(&context.start_folder())?;
    let found = match Workspace::at(&root) {
        Ok(workspace) if args.self_test => self_test::run(&workspace),
        Ok(workspace) => examine(workspace, args)?,
        Err(error) => vec![Diagnosis::of_error("settings_broken", &error)],
    };
    for diagnosis in &found {
        context.show(diagnosis, print_diagnosis);
    }
    let has_error = found.iter().any(|found| found.level == Level::Error);
    Ok(exit::success_if(!has_error))
}

fn examine(workspace: Workspace, args: &Args) -> Result<Vec<Diagnosis>> {
    let client = local_client(Arc::new(workspace), None)?;
    let mut found = checkup::examine(&client)?;
    if args.send {
        found.extend(try_channels(&client.workspace));
    }
    Ok(found)
}

fn print_diagnosis(diagnosis: &Diagnosis) {
    let level = match diagnosis.level {
        Level::Ok => "ok",
        Level::Warning => "warning",
        Level::Error => "error",
    };
    print(one_line(&format!("{level}: {}", diagnosis.message)));
    match (&diagnosis.file, diagnosis.line) {
        (Some(file), Some(line)) => print(format!(" --> {file}:{line}")),
        (Some(file), None) => print(format!(" --> {file}")),
        (None, _) => {}
    }
    if let Some(hint) = &diagnosis.hint {
        print(format!("  hint: {hint}"));
    }
}
