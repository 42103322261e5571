//! The tokens of the HTTP API. Only their hashes are kept, outside the log; the owner's lies in a file for scripts to read.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use relevo_core::internal::{Scratch, SyncScope, sync, sync_path};
use relevo_core::{Actor, Error, Result, Span, Time};
use relevo_definitions::names::unknown;
use relevo_definitions::stamp::Stamp;
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};
use relevo_postgres::Database;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::agents::lock;
use super::user;

const TICKET_LASTS: Span = Span::from_secs(120);
const SESSION_LASTS: Span = Span::from_secs(30 * 86_400);

/// Each may do all that the one before may.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenRole {
    Read,
    Work,
    Owner,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NamedToken {
    pub name: String,
    pub role: TokenRole,
    pub actor: Actor,
    pub created: Time,
    /// Only a browser's expires.
    pub expires: Option<Time>,
}

/// By hash, so that looking one up takes no longer for a guess that is nearly right.
type ByHash<T> = BTreeMap<String, T>;

pub struct Keys {
    owner_file: PathBuf,
    file: PathBuf,
    named: Mutex<(Option<Stamp>, ByHash<NamedToken>)>,
    tickets: Mutex<ByHash<NamedToken>>,
    owner: OnceLock<Actor>,
    owners_hash: Mutex<(Option<Stamp>, Option<blake3::Hash>)>,
    /// Of a shared board: it has both files, and each server a copy.
    database: Option<Arc<Database>>,
}

impl std::fmt::Display for TokenRole {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

fn new_secret() -> String {
    [(); 2]
        .map(|()| uuid::Uuid::new_v4().simple().to_string())
        .concat()
}

fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}

fn is_live(token: &NamedToken) -> bool {
    token.expires.is_none_or(|end| Time::now() < end)
}

fn write_private(path: &Path, content: &str) -> Result<()> {
    let write = || {
        let scratch = Scratch::inside(path.parent().unwrap_or(path))?;
        let mut draft = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o600))
            .tempfile_in(scratch.path())?;
        draft
            .write_all(content.as_bytes())
            .and_then(|()| sync(draft.as_file(), SyncScope::All))?;
        draft.persist(path)?;
        sync_path(path.parent().unwrap_or(path))
    };
    write().map_err(|error| Error::io("write", path, error))
}

impl Keys {
    pub fn of(workspace: &Workspace, database: Option<Arc<Database>>) -> Self {
        let (named, tickets, owner, owners_hash) = Default::default();
        Self {
            owner_file: workspace.root.join(OWN_FOLDER).join("token"),
            file: workspace.store.join("tokens.json"),
            named,
            tickets,
            owner,
            owners_hash,
            database,
        }
    }

    fn owners(&self) -> Option<String> {
        fs::read_to_string(&self.owner_file)
            .ok()
            .map(|token| token.trim().to_owned())
            .filter(|token| token.len() >= 32)
    }

    pub fn make_owners(&self) -> Result<()> {
        self.owners()
            .map_or_else(
                || write_private(&self.owner_file, &new_secret()),
                |_| Ok(()),
            )
            .and_then(|()| self.share())
    }

