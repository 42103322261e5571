//! Writing to stdout and stderr.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};
use indicatif::ProgressBar;
use relevo_core::Error;
use relevo_host::wording::{is_unsafe, plain};
use serde::Serialize;
use serde_json::json;

use crate::exit;

/// Who reads a command's output.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// Sentences and tables, for people.
    #[default]
    Text,
    /// One JSON object a line, for programs.
    Json,
}

/// Prints a line of data.
pub fn print(text: impl AsRef<str>) {
    let line = format!("{}\n", plain(text.as_ref()));
    write_stdout(line.as_bytes());
}

/// Prints one line of JSON for each value.
pub fn print_json<T: Serialize>(values: impl IntoIterator<Item = T>) {
    let mut lines = String::new();
    for value in values {
        lines += &serde_json::to_string(&value).expect("views are JSON");
        lines.push('\n');
    }
    if lines.contains(is_unsafe) {
        lines = escape_unsafe(&lines);
    }
    write_stdout(lines.as_bytes());
}

/// serde escapes only some of the characters that a terminal acts on. This escapes the others.
fn escape_unsafe(json: &str) -> String {
    let mut escaped = String::new();
    for character in json.chars() {
        if is_unsafe(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Prints a file or a log. A pipe or a file gets the bytes as they are; a terminal gets them as
/// text.
pub fn write_content(bytes: &[u8]) {
    if io::stdout().is_terminal() {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        write_stdout(plain(&text).as_bytes());
    } else {
        write_stdout(bytes);
    }
}

/// Ends the process if the output cannot be written.
fn write_stdout(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        // The reader has all that it wants, as with `relevo list | head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            say(format!("error: cannot write the output: {error}"));
            std::process::exit(exit::FAILED.into());
        }
    }
}

/// Tells the person something that is not data.
pub fn say(text: impl AsRef<str>) {
    write_stderr(&plain(text.as_ref()));
}

/// Shows an error, with its place and its hint.
pub fn report(error: &Error, form: Form) {
    if form == Form::Json {
        say(json!({ "error": error }).to_string());
        return;
    }
    say_labelled("error:", AnsiColor::Red, error.message());
    if let Some(place) = error.place() {
        say_labelled(" -->", AnsiColor::Blue, place);
    }
    if let Some(hint) = error.hint() {
        say_labelled("hint:", AnsiColor::Cyan, hint);
    }
}

fn say_labelled(label: &str, colour: AnsiColor, text: &str) {
    let allows_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let style = if allows_colour && io::stderr().is_terminal() {
        colour.on_default().bold()
    } else {
        Style::new()
    };
    write_stderr(&format!("{style}{label}{style:#} {}", plain(text)));
}

fn write_stderr(line: &str) {
    // If stderr cannot be written, there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Shows a spinner on a terminal while the work lasts.
pub fn with_spinner<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(message);
    spinner.enable_steady_tick(Duration::from_millis(120));
    let result = work();
    spinner.finish_and_clear();
    result
}
