use std::collections::BTreeSet;
use std::io;

use relevo_core::{Card, Error, Result};
use relevo_definitions::agents::{add_lesson, owning_skill};
use relevo_definitions::rewrite::rewrite;
use serde_json::json;

use super::Context;
use crate::output::{Table, print_json, report, say};
use relevo_protocol::client::card_route;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Add a dated lesson to the end of an agent's file, and raise its version
    Note {
        /// The agent
        name: String,
        /// The lesson
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The card that taught it
        #[arg(long, value_name = "ID")]
        card: Option<String>,
    },
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    match args.verb {
        Some(Verb::Note { name, text, card }) => note(context, &name, &text, card.as_deref()),
        None => list(context),
    }
}

fn list(context: &Context) -> Result<()> {
    let workspace = context.client()?.workspace;
    let (settings, mut names) = (workspace.settings.current(), BTreeSet::new());
    let mut table = Table::new(&["NAME", "VERSION", "HARNESS", "FILE", "DESCRIPTION"], 2);
    for entry in workspace.agents.entries() {
        let agent = match &entry.parsed {
            Ok(agent) => agent,
            Err(error) => {
                report(error, context.json);
                continue;
            }
        };
        let (harness, shadowed) = (
            if agent.harnesses.is_empty() {
                &settings.harness
            } else {
                &agent.harnesses
            },
            !names.insert(entry.name.clone()),
        );
        if context.json {
            print_json([
                json!({ "name": agent.name, "file": agent.file, "version": agent.version, "description": agent.description,
                "harness": harness, "model": agent.model, "tools": agent.tools, "spawns": agent.spawns, "private_to": owning_skill(&agent.name), "shadowed": shadowed }),
            ]);
        } else {
            let about = if shadowed {
                "(not used: an earlier file has this name)".to_owned()
            } else {
                agent.description.chars().take(80).collect()
            };
            table.row([
                agent.name.clone(),
                agent.version.clone().unwrap_or_default(),
                harness.join(", "),
                agent.file.clone(),
                about,
            ]);
        }
    }
    table.print();
    if names.is_empty() {
        say("no agents; each is one Markdown file in agents/");
    }
    Ok(())
}

fn note(context: &Context, name: &str, text: &str, card: Option<&str>) -> Result<()> {
    let client = context.client()?;
    if text.trim().is_empty() {
        return Err(Error::invalid("the lesson is blank"));
    }
    if client
        .token
        .as_ref()
        .is_some_and(|token| token.actor().agent_name().is_some())
    {
        return Err(Error::refused(
            "an agent cannot change an agent's file through Relevo",
        ));
    }
    let card = card
        .map(|card| client.get::<Card>(&card_route(card, ""), ()))
        .transpose()?;
    let lesson = format!(
        "{}: {}{}",
        chrono::Local::now().date_naive(),
        text.trim(),
        card.map(|card| format!(" (card {})", card.id))
            .unwrap_or_default()
    );
    let agent = client.workspace.agents.get(name)?;
    let cannot = |error: std::io::Error| {
        Error::invalid(format!("the file cannot be rewritten: {error}")).at(&agent.file)
    };
    let mut version = String::new();
    let noted = rewrite(&client.workspace.root.join(&agent.file), |text| {
        let text = std::str::from_utf8(text.unwrap_or_default()).map_err(io::Error::other)?;
        let rewritten;
        (rewritten, version) = add_lesson(text, &lesson).map_err(io::Error::other)?;
        Ok(rewritten.into_bytes())
    });
    noted.map_err(|error| {
        error
            .downcast::<Error>()
            .map_or_else(cannot, |error| error.at(&agent.file))
    })?;
    context.show(
        json!({ "name": agent.name, "file": agent.file, "version": version }),
        |_| say(format!("{} is now at version {version}", agent.file)),
    );
    Ok(())
}
