//! `relevo store move`: from redb to PostgreSQL, or back.

use relevo_core::{Head, Result};
use relevo_host::moving::{to_postgres, to_redb};
use serde_json::json;

use super::context::Context;
use crate::output::{count, say, with_spinner};

/// The verbs of `relevo store`.
#[derive(clap::Subcommand)]
pub enum Verb {
    /// Move the board to the database that `store.url` names, or from it to this folder; stop every
    /// server first
    Move { to: Place },
}

/// Where a board can be kept.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Place {
    Postgres,
    Redb,
}

/// Moves the board, and says what is left for the person to do or to know.
pub fn run(context: &Context, Verb::Move { to }: Verb) -> Result<()> {
    let workspace = context.waiting_client()?.own_workspace()?;
    match to {
        Place::Postgres => {
            let moved = with_spinner("moving", || to_postgres(&workspace))?;
            let remark = match moved.old_copy {
                Some(folder) => format!("the old copy is in {}", folder.display()),
                None => "the board is in the database".to_owned(),
            };
            show_moved(context, moved.head, &remark);
        }
        Place::Redb => {
            let head = with_spinner("moving", || to_redb(&workspace))?;
            show_moved(context, head, "now remove `store.url` from relevo.toml");
        }
    }
    Ok(())
}

fn show_moved(context: &Context, head: Head, remark: &str) {
    context.show(json!({ "events": head.seq(), "head": head.hash() }), |_| {
        let events = count(head.seq(), "event");
        say(format!("moved {events}, head {}; {remark}", head.hash()));
    });
}
