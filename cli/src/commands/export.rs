//! `relevo export`: fetches rows a page at a time, and writes them to stdout or to a file.
//!
//! An export ends at the event that was the last when it began, so the next one can go on from
//! there. A file is written beside its place and then renamed, so it is whole or not there.

use std::fs::{File, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use relevo_core::internal::{Scratch, SyncScope, sync};
use relevo_core::{Error, ErrorKind, Result, Seq};
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};
use relevo_projections::Board;
use relevo_projections::export::{Format, RowPage};
use relevo_protocol::client::Client;
use relevo_protocol::flags::named;
use relevo_protocol::past::{EventFilter, RowQuery};
use serde_json::json;

use super::context::Context;
use super::events::pinned;
use crate::output::{count, print_json, say, with_spinner, write_content};

/// The arguments of `relevo export`.
#[derive(clap::Args)]
#[command(after_help = "A card or an attempt is exported if one of its events passes the filters.")]
pub struct Args {
    /// jsonl, csv, parquet or xes [default: by the ending of --to; on stdout, jsonl]
    #[arg(long, value_parser = named::<Format>)]
    format: Option<Format>,
    /// What a row is
    #[arg(long, default_value = "events", value_parser = ["events", "cards", "attempts"])]
    table: String,
    /// Write to this file, all or nothing [default: stdout]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// Only what is new or has changed after this sequence number; each export prints the one for
    /// the next
    #[arg(long, value_name = "SEQ", default_value = "0")]
    after: Seq,
    #[command(flatten)]
    filter: EventFilter,
}

impl Args {
    /// The format that was named, by `--format` or by the file's ending.
    fn named_format(&self) -> Option<Format> {
        if self.format.is_some() {
            return self.format;
        }
        let ending = self.to.as_ref()?.extension()?.to_str()?;
        // Any other ending simply names no format.
        named(ending).ok()
    }

    /// Refuses a file that the export should not replace.
    fn check_target(&self, workspace: &Workspace) -> Result<()> {
        let Some(file) = self.to.as_ref().filter(|path| !is_stream(path)) else {
            return Ok(());
        };
        if is_inside(file, &workspace.store) || is_inside(file, &workspace.root.join(OWN_FOLDER)) {
            return Err(Error::invalid("that is inside the store")
                .at("--to")
                .with_hint("name a file outside it"));
        }
        // A slip of the shell's completion would otherwise replace a note.
        if self.named_format().is_none() {
            let message = format!("the ending of {} names no format", file.display());
            return Err(Error::invalid(message)
                .at("--to")
                .with_hint("end it in .jsonl, .csv, .parquet or .xes, or give --format"));
        }
        Ok(())
    }
}

/// Exports, and says where the next export can go on.
pub fn run(context: &Context, args: Args) -> Result<()> {
    let format = args.named_format().unwrap_or(Format::Jsonl);
    let table = named(&args.table).map_err(Error::invalid)?;
    format.check(table).map_err(|error| error.at("--table"))?;
    if format == Format::Parquet && args.to.is_none() && io::stdout().is_terminal() {
        return Err(Error::invalid("Parquet is not for a terminal").with_hint("--to FILE"));
    }
    let client = context.client()?;
    args.check_target(&client.workspace)?;
    let upto = client.get::<Board>("/v1/board", ())?.seq;
    if args.after > upto {
        return Err(Error::invalid(format!("the log ends at event {upto}"))
            .at("--after")
            .with_hint("if it was restored from a backup, export it all again"));
    }

    let query = RowQuery {
        table,
        filter: pinned(context, &client, args.filter)?,
        after: args.after,
        upto: Some(upto),
        cursor: 0,
    };
    let export = Export {
        client: &client,
        format,
        query,
    };
    let rows = match &args.to {
        Some(path) => with_spinner("exporting", || export.write_file(path))?,
        None => export.write(Stdout)?,
    };
    match args.to {
        // Without a file, stdout has the rows, and nothing may be added to those.
        Some(file) if context.wants_json() => {
            print_json([json!({ "file": file.to_string_lossy(), "rows": rows, "seq": upto })]);
        }
        _ => {
            let rows = count(rows, "row");
            say(format!(
                "exported {rows}; `--after {upto}` goes on from here"
            ));
        }
    }
    Ok(())
}

/// The rows to export. Each way of writing them returns how many there were.
struct Export<'a> {
    client: &'a Client,
    format: Format,
    query: RowQuery,
}

impl Export<'_> {
    fn write(self, out: impl Write + Send) -> Result<u64> {
        let mut query = self.query;
        self.format.write(query.table, out, |table, cursor| {
            query.table = table;
            query.cursor = cursor;
            RowPage::from_bytes(self.client.get_bytes("/v1/rows", &query)?)
        })
    }

    fn write_file(self, path: &Path) -> Result<u64> {
        if is_stream(path) {
            return self.write(File::create(path).map_err(cannot_write)?);
        }
        // The draft is in a scratch folder, so that it does not stay if this process is killed.
        let folder = folder_of(path);
        let scratch = Scratch::inside(folder).map_err(|error| {
            let message = format!("cannot write in {}: {}", folder.display(), error.kind());
            Error::invalid(message).at("--to")
        })?;
        let draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(scratch.path())
            .map_err(cannot_write)?;
        let rows = self.write(draft.as_file())?;
        sync(draft.as_file(), SyncScope::All).map_err(cannot_write)?;
        draft
            .persist(path)
            .map_err(|failure| cannot_write(failure.error))?;
        Ok(rows)
    }
}

fn cannot_write(error: io::Error) -> Error {
    let message = format!("cannot write the export: {error}");
    Error::new(ErrorKind::Failed, message)
}

/// A pipe or a device is written to, not replaced.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| !file.is_file())
}

fn is_inside(file: &Path, folder: &Path) -> bool {
    match (folder_of(file).canonicalize(), folder.canonicalize()) {
        (Ok(own), Ok(folder)) => own.starts_with(folder),
        // Nothing is inside a folder that is not there.
        _ => false,
    }
}

fn folder_of(file: &Path) -> &Path {
    match file.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

/// Stdout, made safe for a terminal like all other output.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_content(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
