//! Codex. It has no list of allowed tools, so a profile only chooses its sandbox.
//!
//! Its errors are text with no code, which leaves no choice but to match the client's own wording.

use chrono::{DateTime, Days, Local, NaiveDateTime, NaiveTime, Utc};
use relevo_core::internal::{ClientEnding, Span, Time};
use relevo_walls::Section;
use relevo_walls::Treatment::{Fresh, Linked, Login, Sessions};
use serde_json::{Value, json};

use crate::harness::{Abilities, Harness};
use crate::launch::{BOARD_SERVER, BOARD_VARIABLES, Launch, Setup};
use crate::transcript::{
    Effect, Outcome, Tokens, Transcript, ending_of_status, items, status_after, text,
};

/// Turns off all that would wait for a person, and the client's own list of skills.
const FIXED_SETTINGS: [&str; 4] = [
    "approval_policy=never",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "check_for_update_on_startup=false",
];

/// The keys of an MCP server in a profile, each with Codex's name for it.
const SERVER_KEYS: [(&str, &str); 5] = [
    ("command", "command"),
    ("args", "args"),
    ("env", "env"),
    ("url", "url"),
    ("headers", "http_headers"),
];

/// What an error without an HTTP status means. The first phrase that it holds decides.
const PHRASES: [(&str, ClientEnding); 14] = [
    ("Missing environment variable", ClientEnding::SignedOut),
    ("sign in again", ClientEnding::SignedOut),
    ("log in again", ClientEnding::SignedOut),
    ("hit your usage limit", ClientEnding::UsageLimit),
    ("Quota exceeded", ClientEnding::UsageLimit),
    ("out of credits", ClientEnding::UsageLimit),
    ("spend cap", ClientEnding::UsageLimit),
    ("experiencing high demand", ClientEnding::Overloaded),
    ("at capacity", ClientEnding::Overloaded),
    ("Connection failed", ClientEnding::Unreachable),
    ("waiting for network", ClientEnding::Unreachable),
    ("stream disconnected", ClientEnding::Unreachable),
    ("does not exist", ClientEnding::BadRequest),
    ("context window", ClientEnding::BadRequest),
];

const HOME: &[Section] = &[Section {
    base: ".codex",
    variable: Some("CODEX_HOME"),
    entries: &[
        ("", Fresh),
        ("auth.json", Login),
        ("*.toml", Linked),
        ("*.md", Linked),
        ("hooks.json", Linked),
        ("rules", Linked),
        ("packages", Linked),
        ("sessions", Sessions),
    ],
}];

pub struct Codex;

impl Harness for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn program(&self) -> Option<&'static str> {
        Some("codex")
    }

    fn variable_prefixes(&self) -> &'static [&'static str] {
        &["OPENAI_", "CODEX_"]
    }

    fn key_variables(&self) -> &'static [&'static str] {
        // Its own provider reads the first, and those that users define mostly name the second.
        &["CODEX_API_KEY", "OPENAI_API_KEY"]
    }

    fn usual_model(&self) -> Option<&'static str> {
        Some("codex")
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            resumes: true,
            ..Abilities::default()
        }
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &["agents.md"]
    }

    fn project_settings(&self) -> &'static [&'static str] {
        // `.codex` is a folder too, but Codex warns about an empty one, and passes over a file.
        &[".codex", ".agents/"]
    }

    fn home(&self) -> &'static [Section] {
        HOME
    }

    fn how_to_sign_in(&self) -> &'static str {
        "run `codex login` as the server's user"
    }

    fn login_check(&self, variables: &[&str]) -> Option<&'static [&'static str]> {
        // With a key in a variable it needs no login.
        if variables.iter().any(|name| name.ends_with("_KEY")) {
            return None;
        }
        Some(&["login", "status"])
    }

    fn configure(&self, setup: &Setup, launch: &mut Launch) {
        let may_write = setup.may_write();
        let sandbox = if may_write {
            "workspace-write"
        } else {
            "read-only"
        };
        launch.add(&["exec", "--json", "--skip-git-repo-check"]);
        if setup.is_confined {
            launch.add(&["-s", "danger-full-access"]);
            launch.only_reads = !may_write;
        } else {
            launch.add(&["-s", sandbox]);
        }
        launch.add(&["--disable", "unbounded_connection_retries"]);
        for setting in FIXED_SETTINGS {
            launch.add(&["-c", setting]);
        }
        if !setup.allows("WebSearch") {
            launch.add(&["-c", "web_search=disabled"]);
        }
        for (name, server) in setup.mcp_servers() {
            let table = as_toml(&server_table(name, &server));
            launch.add(&["-c", &format!("mcp_servers.{name}={table}")]);
        }
        launch.add_option("-m", setup.model());
        if let Some(session) = setup.session() {
            launch.last_arguments = ["resume", session, "-"].map(str::to_owned).into();
        }
        if setup.limits_tools() {
            launch.cannot_enforce(&format!("tools (it ran in the {sandbox} sandbox)"));
        }
    }

    fn read_event(&self, transcript: &mut Transcript, event: &Value) {
        match text(&event["type"]) {
            "thread.started" => transcript.note_session(&event["thread_id"]),
            "item.started" => read_item(transcript, &event["item"], Stage::Started),
            "item.completed" => read_item(transcript, &event["item"], Stage::Completed),
            "error" => read_retry(transcript, text(&event["message"])),
            "turn.completed" => {
                read_totals(transcript, &event["usage"]);
                transcript.end(ClientEnding::Finished, "");
            }
            "turn.failed" => {
                let message = text(&event["error"]["message"]);
                transcript.report.resets = reset_time(message);
                transcript.report.limits_one_model = message.contains("usage limit for ");
                transcript.end(ending_of_message(message), message);
            }
            _ => {}
        }
    }

    fn read_session_entry(&self, transcript: &mut Transcript, entry: &Value) {
        let totals = &entry["payload"]["info"]["total_token_usage"];
        if totals.is_object() {
            read_totals(transcript, totals);
        }
    }
}

