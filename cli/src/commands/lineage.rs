//! `relevo lineage` and `relevo cat`: the recorded versions of a file.

use std::collections::HashSet;

use relevo_core::{Error, ErrorKind, Result};
use relevo_projections::Board;
use relevo_projections::lineage::{Lineage, Removal, Version};
use relevo_protocol::client::Client;
use relevo_protocol::past::LineageQuery;
use serde_json::json;

use super::arguments::pin_moment;
use super::context::Context;
use crate::output::{local_time, one_line, print, write_content};

/// Sources that lie deeper are indented no further, so that a long chain stays on the screen.
const DEEPEST_INDENT: usize = 20;

/// The arguments of `relevo cat`.
#[derive(clap::Args)]
#[command(
    after_help = "`relevo undo` takes a card's changes back. For one file: relevo cat a.md --at 41 > a.tmp && mv a.tmp a.md"
)]
pub struct Cat {
    /// The file
    path: String,
    /// The version known at this time, or just after this event [default: the latest recorded]
    #[arg(long, value_name = "TIME|SEQ")]
    at: Option<String>,
}

/// Prints one recorded version of a file.
pub fn cat(context: &Context, args: Cat) -> Result<()> {
    let client = context.client()?;
    let at = match args.at {
        Some(at) => at,
        // With no moment at all, the lineage would end with the file as it is on disk.
        None => client.get::<Board>("/v1/board", ())?.seq.to_string(),
    };
    let query = LineageQuery {
        path: args.path,
        at: Some(at),
        diff: false,
    };
    let lineage = fetch(context, &client, query)?;
    let Some(version) = lineage.versions.last() else {
        let message = "no version of it was recorded";
        return Err(Error::new(ErrorKind::NotFound, message));
    };
    let content = client.content(&version.hash)?;
    let mut described = json!(version);
    described["text"] = String::from_utf8_lossy(&content).into();
    context.show(described, |_| write_content(&content));
    Ok(())
}

/// Shows what a file was made from, and then each change to it.
pub fn run(context: &Context, query: LineageQuery) -> Result<()> {
    let client = context.client()?;
    let wants_diffs = query.diff;
    let lineage = fetch(context, &client, query)?;
    context.show(lineage, |lineage| {
        print_sources(&lineage);
        print("\nChanges, oldest first:");
        let mut removals = lineage.removals.iter().peekable();
        for version in &lineage.versions {
            let is_earlier = |removal: &&Removal| version.seq.is_none_or(|seq| removal.seq <= seq);
            while let Some(removal) = removals.next_if(is_earlier) {
                print_removal(removal);
            }
            print_change(version);
            if wants_diffs {
                print_diff(version);
            }
        }
        removals.for_each(print_removal);
        if lineage.gone {
            print("  It is no longer on disk.");
        }
    });
    Ok(())
}

fn fetch(context: &Context, client: &Client, mut query: LineageQuery) -> Result<Lineage> {
    pin_moment(&mut query.at)?;
    query.path = context.recorded_path(&client.workspace, &query.path);
    client.get("/v1/lineage", &query)
}

fn print_change(version: &Version) {
    let time = local_time(version.time);
    let event = match version.seq {
        Some(seq) => format!("event {seq}"),
        None => "on disk".to_owned(),
    };
    let line = format!(
        "  {time}  {event}  {:.12}  {}",
        version.hash,
        origin(version)
    );
    print(one_line(&line));
}

fn print_removal(removal: &Removal) {
    let fate = match &removal.moved_to {
        Some(path) => format!("moved to {path}"),
        None => "deleted".to_owned(),
    };
    let by = match removal.card {
        Some(card) if removal.proven => format!("by card {card}"),
        Some(card) => format!("while card {card} ran"),
        None => "by an undo".to_owned(),
    };
    let time = local_time(removal.time);
    print(one_line(&format!(
        "  {time}  event {}  {fate} {by}",
        removal.seq
    )));
}

fn print_diff(version: &Version) {
    let Some(diff) = &version.diff else {
        print("      (only the hash of this version, or of the one before, is kept)");
        return;
    };
    for line in diff.lines() {
        print(format!("      {line}"));
    }
}

/// A version in the tree of sources.
struct Source<'a> {
    version: &'a Version,
    depth: usize,
}

impl Source<'_> {
    fn print(&self, origin: &str) {
        let mut line = "  ".repeat(self.depth.min(DEEPEST_INDENT));
        if self.depth > 0 {
            line += "from ";
        }
        let version = self.version;
        line += &format!("{} ({:.12}), {origin}", version.path, version.hash);
        print(one_line(&line));
    }
}

/// Prints the tree depth first. It keeps a stack of its own, since a chain can be very long.
fn print_sources(lineage: &Lineage) {
    let mut to_print = Vec::new();
    if let Some(version) = lineage.ancestry.first() {
        to_print.push(Source { version, depth: 0 });
    }
    let mut shown = HashSet::new();
    while let Some(source) = to_print.pop() {
        let is_new = shown.insert((&source.version.path, source.version.seq));
        if !is_new {
            source.print("as above");
            continue;
        }
        source.print(&origin(source.version));
        let Some(author) = &source.version.author else {
            continue;
        };
        let depth = source.depth + 1;
        for input in author.inputs.iter().rev() {
            if let Some(version) = author.version_read(input, &lineage.ancestry) {
                to_print.push(Source { version, depth });
            }
        }
    }
    if lineage.cut_short {
        print("and more: ask for the lineage of one of the last files");
    }
}

/// Who or what made this version.
fn origin(version: &Version) -> String {
    if let Some(actor) = &version.saved_by {
        return format!("saved by {actor}");
    }
    let Some(author) = &version.author else {
        return match &version.suspect {
            Some(attempt) => format!("made outside, or left by {attempt}"),
            None => "made outside".to_owned(),
        };
    };
    let mut text = format!(
        "by card {} ({}), attempt {}, {}",
        author.card, author.title, author.attempt, author.actor
    );
    if let Some(brief) = &author.brief {
        if let Some(version) = &brief.version {
            text += &format!(" version {version}");
        }
        text += &format!(" (profile {:.8}) on {}", brief.profile, brief.harness);
    }
    text
}
