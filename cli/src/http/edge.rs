//! What all requests to one host share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use axum::http::StatusCode;
use relevo_core::Result;
use relevo_definitions::workspace::expand_home;
use relevo_host::Host;
use relevo_host::locking::lock;
use relevo_protocol::client::{Addresses, Servers};

use super::bell::Bell;

/// A host, with the state of its HTTP edge.
pub struct Edge {
    pub host: Arc<Host>,
    /// Rings after commits while a server runs, for the requests that wait.
    pub(super) bell: Bell,
    responses: Mutex<BTreeMap<u16, u64>>,
    other_servers: OnceLock<Result<Servers>>,
}

impl Edge {
    /// It listens nowhere until a server is started for it.
    pub fn new(host: Arc<Host>) -> Arc<Self> {
        Arc::new(Self {
            host,
            bell: Bell::default(),
            responses: Mutex::default(),
            other_servers: OnceLock::new(),
        })
    }

    pub(super) fn count_response(&self, status: StatusCode) {
        *lock(&self.responses).entry(status.as_u16()).or_default() += 1;
    }

    /// How many responses of each status have gone over the network.
    pub(super) fn responses(&self) -> BTreeMap<u16, u64> {
        lock(&self.responses).clone()
    }

    /// The client with which a follower reaches its leader.
    pub(super) fn other_servers(&self) -> Result<Servers> {
        let connect = || {
            let board = &self.host.board;
            let ca = board.settings().server.tls_ca.as_deref().map(expand_home);
            Servers::at(Addresses {
                urls: Vec::new(),
                ca: ca.map(|file| board.workspace.root.join(file)),
            })
        };
        self.other_servers.get_or_init(connect).clone()
    }
}
