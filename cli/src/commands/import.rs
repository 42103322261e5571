use std::io::Read;
use std::path::PathBuf;

use axum::http::Method;
use relevo_core::{Error, Result};

use super::Context;
use crate::api::Imported;
use crate::output::{count, say, with_spinner};

#[derive(clap::Args)]
pub struct Args {
    /// One JSON object a line, with the fields of `add`; `-` reads stdin
    file: PathBuf,
}

pub fn run(context: &Context, args: &Args) -> Result<()> {
    let (client, mut bytes) = (context.client()?, Vec::new());
    let (name, read) = match args.file.to_string_lossy().into_owned() {
        name if name == "-" => ("stdin".to_owned(), std::io::stdin().read_to_end(&mut bytes)),
        name => (name, std::fs::File::open(&args.file).and_then(|mut file| file.read_to_end(&mut bytes))),
    };
    read.map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))?;
    let imported: Imported =
        with_spinner("importing", || client.send(Method::POST, "/v1/imports", [("name", name)], bytes.into()))?;
    context.show(imported, |Imported { ids, added }| match ids.len() - added {
        0 => say(format!("added {}", count(added, "card"))),
        existing => {
            say(format!("added {}; {existing} had keys that were taken, and changed nothing", count(added, "card")))
        }
    });
    Ok(())
}
