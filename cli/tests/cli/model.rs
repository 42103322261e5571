//! A scripted model on loopback, and the project's own copies of the agent clients that talk to it.
//!
//! A test lists the model's [`Turn`]s, and has an [`Inbox`] answer with [`play`]. The model keeps
//! no state: each request shows how many turns are over. It speaks each client's own protocol.

use std::path::Path;

use serde_json::{Value, json};

use crate::inbox::{Inbox, Received, Reply, reply};
use crate::needs;
use crate::support::Space;

/// What the model does in one turn. After its last, it says "Done." and stops.
#[derive(Clone)]
pub enum Turn {
    /// Writes a file with the client's own tool: its path, and its content.
    Write(String, String),
    /// Runs a command with the client's own shell tool.
    Shell(String),
    /// Calls a tool of Relevo's MCP server: its name, and its arguments.
    Board(&'static str, Value),
}

/// A workspace whose agent clients are the project's own copies, and talk only to `model`.
///
/// `init` holds more arguments for `relevo init`.
pub fn with_real_clients(model: &Inbox, init: &[&str]) -> Space {
    let mut space = Space::bare("vault");
    space.ok(&[&["init"], init].concat());
    put_clients_on_path(&mut space);
    point_clients_at(&mut space, &model.url);
    space
}

fn put_clients_on_path(space: &mut Space) {
    let system = if cfg!(target_os = "macos") {
        "darwin"
    } else {
        "linux"
    };
    let processor = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "x64"
    };
    let client = |path: &str| needs::installed(&format!("clients/node_modules/{path}"));
    let programs = [
        client(&format!(
            "@anthropic-ai/claude-code-{system}-{processor}/claude"
        )),
        client(&format!("opencode-{system}-{processor}/bin/opencode")),
        client(".bin/codex"),
        client(".bin/gemini"),
        needs::on_path("node"),
    ];
    let bin = space.home().join("bin");
    std::fs::create_dir(&bin).unwrap();
    for program in programs {
        let link = bin.join(program.file_name().unwrap());
        std::os::unix::fs::symlink(&program, link).unwrap();
    }
    space.put_on_path(&bin);
}

/// Gives each client the model's address and a made-up key, and switches off its other traffic.
fn point_clients_at(space: &mut Space, url: &str) {
    let codex = format!(
        "model_provider = 'm'\n\
         analytics.enabled = false\n\
         model_providers.m = {{ name = 'm', base_url = '{url}/v1', env_key = 'OPENAI_API_KEY' }}"
    );
    space.write("../home/.codex/config.toml", codex);
    let gemini = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
    });
    space.write("../home/.gemini/settings.json", gemini.to_string());
    let opencode = json!({
        "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1")}}},
    });
    space.write(
        "../home/.config/opencode/opencode.json",
        opencode.to_string(),
    );

    space.set_var("ANTHROPIC_BASE_URL", url);
    space.set_var("GOOGLE_GEMINI_BASE_URL", url);
    for key in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"] {
        space.set_var(key, "not-a-real-key");
    }
    for switch in [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    ] {
        space.set_var(switch, "1");
    }
}

/// Settings that give each client a model which the scripted one can stand in for.
pub const HARNESSES: &str = "
[harnesses]
codex.model = 'mock'
gemini.model = 'gemini-2.5-pro'
opencode = { model = 'anthropic/claude-sonnet-4-5', args = ['--pure'], env.npm_config_offline = 'true' }
acp-gemini = { kind = 'acp', command = ['gemini', '--acp', '--skip-trust', '-m', 'gemini-2.5-pro'] }
acp-opencode = { kind = 'acp', command = ['opencode', 'acp', '--pure'], model = 'anthropic/claude-sonnet-4-5', env = { npm_config_offline = 'true', OPENCODE_PERMISSION = '{\"*\": \"ask\"}' } }
";

