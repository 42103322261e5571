//! One large board through its life, beside a small one.
//!
//! The boards are filled, worked and drained through the library, in `open`. Then they are closed,
//! and `closed` times the binary on them. Most targets say that the large board may be only a
//! little slower than the small one.

mod closed;
mod open;
mod pair;

use std::path::PathBuf;
use std::process;
use std::time::Instant;

use self::pair::Pair;
use crate::figures::verdict;
use crate::processes::peak_megabytes;
use crate::queues::Embedded;
use crate::workload::{Board, Shape};

const MOST_LEASES: u64 = 1_000_000;

/// The command line of `scale`.
#[derive(clap::Args)]
pub struct Args {
    /// Cards on the large board
    #[arg(long, default_value_t = 10_000_000)]
    cards: u64,
    /// What the cards have besides their titles
    #[arg(long, value_enum, default_value = "plain")]
    shape: Shape,
    /// Also times stats and exports, which read every card
    #[arg(long)]
    exports: bool,
    /// The binary of release 0.1.0, whose rebuild of the same log is the one to beat
    #[arg(long)]
    baseline: Option<PathBuf>,
}

/// Runs the benchmark and prints its figures.
pub fn run(args: &Args) {
    // The large board comes first, so that the peak of memory is its own.
    let large = fill_large(args.shape, args.cards);
    let small = Board::filled(Embedded::new(args.shape), open::SMALL_CARDS);
    let boards = Pair { small, large };
    open::compare_dispatch(&boards);
    open::time_rescue(
        &boards.large.queue.engine,
        MOST_LEASES.min(args.cards / 10),
        args.shape,
    );

    let workspaces = boards.map(open::drain);
    closed::compare_lookups(&workspaces);
    if args.exports {
        closed::time_exports(&workspaces);
    }
    closed::compare_start_up(&workspaces);
    closed::time_rebuild(workspaces.large.folder.path(), args.baseline.as_deref());
}

fn fill_large(shape: Shape, cards: u64) -> Board<Embedded> {
    let start = Instant::now();
    let board = Board::filled(Embedded::new(shape), cards);
    let elapsed = start.elapsed();
    let peak = peak_megabytes(process::id()).unwrap_or(f64::NAN);
    // The target is 150 MB, and 64 bytes for each card.
    let most = 150.0 + 64.0 * cards as f64 / 1e6;
    println!(
        "{cards} {shape:?} cards added in {elapsed:.1?}; peak memory {peak:.0} MB; {most:.0} MB, {}",
        verdict(peak <= most)
    );
    board
}