    fn files(&self) -> [(&'static str, &Path); 2] {
        [("owner", &self.owner_file), ("named", &self.file)]
    }

    pub fn share(&self) -> Result<()> {
        let Some(database) = &self.database else {
            return Ok(());
        };
        self.files().into_iter().try_for_each(|(name, file)| {
            fs::read_to_string(file).map_or(Ok(()), |content| database.share_keys(name, &content))
        })
    }

    pub fn take_shared(&self, shared: &BTreeMap<String, String>) -> Result<()> {
        let _turn = lock(&self.named);
        self.files().into_iter().try_for_each(|(name, file)| {
            let changed = shared
                .get(name)
                .filter(|content| fs::read_to_string(file).ok().as_ref() != Some(content));
            changed.map_or(Ok(()), |content| write_private(file, content))
        })
    }

    pub fn holder_of(&self, token: &str) -> Option<(Actor, TokenRole)> {
        let (mut known, stamp) = (lock(&self.owners_hash), Stamp::of(&self.owner_file));
        if known.0 != stamp {
            *known = (
                stamp,
                self.owners().map(|token| blake3::hash(token.as_bytes())),
            );
        }
        if known.1 == Some(blake3::hash(token.as_bytes())) {
            return Some((
                self.owner
                    .get_or_init(|| user(uzers::get_current_uid()))
                    .clone(),
                TokenRole::Owner,
            ));
        }
        self.named(token).map(|named| (named.actor, named.role))
    }

    pub fn named(&self, token: &str) -> Option<NamedToken> {
        self.with_named(|tokens| Ok(tokens.get(&hash(token)).cloned()))
            .ok()?
            .filter(is_live)
    }

    pub fn list(&self) -> Result<Vec<NamedToken>> {
        let mut all: Vec<_> = self.with_named(|tokens| {
            Ok(tokens
                .values()
                .filter(|token| is_live(token))
                .cloned()
                .collect())
        })?;
        all.sort_by_key(|token| token.created);
        Ok(all)
    }

    /// Returns its secret, which is kept nowhere.
    pub fn issue(&self, token: NamedToken, record: impl FnOnce() -> Result<()>) -> Result<String> {
        self.with_named(|tokens| {
            let (mut live, secret): (ByHash<_>, _) = (
                tokens
                    .clone()
                    .into_iter()
                    .filter(|(_, token)| is_live(token))
                    .collect(),
                new_secret(),
            );
            if live.values().any(|other| other.name == token.name) {
                return Err(Error::invalid(format!(
                    "there is a token called `{}` already",
                    token.name
                ))
                .with_hint("revoke it first, or take another name"));
            }
            record()?;
            live.insert(hash(&secret), token);
            self.save(tokens, live).map(|()| secret)
        })
    }

    pub fn revoke(&self, name: &str) -> Result<NamedToken> {
        self.with_named(|tokens| {
            let names: Vec<_> = tokens.values().map(|token| token.name.as_str()).collect();
            let token = tokens
                .values()
                .find(|token| token.name == name)
                .cloned()
                .ok_or_else(|| unknown("token", name, &names))?;
            self.save(
                tokens,
                tokens
                    .clone()
                    .into_iter()
                    .filter(|(_, other)| other.name != name)
                    .collect(),
            )
            .map(|()| token)
        })
    }

    /// It can be traded once, and briefly, for a browser's token.
    pub fn ticket(&self, actor: Actor, role: TokenRole) -> String {
        let (ticket, now, mut tickets) = (new_secret(), Time::now(), lock(&self.tickets));
        tickets.retain(|_, token| now.since(token.created) < TICKET_LASTS);
        tickets.insert(
            hash(&ticket),
            NamedToken {
                name: format!("browser-{:.6}", new_secret()),
                role,
                actor,
                created: now,
                expires: Some(now + SESSION_LASTS),
            },
        );
        ticket
    }

    pub fn redeem(&self, ticket: &str) -> Option<NamedToken> {
        lock(&self.tickets)
            .remove(&hash(ticket))
            .filter(|token| Time::now().since(token.created) < TICKET_LASTS)
    }

    fn save(&self, known: &mut ByHash<NamedToken>, new: ByHash<NamedToken>) -> Result<()> {
        let content = json!(new).to_string();
        self.database
            .iter()
            .try_for_each(|database| database.share_keys("named", &content))?;
        write_private(&self.file, &content).map(|()| *known = new)
    }

    fn with_named<T>(&self, act: impl FnOnce(&mut ByHash<NamedToken>) -> Result<T>) -> Result<T> {
        let (mut named, stamp) = (lock(&self.named), Stamp::of(&self.file));
        if named.0 != stamp {
            let read = stamp
                .map(|_| fs::read(&self.file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)))
                .transpose();
            *named = (
                stamp,
                read.map_err(|error| {
                    Error::io("read", &self.file, error)
                        .with_hint("deleting it revokes every named token")
                })?
                .unwrap_or_default(),
            );
        }
        act(&mut named.1)
    }
}
