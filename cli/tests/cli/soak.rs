//! Cards arrive while the server, keepers and workers are killed at random. It is not part of the usual run:
//! docs/reliability.md has its command. `RELEVO_SOAK_SECONDS` changes its length.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use crate::needs;
use crate::support::*;

/// The lock is held by every process of an attempt, so a twin cannot get it. `flock` itself may be the one killed.
const LOCK: &str = r#"exec 9> locks/$RELEVO_CARD
    flock -n 9 || { status=$?; [ $status -gt 128 ] || echo $RELEVO_CARD >> twins; exit $status; }"#;

const WORK: &str = r#". ./lock.sh
    sleep 0.$((RELEVO_CARD % 7)); relevo milestone half; [ $((RELEVO_CARD % 97)) != 0 ] && echo $RELEVO_CARD > $RELEVO_OUTPUT"#;

/// Its main harness is signed out for a few seconds of each minute.
const AGENT: &str = r#"[ "$1" = main ] && [ $(($(date +%s) % 60)) -lt 4 ] && exit 77
 [ -n "$RELEVO_PROBE" ] && exit 0
 . ./lock.sh
 if grep -q ^Direct; then for child in a b; do relevo add $child --key $child --agent helper; done; fi
 sleep 0.2; relevo complete"#;

/// The processes of this workspace's attempts, each with its parent.
fn workers(space: &Space) -> Vec<(u32, u32)> {
    let marker = format!("RELEVO_ATTEMPT_DIR={}/", space.root.display());
    let pids = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let ours = pids.filter(|pid: &u32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|env| String::from_utf8_lossy(&env).contains(&marker))
    });
    ours.filter_map(|pid| Some((pid, status(pid, "PPid")? as u32)))
        .collect()
}

fn status(pid: u32, field: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    text.lines().find_map(|line| {
        line.strip_prefix(field)?
            .trim_start_matches(':')
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    })
}

fn is_keeper(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.ends_with(b"\0keeper\0"))
}

fn cpu_ticks(pid: u32) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<u64>().unwrap())
        .sum()
}

