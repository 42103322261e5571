//! Arguments that several commands take.
//!
//! A time like `yesterday` or `2h` is *pinned* before it is sent: it is replaced by the instant that
//! it means here and now. A server may be in another zone, and the instant must not move between
//! the pages of a list.

use relevo_core::{Result, Seq};
use relevo_definitions::times::{Toward, parse_time};

/// The one card that a command is about.
#[derive(clap::Args)]
pub struct CardArg {
    /// The card's id or key
    #[arg(value_name = "ID")]
    pub card: String,
}

/// Pins the values of `--since` and `--until`.
pub fn pin_period(since: &mut Option<String>, until: &mut Option<String>) -> Result<()> {
    if let Some(text) = since {
        pin(text, "--since")?;
    }
    if let Some(text) = until {
        pin(text, "--until")?;
    }
    Ok(())
}

/// Pins the value of `--at`, unless it is the number of an event.
pub fn pin_moment(at: &mut Option<String>) -> Result<()> {
    match at {
        Some(text) if text.parse::<Seq>().is_err() => pin(text, "--at"),
        _ => Ok(()),
    }
}

fn pin(text: &mut String, flag: &str) -> Result<()> {
    let time = parse_time(text, Toward::Past).map_err(|error| error.at(flag))?;
    *text = time.to_string();
    Ok(())
}
