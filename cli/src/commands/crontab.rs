//! `relevo import --crontab`: writes a flow for each job of a crontab.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use relevo_core::{Error, Result};
use relevo_definitions::crontab::{CronFlow, flows_of};
use relevo_definitions::text::decode;
use relevo_definitions::workspace::Workspace;
use serde_json::json;

use super::context::Context;
use crate::exit;
use crate::output::{count, one_line, print, report, say};

const LARGEST_CRONTAB: u64 = 1 << 20;

const HOW_TO_SWITCH: &str = "They are switched off, so no job runs twice. To switch one over:
  1. Try it with `relevo run NAME`.
  2. Comment its line out with `crontab -e`.
  3. Remove `enabled: false` from its file.
A server must be running then: `relevo service install`. Output that cron would have mailed is in `relevo logs`.";

/// Exits 1 if some line could not be carried over.
pub fn import(context: &Context, file: &Path) -> Result<ExitCode> {
    let workspace = context.client()?.own_workspace()?;
    let name = if file == "-" {
        "stdin".into()
    } else {
        file.to_string_lossy()
    };
    let (mut written, mut left) = (0, 0);
    for line in flows_of(&decode(&read(file, &name)?, &name)?) {
        let flow = match line.flow {
            Ok(flow) => flow,
            Err(error) => {
                left += 1;
                let error = Error::invalid(format!(
                    "`{}` was not carried over: {}",
                    line.text,
                    error.message()
                ));
                report(&error.at(format!("{name}:{}", line.number)), context.form);
                continue;
            }
        };
        let earlier = earlier_import(&workspace, &flow);
        let is_new = earlier.is_none();
        let file = earlier.map_or_else(|| write_new(&workspace, &flow), Ok)?;
        written += usize::from(is_new);
        let remark = if is_new {
            ""
        } else {
            " (it was there already)"
        };
        context.show(
            json!({ "line": line.number, "file": file, "new": is_new }),
            |_| print(one_line(&format!("{file}{remark}: {}", line.text))),
        );
    }
    say(format!("wrote {}", count(written, "flow")));
    if written > 0 {
        say(HOW_TO_SWITCH);
    }
    Ok(exit::success_if(left == 0))
}

fn read(file: &Path, name: &str) -> Result<Vec<u8>> {
    let cannot_read = |error: io::Error| Error::invalid(format!("cannot read {name}: {error}"));
    let source: Box<dyn Read> = if file == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(file).map_err(cannot_read)?)
    };
    let mut bytes = Vec::new();
    source
        .take(LARGEST_CRONTAB + 1)
        .read_to_end(&mut bytes)
        .map_err(cannot_read)?;
    if bytes.len() as u64 > LARGEST_CRONTAB {
        return Err(Error::invalid("a crontab may have at most 1 MiB").at(name));
    }
    Ok(bytes)
}

/// The file of the flow that an earlier import made of the same line.
fn earlier_import(workspace: &Workspace, flow: &CronFlow) -> Option<String> {
    let has_the_line = |file: &String| {
        fs::read_to_string(workspace.root.join(file))
            .is_ok_and(|text| text.lines().any(|line| line == flow.origin))
    };
    workspace
        .flows
        .entries()
        .iter()
        .map(|entry| entry.file.clone())
        .find(has_the_line)
}

/// Writes the flow under the first name that no flow and no file has, and returns that file.
fn write_new(workspace: &Workspace, flow: &CronFlow) -> Result<String> {
    let entries = workspace.flows.entries();
    let file_of = |name: &String| format!("flows/{name}.md");
    let is_free = |name: &String| {
        entries.iter().all(|entry| entry.name != *name)
            && workspace
                .root
                .join(file_of(name))
                .symlink_metadata()
                .is_err()
    };
    let numbered = (2..).map(|number| format!("{}-{number}", flow.name));
    let file = file_of(
        &[flow.name.clone()]
            .into_iter()
            .chain(numbered)
            .find(is_free)
            .expect("the numbers have no end"),
    );

    let path = workspace.root.join(&file);
    let write = || {
        fs::create_dir_all(workspace.root.join("flows"))?;
        File::create_new(&path)?.write_all(flow.text.as_bytes())
    };
    write().map_err(|error| Error::io("write", &path, error))?;
    Ok(file)
}
