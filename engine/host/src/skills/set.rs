//! The skills that one agent has on one card.

use std::collections::HashSet;
use std::sync::Arc;

use relevo_core::internal::{Dossier, composed};
use relevo_core::{Error, Result};
use relevo_definitions::agents::Agent;
use relevo_definitions::library::Entry;
use relevo_definitions::names::nearest;
use relevo_definitions::search::rank;
use relevo_definitions::settings::SkillLimits;
use relevo_definitions::skills::Skill;
use relevo_definitions::workspace::Workspace;

use super::find::find;
use super::names::{bare_name, selects, toolbox_of};
use super::spawning::Spawning;

/// A search returns at most this many.
const MOST_FOUND: usize = 10;

/// The skills that one agent has on one card.
pub struct SkillSet {
    /// Whose they are.
    pub agent: Arc<Agent>,
    /// Those that its prompt holds in full.
    pub preloaded: Vec<Arc<Skill>>,
    /// Those that it may load on demand.
    pub offered: Vec<Arc<Skill>>,
    /// How long their listing may be.
    pub limits: SkillLimits,
}

impl SkillSet {
    /// Those of the attempt that `agent` is running on this card.
    pub fn of_attempt(workspace: &Workspace, agent: &str, card: &Dossier) -> Result<Self> {
        let agent = workspace.agents.get(agent)?;
        Self::of(workspace, agent, &card.claimed_fields().skills)
    }

    /// Those of an agent whose card names the skills `of_card`.
    pub fn of(workspace: &Workspace, agent: Arc<Agent>, of_card: &[String]) -> Result<Self> {
        let entries = workspace.skills.entries();
        let mut preloaded = Vec::new();
        for named in &agent.skills {
            preloaded.push(find_for_profile(workspace, &entries, &agent, named)?);
        }
        for named in of_card {
            preloaded.push(find(workspace, &entries, named, toolbox_of(&agent.name))?);
        }
        // Two names may lead to one skill.
        let mut preloaded_files = HashSet::new();
        preloaded.retain(|skill| preloaded_files.insert(skill.file.clone()));

        let mut offered = available_to(&agent, &entries);
        offered.retain(|skill| !preloaded_files.contains(&skill.file));
        Ok(Self {
            agent,
            preloaded,
            offered,
            limits: workspace.settings.current().skills,
        })
    }

    /// The skill with this name, which may be bare. The error says nothing of skills that the agent
    /// may not have.
    pub fn get(&self, name: &str) -> Result<Arc<Skill>> {
        let name = composed(name);
        let found = self.all().find(|skill| skill.name == name).or_else(|| {
            self.all()
                .find(|skill| bare_name(&skill.name) == Some(&name))
        });
        if let Some(skill) = found {
            return Ok(skill.clone());
        }
        let hint = match nearest(&name, self.all().map(|skill| skill.name.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "search for it by what it does".to_owned(),
        };
        let cause = format!("the agent `{}` has no skill `{name}`", self.agent.name);
        Err(Error::refused(cause).with_hint(hint))
    }

    /// The skills that best match some words, best first. One whose name is the query leads.
    pub fn search(&self, query: &str) -> Vec<Arc<Skill>> {
        let skills: Vec<_> = self.all().collect();
        let documents = skills
            .iter()
            .map(|skill| (skill.name.as_str(), skill.description.as_str()));
        let mut found: Vec<_> = rank(query, documents)
            .into_iter()
            .map(|found| skills[found.index].clone())
            .collect();
        if let Ok(named) = self.get(query.trim()) {
            found.retain(|skill| skill.file != named.file);
            found.insert(0, named);
        }
        found.truncate(MOST_FOUND);
        found
    }

    /// Whom the agent may give work to, with its preloaded skills and those that it has `loaded`.
    pub fn spawning<'a>(
        &self,
        workspace: &Workspace,
        loaded: impl Iterator<Item = &'a String>,
    ) -> Spawning {
        let mut in_hand = self.preloaded.clone();
        // One that has been removed since it was loaded grants nothing any more.
        in_hand.extend(loaded.filter_map(|name| self.get(name).ok()));
        Spawning::new(workspace, self.agent.clone(), in_hand)
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.preloaded.iter().chain(&self.offered)
    }
}

/// An error points at the profile, unless it points into the skill's own file.
fn find_for_profile(
    workspace: &Workspace,
    entries: &[Arc<Entry<Skill>>],
    agent: &Agent,
    named: &str,
) -> Result<Arc<Skill>> {
    match find(workspace, entries, named, toolbox_of(&agent.name)) {
        Ok(skill) if skill.for_people_only => {
            let cause = format!(
                "the skill `{named}` has `disable-model-invocation`, so a profile cannot preload it"
            );
            let hint = "name it in the `skills` of a card or a flow instead";
            Err(Error::invalid(cause)
                .at(agent.place("skills"))
                .with_hint(hint))
        }
        Err(error) if error.place().is_none() => Err(error.at(agent.place("skills"))),
        found => found,
    }
}

/// The skills that the agent's profile lets it load.
fn available_to(agent: &Agent, entries: &[Arc<Entry<Skill>>]) -> Vec<Arc<Skill>> {
    let toolbox = toolbox_of(&agent.name);
    let is_selected = |skill: &Skill| match &agent.available_skills {
        Some(patterns) => patterns
            .iter()
            .any(|pattern| selects(pattern, skill, toolbox)),
        None => true,
    };
    let mut names = HashSet::new();
    let mut available = Vec::new();
    for entry in entries {
        let is_first_of_its_name = names.insert(&entry.name);
        // A broken skill is left out, and `doctor` reports it.
        if is_first_of_its_name
            && let Ok(skill) = &entry.parsed
            && !skill.for_people_only
            && is_selected(skill)
        {
            available.push(skill.clone());
        }
    }
    available
}
