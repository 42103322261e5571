//! Skills that cannot be found, told apart or seen.

use std::collections::BTreeSet;
use std::sync::Arc;

use relevo_core::Error;
use relevo_definitions::agents::Agent;
use relevo_definitions::library::{Entry, TOOLBOXES};
use relevo_definitions::names::suggestion;
use relevo_definitions::search::words;
use relevo_definitions::skills::Skill;
use relevo_definitions::workspace::Workspace;

use super::diagnosis::{Diagnosis, Level};
use crate::skills::{SkillSet, find, selects, toolbox_of};

/// The Agent Skills specification's limit.
const LONGEST_DESCRIPTION: usize = 1024;
/// How many characters of skills Claude Code lists by itself.
const CLAUDE_CODE_LISTING: usize = 8000;
/// How many of them one description may take.
const CLAUDE_CODE_ENTRY: usize = 1536;
/// Two descriptions that share this part of their words are nearly the same.
const NEARLY_THE_SAME: f64 = 0.8;
/// A message names this many skills or agents, and counts the rest.
const MOST_NAMED: usize = 20;
const JOB_TITLES: &str = "analyst architect assistant consultant designer dev developer engineer \
    expert guru lead manager officer pro scientist specialist strategist \
    analista arquitecto asistente desarrollador experto gerente ingeniero";

type Entries = [Arc<Entry<Skill>>];

/// Checks every skill, and what every profile says of skills.
///
/// `used` names those that agents have been given or have loaded. It is `None` if no agent has run.
pub fn check_skills(workspace: &Workspace, used: Option<&BTreeSet<String>>) -> Vec<Diagnosis> {
    let entries = workspace.skills.entries();
    let mut found = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        match &entry.parsed {
            Ok(skill) => found.extend(check_skill(skill, &entries[..index])),
            Err(error) => found.push(Diagnosis::of_error("skill_broken", error)),
        }
    }
    found.extend(look_alikes(&entries));
    found.extend(check_claude_code_listing(&entries));
    if let Some(used) = used {
        found.extend(never_used(&entries, used));
    }
    found.extend(missing_toolboxes(workspace));

    // A broken profile is reported by the check of the agents.
    let profiles = workspace.agents.entries();
    let agents: Vec<_> = profiles.iter().flat_map(|entry| &entry.parsed).collect();
    for agent in &agents {
        found.extend(check_profile(workspace, agent, &entries));
    }
    found.extend(job_titles(&agents));
    if !entries.is_empty() && entries.iter().all(|entry| entry.parsed.is_ok()) {
        found.push(Diagnosis::ok(
            "skills",
            format!("all {} skills load", entries.len()),
        ));
    }
    found
}

/// The skills that are not broken.
fn loaded(entries: &Entries) -> impl Iterator<Item = &Arc<Skill>> {
    entries.iter().flat_map(|entry| &entry.parsed)
}

fn check_skill(skill: &Skill, earlier: &Entries) -> Vec<Diagnosis> {
    let name = &skill.name;
    let warning = |code, message: String| Diagnosis::warning(code, message).in_file(&skill.file);
    let mut found = Vec::new();
    if let Some(other) = earlier.iter().find(|other| other.name == *name) {
        let message = format!(
            "{} has the name `{name}` too, so this one is not used",
            other.file
        );
        found.push(warning("skill_shadowed", message));
    }
    let length = skill.description.chars().count();
    if length == 0 {
        let message =
            format!("the skill `{name}` has no description, so no agent knows when to load it");
        found.push(warning("description_missing", message));
    } else if length > LONGEST_DESCRIPTION {
        let message = format!(
            "the description of `{name}` has {length} characters, \
             and should have at most {LONGEST_DESCRIPTION}"
        );
        found.push(warning("description_long", message));
    }
    if skill.has_hooks {
        let message = format!("the hooks of the skill `{name}` are not run");
        let hint = "an obligation belongs under [hooks] in relevo.toml";
        found.push(warning("skill_hooks", message).with_hint(hint));
    }
    found
}

/// Each skill whose description is nearly that of an earlier one.
fn look_alikes(entries: &Entries) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    let mut earlier = Vec::<(&String, BTreeSet<String>)>::new();
    for skill in loaded(entries).filter(|skill| !skill.description.is_empty()) {
        let own_words = BTreeSet::from_iter(words(&skill.description));
        let twin = earlier
            .iter()
            .find(|(name, words)| **name != skill.name && are_nearly_the_same(&own_words, words));
        if let Some((twin, _)) = twin {
            let message = format!(
                "`{twin}` and `{}` have nearly the same description, \
                 so an agent cannot choose between them",
                skill.name
            );
            found.push(Diagnosis::warning("description_duplicate", message).in_file(&skill.file));
        }
        earlier.push((&skill.name, own_words));
    }
    found
}

