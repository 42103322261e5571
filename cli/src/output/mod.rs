//! What reaches the terminal. Data goes to stdout, everything else to stderr, and users' text stays text.

mod table;

use std::io::{self, Write};
use std::time::Duration;

use chrono::{DateTime, Local, Utc};
use clap::builder::styling::{AnsiColor, Style};
use indicatif::ProgressBar;
use relevo_core::{Error, Time};
use serde::Serialize;

use relevo_host::wording::is_unsafe;
pub use relevo_host::wording::{count, one_line, plain};
pub use table::{Table, card_table, event_table, state_word};

fn write_bytes(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            say(format!("error: cannot write the output: {error}"));
            std::process::exit(1);
        }
    }
}

/// A pipe or a file gets the bytes as they are; a terminal gets them as text.
pub fn write_content(bytes: &[u8]) {
    match io::IsTerminal::is_terminal(&io::stdout()) {
        true => {
            write_bytes(plain(&String::from_utf8_lossy(bytes).replace("\r\n", "\n")).as_bytes())
        }
        false => write_bytes(bytes),
    }
}

pub fn print(text: impl AsRef<str>) {
    write_bytes(format!("{}\n", plain(text.as_ref())).as_bytes());
}

/// One line of JSON for each.
pub fn print_json<T: Serialize>(values: impl IntoIterator<Item = T>) {
    let lines: String = values
        .into_iter()
        .map(|value| serde_json::to_string(&value).expect("views are JSON") + "\n")
        .collect();
    // JSON escapes only some of what a terminal acts on.
    let escape = |c: char| {
        if is_unsafe(c) {
            format!("\\u{:04x}", c as u32)
        } else {
            c.to_string()
        }
    };
    write_bytes(
        if lines.contains(is_unsafe) {
            lines.chars().map(escape).collect()
        } else {
            lines
        }
        .as_bytes(),
    );
}

pub fn say(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", plain(text.as_ref()));
}

pub fn report(error: &Error, json: bool) {
    if json {
        return say(serde_json::json!({ "error": error }).to_string());
    }
    say_labelled("error:", AnsiColor::Red, error.message());
    error
        .place()
        .inspect(|place| say_labelled(" -->", AnsiColor::Blue, place));
    error
        .hint()
        .inspect(|hint| say_labelled("hint:", AnsiColor::Cyan, hint));
}

fn say_labelled(label: &str, colour: AnsiColor, text: &str) {
    let has_colour = io::IsTerminal::is_terminal(&io::stderr())
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let style = if has_colour {
        colour.on_default().bold()
    } else {
        Style::new()
    };
    let _ = writeln!(io::stderr(), "{style}{label}{style:#} {}", plain(text));
}

pub fn local_time(time: Time) -> String {
    DateTime::<Utc>::from(time)
        .with_timezone(&Local)
        .format("%Y-%m-%d %H:%M:%S")
        .to_string()
}

/// Shows a spinner on a terminal while the work lasts.
pub fn with_spinner<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(message);
    spinner.enable_steady_tick(Duration::from_millis(120));
    let result = work();
    spinner.finish_and_clear();
    result
}
