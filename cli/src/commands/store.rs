//! Care of the store: `verify`, `rebuild`, `backup`, `restore` and `gc`.
//!
//! Most are requests to whoever holds the store. A restore and a salvage work on its files instead,
//! since that store may not open.

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use relevo_core::{Error, Result};
use relevo_host::backup::{self, Manifest};
use relevo_host::salvage::{self, with_extent_of_damage};
use relevo_protocol::board::{Collected, Verification, Verified};
use relevo_protocol::client::Client;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::context::Context;
use crate::output::{count, print, say, with_spinner};

/// The verbs that care for the store, each a command of its own.
#[derive(clap::Subcommand)]
pub enum Verb {
    /// Check every event against the hash chain, and print its head
    Verify(Verification),
    /// Throw away the snapshot and the indexes, and build them again from the log
    Rebuild,
    /// Write the board, its recorded files and its logs to one file; the server can keep running
    Backup(Backup),
    /// Put a backup in this workspace
    Restore(Restore),
    /// Remove logs and recorded files that are past their retention; events stay
    Gc(Gc),
}

/// The arguments of `relevo backup`.
#[derive(clap::Args)]
pub struct Backup {
    /// An earlier backup of this name is replaced
    file: PathBuf,
    /// From a damaged store: take the events before the first damaged frame
    #[arg(long)]
    salvage: bool,
}

/// The arguments of `relevo restore`.
#[derive(clap::Args)]
pub struct Restore {
    file: PathBuf,
    /// Replace the board that is here, which is kept in a folder beside it
    #[arg(long)]
    force: bool,
}

/// The arguments of `relevo gc`.
#[derive(clap::Args)]
pub struct Gc {
    /// Only say how much would go
    #[arg(long)]
    dry_run: bool,
}

/// Carries out the verb. Each may take minutes on a large board, so each has a spinner.
pub fn run(context: &Context, verb: Verb) -> Result<()> {
    match verb {
        Verb::Verify(wanted) => verify(context, &wanted),
        Verb::Rebuild => rebuild(context),
        Verb::Backup(args) => back_up(context, &args),
        Verb::Restore(args) => restore(context, &args),
        Verb::Gc(args) => collect(context, &args),
    }
}

fn verify(context: &Context, wanted: &Verification) -> Result<()> {
    let client = context.client()?;
    let verified: Verified = with_spinner("checking the chain", || {
        read_whole_log(&client, "/v1/verify", json!(wanted))
    })?;
    context.show(verified, |log| {
        print(format!(
            "the chain is whole: {}",
            describe_log(log.events, &log.head)
        ));
        if let Some(seq) = log.noted_at {
            print(format!(
                "the head that you noted is part of it, at event {seq}"
            ));
        }
    });
    Ok(())
}

fn rebuild(context: &Context) -> Result<()> {
    let client = context.client()?;
    let verified: Verified = with_spinner("replaying the log", || {
        read_whole_log(&client, "/v1/rebuild", json!({}))
    })?;
    context.show(verified, |log| {
        let log = describe_log(log.events, &log.head);
        print(format!("rebuilt from {log}"));
    });
    Ok(())
}

/// Makes a request that reads every event. If it meets damage, the error says what can be saved.
fn read_whole_log<T: DeserializeOwned>(client: &Client, route: &str, body: Value) -> Result<T> {
    let answer = client.post(route, body);
    answer.map_err(|error| with_extent_of_damage(error, &client.workspace.store))
}

fn describe_log(events: u64, head: &str) -> String {
    format!("{}, head {head}", count(events, "event"))
}

fn back_up(context: &Context, args: &Backup) -> Result<()> {
    let client = context.client()?;
    // The store's holder writes the file, and has another current folder.
    let file = absolute(&args.file)?;
    let name = file.to_string_lossy();
    let manifest: Manifest = with_spinner("backing up", || {
        if args.salvage {
            salvage::back_up(&client.workspace.store, &file)
        } else {
            read_whole_log(&client, "/v1/backups", json!({ "file": name }))
        }
    })?;
    let answer = json!({ "file": name, "events": manifest.events, "head": manifest.head });
    context.show(answer, |_| {
        let log = describe_log(manifest.events, &manifest.head);
        say(format!("{name} holds {log}"));
    });
    Ok(())
}

fn absolute(file: &Path) -> Result<PathBuf> {
    std::path::absolute(file)
        .map_err(|error| Error::invalid(format!("`{}` is no path: {error}", file.display())))
}

fn restore(context: &Context, args: &Restore) -> Result<()> {
    let workspace = context.waiting_client()?.own_workspace()?;
    let (manifest, replaced) = with_spinner("restoring", || {
        backup::restore(&workspace, &args.file, args.force)
    })?;
    let answer = json!({ "events": manifest.events, "head": manifest.head, "replaced": replaced });
    context.show(answer, |_| {
        let log = describe_log(manifest.events, &manifest.head);
        say(format!("restored {log}"));
        if let Some(folder) = &replaced {
            say(format!(
                "the board that was here is in {}",
                folder.display()
            ));
        }
    });
    Ok(())
}

fn collect(context: &Context, args: &Gc) -> Result<()> {
    let client = context.client()?;
    let collected: Collected = with_spinner("cleaning up", || {
        client.post("/v1/gc", json!({ "dry_run": args.dry_run }))
    })?;
    let verb = if args.dry_run {
        "would remove"
    } else {
        "removed"
    };
    context.show(collected, |collected| {
        let logs = count(collected.logs, "log");
        let files = count(collected.files, "recorded file");
        let size = HumanBytes(collected.bytes);
        print(format!("{verb} {logs} and {files}: {size}"));
        if collected.worktrees > 0 {
            print(format!(
                "{verb} {} of merged work, each with its branch",
                count(collected.worktrees, "worktree")
            ));
        }
    });
    Ok(())
}
