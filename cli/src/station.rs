//! A host with its edges: what `serve` and `run` start and stop as one.

use std::sync::Arc;

use relevo_core::Result;
use relevo_host::services::dispatcher::Share;
use relevo_host::{Host, Resident};

use crate::http::{Edge, Network, Server};

/// A host that answers requests, and whose services are running.
pub struct Station {
    /// Holds the store.
    pub host: Arc<Host>,
    /// Runs the services.
    pub resident: Resident,
    server: Server,
}

impl Station {
    /// Answers on the local socket, and on the network if one is given. If it fails, it has closed
    /// the host.
    pub fn start(host: Host, share: Share, network: Option<Network>) -> Result<Self> {
        let host = Arc::new(host);
        // It listens first, since the attempts that the services start report on its socket.
        let server = match Server::start(&Edge::new(host.clone()), network) {
            Ok(server) => server,
            Err(error) => {
                host.close();
                return Err(error);
            }
        };
        match Resident::start(host.clone(), share) {
            Ok(resident) => Ok(Self {
                host,
                resident,
                server,
            }),
            Err(error) => {
                server.stop();
                host.close();
                Err(error)
            }
        }
    }

    /// Lets go of the store. Attempts that are running go on under their keepers.
    pub fn stop(self) {
        self.resident.stop();
        self.server.stop();
        self.host.close();
    }
}
