//! The example `overnight-coding`, from end to end, with Claude Code on the scripted model.

use rustix::process::Signal;
use serde_json::json;

use crate::inbox::Inbox;
use crate::model::{Turn, play, with_real_clients};
use crate::repository::{git, start_repository};
use crate::support::{assert_has, assert_has_none, text, until};

/// Shell code that adds a function of one line, with a test unless that is empty.
fn add_function(name: &str, body: &str, test: &str) -> String {
    let function = format!("cat > lib/{name}.sh <<'END'\n{name}() {{ {body}; }}\nEND\n");
    if test.is_empty() {
        return function;
    }
    format!("{function}cat > tests/{name}.sh <<'END'\n{test}\nEND\n")
}

/// What the coder runs for the task in this request.
fn solution(request: &str) -> String {
    let task = request.split("# Your card: ").nth(1).unwrap_or_default();
    let is = |start: &str| task.starts_with(start);
    let rename = "sed -i.old -E 's/count([ (])/count_words\\1/' lib/*.sh tests/*.sh && rm lib/*.old tests/*.old";

    if request.contains("Resolve these conflicts first") {
        add_function("greet", r#"echo "Hello, ${1:-world}!""#, "")
    } else if is("Make `greet` end") {
        add_function("greet", r#"echo "Hello, $1!""#, "")
    } else if is("Make `greet` address") {
        add_function("greet", r#"echo "Hello, ${1:-world}""#, "")
    } else if is("Rename") || request.contains("merge_failed") {
        rename.to_owned()
    } else if is("Add `is_long`") {
        add_function(
            "is_long",
            r#"test "$(count "$1")" -gt 3"#,
            "is_long 'a b c d'",
        )
    } else if is("Add `upper`") {
        let test = if request.contains("It needs a test") {
            "upper a | grep -q A"
        } else {
            ""
        };
        add_function("upper", r#"echo "$1" | tr a-z A-Z"#, test)
    } else if is("Add `lower`") {
        add_function("lower", r#"echo "$1" | tr A-Z a-z"#, "lower A | grep -q a")
    } else if is("Add `squeeze`") {
        add_function(
            "squeeze",
            r#"echo "$1" | tr -s ' '"#,
            "squeeze 'a  b' | grep -q 'a b'",
        )
    } else {
        add_function(
            "first_word",
            r#"echo "${1%% *}""#,
            "first_word 'a b' | grep -qx a",
        )
    }
}

/// A session that is resumed holds the earlier attempts, each of which ended with the model's "Done.".
fn prompts_in(request: &str) -> usize {
    1 + request.matches(r#""text":"Done.""#).count()
}

fn turns_for(request: &str) -> Vec<Turn> {
    if !request.contains("The change under review") {
        let one_attempt = [
            Turn::Shell(solution(request)),
            Turn::Board("complete", json!({ "summary": "Done." })),
        ];
        return one_attempt
            .into_iter()
            .cycle()
            .take(2 * prompts_in(request))
            .collect();
    }
    if request.contains("b/lib/upper.sh") && !request.contains("b/tests/upper.sh") {
        return vec![Turn::Board("reject", json!({ "text": "It needs a test." }))];
    }
    vec![Turn::Board("approve", json!({}))]
}

#[test]
#[ignore = "needs the agent clients"]
fn eight_tasks_end_as_tested_commits_through_conflicts_a_rejection_and_two_kills() {
    let model = Inbox::new();
    let space = with_real_clients(&model, &["--example", "overnight-coding"]);
    start_repository(&space);
    let root = space.root.clone();
    model.answer(move |received| play(received, &root, &turns_for(&received.body)));

    let mut server = space.serve();
    space.ok(&["add", "night", "--flow", "overnight"]);
    for (kind, count) in [("queued", 1), ("merged", 4)] {
        until(kind, || space.events(kind).len() >= count);
        server.end_by(Signal::KILL);
        server = space.serve();
    }
    space.relevo(&["wait", "1"]);
    assert_eq!(space.stands("1"), "done", "{}", space.ok(&["events"]));

    let failures = space.events("failed");
    let mut causes: Vec<_> = failures
        .iter()
        .map(|event| text(&event["reason"]["code"]))
        .collect();
    causes.sort_unstable();
    assert_eq!(causes, ["merge_conflict", "merge_failed", "rejected"]);
    assert_has_none(&space.read(".memory/plan/tasks.md"), &["[ ]", "[/]"]);
    assert_has(&git(&space, "show nightly:lib/greet.sh"), &["${1:-world}!"]);

    let stood_at = git(&space, "reflog --format=%H nightly");
    assert_eq!(stood_at.lines().count(), 8);
    for commit in stood_at.lines() {
        space.shell(&format!("mkdir ../{commit} && git archive {commit} | tar -xC ../{commit} && cd ../{commit} && sh test.sh"));
    }
}
