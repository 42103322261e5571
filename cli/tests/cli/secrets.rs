//! A secret reaches only the cards that name it, and is never stored or shown.

use walkdir::WalkDir;

use crate::inbox::Inbox;
use crate::support::{GATE, Space, assert_has, assert_has_none, words};

/// Every secret value that [`with_secrets`] sets up.
const VALUES: [&str; 5] = [
    "written-in-the-file",
    "from-a-variable",
    "from-a-command",
    "channel-path",
    "passed-key-1234",
];

/// A workspace with a secret of each kind, a secret channel URL, and a variable that looks secret.
fn with_secrets(inbox: &Inbox) -> Space {
    let mut space = Space::new();
    let url = format!("{}/channel-path", inbox.url);
    space.set_var("HOOK", &url);
    space.set_var("COPY_OF_HOOK", &url);
    space.set_var("SOURCE", "from-a-variable");
    space.set_var("AWS_SECRET_KEY", "passed-key-1234");
    space.set_var("PLAIN", "visible");
    let settings = "
        pass_env = ['*']
        channels.hook = { kind = 'webhook', url = { env = 'HOOK' } }
        [secrets]
        A = 'written-in-the-file'
        B = { env = 'SOURCE' }
        C = { command = 'printf from-a-%s command' }";
    space.write("relevo.toml", settings);
    space
}

/// All files of the store, as one text.
fn stored(space: &Space) -> String {
    let mut all = String::new();
    // A server may remove a file while it is walked.
    for entry in WalkDir::new(space.root.join(".relevo"))
        .into_iter()
        .flatten()
    {
        if entry.file_type().is_file() {
            all += &space.read(entry.path().to_str().unwrap());
        }
    }
    all
}

#[test]
fn a_worker_that_runs_env_leaks_no_secret_into_the_store_the_logs_the_api_or_an_alert() {
    let inbox = Inbox::new();
    let space = with_secrets(&inbox);
    let _server = space.serve();
    let flags = words("--secret A --secret B --secret C --max-attempts 1");

    let spill = r#"env; env > out.txt; echo "$RELEVO_TOKEN" > token
        relevo milestone "$(env)"; relevo note 1 "$A"; relevo complete --summary "$B $C""#;
    let spiller = space.add(spill, &[&flags[..], &["--output", "out.txt"]].concat());
    space.ok(&["wait", &spiller]);
    let given = space.read("out.txt");
    assert_has(
        &given,
        &["A=written-in-the-file", "C=from-a-command", "PLAIN=visible"],
    );
    assert_has_none(&given, &["channel-path"]);

    let in_halves =
        r#"printf %s "${A%-the-file}"; sleep 0.3; echo "-the-file $AWS_SECRET_KEY"; exit 1"#;
    space.exits(1, &["wait", &space.add(in_halves, &flags)]);
    inbox.expect(&["alert_raised card_failed"]);
    assert_eq!(space.ok(&["logs", "2"]), "[redacted] [redacted]");

    let token = space.read("token");
    let places = [
        ("the store", stored(&space)),
        ("the events", space.ok(&["events", "--json"])),
        ("the cards", space.ok(&["list", "--json"])),
        ("the alert", inbox.all()[0].body.clone()),
    ];
    for (place, content) in places {
        for value in VALUES.into_iter().chain([token.trim()]) {
            assert!(!content.contains(value), "{value} leaked into {place}");
        }
    }
}

#[test]
fn a_card_gets_only_the_secrets_it_names_and_cannot_grant_more() {
    let space = with_secrets(&Inbox::new());
    space.add("true", &["--secret", "B", "--hold"]);
    let run = "env > seen
        relevo add child --secret B --run true; echo $? > statuses
        relevo edit 1 --run env; echo $? >> statuses
        relevo add child --secret A --run 'echo $A > inherited'";
    space.add(run, &["--secret", "A"]);
    space.exits(1, &["run"]);
    assert_has_none(&space.read("seen"), &["from-a-"]);
    assert_eq!(space.read("statuses"), "3\n3\n");
    assert_eq!(space.read("inherited"), "written-in-the-file\n");
}

#[test]
fn a_card_that_holds_a_secrets_value_is_refused() {
    let space = with_secrets(&Inbox::new());
    assert_has_none(
        &space
            .exits(2, &["add", "t", "--run", "curl -u from-a-command"])
            .err,
        &["from-a-command"],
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
    assert_has(&space.exits(1, &["run"]).err, &["secret_missing"]);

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
    assert_has(&space.story("1"), &["milestone"]);
    assert_has_none(&stored(&space), &["line-of-the-key"]);
}
