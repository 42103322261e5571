//! Whether a harness's client is installed and signed in.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::Duration;

use relevo_definitions::helper::run_briefly;
use relevo_definitions::settings::Harness;
use relevo_definitions::workspace::Workspace;

use relevo_core::internal::Plan;
use relevo_harness::anchored;

use super::confinement::run_confined;
use super::diagnosis::Diagnosis;
use crate::credentials::{credentials, harness_variables};
use crate::walls_proof::WallsProof;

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
    let mut argv = vec![program.to_string_lossy().into_owned()];
    argv.extend(anchored(&workspace.root, arguments));
    argv.extend(status.iter().map(|word| (*word).to_owned()));
    // The variables that an attempt gets, since one of this shell's could hide a missing login.
    let settings = workspace.settings.current();
    let mut env = credentials(&Plan::default(), None, search_path, workspace, &settings).env;
    env.extend(variables);
    let outcome = if settings.confine && WallsProof::default().require().is_ok() {
        run_confined(workspace, harness.kind(), &argv, env, TIME_LIMIT)
    } else {
        run_bare(workspace, &argv, env)
    };
    if let Err(cause) = outcome {
        let status = status.join(" ");
        let message = format!("the harness `{name}` is not signed in: `{status}` {cause}");
        return Diagnosis::error("not_signed_in", message)
            .with_hint("sign in with its own program, as the user that runs the server");
    }
    fine("is installed, and has a login; only a model call shows whether that has expired")
}

fn run_bare(
    workspace: &Workspace,
    argv: &[String],
    env: BTreeMap<String, String>,
) -> Result<(), String> {
    let mut command = Command::new(&argv[0]);
    command
        .args(&argv[1..])
        .env_clear()
        .envs(env)
        .current_dir(&workspace.root)
        .stdin(Stdio::null());
    run_briefly(&mut command, TIME_LIMIT).map(drop)
}
