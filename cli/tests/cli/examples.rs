//! Every example, as `init --example` writes it. The agents' part is played by a script, or by the
//! scripted model.

use chrono::{DateTime, Utc};
use relevo_core::internal::{Command, Now, Options, Request, Writer};
use relevo_core::{Actor, Change, Engine, Span, Time};
use serde_json::json;

use crate::inbox::Inbox;
use crate::model::{Turn, play, with_real_clients};
use crate::support::{Process, Space, assert_has, column, items, json_lines, text, until, words};

/// A workspace with this example, in which a script plays every agent.
///
/// `cases` are arms of a shell `case` on `AGENT.ATTEMPT`. An agent without one writes its output.
fn example(name: &str, cases: &str) -> Space {
    let space = Space::bare("vault");
    space.ok(&["init", "--example", name]);
    space.write(
        "relevo.toml",
        "harness = 'script'\nharnesses.script.command = ['sh', '-e', 'play.sh']",
    );
    let script = format!(
        r#"cat > prompt$RELEVO_CARD
        agent=$(sed 's/.*"agent":"\([^"]*\)".*/\1/' "$RELEVO_CARD_FILE")
        case $agent.$RELEVO_ATTEMPT in
            {cases}
            *) echo text > "$RELEVO_OUTPUT";;
        esac"#
    );
    space.write("play.sh", script);
    space
}

#[test]
fn orchestrator() {
    let space = example(
        "orchestrator",
        "lead.1) for n in 1 2; do relevo add part --agent researcher --output findings/$n.md; done;;
        checker.*) relevo approve 1;;",
    );
    space.ok(&["run", "research"]);
    assert_eq!(space.card("1")["outputs"][0]["path"], "reports/1.md");
    assert_eq!(space.card("1")["attempts"], 2);
}

#[test]
fn triage() {
    let space = example(
        "triage",
        "triage.*) relevo handoff billing 'wants a refund';;",
    );
    space.ok(&["run", "answer", "-p", "item=requests/invoice.md"]);
    assert_has(&space.read("prompt1"), &["wants a refund"]);
    assert_eq!(space.read("replies/invoice.md"), "text\n");
    assert_eq!(space.card("1")["agent"], "billing");
    assert_eq!(space.card("1")["failures"], 0);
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
    assert_has(&space.read("prompt5"), &["agent:translator: term of"]);
    assert_eq!(space.read("Spanish/watch.md"), "texto\n");
}

#[test]
fn vault_chores() {
    let cases = "
        filer.*) mkdir -p notes/garden
            mv -n $RELEVO_INPUT notes/garden/beans.md
            relevo complete --output notes/garden/beans.md;;
        journal-closer.*) echo '## In short' >> $RELEVO_OUTPUT;;";
    let mut space = example("vault", cases);
    space.write("journal/2027-01-02.md", "A day.\n");
    space.write("notes/old one.md", "old");
    space.shell("touch -t 200101010000 'notes/old one.md'");
    space.write_program(
        "bin/whisper",
        "#!/bin/sh\nname=${1##*/}; cp \"$1\" \"$5/${name%.*}.txt\"\n",
    );
    let bin = space.root.join("bin");
    space.put_on_path(&bin);

    // The scheduled chores. The second day has no journal to close.
    space.ok(&["run", "close-journal", "--for", "2027-01-03"]);
    space.ok(&["run", "close-journal", "--for", "2027-01-04"]);
    space.ok(&["run", "archive"]);
    assert_eq!(space.read("journal/2027-01-02.md"), "A day.\n## In short\n");
    assert_eq!(space.card("2")["outcome"], "skipped");
    assert_eq!(space.read("archive/notes/old one.md"), "old");

    // The chores that watch folders.
    space.write("captures/idea.md", "sow beans");
    let _server = space.serve();
    until("the flows are noticed", || {
        space.events("flow_noticed").len() == 4
    });
    for n in 1..=5 {
        space.write(&format!("voice/memo {n}.m4a"), format!("words {n}"));
    }
    let done = |flow| space.lines(&["list", "--flow", flow, "--state", "done"]);
    until("all have run", || {
        done("transcribe").len() == 5 && done("file-captures").len() == 1
    });
    assert_eq!(space.read("transcripts/memo 5.txt"), "words 5");
    assert_eq!(
        done("file-captures")[0]["outputs"][0]["path"],
        "notes/garden/beans.md"
    );
}

#[test]
fn a_lesson_that_fixes_one_weeks_article_and_breaks_anothers_is_reported_as_that() {
    // The reviewer wants the beat named, which the writer does for one beat or, once taught, for the other.
    let cases = r#"
write-draft.*) grep -q 'Name the beat' prompt$RELEVO_CARD && named=ferns || named=beans
  echo "about $named" > "$RELEVO_OUTPUT";;
