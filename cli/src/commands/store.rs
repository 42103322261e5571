use relevo_core::Result;
use serde_json::json;

use super::Context;
use crate::api::Verified;
use crate::output::{count, print, with_spinner};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Check every event against the hash chain, and print its head
    Verify,
    /// Throw away the snapshot and the indexes, and build them again from the log
    Rebuild,
}

pub fn run(context: &Context, verb: &Verb) -> Result<()> {
    let (route, doing, done) = match verb {
        Verb::Verify => ("/v1/verify", "checking the chain", "the chain is whole:"),
        Verb::Rebuild => ("/v1/rebuild", "replaying the log", "rebuilt from"),
    };
    let client = context.client()?;
    context.show(with_spinner(doing, || client.post(route, json!({})))?, |Verified { events, head }| {
        print(format!("{done} {}, head {head}", count(events, "event")));
    });
    Ok(())
}
