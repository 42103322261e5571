//! What recording a vault adds to each side of an agent's attempt, beside `git status` on that vault.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::figures::{Sample, median, seconds, verdict};
use crate::processes::{relevo, succeed};

const TARGET_RATIO: f64 = 2.0;
const NOTES_CHANGED: usize = 10;
const SETTINGS: &str = "harness = 'script'\nharnesses.script.command = ['sh', 'agent.sh']";
const AGENT: &str =
    "for note in $NOTES; do echo \"card $RELEVO_CARD\" >> $note; done; relevo complete";

/// The command line of `record`.
#[derive(clap::Args)]
pub struct Args {
    /// Notes in the vault, a hundred to a folder
    #[arg(long, default_value_t = 50_000)]
    notes: usize,
    /// Attempts of each kind; medians are reported
    #[arg(long, default_value_t = 15)]
    rounds: usize,
}

/// The milliseconds that the engine takes around one attempt's work.
struct Sides {
    before: f64,
    after: f64,
}

/// Runs the benchmark and prints its figures.
pub fn run(args: &Args) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fill_vault(root, args.notes);
    let first = attempt(root, &[], "--record=true");
    println!(
        "The first record of {} notes takes {:.1} s.",
        args.notes,
        first.before / 1000.0
    );

    let stored_before = bytes_in(&root.join(".relevo/blobs"));
    let mut git = Vec::new();
    let mut before = Vec::new();
    let mut after = Vec::new();
    let mut changed_bytes = 0;
    for round in 0..args.rounds {
        let spread = (0..NOTES_CHANGED)
            .map(|index| (index * args.notes / NOTES_CHANGED + round) % args.notes);
        let notes: Vec<_> = spread.map(note_path).collect();
        // The recorded attempt then finds ten changed notes on either side.
        let bare = attempt(root, &notes, "--record=false");
        let recorded = attempt(root, &notes, "--record=true");
        before.push(recorded.before - bare.before);
        after.push(recorded.after - bare.after);
        git.push(1000.0 * seconds(|| git_in(root, &["status", "--porcelain"])));
        changed_bytes += 2 * notes
            .iter()
            .map(|note| root.join(note).metadata().unwrap().len())
            .sum::<u64>();
    }
    for (side, added) in [("before", before), ("after", after)] {
        let ratios = Sample::ratios(&added, &git);
        println!(
            "Recording adds {:.0} ms {side} the work, and git status takes {:.0} ms: {}; {TARGET_RATIO}x, {}",
            median(&added),
            median(&git),
            ratios.as_ratio(),
            verdict(ratios.median() <= TARGET_RATIO)
        );
    }
    let grown = bytes_in(&root.join(".relevo/blobs")) - stored_before;
    let ratio = grown as f64 / changed_bytes as f64;
    println!(
        "The recorded files grew by {grown} bytes for {changed_bytes} of new versions: {ratio:.2}x; {TARGET_RATIO}x, {}",
        verdict(ratio <= TARGET_RATIO)
    );
}

fn attempt(root: &Path, notes: &[String], flag: &str) -> Sides {
    let notes = format!("NOTES={}", notes.join(" "));
    let id = stdout_of(relevo(root).args(["add", "t", "--agent", "work", "--env", &notes, flag]));
    succeed(relevo(root).arg("run"));
    let events = stdout_of(relevo(root).args(["events", "--json", "--card", id.trim()]));
    let events: Vec<Value> = events
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let time_of = |kind: &str| {
        let event = events.iter().find(|event| event["kind"] == kind).unwrap();
        serde_json::from_value::<relevo_core::Time>(event["time"].clone())
            .unwrap()
            .millis() as f64
    };
    if let Some(changed) = events.iter().find(|event| event["kind"] == "files_changed") {
        assert_eq!(changed["changes"]["changed"], NOTES_CHANGED);
    }
    Sides {
        before: time_of("briefed") - time_of("claimed"),
        after: time_of("completed") - time_of("measured"),
    }
}

fn fill_vault(root: &Path, notes: usize) {
    succeed(relevo(root).arg("init"));
    fs::write(root.join("relevo.toml"), SETTINGS).unwrap();
    fs::create_dir_all(root.join("agents")).unwrap();
    fs::write(root.join("agents/work.md"), "---\n---\nWork.").unwrap();
    fs::write(root.join("agent.sh"), AGENT).unwrap();
    for number in 0..notes {
        let path = root.join(note_path(number));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("A line of note {number}.\n").repeat(50)).unwrap();
    }
    git_in(root, &["init", "-q"]);
    git_in(root, &["add", "-A"]);
    git_in(
        root,
        &[
            "-c",
            "user.name=bench",
            "-c",
            "user.email=bench@example.org",
            "-c",
            "gc.auto=0",
            "commit",
            "-qm",
            "notes",
        ],
    );
}

fn note_path(number: usize) -> String {
    format!("notes/{}/{number}.md", number / 100)
}

fn git_in(root: &Path, arguments: &[&str]) {
    stdout_of(Command::new("git").args(arguments).current_dir(root));
}

fn stdout_of(command: &mut Command) -> String {
    let output = command
        .stdout(std::process::Stdio::piped())
        .output()
        .unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn bytes_in(folder: &Path) -> u64 {
    let size_of = |entry: fs::DirEntry| match entry.metadata().unwrap() {
        found if found.is_dir() => bytes_in(&entry.path()),
        found => found.size(),
    };
    folder
        .read_dir()
        .unwrap()
        .map(Result::unwrap)
        .map(size_of)
        .sum()
}
