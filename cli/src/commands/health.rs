//! `relevo health`: one word and the problems, with an exit status for a monitor to read.

use std::process::ExitCode;

use relevo_core::Result;
use relevo_host::checkup::ask_health;
use relevo_host::health::{Health, Status};

use super::context::Context;
use crate::output::{one_line, print, say};

/// The arguments of `relevo health`.
#[derive(clap::Args)]
pub struct Args {
    /// If the server is down, tell the channels, once; and once more when it is back
    #[arg(long)]
    notify: bool,
}

/// Exits 0 if all is well, 1 if it is degraded, and 2 if it is down.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let mut client = context.client()?;
    // The answer is about the board, and must not depend on an attempt's token still being good.
    client.token = None;
    let health = ask_health(&client);
    if args.notify {
        for failure in health.notify(&client.workspace) {
            say(format!("warning: {failure}"));
        }
    }
    context.show(&health, print_health);
    let status = match health.status {
        Status::Ok => 0,
        Status::Degraded => 1,
        Status::Down => 2,
    };
    Ok(ExitCode::from(status))
}

/// Prints the status, and each problem with its hint.
pub fn print_health(health: &Health) {
    print(match health.status {
        Status::Ok => "ok",
        Status::Degraded => "degraded",
        Status::Down => "down",
    });
    for problem in &health.problems {
        // An alert that covers several causes has a line for each.
        for (index, cause) in problem.to_string().lines().enumerate() {
            let indent = if index == 0 { "  " } else { "    " };
            print(format!("{indent}{}", one_line(cause)));
        }
        if let Some(hint) = &problem.hint {
            print(format!("    hint: {hint}"));
        }
    }
}