/// Answers a client's request with the next of these turns. `root` is where the agent works.
pub fn play(received: &Received, root: &Path, turns: &[Turn]) -> Reply {
    let path = &received.path;
    let events = if path.starts_with("/v1/messages") && !path.contains("count_tokens") {
        let turn = next_turn(received, turns, r#""type":"tool_result""#);
        anthropic(&received.body, root, turn)
    } else if path.starts_with("/v1/responses") {
        let turn = next_turn(received, turns, r#""type":"function_call_output""#);
        openai(turn)
    } else if path.contains(":streamGenerateContent") {
        let turn = next_turn(received, turns, r#""functionResponse":"#);
        gemini(root, turn)
    } else {
        return reply(404, "{}");
    };
    event_stream(&events)
}

/// A reply that streams these events.
pub fn event_stream(events: &[Value]) -> Reply {
    let mut stream = String::new();
    for event in events {
        if let Some(kind) = event["type"].as_str() {
            stream += &format!("event: {kind}\n");
        }
        stream += &format!("data: {event}\n\n");
    }
    reply(200, &stream)
}

/// A request holds the result of each turn so far. `result_marker` occurs once in each of those.
fn next_turn<'a>(received: &Received, turns: &'a [Turn], result_marker: &str) -> Option<&'a Turn> {
    // Clients also make side requests without tools, such as for a title.
    let has_tools = received.json()["tools"]
        .as_array()
        .is_some_and(|tools| !tools.is_empty());
    if !has_tools {
        return None;
    }
    turns.get(received.body.matches(result_marker).count())
}

fn call_id() -> String {
    format!("call_{}", fastrand::u64(..))
}

/// Anthropic's Messages API, which Claude Code and OpenCode speak.
fn anthropic(request: &str, root: &Path, turn: Option<&Turn>) -> Vec<Value> {
    let (block, delta) = match turn {
        Some(turn) => {
            let call = anthropic_call(request, root, turn);
            let block =
                json!({"type": "tool_use", "id": call_id(), "name": call.tool, "input": {}});
            let delta = json!({"type": "input_json_delta", "partial_json": call.input.to_string()});
            (block, delta)
        }
        None => {
            let block = json!({"type": "text", "text": ""});
            let delta = json!({"type": "text_delta", "text": "Done."});
            (block, delta)
        }
    };
    let stop = if turn.is_some() {
        "tool_use"
    } else {
        "end_turn"
    };
    let message = json!({
        "id": call_id(),
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "content": [],
        "usage": {"input_tokens": 100, "output_tokens": 1},
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": stop},
            "usage": {"output_tokens": 20},
        }),
        json!({"type": "message_stop"}),
    ]
}

struct ToolCall {
    tool: String,
    input: Value,
}

/// The two clients have their own names for tools. The request's list of tools shows which it is.
fn anthropic_call(request: &str, root: &Path, turn: &Turn) -> ToolCall {
    let is_opencode = request.contains(r#""name":"relevo_milestone""#);
    match turn {
        Turn::Write(path, content) if is_opencode => ToolCall {
            tool: "write".to_owned(),
            input: json!({"filePath": root.join(path), "content": content}),
        },
        Turn::Write(path, content) => ToolCall {
            tool: "Write".to_owned(),
            input: json!({"file_path": root.join(path), "content": content}),
        },
        Turn::Shell(command) => ToolCall {
            tool: if is_opencode { "bash" } else { "Bash" }.to_owned(),
            input: json!({"command": command, "description": "A command"}),
        },
        Turn::Board(tool, input) if is_opencode => ToolCall {
            tool: format!("relevo_{tool}"),
            input: input.clone(),
        },
        Turn::Board(tool, input) => ToolCall {
            tool: format!("mcp__relevo__{tool}"),
            input: input.clone(),
        },
    }
}

/// OpenAI's Responses API, which Codex speaks.
fn openai(turn: Option<&Turn>) -> Vec<Value> {
    let item = match turn {
        Some(Turn::Write(path, content)) => json!({
            "type": "function_call",
            "call_id": call_id(),
            "name": "exec_command",
            "arguments": json!({"cmd": format!("printf %s '{content}' > {path}")}).to_string(),
        }),
        Some(Turn::Shell(command)) => json!({
            "type": "function_call",
            "call_id": call_id(),
            "name": "exec_command",
            "arguments": json!({"cmd": command}).to_string(),
        }),
        Some(Turn::Board(tool, input)) => json!({
            "type": "function_call",
            "call_id": call_id(),
            "namespace": "mcp__relevo",
            "name": tool,
            "arguments": input.to_string(),
        }),
        None => json!({
            "type": "message",
            "role": "assistant",
            "id": call_id(),
            "content": [{"type": "output_text", "text": "Done."}],
        }),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    vec![
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r", "usage": usage}}),
    ]
}

/// Google's API, which Gemini speaks.
fn gemini(root: &Path, turn: Option<&Turn>) -> Vec<Value> {
    let part = match turn {
        Some(Turn::Write(path, content)) => {
            let args = json!({"file_path": root.join(path), "content": content});
            json!({"functionCall": {"name": "write_file", "args": args}})
        }
        Some(Turn::Shell(command)) => {
            json!({"functionCall": {"name": "run_shell_command", "args": {"command": command}}})
        }
        Some(Turn::Board(tool, input)) => {
            json!({"functionCall": {"name": format!("mcp_relevo_{tool}"), "args": input}})
        }
        None => json!({"text": "Done."}),
    };
    vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 100,
            "candidatesTokenCount": 20,
            "thoughtsTokenCount": 5,
            "totalTokenCount": 125,
        },
    })]
}
