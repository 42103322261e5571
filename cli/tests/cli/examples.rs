//! Every example, as `init --example` writes it. The agents' part is played by a script, or by the scripted model.

use relevo_core::internal::{Command, Options};
use relevo_core::{Actor, Change, Engine, Span, Time};
use serde_json::json;

use crate::inbox::*;
use crate::model::*;
use crate::support::*;

/// `cases` are shell `case` arms on "AGENT.ATTEMPT"; an agent with none just writes its output.
fn example(name: &str, cases: &str) -> Space {
    let space = Space::bare("vault");
    space.ok(&["init", "--example", name]);
    space.write(
        "relevo.toml",
        "harness = 'script'\nharnesses.script.command = ['sh', '-e', 'play.sh']",
    );
    let agent = r#"$(sed 's/.*"agent":"\([^"]*\)".*/\1/' "$RELEVO_CARD_FILE")"#;
    space.write("play.sh", format!("cat > prompt$RELEVO_CARD\ncase {agent}.$RELEVO_ATTEMPT in\n{cases}\n*) echo text > \"$RELEVO_OUTPUT\";;\nesac"));
    space
}

#[test]
fn orchestrator() {
    let space = example(
        "orchestrator",
        "lead.1) for n in 1 2; do relevo add part --agent researcher --output findings/$n.md; done;; checker.*) relevo approve 1;;",
    );
    space.ok(&["run", "research"]);
    assert_eq!(
        (
            &space.card("1")["outputs"][0]["path"],
            &space.card("1")["attempts"]
        ),
        (&json!("reports/1.md"), &json!(2))
    );
}

#[test]
fn triage() {
    let space = example(
        "triage",
        "triage.*) relevo handoff billing 'wants a refund';;",
    );
    space.ok(&["run", "answer", "-p", "item=requests/invoice.md"]);
    assert!(
        space.read("prompt1").contains("wants a refund")
            && space.read("replies/invoice.md") == "text\n"
    );
    assert_eq!(
        (&space.card("1")["agent"], &space.card("1")["failures"]),
        (&json!("billing"), &json!(0))
    );
}

#[test]
fn hierarchy() {
    let add = |agent: &str| {
        format!(
            "for n in a b; do relevo add x --agent {agent} --output guides/1/$RELEVO_CARD$n.md; done;;"
        )
    };
    let space = example(
        "hierarchy",
        &format!(
            "editor.1) {} part-director.1) {}",
            add("part-director"),
            add("page-writer")
        ),
    );
    space.ok(&["run", "guide"]);
    assert_eq!(space.json(&["board"])["counts"]["done"], 7);
}

#[test]
fn peers() {
    let space = example(
        "peers",
        "translator.*) relevo note 2 \"term of $RELEVO_CARD\"; echo texto > $RELEVO_OUTPUT;;",
    );
    space.ok(&["run", "translate"]);
    assert!(
        space.read("prompt5").contains("agent:translator: term of")
            && space.read("Spanish/watch.md") == "texto\n"
    );
}

#[test]
fn vault_chores() {
    let filer = "filer.*) mkdir -p notes/garden; mv -n $RELEVO_INPUT notes/garden/beans.md; relevo complete --output notes/garden/beans.md;;";
    let mut space = example(
        "vault",
        &format!("{filer} journal-closer.*) echo '## In short' >> $RELEVO_OUTPUT;;"),
    );
    space.write("journal/2027-01-02.md", "A day.\n");
    space.write("notes/old one.md", "old");
    space.write(
        "bin/whisper",
        "#!/bin/sh\nname=${1##*/}; cp \"$1\" \"$5/${name%.*}.txt\"\n",
    );
    let prepare = "chmod +x bin/whisper; touch -t 200101010000 'notes/old one.md'";
    assert!(
        std::process::Command::new("sh")
            .args(["-c", prepare])
            .current_dir(&space.root)
            .status()
            .unwrap()
            .success()
    );
    space.env[0].1 += &format!(":{}/bin", space.root.display());
    for words in [
        &["close-journal", "--for", "2027-01-03"][..],
        &["close-journal", "--for", "2027-01-04"],
        &["archive"],
    ] {
        space.ok(&[&["run"], words].concat());
    }
    assert_eq!(
        (
            space.read("journal/2027-01-02.md").as_str(),
            &space.card("2")["outcome"]
        ),
        ("A day.\n## In short\n", &json!("skipped"))
    );
    assert_eq!(space.read("archive/notes/old one.md"), "old");
    space.write("captures/idea.md", "sow beans");
    let _server = space.serve();
    until("the flows are noticed", || {
        space.lines(&["events", "--kind", "flow_noticed"]).len() == 4
    });
    (1..=5).for_each(|n| space.write(&format!("voice/memo {n}.m4a"), format!("words {n}")));
    let done = |flow| space.lines(&["list", "--flow", flow, "--state", "done"]);
    until("all have run", || {
        done("transcribe").len() == 5 && done("file-captures").len() == 1
    });
    assert_eq!(
        (
            space.read("transcripts/memo 5.txt").as_str(),
            &done("file-captures")[0]["outputs"][0]["path"]
        ),
        ("words 5", &json!("notes/garden/beans.md"))
    );
}

