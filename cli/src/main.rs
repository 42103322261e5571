//! The `relevo` binary: the edges of the engine. `commands` parse and print, `http` serves the API and
//! the web board, and `mcp` serves agents and assistants. The engine itself is `relevo-host`.

mod commands;
mod examples;
mod http;
mod mcp;
mod output;
mod station;

use std::io::IsTerminal;
use std::process::ExitCode;

use relevo_core::ErrorKind;
use relevo_core::internal::{Panic, judge_panic};
use tracing::level_filters::LevelFilter;

fn main() -> ExitCode {
    // A keeper starts for every slot, and needs none of what follows.
    if std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == "keeper")
    {
        return relevo_runner::keeper_main().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == "ask-model")
    {
        let asked = relevo_runner::ask_model_main(&std::env::args().skip(2).collect::<Vec<_>>());
        return asked
            .inspect_err(|error| output::say(error.to_string()))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let cli = commands::Cli::from_arguments();
    start_logging(cli.log_level());
    report_only_unexpected_panics(cli.json);
    // Caught rather than fatal, so that a file size limit is an error like a full disk.
    let never_read = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, never_read);
    let json = cli.json;
    cli.run().unwrap_or_else(|error| {
        output::report(&error, json);
        ExitCode::from(match error.kind() {
            ErrorKind::Failed => 1,
            ErrorKind::Invalid | ErrorKind::NotFound => 2,
            ErrorKind::Refused => 3,
            _ => 5,
        })
    })
}

fn start_logging(default: LevelFilter) {
    use tracing_subscriber::prelude::*;
    let level = std::env::var("RELEVO_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(default);
    // Only Relevo's own lines: an HTTP library's would show the secret URLs of channels.
    let ours = tracing_subscriber::filter::Targets::new().with_target("relevo", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(lines.with_ansi(std::io::stderr().is_terminal()))
        .with(ours)
        .init();
}

fn report_only_unexpected_panics(json: bool) {
    let default = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match judge_panic() {
        Panic::Caught => {}
        Panic::Contained => default(panic),
        Panic::Fatal(error) => {
            output::report(&error, json);
            std::process::exit(5);
        }
        // With one thread gone the rest would look alive and do nothing. Attempts survive, and a service restarts.
        Panic::Unexpected => {
            default(panic);
            std::process::exit(101);
        }
    }));
}
