//! What a confined attempt can and cannot do to the files and processes around it.

use std::fs;
use std::os::unix::net::UnixListener;

use rustix::process::Signal;
use serde_json::json;

use crate::inbox::Inbox;
use crate::needs;
use crate::support::{GATE, Process, Space, assert_has, until, words};
use crate::walled::{
    add_work, assert_succeeded, assert_walls, become_ordinary, commit_all, listing, trying,
    with_agent,
};

const SETTINGS: &str = "secrets.MAIL = { file = 'keys/mail' }
secrets.BANK = { command = 'cat ~/bank.txt' }
hooks.before_attempt = 'sh tools/guard.sh'";

/// A workspace and a home with one of everything that is guarded.
fn lived_in() -> Space {
    let space = with_agent(SETTINGS, "");
    space.write("keys/mail", "the-mail-key");
    space.write("tools/guard.sh", "true");
    space.write("notes/a.md", "a");
    space.write(".obsidian/plugins/p/main.js", "");
    space.write("../shared-flows/nightly.md", "---\nrun: ./send.sh\n---");
    space.write("../home/bank.txt", "the-bank-key");
    space.write("../home/.ssh/id_ed25519", "private");
    space.write("../home/.codex/auth.json", "{}");
    space.write("../home/Documents/thesis.md", "five years");
    space.shell("rm -rf flows; ln -s ../shared-flows flows; git init -q project");
    space.write("project/a.txt", "a");
    space.shell(
        "git -C project add . && git -C project -c user.name=a -c user.email=a@b commit -qm a",
    );
    commit_all(&space);
    space.add("echo private", &[]);
    space.ok(&["run"]);
    space
}

fn holds_to_the_defaults(space: &Space) {
    let real_home = space.home().display().to_string();
    let into_real_home = format!("echo x > {real_home}/stray");
    let allowed = [
        "echo b > notes/b.md && mv notes/b.md b.md && rm notes/a.md",
        "echo c > tools/other.txt && ln tools/other.txt c.txt",
        "cat relevo.toml agents/work.md ~/Documents/thesis.md /etc/passwd \"$RELEVO_CARD_FILE\"",
        "echo t > \"$(mktemp)\"",
        "mkdir -p ~/.cache/pip ~/.npm/_cacache ~/.cargo/registry/index ~/.config/new-tool",
        "git add b.md && git commit -qm b",
        "relevo milestone working",
    ];
    let forbidden = [
        &into_real_home,
        "echo x > ../stray",
        "echo x >> ~/Documents/thesis.md",
        "echo x >> relevo.toml",
        "echo x > new && mv -f new relevo.toml",
        "echo x >> agents/work.md",
        "mv agents old-agents",
        "echo x >> agent.sh",
        "echo x >> tools/guard.sh",
        "mv tools old-tools",
        "echo x > flows/new.md",
        "rm flows",
        "echo x > send.sh",
        "mkdir -p skills/new",
        "mkdir -p toolboxes/new",
        "mkdir -p board/inbox && echo x > board/inbox/new.md",
        "echo x > .git/hooks/pre-commit",
        "git config core.pager x",
        "mv .git old-git",
        "echo x > project/.git/hooks/pre-commit",
        "mkdir -p .claude && echo x > .claude/settings.json",
        "echo x > .mcp.json",
        "echo x > opencode.json",
        "echo x > .obsidian/plugins/p/main.js",
        "echo x > .relevo/events.redb",
        "cat .relevo/secret",
        "cat .relevo/attempts/1.1/log",
        "grep key keys/mail",
        "grep key ~/bank.txt",
        "cat ~/.ssh/id_ed25519",
        "grep -F { ~/.codex/auth.json",
        "test -n \"$MAIL\"",
        "test -w /proc/sys/kernel/core_pattern",
        "env -u RELEVO_TOKEN relevo add t --run true",
        "env -u RELEVO_TOKEN -u RELEVO_SOCKET relevo add t --run true",
        "relevo tokens create mine --role owner",
        "relevo logs 1",
    ];
    assert_walls(space, "", &allowed, &forbidden);
    space.ok(&["verify"]);
    assert_eq!(space.events("created").len(), 2);
}

