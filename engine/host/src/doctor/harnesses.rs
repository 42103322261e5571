//! Whether a harness's client is installed and signed in.

use std::process::{Command, Stdio};
use std::time::Duration;

use relevo_definitions::helper::run_briefly;
use relevo_definitions::settings::Harness;
use relevo_definitions::workspace::Workspace;

use super::diagnosis::Diagnosis;
use crate::credentials::harness_variables;

/// How long a client may take to say whether it has a login.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Asks the client itself, where it can say without calling a model.
pub(super) fn check_harness(
    workspace: &Workspace,
    name: &str,
    harness: &Harness,
    search_path: &str,
) -> Diagnosis {
    let fine = |words: &str| Diagnosis::ok("harness", format!("the harness `{name}` {words}"));
    let Some((program, arguments)) = harness.command.split_first() else {
        return fine("is set up; its server is not called");
    };
    let Ok(program) = which::which_in(program, Some(search_path), &workspace.root) else {
        let message = format!(
            "`{program}`, the program of the harness `{name}`, is not on the PATH ({search_path})"
        );
        return Diagnosis::error("harness_missing", message)
            .with_hint("install it, or give its full path as `command` under [harnesses]");
    };
    // The server may be able to read a variable that this shell cannot, so the client is asked
    // anyway.
    let variables = harness_variables(harness, workspace).unwrap_or_default();
    let names: Vec<_> = variables.keys().map(String::as_str).collect();
    let Some(status) = harness.kind().login_check(&names) else {
        return fine("is installed; its login cannot be checked without a model call");
    };
    let mut command = Command::new(program);
    command
        .args(arguments)
        .args(status)
        .env("PATH", search_path)
        .envs(&variables)
        .current_dir(&workspace.root)
        .stdin(Stdio::null());
    if let Err(cause) = run_briefly(&mut command, TIME_LIMIT) {
        let status = status.join(" ");
        let message = format!("the harness `{name}` is not signed in: `{status}` {cause}");
        return Diagnosis::error("not_signed_in", message)
            .with_hint("sign in with its own program, as the user that runs the server");
    }
    fine("is installed, and has a login; only a model call shows whether that has expired")
}
