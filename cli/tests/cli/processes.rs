//! Workers as processes: slots, logs, and ending whole trees.

use rustix::process::Signal;

use crate::needs;
use crate::support::{GATE, Space, assert_has, is_alive, signal, text, until};

/// A command whose first attempt starts three processes that ignore SIGTERM, and notes them in
/// `pids`. Its second attempt lists in `survivors` those that are still alive.
fn stubborn(space: &Space) -> &'static str {
    let escapee = if cfg!(target_os = "linux") {
        "(setsid sh -c 'echo $$ >> pids; exec sleep 300' &)"
    } else {
        "echo $$ >> pids"
    };
    // A zombie is not a survivor. On Linux `ps` may be missing, which would look like no survivors.
    let show_if_alive = if cfg!(target_os = "linux") {
        "grep -sv ') Z ' /proc/$pid/stat"
    } else {
        "ps -o stat= -p $pid | grep -v Z"
    };
    let script = format!(
        "if [ $RELEVO_ATTEMPT = 2 ]; then
             for pid in $(cat pids); do {show_if_alive}; done > survivors
             exit 0
         fi
         trap '' TERM
         {escapee}
         sh -c 'sleep 300 & echo $! >> pids; wait' &
         echo $$ >> pids; echo $PPID > keeper
         until [ $(wc -l < pids) = 3 ]; do sleep 0.02; done; echo > ready
         wait"
    );
    space.write("stubborn.sh", script);
    ". ./stubborn.sh"
}

/// The second attempt of [`stubborn`] must have found nothing left of the first.
fn assert_retried_alone(space: &Space) {
    space.wait_until("1", "done");
    assert_eq!(space.read("pids").lines().count(), 3);
    assert_eq!(space.read("survivors"), "");
}

#[test]
fn a_timeout_ends_the_whole_tree_before_the_retry() {
    let space = Space::new();
    space.add(stubborn(&space), &["--timeout", "3s"]);
    space.ok(&["run"]);
    assert_eq!(space.events("failed")[0]["reason"]["code"], "timeout");
    assert_retried_alone(&space);
}

#[test]
fn a_cancel_ends_the_whole_tree_before_the_retry() {
    let space = Space::new();
    let _server = space.serve();
    space.add(stubborn(&space), &[]);
    space.awaited("ready");
    space.ok(&["cancel", "1"]);
    space.ok(&["retry", "1"]);
    assert_retried_alone(&space);
}

#[test]
fn a_killed_keepers_tree_is_ended_before_the_rescue() {
    let space = Space::new();
    let _server = space.serve();
    space.add(stubborn(&space), &[]);
    space.awaited("ready");
    signal(space.awaited("keeper").parse().unwrap(), Signal::KILL);
    assert_retried_alone(&space);
    assert_eq!(space.events("rescued")[0]["reason"]["code"], "process_lost");
}

#[test]
fn a_worker_killed_with_sigkill_is_returned_at_once_with_the_signal_named() {
    let space = Space::new();
    let _server = space.serve();
    space.ok(&[
        "add",
        "card",
        "--backoff",
        "1h",
        "--run",
        "[ $RELEVO_ATTEMPT = 2 ] || { echo $$ > pid; exec sleep 300; }",
    ]);
    signal(space.awaited("pid").parse().unwrap(), Signal::KILL);
    space.ok(&["wait", "1"]);
    assert_has(
        text(&space.events("rescued")[0]["reason"]["message"]),
        &["SIGKILL"],
    );
}

#[test]
fn ctrl_c_stops_the_workers_and_spends_no_attempt() {
    let space = Space::new();
    space.add(&format!("echo $$ > pid; {GATE}"), &["--max-attempts", "1"]);
    let run = space.spawn(&["run"]);
    let worker = space.awaited("pid").parse().unwrap();
    assert_eq!(run.end_by(Signal::INT), Some(130));
    assert!(!is_alive(worker));
    assert_eq!(space.stands("1"), "pending no_server");
    assert_eq!(space.card("1")["failures"], 0);

    space.write("go", "");
    space.ok(&["run"]);
}

#[test]
fn as_many_run_at_once_as_there_are_slots() {
    let space = Space::new();
    for _ in 0..5 {
        space.add(GATE, &[]);
    }
    let mut run = space.spawn(&["run", "-j", "3"]);
    until("three run", || {
        space.json(&["board"])["counts"]["running"] == 3
    });
    assert_eq!(space.stands("4"), "pending no_slot");

    space.write("go", "");
    assert_eq!(run.wait(), Some(0));

    let mut running = 0;
    let mut most = 0;
    for event in space.lines(&["events"]) {
        match text(&event["kind"]) {
            "claimed" => running += 1,
            "completed" => running -= 1,
            _ => {}
        }
        most = most.max(running);
    }
    assert_eq!(most, 3);
}