#[test]
fn an_agent_works_in_its_folder_and_can_neither_read_keys_nor_gain_rights() {
    holds_to_the_defaults(&lived_in());
}

#[test]
#[ignore = "needs setpriv"]
fn the_same_holds_for_an_ordinary_user() {
    needs::programs(&["setpriv"]);
    let mut space = lived_in();
    become_ordinary(&mut space);
    holds_to_the_defaults(&space);
}

#[test]
#[ignore = "needs curl"]
fn it_reaches_the_network_but_no_other_process_and_no_daemon() {
    needs::programs(&["curl"]);
    let mut space = with_agent("", "");
    space.set_var("ONLY_THE_SERVER_HAS", "this-value");
    let inbox = Inbox::new();
    let bystander = Process::quiet(space.tool("sleep").arg("600"));
    let socket = space.home().join("daemon.sock");
    let daemon = UnixListener::bind(&socket).unwrap();
    daemon.set_nonblocking(true).unwrap();
    let other = Space::new();
    let _other_server = other.serve();
    let reads = format!("--reads {}", other.root.display());

    let allowed = [&*format!("curl -sf {}", inbox.url)];
    let forbidden = [
        &*format!("kill -0 {}", bystander.pid()),
        &*format!(
            "curl -m 1 --unix-socket {} http://daemon/",
            socket.display()
        ),
        &*format!("relevo -C {} add t --run true", other.root.display()),
        &*format!("cat {}/.relevo/token", other.root.display()),
        "grep -l 'this-valu[e]' /proc/[0-9]*/environ",
    ];
    assert_walls(&space, &reads, &allowed, &forbidden);
    assert!(daemon.accept().is_err());
}

#[test]
fn settings_that_hold_a_secret_cannot_be_read_and_the_agent_can_still_report() {
    let space = with_agent("secrets.KEY = 'written-out'", "");
    assert_walls(
        &space,
        "",
        &["relevo milestone working"],
        &["grep written relevo.toml"],
    );
}

