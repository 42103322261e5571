//! Reading and checking what commands print.

use serde_json::Value;

/// Splits a command line at its spaces. It knows no quotes.
pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// Parses each line as JSON.
#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// A value that must be a string.
#[track_caller]
pub fn text(value: &Value) -> &str {
    match value {
        Value::String(text) => text,
        other => panic!("{other} is not a string"),
    }
}

/// A value that must be an array.
#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        other => panic!("{other} is not an array"),
    }
}

/// One field of each row, as a JSON array.
pub fn column(rows: &[Value], field: &str) -> Value {
    rows.iter().map(|row| row[field].clone()).collect()
}

/// Fails unless each part is in the text.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Fails if any part is in the text.
#[track_caller]
pub fn assert_has_none(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}