review-draft.*) grep -q "$RELEVO_PARAM_BEAT" "$RELEVO_INPUT" && relevo approve || relevo reject $RELEVO_CARD 'off the beat';;"#;
    let space = example("weekly-article", cases);
    space.exits(
        1,
        &words("run weekly-article --for 2027-01-03 -p beat=beans"),
    );
    space.ok(&["approve", "1/judge"]);
    space.ok(&["run"]);
    let second = space.ok(&words(
        "run weekly-article --for 2027-01-10 -p beat=ferns --detach",
    ));
    space.exits(1, &["run"]);
    let rejected = format!("{second}/draft");
    assert_eq!(space.stands(&rejected), "failed rejected");

    space.ok(&[
        "agents",
        "note",
        "write-draft",
        "Name the beat",
        "--card",
        &rejected,
    ]);
    let ran = space.exits(1, &words("eval write-draft --json"));
    let result = &json_lines(&ran.out)[0]["candidates"][0];
    assert_eq!(
        column(items(&result["cases"]), "verdict"),
        json!(["fixed", "broke"])
    );
    assert_eq!(space.read("work/2027-01-03/draft.md"), "about beans\n");
    assert_eq!(space.events("evaluated")[0]["version"], "2");
}

/// Makes a flow's schedule due, as if a server had noticed it an hour ago, and had been off through
/// a firing two minutes ago.
fn make_due(space: &Space, flow: &str) {
    let firing = DateTime::<Utc>::from(Time::now() - Span::from_secs(120));
    let schedule = firing.format("%M %H * * *").to_string();
    let file = format!("flows/{flow}.md");
    let definition = space
        .read(&file)
        .replace("0 8 * * SUN", &schedule)
        .replace("enabled: false\n", "");
    space.write(&file, definition);

    let noticed = Change::FlowNoticed {
        flow: flow.to_owned(),
        schedule: Some(format!("{schedule} UTC")),
        watch: None,
        files: Vec::new(),
        edits_items: false,
    };
    let request = Request::new(
        &Actor::schedule(flow),
        Command::trigger(noticed, None).unwrap(),
    );
    let an_hour_ago = Now {
        wall: Time::now() - Span::from_secs(3600),
        awake: 0,
    };
    let store = space.root.join(".relevo");
    let engine = Engine::open_with(&store, Options::default()).unwrap();
    let mut writer = Writer::open(engine.log().clone(), None, an_hour_ago).unwrap();
    writer.process([request].iter(), an_hour_ago).unwrap();
}

/// What the model does for whichever agent of the weekly article sent this request.
///
/// The director gives its writer `pick` to read, in which `WORK` stands for the run's own folder.
fn article_turns(request: &str, pick: &str) -> Vec<Turn> {
    let complete = Turn::Board("complete", json!({}));
    if request.contains("## The card under review") {
        return vec![Turn::Board("approve", json!({}))];
    }
    // The request is JSON, so the lines of the prompt end in a backslash and an `n`.
    let output = match request.split_once(r"## Write these outputs\n\n- ") {
        Some((_, rest)) => rest.split('\\').next().unwrap(),
        None => "",
    };
    let is_director = request.contains("You direct, and write nothing");
    if !is_director {
        return vec![Turn::Write(output.to_owned(), "text".into()), complete];
    }

    let date = output
        .trim_start_matches("articles/")
        .trim_end_matches(".md");
    let work = format!("work/{date}");
    let trends = format!("{work}/trends.md");
    let add = |key: &str, agent: &str, input: &str, output: &str| {
        let card = json!({
            "title": key,
            "key": key,
            "agent": agent,
            "inputs": [input],
            "outputs": [output],
        });
        Turn::Board("add", card)
    };
    let turn = if request.contains("(draft) is done") {
        complete
    } else if request.contains("(pick) is done") {
        add("draft", "write-draft", &pick.replace("WORK", &work), output)
    } else if request.contains("(trends) is done") {
        add("pick", "pick-topic", &trends, &format!("{work}/pick.md"))
    } else {
        add("trends", "find-trends", "notes/*.md", &trends)
    };
    vec![turn]
}

/// Has a schedule start this flow of the weekly article, on the real Claude Code.
fn weekly_article(flow: &str, pick: &'static str) -> (Space, Process, Inbox) {
    let model = Inbox::new();
    let space = with_real_clients(&model, &["--example", "weekly-article"]);
    space.write("last-week/pick.md", "an old topic");
    make_due(&space, flow);
    let root = space.root.clone();
    model.answer(move |received| play(received, &root, &article_turns(&received.body, pick)));

    let server = space.serve();
    until("the schedule has fired", || {
        !space.lines(&["list"]).is_empty()
    });
    let created = space.json(&["events", "--card", "1"]);
    assert_eq!(created["actor"], format!("schedule:{flow}"));
    (space, server, model)
}

#[test]
#[ignore = "needs the agent clients"]
fn the_weekly_article_as_steps() {
    let (space, _server, _model) = weekly_article("weekly-article", "");
    until("the judge is asked", || {
        space.relevo(&["approve", "1/judge"]).status == 0
    });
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
    assert_eq!(space.card("1")["attempts"], 4);
    assert_eq!(space.events("woken").len(), 3);

    let last = space
        .lines(&["events", "--card", "1", "--kind", "milestone"])
        .pop()
        .unwrap();
    assert_eq!(last["actor"], "engine");
    assert_has(text(&last["text"]), &["traces back to work/"]);
}

#[test]
#[ignore = "needs the agent clients"]
fn a_draft_made_from_last_weeks_selection_is_refused() {
    let (space, _server, _model) = weekly_article("directed-article", "last-week/pick.md");
    until("it is judged", || !space.events("failed").is_empty());
    assert_eq!(
        space.json(&["events", "--kind", "failed", "--card", "1"])["reason"]["code"],
        "not_derived"
    );
}
