//! What of the engine's environment and secrets an attempt gets.

use std::collections::BTreeMap;

use relevo_core::internal::{Credentials, Plan};
use relevo_core::{CardSpec, Code, Reason, Token};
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

/// `path` is the PATH to give it, with `relevo` on it. What cannot be read is left out: an adopted process has its
/// secrets already, and must be seen to its end.
pub fn credentials(
    plan: &Plan,
    token: Option<&Token>,
    path: &str,
    workspace: &Workspace,
    settings: &Settings,
) -> Credentials {
    let secrets = secrets_of(&plan.fields, workspace, settings).unwrap_or_default();
    let harness = plan
        .agent
        .as_ref()
        .and_then(|agent| settings.harness_named(&agent.brief.harness).ok());
    let harness_env = harness
        .and_then(|harness| harness_variables(&harness, workspace).ok())
        .unwrap_or_default();
    let mut redact = workspace.secrets.known(settings);
    let is_basic = |name: &str| {
        BASICS.contains(&name) || BASIC_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    let mut env: BTreeMap<_, _> = own_variables()
        .filter(|(name, _)| is_basic(name))
        .cloned()
        .collect();
    // A wide `pass_env` must not hand out what a card would otherwise have to name, under any variable.
    let guarded: Vec<_> = settings
        .all_secrets()
        .filter_map(|(_, source)| workspace.secrets.last_value(source))
        .collect();
    env.extend(
        settings
            .passed_variables()
            .into_iter()
            .filter(|(_, value)| {
                !guarded.iter().any(|secret| {
                    value == secret || (secret.len() >= DISTINCTIVE && value.contains(secret))
                })
            }),
    );
    redact.extend(secrets.values().cloned().chain(token.map(Token::to_string)));
    env.extend(secrets);
    env.insert("PATH".to_owned(), path.to_owned());
    env.extend(token.map(|token| ("RELEVO_TOKEN".to_owned(), token.to_string())));
    Credentials {
        env,
        harness_env,
        redact,
    }
}
