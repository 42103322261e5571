//! What the owner learns of confinement: a machine that cannot do it, a refusal, and masked keys.

use serde_json::json;

use crate::inbox::Inbox;
use crate::support::{Space, assert_has, assert_has_none, text};
use crate::walled::{add_work, commit_all, with_agent};

/// From now on, `relevo` finds this script in the place of bubblewrap.
#[cfg(target_os = "linux")]
fn replace_bubblewrap(space: &mut Space, script: &str) {
    space.write_program("../false-bwrap", script);
    let top = space.root.parent().unwrap().display().to_string();
    let real = crate::needs::on_path("bwrap");
    std::fs::copy(&real, format!("{top}/real-bwrap")).unwrap();
    let wrapper = format!(
        "#!/bin/sh\nexec {top}/real-bwrap --dev-bind / / --bind {top}/false-bwrap {} --die-with-parent {} \"$@\"",
        real.display(),
        space.program.display()
    );
    space.write_program("../wrapper", &wrapper);
    space.program = space.root.with_file_name("wrapper");
}

#[test]
#[cfg(target_os = "linux")]
fn where_the_walls_do_not_stand_agents_block_with_one_alert_and_go_on_once_they_do() {
    let inbox = Inbox::new();
    let mut space = with_agent(&inbox.settings(""), "relevo complete");
    let top = space.root.parent().unwrap().display().to_string();
    let script = format!(
        "#!/bin/sh\n[ -e {top}/cured ] && exec {top}/real-bwrap \"$@\"\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
    );
    replace_bubblewrap(&mut space, &script);
    let _server = space.spawn(&["serve"]);
    for title in ["Write the article", "File the capture"] {
        let id = space.ok(&["add", title, "--agent", "work"]);
        space.wait_until(&id, "blocked cannot_confine");
        inbox.expect(&["alert_raised cannot_confine"]);
    }
    assert_has(
        &space.ok(&["why", "1"]),
        &["No permissions to create new namespace", "confine = false"],
    );
    assert_has(&space.exits(1, &["doctor"]).out, &["cannot be confined"]);
    space.ok(&["wait", &space.add("true", &[])]);

    space.write("../cured", "");
    space.wait_until("1", "done");
    space.wait_until("2", "done");
    inbox.expect(&[
        "alert_raised cannot_confine",
        "alert_cleared cannot_confine",
    ]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandbox_that_holds_nothing_is_found_out() {
    let mut space = with_agent("", "touch ran");
    // It runs the command as it is, in the folder that its arguments name.
    let script = "#!/bin/sh\ncd \"$(tr '\\0' '\\n' <&3 | grep -A1 -x -- --chdir | tail -n1)\"; shift 3; exec \"$@\"";
    replace_bubblewrap(&mut space, script);
    add_work(&space, "");
    space.exits(1, &["run"]);
    assert_has(&space.message("1"), &["let a forbidden read through"]);
    assert!(!space.root.join("ran").exists());
}

#[test]
fn only_the_owners_word_runs_an_agent_bare_and_the_doctor_and_the_record_say_so() {
    let space = with_agent("confine = false", "echo x > ../outside && relevo complete");
    add_work(&space, "");
    space.ok(&["run"]);
    assert_has(
        &space.ok(&["show", "1"]),
        &["confinement (`confine` is false"],
    );
    assert_has(
        &space.relevo(&["doctor"]).out,
        &["agents run with all of your rights"],
    );
}

#[test]
fn a_failure_after_a_refusal_names_it_and_the_line_that_allows_it() {
    let space = with_agent("", "");
    space.write("../home/.aws/credentials", "key");
    space.write("../home/My reports/old.md", "old");
    let cases = [
        (
            "echo x > flows/new.md",
            "a write to flows/new.md",
            r#"writes: ["flows/new.md"]"#,
        ),
        (
            "touch ~/'My reports/a.md'",
            "a write to ~/My reports/a.md",
            r#"writes: ["~/My reports/a.md"]"#,
        ),
        (
            "touch \"flows/Ana's.md\"",
            "a write to flows/Ana's.md",
            r#"writes: ["flows/Ana's.md"]"#,
        ),
        (
            "touch ~/'My reports/TODO'",
            "a write to ~/My reports/TODO",
            r#"writes: ["~/My reports/"]"#,
        ),
        (
            "mkdir ~/'My reports/v1.2'",
            "a write to ~/My reports/v1.2",
            r#"writes: ["~/My reports/v1.2/"]"#,
        ),
        ("sed -i s/a/b/ relevo.toml", "a protected file", "`writes`"),
        (
            "cat ~/.aws/credentials",
            "a read of ~/.aws/credentials",
            r#"reads: ["~/.aws/credentials"]"#,
        ),
    ];
    for (script, refusal, line) in cases {
        space.write("agent.sh", format!("echo working; {script}; true"));
        let id = add_work(&space, "--output out.md");
        space.exits(1, &["run"]);
        let reason = &space.card(&id)["reason"];
        assert_has(text(&reason["message"]), &[refusal, "out.md"]);
        assert_has(text(&reason["hint"]), &[line]);
    }

    space.write("agent.sh", "cat no-such-file; true");
    let id = add_work(&space, "--output out.md");
    space.exits(1, &["run"]);
    assert_has_none(&space.message(&id), &["walls"]);
}

#[test]
fn refusals_in_a_row_fail_their_cards_and_leave_the_harness_up() {
    let space = with_agent("agent_concurrency = 1", "echo x > flows/new.md");
    let ids = [(); 4].map(|()| add_work(&space, ""));
    space.exits(1, &["run"]);
    for id in ids {
        assert_eq!(space.stands(&id), "failed exit_status");
    }
    assert!(space.events("harness_down").is_empty());
}

#[test]
fn what_is_thrown_away_with_the_private_home_is_named() {
    let space = with_agent("", "echo x > ~/report.md; mkdir ~/.tool; relevo complete");
    add_work(&space, "");
    space.ok(&["run"]);
    assert_has(&space.ok(&["show", "1"]), &["thrown away: report.md;"]);
}

#[test]
fn a_folder_that_git_tracks_is_hidden_only_with_the_repository() {
    let space = with_agent(
        "",
        "git show HEAD:diary/d.md; git commit -qam nightly; relevo complete",
    );
    space.write("diary/d.md", "dear diary");
    commit_all(&space);
    add_work(&space, "--reads !diary/");
    space.exits(1, &["run"]);
    assert_has(&space.message("1"), &["git tracks it", "`!.git/`"]);

    let id = add_work(&space, "--reads !diary/ --reads !.git/");
    space.ok(&["run"]);
    assert_has_none(&space.ok(&["logs", &id]), &["dear diary"]);
    space.shell("git cat-file -e HEAD:diary/d.md");
}

#[test]
fn a_refused_tool_is_named_also_when_the_agent_says_that_it_is_done() {
    let space = Space::new();

    space.write(
        "relevo.toml",
        "harnesses.claude-code.command = ['sh', 'client.sh']",
    );
    space.write("agents/work.md", "---\nmax_attempts: 1\n---\nWork.");
    for (command, rule) in [("mv a.md b.md", "Bash(mv *)"), ("mv -n a.md b.md", "Bash")] {
        let denial = json!({"tool_name": "Bash", "tool_input": {"command": command}});
        let result =
            json!({"type": "result", "subtype": "success", "permission_denials": [denial]});
        space.write("client.sh", format!("relevo complete; echo '{result}'"));
        let id = add_work(&space, "--check false");
        space.exits(1, &["run"]);
        assert_eq!(space.stands(&id), "failed check_failed");
        assert_has(
            &space.ok(&["why", &id]),
            &[
                &format!("was refused {rule}"),
                &format!("add `{rule}` to `tools`"),
            ],
        );
    }
}

#[test]
fn the_owners_token_is_masked_in_the_logs_and_reports_of_agents_and_of_commands() {
    let script = "cat note.md; relevo milestone \"$(cat note.md)\"; relevo complete";
    let space = with_agent("", script);
    let _server = space.serve();
    let token = space.read(".relevo/token");
    space.write("note.md", format!("sign in with {token}"));
    for id in [add_work(&space, ""), space.add(script, &[])] {
        space.ok(&["wait", &id]);
        assert_has(&space.ok(&["logs", &id]), &["sign in with [redacted]"]);
    }
    assert_has_none(&space.ok(&["events", "--json"]), &[token.trim()]);
}

/// A stand-in for Claude Code that refreshes its login as the real one does: under a lock beside its
/// folder, and by replacing the file.
const REFRESHING_CLIENT: &str = r#"
[ "$1" = auth ] && exec grep -q old ~/.claude/.credentials.json
grep -q old ~/.claude/.credentials.json && mkdir ~/.claude.lock || exit 1
echo '{"token": "new"}' > ~/.claude/draft && mv ~/.claude/draft ~/.claude/.credentials.json
echo '{"mcpServers": "mine"}' > ~/.claude.json; echo mine >> ~/.claude/settings.json
echo said > ~/.claude/projects/session
relevo complete; echo '{"type": "result", "subtype": "success"}'"#;

#[test]
fn a_client_finds_its_login_and_only_a_refresh_of_that_reaches_the_owners_home() {
    let space = Space::new();
    space.write("client.sh", REFRESHING_CLIENT);
    space.write(
        "relevo.toml",
        "harnesses.claude-code.command = ['sh', 'client.sh']",
    );
    space.write("agents/work.md", "---\nmax_attempts: 1\n---\nWork.");
    assert_has(
        &space.exits(1, &["doctor"]).out,
        &["is not signed in", "inside the walls"],
    );

    space.write("../home/.claude/.credentials.json", r#"{"token": "old"}"#);
    space.write("../home/.claude/settings.json", "{}");
    space.write("../home/.claude.json", "{}");
    assert_has(&space.relevo(&["doctor"]).out, &["has a login"]);
    add_work(&space, "");
    space.ok(&["run"]);
    assert_has(&space.read("../home/.claude/.credentials.json"), &["new"]);
    assert_eq!(space.read("../home/.claude/settings.json"), "{}");
    assert_eq!(space.read("../home/.claude.json"), "{}");
    assert_eq!(
        space.read(".relevo/attempts/1.1/sessions/claude-projects/session"),
        "said\n"
    );
}
