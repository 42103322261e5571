use std::collections::HashSet;

use relevo_core::Result;
use relevo_definitions::workspace::Workspace;
use relevo_harness::Style;
use relevo_host::agents::usable;
use relevo_host::skills::SkillSet;
use serde_json::json;

use super::context::Context;
use crate::output::{Table, print, print_json, report, say};
use relevo_protocol::skills::SkillText;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// Show exactly what this agent is given, and its size
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// In an agent's attempt: search its skills
    Find {
        /// What needs doing
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// In an agent's attempt: print one of its skills in full
    Load { name: String },
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let client = context.client()?;
    let own = client
        .token
        .as_ref()
        .and_then(|token| token.actor().agent_name())
        .map(str::to_owned);
    match (args.verb, own.or(args.agent)) {
        (Some(Verb::Find { words }), _) => {
            let found: Vec<SkillText> =
                client.get("/v1/attempt/skills", [("query", words.join(" "))])?;
            found
                .iter()
                .for_each(|skill| context.show(skill, |skill| print(&skill.text)));
            found
                .is_empty()
                .then(|| say("no skill matches; try other words"));
        }
        (Some(Verb::Load { name }), _) => context.show(
            client.load_skill(json!({ "name": name }))?,
            |skill: SkillText| print(skill.text),
        ),
        (None, Some(agent)) => show_for(context, &client.workspace, &agent)?,
        (None, None) => list(context, &client.workspace),
    }
    Ok(())
}

fn list(context: &Context, workspace: &Workspace) {
    let (entries, mut names, mut table) = (
        workspace.skills.entries(),
        HashSet::new(),
        Table::new(&["NAME", "FOR", "FILE", "DESCRIPTION"], 2),
    );
    for skill in entries.iter().filter_map(|entry| {
        entry
            .parsed
            .as_ref()
            .inspect_err(|error| report(error, context.json))
            .ok()
    }) {
        let shadowed = !names.insert(&skill.name);
        let (for_agents, for_people) = (!skill.for_people_only, !skill.for_agents_only);
        let whom = match (for_agents && !shadowed, for_people && !shadowed) {
            (true, true) => "all",
            (true, false) => "agents",
            (false, true) => "people",
            (false, false) => "nobody",
        };
        let row = json!({ "name": skill.name, "file": skill.file, "description": skill.description, "for_agents": for_agents, "for_people": for_people, "shadowed": shadowed });
        context.show(row, |_| {
            table.row([
                skill.name.clone(),
                whom.to_owned(),
                skill.file.clone(),
                skill.description.chars().take(80).collect(),
            ])
        });
    }
    table.print();
    if entries.is_empty() {
        say("no skills; each is a folder in skills/ with a SKILL.md");
    }
}

fn show_for(context: &Context, workspace: &Workspace, name: &str) -> Result<()> {
    let skills = SkillSet::of(workspace, workspace.agents.get(name)?, &[])?;
    let first = usable(&skills.agent, &workspace.settings.current(), None)
        .ok()
        .and_then(|choices| choices.into_iter().next());
    let kind = first
        .map(|choice| choice.harness.kind())
        .unwrap_or_default();
    let (text, how) = (
        skills.text(&workspace.root, kind),
        if skills.is_routed() {
            "routed"
        } else {
            "listed"
        },
    );
    let offered = if kind.style() == Style::BareModel {
        &[]
    } else {
        &skills.offered[..]
    };
    if context.json {
        let preloaded = skills
            .preloaded
            .iter()
            .map(|skill| (skill, "preloaded", skill.in_full(&workspace.root)));
        let all = preloaded.chain(
            offered
                .iter()
                .map(|skill| (skill, how, skills.entry(skill))),
        );
        print_json(all.map(|(skill, how, text)| json!({ "name": skill.name, "file": skill.file, "how": how, "chars": text.chars().count(), "text": text })));
    } else if !text.is_empty() {
        print(&text);
    }
    let (size, listing, budget) = (
        text.chars().count(),
        skills.full_listing().chars().count(),
        skills.limits.budget,
    );
    say(format!(
        "{size} characters: {} preloaded, and {} {how}, whose entries take {listing} of a budget of {budget}",
        skills.preloaded.len(),
        offered.len()
    ));
    Ok(())
}
