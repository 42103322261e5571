//! Remote workers, each in a folder of its own, on one server.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use crate::inbox::Inbox;
use crate::machines::*;
use crate::model::*;
use crate::needs;
use crate::support::*;

fn served(settings: &str) -> (Space, Process) {
    let space = Space::new();
    make_certificate(&space);
    space.write("relevo.toml", format!("{TLS}\n{settings}"));
    let server = space.spawn(&["serve", "--only-tagged"]);
    url_of(&space);
    (space, server)
}

fn worker_of(board: &Space, name: &str) -> Space {
    elsewhere(board, name, "work", &[url_of(board)])
}

#[test]
fn inputs_travel_the_log_streams_back_and_outputs_are_verified_on_the_server() {
    let (board, _server) = served("secrets.KEY = { env = 'NOT_ON_THE_SERVER' }");
    let far = worker_of(&board, "far");
    far.write("relevo.toml", "secrets.KEY = 'only-the-worker-knows'");
    board.write("site/in/año 1.md", "text");
    board.write("site/tool.sh", "tr a-z A-Z");
    std::fs::set_permissions(
        board.root.join("site/tool.sh"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let gate = far.root.join("go");
    let run = format!(
        "echo key $KEY; relevo milestone begun; until [ -e {} ]; do sleep 0.02; done
        cat in/* | ./tool.sh > out/loud.md; echo more > more.md; echo no > undeclared; relevo complete --output more.md",
        gate.display()
    );
    let fields =
        "--dir site --input in/ --input tool.sh --output out/ --need gpu --secret KEY --check";
    board.add(
        &run,
        &fields
            .split(' ')
            .chain(["test -e ../relevo.toml"])
            .collect::<Vec<_>>(),
    );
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
    assert_eq!(
        ["site/out/loud.md", "site/more.md", "site/undeclared"].map(|path| board.read(path)),
        ["TEXT", "more\n", ""]
    );
    assert_eq!(
        board.story("1"),
        "created claimed started milestone reported completed"
    );

    let failures = [
        ("true", "", "output_missing"),
        (": > x", "", "output_empty"),
        ("echo x > x", "false", "check_failed"),
        ("echo y > x; echo broke; exit 3", "", "exit_status"),
        ("echo $KEY > x", "", "worker_failed"),
        (
            "echo x > x; echo '# mine' > relevo.toml; relevo complete --output relevo.toml",
            "",
            "worker_failed",
        ),
        (
            "echo x > x; echo mine > cert.pem; relevo complete --output cert.pem",
            "",
            "worker_failed",
        ),
        ("relevo add child --run 'touch shell'", "", "exit_status"),
    ];
    for (run, check, code) in failures {
        let check = if check.is_empty() { "true" } else { check };
        let id = board.add(
            run,
            &[
                "--output",
                "x",
                "--check",
                check,
                "--secret",
                "KEY",
                "--max-attempts",
                "1",
            ],
        );
        board.wait_until(&id, &format!("failed {code}"));
    }
    assert!(
        board.read("x") == "x\n"
            && !(board.read("relevo.toml") + &board.read("cert.pem")).contains("mine\n")
    );
    let pinned = board.add("pwd > here", &["--need", "server"]);
    board.ok(&["wait", &pinned]);
    assert_eq!(board.awaited("here"), board.root.display().to_string());
    assert_eq!(worker.end_by(Signal::TERM), Some(0));
    assert_eq!(board.json(&["board"]).get("workers"), None);
    assert_eq!(
        far.root
            .join(".relevo/worker/work")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
}

/// Each attempt takes a lock that a twin could not get, and the first stays until it is ended.
fn add_lingering(board: &Space) {
    let (lock, marks) = (board.root.join("lock"), board.root.join("marks"));
    let run = format!(
        "exec 9> {0}; flock -n 9 || echo twin >> {1}; echo $RELEVO_ATTEMPT >> {1}; [ $RELEVO_ATTEMPT != 1 ] || {{ trap '' TERM; sleep 600; }}",
        lock.display(),
        marks.display()
    );
    board.add(&run, &[]);
}

#[test]
#[ignore = "needs flock"]
fn an_attempt_is_ended_before_another_starts_whether_its_worker_is_cut_off_frozen_or_told_of_a_cancel()
 {
    needs::programs(&["flock"]);
    let scenario = |fault: &str| {
        let (board, _server) = served("");
        let cable = Cable::to(&url_of(&board));
        let (first, second) = (
            elsewhere(&board, "first", "work", std::slice::from_ref(&cable.url)),
            worker_of(&board, "second"),
        );
        let worker = first.spawn(&["worker", "--lease", "12s"]);
        add_lingering(&board);
        board.awaited("marks");
        let _other = second.spawn(&["worker"]);
        match fault {
            "cut" => cable.set_cut(true),
            "frozen" => signal(worker.0.id(), Signal::STOP),
            _ => drop([board.ok(&["cancel", "1"]), board.ok(&["retry", "1"])]),
        }
        board.ok(&["wait", "1"]);
        assert_eq!(board.read("marks"), "1\n2\n", "{fault}");
        if fault == "frozen" {
            until("the worker is missed", || {
                board.ok(&["alerts"]).contains("worker:first")
            });
            assert_has(&board.ok(&["board"]), &["worker first: lost"]);
            signal(worker.0.id(), Signal::CONT);
            until("it is back", || {
                !board.ok(&["alerts"]).contains("worker:first")
            });
            assert_eq!(
                board.story("1"),
                "created claimed rescued claimed completed"
            );
        }
    };
    std::thread::scope(|scope| {
        ["cut", "frozen", "cancel"].map(|fault| drop(scope.spawn(move || scenario(fault))))
    });
}

#[test]
fn a_restarted_worker_adopts_its_attempt_and_a_namesake_or_a_reader_is_refused() {
    let (board, _server) = served("");
    let (far, mut namesake) = (worker_of(&board, "far"), Space::bare("namesake"));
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
    assert_eq!(
        (far.read("ran").as_str(), board.story("1").as_str()),
        ("ran\n", "created claimed completed")
    );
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
    let (broken, sound) = (worker_of(&board, "broken"), worker_of(&board, "sound"));
    broken.write("relevo.toml", "harnesses.main.command = ['not-installed']");
    let _broken = broken.spawn(&["worker", "--harness", "main"]);
    board.ok(&[
        "add", "card", "--agent", "a", "--output", "out.md", "--wake", "never",
    ]);
    until("its harness is down there", || {
        board.ok(&["board"]).contains("down: main")
    });
    until("that is an alert", || {
        board.ok(&["alerts"]).contains("harness:main@broken")
    });

    sound.write("relevo.toml", harness);
    sound.write("main.sh", "cat > prompt; grep -q 'Be brief' prompt || exec relevo complete
        { cat prompt; relevo skills load second; } | sed -n 's/^Read //p' | xargs cat > out.md; relevo add help --agent b; relevo complete");
    let _sound = sound.spawn(&["worker"]);
    board.ok(&["wait", "1"]);
    assert_eq!(
        (board.read("out.md").as_str(), &board.card("1")["failures"]),
        ("first fact\nsecond fact\n", &json!(0))
    );
    assert_eq!(
        [
            &board.card("2")["state"],
            &board.card("2")["brief"]["harness"]
        ],
        ["done", "main"]
    );
    assert_eq!(
        board.json(&["board"])["workers"][1]["harnesses_down"],
        json!([])
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn claude_code_on_a_worker_writes_an_output_and_reports_through_mcp() {
    let ((board, _server), model) = (served(""), Inbox::new());
    let mut far = with_real_clients(&model, &[]);
    let keys = worker_of(&board, "far");
    far.env.extend(
        keys.env
            .iter()
            .filter(|(name, _)| name.starts_with("RELEVO_"))
            .cloned(),
    );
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
    assert_eq!(
        (board.read("out.md").as_str(), &board.card("1")["summary"]),
        ("an old pond", &json!("one haiku"))
    );
    assert_has(&board.ok(&["logs", "1"]), &["complete one haiku"]);
    assert_eq!(board.card("1")["usage"]["cost"], "reported");
}
