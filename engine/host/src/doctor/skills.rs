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

use super::{Diagnosis, Level};
use crate::skills::{SkillSet, find, selects};

/// The Agent Skills specification's limit.
const LONGEST_DESCRIPTION: usize = 1024;
/// What Claude Code lists by itself, in all and of one skill.
const CLAUDE_CODE_LISTING: (usize, usize) = (8000, 1536);
/// The share of words that two descriptions have in common.
const NEARLY_THE_SAME: f64 = 0.8;
const JOB_TITLES: &str = "analyst architect assistant consultant designer dev developer engineer expert guru lead manager officer \
    pro scientist specialist strategist analista arquitecto asistente desarrollador experto gerente ingeniero";

/// `used` names the skills that agents have been given or have loaded; `None` if no agent has run yet.
pub fn check_skills(workspace: &Workspace, used: Option<&BTreeSet<String>>) -> Vec<Diagnosis> {
    let entries = workspace.skills.entries();
    let mut found: Vec<_> = (0..entries.len())
        .flat_map(|at| check_skill(&entries[at], &entries[..at]))
        .collect();
    found.extend(look_alikes(&entries));
    let skills = || entries.iter().flat_map(|entry| &entry.parsed);
    let native =
        skills().filter(|skill| skill.file.starts_with(".claude/") && !skill.for_people_only);
    let listed: usize = native
        .map(|skill| {
            skill.name.chars().count()
                + skill.description.chars().count().min(CLAUDE_CODE_LISTING.1)
        })
        .sum();
    found.extend((listed > CLAUDE_CODE_LISTING.0).then(|| {
        warning("listing_truncated", format!("the descriptions in .claude/skills take {listed} characters; used by hand, Claude Code cuts its listing at about {}", CLAUDE_CODE_LISTING.0))
            .with_hint("shorten them, or move those that only Relevo's agents need to skills/")
    }));
    let unused = skills().filter(|skill| {
        !skill.for_people_only && used.is_some_and(|used| !used.contains(&skill.name))
    });
    found.extend(
        several(unused.map(|skill| skill.name.as_str())).map(|names| {
            warning("skill_unused", format!("no agent has ever used {names}"))
                .with_hint("say in its description when to use it, or remove it")
        }),
    );
    let absent = workspace
        .settings
        .current()
        .toolboxes
        .clone()
        .into_iter()
        .filter(|name| !workspace.root.join(TOOLBOXES).join(name).is_dir());
    found.extend(absent.map(|name| {
        Diagnosis::new(
            Level::Error,
            "toolbox_missing",
            format!("the toolbox `{name}` is switched on, and {TOOLBOXES}/{name} is not there"),
        )
        .in_settings(workspace, "toolboxes")
    }));
    let agents: Vec<_> = workspace
        .agents
        .entries()
        .iter()
        .filter_map(|entry| entry.parsed.clone().ok())
        .collect();
    found.extend(
        agents
            .iter()
            .flat_map(|agent| check_profile(workspace, agent, &entries)),
    );
    let titled = agents
        .iter()
        .map(|agent| agent.name.as_str())
        .filter(|name| {
            words(name)
                .iter()
                .any(|word| JOB_TITLES.split_whitespace().any(|title| title == word))
        });
    found.extend(several(titled).map(|names| {
        warning("job_title", format!("named for a job title and not a task: {names}"))
            .with_hint("only advice: an agent with one task, like `write-draft`, is easier to choose and to check")
    }));
    found.extend(
        (!entries.is_empty() && entries.iter().all(|entry| entry.parsed.is_ok())).then(|| {
            Diagnosis::new(
                Level::Ok,
                "skills",
                format!("all {} skills load", entries.len()),
            )
        }),
    );
    found
}

fn warning(code: &str, message: String) -> Diagnosis {
    Diagnosis::new(Level::Warning, code, message)
}

fn several<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    const NAMED: usize = 20;
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    let more = if names.len() > NAMED {
        format!(" and {} more", names.len() - NAMED)
    } else {
        String::new()
    };
    (!names.is_empty()).then(|| names[..names.len().min(NAMED)].join(", ") + &more)
}

