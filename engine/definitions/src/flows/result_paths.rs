//! Names like `steps.pick.result.title`, and the parts of a value that they lead to.

use serde_json::Value;

/// The step that a name like `steps.pick.result.title` is about, and the path into its result.
pub fn step_and_path(name: &str) -> Option<(&str, &str)> {
    let (step, path) = name.strip_prefix("steps.")?.split_once(".result")?;
    (path.is_empty() || path.starts_with('.')).then_some((step, path))
}

/// A value from outside the flow, escaped so that `with_results` gives it back as it is. GitHub
/// Actions, for one, writes `${{ steps.build.result }}` too.
pub(super) fn as_literal(value: &str) -> String {
    let mut parts = value.split("{{");
    let mut literal = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let names_a_result = part
            .split_once("}}")
            .is_some_and(|(name, _)| step_and_path(name.trim()).is_some());
        literal += if names_a_result { "\\{{" } else { "{{" };
        literal += part;
    }
    literal
}

/// `path` is empty, or like `.sections.0.title`.
pub(super) fn part_of<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    value.pointer(&path.replace('.', "/"))
}

/// A text is itself, and any other value is its JSON.
pub(super) fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
