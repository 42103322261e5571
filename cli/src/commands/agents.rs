use std::collections::BTreeSet;
use std::io::Write;

use relevo_core::{Card, Error, Result};
use relevo_definitions::agents::add_lesson;
use serde_json::json;

use super::Context;
use crate::api::card_route;
use crate::output::{Table, print_json, report, say};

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
            if agent.harnesses.is_empty() { &settings.harness } else { &agent.harnesses },
            !names.insert(entry.name.clone()),
        );
        if context.json {
            print_json([
                json!({ "name": agent.name, "file": agent.file, "version": agent.version, "description": agent.description,
                "harness": harness, "model": agent.model, "tools": agent.tools, "spawns": agent.spawns, "shadowed": shadowed }),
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
    if client.token.as_ref().is_some_and(|token| token.actor().agent_name().is_some()) {
        return Err(Error::refused("an agent cannot change an agent's file through Relevo"));
    }
    let card = card.map(|card| client.get::<Card>(&card_route(card, ""), ())).transpose()?;
    let lesson = format!(
        "{}: {}{}",
        chrono::Local::now().date_naive(),
        text.trim(),
        card.map(|card| format!(" (card {})", card.id)).unwrap_or_default()
    );
    let agent = client.workspace.agents.get(name)?;
    let cannot =
        |error: std::io::Error| Error::invalid(format!("the file cannot be rewritten: {error}")).at(&agent.file);
    // Through a link to where it really is, and one writer at a time.
    let path = client.workspace.root.join(&agent.file).canonicalize().map_err(cannot)?;
    let folder = std::fs::File::open(path.parent().unwrap_or(&path))
        .and_then(|folder| folder.lock().map(|()| folder))
        .map_err(cannot)?;
    let (rewritten, version) =
        add_lesson(&std::fs::read_to_string(&path).map_err(cannot)?, &lesson).map_err(|error| error.at(&agent.file))?;
    let replace = || {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        draft.write_all(rewritten.as_bytes())?;
        draft.as_file().set_permissions(path.metadata()?.permissions())?;
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        folder.sync_all()
    };
    replace().map_err(cannot)?;
    context.show(json!({ "name": agent.name, "file": agent.file, "version": version }), |_| {
        say(format!("{} is now at version {version}", agent.file))
    });
    Ok(())
}