fn are_nearly_the_same(one: &BTreeSet<String>, other: &BTreeSet<String>) -> bool {
    let shared = one.intersection(other).count();
    let all = one.union(other).count();
    shared as f64 >= NEARLY_THE_SAME * all as f64
}

fn check_claude_code_listing(entries: &Entries) -> Option<Diagnosis> {
    let mut length = 0;
    for skill in loaded(entries) {
        if skill.file.starts_with(".claude/") && !skill.for_people_only {
            length += skill.name.chars().count();
            length += skill.description.chars().count().min(CLAUDE_CODE_ENTRY);
        }
    }
    if length <= CLAUDE_CODE_LISTING {
        return None;
    }
    let message = format!(
        "the descriptions in .claude/skills take {length} characters; \
         used by hand, Claude Code cuts its listing at about {CLAUDE_CODE_LISTING}"
    );
    let hint = "shorten them, or move those that only Relevo's agents need to skills/";
    Some(Diagnosis::warning("listing_truncated", message).with_hint(hint))
}

fn never_used(entries: &Entries, used: &BTreeSet<String>) -> Option<Diagnosis> {
    let unused =
        loaded(entries).filter(|skill| !skill.for_people_only && !used.contains(&skill.name));
    let names = in_words(unused.map(|skill| skill.name.as_str()))?;
    let hint = "say in its description when to use it, or remove it";
    Some(
        Diagnosis::warning("skill_unused", format!("no agent has ever used {names}"))
            .with_hint(hint),
    )
}

fn missing_toolboxes(workspace: &Workspace) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    for name in &workspace.settings.current().toolboxes {
        if !workspace.root.join(TOOLBOXES).join(name).is_dir() {
            let message =
                format!("the toolbox `{name}` is switched on, and {TOOLBOXES}/{name} is not there");
            let missing = Diagnosis::error("toolbox_missing", message);
            found.push(missing.in_settings(workspace, "toolboxes"));
        }
    }
    found
}

fn job_titles(agents: &[&Arc<Agent>]) -> Option<Diagnosis> {
    let is_title = |word: &String| JOB_TITLES.split_whitespace().any(|title| title == word);
    let names = agents.iter().map(|agent| agent.name.as_str());
    let names = in_words(names.filter(|name| words(name).iter().any(is_title)))?;
    let message = format!("named for a job title and not a task: {names}");
    let hint = "only advice: an agent with one task, like `write-draft`, \
        is easier to choose and to check";
    Some(Diagnosis::warning("job_title", message).with_hint(hint))
}

/// The names as a list in a sentence, or `None` if there are none.
fn in_words<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() {
        return None;
    }
    if names.len() <= MOST_NAMED {
        return Some(names.join(", "));
    }
    let named = names[..MOST_NAMED].join(", ");
    Some(format!("{named} and {} more", names.len() - MOST_NAMED))
}

fn check_profile(workspace: &Workspace, agent: &Arc<Agent>, entries: &Entries) -> Vec<Diagnosis> {
    let toolbox = toolbox_of(&agent.name);
    let mut found = Vec::new();
    for name in &agent.skills {
        // An error with a place is that of a broken skill, which has its own diagnosis.
        if let Err(error) = find(workspace, entries, name, toolbox)
            && error.place().is_none()
        {
            let error = error.at(agent.place("skills"));
            found.push(Diagnosis::of_error("skill_missing", &error));
        }
    }
    for pattern in agent.available_skills.iter().flatten() {
        if !loaded(entries).any(|skill| selects(pattern, skill, toolbox)) {
            found.push(selects_nothing(workspace, agent, entries, pattern));
        }
    }
    let has_error = found.iter().any(|known| known.level == Level::Error);
    match SkillSet::of(workspace, agent.clone(), &[]) {
        Ok(set) if set.is_routed() => found.push(listing_routed(&set)),
        Err(error) if !has_error => found.push(Diagnosis::of_error("skill_missing", &error)),
        _ => {}
    }
    found
}

fn selects_nothing(
    workspace: &Workspace,
    agent: &Agent,
    entries: &Entries,
    pattern: &str,
) -> Diagnosis {
    let message = format!("`{pattern}` in `available_skills` matches no skill");
    let doubt = Error::invalid(message).at(agent.place("available_skills"));
    let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
    let about_toolbox = workspace.skills.hint_for_toolbox(pattern);
    Diagnosis {
        hint: about_toolbox.or_else(|| suggestion(pattern, &names)),
        ..Diagnosis::of_doubt("skill_missing", &doubt)
    }
}

fn listing_routed(set: &SkillSet) -> Diagnosis {
    let message = format!(
        "the {} skills of `{}` take {} characters, over the budget of {}, \
         so it gets a tool that searches them",
        set.offered.len(),
        set.agent.name,
        set.full_listing().chars().count(),
        set.limits.budget
    );
    Diagnosis::warning("listing_routed", message)
        .in_file(&set.agent.file)
        .with_hint("narrow its `available_skills`")
}
