//! Claude Code. Profiles are written in its terms, so it can enforce all that they ask for.
//!
//! It prints an event for each message, and a `result` at the end. Its exit status means little: it
//! exits 0 after a denied tool and after SIGINT.

use relevo_core::internal::{ClientEnding, Time};
use relevo_walls::Section;
use relevo_walls::Treatment::{Copied, Fresh, Linked, Login, Sessions, Shared};
use serde_json::{Value, json};

use super::claude_rules::{as_heeded, exclusive_settings};
use crate::harness::{Abilities, Harness};
use crate::launch::{BOARD_SERVER, Launch, Setup, base_name};
use crate::transcript::{Effect, Outcome, Tokens, Transcript, ending_of_status, items, text};

/// For a profile that lists no tools: all that a card can need, and none that asks a question,
/// schedules work or starts subagents.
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

const HOME: &[Section] = &[
    Section {
        base: ".claude",
        variable: Some("CLAUDE_CONFIG_DIR"),
        entries: &[
            ("", Fresh),
            (".credentials.json", Login),
            (".claude.json", Copied),
            ("settings.json", Linked),
            ("*.md", Linked),
            ("agents", Linked),
            ("rules", Linked),
            ("hooks", Linked),
            ("plugins", Linked),
            ("local", Linked),
            ("projects", Sessions),
        ],
    },
    Section {
        base: "",
        variable: None,
        // On a Mac the login is in the Keychain, and a refresh writes there.
        entries: &[(".claude.json", Copied), ("Library/Keychains", Shared)],
    },
];

pub struct ClaudeCode;

impl Harness for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn program(&self) -> Option<&'static str> {
        Some("claude")
    }

    fn variable_prefixes(&self) -> &'static [&'static str] {
        &["ANTHROPIC_", "CLAUDE_"]
    }

    fn key_variables(&self) -> &'static [&'static str] {
        &["ANTHROPIC_API_KEY"]
    }

    fn usual_model(&self) -> Option<&'static str> {
        Some("claude")
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &["claude.md"]
    }

    fn project_settings(&self) -> &'static [&'static str] {
        &[".claude/", ".mcp.json"]
    }

    fn home(&self) -> &'static [Section] {
        HOME
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            runs_hooks: true,
            limits_turns: true,
            limits_dollars: true,
            has_permission_modes: true,
            finds_mcp_servers: true,
            reports_dollars: true,
            knows_claude_models: true,
            resumes: true,
            reports_when_interrupted: true,
            is_bridge: false,
        }
    }

    fn how_to_sign_in(&self) -> &'static str {
        "run `claude` and /login as the server's user"
    }

    fn login_check(&self, _variables: &[&str]) -> Option<&'static [&'static str]> {
        Some(&["auth", "status"])
    }

    fn configure(&self, setup: &Setup, launch: &mut Launch) {
        let tools = profile_tools(setup);
        let allow = allow_rules(setup, &tools);
        let deny = deny_rules(setup);
        let settings_file = launch.add_file(setup, "settings.json", settings(setup, &allow, &deny));
        let servers = json!({ "mcpServers": setup.mcp_servers() });
        let servers_file = launch.add_file(setup, "mcp.json", servers);

        launch.add(&["-p", "--output-format", "stream-json", "--verbose"]);
        launch.add(&["--permission-mode", permission_mode(setup)]);
        launch.add(&["--tools", &built_in_names(&tools).join(",")]);
        launch.add(&["--disable-slash-commands"]);
        launch.add(&["--settings", &settings_file]);
        launch.add_option(
            "--managed-settings",
            exclusive_settings(setup, &allow, &deny),
        );
        launch.add(&["--mcp-config", &servers_file]);
        if !needs_the_users_servers(setup, &tools) {
            launch.add(&["--strict-mcp-config"]);
        }
        launch.add_option("--model", setup.model());
        launch.add_option("--max-turns", setup.agent.max_turns);
        launch.add_option("--resume", setup.session());
        // Its limit is on the whole session.
        let spent = setup
            .agent
            .resumes
            .as_ref()
            .and_then(|resumption| resumption.used.usd);
        launch.add_option(
            "--max-budget-usd",
            setup.agent.max_usd.map(|left| left + spent.unwrap_or(0.0)),
        );
        if tools
            .iter()
            .any(|rule| as_heeded(rule).starts_with("Read("))
        {
            launch.cannot_enforce("a path that limits reading, within its own folder");
        }
        launch.set_variable("DISABLE_AUTOUPDATER", "1");
        launch.set_variable("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
    }

    fn read_event(&self, transcript: &mut Transcript, event: &Value) {
        count_tokens(transcript, &event["message"]);
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => read_init(transcript, event),
            ("system", "api_retry") => read_retry(transcript, event),
            ("rate_limit_event", _) => read_rate_limit(transcript, &event["rate_limit_info"]),
            ("assistant", _) => read_assistant_message(transcript, event),
            ("user", _) => read_tool_results(transcript, event),
            ("result", _) => read_result(transcript, event),
            _ => {}
        }
    }
}

