//! A scripted model on loopback that speaks each client's protocol, and the project's own copies of those clients.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::inbox::{Inbox, Received, Reply, reply};
use crate::needs;
use crate::support::Space;

/// What the model does in one turn. After its last, it says "Done." and stops.
#[derive(Clone)]
pub enum Turn {
    Write(String, String),
    /// A tool of Relevo's MCP server.
    Board(&'static str, Value),
}

/// A workspace whose agent clients are the project's copies, and talk to `model`.
pub fn with_real_clients(model: &Inbox, init: &[&str]) -> Space {
    let modules = needs::installed("clients/node_modules");
    let mut space = Space::bare("vault");
    space.ok(&[&["init"], init].concat());
    let (home, url) = (PathBuf::from(&space.env[2].1), &model.url);
    let platform = format!(
        "{}-{}",
        if cfg!(target_os = "macos") {
            "darwin"
        } else {
            "linux"
        },
        if cfg!(target_arch = "aarch64") {
            "arm64"
        } else {
            "x64"
        }
    );
    let programs = [
        format!("@anthropic-ai/claude-code-{platform}/claude"),
        format!("opencode-{platform}/bin/opencode"),
        ".bin/codex".into(),
        ".bin/gemini".into(),
    ];
    std::fs::create_dir(home.join("bin")).unwrap();
    for program in programs
        .map(|program| modules.join(program))
        .into_iter()
        .chain([needs::on_path("node")])
    {
        assert!(program.exists(), "{} is missing", program.display());
        std::os::unix::fs::symlink(
            &program,
            home.join("bin").join(program.file_name().unwrap()),
        )
        .unwrap();
    }
    space.env[0].1 = format!("{}/bin:/usr/bin:/bin", home.display());
    let provider = format!(
        "model_provider = 'm'\nanalytics.enabled = false\nmodel_providers.m = {{ name = 'm', base_url = '{url}/v1', env_key = 'OPENAI_API_KEY' }}"
    );
    space.write("../home/.codex/config.toml", provider);
    space.write(
        "../home/.gemini/settings.json",
        r#"{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false}}"#,
    );
    space.write(
        "../home/.config/opencode/opencode.json",
        json!({"provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1")}}}})
            .to_string(),
    );
    let keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"]
        .map(|name| (name, "not-a-real-key"));
    let quiet = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    ];
    let variables = keys
        .into_iter()
        .chain(quiet.map(|name| (name, "1")))
        .chain([
            ("ANTHROPIC_BASE_URL", &**url),
            ("GOOGLE_GEMINI_BASE_URL", url),
        ]);
    space
        .env
        .extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    space
}

pub const HARNESSES: &str = "
[harnesses]
codex.model = 'mock'
gemini.model = 'gemini-2.5-pro'
opencode = { model = 'anthropic/claude-sonnet-4-5', args = ['--pure'], env.npm_config_offline = 'true' }
";

/// Answers a request with the next of these turns, going by how many tool results it holds.
pub fn play(received: &Received, root: &Path, turns: &[Turn]) -> Reply {
    let (request, path) = (received.json(), received.path.as_str());
    let next = |marker: &str| {
        turns
            .get(received.body.matches(marker).count())
            .filter(|_| {
                request["tools"]
                    .as_array()
                    .is_some_and(|tools| !tools.is_empty())
            })
    };
    let events = match () {
        () if path.starts_with("/v1/messages") && !path.contains("count_tokens") => {
            anthropic(&received.body, root, next(r#""type":"tool_result""#))
        }
        () if path.starts_with("/v1/responses") => {
            responses(next(r#""type":"function_call_output""#))
        }
        () if path.contains(":streamGenerateContent") => {
            gemini(root, next(r#""functionResponse":"#))
        }
        () => return reply(404, "{}"),
    };
    let line = |event: &Value| {
        event["type"]
            .as_str()
            .map(|kind| format!("event: {kind}\n"))
            .unwrap_or_default()
            + &format!("data: {event}\n\n")
    };
    reply(200, &events.iter().map(line).collect::<String>())
}

fn call_id() -> String {
    format!("call_{}", fastrand::u64(..))
}

fn anthropic(request: &str, root: &Path, turn: Option<&Turn>) -> Vec<Value> {
    let is_opencode = request.contains(r#""name":"relevo_milestone""#);
    let call = turn.map(|turn| match turn {
        Turn::Write(path, content) if is_opencode => (
            "write".to_owned(),
            json!({"filePath": root.join(path), "content": content}),
        ),
        Turn::Write(path, content) => (
            "Write".to_owned(),
            json!({"file_path": root.join(path), "content": content}),
        ),
        Turn::Board(tool, input) => (
            if is_opencode {
                format!("relevo_{tool}")
            } else {
                format!("mcp__relevo__{tool}")
            },
            input.clone(),
        ),
    });
    let (block, delta, stop) = match call {
        Some((name, input)) => (
            json!({"type": "tool_use", "id": call_id(), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "Done."}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": call_id(), "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(turn: Option<&Turn>) -> Vec<Value> {
    let call = |name: &str, arguments: &Value| json!({"type": "function_call", "call_id": call_id(), "name": name, "arguments": arguments.to_string()});
    let item = match turn {
        Some(Turn::Write(path, content)) => call(
            "exec_command",
            &json!({"cmd": format!("printf %s '{content}' > {path}")}),
        ),
        Some(Turn::Board(tool, input)) => {
            let mut item = call(tool, input);
            item["namespace"] = "mcp__relevo".into();
            item
        }
        None => {
            json!({"type": "message", "role": "assistant", "id": call_id(), "content": [{"type": "output_text", "text": "Done."}]})
        }
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    vec![
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r", "usage": usage}}),
    ]
}

fn gemini(root: &Path, turn: Option<&Turn>) -> Vec<Value> {
    let part = match turn {
        Some(Turn::Write(path, content)) => {
            json!({"functionCall": {"name": "write_file", "args": {"file_path": root.join(path), "content": content}}})
        }
        Some(Turn::Board(tool, input)) => {
            json!({"functionCall": {"name": format!("mcp_relevo_{tool}"), "args": input}})
        }
        None => json!({"text": "Done."}),
    };
    let usage =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120});
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}