fn check_skill(entry: &Entry<Skill>, earlier: &[Arc<Entry<Skill>>]) -> Vec<Diagnosis> {
    let skill = match &entry.parsed {
        Ok(skill) => skill,
        Err(error) => return vec![Diagnosis::of_error("skill_broken", error)],
    };
    let (name, length) = (&skill.name, skill.description.chars().count());
    let found = [
        earlier.iter().find(|other| other.name == *name).map(|other| {
            warning("skill_shadowed", format!("{} has the name `{name}` too, so this one is not used", other.file))
        }),
        (length == 0).then(|| {
            warning(
                "description_missing",
                format!("the skill `{name}` has no description, so no agent knows when to load it"),
            )
        }),
        (length > LONGEST_DESCRIPTION).then(|| {
            warning(
                "description_long",
                format!(
                    "the description of `{name}` has {length} characters, and should have at most {LONGEST_DESCRIPTION}"
                ),
            )
        }),
        skill.has_hooks.then(|| {
            warning("skill_hooks", format!("the hooks of the skill `{name}` are not run"))
                .with_hint("an obligation belongs under [hooks] in relevo.toml")
        }),
    ];
    found
        .into_iter()
        .flatten()
        .map(|diagnosis| Diagnosis {
            file: Some(skill.file.clone()),
            ..diagnosis
        })
        .collect()
}

fn look_alikes(entries: &[Arc<Entry<Skill>>]) -> Vec<Diagnosis> {
    let described = entries
        .iter()
        .flat_map(|entry| &entry.parsed)
        .filter(|skill| !skill.description.is_empty());
    let skills: Vec<_> = described
        .map(|skill| (skill, BTreeSet::from_iter(words(&skill.description))))
        .collect();
    let alike = |at: usize| {
        let (skill, own) = &skills[at];
        let is_alike = |theirs: &BTreeSet<String>| {
            own.intersection(theirs).count() as f64
                >= NEARLY_THE_SAME * own.union(theirs).count() as f64
        };
        let (other, _) = skills[..at]
            .iter()
            .find(|(other, theirs)| other.name != skill.name && is_alike(theirs))?;
        let found = warning(
            "description_duplicate",
            format!(
                "`{}` and `{}` have nearly the same description, so an agent cannot choose between them",
                other.name, skill.name
            ),
        );
        Some(Diagnosis {
            file: Some(skill.file.clone()),
            ..found
        })
    };
    (0..skills.len()).filter_map(alike).collect()
}

fn check_profile(
    workspace: &Workspace,
    agent: &Arc<Agent>,
    entries: &[Arc<Entry<Skill>>],
) -> Vec<Diagnosis> {
    let toolbox = agent.name.split_once(':').map(|(toolbox, _)| toolbox);
    let missing = agent
        .skills
        .iter()
        .filter_map(|name| find(workspace, entries, name, toolbox).err())
        .filter(|error| error.place().is_none());
    let mut found: Vec<_> = missing
        .map(|error| Diagnosis::of_error("skill_missing", &error.at(agent.place("skills"))))
        .collect();
    for pattern in agent.available_skills.iter().flatten() {
        if !entries
            .iter()
            .flat_map(|entry| &entry.parsed)
            .any(|skill| selects(pattern, skill, toolbox))
        {
            let hint = workspace.skills.hint_for_toolbox(pattern).or_else(|| {
                suggestion(
                    pattern,
                    &entries
                        .iter()
                        .map(|entry| entry.name.as_str())
                        .collect::<Vec<_>>(),
                )
            });
            let error = Error::invalid(format!(
                "`{pattern}` in `available_skills` matches no skill"
            ))
            .at(agent.place("available_skills"));
            found.push(Diagnosis {
                level: Level::Warning,
                hint,
                ..Diagnosis::of_error("skill_missing", &error)
            });
        }
    }
    match SkillSet::of(workspace, agent.clone(), &[]) {
        Ok(set) if set.is_routed() => {
            let (count, size, budget) = (
                set.offered.len(),
                set.full_listing().chars().count(),
                set.limits.budget,
            );
            let routed = warning(
                "listing_routed",
                format!(
                    "the {count} skills of `{}` take {size} characters, over the budget of {budget}, so it gets a tool that searches them",
                    agent.name
                ),
            );
            found.push(Diagnosis {
                file: Some(agent.file.clone()),
                ..routed.with_hint("narrow its `available_skills`")
            });
        }
        Err(error) if found.iter().all(|known| known.level != Level::Error) => {
            found.push(Diagnosis::of_error("skill_missing", &error))
        }
        _ => {}
    }
    found
}