fn profile_tools(setup: &Setup) -> Vec<String> {
    let mut tools = match &setup.agent.tools {
        Some(tools) => tools.clone(),
        None => USUAL_TOOLS.map(str::to_owned).into(),
    };
    // The client's own list of skills would get round `available_skills`, so Relevo's server offers
    // the skills instead.
    tools.retain(|tool| base_name(tool) != "Skill");
    tools
}

/// What `--tools` takes: the client's own tools, without patterns.
fn built_in_names(tools: &[String]) -> Vec<&str> {
    let mut names: Vec<_> = tools.iter().map(|tool| base_name(tool)).collect();
    names.retain(|name| !name.starts_with("mcp__"));
    names.dedup();
    names
}

fn deny_rules(setup: &Setup) -> Vec<String> {
    let denied = setup
        .agent
        .disallowed_tools
        .iter()
        .map(|rule| as_heeded(rule));
    denied.chain(["AskUserQuestion".to_owned()]).collect()
}

fn settings(setup: &Setup, allow: &[String], deny: &[String]) -> Value {
    let hooks = setup.agent.hooks.clone().unwrap_or_else(|| json!({}));
    let mut settings = json!({
        "permissions": { "allow": allow, "deny": deny },
        "hooks": hooks,
    });
    if setup.is_confined {
        settings["sandbox"] = json!({ "enabled": false });
    }
    settings
}

/// The narrowest entry of `tools` that is sure to be understood, and would have allowed this call.
fn rule_allowing(denial: &Value) -> String {
    let tool = text(&denial["tool_name"]);
    let command = text(&denial["tool_input"]["command"]);
    let is_compound = command.contains(['&', '|', ';', '\n', '$', '`', '>']);
    let has_flag = command.contains(" -");
    match command.split_whitespace().next() {
        // The client asks about these whatever pattern allows them.
        Some("mv" | "cp") if has_flag => tool.to_owned(),
        Some(program) if !is_compound => format!("{tool}({program} *)"),
        _ => tool.to_owned(),
    }
}

/// The profile's tools, and the whole of each MCP server from which it does not pick single tools.
fn allow_rules(setup: &Setup, tools: &[String]) -> Vec<String> {
    let mut rules: Vec<_> = tools.iter().map(|rule| as_heeded(rule)).collect();
    let configured = setup.mcp_servers().into_keys();
    let named = setup.agent.mcp_servers.keys().map(String::as_str);
    for server in configured.chain(named) {
        let prefix = format!("mcp__{server}__");
        let picks_tools = tools.iter().any(|tool| tool.starts_with(&prefix));
        if server == BOARD_SERVER || !picks_tools {
            rules.push(format!("mcp__{server}"));
        }
    }
    rules
}

/// Nobody is there to answer, so the modes that would ask refuse instead.
fn permission_mode<'a>(setup: &Setup<'a>) -> &'a str {
    match setup.agent.permission_mode.as_deref() {
        None | Some("default" | "manual") => "dontAsk",
        Some(mode) => mode,
    }
}

/// Whether the profile relies on an MCP server that the user has set up in the client itself.
fn needs_the_users_servers(setup: &Setup, tools: &[String]) -> bool {
    if setup.agent.mcp_servers.values().any(Value::is_null) {
        return true;
    }
    let configured = setup.mcp_servers();
    let mut used = tools.iter().filter_map(|tool| server_of(tool));
    used.any(|server| !configured.contains_key(server))
}

/// `github` of `mcp__github__get_issue`.
fn server_of(tool: &str) -> Option<&str> {
    tool.strip_prefix("mcp__")?.split("__").next()
}

/// An attempt that is killed never prints its result, and then these counts are all there is.
fn count_tokens(transcript: &mut Transcript, message: &Value) {
    let usage = &message["usage"];
    // Every block of a message comes as an event, and each repeats the message's counts.
    if !usage.is_object() || !transcript.begins_message(text(&message["id"])) {
        return;
    }
    let cached = &usage["cache_read_input_tokens"];
    let cache_write = &usage["cache_creation_input_tokens"];
    transcript.add_tokens(Tokens {
        input: &[&usage["input_tokens"], cached, cache_write],
        output: &[&usage["output_tokens"]],
        cached: Some(cached),
        cache_write: Some(cache_write),
        thinking: None,
    });
}

