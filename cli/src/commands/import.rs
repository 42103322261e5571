use std::io;
use std::io::{BufRead, Read};
use std::path::PathBuf;

use axum::http::Method;
use relevo_core::{Error, Result};
use relevo_definitions::import::LINE_LIMIT;

use super::Context;
use crate::output::{count, say, with_spinner};
use relevo_protocol::cards::Imported;

#[derive(clap::Args)]
pub struct Args {
    /// One JSON object a line, with the fields of `add`; `-` reads stdin
    file: PathBuf,
}

pub fn run(context: &Context, args: &Args) -> Result<()> {
    let (client, mut bytes) = (context.client()?, Vec::new());
    let (name, read) = match args.file.to_string_lossy().into_owned() {
        name if name == "-" => ("stdin".to_owned(), read_lines(std::io::stdin(), &mut bytes)),
        name => (
            name,
            std::fs::File::open(&args.file).and_then(|file| read_lines(file, &mut bytes)),
        ),
    };
    read.map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))?;
    let imported: Imported = with_spinner("importing", || {
        client.send(Method::POST, "/v1/imports", [("name", name)], bytes.into())
    })?;
    context.show(imported, |Imported { ids, added }| {
        match ids.len() - added {
            0 => say(format!("added {}", count(added, "card"))),
            existing => say(format!(
                "added {}; {existing} had keys that were taken, and changed nothing",
                count(added, "card")
            )),
        }
    });
    Ok(())
}

/// It gives up on a line that has no end. UTF-16 takes two bytes a character; the engine has the exact limit.
fn read_lines(file: impl Read, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut file = io::BufReader::new(file);
    loop {
        match (&mut file)
            .take(4 * LINE_LIMIT as u64)
            .read_until(b'\n', bytes)?
        {
            0 => return Ok(()),
            length if length == 4 * LINE_LIMIT => {
                return Err(io::Error::other("a line passes the limit of 16 MiB"));
            }
            _ => {}
        }
    }
}
