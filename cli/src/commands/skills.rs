//! `relevo skills`: lists the skills, or shows what one agent is given of them. In an agent's
//! attempt it also finds and loads them, for an agent that has no MCP tools.

use std::collections::HashSet;
use std::sync::Arc;

use relevo_core::Result;
use relevo_definitions::agents::Agent;
use relevo_definitions::skills::Skill;
use relevo_definitions::workspace::Workspace;
use relevo_harness::{HarnessKind, Style};
use relevo_host::agents::usable;
use relevo_host::skills::SkillSet;
use relevo_protocol::client::Client;
use relevo_protocol::skills::SkillText;
use serde_json::{Value, json};

use super::context::Context;
use crate::output::{Table, print, print_json, report, say};

/// How many characters of a description the table has.
const DESCRIPTION_SHOWN: usize = 80;

/// The arguments of `relevo skills`.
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

/// With no verb it lists the skills. An agent sees only its own, whichever agent it names.
pub fn run(context: &Context, args: Args) -> Result<()> {
    let client = context.client()?;
    match args.verb {
        Some(Verb::Find { words }) => find(context, &client, &words.join(" "))?,
        Some(Verb::Load { name }) => {
            let skill = client.load_skill(json!({ "name": name }))?;
            context.show(skill, |skill| print(skill.text));
        }
        None => match calling_agent(&client).or(args.agent) {
            Some(agent) => show_for_agent(context, &client.workspace, &agent)?,
            None => list(context, &client.workspace),
        },
    }
    Ok(())
}

fn calling_agent(client: &Client) -> Option<String> {
    let token = client.token.as_ref()?;
    token.actor().agent_name().map(str::to_owned)
}

fn find(context: &Context, client: &Client, query: &str) -> Result<()> {
    let found: Vec<SkillText> = client.get("/v1/attempt/skills", [("query", query)])?;
    for skill in &found {
        context.show(skill, |skill| print(&skill.text));
    }
    if found.is_empty() {
        say("no skill matches; try other words");
    }
    Ok(())
}

fn list(context: &Context, workspace: &Workspace) {
    let entries = workspace.skills.entries();
    let mut names = HashSet::new();
    let mut table = Table::new(&["NAME", "FOR", "FILE", "DESCRIPTION"], 2);
    for entry in &entries {
        let skill = match &entry.parsed {
            Ok(skill) => skill,
            Err(error) => {
                report(error, context.form);
                continue;
            }
        };
        let listed = ListedSkill {
            skill,
            is_shadowed: !names.insert(&skill.name),
        };
        context.show(listed.json(), |_| table.row(listed.row()));
    }
    table.print();
    if entries.is_empty() {
        say("no skills; each is a folder in skills/ with a SKILL.md");
    }
}

struct ListedSkill<'a> {
    skill: &'a Skill,
    /// An earlier file has the same name, so this one is not used.
    is_shadowed: bool,
}

impl ListedSkill<'_> {
    fn json(&self) -> Value {
        let skill = self.skill;
        json!({
            "name": skill.name,
            "file": skill.file,
            "description": skill.description,
            "for_agents": !skill.for_people_only,
            "for_people": !skill.for_agents_only,
            "shadowed": self.is_shadowed,
        })
    }

    fn row(&self) -> [String; 4] {
        let skill = self.skill;
        let users = if self.is_shadowed || (skill.for_agents_only && skill.for_people_only) {
            "nobody"
        } else if skill.for_agents_only {
            "agents"
        } else if skill.for_people_only {
            "people"
        } else {
            "all"
        };
        [
            skill.name.clone(),
            users.to_owned(),
            skill.file.clone(),
            skill.description.chars().take(DESCRIPTION_SHOWN).collect(),
        ]
    }
}

fn show_for_agent(context: &Context, workspace: &Workspace, name: &str) -> Result<()> {
    let skills = SkillSet::of(workspace, workspace.agents.get(name)?, &[])?;
    let kind = first_harness_kind(workspace, &skills.agent);
    let text = skills.text(&workspace.root, kind);
    let how = if skills.is_routed() {
        "routed"
    } else {
        "listed"
    };
    // A bare model has no tool with which to load a skill.
    let offered: &[Arc<Skill>] = match kind.style() {
        Style::BareModel => &[],
        _ => &skills.offered,
    };
    if context.wants_json() {
        for skill in &skills.preloaded {
            print_given(skill, "preloaded", &skill.in_full(&workspace.root));
        }
        for skill in offered {
            print_given(skill, how, &skills.entry(skill));
        }
    } else if !text.is_empty() {
        print(&text);
    }
    say(format!(
        "{} characters: {} preloaded, and {} {how}, whose entries take {} of a budget of {}",
        text.chars().count(),
        skills.preloaded.len(),
        offered.len(),
        skills.full_listing().chars().count(),
        skills.limits.budget
    ));
    Ok(())
}

/// The text that an agent is given depends on the kind of harness that it runs on.
fn first_harness_kind(workspace: &Workspace, agent: &Agent) -> HarnessKind {
    // An agent that cannot run is for `relevo doctor` to report. Its skills are still shown.
    let choices = usable(agent, &workspace.settings.current(), None).unwrap_or_default();
    match choices.first() {
        Some(choice) => choice.harness.kind(),
        None => HarnessKind::default(),
    }
}

fn print_given(skill: &Skill, how: &str, text: &str) {
    print_json([json!({
        "name": skill.name,
        "file": skill.file,
        "how": how,
        "chars": text.chars().count(),
        "text": text,
    })]);
}