fn read_init(transcript: &mut Transcript, event: &Value) {
    transcript.report.usage.model = event["model"].as_str().map(str::to_owned);
    transcript.note_session(&event["session_id"]);
    for server in items(&event["mcp_servers"]) {
        if server["status"] == "failed" {
            transcript.remark(&format!("the MCP server {} did not start", server["name"]));
        }
    }
}

fn read_retry(transcript: &mut Transcript, event: &Value) {
    let number = event["attempt"].as_u64().unwrap_or(1);
    let status = event["error_status"].as_u64();
    let ending = status.map_or(ClientEnding::Unreachable, ending_of_status);
    let error = text(&event["error"]).replace('_', " ");
    transcript.retry(number, ending, &error);
}

fn read_rate_limit(transcript: &mut Transcript, limit: &Value) {
    if limit["status"] == "rejected" {
        let family = text(&limit["rateLimitType"]).strip_prefix("seven_day_");
        transcript.report.limits_one_model = matches!(family, Some("opus" | "sonnet"));
        let secs = limit["resetsAt"].as_i64();
        transcript.report.resets = secs.map(|secs| Time::from_millis(secs.saturating_mul(1000)));
    }
}

fn read_assistant_message(transcript: &mut Transcript, event: &Value) {
    // The client prints its own errors as if the model had said them, and marks them with a code.
    if let Some(code) = event["error"].as_str() {
        transcript.report.error = code.to_owned();
        return;
    }
    for block in items(&event["message"]["content"]) {
        match text(&block["type"]) {
            "text" => transcript.words(text(&block["text"])),
            "tool_use" => {
                let name = text(&block["name"]);
                let effect = match name {
                    "Write" | "Edit" | "NotebookEdit" => Effect::WritesItsFile,
                    _ => Effect::Unknown,
                };
                transcript.tool_call(text(&block["id"]), name, &block["input"], effect);
            }
            _ => transcript.progress(),
        }
    }
}

fn read_tool_results(transcript: &mut Transcript, event: &Value) {
    for block in items(&event["message"]["content"]) {
        if block["type"] != "tool_result" {
            continue;
        }
        let content = &block["content"];
        let result = content
            .as_str()
            .unwrap_or_else(|| text(&content[0]["text"]));
        let outcome = Outcome::failed_if(block["is_error"] == true);
        transcript.tool_result(text(&block["tool_use_id"]), result, outcome);
    }
}

fn read_result(transcript: &mut Transcript, result: &Value) {
    for denial in items(&result["permission_denials"]) {
        transcript.denied(&rule_allowing(denial));
    }
    read_totals(transcript, result);

    let ending = ending_of_result(result, &transcript.report.error);
    let error = match ending {
        ClientEnding::Finished => None,
        _ => result["errors"][0].as_str().or(result["result"].as_str()),
    };
    transcript.end(ending, error.unwrap_or_default());
}

/// `usage` misses the last call when a budget stops the run, but `modelUsage` has it.
fn read_totals(transcript: &mut Transcript, result: &Value) {
    let by_model: Vec<_> = result["modelUsage"]
        .as_object()
        .into_iter()
        .flat_map(|models| models.values())
        .collect();
    let usd = result["total_cost_usd"].as_f64();
    // A client that is interrupted early reports nothing, although its messages have counted tokens.
    if by_model.is_empty()
        && usd.is_none_or(|usd| usd == 0.0)
        && transcript.report.usage.input_tokens > Some(0)
    {
        return;
    }

    transcript.restart_with_session_totals();
    transcript.report.usage.usd = usd;
    for model in by_model {
        let cached = &model["cacheReadInputTokens"];
        let cache_write = &model["cacheCreationInputTokens"];
        transcript.add_tokens(Tokens {
            input: &[&model["inputTokens"], cached, cache_write],
            output: &[&model["outputTokens"]],
            cached: Some(cached),
            cache_write: Some(cache_write),
            thinking: Some(&model["thinkingTokens"]),
        });
    }
}

/// `error_code` is the one that came with the last message, if any did.
fn ending_of_result(result: &Value, error_code: &str) -> ClientEnding {
    match text(&result["subtype"]) {
        "error_max_turns" => return ClientEnding::TurnLimit,
        "error_max_budget_usd" => return ClientEnding::BudgetLimit,
        // An error of the API is a `success` too.
        "success" if result["is_error"] != true => return ClientEnding::Finished,
        _ => {}
    }
    match (text(&result["api_error"]), error_code) {
        ("no_credential", _) | (_, "authentication_failed") => ClientEnding::SignedOut,
        ("usage_limit_reached", _) | (_, "billing_error") => ClientEnding::UsageLimit,
        ("connection_failed", _) => ClientEnding::Unreachable,
        _ => {
            let status = result["api_error_status"].as_u64();
            status.map_or(ClientEnding::Crash, ending_of_status)
        }
    }
}
