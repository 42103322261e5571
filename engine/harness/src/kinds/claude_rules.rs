//! The permission rules that Claude Code is given.
//!
//! It takes some rules otherwise than a profile means them, and adds the user's own allowances to
//! any list. Both are put right here.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::launch::{Setup, base_name, pattern_of};
use crate::transcript::{items, text};

/// A profile's rule in the form in which the client heeds it.
pub fn as_heeded(rule: &str) -> String {
    anchored_at(".", rule)
}

/// The client consults only `Edit` and `Read` about paths, and takes a path with one leading slash to
/// start at the file that holds the rule. `start` is what that slash is to stand for.
fn anchored_at(start: &str, rule: &str) -> String {
    let tool = match base_name(rule) {
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => "Edit",
        "Read" | "Glob" | "Grep" => "Read",
        _ => return rule.to_owned(),
    };
    match pattern_of(rule) {
        None => rule.to_owned(),
        Some(path) if path.starts_with('/') && !path.starts_with("//") => {
            format!("{tool}({start}{path})")
        }
        Some(path) => format!("{tool}({path})"),
    }
}

/// Settings under which no rule counts but these, and the user's own restrictions. `None` if the user
/// allows nothing that could widen the profile.
pub fn exclusive_settings(setup: &Setup, allow: &[String], deny: &[String]) -> Option<Value> {
    let users: Vec<_> = settings_files(setup)
        .iter()
        .map(|(file, start)| (permissions_in(file), start.clone()))
        .collect();
    if users
        .iter()
        .all(|(permissions, _)| items(&permissions["allow"]).is_empty())
    {
        return None;
    }

    let mut deny = deny.to_vec();
    for (permissions, start) in &users {
        // Nobody is there to be asked.
        let restrictions = items(&permissions["deny"])
            .iter()
            .chain(items(&permissions["ask"]));
        deny.extend(
            restrictions.map(|rule| anchored_at(&format!("/{}", start.display()), text(rule))),
        );
    }
    Some(
        json!({ "allowManagedPermissionRulesOnly": true, "permissions": { "allow": allow, "deny": deny } }),
    )
}

/// The user's and the project's, each with the folder at which its paths start.
fn settings_files(setup: &Setup) -> Vec<(PathBuf, PathBuf)> {
    let users = setup.home_or("CLAUDE_CONFIG_DIR", ".claude");
    let mut files = vec![(users.join("settings.json"), users)];
    for project in setup.dir.ancestors() {
        for name in ["settings.json", "settings.local.json"] {
            files.push((project.join(".claude").join(name), project.to_owned()));
        }
    }
    files
}

/// The client passes over a file that is missing or broken too.
fn permissions_in(file: &Path) -> Value {
    let settings: Value =
        serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default();
    settings["permissions"].clone()
}
