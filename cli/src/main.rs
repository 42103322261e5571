//! The `relevo` binary: the edges of the engine.
//!
//! `commands` parse and print, `http` serves the API and the web board, and `mcp` serves agents and
//! assistants. The engine itself is `relevo-host`. It starts this same binary for its helper
//! processes, `keeper`, `relay`, `repair-walls`, `ask-model` and `acp-session`, which are no commands for people.

mod commands;
mod examples;
mod exit;
mod http;
mod mcp;
mod output;
mod process;
mod station;

use std::process::ExitCode;

use commands::Cli;

fn main() -> ExitCode {
    // A keeper starts for every slot, so it is spared the cost of building the command line.
    match std::env::args_os().nth(1) {
        Some(word) if word == "keeper" => run_keeper(),
        Some(word) if word == "relay" => run_relay(),
        Some(word) if word == "repair-walls" => finish_helper(relevo_walls::repair_main()),
        Some(word) if word == "ask-model" => {
            finish_helper(relevo_runner::ask_model_main(&helpers_arguments()))
        }
        Some(word) if word == "acp-session" => {
            finish_helper(relevo_runner::acp_main(&helpers_arguments()))
        }
        _ => run_command(),
    }
}

fn run_keeper() -> ExitCode {
    // A keeper's stderr leads nowhere, so its error is not printed. Its engine sees that it has gone.
    exit::success_if(relevo_runner::keeper_main().is_ok())
}

fn run_relay() -> ExitCode {
    process::survive_file_size_limit();
    finish_helper(commands::Context::default().client().and_then(http::relay))
}

fn helpers_arguments() -> Vec<String> {
    std::env::args().skip(2).collect()
}

fn finish_helper(outcome: Result<(), impl std::error::Error>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::say(error.to_string());
            exit::FAILED.into()
        }
    }
}

fn run_command() -> ExitCode {
    let cli = Cli::from_arguments();
    let form = cli.form();
    process::start_logging(cli.log_level());
    process::handle_panics(form);
    process::survive_file_size_limit();
    match cli.run() {
        Ok(status) => status,
        Err(error) => {
            output::report(&error, form);
            exit::of_error(&error)
        }
    }
}
