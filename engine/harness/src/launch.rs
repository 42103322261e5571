//! Starting an agent: a harness reads a [`Setup`] and fills in a [`Launch`].
//!
//! Profiles name tools and MCP servers as Claude Code does, so the questions that a `Setup` answers
//! are in those terms. A `Launch` is only data. The runner writes its files and starts its command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use relevo_core::internal::AgentPlan;
use relevo_walls::HomeFile;
use serde_json::{Value, json};

/// The name of Relevo's own MCP server in every client.
pub const BOARD_SERVER: &str = "relevo";
/// What that server needs from the attempt's environment, for clients that do not pass it all on.
pub const BOARD_VARIABLES: [&str; 4] = [
    "RELEVO_DIR",
    "RELEVO_TOKEN",
    "RELEVO_SOCKET",
    "RELEVO_PROBE",
];
/// The tools that can change files.
pub const WRITING_TOOLS: [&str; 4] = ["Write", "Edit", "NotebookEdit", "Bash"];

/// What an agent is to be started with.
pub struct Setup<'a> {
    /// What its profile and the settings ask for.
    pub agent: &'a AgentPlan,
    /// The attempt's folder, where the files that configure a client go.
    pub folder: &'a Path,
    /// The folder from which the settings name the files of a command.
    pub workspace: &'a Path,
    /// The folder that the agent works in.
    pub dir: &'a Path,
    /// The variables that the client gets, among which are those that move its own folders.
    pub variables: &'a BTreeMap<String, String>,
    /// The card's first output, which is where a bare model's reply goes.
    pub output: Option<PathBuf>,
    /// Whether it runs inside walls. A client must then start no sandbox of its own, since macOS and
    /// some kinds of Linux allow none inside another.
    pub is_confined: bool,
}

impl Setup<'_> {
    /// The model to ask for. `None` leaves the choice to the client.
    pub fn model(&self) -> Option<&str> {
        self.agent.brief.model.as_deref()
    }

    /// The session to go on in, if it is not to start afresh.
    pub fn session(&self) -> Option<&str> {
        self.agent
            .resumes
            .as_ref()
            .map(|resumption| resumption.session.as_str())
    }

    /// The owner's home, or the folder that this variable puts in its place.
    pub fn home_or(&self, variable: &str, in_home: &str) -> PathBuf {
        match self.variables.get(variable) {
            Some(moved) => moved.into(),
            None => Path::new(self.variables.get("HOME").map_or("", String::as_str)).join(in_home),
        }
    }

    /// Whether the profile allows any tool that can change files.
    pub fn may_write(&self) -> bool {
        WRITING_TOOLS.iter().any(|tool| self.allows(tool))
    }

    /// Whether the profile says anything about tools.
    pub fn limits_tools(&self) -> bool {
        self.agent.tools.is_some() || !self.agent.disallowed_tools.is_empty()
    }

    /// Whether the profile lets the agent use this tool, at least in part.
    pub fn allows(&self, tool: &str) -> bool {
        let agent = self.agent;
        let only_plans = agent.permission_mode.as_deref() == Some("plan");
        if only_plans && WRITING_TOOLS.contains(&tool) {
            return false;
        }
        if agent.disallowed_tools.iter().any(|rule| rule == tool) {
            return false;
        }
        match &agent.tools {
            Some(rules) => rules.iter().any(|rule| base_name(rule) == tool),
            None => true,
        }
    }

    /// The tools of which some rule allows or forbids only some uses, as `Bash(git *)` does.
    pub fn tools_with_patterns(&self) -> impl Iterator<Item = &str> {
        let allowed = self.agent.tools.iter().flatten();
        let rules = allowed.chain(&self.agent.disallowed_tools);
        rules
            .filter(|rule| pattern_of(rule).is_some())
            .map(|rule| base_name(rule))
    }

    /// The MCP servers to configure, by name: Relevo's own and those that the profile spells out.
    pub fn mcp_servers(&self) -> BTreeMap<&str, Value> {
        let mut servers = BTreeMap::new();
        for (name, server) in &self.agent.mcp_servers {
            if !server.is_null() {
                servers.insert(name.as_str(), server.clone());
            }
        }
        let board = json!({ "command": self.agent.relevo, "args": ["mcp"] });
        servers.insert(BOARD_SERVER, board);
        servers
    }
}

/// `Bash` of `Bash(git *)`.
pub fn base_name(rule: &str) -> &str {
    rule.split('(').next().unwrap_or(rule).trim()
}

/// `git *` of `Bash(git *)`.
pub fn pattern_of(rule: &str) -> Option<&str> {
    rule.split_once('(')?.1.trim_end().strip_suffix(')')
}

/// How to start an agent's client. It gets the prompt on stdin.
#[derive(Default)]
pub struct Launch {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Those that must follow the settings' `args`, such as a subcommand.
    pub last_arguments: Vec<String>,
    /// Variables to set, on top of those that every step gets.
    pub env: BTreeMap<String, String>,
    /// The files that configure the client.
    pub files: Vec<ConfigFile>,
    /// These are made after the files.
    pub links: Vec<Link>,
    /// Files for its private home, which only a confined client has.
    pub home_files: Vec<HomeFile>,
    /// Set if the profile allows no writing, and only the walls can see to that.
    pub only_reads: bool,
    /// What the profile asks for and this harness cannot enforce, for the attempt's brief.
    pub not_enforced: Vec<String>,
}

/// A file to write before the client starts.
pub struct ConfigFile {
    /// Where it goes. Its folder may not exist yet.
    pub path: PathBuf,
    /// Its whole text.
    pub content: String,
}

/// A symbolic link to make before the client starts.
pub struct Link {
    /// Where the link goes.
    pub path: PathBuf,
    /// What it points to.
    pub target: PathBuf,
}

impl Launch {
    /// Appends arguments to the command.
    pub fn add(&mut self, arguments: &[&str]) {
        for &argument in arguments {
            self.argv.push(argument.to_owned());
        }
    }

    /// Appends a flag and its value, if there is a value.
    pub fn add_option(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.add(&[flag, &value.to_string()]);
        }
    }

    /// Sets a variable of the client's environment.
    pub fn set_variable(&mut self, name: &str, value: impl Into<String>) {
        self.env.insert(name.to_owned(), value.into());
    }

    /// Has a file written in the attempt's folder, and returns its path.
    pub fn add_file(&mut self, setup: &Setup, name: &str, content: impl ToString) -> String {
        let path = setup.folder.join(name);
        let argument = path.to_string_lossy().into_owned();
        self.files.push(ConfigFile {
            path,
            content: content.to_string(),
        });
        argument
    }

    /// Notes something that the profile asks for in vain.
    pub fn cannot_enforce(&mut self, what: &str) {
        self.not_enforced.push(what.to_owned());
    }
}

/// The command, with a full path for each word that names a file of the workspace.
///
/// The settings name such files from the workspace, but a card may work in another folder.
pub fn anchored(workspace: &Path, command: &[String]) -> Vec<String> {
    let mut words = Vec::new();
    for word in command {
        let path = workspace.join(word);
        if word.contains(['/', '.']) && path.is_file() {
            words.push(path.to_string_lossy().into_owned());
        } else {
            words.push(word.clone());
        }
    }
    words
}
