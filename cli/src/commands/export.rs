use std::fs::File;
use std::io;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use relevo_core::internal::{Scratch, SyncScope, sync};
use relevo_core::{Error, ErrorKind, Result, Seq};
use relevo_definitions::workspace::OWN_FOLDER;
use relevo_projections::Board;
use relevo_projections::export::Format;
use serde_json::json;

use super::context::Context;
use super::events::pinned;
use crate::output::{count, print_json, say, with_spinner, write_content};
use relevo_protocol::client::Client;
use relevo_protocol::flags::named;
use relevo_protocol::past::{EventFilter, RowQuery};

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
    /// Only what is new or has changed after this sequence number; each export prints the one for the next
    #[arg(long, value_name = "SEQ", default_value = "0")]
    after: Seq,
    #[command(flatten)]
    filter: EventFilter,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let by_ending = || named(args.to.as_ref()?.extension()?.to_str()?).ok();
    let (format, table) = (
        args.format.or_else(by_ending).unwrap_or(Format::Jsonl),
        named(&args.table).map_err(Error::invalid)?,
    );
    format.check(table).map_err(|error| error.at("--table"))?;
    if format == Format::Parquet && args.to.is_none() && io::stdout().is_terminal() {
        return Err(Error::invalid("Parquet is not for a terminal").with_hint("--to FILE"));
    }
    let client = context.client()?;
    if let Some(path) = args.to.as_ref().filter(|path| !is_stream(path)) {
        let within = |folder: &Path| {
            folder.canonicalize().is_ok_and(|store| {
                folder_of(path)
                    .canonicalize()
                    .is_ok_and(|own| own.starts_with(store))
            })
        };
        if within(&client.workspace.store) || within(&client.workspace.root.join(OWN_FOLDER)) {
            return Err(Error::invalid("that is inside the store")
                .at("--to")
                .with_hint("name a file outside it"));
        }
        // A slip of the shell's completion would otherwise replace a note.
        if args.format.or_else(by_ending).is_none() {
            return Err(Error::invalid(format!(
                "the ending of {} names no format",
                path.display()
            ))
            .at("--to")
            .with_hint("end it in .jsonl, .csv, .parquet or .xes, or give --format"));
        }
    }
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
    let rows = match &args.to {
        None => write(&client, format, query, Stdout)?,
        Some(path) => with_spinner("exporting", || {
            to_file(path, |file| write(&client, format, query, file))
        })?,
    };
    match args.to.filter(|_| context.json) {
        Some(file) => {
            print_json([json!({ "file": file.to_string_lossy(), "rows": rows, "seq": upto })])
        }
        None => say(format!(
            "exported {}; `--after {upto}` goes on from here",
            count(rows, "row")
        )),
    }
    Ok(())
}

fn cannot_write(error: io::Error) -> Error {
    Error::new(
        ErrorKind::Failed,
        format!("cannot write the export: {error}"),
    )
}

/// A pipe or a device is written to, not replaced.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| !file.is_file())
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn to_file(path: &Path, write: impl FnOnce(&File) -> Result<u64>) -> Result<u64> {
    if is_stream(path) {
        return write(&File::create(path).map_err(cannot_write)?);
    }
    let folder = folder_of(path);
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let scratch = Scratch::inside(folder).map_err(|error| {
        Error::invalid(format!(
            "cannot write in {}: {}",
            folder.display(),
            error.kind()
        ))
        .at("--to")
    })?;
    let draft = tempfile::Builder::new()
        .permissions(mode)
        .tempfile_in(scratch.path())
        .map_err(cannot_write)?;
    let rows = write(draft.as_file())?;
    sync(draft.as_file(), SyncScope::All)
        .and_then(|()| Ok(draft.persist(path)?))
        .map_err(cannot_write)?;
    Ok(rows)
}

fn write(
    client: &Client,
    format: Format,
    mut query: RowQuery,
    out: impl Write + Send,
) -> Result<u64> {
    format.write(query.table, out, |table, cursor| {
        (query.table, query.cursor) = (table, cursor);
        client.get("/v1/rows", &query)
    })
}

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
