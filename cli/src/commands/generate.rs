//! `relevo generate`: the files of a release that follow from the code. It is hidden from the help,
//! and is no offered command.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_complete::Shell;
use relevo_core::{Error, Result};
use relevo_definitions::flows;
use relevo_definitions::settings::Settings;
use serde_json::{Value, json};

use crate::http::openapi_document;

const REFERENCE_INTRODUCTION: &str = "# Commands\n\n\
    Generated from `relevo help`. The global options are listed once, under `relevo`.\n";
const REFERENCE_WIDTH: usize = 116;

/// Writes the shell completions, the man pages, the schemas and the command reference.
pub fn run(program: &Command, folder: &Path) -> Result<()> {
    write_all(program, folder).map_err(|error| Error::io("write in", folder, error))
}

fn write_all(program: &Command, folder: &Path) -> io::Result<()> {
    let completions = folder.join("completions");
    fs::create_dir_all(&completions)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut program.clone(), "relevo", &completions)?;
    }

    let man_pages = folder.join("man/man1");
    fs::create_dir_all(&man_pages)?;
    clap_mangen::generate_to(program.clone(), man_pages)?;

    write_schemas(&folder.join("schemas"))?;

    let mut reference = REFERENCE_INTRODUCTION.to_owned();
    add_sections(&mut reference, program, "relevo");
    fs::write(folder.join("commands.md"), reference)
}

fn write_schemas(folder: &Path) -> io::Result<()> {
    let write = |name: &str, schema: Value| fs::write(folder.join(name), format!("{schema:#}\n"));
    fs::create_dir_all(folder)?;
    write("flow.json", flows::schema())?;
    write("settings.json", json!(schemars::schema_for!(Settings)))?;
    write("openapi.json", openapi_document().into())
}

/// Adds a section with the command's help, and then those of the commands under it.
fn add_sections(reference: &mut String, command: &Command, name: &str) {
    let help = command
        .clone()
        .bin_name(name)
        .term_width(REFERENCE_WIDTH)
        .disable_help_subcommand(true)
        .render_help()
        .to_string();
    let lines: Vec<_> = help.lines().map(str::trim_end).collect();
    let help = lines.join("\n");
    *reference += &format!("\n## {name}\n\n```text\n{}\n```\n", help.trim());
    for under in command.get_subcommands() {
        if !under.is_hide_set() {
            add_sections(reference, under, &format!("{name} {}", under.get_name()));
        }
    }
}
