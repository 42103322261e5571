//! Whom an agent may add children for, or hand off to, given the skills that it has in hand.
//!
//! Its profile's `spawns` grants some, and each skill grants the agents that are private to it. A
//! skill with `Agent(a, b)` among its `allowed-tools` then narrows that to the agents that it
//! lists.

use std::sync::Arc;

use relevo_core::internal::composed;
use relevo_core::{Error, Result};
use relevo_definitions::agents::{Agent, owning_skill};
use relevo_definitions::skills::Skill;
use relevo_definitions::workspace::Workspace;

use super::names::toolbox_of;

/// One agent's right to give work to others.
pub struct Spawning {
    agent: Arc<Agent>,
    /// Those that it has in hand.
    skills: Vec<Arc<Skill>>,
    /// The name of every agent in the workspace.
    known_agents: Vec<String>,
}

impl Spawning {
    pub(super) fn new(workspace: &Workspace, agent: Arc<Agent>, skills: Vec<Arc<Skill>>) -> Self {
        let entries = workspace.agents.entries();
        Self {
            agent,
            skills,
            known_agents: entries.iter().map(|entry| entry.name.clone()).collect(),
        }
    }

    /// The full name of every agent, flow, channel and queue that it may give work to.
    pub fn allowed(&self) -> Vec<String> {
        let mut allowed = self.granted();
        allowed.retain(|name| self.skill_that_forbids(name).is_none());
        allowed
    }

    /// The name in full, if it is allowed. The error says which rule stands in the way.
    pub fn require(&self, name: &str) -> Result<String> {
        let full_name = self.in_full(name);
        let allowed = self.allowed();
        if allowed.contains(&full_name) {
            return Ok(full_name);
        }
        let profile = &self.agent.file;
        let rule = if let Some(skill) = self.skill_that_forbids(&full_name) {
            format!("`Agent(...)` in {}", skill.file)
        } else if let Some(skill) = owning_skill(&full_name) {
            format!("it is private to the skill `{skill}`; without that, {profile}")
        } else {
            format!("`spawns` in {profile}")
        };
        let allowed = if allowed.is_empty() {
            "nothing".to_owned()
        } else {
            allowed.join(", ")
        };
        let cause = format!("the agent `{}` may not spawn `{name}`", self.agent.name);
        Err(Error::refused(cause).with_hint(format!("{rule} allows {allowed}")))
    }

    /// A bare name is looked for among its skills' own agents, then in their toolboxes, and then in
    /// the agent's own toolbox.
    fn in_full(&self, name: &str) -> String {
        let skills = || self.skills.iter().map(|skill| skill.name.as_str());
        let private = skills().map(|skill| format!("{skill}/{name}"));
        let toolboxes = skills()
            .chain([self.agent.name.as_str()])
            .filter_map(toolbox_of);
        let in_a_toolbox = toolboxes.map(|toolbox| format!("{toolbox}:{name}"));
        for candidate in private.chain(in_a_toolbox) {
            let candidate = composed(&candidate);
            if self.known_agents.contains(&candidate) {
                return candidate;
            }
        }
        composed(name)
    }

    fn granted(&self) -> Vec<String> {
        let mut granted: Vec<_> = self
            .agent
            .spawns
            .iter()
            .map(|name| self.in_full(name))
            .collect();
        // Only its skill can grant a private agent.
        granted.retain(|name| owning_skill(name).is_none());
        for name in &self.known_agents {
            if let Some(owner) = owning_skill(name)
                && self.skills.iter().any(|skill| skill.name == owner)
            {
                granted.push(name.clone());
            }
        }
        granted
    }

    /// The first skill with a list of agents, if no skill's list has this one.
    fn skill_that_forbids(&self, name: &str) -> Option<&Skill> {
        // Flows and channels are no agents, and a skill's list says nothing about them.
        if !self.known_agents.iter().any(|known| known == name) {
            return None;
        }
        let mut listed = self
            .skills
            .iter()
            .flat_map(|skill| skill.spawns.iter().flatten());
        if listed.any(|other| self.in_full(other) == name) {
            return None;
        }
        let first = self.skills.iter().find(|skill| skill.spawns.is_some())?;
        Some(first)
    }
}
