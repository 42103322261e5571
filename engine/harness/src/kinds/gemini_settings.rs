//! The policy and the settings that Gemini CLI is given, on top of the user's own.

use std::fs;
use std::path::Path;

use json_comments::StripComments;
use serde_json::{Value, json};

use crate::launch::{BOARD_SERVER, BOARD_VARIABLES, Setup, base_name, pattern_of};
use crate::permissions::command_prefix;

/// The tools that a profile can name, each with Gemini's tools that do the same.
pub const TOOLS: [(&str, &[&str]); 8] = [
    ("Read", &["read_file", "read_many_files"]),
    ("Glob", &["glob", "list_directory"]),
    ("Grep", &["grep_search"]),
    ("Write", &["write_file"]),
    ("Edit", &["replace"]),
    ("Bash", &[SHELL]),
    ("WebFetch", &["web_fetch"]),
    ("WebSearch", &["google_web_search"]),
];

const SHELL: &str = "run_shell_command";

/// The user's rules rank between these two. So theirs can forbid what the profile allows, and cannot
/// allow what it forbids.
const ALLOWS: u32 = 0;
const DENIES: u32 = 999;

pub fn policy(setup: &Setup) -> String {
    let mut policy = String::new();
    for (profile_tool, gemini_tools) in TOOLS {
        let (decision, priority) = if setup.allows(profile_tool) {
            ("allow", ALLOWS)
        } else {
            ("deny", DENIES)
        };
        for tool in gemini_tools {
            policy += &rule(tool, decision, priority);
        }
    }
    policy += &rule("ask_user", "deny", DENIES);

    let denied = setup
        .agent
        .disallowed_tools
        .iter()
        .filter(|rule| base_name(rule) == "Bash");
    for prefix in denied.filter_map(|rule| command_prefix(pattern_of(rule)?)) {
        policy += &format!(
            "{}commandPrefix = {}\n",
            rule(SHELL, "deny", DENIES),
            json!(prefix)
        );
    }
    policy
}

fn rule(tool: &str, decision: &str, priority: u32) -> String {
    format!("[[rule]]\ntoolName = \"{tool}\"\ndecision = \"{decision}\"\npriority = {priority}\n")
}

/// Null if they are missing or broken, since the client can run on its defaults.
pub fn users_settings(users_folder: &Path) -> Value {
    let bytes = fs::read(users_folder.join("settings.json")).unwrap_or_default();
    let settings = serde_json::from_reader(StripComments::new(&bytes[..])).ok();
    settings.filter(Value::is_object).unwrap_or_default()
}

/// The user's settings, less their MCP servers, with the attempt's own.
pub fn settings(setup: &Setup, users: &Value) -> Value {
    let mut settings = users.clone();
    settings["mcpServers"] = json!({});
    set(&mut settings, "general", "enableAutoUpdate", false.into());
    set(
        &mut settings,
        "general",
        "defaultApprovalMode",
        "default".into(),
    );
    set(&mut settings, "skills", "enabled", false.into());
    if setup.is_confined {
        set(&mut settings, "security", "toolSandboxing", false.into());
    }
    if let Some(turns) = setup.agent.max_turns {
        set(&mut settings, "model", "maxSessionTurns", turns.into());
    }
    if let Some(Value::Array(allowed)) = settings.pointer_mut("/mcp/allowed") {
        allowed.push(BOARD_SERVER.into());
    }

    for (name, mut server) in setup.mcp_servers() {
        if name == BOARD_SERVER {
            // It withholds variables that look secret, unless they are named here.
            for variable in BOARD_VARIABLES {
                server["env"][variable] = format!("${variable}").into();
            }
        }
        if server.is_object() {
            server["trust"] = true.into();
        }
        settings["mcpServers"][name] = server;
    }
    settings
}

/// A section may be a plain value in settings of an older form, as `model` was.
fn set(settings: &mut Value, section: &str, key: &str, value: Value) {
    if !settings[section].is_object() {
        settings[section] = json!({});
    }
    settings[section][key] = value;
}
