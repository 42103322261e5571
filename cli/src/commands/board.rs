use relevo_core::{CardState, Counts, Result};
use relevo_projections::{Board, WorkerView};

use super::Context;
use super::context::pin_moment;
use crate::output::{card_table, count, one_line, print};

#[derive(clap::Args, Default, serde::Serialize)]
pub struct Args {
    /// As it was at this time, or just after this event
    #[arg(long, value_name = "TIME|SEQ")]
    at: Option<String>,
}

pub fn run(context: &Context, mut args: Args) -> Result<()> {
    pin_moment(&mut args.at)?;
    context.show(context.client()?.get("/v1/board", args)?, |board: Board| {
        board.conditions.iter().for_each(|condition| {
            print(one_line(&format!(
                "! {}{}",
                condition.message,
                condition
                    .hint
                    .as_ref()
                    .map(|hint| format!("; {hint}"))
                    .unwrap_or_default()
            )))
        });
        print(summary(&board));
        board
            .workers
            .iter()
            .for_each(|worker| print(one_line(&describe(worker))));
        card_table(&board.cards, true).print();
        let hidden = by_state(&board.counts).iter().sum::<u64>() - board.cards.len() as u64;
        if hidden > 0 {
            print(format!(
                "and {}; `relevo list` shows them all",
                count(hidden, "other card")
            ));
        }
    });
    Ok(())
}

fn describe(
    WorkerView {
        worker,
        cards,
        harnesses_down,
        ..
    }: &WorkerView,
) -> String {
    let doing = if worker.lost.is_some() {
        "lost".to_owned()
    } else {
        format!("{} of {} slots busy", cards.len(), worker.slots)
    };
    let lists = [
        ("tags", &worker.tags),
        ("harnesses", &worker.harnesses),
        ("down", harnesses_down),
    ]
    .into_iter()
    .filter(|(_, names)| !names.is_empty());
    lists.fold(
        format!("worker {}: {doing}", worker.name),
        |line, (what, names)| format!("{line}; {what}: {}", names.join(", ")),
    )
}

fn by_state(counts: &Counts) -> [u64; CardState::ALL.len()] {
    [
        counts.pending,
        counts.running,
        counts.waiting,
        counts.blocked,
        counts.done,
        counts.failed,
        counts.cancelled,
    ]
}

/// Like `3 pending (1 stuck), 2 done`.
pub fn summary(board: &Board) -> String {
    let present = CardState::ALL
        .into_iter()
        .zip(by_state(&board.counts))
        .filter(|(_, cards)| *cards > 0);
    let parts = present.map(|(state, cards)| match board.counts.stuck {
        stuck @ 1.. if state == CardState::Pending => format!("{cards} pending ({stuck} stuck)"),
        _ => format!("{cards} {state}"),
    });
    let parts = Some(parts.collect::<Vec<_>>().join(", ")).filter(|parts| !parts.is_empty());
    parts.unwrap_or_else(|| "no cards".to_owned())
        + if board.paused {
            "; the board is paused"
        } else {
            ""
        }
}
