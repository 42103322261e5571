//! What the walls add to the start of an agent's attempt, through the binary.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::figures::{Sample, median, verdict};
use crate::processes::{relevo, succeed};

const TARGET_MS: f64 = 25.0;
/// The hook is the last thing before the work, and runs outside the walls. So the time from it to the
/// work's first command holds all of the raising of the walls.
const SETTINGS: &str = "harness = 'script'
harnesses.script.command = ['sh', 'agent.sh']
hooks.before_attempt = 'exec date +%s%N >> hooks'";
const AGENT: &str = "date +%s%N | tee \"$RELEVO_OUTPUT\" >> starts";

/// The command line of `confinement`.
#[derive(clap::Args)]
pub struct Args {
    /// Attempts in one run
    #[arg(long, default_value_t = 50)]
    count: usize,
    /// Runs of each side; medians are reported
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Notes in the workspace, a hundred to a folder
    #[arg(long, default_value_t = 2000)]
    notes: usize,
}

/// Runs the benchmark and prints its figures.
pub fn run(args: &Args) {
    let mut confined = Vec::new();
    let mut bare = Vec::new();
    for _ in 0..args.rounds {
        confined.push(start_ms(args, ""));
        bare.push(start_ms(args, "confine = false"));
    }
    let added = median(&confined) - median(&bare);
    println!(
        "An agent starts in {:.1} ms confined and {:.1} ms bare, {}: {added:.1} ms more; {TARGET_MS} ms, {}",
        median(&confined),
        median(&bare),
        Sample::ratios(&confined, &bare).as_ratio(),
        verdict(added <= TARGET_MS)
    );
}

/// The median over one run's attempts.
fn start_ms(args: &Args, more_settings: &str) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    succeed(relevo(root).arg("init"));
    fill_workspace(root, args.notes);
    fs::write(
        root.join("relevo.toml"),
        format!("{SETTINGS}\n{more_settings}"),
    )
    .unwrap();
    let card = json!({"title": "t", "agent": "work", "outputs": "out"});
    fs::write(
        root.join("cards.jsonl"),
        format!("{card}\n").repeat(args.count),
    )
    .unwrap();
    succeed(relevo(root).arg("import").arg(root.join("cards.jsonl")));
    succeed(relevo(root).args(["run", "-j1"]));

    let hooks = times_in(&root.join("hooks"));
    let starts = times_in(&root.join("starts"));
    assert_eq!((hooks.len(), starts.len()), (args.count, args.count));
    let gaps = hooks
        .iter()
        .zip(starts)
        .map(|(hook, start)| (start - hook) as f64 / 1e6);
    gaps.collect::<Sample>().median()
}

fn fill_workspace(root: &Path, notes: usize) {
    succeed(Command::new("git").args(["init", "-q"]).arg(root));
    fs::create_dir_all(root.join("agents")).unwrap();
    fs::write(root.join("agents/work.md"), "---\n---\nWork.").unwrap();
    fs::write(root.join("agent.sh"), AGENT).unwrap();
    for number in 0..notes {
        let folder = root.join(format!("notes/{}", number / 100));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{number}.md")), "A note.").unwrap();
    }
}

fn times_in(file: &Path) -> Vec<u64> {
    let text = fs::read_to_string(file).unwrap();
    text.lines().map(|time| time.parse().unwrap()).collect()
}
