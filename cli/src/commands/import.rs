//! `relevo import`: sends a file of JSON Lines as it is. The engine parses it, and adds all of its
//! cards or none.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use relevo_core::{Error, Result};
use relevo_definitions::import::LINE_LIMIT;
use relevo_protocol::cards::Imported;
use relevo_protocol::client::Method;

use super::context::Context;
use crate::output::{count, say, with_spinner};

/// The engine has the exact limit. This one only stops the reading of a line that has no end, and
/// leaves room for text in UTF-16.
const LONGEST_LINE_READ: usize = 4 * LINE_LIMIT;

/// The arguments of `relevo import`.
#[derive(clap::Args)]
pub struct Args {
    /// One JSON object a line, with the fields of `add`; `-` reads stdin
    file: PathBuf,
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
    let read = if is_stdin {
        read_lines(io::stdin())
    } else {
        File::open(&args.file).and_then(read_lines)
    };
    let bytes = read.map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))?;
    let imported: Imported = with_spinner("importing", || {
        client.send(Method::POST, "/v1/imports", [("name", name)], bytes.into())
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

fn read_lines(source: impl Read) -> io::Result<Vec<u8>> {
    let mut source = BufReader::new(source);
    let mut bytes = Vec::new();
    loop {
        let mut line = source.by_ref().take(LONGEST_LINE_READ as u64);
        match line.read_until(b'\n', &mut bytes)? {
            0 => return Ok(bytes),
            LONGEST_LINE_READ => return Err(io::Error::other("a line passes the limit of 16 MiB")),
            _ => {}
        }
    }
}
