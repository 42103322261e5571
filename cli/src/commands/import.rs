//! `relevo import`: hands a file of JSON Lines to the engine as it is. The engine parses it, and adds
//! all of its cards or none.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;

use relevo_core::internal::Scratch;
use relevo_core::{Error, Result};
use relevo_definitions::import::LINE_LIMIT;
use relevo_definitions::workspace::OWN_FOLDER;
use relevo_protocol::cards::{Imported, LocalImport};
use relevo_protocol::client::Method;
use serde_json::json;

use super::context::Context;
use crate::output::{count, say, with_spinner};

/// The engine has the exact limit. This one only stops the reading of a line that has no end, and
/// leaves room for text in UTF-16.
const LONGEST_LINE_READ: usize = 4 * LINE_LIMIT;

/// The arguments of `relevo import`.
#[derive(clap::Args)]
pub struct Args {
    /// One JSON object a line, with the fields of `add`; `-` reads stdin
    pub file: PathBuf,
    /// The file is a crontab: write a flow for each of its jobs, switched off
    #[arg(long)]
    pub crontab: bool,
}

/// Imports the file, and says how many cards it added.
pub fn run(context: &Context, args: &Args) -> Result<()> {
    let client = context.client()?;
    let is_stdin = args.file.as_os_str() == "-";
    let name = if is_stdin {
        "stdin".into()
    } else {
        args.file.to_string_lossy()
    };
    let cannot_read = |error: io::Error| Error::invalid(format!("cannot read {name}: {error}"));
    let source: Box<dyn Read> = if is_stdin {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(&args.file).map_err(cannot_read)?)
    };
    let imported: Imported = with_spinner("importing", || {
        if client.servers.is_some() || client.relay.is_some() {
            let mut bytes = Vec::new();
            copy_lines(source, &mut bytes).map_err(cannot_read)?;
            return client.send(Method::POST, "/v1/imports", [("name", &name)], bytes.into());
        }
        // A pipe can be read only once and only here, and the request may have to be repeated.
        let own_folder = client.workspace.root.join(OWN_FOLDER);
        fs::create_dir_all(&own_folder).map_err(|error| Error::io("create", &own_folder, error))?;
        let scratch = Scratch::inside(&own_folder)
            .map_err(|error| Error::io("write in", &own_folder, error))?;
        let file = scratch.path().join("import");
        let copied = File::create(&file).and_then(|copy| copy_lines(source, BufWriter::new(copy)));
        copied.map_err(cannot_read)?;
        let name = name.to_string();
        client.post("/v1/imports/local", json!(LocalImport { file, name }))
    })?;
    context.show(imported, say_what_was_added);
    Ok(())
}

fn say_what_was_added(imported: Imported) {
    let mut line = format!("added {}", count(imported.added, "card"));
    let existing = imported.ids.len() - imported.added;
    if existing > 0 {
        line += &format!("; {existing} had keys that were taken, and changed nothing");
    }
    say(line);
}

fn copy_lines(source: impl Read, mut copy: impl Write) -> io::Result<()> {
    let mut source = BufReader::new(source);
    let mut line = Vec::new();
    loop {
        line.clear();
        match source
            .by_ref()
            .take(LONGEST_LINE_READ as u64)
            .read_until(b'\n', &mut line)?
        {
            0 => return copy.flush(),
            LONGEST_LINE_READ => return Err(io::Error::other("a line passes the limit of 16 MiB")),
            _ => copy.write_all(&line)?,
        }
    }
}
