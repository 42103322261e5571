//! What the global options and the environment say about where a command acts, and as whom.
//!
//! A card's process inherits `RELEVO_DIR` and `RELEVO_TOKEN`. The commands that it runs therefore
//! reach its own board, and speak for its attempt, without being told to.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use relevo_core::{Error, Result, Token};
use relevo_definitions::workspace::{Workspace, expand_home};
use relevo_host::services::prober::PROBE_VARIABLE;
use relevo_protocol::client::{ADDRESSES_FILE, Addresses, Client, Servers};
use relevo_runner::SOCKET_VARIABLE;
use serde::Serialize;

use crate::http::local_client;
use crate::output::{Form, print_json, say};

/// The pause between two requests of a command that waits. It does not hold the store meanwhile.
pub const POLL: Duration = Duration::from_millis(100);

/// The global options.
#[derive(Default)]
pub struct Context {
    /// Set by `-C`.
    pub folder: Option<PathBuf>,
    /// Set by `--json`.
    pub form: Form,
    /// Set by `--token`.
    pub token: Option<String>,
    /// Set by `--server` and `--ca`.
    pub servers: Addresses,
}

impl Context {
    /// The folder from which the workspace is looked for.
    pub fn start_folder(&self) -> PathBuf {
        let named = self.folder.clone().or_else(inherited_folder);
        named.unwrap_or_else(|| ".".into())
    }

    /// Whether an agent client runs this command only to show that it works. There is no card then.
    pub fn is_probe(&self) -> bool {
        variable(PROBE_VARIABLE).is_some_and(|value| value == "1")
    }

    /// A client of the servers that were named, or else of the workspace's board.
    pub fn client(&self) -> Result<Client> {
        if !self.servers.urls.is_empty() {
            let workspace = Workspace::at(&self.start_folder())?;
            return self.remote_client(workspace, self.servers.clone());
        }
        let root = Workspace::find_root(&self.start_folder())?;
        if let Some(socket) = variable(SOCKET_VARIABLE)
            && is_inherited(&root)
        {
            let workspace = Workspace::as_confined_sees_it(&root)?;
            let token = self.attempt_token(&workspace)?;
            let mut client = local_client(Arc::new(workspace), token)?;
            client.relay = Some(socket.into());
            return Ok(client);
        }
        let workspace = Workspace::at(&root)?;
        if let Some(addresses) = servers_of_remote_attempt(&workspace) {
            return self.remote_client(workspace, addresses);
        }
        if let Some(problem) = workspace.settings.problem() {
            say(format!(
                "warning: {problem}; the last good settings are in force"
            ));
        }
        workspace.require_own_board()?;
        let token = self.attempt_token(&workspace)?;
        local_client(Arc::new(workspace), token)
    }

    /// A client for a command that waits for other cards, which an attempt must not do while it
    /// holds a slot.
    pub fn waiting_client(&self) -> Result<Client> {
        let client = self.client()?;
        if client.token.is_some() {
            let message =
                "an attempt cannot wait for other cards: it would hold its slot meanwhile";
            return Err(Error::refused(message).with_hint(
                "add them as children with `wake`, and exit; the card runs again when they end",
            ));
        }
        Ok(client)
    }

    fn remote_client(&self, workspace: Workspace, addresses: Addresses) -> Result<Client> {
        let Some(token) = self.token.clone().or_else(inherited_token) else {
            return Err(Error::invalid("a server needs a token")
                .with_hint("set RELEVO_TOKEN to one from `relevo tokens create`"));
        };
        // What is not an attempt's token is one for the API, which only the server can judge.
        let attempt_token = token.parse().ok();
        let mut client = local_client(Arc::new(workspace), attempt_token)?;
        client.servers = Some(Servers::at(addresses)?);
        client.api_token = Some(token.trim().to_owned());
        Ok(client)
    }

    fn attempt_token(&self, workspace: &Workspace) -> Result<Option<Token>> {
        let mut token = self.token.clone();
        // A card's process may use `-C` to work on another board, where its token means nothing.
        if token.is_none() && is_inherited(&workspace.root) && !self.is_probe() {
            token = inherited_token();
        }
        token.map(|token| token.parse()).transpose()
    }

    /// A path as it was typed here, in the form in which files are recorded. From a folder outside
    /// the workspace, a relative path starts at the workspace's top.
    pub fn recorded_path(&self, workspace: &Workspace, typed: &str) -> String {
        let typed = expand_home(typed);
        let here = self.folder.as_deref().unwrap_or(Path::new("."));
        let path = match here.canonicalize() {
            Ok(here) if here.starts_with(&workspace.root) => here.join(typed),
            _ => workspace.root.join(typed),
        };
        // The workspace may have been named through a link.
        let is_top = |folder: &Path| {
            folder
                .canonicalize()
                .is_ok_and(|real| real == workspace.root)
        };
        let from_top = match path.ancestors().find(|folder| is_top(folder)) {
            Some(top) => path.strip_prefix(top).unwrap_or(&path),
            None => &path,
        };
        workspace.as_recorded(&from_top.to_string_lossy())
    }

    /// Whether `--json` was given.
    pub fn wants_json(&self) -> bool {
        self.form == Form::Json
    }

    /// Prints the value as JSON if that was asked for, and otherwise has it shown for people.
    pub fn show<T: Serialize>(&self, value: T, for_people: impl FnOnce(T)) {
        if self.wants_json() {
            print_json([value]);
        } else {
            for_people(value);
        }
    }
}

/// Refuses settings with a mistake. Most commands only warn of one, and use the last good settings;
/// one that starts work must not.
pub fn require_good_settings(workspace: &Workspace) -> Result<()> {
    match workspace.settings.problem() {
        Some(problem) => Err(problem),
        None => Ok(()),
    }
}

/// An empty variable counts as not set.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn inherited_token() -> Option<String> {
    let token = variable("RELEVO_TOKEN")?;
    Some(token.to_string_lossy().into_owned())
}

/// The workspace that the environment names. If it has been moved under a running attempt, the
/// attempt's current folder has moved with it.
fn inherited_folder() -> Option<PathBuf> {
    let named = PathBuf::from(variable("RELEVO_DIR")?);
    if variable("RELEVO_CARD").is_some() && !named.exists() {
        return Some(".".into());
    }
    Some(named)
}

/// Whether the environment names this workspace, or none.
fn is_inherited(workspace: &Path) -> bool {
    match inherited_folder() {
        Some(folder) => Workspace::find_root(&folder).is_ok_and(|root| root == workspace),
        None => true,
    }
}

/// A remote worker leaves its servers' addresses in each attempt's folder. A folder where they
/// cannot be read is an ordinary workspace.
fn servers_of_remote_attempt(workspace: &Workspace) -> Option<Addresses> {
    let json = fs::read(workspace.root.join(ADDRESSES_FILE)).ok()?;
    serde_json::from_slice(&json).ok()
}
