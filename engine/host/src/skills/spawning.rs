//! Whom an agent may add children for, or hand off to, given the skills that it has in hand.

use std::sync::Arc;

use relevo_core::internal::composed;
use relevo_core::{Error, Result};
use relevo_definitions::agents::{Agent, owning_skill};
use relevo_definitions::skills::Skill;
use relevo_definitions::workspace::Workspace;

pub struct Spawning {
    agent: Arc<Agent>,
    skills: Vec<Arc<Skill>>,
    /// Every agent's name.
    known: Vec<String>,
}

impl Spawning {
    pub fn new(workspace: &Workspace, agent: Arc<Agent>, skills: Vec<Arc<Skill>>) -> Self {
        Self {
            agent,
            skills,
            known: workspace
                .agents
                .entries()
                .iter()
                .map(|entry| entry.name.clone())
                .collect(),
        }
    }

    /// A bare name is first looked for among its skills' own agents, then in their toolboxes and its own.
    fn in_full(&self, name: &str) -> String {
        let private = self
            .skills
            .iter()
            .map(|skill| format!("{}/{name}", skill.name));
        let toolboxes = self
            .skills
            .iter()
            .map(|skill| &skill.name)
            .chain([&self.agent.name])
            .filter_map(|owner| owner.split_once(':'));
        let mut names = private
            .chain(toolboxes.map(|(toolbox, _)| format!("{toolbox}:{name}")))
            .map(|name| composed(&name));
        names
            .find(|name| self.known.contains(name))
            .unwrap_or_else(|| composed(name))
    }

    fn granted(&self) -> Vec<String> {
        let of_skills = self.known.iter().filter(|name| {
            self.skills
                .iter()
                .any(|skill| owning_skill(name) == Some(&skill.name))
        });
        let of_profile = self
            .agent
            .spawns
            .iter()
            .map(|name| self.in_full(name))
            .filter(|name| owning_skill(name).is_none());
        of_profile.chain(of_skills.cloned()).collect()
    }

    /// Flows and channels are no agents, and a skill's list says nothing about them.
    fn limited_by(&self, name: &str) -> Option<&Skill> {
        let lists = || {
            self.skills
                .iter()
                .filter_map(|skill| Some((&**skill, skill.spawns.as_ref()?)))
        };
        let is_listed =
            lists().any(|(_, list)| list.iter().any(|other| self.in_full(other) == name));
        lists()
            .next()
            .filter(|_| !is_listed && self.known.iter().any(|known| known == name))
            .map(|(skill, _)| skill)
    }

    pub fn allowed(&self) -> Vec<String> {
        self.granted()
            .into_iter()
            .filter(|name| self.limited_by(name).is_none())
            .collect()
    }

    /// Returns its name in full.
    pub fn require(&self, name: &str) -> Result<String> {
        let (full, allowed) = (self.in_full(name), self.allowed());
        if allowed.contains(&full) {
            return Ok(full);
        }
        let rule = match (self.limited_by(&full), owning_skill(&full)) {
            (Some(skill), _) => format!("`Agent(...)` in {}", skill.file),
            (_, Some(skill)) => format!(
                "it is private to the skill `{skill}`; without that, {}",
                self.agent.file
            ),
            _ => format!("`spawns` in {}", self.agent.file),
        };
        let allowed = if allowed.is_empty() {
            "nothing".to_owned()
        } else {
            allowed.join(", ")
        };
        Err(Error::refused(format!(
            "the agent `{}` may not spawn `{name}`",
            self.agent.name
        ))
        .with_hint(format!("{rule} allows {allowed}")))
    }
}
