//! Claude Code.

use relevo_core::internal::{ClientEnding, Time};
use serde_json::{Value, json};

use super::transcript::{ending_of_status, text};
use super::{Launch, Setup, Transcript, base_name};

/// For a profile that lists none: all that a card can need, and none that asks, schedules or starts subagents.
const USUAL_TOOLS: [&str; 10] = [
    "Read",
    "Glob",
    "Grep",
    "Edit",
    "Write",
    "NotebookEdit",
    "Bash",
    "WebFetch",
    "WebSearch",
    "TodoWrite",
];

pub fn launch(setup: &Setup, launch: &mut Launch) {
    let agent = setup.agent;
    let servers = setup.mcp_servers();
    let mut allowed = agent
        .tools
        .clone()
        .unwrap_or_else(|| USUAL_TOOLS.map(str::to_owned).into());
    // Its own list of skills would get round `available_skills`; Relevo's server offers them instead.
    allowed.retain(|tool| base_name(tool) != "Skill");
    let mut offered: Vec<_> = allowed
        .iter()
        .map(|tool| base_name(tool).to_owned())
        .filter(|tool| !tool.starts_with("mcp__"))
        .collect();
    offered.dedup();
    let is_limited = |server: &str| {
        allowed
            .iter()
            .any(|tool| tool.starts_with(&format!("mcp__{server}__")))
            && server != super::BOARD
    };
    let whole_servers = servers
        .keys()
        .copied()
        .chain(agent.mcp_servers.keys().map(String::as_str))
        .filter(|server| !is_limited(server));
    allowed.extend(
        whole_servers
            .map(|server| format!("mcp__{server}"))
            .collect::<Vec<_>>(),
    );
    let denied = [&agent.disallowed_tools[..], &["AskUserQuestion".to_owned()]].concat();
    let mode = agent
        .permission_mode
        .as_deref()
        .filter(|mode| !matches!(*mode, "default" | "manual"))
        .unwrap_or("dontAsk");
    let settings = json!({ "permissions": { "allow": allowed, "deny": denied }, "hooks": agent.hooks.clone().unwrap_or_else(|| json!({})) });
    let (settings, mcp) = (
        launch.file(setup, "settings.json", settings),
        launch.file(setup, "mcp.json", json!({ "mcpServers": servers })),
    );
    launch.add(&[
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--permission-mode",
        mode,
        "--tools",
        &offered.join(","),
    ]);
    launch.add(&[
        "--disable-slash-commands",
        "--settings",
        &settings,
        "--mcp-config",
        &mcp,
    ]);
    if !agent.mcp_servers.values().any(Value::is_null)
        && !allowed.iter().any(|tool| names_another_server(tool, setup))
    {
        launch.add(&["--strict-mcp-config"]);
    }
    launch.option("--model", agent.brief.model.as_ref());
    launch.option("--max-turns", agent.max_turns);
    launch.option("--max-budget-usd", agent.max_usd);
    launch.set("DISABLE_AUTOUPDATER", "1");
    launch.set("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
}

/// One that the user has set up in the client itself.
fn names_another_server(tool: &str, setup: &Setup) -> bool {
    tool.strip_prefix("mcp__")
        .and_then(|rest| rest.split("__").next())
        .is_some_and(|server| !setup.mcp_servers().contains_key(server))
}

pub fn read(transcript: &mut Transcript, line: &Value) {
    let blocks = line["message"]["content"].as_array().into_iter().flatten();
    // An attempt that is killed never prints its result, and these counts are then all there is.
    let (id, usage) = (text(&line["message"]["id"]), &line["message"]["usage"]);
    if usage.is_object() && std::mem::replace(&mut transcript.counted, id.to_owned()) != id {
        let read = [
            "input_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
        ]
        .iter()
        .filter_map(|name| usage[*name].as_u64());
        transcript.add_tokens(
            read.reduce(u64::saturating_add),
            usage["output_tokens"].as_u64(),
        );
    }
    match (text(&line["type"]), text(&line["subtype"])) {
        ("system", "init") => {
            transcript.report.usage.model = line["model"].as_str().map(str::to_owned);
            let failed = line["mcp_servers"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|server| server["status"] == "failed");
            failed.for_each(|server| {
                transcript.remark(&format!("the MCP server {} did not start", server["name"]))
            });
        }
        ("system", "api_retry") => {
            let ending = line["error_status"]
                .as_u64()
                .map_or(ClientEnding::Unreachable, ending_of_status);
            transcript.retry(
                line["attempt"].as_u64().unwrap_or(1),
                ending,
                &text(&line["error"]).replace('_', " "),
            );
        }
        ("rate_limit_event", _) if line["rate_limit_info"]["status"] == "rejected" => {
            transcript.report.resets = line["rate_limit_info"]["resetsAt"]
                .as_i64()
                .map(|secs| Time::from_millis(secs.saturating_mul(1000)));
        }
        // The client puts its own errors in the model's mouth, and marks them so.
        ("assistant", _) if line["error"].is_string() => {
            transcript.report.error = text(&line["error"]).to_owned()
        }
        ("assistant", _) => blocks.for_each(|block| match text(&block["type"]) {
            "text" => transcript.words(text(&block["text"])),
            "tool_use" => {
                let name = text(&block["name"]);
                transcript.tool(
                    text(&block["id"]),
                    name,
                    &block["input"],
                    matches!(name, "Write" | "Edit" | "NotebookEdit"),
                );
            }
            _ => transcript.progress(),
        }),
        ("user", _) => blocks
            .filter(|block| block["type"] == "tool_result")
            .for_each(|block| {
                let content = block["content"]
                    .as_str()
                    .unwrap_or_else(|| text(&block["content"][0]["text"]));
                transcript.tool_result(
                    text(&block["tool_use_id"]),
                    content,
                    block["is_error"] == true,
                );
            }),
        ("result", _) => read_result(transcript, line),
        _ => {}
    }
}

fn read_result(transcript: &mut Transcript, line: &Value) {
    line["permission_denials"]
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|denial| transcript.denied(text(&denial["tool_name"])));
    // `usage` misses the last call when a budget stops the run; `modelUsage` does not.
    let sum = |names: &[&str]| {
        Some(
            line["modelUsage"]
                .as_object()?
                .values()
                .flat_map(|model| names.iter().filter_map(|name| model[*name].as_u64()))
                .sum(),
        )
    };
    let usage = &mut transcript.report.usage;
    (usage.input_tokens, usage.output_tokens) = (
        sum(&[
            "inputTokens",
            "cacheReadInputTokens",
            "cacheCreationInputTokens",
        ]),
        sum(&["outputTokens"]),
    );
    usage.usd = line["total_cost_usd"].as_f64();
    let ending = match (
        text(&line["subtype"]),
        text(&line["api_error"]),
        transcript.report.error.as_str(),
    ) {
        ("error_max_turns", ..) => ClientEnding::TurnLimit,
        ("error_max_budget_usd", ..) => ClientEnding::BudgetLimit,
        ("success", ..) if line["is_error"] != true => ClientEnding::Finished,
        (_, "no_credential", _) | (_, _, "authentication_failed") => ClientEnding::SignedOut,
        (_, "usage_limit_reached", _) | (_, _, "billing_error") => ClientEnding::UsageLimit,
        (_, "connection_failed", _) => ClientEnding::Unreachable,
        _ => line["api_error_status"]
            .as_u64()
            .map_or(ClientEnding::Crash, ending_of_status),
    };
    let error = line["errors"][0]
        .as_str()
        .or(line["result"].as_str())
        .filter(|_| ending != ClientEnding::Finished);
    transcript.end(ending, error.unwrap_or_default());
}
