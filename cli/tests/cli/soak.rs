//! Cards arrive while the server, keepers and workers are killed at random.
//!
//! It is not part of the usual run: docs/reliability.md has its command. `RELEVO_SOAK_SECONDS`
//! changes its length.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, Instant};

use relevo_core::Time;
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use crate::needs;
use crate::repository::git;
use crate::support::{Process, Space, text, until, words};

/// The most memory that an idle server may take.
const IDLE_BYTES: u64 = 60_000_000;

/// How much the server's mean memory may rise from the second quarter of its life to the last.
const GROWTH_KB: u64 = 1536;

/// The same, for its open descriptors.
const GROWTH_DESCRIPTORS: u64 = 4;

/// Of this many cards, one is there to be undone and one to be merged.
const UNDO_EVERY: u64 = 60;

const SETTINGS: &str = "
    round = '1s'
    harness = ['main', 'spare']
    harnesses.main.command = ['sh', 'agent.sh', 'main']
    harnesses.spare.command = ['sh', 'agent.sh']";

const FLOW: &str = "---
schedule: '* * * * *'
catch_up: all
steps:
  a: {agent: director}
  b: {run: 'true', after: a}
---";

/// Every process of an attempt holds the lock, so a twin cannot get it. A status above 128 means
/// that `flock` itself was killed, and shows no twin.
const LOCK: &str = r#"exec 9> locks/$RELEVO_CARD
    flock -n 9 || { status=$?; [ $status -gt 128 ] || echo $RELEVO_CARD >> twins; exit $status; }"#;

/// One card in 97 always fails.
const WORK: &str = r#". ./lock.sh
    sleep 0.$((RELEVO_CARD % 7)); relevo milestone half
    [ $((RELEVO_CARD % 97)) != 0 ] && echo $RELEVO_CARD > $RELEVO_OUTPUT"#;

/// Its main harness is signed out for a few seconds of each minute.
const AGENT: &str = r#"[ "$1" = main ] && [ $(($(date +%s) % 60)) -lt 4 ] && exit 77
    [ -n "$RELEVO_PROBE" ] && exit 0
    . ./lock.sh
    if grep -q ^Direct; then
        for child in a b; do relevo add $child --key $child --agent helper; done
    fi
    sleep 0.2; relevo complete"#;

#[test]
#[ignore = "takes ten minutes, and needs flock"]
fn soak() {
    needs::programs(&["flock"]);
    let length = match std::env::var("RELEVO_SOAK_SECONDS") {
        Ok(seconds) => Duration::from_secs(seconds.parse().unwrap()),
        Err(_) => Duration::from_secs(600),
    };
    let mut soak = Soak::start();
    let start = Instant::now();
    while start.elapsed() < length {
        // For the second half one server stays, so that a leak has time to show.
        let is_second_half = start.elapsed() > length / 2;
        soak.add_card();
        soak.maybe_kill(if is_second_half {
            Victims::Attempts
        } else {
            Victims::Any
        });
        if is_second_half {
            soak.measure_server();
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    soak.finish_the_work();
    println!("kills: {:?}", soak.kills);

    soak.assert_every_card_is_explained();
    soak.assert_no_twins();
    soak.assert_every_minute_fired_once(length);
    soak.assert_directors_and_outages_took_part();
    soak.assert_merges_and_undos_are_whole();
    soak.space.ok(&["verify"]);
    soak.assert_server_is_small_and_steady();
}

struct Soak {
    server: Process,
    space: Space,
    cards_added: u64,
    /// How many of each kind of process were killed.
    kills: BTreeMap<&'static str, u32>,
    /// Every keeper that was ever seen.
    keepers: BTreeSet<u32>,
    /// Samples of the last server's memory.
    memory_kb: Vec<u64>,
    /// Samples of its open descriptors.
    descriptors: Vec<u64>,
}

#[derive(PartialEq)]
enum Victims {
    Any,
    /// Workers and keepers, but not the server.
    Attempts,
}

impl Drop for Soak {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.space.keep_folder();
            eprintln!("the workspace is kept in {}", self.space.root.display());
        }
    }
}

impl Soak {
    fn start() -> Self {
        let space = Space::new();
        space.write("relevo.toml", SETTINGS);
        space.write("locks/.keep", "");
        space.write("lock.sh", LOCK);
        space.write("agent.sh", AGENT);
        space.write(
            "agents/director.md",
            "---\nspawns: helper\nbackoff: 200ms\n---\nDirect.",
        );
        space.write("agents/helper.md", "---\nbackoff: 200ms\n---\nHelp.");
        space.write("flows/minutely.md", FLOW);
        space.write("scraps/.keep", "");
        space.shell("git init -qb main code && cd code && git config user.name t && git config user.email t@example.invalid && git commit -qm start --allow-empty");
        Self {
            server: space.serve(),
            space,
            cards_added: 0,
            kills: BTreeMap::new(),
            keepers: BTreeSet::new(),
            memory_kb: Vec::new(),
            descriptors: Vec::new(),
        }
    }