#[test]
fn silence_gets_a_card_rescued_but_heartbeats_do_not() {
    let space = Space::new();
    let _server = space.serve();
    let beating = space.add(
        "until [ -e go ]; do relevo heartbeat; sleep 0.1; done",
        &["--silence", "3s"],
    );
    let silent = space.add("sleep 300", &["--silence", "4s", "--max-attempts", "1"]);
    space.wait_until(&silent, "failed silence");
    assert_eq!(space.story(&beating), "created claimed");
}

#[test]
fn a_log_over_the_limit_keeps_its_head_and_tail() {
    let space = Space::new();
    space.write("relevo.toml", "limits.log_mib = 1");
    space.add(
        "echo first; yes filler | head -c 3000000; echo; echo last >&2",
        &[],
    );
    space.ok(&["run"]);
    let log = space.ok(&["logs", "1"]);
    assert!(log.starts_with("first"));
    assert!(log.ends_with("last"));
    assert_has(&log, &["left out"]);
    assert!(log.len() < 1_050_000);
}

#[test]
fn a_cut_log_counts_every_byte_even_when_one_read_is_more_than_its_room() {
    const HALF_OF_THE_LIMIT: usize = 1 << 19;
    const HALF_OF_THE_LEAST_ROOM: usize = 600;
    let numbers: String = (0..300_000).map(|number| format!("{number}\n")).collect();
    let cut_to = |half: usize| {
        let left_out = numbers.len() - 2 * half;
        let head = &numbers[..half];
        let tail = &numbers[half + left_out..];
        format!("{head}\n[relevo: {left_out} bytes are left out here]\n{tail}")
    };
    let space = Space::new();
    space.write("relevo.toml", "limits.log_mib = 1");
    space.write("numbers.txt", &numbers);
    // The work fills the log, which leaves the check the least room that a step gets.
    space.add("cat numbers.txt", &["--check", "cat numbers.txt"]);
    space.ok(&["run"]);

    let log = space.read(".relevo/attempts/1.1/log");
    assert!(log.starts_with(&cut_to(HALF_OF_THE_LIMIT)));
    assert!(log.ends_with(&cut_to(HALF_OF_THE_LEAST_ROOM)));
}

#[test]
fn accents_in_either_form_a_long_path_and_invalid_bytes_all_work() {
    for (folder, on_disk, declared) in [
        ("Bóveda/año 1", "an\u{303}o", "año"),
        ("Bo\u{301}veda/an\u{303}o 1", "año", "an\u{303}o"),
    ] {
        let space = Space::bare(&format!("{}/{folder}", "long".repeat(30)));
        space.ok(&["init"]);
        space.write(&format!("{on_disk}/in.md"), "text\n");
        let [input, output] = ["in", "out"].map(|name| format!("{declared}/{name}.md"));
        let run = r#"printf '\377\376bad\n'; relevo milestone ñ
            [ $RELEVO_ATTEMPT = 2 ] && cat "$RELEVO_INPUT" > "$RELEVO_OUTPUT""#;
        space.add(run, &["--input", &input, "--output", &output]);
        space.ok(&["run"]);
        assert_eq!(space.read(&format!("{on_disk}/out.md")), "text\n");
        assert_eq!(space.card("1")["outputs"][0]["path"], "año/out.md");
        let mut logs = space.command(&["logs", "1", "--attempt", "1"]);
        assert_eq!(logs.output().unwrap().stdout, b"\xff\xfebad\n");
    }
}

/// The system shows such a process as a zombie, and hides its environment.
#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs python3 and flock"]
fn a_process_whose_main_thread_has_exited_is_ended_too() {
    needs::programs(&["python3", "flock"]);
    for ending in ["exit 1", "kill -KILL $PPID"] {
        let space = Space::new();
        space.write(
            "linger.py",
            "import ctypes, threading, time\n\
             threading.Thread(target=time.sleep, args=[60]).start()\n\
             ctypes.CDLL(None).pthread_exit(0)",
        );
        let work = format!(
            "exec 9> lock; flock -n 9 || echo twin > twins; [ $RELEVO_ATTEMPT = 1 ] || exit 0
             setsid /usr/bin/python3 linger.py &
             until grep -q ') Z ' /proc/$!/stat; do sleep 0.02; done
             {ending}"
        );
        space.ok(&["add", "linger", "--run", &work, "--backoff", "0s"]);
        space.ok(&["run"]);
        assert_eq!(space.events("claimed").len(), 2, "{ending}");
        assert_eq!(space.read("twins"), "", "{ending}");
    }
}
