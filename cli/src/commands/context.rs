//! What the global options and the environment say about where a command acts, and as whom.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use relevo_core::{Error, Result, Seq, Token};
use relevo_definitions::times::{Toward, parse_time};
use relevo_definitions::workspace::Workspace;
use serde::Serialize;

use crate::output::{print_json, say};
use relevo_host::services::prober::PROBE_VARIABLE;
use relevo_protocol::client::{ADDRESSES_FILE, Addresses, Client, Servers};

/// Between two looks of a command that waits. It does not hold the store meanwhile.
pub const POLL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Context {
    pub folder: Option<PathBuf>,
    pub json: bool,
    pub token: Option<String>,
    pub servers: Addresses,
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The workspace that the environment names. If it has been moved under a running attempt, the attempt's current
/// folder has moved with it.
fn home_folder() -> Option<PathBuf> {
    let named = PathBuf::from(variable("RELEVO_DIR")?);
    if variable("RELEVO_CARD").is_some() && !named.exists() {
        return Some(".".into());
    }
    Some(named)
}

impl Context {
    pub fn start_folder(&self) -> PathBuf {
        self.folder
            .clone()
            .or_else(home_folder)
            .unwrap_or_else(|| ".".into())
    }

    pub fn is_probe(&self) -> bool {
        variable(PROBE_VARIABLE).is_some_and(|value| value == "1")
    }

    pub fn client(&self) -> Result<Client> {
        if !self.servers.urls.is_empty() {
            return self.remote_client(Workspace::at(&self.start_folder())?, self.servers.clone());
        }
        let workspace = Workspace::find(&self.start_folder())?;
        if let Some(addresses) = std::fs::read(workspace.root.join(ADDRESSES_FILE))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
        {
            return self.remote_client(workspace, addresses);
        }
        if let Some(problem) = workspace.settings.problem() {
            say(format!(
                "warning: {problem}; the last good settings are in force"
            ));
        }
        workspace.require_own_board()?;
        let token = self.token(&workspace)?;
        crate::http::local_client(Arc::new(workspace), token)
    }

    fn remote_client(&self, workspace: Workspace, addresses: Addresses) -> Result<Client> {
        let token = self
            .token
            .clone()
            .or_else(|| variable("RELEVO_TOKEN").map(|token| token.to_string_lossy().into_owned()));
        let token = token.ok_or_else(|| {
            Error::invalid("a server needs a token")
                .with_hint("set RELEVO_TOKEN to one from `relevo tokens create`")
        })?;
        let mut client = crate::http::local_client(workspace.into(), token.parse().ok())?;
        (client.servers, client.api_token) =
            (Some(Servers::at(addresses)?), Some(token.trim().to_owned()));
        Ok(client)
    }

    /// A card's process may use `-C` to work on another board, where its token means nothing.
    fn token(&self, workspace: &Workspace) -> Result<Option<Token>> {
        let is_home = home_folder().is_none_or(|home| {
            Workspace::find_root(&home).is_ok_and(|home| home == workspace.root)
        });
        let inherited = variable("RELEVO_TOKEN")
            .filter(|_| is_home && !self.is_probe())
            .map(|token| token.to_string_lossy().into_owned());
        self.token
            .clone()
            .or(inherited)
            .map(|token| token.parse())
            .transpose()
    }

    /// A client for a command that waits for other cards, which an attempt must not do while it holds a slot.
    pub fn waiting_client(&self) -> Result<Client> {
        let client = self.client()?;
        if client.token.is_some() {
            return Err(Error::refused(
                "an attempt cannot wait for other cards: it would hold its slot meanwhile",
            )
            .with_hint(
                "add them as children with `wake`, and exit; the card runs again when they end",
            ));
        }
        Ok(client)
    }

    /// A path as it was typed here, in the form in which files are recorded.
    pub fn recorded_path(&self, workspace: &Workspace, typed: &str) -> String {
        let here = self
            .folder
            .clone()
            .unwrap_or_else(|| ".".into())
            .canonicalize()
            .ok()
            .filter(|here| here.starts_with(&workspace.root));
        let path = here.unwrap_or_else(|| workspace.root.clone()).join(typed);
        // The workspace may have been named through a link.
        let through_link = path.ancestors().find(|folder| {
            folder
                .canonicalize()
                .is_ok_and(|real| real == workspace.root)
        });
        let inside = through_link.and_then(|top| path.strip_prefix(top).ok());
        workspace.as_recorded(&inside.unwrap_or(&path).to_string_lossy())
    }

    /// Prints the value as JSON if that was asked for, and otherwise for people.
    pub fn show<T: Serialize>(&self, value: T, for_people: impl FnOnce(T)) {
        if self.json {
            print_json([value])
        } else {
            for_people(value)
        }
    }
}

/// Times are read here, in the caller's zone.
pub fn pin_period(since: &mut Option<String>, until: &mut Option<String>) -> Result<()> {
    since.iter_mut().try_for_each(|text| pin(text, "--since"))?;
    until.iter_mut().try_for_each(|text| pin(text, "--until"))
}

pub fn pin_moment(at: &mut Option<String>) -> Result<()> {
    at.iter_mut()
        .filter(|text| text.parse::<Seq>().is_err())
        .try_for_each(|text| pin(text, "--at"))
}

fn pin(text: &mut String, flag: &str) -> Result<()> {
    parse_time(text, Toward::Past)
        .map(|time| *text = time.to_string())
        .map_err(|error| error.at(flag))
}