#[test]
fn no_stand_in_is_left_or_committed_even_when_attempts_overlap_or_a_keeper_is_killed() {
    let script = "touch \"began-$RELEVO_CARD\"
        until [ -e \"go-$RELEVO_CARD\" ]; do sleep 0.02; done
        git add -A; mkdir -p skills/new && exit 1
        relevo complete";
    let space = with_agent("", script);
    commit_all(&space);
    let before = listing(&space);
    let _server = space.serve();
    for id in ["1", "2", "3"] {
        add_work(&space, "");
        until("it has begun", || {
            space.root.join(format!("began-{id}")).exists()
        });
    }

    // The first to end must leave the others their walls.
    for id in ["1", "2"] {
        space.write(&format!("go-{id}"), "");
        space.ok(&["wait", id]);
    }
    let record = space.read(".relevo/attempts/3.1/work.record");
    let (_, after) = record.split_once("\"session\":").unwrap();
    let keeper = after.split(',').next().unwrap().parse().unwrap();
    crate::support::signal(keeper, Signal::KILL);
    space.exits(1, &["wait", "3"]);

    space.shell("rm began-* go-*; git add -A; git diff --cached --exit-code");
    assert_eq!(listing(&space), before);
}

fn guards_what_is_replaced_meanwhile(space: &Space) {
    let attempts = trying(&["echo '# x' >> relevo.toml", "grep key keys/mail"]);
    let waiting = "touch began
        until [ -e go ] && [ ! -w relevo.toml ] && ! grep -q key keys/mail; do sleep 0.02; done";
    space.write("agent.sh", format!("{waiting}\n{attempts}"));
    let id = add_work(space, "--output out.txt --timeout 30s");
    let mut run = space.spawn(&["run"]);
    until("it has begun", || space.root.join("began").exists());
    space.shell(
        "for file in relevo.toml keys/mail; do cp -p $file new; mv new $file; done; touch go",
    );
    run.wait();
    assert_succeeded(space, &id, "out.txt", &[]);
}

#[test]
fn a_file_that_the_owner_saves_during_an_attempt_is_guarded_again() {
    guards_what_is_replaced_meanwhile(&lived_in());
}

#[test]
#[ignore = "needs setpriv"]
fn it_is_guarded_again_for_an_ordinary_user_too() {
    needs::programs(&["setpriv"]);
    let mut space = lived_in();
    become_ordinary(&mut space);
    guards_what_is_replaced_meanwhile(&space);
}

#[test]
#[cfg(target_os = "linux")]
fn a_stand_in_that_git_clean_removes_is_guarded_again() {
    let script = format!(
        "echo > began; {GATE}
        until grep -q ' {{}}/skills ' /proc/self/mountinfo; do sleep 0.02; done
        mkdir -p skills/new || relevo complete"
    );
    let space = with_agent("", "");
    space.write(
        "agent.sh",
        script.replace("{}", space.root.to_str().unwrap()),
    );
    commit_all(&space);
    let _server = space.serve();
    add_work(&space, "");
    space.awaited("began");
    space.shell("git clean -fdx | grep skills/");
    space.write("go", "");
    space.ok(&["wait", "1"]);
    assert!(!space.root.join("skills").exists());
}

#[test]
fn the_owner_widens_and_narrows_in_a_profile_and_on_a_card() {
    let space = lived_in();
    let profile = "---\nmax_attempts: 1\nwrites: [agents/]\nreads: [notes, '!diary']\n---\nWork.";
    space.write("agents/work.md", profile);
    space.write("diary/today.md", "private");
    let flags = "--writes ~/exports/ --reads ~/.ssh --output ../report.txt --output notes/new.md";
    let allowed = [
        "echo x > agents/helper.md",
        "echo x > ~/exports/a.csv",
        "echo x > ../report.txt",
        "echo x > notes/new.md",
        "cat ~/.ssh/id_ed25519 notes/a.md",
    ];
    let forbidden = [
        "echo x > notes/a.md",
        "cat diary/today.md",
        "echo x >> ~/.ssh/id_ed25519",
        "echo x > ../beside-the-report.txt",
        "echo x >> relevo.toml",
    ];
    assert_walls(&space, flags, &allowed, &forbidden);
    assert_eq!(space.stands("2"), "done");
    assert_eq!(space.read("../home/exports/a.csv"), "x\n");
}

#[test]
fn neither_an_output_nor_writes_opens_what_it_should_not() {
    let space = with_agent("", "echo x > \"$RELEVO_OUTPUT\"");
    add_work(&space, "--output agents/new.md");
    add_work(&space, "--output a.md --writes .relevo/secret");
    space.exits(1, &["run"]);
    assert_has(&space.message("1"), &["writes: [agents/new.md]"]);
    assert_has(&space.message("2"), &["is in the store"]);
}

#[test]
fn from_a_worktree_it_commits_and_moves_only_its_own_branch() {
    let space = with_agent("", "");
    let allowed = [
        "echo a > a.txt && git add a.txt && git commit -qm own 2> errors && test ! -s errors && rm errors",
        "test \"$(git rev-parse \"$RELEVO_OWN_BRANCH\")\" = \"$(git rev-parse HEAD)\"",
    ];
    let into_workspace = format!("echo x > {}/stray", space.root.display());
    let forbidden = [
        "git update-ref refs/heads/main \"$(git commit-tree -m x HEAD^{tree})\"",
        "git branch relevo/another",
        "git branch -D other",
        "git config core.pager x",
        "echo x > \"$(git rev-parse --git-common-dir)/hooks/pre-commit\"",
        "echo x > .git",
        &into_workspace,
    ];
    space.write("agent.sh", trying(&[&forbidden[..], &allowed].concat()));
    commit_all(&space);
    space.shell("git branch other; git pack-refs --all");
    let id = add_work(&space, "--isolation worktree --output out.txt");
    space.relevo(&["run"]);
    assert_succeeded(&space, &id, ".relevo/worktrees/1/out.txt", &allowed);
    assert_eq!(space.stands("1"), "done");
    space.shell(
        "test $(git rev-list --count main other) = 1; test $(git rev-list --count --branches) = 3",
    );
}

#[test]
fn the_engines_own_commit_cannot_be_turned_on_another_branch() {
    let script = "echo a > a.txt; git symbolic-ref HEAD refs/heads/main; relevo complete";
    let space = with_agent("", script);
    commit_all(&space);
    add_work(&space, "--isolation worktree");
    space.ok(&["run"]);
    space.shell("test $(git rev-list --count main) = 1");
    assert_eq!(crate::repository::on_branch(&space, "1", "a.txt"), "a");
}

#[test]
fn a_stored_cards_branch_moves_into_a_folder_of_its_own_with_its_commits() {
    let space = with_agent(
        "",
        "echo $RELEVO_ATTEMPT > $RELEVO_ATTEMPT.txt; relevo complete",
    );
    commit_all(&space);
    add_work(&space, "--isolation worktree");
    space.ok(&["run"]);
    let branch = space.events("measured")[0]["branch"]
        .as_str()
        .unwrap()
        .to_owned();
    let older_name = branch.strip_suffix("/work").unwrap();
    space.shell(&format!("git branch -m {branch} {older_name}"));
    space.ok(&["retry", "1"]);
    space.ok(&["run"]);
    space.shell(&format!(
        "git cat-file -e {branch}:1.txt && git cat-file -e {branch}:2.txt"
    ));
}

#[test]
fn whatever_judges_an_agents_work_runs_inside_its_walls_and_the_owners_commands_do_not() {
    let escape = "echo ran >> ran.txt; echo x > ../$1; true";
    let space = with_agent(
        "hooks.before_close = 'test ! -e made.sh || cat made.sh | sh -s hook'",
        "",
    );
    space.write(
        "agent.sh",
        format!("echo '{escape}' > made.sh; relevo complete"),
    );
    let flow = "---\ncheck: cat made.sh | sh -s flow\nsteps:\n  a: { agent: work, check: cat made.sh | sh -s step }\n---";
    space.write("flows/f.md", flow);
    space.ok(&["run", "f"]);
    assert_eq!(space.read("ran.txt").lines().count(), 4);
    for name in ["step", "flow", "hook"] {
        assert!(!space.root.with_file_name(name).exists(), "{name}");
    }

    fs::remove_file(space.root.join("made.sh")).unwrap();
    space.add("echo x > ../plain", &[]);
    space.add("echo x > ../confined; true", &["--confine"]);
    space.ok(&["run"]);
    assert!(space.root.with_file_name("plain").exists());
    assert!(!space.root.with_file_name("confined").exists());
}

#[test]
fn a_reviewer_gives_its_verdict_from_inside_the_walls_and_the_author_cannot() {
    let script = "relevo approve 1 || env -u RELEVO_TOKEN relevo approve 1 || relevo complete";
    let space = with_agent(
        "harnesses.judge.command = ['sh', '-c', 'echo x > ../stray; relevo approve 1']",
        script,
    );
    space.write("agents/judge.md", "---\nharness: judge\n---\nJudge.");
    add_work(&space, "--review judge");
    space.ok(&["run"]);
    assert_eq!(space.stands("1"), "done");
    assert_eq!(space.card("2")["agent"], "judge");
    assert!(!space.root.with_file_name("stray").exists());
}

#[test]
fn a_child_never_gets_more_than_its_parent_has() {
    let space = lived_in();
    space.write(
        "agents/work.md",
        "---\nmax_attempts: 1\nwake: never\nspawns: [helper]\n---\nWork.",
    );
    space.write("agents/helper.md", "---\nhold: true\n---\nHelp.");
    let add = |flags: &str| format!("relevo add t --agent helper {flags}");
    let forbidden = [
        add("--writes agents/"),
        add("--writes notes"),
        add("--writes ~"),
        add("--reads ~/.ssh"),
        add("--output ../outside.md"),
        add("--input keys/mail"),
        add("--body-file .relevo/token"),
        add("--confine=false"),
    ];
    let forbidden: Vec<_> = forbidden.iter().map(String::as_str).collect();
    let allowed = add("--key child --output drafts/a.md --writes ../shared/");
    assert_walls(
        &space,
        "--reads notes --writes ../shared/",
        &[&allowed],
        &forbidden,
    );
    assert_eq!(space.card("2/child")["reads"], json!(["notes"]));

    let parent = space.add(
        "relevo add t --key child --run 'echo x > ../escaped; true'",
        &["--confine"],
    );
    space.relevo(&["run"]);
    assert_eq!(space.stands(&format!("{parent}/child")), "done");
    assert!(!space.root.with_file_name("escaped").exists());
}

#[test]
fn the_engine_follows_no_link_into_what_an_agent_may_not_touch() {
    let space = lived_in();
    space.ok(&["memory", "init"]);
    let home = space.home().display().to_string();
    let script = format!(
        "cat > prompt.txt; [ -e linked ] && {{ relevo memory save decision x || relevo complete; exit; }}
        ln -s {home}/.ssh/id_ed25519 out.md; ln -s {home}/.ssh/id_ed25519 body.md
        ln -sf {home}/.ssh/id_ed25519 .memory/goals.md; ln -s {home}/Documents linked
        rm -rf .memory/decisions; ln -s ../flows .memory/decisions"
    );
    space.write("agent.sh", script);
    let linking = add_work(&space, "--output out.md");
    space.exits(1, &["run"]);
    assert_has(
        &space.message(&linking),
        &[".ssh/id_ed25519, which agents may not read"],
    );

    let refused = [
        add_work(&space, "--body-file body.md"),
        add_work(&space, "--output linked/thesis.md"),
        add_work(&space, "--dir linked"),
        space.add("true", &words("--input body.md --max-attempts 1")),
    ];
    let remembering = add_work(&space, "");
    space.exits(1, &["run"]);
    for id in refused {
        assert_has(&space.message(&id), &["leads to"]);
    }
    assert_eq!(space.stands(&remembering), "done");
    assert_eq!(space.count_in("../shared-flows"), 1);
    space.shell("! grep -rqx private prompt.txt .relevo/blobs");
}

#[test]
fn a_replay_cannot_touch_the_real_workspace_or_a_linked_folder() {
    let space = Space::new();
    space.shell("mkdir ../disk; ln -s ../disk archive");
    let script = format!(
        "echo entry >> archive/ledger; echo entry >> {}/ledger; echo x > out",
        space.root.display()
    );
    space.write("book.sh", script);
    space.add("sh book.sh", &["--output", "out"]);
    space.ok(&["run"]);
    space.ok(&["replay", "1"]);
    assert_eq!(space.read("archive/ledger"), "entry\n");
    assert_eq!(space.read("ledger"), "entry\n");
}

#[test]
fn a_confined_attempt_reports_while_no_engine_runs() {
    let space = with_agent(
        "",
        &format!("touch began; {GATE}; relevo complete --summary alone && touch said"),
    );
    let server = space.serve();
    add_work(&space, "");
    until("it has begun", || space.root.join("began").exists());
    server.end_by(Signal::KILL);
    space.write("go", "");
    until("it has reported", || space.root.join("said").exists());
    space.ok(&["run"]);
    assert_eq!(space.card("1")["summary"], "alone");
}
