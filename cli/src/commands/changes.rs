//! `relevo changes`: what was added, changed, moved and deleted, and how sure it is who did it.

use relevo_core::internal::{FileKind, Proof};
use relevo_core::{CardId, Change, Event, Result};
use relevo_host::wording::attempts_in_words;
use relevo_projections::describe;
use relevo_protocol::changes::{BranchChanges, ChangedFile, Changes, ChangesQuery, Unkept};
use serde_json::json;

use super::arguments::pin_period;
use super::context::Context;
use crate::output::{Table, cards_in_words, local_time, one_line, print, print_json, say};

/// The arguments of `relevo changes`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    query: ChangesQuery,
    /// List what the record has no copy of, and why
    #[arg(long, group = "subject")]
    not_kept: bool,
}

/// Lists the changes.
pub fn run(context: &Context, args: Args) -> Result<()> {
    let client = context.client()?;
    if args.not_kept {
        print_not_kept(context, client.get("/v1/changes/not-kept", ())?);
        return Ok(());
    }
    let mut query = args.query;
    pin_period(&mut query.subject.since, &mut query.subject.until)?;
    let changes: Changes = client.get("/v1/changes", &query)?;
    if context.wants_json() {
        print_json(changes.definitions.iter().map(|event| json!(event)));
        print_json(&changes.files);
        print_json(&changes.branches);
        return Ok(());
    }

    if query.before {
        match changes.last_success {
            Some(card) => say(format!(
                "since card {card}, with which this job last succeeded:"
            )),
            None => say("this job has not succeeded before, so these are all that are on record:"),
        }
    }
    for event in &changes.definitions {
        print_definition(event, query.diff || query.before);
    }
    for of_one_event in changes.files.chunk_by(|one, next| one.event == next.event) {
        print_heading(&of_one_event[0]);
        for file in of_one_event {
            print_file(file, query.diff);
        }
    }
    for branch in &changes.branches {
        print_branch(branch);
    }
    if changes.files.is_empty() && changes.definitions.is_empty() && changes.branches.is_empty() {
        say("no changes are on record");
    }
    if changes.files.iter().any(|file| file.proof.is_none()) {
        say(
            "\n`during` means that nothing proves who did it: a person or a sync client could have.",
        );
    }
    say_unrecorded(&changes.unrecorded);
    Ok(())
}

/// Tells of the cards whose changes are not known.
pub fn say_unrecorded(cards: &[CardId]) {
    if !cards.is_empty() {
        let cards = cards_in_words(cards);
        say(format!(
            "nothing is on record of {cards}, but for failed edits in place; a command needs `record: true`"
        ));
    }
}

fn print_definition(event: &Event, with_diff: bool) {
    let (time, diff) = match &event.change {
        Change::DefinitionChanged { saved, diff, .. } => (*saved, diff.as_str()),
        _ => (event.time, ""),
    };
    let what = event.change.kind().replace('_', " ");
    let by = match event.change {
        Change::DefinitionChanged { .. } => String::new(),
        _ => format!(", by {}", event.actor),
    };
    let line = format!(
        "{}  event {}  {what}: {}{by}",
        local_time(time),
        event.seq,
        describe(&event.change)
    );
    print(one_line(&line));
    if with_diff {
        print_diff(diff);
    }
}

fn print_branch(work: &BranchChanges) {
    let BranchChanges {
        card,
        branch,
        commit,
        ..
    } = work;
    let standing = if work.merged { "merged into" } else { "on" };
    let reverted = if work.reverted {
        ", and reverted since"
    } else {
        ""
    };
    print(format!(
        "card {card}, {standing} {branch} at {commit:.10}{reverted}"
    ));
    for file in &work.files {
        print(format!(
            "  {:<8} {}",
            file.change.to_string(),
            one_line(&file.path)
        ));
    }
    print_diff(work.diff.as_deref().unwrap_or_default());
}

fn print_heading(file: &ChangedFile) {
    let whose = match (file.card, file.attempt) {
        (Some(card), Some(attempt)) if file.by_undo => {
            format!("put back after attempt {attempt} of card {card}")
        }
        (Some(card), Some(attempt)) => format!("card {card}, attempt {attempt}, {}", file.actor),
        _ => format!("an undo by {}", file.actor),
    };
    print(one_line(&format!(
        "{}  event {}  {whose}",
        local_time(file.time),
        file.event
    )));
}

fn print_file(file: &ChangedFile, with_diff: bool) {
    let mut states = file.before.iter().chain(&file.after);
    let is_folder = states.clone().all(|state| state.kind == FileKind::Folder);
    let name = match &file.from {
        Some(from) => format!("{from} -> {}", file.path),
        None if is_folder => format!("{}/", file.path),
        None => file.path.clone(),
    };
    let mut notes = Vec::from_iter(certainty(file));
    if let (Some(before), Some(after)) = (&file.before, &file.after)
        && before.kind == after.kind
        && before.mode != after.mode
    {
        notes.push(format!("mode {:o} to {:o}", before.mode, after.mode));
    }
    notes.extend(
        states
            .find_map(|state| state.not_kept)
            .map(|cause| format!("not kept: {cause}")),
    );
    notes.extend(
        file.undone_by
            .map(|undo| format!("taken back by event {undo}")),
    );
    let notes = if notes.is_empty() {
        String::new()
    } else {
        format!("  ({})", notes.join("; "))
    };
    print(format!(
        "  {:<8} {}",
        file.change.to_string(),
        one_line(&(name + &notes))
    ));
    match &file.diff {
        Some(diff) => print_diff(diff),
        None if with_diff && !is_folder => {
            print("      (a version is not kept, or is not yours to read)")
        }
        None => {}
    }
}

fn certainty(file: &ChangedFile) -> Option<String> {
    Some(match file.proof {
        _ if file.by_undo => return None,
        Some(Proof::Output) => "proven by its outputs".to_owned(),
        Some(Proof::Transcript) => "proven by its transcript".to_owned(),
        Some(Proof::Engine) => "written for it by the engine".to_owned(),
        None if file.may_be_later => "during it, or later while no engine ran".to_owned(),
        None if file.others.is_empty() => "during it".to_owned(),
        None => format!("during it, and during {}", attempts_in_words(&file.others)),
    })
}

fn print_diff(diff: &str) {
    for line in diff.lines() {
        print(format!("      {line}"));
    }
}

fn print_not_kept(context: &Context, all: Vec<Unkept>) {
    if context.wants_json() {
        return print_json(all);
    }
    if all.is_empty() {
        say("the record has a copy of all that it has looked at");
    }
    let mut table = Table::new(&["PATH", "NOT KEPT, SINCE"], 1);
    for unkept in all {
        table.row([unkept.path, unkept.cause.to_string()]);
    }
    table.print();
}