fn read_totals(transcript: &mut Transcript, usage: &Value) {
    transcript.restart_with_session_totals();
    transcript.add_tokens(Tokens {
        input: &[&usage["input_tokens"]],
        output: &[&usage["output_tokens"]],
        cached: Some(&usage["cached_input_tokens"]),
        cache_write: None,
        thinking: Some(&usage["reasoning_output_tokens"]),
    });
}

fn server_table(name: &str, server: &Value) -> Value {
    let mut table = json!({ "default_tools_approval_mode": "approve" });
    for (key, codex_key) in SERVER_KEYS {
        if let Some(value) = server.get(key) {
            table[codex_key] = value.clone();
        }
    }
    if name == BOARD_SERVER {
        table["required"] = true.into();
        table["env_vars"] = json!(BOARD_VARIABLES);
    }
    table
}

/// JSON's strings, numbers and arrays are TOML's too. Only its tables are written differently.
fn as_toml(value: &Value) -> String {
    let Value::Object(table) = value else {
        return value.to_string();
    };
    let mut entries = Vec::new();
    for (key, value) in table {
        entries.push(format!("{}={}", json!(key), as_toml(value)));
    }
    format!("{{{}}}", entries.join(","))
}

/// An item may be printed when it starts, and is printed again when it is over.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Started,
    Completed,
}

/// An item that is a call of a tool.
struct Call<'a> {
    name: String,
    input: &'a Value,
    result: &'a str,
}

fn read_item(transcript: &mut Transcript, item: &Value, stage: Stage) {
    let call = match text(&item["type"]) {
        "agent_message" if stage == Stage::Completed => {
            return transcript.words(text(&item["text"]));
        }
        "error" => return transcript.remark(text(&item["message"])),
        "command_execution" => Call {
            name: "shell".to_owned(),
            input: item,
            result: text(&item["aggregated_output"]),
        },
        "mcp_tool_call" => Call {
            name: format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"])),
            input: &item["arguments"],
            result: text(&item["result"]["content"][0]["text"]),
        },
        "web_search" => Call {
            name: "web_search".to_owned(),
            input: item,
            result: "",
        },
        "file_change" => {
            for change in items(&item["changes"]) {
                transcript.touch(text(&change["path"]));
            }
            Call {
                name: "apply_patch".to_owned(),
                input: &item["changes"][0],
                result: "",
            }
        }
        _ => return transcript.progress(),
    };
    let id = text(&item["id"]);
    if !transcript.open_tools.contains(id) {
        transcript.tool_call(id, &call.name, call.input, Effect::Unknown);
    }
    if item["status"] == "declined" {
        let is_patch = item["type"] == "file_change";
        transcript.denied(if is_patch { "Edit" } else { "Bash" });
    }
    if stage == Stage::Completed {
        let outcome = Outcome::failed_if(item["status"] == "failed");
        transcript.tool_result(id, call.result, outcome);
    }
}

/// Reads an error such as `Reconnecting... 2/5`. No other `error` event is fatal by itself.
fn read_retry(transcript: &mut Transcript, message: &str) {
    let Some(rest) = message.strip_prefix("Reconnecting... ") else {
        return;
    };
    // It tries a WebSocket first, and falls back to HTTP when that fails.
    if message.contains("url: ws") {
        return;
    }
    let count = rest.split('/').next().unwrap_or(rest);
    // It gives no count when it would wait for the network for ever.
    let number = count.parse().unwrap_or(u64::MAX);
    transcript.retry(number, ending_of_message(message), message);
}

fn ending_of_message(message: &str) -> ClientEnding {
    for lead in ["unexpected status ", "last status: "] {
        if let Some(status) = status_after(lead, message) {
            return ending_of_status(status);
        }
    }
    for (phrase, ending) in PHRASES {
        if message.contains(phrase) {
            return ending;
        }
    }
    ClientEnding::Crash
}

/// Reads `try again at 11:54 AM` or `try again at Dec 28th, 2026 11:54 AM`, in this machine's zone.
fn reset_time(message: &str) -> Option<Time> {
    let (_, time) = message.split_once("again at ")?;
    let time = time.trim_end_matches('.');
    let local = date_and_time(time).or_else(|| next_time_of_day(time))?;
    let local = local.and_local_timezone(Local).latest()?;
    // The client cuts the seconds off, so the reset may be up to a minute later.
    Some(Time::from(DateTime::<Utc>::from(local)) + Span::from_secs(60))
}

fn date_and_time(text: &str) -> Option<NaiveDateTime> {
    let mut text = text.to_owned();
    for ordinal in ["st,", "nd,", "rd,", "th,"] {
        text = text.replace(ordinal, ",");
    }
    // The error only says that the text has another form.
    NaiveDateTime::parse_from_str(&text, "%b %d, %Y %I:%M %p").ok()
}

fn next_time_of_day(text: &str) -> Option<NaiveDateTime> {
    // If the text has this form neither, the reset is unknown and probes will find it.
    let time_of_day = NaiveTime::parse_from_str(text, "%I:%M %p").ok()?;
    let now = Local::now().naive_local();
    let today = now.date().and_time(time_of_day);
    if (now - today).num_minutes() > 1 {
        return today.checked_add_days(Days::new(1));
    }
    Some(today)
}
