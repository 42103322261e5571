//! What an agent's file says, once it has been parsed.

use std::collections::BTreeMap;

use relevo_core::Error;
use serde_json::Value;

use crate::document::place_in;
use crate::fields::Fields;

/// A profile for doing cards with a model.
#[derive(Debug, Default)]
pub struct Agent {
    /// With the prefix of its toolbox or its skill.
    pub name: String,
    /// From the workspace.
    pub file: String,
    /// What it is for.
    pub description: String,
    /// As it is written. Each lesson raises it.
    pub version: Option<String>,
    /// The whole file.
    pub text: String,
    /// What follows the front matter.
    pub instructions: String,
    /// In fallback order. An empty list leaves the choice to the settings.
    pub harnesses: Vec<String>,
    /// The model for every harness.
    pub model: Option<String>,
    /// Given in place of `model`, when each harness has its own.
    pub model_by_harness: BTreeMap<String, String>,
    /// `None` allows all.
    pub tools: Option<Vec<String>>,
    /// These are denied even if `tools` allows them.
    pub disallowed_tools: Vec<String>,
    /// One of Claude Code's modes.
    pub permission_mode: Option<String>,
    /// The most turns of the model in one attempt.
    pub max_turns: Option<u32>,
    /// A server that is only named, and not defined here, has a null value.
    pub mcp_servers: BTreeMap<String, Value>,
    /// In the form that Claude Code's settings have.
    pub hooks: Option<Value>,
    /// The agents that it may make cards for.
    pub spawns: Vec<String>,
    /// The most attempts of this agent that run at once.
    pub concurrency: Option<usize>,
    /// The most that it may spend in a day.
    pub usd_per_day: Option<f64>,
    /// The most attempts that it may start in a day.
    pub attempts_per_day: Option<u32>,
    /// The skills that are loaded from the start, by name or path.
    pub skills: Vec<String>,
    /// The skills that it may load itself. `None` offers all.
    pub available_skills: Option<Vec<String>>,
    /// The fields that its cards have unless they give their own.
    pub card_defaults: Fields,
    /// Warnings about keys that look like mistakes for known ones.
    pub doubts: Vec<Error>,
}

impl Agent {
    /// Where this key stands in its file.
    pub fn place(&self, key: &str) -> String {
        place_in(&self.file, &self.text, &[key], None)
    }
}

/// The skill that an agent of this name is private to.
pub fn owning_skill(agent: &str) -> Option<&str> {
    agent.rsplit_once('/').map(|(skill, _)| skill)
}
