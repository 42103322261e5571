//! What is planned, seen and recorded of an agent's attempt.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::reason::Reason;
use super::time::Time;
use super::usage::{Price, Usage};

stored_struct! {
    /// What an agent's attempt was given.
    pub struct Brief {
        /// The agent's name.
        1 agent: String,
        /// The hash of its file, whose content is kept.
        2 profile: String,
        /// Its `version`.
        3 version: Option<String>,
        /// The harness that ran it.
        4 harness: String,
        /// The model asked for; `None` leaves it to the harness.
        5 model: Option<String>,
        /// The hash of the exact prompt, whose content is kept.
        6 prompt: String,
        /// What the profile asks for that this harness cannot enforce.
        7 not_enforced: Vec<String>,
        /// Whether the agent would rather have had another harness, which was down.
        8 fallback: bool,
        /// The skills that its prompt holds in full.
        9 skills: Vec<String>,
        /// How many more it could load.
        10 skills_offered: u32,
        /// Whether those were too many to list, so that it had to search them.
        11 skills_routed: bool,
        /// The files of the shared memory that its prompt draws on.
        12 memory: Vec<String>,
        /// How many it leaves out.
        13 memory_left_out: u32,
        /// The client's session that it went on in, if it did not start afresh.
        14 resumed: Option<String>,
    }
}

/// A harness, or one model of it, that cannot be used until a probe succeeds.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Outage {
    /// `HARNESS`, or `HARNESS@WORKER` for one on a remote worker.
    pub harness: String,
    /// Why it cannot be used.
    pub reason: Reason,
    /// When it went down.
    pub since: Time,
    /// When a usage limit resets.
    pub until: Option<Time>,
    /// The model that met it, which the probe asks for.
    pub model: Option<String>,
    /// Whether the harness's other models can be used.
    pub only_model: bool,
}

impl Outage {
    /// The one model that it holds, unless it holds them all.
    pub fn held_model(&self) -> Option<&str> {
        self.model.as_deref().filter(|_| self.only_model)
    }
}

/// The name under which the state keeps the outage of a harness, or of one model of it.
pub fn outage_key(harness: &str, model: Option<&str>) -> String {
    match model {
        Some(model) => format!("{harness}/{model}"),
        None => harness.to_owned(),
    }
}

/// A client's session that an attempt goes on in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resumption {
    /// The client's name for it.
    pub session: String,
    /// The number of the attempt that last worked in it.
    pub attempt: u32,
    /// What all attempts have used in it so far.
    pub used: Usage,
}

/// The part of a plan that starts an agent. It is in the terms of the agent's profile, which the
/// runner translates for the harness.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentPlan {
    /// What is recorded of it. The runner adds the prompt's hash, and what the harness cannot
    /// enforce.
    pub brief: Brief,
    /// The agent's file as it was read.
    pub profile_text: String,
    /// What the agent is told.
    pub prompt: String,
    /// Set when the prompt is a recorded one, to which the runner adds nothing.
    pub prompt_is_final: bool,
    /// The name of its kind of harness, such as `claude-code`. `relevo-harness` has the table.
    pub kind: String,
    /// The client program and its first arguments.
    pub command: Vec<String>,
    /// Arguments that come after the engine's own.
    pub arguments: Vec<String>,
    /// Where the model's service is.
    pub url: Option<String>,
    /// The tools that it may use. `None` allows every tool.
    pub tools: Option<Vec<String>>,
    /// The tools that it may not use.
    pub disallowed_tools: Vec<String>,
    /// How the client decides on tools that need permission.
    pub permission_mode: Option<String>,
    /// The most turns that the agent may take.
    pub max_turns: Option<u32>,
    /// The most dollars that it may spend.
    pub max_usd: Option<f64>,
    /// MCP servers by name. `null` stands for one that the client is expected to know.
    pub mcp_servers: BTreeMap<String, serde_json::Value>,
    /// Hooks in the client's own format.
    pub hooks: Option<serde_json::Value>,
    /// The settings' prices, by model.
    pub prices: BTreeMap<String, Price>,
    /// Set if it does not start afresh.
    pub resumes: Option<Resumption>,
    /// The `relevo` program, which serves MCP.
    pub relevo: String,
}

/// How a client ended, by its own structured output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientEnding {
    /// It came to its own end, which does not yet mean that the work is done.
    Finished,
    /// It met its limit on turns.
    TurnLimit,
    /// It met its limit in dollars.
    BudgetLimit,
    /// The service refused this request, as for an unknown model or too long a prompt.
    BadRequest,
    /// The agent that a bridge was to start is not there.
    NotInstalled,
    /// The service does not accept its credentials.
    SignedOut,
    /// The account has met a usage or rate limit.
    UsageLimit,
    /// The service is too busy to answer.
    Overloaded,
    /// The service cannot be reached.
    Unreachable,
    /// It ended in any other way.
    Crash,
}

/// What was read from a client's output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientReport {
    /// `None` if the output does not say how it ended.
    pub ending: Option<ClientEnding>,
    /// The client's words for an ending that is not `Finished`.
    pub error: String,
    /// When the usage limit that it met resets.
    pub resets: Option<Time>,
    /// Whether that limit is on the one model that it asked for.
    pub limits_one_model: bool,
    /// The client's name for its session.
    pub session: Option<String>,
    /// Whether `usage` is the total of that session, earlier attempts included.
    pub counts_whole_session: bool,
    /// Whether that is so of its dollars alone.
    pub prices_whole_session: bool,
    /// Whether the model ever answered.
    pub worked: bool,
    /// The tools that the agent asked for and was refused.
    pub denied_tools: Vec<String>,
    /// The agent's last message.
    pub last_words: String,
    /// The files that its tools wrote.
    pub touched: Vec<String>,
    /// The tokens and dollars that it used.
    pub usage: Usage,
}
