//! opencode. It takes its whole configuration from one variable.
//!
//! It prints no final result, and reports a call of a tool only once that is over.

use relevo_core::internal::{ClientEnding, Span, Time};
use relevo_walls::Section;
use relevo_walls::Treatment::{Fresh, Linked, Login, Sessions};
use serde_json::{Value, json};

use crate::harness::{Abilities, Harness, ProcessEnd};
use crate::launch::{Launch, Setup};
use crate::transcript::{Effect, Outcome, Tokens, Transcript, ending_of_status, items, text};

/// A whole step counts as an open tool, since the real calls cannot be seen while they last.
const STEP: &str = "step";

/// opencode's permissions, each with the tools of a profile that grant it.
const PERMISSIONS: [(&str, &[&str]); 10] = [
    ("read", &["Read"]),
    ("glob", &["Glob"]),
    ("grep", &["Grep"]),
    ("edit", &["Edit", "Write"]),
    ("bash", &["Bash"]),
    ("webfetch", &["WebFetch"]),
    ("websearch", &["WebSearch"]),
    ("question", &[]),
    ("task", &[]),
    ("skill", &[]),
];

/// How the error of a call begins if the call was not permitted. There is no code for that.
const REFUSALS: [&str; 2] = [
    "The user rejected permission",
    "The user has specified a rule",
];

const HOME: &[Section] = &[
    Section {
        base: ".local/share",
        variable: Some("XDG_DATA_HOME"),
        entries: &[("opencode", Sessions), ("opencode/auth.json", Login)],
    },
    Section {
        base: ".config",
        variable: Some("XDG_CONFIG_HOME"),
        // It adds files of its own beside the user's.
        entries: &[("opencode", Fresh), ("opencode/*", Linked)],
    },
];

pub struct Opencode;

impl Harness for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn program(&self) -> Option<&'static str> {
        Some("opencode")
    }

    fn variable_prefixes(&self) -> &'static [&'static str] {
        &[
            "OPENCODE_",
            "ANTHROPIC_",
            "OPENAI_",
            "GEMINI_",
            "OPENROUTER_",
        ]
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &["agents.md", "opencode.json"]
    }

    fn project_settings(&self) -> &'static [&'static str] {
        &[".opencode/", "opencode.json", "opencode.jsonc"]
    }

    fn home(&self) -> &'static [Section] {
        HOME
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            reports_dollars: true,
            resumes: true,
            ..Abilities::default()
        }
    }

    fn how_to_sign_in(&self) -> &'static str {
        "run `opencode auth login` as the server's user"
    }

    fn configure(&self, setup: &Setup, launch: &mut Launch) {
        launch.add(&["run", "--format", "json"]);
        launch.add(&["--title", "Relevo card", "--agent", "card"]);
        launch.add_option("-m", setup.model());
        launch.add_option("--session", setup.session());
        launch.set_variable("OPENCODE_CONFIG_CONTENT", configuration(setup).to_string());
        launch.set_variable("OPENCODE_DISABLE_AUTOUPDATE", "1");
        launch.set_variable("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1");
        if setup.tools_with_patterns().next().is_some() {
            launch.cannot_enforce("patterns within tools");
        }
    }

    fn read_event(&self, transcript: &mut Transcript, event: &Value) {
        transcript.note_session(&event["sessionID"]);
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => {
                transcript.progress();
                transcript.open_tools.insert(STEP.to_owned());
            }
            "text" => transcript.words(text(&part["text"])),
            "tool_use" => read_tool_call(transcript, part),
            "step_finish" => read_end_of_step(transcript, part),
            "error" => read_error(transcript, &event["error"]),
            _ => {}
        }
    }

    /// After a denied tool it just exits, without a step that says `stop`.
    fn read_end(&self, transcript: &mut Transcript, end: ProcessEnd) {
        let report = &mut transcript.report;
        if end == ProcessEnd::Status(0) && report.worked && report.ending.is_none() {
            report.ending = Some(ClientEnding::Finished);
        }
    }
}

