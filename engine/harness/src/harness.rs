//! What a kind of harness has to say about itself.
//!
//! Each default is the cautious answer, so a new kind overrides only what its client can do.

use relevo_walls::Section;
use serde_json::Value;

use crate::launch::{Launch, Setup};
use crate::transcript::Transcript;

/// One kind of program that runs an agent.
pub trait Harness: Sync {
    /// What `kind` says in the settings. Attempts record it, so it can never change.
    fn name(&self) -> &'static str;

    /// How its agent reaches the board.
    fn style(&self) -> Style {
        Style::Client
    }

    /// The default command. A kind that has one can be used by its name, without any settings.
    fn program(&self) -> Option<&'static str>;

    /// The beginnings of the variables that configure it, which it gets without `pass_env`.
    fn variable_prefixes(&self) -> &'static [&'static str] {
        &[]
    }

    /// The variables in which it gets the settings' `api_key`.
    fn key_variables(&self) -> &'static [&'static str] {
        &["OPENAI_API_KEY"]
    }

    /// The family of the model that it uses if none is named, by which its cost is then estimated.
    fn usual_model(&self) -> Option<&'static str> {
        None
    }

    /// The names, in lower case, of the files in a project from which it takes instructions or
    /// settings. A remote worker may send one back only if its card declares it. Hidden names are
    /// guarded anyway.
    fn instruction_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// The files and folders of a project from which it loads settings, hooks or plugins. No confined
    /// process may write them. A folder ends in `/`.
    fn project_settings(&self) -> &'static [&'static str] {
        &[]
    }

    /// What it keeps in the home, and how each part appears in a confined attempt's private home.
    fn home(&self) -> &'static [Section] {
        &[]
    }

    /// What it can enforce and report.
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    /// What a person should do when it is signed out.
    fn how_to_sign_in(&self) -> &'static str {
        "sign it in, or renew its key"
    }

    /// The arguments with which its program succeeds only if it has a login, given the names of
    /// the variables that it gets. `None` means that only a call to the model would tell.
    fn login_check(&self, _variables: &[&str]) -> Option<&'static [&'static str]> {
        None
    }

    /// Translates the agent's profile into arguments, variables and files. It must also pass on
    /// the profile's limits on tools, or note with [`Launch::cannot_enforce`] that it does not.
    fn configure(&self, setup: &Setup, launch: &mut Launch);

    /// Reads one JSON object of its stdout.
    ///
    /// An ending must come from the client's own fields and never from the agent's words, which
    /// may well quote an error.
    fn read_event(&self, transcript: &mut Transcript, event: &Value);

    /// Reads one line of its stderr.
    fn read_stderr(&self, _transcript: &mut Transcript, _line: &str) {}

    /// Reads one JSON object of the files in which it keeps its session. They are read only if it
    /// was ended before it printed what it had used.
    fn read_session_entry(&self, _transcript: &mut Transcript, _entry: &Value) {}

    /// Reads how its process ended, after all of its output.
    fn read_end(&self, _transcript: &mut Transcript, _end: ProcessEnd) {}
}

/// How an agent reaches the board, which decides what its prompt tells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// It calls the tools of Relevo's MCP server, and prints one JSON event a line.
    Client,
    /// It runs `relevo` commands, and prints plain text.
    Script,
    /// It has no tools. Its inputs go into its prompt, and its reply is the card's one output.
    BareModel,
}

/// What a harness can do. An attempt's brief lists what its profile asks for beyond this.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    /// It runs a profile's `hooks`. A profile that has some is never given to another harness.
    pub runs_hooks: bool,
    /// It cannot go on past `maxTurns`.
    pub limits_turns: bool,
    /// It stops within an attempt once that has spent its budget.
    pub limits_dollars: bool,
    /// It honours `permissionMode`.
    pub has_permission_modes: bool,
    /// It can use an MCP server that a profile only names, from the user's own configuration.
    pub finds_mcp_servers: bool,
    /// It says what an attempt cost, so budgets in dollars need no prices in the settings.
    pub reports_dollars: bool,
    /// It can go on in the session of an earlier attempt.
    pub resumes: bool,
    /// On SIGINT it ends its turn and says what that has used.
    pub reports_when_interrupted: bool,
    /// It only speaks a protocol to some other program, which has its own login and variables.
    pub is_bridge: bool,
    /// It understands Claude's names for models, such as `sonnet`.
    pub knows_claude_models: bool,
}

/// How a harness's process ended, as far as that says anything about the harness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessEnd {
    /// It exited with this status.
    Status(i32),
    /// It died of a signal that points to a fault of its own, such as SIGSEGV.
    Faulted,
    /// The engine asked for it to be ended.
    Stopped,
    /// Something else outside it ended it or kept it from starting, such as a timeout or SIGKILL.
    Prevented,
}
