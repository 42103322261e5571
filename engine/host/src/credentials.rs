//! What of the engine's environment and secrets an attempt gets.

use std::collections::BTreeMap;
use std::sync::Arc;

use relevo_core::internal::{Credentials, Plan};
use relevo_core::{CardSpec, Code, Reason, Token};
use relevo_definitions::secrets::{Patience, SecretSource};
use relevo_definitions::settings::{Harness, Settings, own_variables};
use relevo_definitions::workspace::Workspace;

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
/// A shorter secret may be part of another value by chance.
const DISTINCTIVE: usize = 12;
const BASIC_PREFIXES: [&str; 2] = ["LC_", "XDG_"];

/// The secrets that the card names, or why one cannot be had.
pub fn secrets_of(
    card: &CardSpec,
    workspace: &Workspace,
    settings: &Settings,
) -> Result<BTreeMap<String, String>, Reason> {
    let read = |name: &String| {
        let source = settings
            .secrets
            .get(name)
            .ok_or_else(|| "the settings do not define it".to_owned());
        source
            .and_then(|source| workspace.secrets.value(source))
            .map(|value| (name.clone(), value))
            .map_err(|cause| {
                Reason::new(
                    Code::SecretMissing,
                    format!("the secret {name} cannot be read: {cause}"),
                )
                .with_hint("see [secrets] in relevo.toml; the card then goes on by itself")
            })
    };
    card.secrets.iter().map(read).collect()
}

/// Whether the secrets of this card, and of the harness that would run it, can be read without waiting. Those that
/// cannot are now being fetched.
pub fn are_at_hand(
    card: &CardSpec,
    harness: Option<&Harness>,
    workspace: &Workspace,
    settings: &Settings,
) -> bool {
    let own = card
        .secrets
        .iter()
        .filter_map(|name| settings.secrets.get(name));
    let of_harness = harness
        .into_iter()
        .flat_map(|harness| harness.env.values().chain(&harness.api_key));
    // Text is always at hand, and to read it as a secret would have a harness's plain variables masked.
    let fetched = own
        .chain(of_harness)
        .filter(|source| !matches!(source, SecretSource::Text(_)));
    fetched
        .filter(|source| !workspace.secrets.is_at_hand(source))
        .count()
        == 0
}

/// What a harness's client gets besides: the engine's variables that are its own, and those of its settings.
pub fn harness_variables(
    harness: &Harness,
    workspace: &Workspace,
) -> Result<BTreeMap<String, String>, Reason> {
    let key = harness
        .api_key
        .iter()
        .map(|source| ("OPENAI_API_KEY", source));
    let set = harness
        .env
        .iter()
        .map(|(name, source)| (name.as_str(), source))
        .chain(key)
        .map(|(name, source)| {
            let value = workspace.secrets.variable(name, source);
            Ok((
                name.to_owned(),
                value.map_err(|cause| {
                    Reason::new(
                        Code::SecretMissing,
                        format!("its harness's {name} cannot be read: {cause}"),
                    )
                })?,
            ))
        });
    own_variables()
        .filter(|(name, _)| harness.reads_variable(name))
        .cloned()
        .map(Ok)
        .chain(set)
        .collect()
}

/// `path` is the PATH to give it, with `relevo` on it. It waits for the attempt's own secrets, and not for those that
/// are only to be masked. One that cannot be read is no error yet: an adopted process has its secrets already, and
/// must be seen to its end.
pub fn credentials(
    plan: &Plan,
    token: Option<&Token>,
    path: &str,
    workspace: &Workspace,
    settings: &Arc<Settings>,
) -> Credentials {
    workspace.secrets.fetch_missing(settings);
    let secrets = secrets_of(&plan.fields, workspace, settings);
    let missing_secret = secrets.as_ref().err().cloned();
    let secrets = secrets.unwrap_or_default();
    // A harness that has left the settings since the attempt began has no variables to give.
    let harness = plan
        .agent
        .as_ref()
        .and_then(|agent| settings.harness_named(&agent.brief.harness).ok());
    let harness_env = harness
        .map(|harness| harness_variables(&harness, workspace))
        .transpose();
    let missing_harness_secret = harness_env.as_ref().err().cloned();
    let harness_env = harness_env.unwrap_or_default().unwrap_or_default();

    let is_basic = |name: &str| {
        BASICS.contains(&name) || BASIC_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    let mut env: BTreeMap<_, _> = own_variables()
        .filter(|(name, _)| is_basic(name))
        .cloned()
        .collect();
    env.extend(passed_variables(workspace, settings));
    let known = workspace.secrets.known_with(settings, Patience::Moment);
    let mut late_secrets: Option<Arc<dyn Fn() -> Vec<String> + Send + Sync>> = None;
    if !known.is_complete {
        let secrets = workspace.secrets.clone();
        let settings = settings.clone();
        late_secrets = Some(Arc::new(move || {
            secrets.known_with(&settings, Patience::Full).values
        }));
    }
    let mut redact = known.values;
    redact.extend(secrets.values().cloned().chain(token.map(Token::to_string)));
    env.extend(secrets);
    env.insert("PATH".to_owned(), path.to_owned());
    env.extend(token.map(|token| ("RELEVO_TOKEN".to_owned(), token.to_string())));
    Credentials {
        env,
        harness_env,
        redact,
        late_secrets,
        missing_secret,
        missing_harness_secret,
    }
}

/// A wide `pass_env` must not hand out what a card would otherwise have to name, under any variable.
fn passed_variables(workspace: &Workspace, settings: &Settings) -> Vec<(String, String)> {
    let mut passed: Vec<_> = settings.passed_variables().into_iter().collect();
    if passed.is_empty() {
        return passed;
    }
    for (_, source) in settings.all_secrets() {
        if let Some(secret) = workspace.secrets.last_value(source, Patience::Brief) {
            passed.retain(|(_, value)| {
                *value != secret && (secret.len() < DISTINCTIVE || !value.contains(&secret))
            });
        }
    }
    passed
}
