//! What the session prints, which is the attempt's transcript.

use serde_json::Value;

/// One event a line.
pub(super) fn print(event: Value) {
    println!("{event}");
}
