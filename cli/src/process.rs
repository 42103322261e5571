//! What is set up once for the whole process: its log, its panics and one signal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use relevo_core::internal::{Panic, judge_panic};
use signal_hook::consts::SIGXFSZ;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::exit;
use crate::output::{Form, report};

/// Logs to stderr, at the level that `RELEVO_LOG` names or else at this one.
pub fn start_logging(default: LevelFilter) {
    let level = match std::env::var("RELEVO_LOG") {
        // A misspelt level is no reason to stop a command.
        Ok(name) => name.parse().unwrap_or(default),
        Err(_) => default,
    };
    // Only Relevo's own lines: an HTTP library's would show the secret URLs of channels.
    let mut only_ours = Targets::new().with_target("relevo", level);
    if level <= LevelFilter::WARN {
        // A command whose commit fails says so in its own error.
        only_ours = only_ours.with_target("relevo_core::writer::turns", LevelFilter::OFF);
    }
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(only_ours)
        .init();
}

/// Ends the process on a panic that nothing is going to catch, and keeps quiet about one that will
/// be turned into an error.
pub fn handle_panics(form: Form) {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match judge_panic() {
        Panic::Caught => {}
        Panic::Contained => print_panic(panic),
        Panic::Fatal(error) => {
            report(&error, form);
            std::process::exit(exit::STORE_FAILING.into());
        }
        // With one thread gone, the rest would look alive and do nothing. Attempts survive the
        // exit, and the system restarts a server that it keeps running.
        Panic::Unexpected => {
            print_panic(panic);
            std::process::exit(exit::PANICKED.into());
        }
    }));
}

/// Makes a write past the limit on file sizes an error, like one to a full disk. By default it
/// would end the process.
pub fn survive_file_size_limit() {
    let never_read = Arc::new(AtomicBool::new(false));
    if let Err(error) = signal_hook::flag::register(SIGXFSZ, never_read) {
        tracing::warn!(%error, "cannot catch SIGXFSZ, so a limit on file sizes would end this process");
    }
}