/// Makes the flow's schedule due: as if a server had noticed it, and then been off until a firing had just passed.
fn make_due(space: &Space, flow: &str) {
    let file = format!("flows/{flow}.md");
    let planned = chrono::DateTime::<chrono::Utc>::from(Time::now() - Span::from_secs(120))
        .format("%M %H * * *")
        .to_string();
    space.write(
        &file,
        space
            .read(&file)
            .replace("0 8 * * SUN", &planned)
            .replace("enabled: false\n", ""),
    );
    let (store, then) = (
        space.root.join(".relevo"),
        relevo_core::internal::Now {
            wall: Time::now() - Span::from_secs(3600),
            awake: 0,
        },
    );
    let engine = Engine::open_with(&store, Options::default()).unwrap();
    let noticed = Change::FlowNoticed {
        flow: flow.to_owned(),
        schedule: Some(format!("{planned} UTC")),
        watch: None,
        files: Vec::new(),
    };
    let request = relevo_core::internal::Request::new(
        &Actor::schedule(flow),
        Command::trigger(noticed, None).unwrap(),
    );
    relevo_core::internal::Writer::open(engine.log().clone(), None, then)
        .unwrap()
        .process([request].iter(), then)
        .unwrap();
}

/// The weekly article through the real Claude Code. The director gives its writer `pick` to read.
fn weekly_article(flow: &str, pick: &'static str) -> (Space, Process, Inbox) {
    let model = Inbox::new();
    let space = with_real_clients(&model, &["--example", "weekly-article"]);
    space.write("last-week/pick.md", "an old topic");
    make_due(&space, flow);
    let root = space.root.clone();
    model.answer(move |received| {
        let says = |words: &str| received.body.contains(words);
        let after = |lead: &str| {
            received.body.split_once(lead).map_or("", |(_, rest)| rest.split('\\').next().unwrap()).to_owned()
        };
        let output = after("## Write these outputs\\n\\n- ");
        let work = format!("work/{}", output.trim_start_matches("articles/").trim_end_matches(".md"));
        let add = |key: &str, agent: &str, input: &str, output: &str| {
            Turn::Board(
                "add",
                json!({"title": key, "key": key, "agent": agent, "inputs": [input], "outputs": [output]}),
            )
        };
        let turns = match () {
            () if says("## The card under review") => vec![Turn::Board("approve", json!({}))],
            () if !says("You direct, and write nothing") => {
                vec![Turn::Write(output, "text".into()), Turn::Board("complete", json!({}))]
            }
            () if says("(draft) is done") => vec![Turn::Board("complete", json!({}))],
            () if says("(pick) is done") => vec![add("draft", "write-draft", &pick.replace("WORK", &work), &output)],
            () if says("(trends) is done") => {
                vec![add("pick", "pick-topic", &format!("{work}/trends.md"), &format!("{work}/pick.md"))]
            }
            () => vec![add("trends", "find-trends", "notes/*.md", &format!("{work}/trends.md"))],
        };
        play(received, &root, &turns)
    });
    let server = space.serve();
    until("the schedule has fired", || {
        !space.lines(&["list"]).is_empty()
    });
    assert_eq!(
        space.json(&["events", "--card", "1"])["actor"],
        format!("schedule:{flow}")
    );
    (space, server, model)
}

#[test]
#[ignore = "needs the agent clients"]
fn the_weekly_article_as_steps() {
    let (space, _server, _model) = weekly_article("weekly-article", "");
    space.ok(&["wait", "1"]);
    assert!(
        space
            .story("1/draft")
            .ends_with("submitted approved completed")
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn the_weekly_article_under_a_director_that_is_woken_once_for_each_child() {
    let (space, _server, _model) = weekly_article("directed-article", "WORK/pick.md");
    space.ok(&["wait", "1"]);
    assert_eq!(
        (
            &space.card("1")["attempts"],
            space.lines(&["events", "--kind", "woken"]).len()
        ),
        (&json!(4), 3)
    );
    let last = space
        .lines(&["events", "--card", "1", "--kind", "milestone"])
        .pop()
        .unwrap();
    assert!(
        last["actor"] == "engine"
            && last["text"]
                .as_str()
                .unwrap()
                .contains("traces back to work/")
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn a_draft_made_from_last_weeks_selection_is_refused() {
    let (space, _server, _model) = weekly_article("directed-article", "last-week/pick.md");
    until("it is judged", || {
        !space.lines(&["events", "--kind", "failed"]).is_empty()
    });
    assert_eq!(
        space.json(&["events", "--kind", "failed", "--card", "1"])["reason"]["code"],
        "not_derived"
    );
}
