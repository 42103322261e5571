//! What of the engine's environment and secrets an attempt gets.
//!
//! An attempt does not inherit the environment. It gets a few basic variables, those that
//! `pass_env` names, the secrets that its card names, and its token. An agent's client also gets
//! the variables of its harness. Every secret of the settings is masked in what it writes, whether
//! or not the attempt was given it.

use std::collections::BTreeMap;
use std::sync::Arc;

use relevo_core::internal::{Credentials, Plan};
use relevo_core::{CardSpec, Code, Reason, Token};
use relevo_definitions::secrets::{Patience, SecretSource};
use relevo_definitions::settings::{Harness, Settings, own_variables};
use relevo_definitions::workspace::Workspace;

use crate::own_keys::own_keys;

/// The engine's variables that every attempt gets.
const BASICS: [&str; 12] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TMPDIR",
    "TERM",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];
const BASIC_PREFIXES: [&str; 2] = ["LC_", "XDG_"];
/// A secret that is shorter than this may be part of another value by chance.
const DISTINCTIVE_LENGTH: usize = 12;

/// Values by name.
type Variables = BTreeMap<String, String>;

/// The secrets that the card names, or why one cannot be had. It waits for slow ones.
pub fn secrets_of(
    card: &CardSpec,
    workspace: &Workspace,
    settings: &Settings,
) -> Result<Variables, Reason> {
    let mut secrets = Variables::new();
    for name in &card.secrets {
        let answer = match settings.secrets.get(name) {
            Some(source) => workspace.secrets.value(source),
            None => Err("the settings do not define it".to_owned()),
        };
        let value = answer.map_err(|cause| {
            let message = format!("the secret {name} cannot be read: {cause}");
            Reason::new(Code::SecretMissing, message)
                .with_hint("see [secrets] in relevo.toml; the card then goes on by itself")
        })?;
        secrets.insert(name.clone(), value);
    }
    Ok(secrets)
}

/// What a harness's client gets besides: the engine's variables that are meant for it, and those of
/// its settings.
pub fn harness_variables(harness: &Harness, workspace: &Workspace) -> Result<Variables, Reason> {
    let mut variables: Variables = own_variables()
        .filter(|(name, _)| harness.reads_variable(name))
        .cloned()
        .collect();
    for (name, source) in variables_in_settings(harness) {
        let value = workspace.secrets.variable(name, source).map_err(|cause| {
            let message = format!("its harness's {name} cannot be read: {cause}");
            Reason::new(Code::SecretMissing, message)
        })?;
        variables.insert(name.to_owned(), value);
    }
    Ok(variables)
}

fn variables_in_settings(harness: &Harness) -> impl Iterator<Item = (&str, &SecretSource)> {
    let named = harness
        .env
        .iter()
        .map(|(name, source)| (name.as_str(), source));
    let key_variables = harness.client().key_variables();
    let key = harness
        .api_key
        .iter()
        .flat_map(|source| key_variables.iter().map(move |name| (*name, source)));
    named.chain(key)
}

/// Whether the secrets of this card, and of the harness that would run it, can be read without
/// waiting. Those that cannot are now being fetched.
pub fn are_at_hand(
    card: &CardSpec,
    harness: Option<&Harness>,
    workspace: &Workspace,
    settings: &Settings,
) -> bool {
    let of_card = card
        .secrets
        .iter()
        .filter_map(|name| settings.secrets.get(name));
    let of_harness = harness.into_iter().flat_map(variables_in_settings);
    let mut are_all_at_hand = true;
    // Each is asked for even after one was not at hand, so that all their fetches start together.
    for source in of_card.chain(of_harness.map(|(_, source)| source)) {
        // Text is always at hand. To read it as a secret would get a harness's plain variables
        // masked.
        if !matches!(source, SecretSource::Text(_)) {
            are_all_at_hand &= workspace.secrets.is_at_hand(source);
        }
    }
    are_all_at_hand
}

/// Everything secret that the runner needs for this plan. `path` is the attempt's PATH, with
/// `relevo` on it.
///
/// It waits for the attempt's own secrets, but not for those that are only to be masked. A secret
/// that cannot be read is noted rather than an error: an adopted process has its secrets already,
/// and must be followed to its end.
pub fn credentials(
    plan: &Plan,
    token: Option<&Token>,
    path: &str,
    workspace: &Workspace,
    settings: &Arc<Settings>,
) -> Credentials {
    workspace.secrets.fetch_missing(settings);
    let mut credentials = Credentials::default();
    let mut secrets = Variables::new();
    match secrets_of(&plan.fields, workspace, settings) {
        Ok(read) => secrets = read,
        Err(reason) => credentials.missing_secret = Some(reason),
    }
    // A harness that has left the settings since the attempt began has no variables to give.
    if let Some(agent) = &plan.agent
        && let Ok(harness) = settings.harness_named(&agent.brief.harness)
    {
        match harness_variables(&harness, workspace) {
            Ok(variables) => credentials.harness_env = variables,
            Err(reason) => credentials.missing_harness_secret = Some(reason),
        }
    }

    credentials.env = basic_variables();
    credentials
        .env
        .extend(passed_variables(workspace, settings));
    mask_known_secrets(&mut credentials, workspace, settings);
    credentials.redact.extend(secrets.values().cloned());
    credentials.redact.extend(own_keys(workspace, settings));
    credentials.env.extend(secrets);
    credentials.env.insert("PATH".to_owned(), path.to_owned());
    if let Some(token) = token {
        credentials.redact.push(token.to_string());
        credentials
            .env
            .insert("RELEVO_TOKEN".to_owned(), token.to_string());
    }
    credentials
}

/// Lists the secrets that are known by now, and leaves a way to wait for the rest.
fn mask_known_secrets(
    credentials: &mut Credentials,
    workspace: &Workspace,
    settings: &Arc<Settings>,
) {
    let known = workspace.secrets.known_with(settings, Patience::Moment);
    credentials.redact = known.values;
    if !known.is_complete {
        let secrets = workspace.secrets.clone();
        let settings = settings.clone();
        let wait_for_all = move || secrets.known_with(&settings, Patience::Full).values;
        credentials.late_secrets = Some(Arc::new(wait_for_all));
    }
}

fn basic_variables() -> Variables {
    let is_basic = |name: &str| {
        BASICS.contains(&name) || BASIC_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    own_variables()
        .filter(|(name, _)| is_basic(name))
        .cloned()
        .collect()
}

/// Those that `pass_env` names, less any that holds a secret. A wide `pass_env` must not hand out
/// what a card would otherwise have to name.
fn passed_variables(workspace: &Workspace, settings: &Settings) -> Vec<(String, String)> {
    let mut passed = settings.passed_variables();
    if passed.is_empty() {
        return passed;
    }
    for (_, source) in settings.all_secrets() {
        if let Some(secret) = workspace.secrets.last_value(source, Patience::Brief) {
            passed.retain(|(_, value)| !holds_secret(value, &secret));
        }
    }
    passed
}

fn holds_secret(value: &str, secret: &str) -> bool {
    value == secret || (secret.len() >= DISTINCTIVE_LENGTH && value.contains(secret))
}