    fn add_card(&mut self) {
        self.cards_added += 1;
        self.space.import([nth_card(self.cards_added)]);
        if self.cards_added.is_multiple_of(UNDO_EVERY) {
            // It is refused if that card is still running, and takes nothing back if it has not run.
            // Other cards run all the time, so its change is always doubtful.
            self.space.relevo(&[
                "undo",
                "--doubtful",
                &format!("k{}", self.cards_added - UNDO_EVERY + 1),
            ]);
        }
    }

    /// About one time in eight, it kills something.
    fn maybe_kill(&mut self, victims: Victims) {
        let workers = workers(&self.space);
        for worker in &workers {
            if is_keeper(worker.parent) {
                self.keepers.insert(worker.parent);
            }
        }
        match (fastrand::u8(..40), fastrand::choice(workers)) {
            (0, _) if victims == Victims::Any => {
                self.kill("server", self.server.pid());
                self.server = self.space.serve();
            }
            (1..=2, Some(worker)) => self.kill("worker", worker.pid),
            (3..=4, Some(worker)) if is_keeper(worker.parent) => self.kill("keeper", worker.parent),
            _ => {}
        }
    }

    fn kill(&mut self, kind: &'static str, pid: u32) {
        // It may have ended by itself since it was chosen.
        let _ = rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
        *self.kills.entry(kind).or_default() += 1;
    }

    fn measure_server(&mut self) {
        let pid = self.server.pid();
        self.memory_kb.push(status_field(pid, "VmRSS").unwrap());
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        self.descriptors.push(descriptors as u64);
    }

    /// Switches the schedule off, and waits for every card and process to end.
    fn finish_the_work(&self) {
        let space = &self.space;
        space.ok(&["pause", "minutely"]);
        space.write(
            "flows/minutely.md",
            FLOW.replace("catch_up: all", "enabled: false"),
        );
        space.ok(&["resume", "minutely"]);
        // Some cards fail on purpose, so its status says nothing.
        space.relevo(&["run"]);
        until("no worker or keeper is left", || {
            workers(space).is_empty() && !self.keepers.iter().any(|&pid| is_keeper(pid))
        });
    }

    fn assert_every_card_is_explained(&self) {
        let cards = self.space.lines(&["list"]);
        let mut endings = BTreeMap::<String, u64>::new();
        let mut added_by_the_test = 0;
        for card in &cards {
            if card["state"] != "done" && card["state"] != "cancelled" {
                assert!(card["state"] == "failed" || card["stuck"] == true, "{card}");
                assert!(card["reason"]["message"].is_string(), "{card}");
            }
            let ending = format!("{} {}", card["state"], card["reason"]["code"]);
            *endings.entry(ending).or_default() += 1;
            if card["key"].as_str().is_some_and(|key| key.starts_with('k')) {
                added_by_the_test += 1;
            }
        }
        println!(
            "{} cards in all, {added_by_the_test} of them imported: {endings:?}",
            cards.len()
        );
        assert_eq!(added_by_the_test, self.cards_added);
    }

    fn assert_no_twins(&self) {
        let mut stories = String::new();
        for card in self.space.read("twins").lines() {
            stories += &self.space.ok(&["events", "--card", card]);
            stories += "\n";
        }
        assert!(
            stories.is_empty(),
            "these had two live attempts:\n{stories}"
        );
    }

    fn assert_every_minute_fired_once(&self, length: Duration) {
        let mut planned = Vec::new();
        for firing in self.space.events("schedule_fired") {
            let time: Time = text(&firing["planned"]).parse().unwrap();
            planned.push(time.millis());
        }
        println!("{} firings", planned.len());
        assert!(
            planned.len() as u64 + 1 >= length.as_secs() / 60,
            "{planned:?}"
        );
        for pair in planned.windows(2) {
            assert_eq!(pair[1] - pair[0], 60_000, "{planned:?}");
        }
    }

    fn assert_directors_and_outages_took_part(&self) {
        let wakes = self.space.events("woken").len();
        let outages = self.space.events("harness_down").len();
        println!("{wakes} wakes, {outages} outages");
        assert!(wakes > 0);
        assert!(outages > 0);
    }

