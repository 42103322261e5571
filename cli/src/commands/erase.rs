//! `relevo erase`: removing recorded versions, logs and prompts for good.

use std::io::{self, IsTerminal};

use indicatif::HumanBytes;
use relevo_core::{Error, Result};
use relevo_protocol::changes::{EraseRequest, EraseSubject, Erased};
use serde_json::json;

use super::context::Context;
use crate::output::{count, print, say, with_spinner};

/// The arguments of `relevo erase`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: EraseSubject,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    /// Only say how much would go
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

/// Erases, once the person has agreed.
pub fn run(context: &Context, mut args: Args) -> Result<()> {
    let client = context.client()?;
    if let Some(path) = &mut args.subject.path {
        *path = context.recorded_path(&client.workspace, path);
    }
    let request = |dry_run| -> Result<Erased> {
        let subject = args.subject.clone();
        with_spinner("looking through the log", || {
            client.post("/v1/erasures", json!(EraseRequest { subject, dry_run }))
        })
    };
    if !args.yes && !args.dry_run {
        require_consent(&request(true)?)?;
    }
    let verb = if args.dry_run {
        "would erase"
    } else {
        "erased"
    };
    context.show(request(args.dry_run)?, |erased| {
        print(format!("{verb} {}", in_words(&erased)));
        say("your own files, the events and earlier backups stay as they are");
    });
    Ok(())
}

fn require_consent(plan: &Erased) -> Result<()> {
    let question = format!("this would erase {} for good", in_words(plan));
    if !io::stdin().is_terminal() {
        return Err(Error::refused(question).with_hint("if you mean that, add --yes"));
    }
    say(format!(
        "{question}; no undo or replay can use them again. Type `yes` to go on."
    ));
    let mut answer = String::new();
    let is_read = io::stdin().read_line(&mut answer).is_ok();
    if is_read && answer.trim().eq_ignore_ascii_case("yes") {
        return Ok(());
    }
    Err(Error::refused("nothing was erased"))
}

fn in_words(erased: &Erased) -> String {
    let logs = count(erased.logs, "log");
    let files = count(erased.files, "recorded file");
    let size = HumanBytes(erased.bytes);
    match erased.shared {
        0 => format!("{logs} and {files} ({size})"),
        shared => {
            format!("{logs} and {files} ({size}; other paths or cards also have {shared} of them)")
        }
    }
}
