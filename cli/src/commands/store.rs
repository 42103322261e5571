//! Care of the store.

use std::path::{Path, PathBuf};

use relevo_core::internal::{Blobs, Salvage};
use relevo_core::{Error, ErrorKind, Result};
use serde_json::json;

use super::context::Context;
use crate::output::{count, print, say, with_spinner};
use relevo_host::backup::{self, Manifest};
use relevo_protocol::board::Collected;
use relevo_protocol::board::Verified;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Check every event against the hash chain, and print its head
    Verify,
    /// Throw away the snapshot and the indexes, and build them again from the log
    Rebuild,
    /// Write the board, its recorded files and its logs to one file; the server can keep running
    Backup {
        /// An earlier backup of this name is replaced
        file: PathBuf,
        /// From a damaged store: take the events before the first damaged frame
        #[arg(long)]
        salvage: bool,
    },
    /// Put a backup in this workspace
    Restore {
        file: PathBuf,
        /// Replace the board that is here, which is kept in a folder beside it
        #[arg(long)]
        force: bool,
    },
    /// Remove logs and recorded files that are past their retention; events stay
    Gc {
        /// Only say how much would go
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(context: &Context, verb: Verb) -> Result<()> {
    match verb {
        Verb::Verify => check(
            context,
            "/v1/verify",
            "checking the chain",
            "the chain is whole:",
        ),
        Verb::Rebuild => check(context, "/v1/rebuild", "replaying the log", "rebuilt from"),
        Verb::Backup { file, salvage } => back_up(context, &file, salvage),
        Verb::Restore { file, force } => restore(context, &file, force),
        Verb::Gc { dry_run } => collect(context, dry_run),
    }
}

fn check(context: &Context, route: &str, doing: &'static str, done: &str) -> Result<()> {
    let client = context.client()?;
    let checked = with_spinner(doing, || {
        client
            .post(route, json!({}))
            .map_err(|error| with_extent(error, &client.workspace.store))
    });
    context.show(checked?, |Verified { events, head }| {
        print(format!("{done} {}, head {head}", count(events, "event")))
    });
    Ok(())
}

/// Opening the store may stumble on later damage than the first, so the file itself is searched.
fn with_extent(error: Error, store: &Path) -> Error {
    let is_damage = relevo_core::internal::Folder::holds_log(store)
        && error.kind() == ErrorKind::Damaged
        && !error.is_of_newer_format();
    let Some(sound) = is_damage
        .then(|| Salvage::search(store).ok())
        .flatten()
        .map(|salvage| salvage.head().seq())
    else {
        return error;
    };
    let extent = match sound {
        0 => {
            return Error::new(
                ErrorKind::Damaged,
                format!("{error}; no event can be saved"),
            )
            .with_hint("`relevo restore FILE --force` puts a backup in its place");
        }
        _ => format!(
            "events 1 to {sound} are sound, and the first damaged or missing frame is in the commit that begins at event {}",
            sound + 1
        ),
    };
    Error::new(ErrorKind::Damaged, format!("{error}; {extent}"))
        .with_hint("restore a backup; or keep the sound events with `relevo backup --salvage FILE`, then `relevo restore FILE --force`")
}

fn back_up(context: &Context, file: &Path, salvage: bool) -> Result<()> {
    let client = context.client()?;
    let file = std::path::absolute(file)
        .map_err(|error| Error::invalid(format!("`{}` is no path: {error}", file.display())))?;
    let store = &client.workspace.store;
    let manifest: Manifest = with_spinner("backing up", || match salvage {
        true if file.symlink_metadata().is_ok() => Err(Error::invalid(format!(
            "{} exists, and may hold more than can be salvaged",
            file.display()
        ))
        .with_hint("name a new file")),
        true => backup::write(store, &Blobs::in_store(store), &file, |folder| {
            let head = Salvage::search(store)?.copy_to(folder)?;
            if head.seq() > 0 {
                Ok(head)
            } else {
                Err(Error::new(ErrorKind::Damaged, "no event can be saved"))
            }
        }),
        false => client
            .post("/v1/backups", json!({ "file": file.to_string_lossy() }))
            .map_err(|error| with_extent(error, store)),
    })?;
    context.show(
        json!({ "file": file.to_string_lossy(), "events": manifest.events, "head": manifest.head }),
        |_| {
            say(format!(
                "{} holds {}, head {}",
                file.display(),
                count(manifest.events, "event"),
                manifest.head
            ));
        },
    );
    Ok(())
}

fn restore(context: &Context, file: &Path, force: bool) -> Result<()> {
    let client = context.waiting_client()?;
    let (manifest, aside) = with_spinner("restoring", || {
        backup::restore(&*client.own_workspace()?, file, force)
    })?;
    context.show(
        json!({ "events": manifest.events, "head": manifest.head, "replaced": aside }),
        |_| {
            say(format!(
                "restored {}, head {}",
                count(manifest.events, "event"),
                manifest.head
            ));
            aside.iter().for_each(|aside| {
                say(format!("the board that was here is in {}", aside.display()))
            });
        },
    );
    Ok(())
}

fn collect(context: &Context, dry_run: bool) -> Result<()> {
    let client = context.client()?;
    context.show(
        with_spinner("cleaning up", || {
            client.post("/v1/gc", json!({ "dry_run": dry_run }))
        })?,
        |Collected { logs, files, bytes }| {
            let verb = if dry_run { "would remove" } else { "removed" };
            print(format!(
                "{verb} {} and {}: {}",
                count(logs, "log"),
                count(files, "recorded file"),
                indicatif::HumanBytes(bytes)
            ));
        },
    );
    Ok(())
}
