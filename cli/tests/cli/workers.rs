//! Remote workers, each in a folder of its own, on one server.

use rustix::process::Signal;
use serde_json::json;

use crate::inbox::Inbox;
use crate::machines::{Cable, TLS, elsewhere, make_certificate, url_of};
use crate::model::{Turn, play, with_real_clients};
use crate::needs;
use crate::support::{GATE, Process, Space, assert_has, assert_has_none, signal, until, words};
use crate::walled::{add_work, assert_succeeded, trying};

/// A workspace with these settings, served over TLS by a server that leaves the work to workers.
fn served(settings: &str) -> (Space, Process) {
    let space = Space::new();
    make_certificate(&space);
    space.write("relevo.toml", format!("{TLS}\n{settings}"));
    let server = space.serve_with(&["--only-tagged"]);
    (space, server)
}

/// The folder of a remote worker with this name.
fn worker_of(board: &Space, name: &str) -> Space {
    elsewhere(board, name, "work", &[url_of(board)])
}

#[test]
fn an_agent_on_a_worker_is_confined_there_and_sends_back_nothing_that_is_protected() {
    let settings = "harness = 'script'\nharnesses.script.command = ['sh', 'agent.sh']";
    let (board, _server) = served(settings);
    board.write("agents/work.md", "---\nmax_attempts: 1\n---\nWork.");
    let far = worker_of(&board, "far");
    far.write(
        "relevo.toml",
        format!("{settings}\nsecrets.KEY = {{ file = 'key' }}"),
    );
    far.write("key", "the-workers-key");
    let top = far.root.display();
    let allowed = [
        "relevo milestone there",
        "mkdir flows && echo x > flows/new.txt",
    ];
    let forbidden = [
        &*format!("grep key {top}/key"),
        &*format!("echo x > {top}/stray"),
    ];
    far.write("agent.sh", trying(&[forbidden, allowed].concat()));
    let _worker = far.spawn(&["worker"]);

    let id = add_work(&board, "--output out.txt");
    board.relevo(&["wait", &id]);
    assert_succeeded(&board, &id, "out.txt", &allowed);

    let id = add_work(&board, "--output **/*.txt");
    board.exits(1, &["wait", &id]);
    assert_has(&board.message(&id), &["flows/new.txt is refused"]);
}

#[test]
fn what_a_worker_changes_on_the_server_is_recorded_put_back_and_undone() {
    let (board, _server) = served("");
    let far = worker_of(&board, "far");
    for number in 0..30 {
        board.write(&format!("notes/{number}.md"), "note\n");
    }
    let _worker = far.spawn(&["worker", "--tag", "far"]);
    let mut flags = words("--record --need far --input notes/ --output notes/0.md");
    flags.extend(["--check", "[ $RELEVO_ATTEMPT = 2 ]"]);
    let id = board.add("cat notes/29.md >> notes/0.md", &flags);
    board.ok(&["wait", &id]);
    assert_eq!(board.read("notes/0.md"), "note\nnote\n");
    board.ok(&["undo", &id]);
    assert_eq!(board.read("notes/0.md"), "note\n");
}

