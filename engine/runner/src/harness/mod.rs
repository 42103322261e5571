//! Agent clients. Each file has `launch`, which translates a profile into its flags, and `read`, which understands one
//! line of its structured output. Endings come from there alone, never from the agent's own words.

mod claude;
mod codex;
mod gemini;
mod openai;
mod opencode;
mod transcript;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use openai::ask_model_main;
use relevo_core::internal::{AgentPlan, HarnessKind};
use serde_json::Value;
pub use transcript::{Said, Transcript};

/// The name of Relevo's own MCP server in every client.
const BOARD: &str = "relevo";
const WRITING_TOOLS: [&str; 4] = ["Write", "Edit", "NotebookEdit", "Bash"];

pub struct Setup<'a> {
    pub agent: &'a AgentPlan,
    /// The attempt's, for the files that a client is configured with.
    pub folder: &'a Path,
    pub workspace: &'a Path,
    pub output: Option<PathBuf>,
}

#[derive(Default)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub files: Vec<(PathBuf, String)>,
    /// Symbolic links to make, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub not_enforced: Vec<String>,
}

/// A harness is named from the workspace, and a card may work elsewhere.
pub fn anchored(workspace: &Path, command: &[String]) -> Vec<String> {
    let file = |word: &String| {
        Some(workspace.join(word)).filter(|path| word.contains(['/', '.']) && path.is_file())
    };
    command
        .iter()
        .map(|word| {
            file(word).map_or_else(|| word.clone(), |path| path.to_string_lossy().into_owned())
        })
        .collect()
}

pub fn launch(setup: &Setup) -> Launch {
    let agent = setup.agent;
    let mut launch = Launch {
        argv: anchored(setup.workspace, &agent.command),
        ..Launch::default()
    };
    match agent.kind {
        HarnessKind::ClaudeCode => claude::launch(setup, &mut launch),
        HarnessKind::Codex => codex::launch(setup, &mut launch),
        HarnessKind::Gemini => gemini::launch(setup, &mut launch),
        HarnessKind::Opencode => opencode::launch(setup, &mut launch),
        HarnessKind::Openai => openai::launch(setup, &mut launch),
        HarnessKind::Command => launch.env.extend(
            agent
                .brief
                .model
                .clone()
                .map(|model| ("RELEVO_MODEL".to_owned(), model)),
        ),
    }
    let is_bare = matches!(agent.kind, HarnessKind::Command | HarnessKind::Openai);
    launch.cannot_enforce(
        "tools",
        agent.kind == HarnessKind::Command && setup.limits_tools(),
    );
    launch.cannot_enforce(
        "maxTurns",
        agent.max_turns.is_some()
            && matches!(
                agent.kind,
                HarnessKind::Command | HarnessKind::Codex | HarnessKind::Opencode
            ),
    );
    if agent.kind != HarnessKind::ClaudeCode {
        launch.cannot_enforce(
            "mcpServers",
            agent
                .mcp_servers
                .values()
                .any(|server| is_bare || server.is_null()),
        );
        launch.cannot_enforce("permissionMode", agent.permission_mode.is_some());
        launch.cannot_enforce("budget within the attempt", agent.max_usd.is_some());
    }
    launch.argv.extend(agent.arguments.iter().cloned());
    launch
}

impl Launch {
    fn add(&mut self, words: &[&str]) {
        self.argv.extend(words.iter().map(|&word| word.to_owned()));
    }

    fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        value
            .iter()
            .for_each(|value| self.add(&[flag, &value.to_string()]));
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.env.insert(name.to_owned(), value.into());
    }

    /// Returns its path.
    fn file(&mut self, setup: &Setup, name: &str, content: impl ToString) -> String {
        self.files
            .push((setup.folder.join(name), content.to_string()));
        setup.folder.join(name).to_string_lossy().into_owned()
    }

    fn cannot_enforce(&mut self, what: &str, asked: bool) {
        self.not_enforced.extend(asked.then(|| what.to_owned()));
    }
}

/// `Bash` of `Bash(git *)`.
fn base_name(tool: &str) -> &str {
    tool.split('(').next().unwrap_or(tool).trim()
}

impl Setup<'_> {
    fn limits_tools(&self) -> bool {
        self.agent.tools.is_some() || !self.agent.disallowed_tools.is_empty()
    }

    /// Whether the profile lets it use this tool of Claude Code's, at least in part.
    fn allows(&self, tool: &str) -> bool {
        self.agent
            .tools
            .as_ref()
            .is_none_or(|tools| tools.iter().any(|other| base_name(other) == tool))
            && !self
                .agent
                .disallowed_tools
                .iter()
                .any(|other| other == tool)
            && !(self.agent.permission_mode.as_deref() == Some("plan")
                && WRITING_TOOLS.contains(&tool))
    }

    /// Whether any rule allows or forbids only some uses of a tool.
    fn has_patterns(&self) -> bool {
        self.agent
            .tools
            .iter()
            .flatten()
            .chain(&self.agent.disallowed_tools)
            .any(|tool| tool.contains('('))
    }

    /// Relevo's own and those that the profile spells out, in Claude Code's form.
    fn mcp_servers(&self) -> BTreeMap<&str, Value> {
        let own = (
            BOARD,
            serde_json::json!({ "command": self.agent.relevo, "args": ["mcp"] }),
        );
        let spelled_out = self
            .agent
            .mcp_servers
            .iter()
            .filter(|(_, server)| !server.is_null());
        spelled_out
            .map(|(name, server)| (name.as_str(), server.clone()))
            .chain([own])
            .collect()
    }
}
