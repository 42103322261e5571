//! Any agent that speaks the Agent Client Protocol.
//!
//! Its client is `relevo acp-session`, which starts the agent and holds the conversation. That prints
//! each of the session's updates as it comes, and events of its own for the rest.

use std::collections::BTreeMap;

use relevo_core::internal::ClientEnding;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::harness::{Abilities, Harness};
use crate::launch::{Launch, Setup, WRITING_TOOLS};
use crate::permissions::Permissions;
use crate::transcript::{Effect, Outcome, Tokens, Transcript, items, text};

/// What `relevo acp-session` is to do. It gets the path of a file with this, and then the agent's command.
#[derive(Serialize, Deserialize)]
pub struct AcpSession {
    /// The model to choose, if the agent offers a choice.
    pub model: Option<String>,
    /// The session to load, if it is not to start a new one.
    pub resume: Option<String>,
    /// By name, as a profile writes them.
    pub mcp_servers: BTreeMap<String, Value>,
    /// What the agent's requests are answered by.
    pub permissions: Permissions,
}

pub struct Acp;

impl Harness for Acp {
    fn name(&self) -> &'static str {
        "acp"
    }

    fn program(&self) -> Option<&'static str> {
        None
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            resumes: true,
            reports_when_interrupted: true,
            is_bridge: true,
            ..Abilities::default()
        }
    }

    fn configure(&self, setup: &Setup, launch: &mut Launch) {
        let mut denied = setup.agent.disallowed_tools.clone();
        if !setup.may_write() {
            denied.extend(WRITING_TOOLS.map(str::to_owned));
            launch.only_reads = true;
        }
        let session = AcpSession {
            model: setup.model().map(str::to_owned),
            resume: setup.session().map(str::to_owned),
            mcp_servers: setup
                .mcp_servers()
                .into_iter()
                .map(|(name, server)| (name.to_owned(), server))
                .collect(),
            permissions: Permissions {
                allowed: setup.agent.tools.clone(),
                denied,
                dir: setup.dir.to_owned(),
            },
        };

        let file = launch.add_file(setup, "acp.json", json!(session));
        launch.argv.splice(
            ..0,
            [setup.agent.relevo.clone(), "acp-session".to_owned(), file],
        );
        if setup.limits_tools() {
            launch.cannot_enforce("tools that it uses without asking");
        }
    }

    fn read_event(&self, transcript: &mut Transcript, event: &Value) {
        transcript.note_session(&event["session"]);
        if let Some(tool) = event["denied"].as_str() {
            transcript.denied(tool);
        }
        if let Some(remark) = event["remark"].as_str() {
            transcript.remark(remark);
        }
        read_update(transcript, &event["update"]);

        if let Ok(ending) = ClientEnding::deserialize(&event["ending"]) {
            read_usage(transcript, &event["usage"]);
            transcript.end(ending, text(&event["error"]));
        }
    }
}

fn read_update(transcript: &mut Transcript, update: &Value) {
    match text(&update["sessionUpdate"]) {
        "agent_message_chunk" => transcript.more_words(text(&update["content"]["text"])),
        "agent_thought_chunk" | "plan" => transcript.progress(),
        "tool_call" | "tool_call_update" => read_tool_call(transcript, update),
        "usage_update" if update["cost"]["currency"] == "USD" => {
            transcript.report.prices_whole_session = true;
            // An agent says 0 for a model whose price it does not know.
            transcript.report.usage.usd =
                update["cost"]["amount"].as_f64().filter(|usd| *usd > 0.0);
        }
        _ => {}
    }
}

/// An update may be the first that is heard of its call, and has only the fields that have changed.
fn read_tool_call(transcript: &mut Transcript, call: &Value) {
    let id = text(&call["toolCallId"]);
    // The model may still be writing its input. opencode fills in the folder before that.
    let is_pending = call["status"].is_null() || call["status"] == "pending";
    let lacks_input = call["rawInput"]
        .as_object()
        .is_some_and(|input| input.keys().all(|key| key == "cwd"));
    if is_pending && lacks_input {
        return transcript.progress();
    }
    if !transcript.open_tools.contains(id) {
        transcript.tool_call(id, text(&call["title"]), &call["rawInput"], Effect::Unknown);
    }

    let outcome = match text(&call["status"]) {
        "completed" => Outcome::Succeeded,
        "failed" => Outcome::Failed,
        _ => return,
    };
    let content = items(&call["content"]);
    for diff in content
        .iter()
        .filter(|part| part["type"] == "diff" && outcome == Outcome::Succeeded)
    {
        transcript.touch(text(&diff["path"]));
    }
    let result = content
        .iter()
        .find_map(|part| part["content"]["text"].as_str());
    transcript.tool_result(id, result.unwrap_or_default(), outcome);
}

/// Agents differ on whether their input holds the cached tokens, and their output the thinking. Their
/// total holds everything.
fn read_usage(transcript: &mut Transcript, usage: &Value) {
    let count = |field: &str| usage[field].as_u64().unwrap_or(0);
    if count("totalTokens") == 0 {
        return;
    }
    let cached = count("cachedReadTokens") + count("cachedWriteTokens");
    let unaccounted =
        count("totalTokens").saturating_sub(count("inputTokens") + count("outputTokens"));
    let input_excludes_cache = unaccounted >= cached;
    let input = count("inputTokens") + if input_excludes_cache { cached } else { 0 };
    transcript.add_tokens(Tokens {
        input: &[&json!(input)],
        output: &[&json!(count("totalTokens").saturating_sub(input))],
        cached: Some(&usage["cachedReadTokens"]),
        cache_write: Some(&usage["cachedWriteTokens"]),
        thinking: Some(&usage["thoughtTokens"]),
    });
}