#[test]
fn inputs_travel_the_log_streams_back_and_outputs_are_verified_on_the_server() {
    let (board, _server) = served("secrets.KEY = { env = 'NOT_ON_THE_SERVER' }");
    let far = worker_of(&board, "far");
    far.write("relevo.toml", "secrets.KEY = 'only-the-worker-knows'");
    board.write("site/in/año 1.md", "text");
    board.write_program("site/tool.sh", "tr a-z A-Z");
    let run = format!(
        "echo key $KEY; relevo milestone begun; (cd {}; {GATE})
        cat in/* | ./tool.sh > out/loud.md; echo more > more.md; echo no > undeclared
        relevo complete --output more.md",
        far.root.display()
    );
    let mut flags =
        words("--dir site --input in/ --input tool.sh --output out/ --need gpu --secret KEY");
    // Only the server has this file there.
    flags.extend(["--check", "test -e ../relevo.toml"]);
    board.add(&run, &flags);
    assert_has(
        &board.ok(&["why", "1"]),
        &["no worker has all that it needs: gpu", "--tag gpu"],
    );

    let worker = far.spawn(&["worker", "--tag", "gpu", "-j", "2"]);
    until("its log has come", || {
        board.ok(&["logs", "1"]) == "key [redacted]"
    });
    assert_has(
        &board.ok(&["board"]),
        &["worker far: 1 of 2 slots busy; tags: gpu"],
    );
    assert_eq!(board.message("1"), "attempt 1 is running on `far`");

    far.write("go", "");
    board.ok(&["wait", "1"]);
    assert_eq!(board.read("site/out/loud.md"), "TEXT");
    assert_eq!(board.read("site/more.md"), "more\n");
    assert_eq!(board.read("site/undeclared"), "");
    assert_eq!(
        board.story("1"),
        "created claimed started milestone reported completed"
    );

    assert_bad_work_is_refused(&board);

    let pinned = board.add("pwd > here", &["--need", "server"]);
    board.ok(&["wait", &pinned]);
    assert_eq!(board.awaited("here"), board.root.display().to_string());

    // A worker that is stopped leaves the board, and leaves no work folder behind.
    assert_eq!(worker.end_by(Signal::TERM), Some(0));
    assert_eq!(board.json(&["board"]).get("workers"), None);
    assert_eq!(far.count_in(".relevo/worker/work"), 0);
}

/// Has the board's worker do each kind of bad work. Each card must fail for its own reason.
fn assert_bad_work_is_refused(board: &Space) {
    let fails = |run: &str, check: &str, code: &str| {
        let mut flags = words("--output x --secret KEY --max-attempts 1");
        flags.extend(["--check", check]);
        let id = board.add(run, &flags);
        board.wait_until(&id, &format!("failed {code}"));
    };
    fails("true", "true", "output_missing");
    fails(": > x", "true", "output_empty");
    fails("echo x > x", "false", "check_failed");
    fails("echo y > x; echo broke; exit 3", "true", "exit_status");
    fails("echo $KEY > x", "true", "worker_failed");
    for servers_file in ["relevo.toml", "cert.pem"] {
        let run = format!(
            "echo x > x; echo '# mine' > {servers_file}; relevo complete --output {servers_file}"
        );
        fails(&run, "true", "worker_failed");
        assert_has_none(&board.read(servers_file), &["mine\n"]);
    }
    fails(
        "relevo add child --run 'touch shell'",
        "true",
        "exit_status",
    );
    assert_eq!(board.read("x"), "x\n");
}

/// A card whose first attempt lingers on one worker, while a second worker stands by.
///
/// Each attempt writes its number to `marks`, and `twin` if the one before is still alive.
struct Lingering {
    first_worker: Process,
    _second_worker: Process,
    _server: Process,
    /// The first worker's way to the server.
    cable: Cable,
    board: Space,
    _folders: [Space; 2],
}

impl Lingering {
    fn start() -> Self {
        needs::programs(&["flock"]);
        let (board, server) = served("");
        let cable = Cable::to(&url_of(&board));
        let first = elsewhere(&board, "first", "work", std::slice::from_ref(&cable.url));
        let second = worker_of(&board, "second");
        let first_worker = first.spawn(&["worker", "--lease", "12s"]);
        let root = board.root.display();
        let run = format!(
            "exec 9> {root}/lock; flock -n 9 || echo twin >> {root}/marks
            echo $RELEVO_ATTEMPT >> {root}/marks
            [ $RELEVO_ATTEMPT != 1 ] || {{ trap '' TERM; sleep 600; }}"
        );
        board.add(&run, &[]);
        board.awaited("marks");
        Self {
            first_worker,
            _second_worker: second.spawn(&["worker"]),
            _server: server,
            cable,
            board,
            _folders: [first, second],
        }
    }

    #[track_caller]
    fn assert_finished_with_no_twin(&self) {
        self.board.ok(&["wait", "1"]);
        assert_eq!(self.board.read("marks"), "1\n2\n");
    }
}

/// The three faults mostly wait for a lease to run out, so they do that side by side.
#[test]
#[ignore = "needs flock"]
fn an_attempt_is_ended_before_another_starts_whether_its_worker_is_cut_off_frozen_or_told_of_a_cancel()
 {
    std::thread::scope(|scope| {
        scope.spawn(cut_the_worker_off);
        scope.spawn(freeze_the_worker);
        scope.spawn(cancel_and_retry);
    });
}

fn cut_the_worker_off() {
    let lingering = Lingering::start();
    lingering.cable.cut();
    lingering.assert_finished_with_no_twin();
}

fn freeze_the_worker() {
    let lingering = Lingering::start();
    let board = &lingering.board;
    signal(lingering.first_worker.pid(), Signal::STOP);
    lingering.assert_finished_with_no_twin();
    let is_missed = || board.ok(&["alerts"]).contains("worker:first");
    until("the worker is missed", is_missed);
    assert_has(&board.ok(&["board"]), &["worker first: lost"]);

    signal(lingering.first_worker.pid(), Signal::CONT);
    until("it is back", || !is_missed());
    assert_eq!(
        board.story("1"),
        "created claimed rescued claimed completed"
    );
}

fn cancel_and_retry() {
    let lingering = Lingering::start();
    lingering.board.ok(&["cancel", "1"]);
    lingering.board.ok(&["retry", "1"]);
    lingering.assert_finished_with_no_twin();
}

#[test]
fn a_restarted_worker_adopts_its_attempt_and_a_namesake_or_a_reader_is_refused() {
    let (board, _server) = served("");
    let far = worker_of(&board, "far");
    let mut namesake = Space::bare("namesake");
    let worker = far.spawn(&["worker"]);
    board.add(
        &format!("cd {}; echo ran >> ran; {GATE}", far.root.display()),
        &[],
    );
    far.awaited("ran");
    namesake.write("ca.pem", far.read("ca.pem"));
    namesake.env = far.env.clone();
    assert_has(
        &namesake.exits(3, &["worker"]).err,
        &["another worker is connected as `far`", "--name"],
    );

    let reader = elsewhere(&board, "reader", "read", &[url_of(&board)]);
    assert_has(&reader.exits(3, &["worker"]).err, &["the role `work`"]);
    assert_eq!(reader.stands("1"), "running running");

    worker.end_by(Signal::KILL);
    far.write("go", "");
    let _worker = far.spawn(&["worker"]);
    reader.ok(&["wait", "1"]);
    assert_eq!(far.read("ran"), "ran\n");
    assert_eq!(board.story("1"), "created claimed completed");
}

#[test]
fn an_agent_gets_its_profile_and_skills_and_a_harness_is_down_on_one_worker_only() {
    let harness = "harness = 'main'\nharnesses.main.command = ['sh', 'main.sh']";
    let (board, _server) = served(harness);
    board.write(
        "agents/a.md",
        "---\nskills: first\nspawns: b\n---\nBe brief.\n",
    );
    board.write("agents/b.md", "---\n---\nHelp.\n");
    for name in ["first", "second"] {
        board.write(
            &format!(".claude/skills/{name}/SKILL.md"),
            "---\ndescription: d\n---\nRead ${CLAUDE_SKILL_DIR}/fact\n",
        );
        board.write(
            &format!(".claude/skills/{name}/fact"),
            format!("{name} fact\n"),
        );
    }
    let broken = worker_of(&board, "broken");
    let sound = worker_of(&board, "sound");
    broken.write("relevo.toml", "harnesses.main.command = ['not-installed']");
    let _broken = broken.spawn(&["worker", "--harness", "main"]);
    board.ok(&words("add card --agent a --output out.md --wake never"));
    until("its harness is down there", || {
        board.ok(&["board"]).contains("down: main")
    });
    until("that is an alert", || {
        board.ok(&["alerts"]).contains("harness:main@broken")
    });

    sound.write("relevo.toml", harness);
    // Agent `a` copies the file that each of its skills names, and spawns `b`, which only
    // completes.
    let script = "cat > prompt; grep -q 'Be brief' prompt || exec relevo complete
        { cat prompt; relevo skills load second; } | sed -n 's/^Read //p' | xargs cat > out.md
        relevo add help --agent b; relevo complete";
    sound.write("main.sh", script);
    let _sound = sound.spawn(&["worker"]);
    board.ok(&["wait", "1"]);
    assert_eq!(board.read("out.md"), "first fact\nsecond fact\n");
    assert_eq!(board.card("1")["failures"], 0);
    assert_eq!(board.card("2")["state"], "done");
    assert_eq!(board.card("2")["brief"]["harness"], "main");
    assert_eq!(
        board.json(&["board"])["workers"][1]["harnesses_down"],
        json!([])
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn claude_code_on_a_worker_writes_an_output_and_reports_through_mcp() {
    let (board, _server) = served("");
    let model = Inbox::new();
    let mut far = with_real_clients(&model, &[]);
    let keys = worker_of(&board, "far");
    for name in ["RELEVO_SERVER", "RELEVO_TOKEN", "RELEVO_CA"] {
        far.set_var(name, keys.var(name));
    }
    far.write("ca.pem", keys.read("ca.pem"));
    board.write(
        "agents/writer.md",
        "---\ntools: Read, Write\n---\nYou write haiku.",
    );
    let turns = [
        Turn::Write("out.md".into(), "an old pond".into()),
        Turn::Board("complete", json!({"summary": "one haiku"})),
    ];
    let folder = far.root.join(".relevo/worker/work/1.1");
    model.answer(move |received| play(received, &folder, &turns));
    board.ok(&[
        "add",
        "A haiku",
        "--agent",
        "writer",
        "--output",
        "out.md",
        "--max-attempts",
        "1",
    ]);
    let _worker = far.spawn(&["worker", "--harness", "claude-code"]);
    board.ok(&["wait", "1"]);
    assert_eq!(board.read("out.md"), "an old pond");
    assert_eq!(board.card("1")["summary"], "one haiku");
    assert_has(&board.ok(&["logs", "1"]), &["complete one haiku"]);
    assert_eq!(board.card("1")["usage"]["cost"], "reported");
}