#[test]
#[ignore = "takes ten minutes"]
fn soak() {
    needs::programs(&["flock"]);
    let length = Duration::from_secs(
        std::env::var("RELEVO_SOAK_SECONDS").map_or(600, |seconds| seconds.parse().unwrap()),
    );
    let space = Space::new();
    space.write("locks/.keep", "");
    space.write("relevo.toml", "round = '1s'\nharness = ['main', 'spare']\nharnesses.main.command = ['sh', 'agent.sh', 'main']\nharnesses.spare.command = ['sh', 'agent.sh']");
    space.write("lock.sh", LOCK);
    space.write("agent.sh", AGENT);
    space.write(
        "agents/director.md",
        "---\nspawns: helper\nbackoff: 200ms\n---\nDirect.",
    );
    space.write("agents/helper.md", "---\nbackoff: 200ms\n---\nHelp.");
    space.write(
        "flows/minutely.md",
        "---\nschedule: '* * * * *'\ncatch_up: all\nsteps:\n  a: {agent: director}\n  b: {run: 'true', after: a}\n---",
    );
    let (mut server, start, mut cards) = (space.serve(), Instant::now(), 0u64);
    let (mut kills, mut keepers, mut samples) = (
        BTreeMap::<&str, u32>::new(),
        std::collections::BTreeSet::new(),
        Vec::new(),
    );
    while start.elapsed() < length {
        let card = |n: u64| json!({"title": "job", "run": WORK, "outputs": format!("out/{n}"), "key": format!("k{n}"), "after": Vec::from_iter(n.is_multiple_of(5).then(|| format!("k{}", n - 1))), "backoff": "200ms"});
        cards += 1;
        let directed =
            json!({"title": "directed", "key": format!("k{cards}"), "agent": "director"});
        space.write(
            "card.jsonl",
            if cards.is_multiple_of(12) {
                directed
            } else {
                card(cards)
            }
            .to_string(),
        );
        space.ok(&["import", "card.jsonl"]);
        let running = workers(&space);
        keepers.extend(
            running
                .iter()
                .map(|&(_, parent)| parent)
                .filter(|&pid| is_keeper(pid)),
        );
        // For the second half one server stays, so that a leak has time to show.
        let second_half = start.elapsed() > length / 2;
        let victim = match (fastrand::u8(..40), fastrand::choice(running)) {
            (0, _) if !second_half => Some(("server", server.0.id())),
            (1..=2, Some((worker, _))) => Some(("worker", worker)),
            (3..=4, Some((_, parent))) if is_keeper(parent) => Some(("keeper", parent)),
            _ => None,
        };
        if let Some((what, pid)) = victim {
            let _ = rustix::process::kill_process(
                rustix::process::Pid::from_raw(pid as i32).unwrap(),
                Signal::KILL,
            );
            *kills.entry(what).or_default() += 1;
            if what == "server" {
                server = space.serve();
            }
        }
        if second_half {
            let descriptors = fs::read_dir(format!("/proc/{}/fd", server.0.id()))
                .unwrap()
                .count() as u64;
            samples.push([status(server.0.id(), "VmRSS").unwrap(), descriptors]);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    space.ok(&["pause", "minutely"]);
    space.write(
        "flows/minutely.md",
        space
            .read("flows/minutely.md")
            .replace("catch_up: all", "enabled: false"),
    );
    space.ok(&["resume", "minutely"]);
    space.relevo(&["run"]);
    until("no worker or keeper is left", || {
        workers(&space).is_empty() && !keepers.iter().any(|&pid| is_keeper(pid))
    });
    let mut endings = BTreeMap::<String, u64>::new();
    let all = space.lines(&["list"]);
    for card in &all {
        let explained = card["state"] == "done"
            || card["state"] == "cancelled"
            || ((card["state"] == "failed" || card["stuck"] == true)
                && card["reason"]["message"].is_string());
        assert!(explained, "{card}");
        *endings
            .entry(format!("{} {}", card["state"], card["reason"]["code"]))
            .or_default() += 1;
    }
    let added = all
        .iter()
        .filter(|card| card["key"].as_str().is_some_and(|key| key.starts_with('k')))
        .count();
    assert_eq!(added as u64, cards);
    let twins: Vec<_> = space
        .read("twins")
        .lines()
        .map(|card| space.ok(&["events", "--card", card]))
        .collect();
    assert!(
        twins.is_empty(),
        "these had two live attempts:\n{}",
        twins.join("\n")
    );
    let firings = space.lines(&["events", "--kind", "schedule_fired"]);
    let planned: Vec<_> = firings
        .iter()
        .map(|event| {
            event["planned"]
                .as_str()
                .unwrap()
                .parse::<relevo_core::Time>()
                .unwrap()
                .millis()
        })
        .collect();
    assert!(
        planned.len() as u64 + 1 >= length.as_secs() / 60
            && planned.windows(2).all(|pair| pair[1] - pair[0] == 60_000),
        "{planned:?}"
    );
    let [wakes, outages] =
        ["woken", "harness_down"].map(|kind| space.lines(&["events", "--kind", kind]).len());
    println!(
        "{} cards in all, {} firings, {wakes} wakes, {outages} outages",
        all.len(),
        planned.len()
    );
    assert!(wakes > 0 && outages > 0);
    space.ok(&["verify"]);
    let mean = |quarter: usize, column: usize| {
        samples
            .chunks_exact(samples.len() / 4)
            .nth(quarter)
            .map(|part| part.iter().map(|sample| sample[column]).sum::<u64>() / part.len() as u64)
            .unwrap()
    };
    let ([memory, descriptors], ticks) = (
        [0, 1].map(|column| [0, 1, 2, 3].map(|quarter| mean(quarter, column))),
        cpu_ticks(server.0.id()),
    );
    space.rounds(20);
    let (idle_kb, idle_ticks) = (
        status(server.0.id(), "VmRSS").unwrap(),
        cpu_ticks(server.0.id()) - ticks,
    );
    println!(
        "{cards} cards: {endings:?}\nkills: {kills:?}\nthe last server by quarter: {memory:?} kB, {descriptors:?} descriptors"
    );
    println!(
        "idle: {idle_kb} kB, {idle_ticks} hundredths of a second of CPU in 20 rounds of a second"
    );
    assert!(
        memory[3] < memory[1] + 1536
            && descriptors[3] <= descriptors[1] + 4
            && idle_kb * 1024 < 60_000_000
    );
}