fn configuration(setup: &Setup) -> Value {
    let mut agent = json!({ "mode": "primary" });
    for (permission, tools) in PERMISSIONS {
        // To allow a tool here would override what the user's own settings forbid of it.
        if !tools.iter().any(|tool| setup.allows(tool)) {
            agent["permission"][permission] = "deny".into();
        }
    }
    // This only asks the model to stop, which is why `limits_turns` is not among its abilities.
    if let Some(turns) = setup.agent.max_turns {
        agent["steps"] = turns.into();
    }
    let mut configuration = json!({ "share": "disabled", "agent": { "card": agent } });
    for (name, server) in setup.mcp_servers() {
        configuration["mcp"][name] = translate_server(&server);
    }
    configuration
}

fn translate_server(server: &Value) -> Value {
    let table = |key: &str| server.get(key).cloned().unwrap_or_else(|| json!({}));
    if let Some(url) = server.get("url") {
        return json!({ "type": "remote", "url": url, "headers": table("headers") });
    }
    let mut command = vec![&server["command"]];
    command.extend(items(&server["args"]));
    json!({ "type": "local", "command": command, "environment": table("env") })
}

fn read_tool_call(transcript: &mut Transcript, part: &Value) {
    let id = text(&part["callID"]);
    let name = text(&part["tool"]);
    let state = &part["state"];
    let effect = match name {
        "write" | "edit" if state["status"] == "completed" => Effect::WritesItsFile,
        _ => Effect::Unknown,
    };
    transcript.tool_call(id, name, &state["input"], effect);

    let result = state["error"]
        .as_str()
        .unwrap_or_else(|| text(&state["output"]));
    transcript.tool_result(id, result, Outcome::failed_if(state["status"] == "error"));

    let error = text(&state["error"]);
    if REFUSALS.iter().any(|refusal| error.starts_with(refusal)) {
        transcript.denied(profile_name(name));
    }
}

/// The name that a profile has for one of opencode's tools.
fn profile_name(tool: &str) -> &str {
    let mut known = PERMISSIONS.iter().flat_map(|(_, names)| names.iter());
    known
        .find(|name| name.eq_ignore_ascii_case(tool))
        .map_or(tool, |name| name)
}

fn read_end_of_step(transcript: &mut Transcript, part: &Value) {
    let tokens = &part["tokens"];
    let cache = &tokens["cache"];
    transcript.add_tokens(Tokens {
        input: &[&tokens["input"], &cache["read"], &cache["write"]],
        output: &[&tokens["output"], &tokens["reasoning"]],
        cached: Some(&cache["read"]),
        cache_write: Some(&cache["write"]),
        thinking: Some(&tokens["reasoning"]),
    });
    // It says 0 for a model whose price it does not know.
    if let Some(cost) = part["cost"].as_f64()
        && cost > 0.0
    {
        *transcript.report.usage.usd.get_or_insert(0.0) += cost;
    }
    transcript.open_tools.clear();
    match text(&part["reason"]) {
        "stop" => transcript.end(ClientEnding::Finished, ""),
        "length" => transcript.end(ClientEnding::TurnLimit, "the reply was cut off"),
        _ => {}
    }
}

fn read_error(transcript: &mut Transcript, error: &Value) {
    let data = &error["data"];
    let ending = match (text(&error["name"]), data["statusCode"].as_u64()) {
        ("ProviderAuthError", _) => ClientEnding::SignedOut,
        (_, Some(status)) => ending_of_status(status),
        ("APIError", None) => ClientEnding::Unreachable,
        _ => ClientEnding::Crash,
    };
    // Its other models may be another vendor's.
    transcript.report.limits_one_model = true;
    // Without a number of seconds the reset is unknown, and probes will find it.
    let retry_after = text(&data["responseHeaders"]["retry-after"]).parse().ok();
    transcript.report.resets = retry_after.map(|secs| Time::now() + Span::from_secs(secs));
    transcript.end(ending, text(&data["message"]));
}
