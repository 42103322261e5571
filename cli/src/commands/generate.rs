//! `relevo generate`: the files of a release that follow from the code. It is no offered command.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_complete::Shell;
use relevo_core::{Error, Result};
use relevo_definitions::flows;
use relevo_definitions::settings::Settings;
use serde_json::json;

use super::help::command_line;
use crate::http::openapi_document;

pub fn run(folder: &Path) -> Result<()> {
    write_all(folder).map_err(|error| Error::io("write in", folder, error))
}

fn write_all(folder: &Path) -> io::Result<()> {
    let [completions, man, schemas] =
        ["completions", "man/man1", "schemas"].map(|name| folder.join(name));
    [&completions, &man, &schemas]
        .into_iter()
        .try_for_each(fs::create_dir_all)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut command_line(), "relevo", &completions)?;
    }
    clap_mangen::generate_to(command_line(), man)?;
    let documents = [
        ("flow.json", flows::schema()),
        ("settings.json", json!(schemars::schema_for!(Settings))),
        ("openapi.json", openapi_document().into()),
    ];
    documents.into_iter().try_for_each(|(name, document)| {
        fs::write(schemas.join(name), format!("{document:#}\n"))
    })?;
    let intro = "# Commands\n\nGenerated from `relevo help`. The global options are listed once, under `relevo`.\n";
    fs::write(
        folder.join("commands.md"),
        intro.to_owned() + &reference(&command_line(), "relevo"),
    )
}

fn reference(command: &Command, name: &str) -> String {
    let text = command
        .clone()
        .bin_name(name)
        .term_width(116)
        .disable_help_subcommand(true)
        .render_help()
        .to_string();
    let own = format!(
        "\n## {name}\n\n```text\n{}\n```\n",
        text.lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n")
            .trim()
    );
    let under = command
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    under.fold(own, |all, command| {
        all + &reference(command, &format!("{name} {}", command.get_name()))
    })
}
