//! `relevo board`: the open conditions, the counts, the workers, and a few cards of each state.

use relevo_core::{CardState, Counts, Reason, Result};
use relevo_projections::{Board, WorkerView};

use super::arguments::pin_moment;
use super::context::Context;
use crate::output::{card_table, count, one_line, print};

/// The arguments of `relevo board`, which are also the query of its request.
#[derive(clap::Args, Default, serde::Serialize)]
pub struct Args {
    /// As it was at this time, or just after this event
    #[arg(long, value_name = "TIME|SEQ")]
    at: Option<String>,
}

/// Shows the board.
pub fn run(context: &Context, mut args: Args) -> Result<()> {
    pin_moment(&mut args.at)?;
    let board: Board = context.client()?.get("/v1/board", args)?;
    context.show(&board, print_board);
    Ok(())
}

fn print_board(board: &Board) {
    for condition in &board.conditions {
        print(describe_condition(condition));
    }
    print(summary(board));
    for worker in &board.workers {
        print(describe_worker(worker));
    }
    card_table(&board.cards).print();
    let in_each_state = CardState::ALL.map(|state| cards_in(&board.counts, state));
    let hidden = in_each_state.iter().sum::<u64>() - board.cards.len() as u64;
    if hidden > 0 {
        let others = count(hidden, "other card");
        print(format!("and {others}; `relevo list` shows them all"));
    }
}

fn describe_condition(condition: &Reason) -> String {
    let mut line = format!("! {}", condition.message);
    if let Some(hint) = &condition.hint {
        line += &format!("; {hint}");
    }
    one_line(&line)
}

fn describe_worker(view: &WorkerView) -> String {
    let worker = &view.worker;
    let mut line = format!("worker {}: ", worker.name);
    if worker.lost.is_some() {
        line += "lost";
    } else {
        line += &format!("{} of {} slots busy", view.cards.len(), worker.slots);
    }
    let mut add_list = |label: &str, names: &[String]| {
        if !names.is_empty() {
            line += &format!("; {label}: {}", names.join(", "));
        }
    };
    add_list("tags", &worker.tags);
    add_list("harnesses", &worker.harnesses);
    add_list("down", &view.harnesses_down);
    one_line(&line)
}

fn cards_in(counts: &Counts, state: CardState) -> u64 {
    match state {
        CardState::Pending => counts.pending,
        CardState::Running => counts.running,
        CardState::Waiting => counts.waiting,
        CardState::Blocked => counts.blocked,
        CardState::Done => counts.done,
        CardState::Failed => counts.failed,
        CardState::Cancelled => counts.cancelled,
    }
}

/// The counts on one line, like `3 pending (1 stuck), 2 done`.
pub fn summary(board: &Board) -> String {
    let stuck = board.counts.stuck;
    let mut parts = Vec::new();
    for state in CardState::ALL {
        let cards = cards_in(&board.counts, state);
        if cards == 0 {
            continue;
        }
        if state == CardState::Pending && stuck > 0 {
            parts.push(format!("{cards} pending ({stuck} stuck)"));
        } else {
            parts.push(format!("{cards} {state}"));
        }
    }
    let mut line = if parts.is_empty() {
        "no cards".to_owned()
    } else {
        parts.join(", ")
    };
    if board.paused {
        line += "; the board is paused";
    }
    line
}
