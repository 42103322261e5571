//! `relevo agents`: lists the agents' files, or adds a lesson to one.

use std::collections::BTreeSet;

use relevo_core::Result;
use relevo_definitions::agents::{Agent, owning_skill};
use relevo_host::lessons::teach;
use serde_json::{Value, json};

use super::context::Context;
use crate::output::{Table, report, say};

/// How many characters of a description the table has.
const DESCRIPTION_SHOWN: usize = 80;

/// The arguments of `relevo agents`.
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
        /// The card that taught it, whose failure is then kept as a case for `relevo eval`
        #[arg(long, value_name = "ID")]
        card: Option<String>,
    },
}

/// With no verb, it lists the agents.
pub fn run(context: &Context, args: Args) -> Result<()> {
    match args.verb {
        Some(Verb::Note { name, text, card }) => note(context, &name, &text, card.as_deref()),
        None => list(context),
    }
}

fn list(context: &Context) -> Result<()> {
    let workspace = context.client()?.workspace;
    let settings = workspace.settings.current();
    let mut names = BTreeSet::new();
    let mut table = Table::new(&["NAME", "VERSION", "HARNESS", "FILE", "DESCRIPTION"], 2);
    for entry in workspace.agents.entries() {
        let agent = match &entry.parsed {
            Ok(agent) => agent,
            Err(error) => {
                report(error, context.form);
                continue;
            }
        };
        let harnesses = if agent.harnesses.is_empty() {
            &settings.harness
        } else {
            &agent.harnesses
        };
        let listed = ListedAgent {
            agent,
            harnesses,
            is_shadowed: !names.insert(entry.name.clone()),
        };
        context.show(listed.json(), |_| table.row(listed.row()));
    }
    table.print();
    if names.is_empty() {
        say("no agents; each is one Markdown file in agents/");
    }
    Ok(())
}

struct ListedAgent<'a> {
    agent: &'a Agent,
    /// Its own, or else those of the settings.
    harnesses: &'a [String],
    /// An earlier file has the same name, so this one is not used.
    is_shadowed: bool,
}

impl ListedAgent<'_> {
    fn json(&self) -> Value {
        let agent = self.agent;
        json!({
            "name": agent.name,
            "file": agent.file,
            "version": agent.version,
            "description": agent.description,
            "harness": self.harnesses,
            "model": agent.model,
            "tools": agent.tools,
            "spawns": agent.spawns,
            "private_to": owning_skill(&agent.name),
            "shadowed": self.is_shadowed,
        })
    }

    fn row(&self) -> [String; 5] {
        let agent = self.agent;
        let description = if self.is_shadowed {
            "(not used: an earlier file has this name)".to_owned()
        } else {
            agent.description.chars().take(DESCRIPTION_SHOWN).collect()
        };
        [
            agent.name.clone(),
            agent.version.clone().unwrap_or_default(),
            self.harnesses.join(", "),
            agent.file.clone(),
            description,
        ]
    }
}

fn note(context: &Context, name: &str, text: &str, card: Option<&str>) -> Result<()> {
    let agent = teach(&context.client()?, name, text, card)?;
    let answer = json!({ "name": agent.name, "file": agent.file, "version": agent.version });
    context.show(answer, |_| {
        say(format!(
            "{} is now at version {}",
            agent.file, agent.version
        ));
    });
    match agent.kept {
        Some(Ok(())) => say(format!(
            "its card is kept as a case; `relevo eval {name}` tries the lesson on it"
        )),
        Some(Err(error)) => say(format!("the lesson has no test: {error}")),
        None => {}
    }
    Ok(())
}
