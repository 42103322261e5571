//! `lineage` and `cat`: the recorded versions of a file.

use std::collections::HashSet;

use relevo_core::{Error, ErrorKind, Result};
use relevo_projections::lineage::{Lineage, Version};
use serde_json::json;

use super::context::{Context, pin_moment};
use crate::output::{local_time, one_line, print, write_content};
use relevo_protocol::client::Client;
use relevo_protocol::past::LineageQuery;

#[derive(clap::Args)]
#[command(
    after_help = "To undo an edit: relevo cat notes/a.md --at 41 > a.tmp && mv a.tmp notes/a.md"
)]
pub struct Cat {
    /// The file
    path: String,
    /// The version known at this time, or just after this event [default: the latest recorded]
    #[arg(long, value_name = "TIME|SEQ")]
    at: Option<String>,
}

fn ask(context: &Context, client: &Client, mut query: LineageQuery) -> Result<Lineage> {
    pin_moment(&mut query.at)?;
    query.path = context.recorded_path(&client.workspace, &query.path);
    client.get("/v1/lineage", &query)
}

pub fn cat(context: &Context, Cat { path, at }: Cat) -> Result<()> {
    let client = context.client()?;
    let at = at.map_or_else(
        || {
            client
                .get::<relevo_projections::Board>("/v1/board", ())
                .map(|board| board.seq.to_string())
        },
        Ok,
    )?;
    let lineage = ask(
        context,
        &client,
        LineageQuery {
            path,
            at: Some(at),
            diff: false,
        },
    )?;
    let version = lineage
        .versions
        .last()
        .ok_or_else(|| Error::new(ErrorKind::NotFound, "no version of it was recorded"))?;
    let content = client.content(&version.hash)?;
    let mut described = json!(version);
    described["text"] = String::from_utf8_lossy(&content).into();
    context.show(described, |_| write_content(&content));
    Ok(())
}

pub fn run(context: &Context, query: LineageQuery) -> Result<()> {
    let (client, with_diffs) = (context.client()?, query.diff);
    context.show(ask(context, &client, query)?, |lineage| {
        print_sources(&lineage);
        print("\nChanges, oldest first:");
        for version in &lineage.versions {
            let event = version
                .seq
                .map_or("on disk".to_owned(), |seq| format!("event {seq}"));
            print(one_line(&format!(
                "  {}  {event}  {:.12}  {}",
                local_time(version.time),
                version.hash,
                origin(version)
            )));
            match &version.diff {
                Some(diff) => diff.lines().for_each(|line| print(format!("      {line}"))),
                None if with_diffs => {
                    print("      (only the hash of this version, or of the one before, is kept)")
                }
                None => {}
            }
        }
        if lineage.gone {
            print("  It is no longer on disk.");
        }
    });
    Ok(())
}

fn print_sources(lineage: &Lineage) {
    const DEEPEST_INDENT: usize = 20;
    let (mut open, mut shown) = (
        Vec::from_iter(lineage.ancestry.first().map(|version| (version, 0))),
        HashSet::new(),
    );
    while let Some((version, depth)) = open.pop() {
        let is_new = shown.insert((&version.path, version.seq));
        let origin = if is_new {
            origin(version)
        } else {
            "as above".to_owned()
        };
        let lead = if depth == 0 {
            String::new()
        } else {
            format!("{}from ", "  ".repeat(depth.min(DEEPEST_INDENT)))
        };
        print(one_line(&format!(
            "{lead}{} ({:.12}), {origin}",
            version.path, version.hash
        )));
        if let Some(author) = version.author.as_ref().filter(|_| is_new) {
            open.extend(author.inputs.iter().rev().filter_map(|input| {
                Some((author.version_read(input, &lineage.ancestry)?, depth + 1))
            }));
        }
    }
    if lineage.cut_short {
        print("and more: ask for the lineage of one of the last files");
    }
}

fn origin(version: &Version) -> String {
    if let Some(actor) = &version.saved_by {
        return format!("saved by {actor}");
    }
    let Some(author) = &version.author else {
        return format!(
            "made outside{}",
            version
                .suspect
                .as_ref()
                .map(|attempt| format!(", or left by {attempt}"))
                .unwrap_or_default()
        );
    };
    let profile = author.brief.as_ref().map(|brief| {
        let version = brief
            .version
            .as_ref()
            .map(|version| format!(" version {version}"))
            .unwrap_or_default();
        format!(
            "{version} (profile {:.8}) on {}",
            brief.profile, brief.harness
        )
    });
    format!(
        "by card {} ({}), attempt {}, {}{}",
        author.card,
        author.title,
        author.attempt,
        author.actor,
        profile.unwrap_or_default()
    )
}
