//! What came of a replay, beside what came of the attempt.

use std::collections::BTreeMap;
use std::fs;

use relevo_core::internal::{BlobStore, Blobs};
use relevo_core::{CardSpec, Code};
use relevo_definitions::fields::{FIELDS, fields_of};
use relevo_definitions::workspace::OWN_FOLDER;
use relevo_projections::attempts::{AttemptRow, Ending};
use relevo_projections::lineage::diff;
use relevo_protocol::past::{Difference, Report};

use super::stage::Stage;
use crate::output::{count, one_line, print, say};

pub struct Comparison<'a> {
    pub stage: &'a Stage<'a>,
    pub current: bool,
    pub found: Vec<Difference>,
}

impl Comparison<'_> {
    fn values(&mut self, what: &str, in_replay: bool, then: Option<String>, now: Option<String>) {
        self.found.extend((then != now).then(|| Difference {
            what: what.to_owned(),
            in_replay,
            then,
            now,
            diff: None,
        }));
    }

    fn contents(
        &mut self,
        what: String,
        in_replay: bool,
        then: Option<&String>,
        now: Option<Vec<u8>>,
    ) {
        let hash = now.as_ref().map(|now| blake3::hash(now).to_string());
        if then != hash.as_ref() {
            let before = then.and_then(|hash| self.stage.client.content(hash).ok());
            let diff = before.zip(now).map(|(before, now)| diff(&before, &now));
            self.found.push(Difference {
                what,
                in_replay,
                then: then.cloned(),
                now: hash,
                diff,
            });
        }
    }

    pub fn fields(&mut self, then: &CardSpec, today: &CardSpec) {
        let (then, today) = (fields_of(then), fields_of(today));
        let of_the_board = [
            "after",
            "key",
            "at",
            "hold",
            "queue",
            "flow",
            "max_attempts",
            "priority",
            "labels",
        ];
        for name in FIELDS
            .iter()
            .map(|field| field.name)
            .filter(|name| !of_the_board.contains(name))
        {
            let [then, today] = [&then, &today].map(|fields| {
                fields.get(name).map(|value| {
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned)
                })
            });
            self.values(&format!("`{name}`"), self.current, then, today);
        }
    }

    pub fn files_and_agent(&mut self, now: &AttemptRow) {
        let Stage {
            client,
            scratch,
            then,
            ..
        } = self.stage;
        for input in &then.inputs {
            let today = fs::read(client.workspace.root.join(self.stage.real(&input.path))).ok();
            self.contents(
                format!("input {}", input.path),
                self.stage.fresh.contains(&input.path),
                Some(&input.hash),
                today,
            );
        }
        if let (Some(before), Some(after)) = (&then.brief, &now.brief) {
            let profile = client
                .workspace
                .agents
                .get(&before.agent)
                .ok()
                .map(|agent| agent.text.clone().into_bytes());
            self.contents(
                format!("profile of {}", before.agent),
                self.current,
                Some(&before.profile),
                profile,
            );
            let prompt = Blobs::in_store(&scratch.root.join(OWN_FOLDER))
                .get(&after.prompt)
                .ok()
                .flatten();
            let recorded = client.content(&before.prompt).ok().map(|then| {
                scratch
                    .redirect(&String::from_utf8_lossy(&then))
                    .into_bytes()
            });
            if recorded != prompt {
                self.contents("prompt".to_owned(), true, Some(&before.prompt), prompt);
            }
            self.values(
                "harness",
                true,
                Some(before.harness.clone()),
                Some(after.harness.clone()),
            );
            self.values("model", true, before.model.clone(), after.model.clone());
        }
        let mut outputs: BTreeMap<_, _> = now
            .outputs
            .iter()
            .map(|file| (file.path.clone(), None))
            .collect();
        outputs.extend(
            then.outputs
                .iter()
                .map(|file| (self.stage.place(&file.path), Some(&file.hash))),
        );
        for (path, then) in outputs {
            self.contents(
                format!("output {path}"),
                true,
                then,
                fs::read(scratch.root.join(&path)).ok(),
            );
        }
    }
}

/// What two attempts are compared by. A review, a parent's wait and a reviewer's verdict have no sequel in a replay.
pub fn outcome(row: &AttemptRow) -> (Ending, Option<Code>, Option<bool>) {
    match (row.outcome, row.reason.as_ref().map(|reason| reason.code)) {
        _ if row.approved.is_some() => (Ending::Done, None, row.approved),
        (Ending::Submitted, _) | (_, Some(Code::Rejected)) => (Ending::Done, None, None),
        (ending, code) => (ending, code, None),
    }
}

pub fn show(report: &Report) {
    const DIFF_LINES: usize = 40;
    let verdict = if report.same {
        "the same outcome"
    } else {
        "a different outcome"
    };
    print(one_line(&format!(
        "card {} ({}), attempt {}: {verdict}",
        report.then.card, report.then.title, report.then.attempt
    )));
    for (when, row) in [("then", &report.then), ("now ", &report.now)] {
        let ending = row.approved.map_or(row.outcome.to_string(), |approved| {
            if approved { "approved" } else { "rejected" }.to_owned()
        });
        let said = row
            .reason
            .as_ref()
            .map(ToString::to_string)
            .or(row.summary.clone())
            .map(|said| format!(", {said}"));
        print(one_line(&format!(
            "  {when}  {ending}{}",
            said.unwrap_or_default()
        )));
    }
    print(if report.differences.is_empty() {
        "Nothing that was recorded differs."
    } else {
        "What differs:"
    });
    for Difference {
        what,
        in_replay,
        then,
        now,
        diff,
    } in &report.differences
    {
        let change = match (then, now) {
            (Some(_), None) => "is gone".to_owned(),
            (None, Some(_)) if what.starts_with("output") => "is new".to_owned(),
            _ if diff.is_some() => "has changed".to_owned(),
            _ => format!(
                "was {}, and is {}",
                then.as_deref().unwrap_or("not set"),
                now.as_deref().unwrap_or_default()
            ),
        };
        print(one_line(&format!(
            "  {what} {change}{}",
            if *in_replay {
                ""
            } else {
                " (the replay had it as it was)"
            }
        )));
        let lines: Vec<_> = diff.iter().flat_map(|diff| diff.lines()).collect();
        lines
            .iter()
            .take(DIFF_LINES)
            .for_each(|line| print(format!("      {line}")));
        if lines.len() > DIFF_LINES {
            print(format!(
                "      and {} more; --json has them all",
                count(lines.len() - DIFF_LINES, "line")
            ));
        }
    }
    match &report.dir {
        Some(dir) => say(format!(
            "the scratch copy is {0}; `relevo -C {0} logs 1` shows the replay's output",
            dir.display()
        )),
        None => say(
            "the scratch copy was removed; --dir DIR keeps it, with the replay's log and outputs",
        ),
    }
}
