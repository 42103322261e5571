use std::path::Path;

use crate::inbox::*;
use crate::support::*;

const VALUES: [&str; 5] = [
    "written-in-the-file",
    "from-a-variable",
    "from-a-command",
    "channel-path",
    "passed-key-1234",
];

fn with_secrets(inbox: &Inbox) -> Space {
    let mut space = Space::new();
    let url = format!("{}/channel-path", inbox.url);
    let variables = [
        ("HOOK", &*url),
        ("COPY_OF_HOOK", &url),
        ("SOURCE", "from-a-variable"),
        ("AWS_SECRET_KEY", "passed-key-1234"),
        ("PLAIN", "visible"),
    ];
    space
        .env
        .extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    space.write(
        "relevo.toml",
        "pass_env = ['*']\nchannels.hook = { kind = 'webhook', url = { env = 'HOOK' } }\n\
        [secrets]\nA = 'written-in-the-file'\nB = { env = 'SOURCE' }\nC = { command = 'printf from-a-%s command' }\n",
    );
    space
}

fn contents(folder: &Path) -> String {
    let entries = folder.read_dir().unwrap().map(Result::unwrap);
    let read = |entry: std::fs::DirEntry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => contents(&entry.path()),
        kind if kind.is_file() => {
            String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap_or_default()).into_owned()
        }
        _ => String::new(),
    };
    entries.map(read).collect()
}

#[test]
fn a_worker_that_runs_env_leaks_no_secret_into_the_store_the_logs_the_api_or_an_alert() {
    let inbox = Inbox::new();
    let space = with_secrets(&inbox);
    let _server = space.serve();
    let all = [
        "--secret",
        "A",
        "--secret",
        "B",
        "--secret",
        "C",
        "--max-attempts",
        "1",
    ];
    let spill = r#"env; env > out.txt; echo "$RELEVO_TOKEN" > token; relevo milestone "$(env)"; relevo note 1 "$A"; relevo complete --summary "$B $C""#;
    space.ok(&[
        "wait",
        &space.add(spill, &[&all[..], &["--output", "out.txt"]].concat()),
    ]);
    let halves =
        r#"printf %s "${A%-the-file}"; sleep 0.3; echo "-the-file $AWS_SECRET_KEY"; exit 1"#;
    space.exits(1, &["wait", &space.add(halves, &all)]);
    inbox.expect(&["alert_raised card_failed"]);
    assert_eq!(space.ok(&["logs", "2"]), "[redacted] [redacted]");
    let given = space.read("out.txt");
    assert!(
        ["A=written-in-the-file", "C=from-a-command", "PLAIN=visible"]
            .iter()
            .all(|line| given.contains(line))
            && !given.contains("channel-path")
    );
    let shown = [
        contents(&space.root.join(".relevo")),
        space.ok(&["events", "--json"]),
        space.ok(&["list", "--json"]),
        inbox.all()[0].body.clone(),
    ];
    for value in VALUES.into_iter().chain([space.read("token").trim()]) {
        assert!(
            shown.iter().all(|text| !text.contains(value)),
            "{value} leaked"
        );
    }
}

#[test]
fn a_card_gets_only_the_secrets_it_names_and_cannot_grant_more() {
    let space = with_secrets(&Inbox::new());
    space.add("true", &["--secret", "B", "--hold"]);
    let run = "env > seen; relevo add child --secret B --run true; echo $? > statuses; relevo edit 1 --run env; echo $? >> statuses
               relevo add child --secret A --run 'echo $A > inherited'";
    space.add(run, &["--secret", "A"]);
    space.exits(1, &["run"]);
    assert!(!space.read("seen").contains("from-a-"));
    assert_eq!(
        [space.read("statuses"), space.read("inherited")],
        ["3\n3\n", "written-in-the-file\n"]
    );
}

#[test]
fn a_card_that_holds_a_secrets_value_is_refused() {
    let space = with_secrets(&Inbox::new());
    assert!(
        !space
            .exits(2, &["add", "t", "--run", "curl -u from-a-command"])
            .err
            .contains("from-a-command")
    );
}

#[test]
fn a_secret_that_cannot_be_read_blocks_the_card_until_it_can() {
    let space = Space::new();
    space.write("relevo.toml", "secrets.KEY = { file = 'key.txt' }");
    space.add(
        "test \"$KEY\" = opensesame",
        &["--secret", "KEY", "--max-attempts", "1"],
    );
    assert!(space.exits(1, &["run"]).err.contains("secret_missing"));
    space.write("key.txt", "opensesame\n");
    space.ok(&["run"]);
}

#[test]
fn a_secret_is_masked_line_by_line_and_after_it_has_been_replaced() {
    let space = Space::new();
    space.write("relevo.toml", "secrets.KEY = { file = 'key.pem' }");
    space.write("key.pem", "first-line-of-the-key\nsecond-line-of-the-key\n");
    let server = space.serve();
    space.add(
        &format!("echo > started; {GATE}; echo $KEY; relevo milestone \"$KEY\""),
        &["--secret", "KEY"],
    );
    space.awaited("started");
    space.write("key.pem", "another\n");
    drop(server);
    space.write("go", "");
    space.ok(&["run"]);
    assert!(
        space.story("1").contains("milestone")
            && !contents(&space.root.join(".relevo")).contains("line-of-the-key")
    );
}