    fn assert_merges_and_undos_are_whole(&self) {
        let cards = self.space.lines(&["list", "--state", "done"]);
        let merged: BTreeSet<_> = cards
            .iter()
            .filter(|card| card["title"] == "code")
            .map(|card| card["id"].to_string())
            .collect();
        let files = git(&self.space, "-C code ls-tree --name-only nightly");
        let on_branch: BTreeSet<_> = files.lines().map(str::to_owned).collect();
        assert!(
            !merged.is_empty() && merged.is_subset(&on_branch),
            "{merged:?} {on_branch:?}"
        );

        let undos = self.space.events("undone").len();
        println!("{} merges, {undos} undos", merged.len());
        assert!(undos > 0);
        for card in cards.iter().filter(|card| card["title"] == "careless") {
            let is_there = self
                .space
                .root
                .join(format!("scraps/{}", card["id"]))
                .exists();
            assert_eq!(is_there, card["outdated"] != true, "{card}");
        }
    }

    fn assert_server_is_small_and_steady(&self) {
        let pid = self.server.pid();
        let ticks_before = cpu_ticks(pid);
        let began = Instant::now();
        // These take longer than 20 seconds if a harness is still down.
        self.space.rounds(20);
        let idle_seconds = began.elapsed().as_secs();
        let idle_ticks = cpu_ticks(pid) - ticks_before;
        let idle_kb = status_field(pid, "VmRSS").unwrap();
        let memory = mean_by_quarter(&self.memory_kb);
        let descriptors = mean_by_quarter(&self.descriptors);
        println!("the last server by quarter: {memory:?} kB, {descriptors:?} descriptors");
        println!(
            "idle: {idle_kb} kB, {idle_ticks} hundredths of a second of CPU in {idle_seconds} s"
        );

        // The first quarter is left out, since the server's caches fill during it.
        assert!(memory[3] < memory[1] + GROWTH_KB);
        assert!(descriptors[3] <= descriptors[1] + GROWTH_DESCRIPTORS);
        assert!(idle_kb * 1024 < IDLE_BYTES);
    }
}

/// Every twelfth card is a director's, and a few are undone or merged. Of the others, every fifth comes after the one before it.
fn nth_card(n: u64) -> Value {
    let key = format!("k{n}");
    if n.is_multiple_of(12) {
        return json!({"title": "directed", "key": key, "agent": "director"});
    }
    if n % UNDO_EVERY == 1 {
        return json!({"title": "careless", "key": key, "dir": "scraps", "record": true, "locks": "scraps", "run": "echo x > $RELEVO_CARD", "backoff": "200ms"});
    }
    if n % UNDO_EVERY == 2 {
        return json!({"title": "code", "key": key, "dir": "code", "isolation": "worktree", "merge": "nightly", "run": "echo x > $RELEVO_CARD", "check": "true", "backoff": "200ms"});
    }
    let mut after = Vec::new();
    if n.is_multiple_of(5) {
        after.push(format!("k{}", n - 1));
    }
    json!({
        "title": "job",
        "key": key,
        "run": WORK,
        "outputs": format!("out/{n}"),
        "after": after,
        "backoff": "200ms",
    })
}

fn mean_by_quarter(samples: &[u64]) -> Vec<u64> {
    let mean = |quarter: &[u64]| quarter.iter().sum::<u64>() / quarter.len() as u64;
    samples.chunks_exact(samples.len() / 4).map(mean).collect()
}

/// A process of an attempt.
struct Worker {
    pid: u32,
    parent: u32,
}

/// The processes of this workspace's attempts. One that ends while it is read is left out.
fn workers(space: &Space) -> Vec<Worker> {
    let marker = format!("RELEVO_ATTEMPT_DIR={}/", space.root.display());
    let mut workers = Vec::new();
    for entry in fs::read_dir("/proc").unwrap().flatten() {
        if let Ok(pid) = entry.file_name().to_string_lossy().parse()
            && let Ok(variables) = fs::read(format!("/proc/{pid}/environ"))
            && String::from_utf8_lossy(&variables).contains(&marker)
            && let Some(parent) = status_field(pid, "PPid")
        {
            workers.push(Worker {
                pid,
                parent: parent as u32,
            });
        }
    }
    workers
}

/// A number from `/proc/PID/status`, or `None` if the process has ended.
fn status_field(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let (_, rest) = status.split_once(&format!("\n{field}:"))?;
    let number = rest.split_whitespace().next()?;
    Some(number.parse().unwrap())
}

fn is_keeper(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.ends_with(b"\0keeper\0"))
}

/// The processor time that a process has used, in hundredths of a second.
fn cpu_ticks(pid: u32) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let (_, after_name) = stat.rsplit_once(") ").unwrap();
    let fields = words(after_name);
    let in_user_mode: u64 = fields[11].parse().unwrap();
    let in_kernel: u64 = fields[12].parse().unwrap();
    in_user_mode + in_kernel
}
