//! The real host and its services, wired to the simulated machine.
//!
//! There is no supervisor. The world calls each service's pass when the seed says so, which may be
//! sooner or much later than the service asked for.

use std::path::Path;
use std::sync::Arc;

use relevo_core::internal::Now;
use relevo_core::{Engine, Result};
use relevo_definitions::workspace::Workspace;
use relevo_host::attempt::Machine;
use relevo_host::board::OpenBoard;
use relevo_host::services::dispatcher::{Interrupter, Share};
use relevo_host::supervisor::Service;
use relevo_host::{Host, Services};
use relevo_protocol::holder::Role;

use crate::disk::Disk;
use crate::processes::ProcessTable;
use crate::threads::TurnTaker;

pub const DISPATCHER: &str = "dispatcher";
pub const FLOW_CHECKER: &str = "flow-checker";
pub const PROBER: &str = "prober";
pub const SCHEDULER: &str = "scheduler";
pub const UNBLOCKER: &str = "unblocker";
pub const WATCHER: &str = "watcher";

/// These deal with the whole process, its clock or its heap, which runs of different seeds cannot share.
const LEFT_OUT: [&str; 3] = ["clock-watcher", "collector", "heap-trimmer"];

/// One `relevo serve`, from its start to its crash.
pub struct Server {
    pub host: Arc<Host>,
    /// Set once it has been told to end its attempts, and to start no more.
    pub is_interrupted: bool,
    services: Vec<Box<dyn Service>>,
    interrupter: Arc<Interrupter>,
}

impl Server {
    /// Rebuilds the board from the disk.
    pub fn start(
        root: &Path,
        disk: &Arc<Disk>,
        threads: &Arc<TurnTaker>,
        processes: &Arc<ProcessTable>,
    ) -> Self {
        let workspace = Arc::new(Workspace::at(root).unwrap());
        let engine = Engine::simulated(disk.clone()).unwrap();
        let board = OpenBoard::new(engine, workspace, disk.clone(), Role::Serve);
        let machine = Machine {
            processes: processes.clone(),
            threads: threads.clone(),
            program: "/simulated/relevo".into(),
            lease_file: None,
        };
        let host = Arc::new(Host::assemble(board, machine, None));
        let Services {
            mut all,
            interrupter,
        } = Services::of(&host, Share::default()).unwrap();
        all.retain(|service| !LEFT_OUT.contains(&service.name()));
        Self {
            host,
            is_interrupted: false,
            services: all,
            interrupter: interrupter.unwrap(),
        }
    }

    /// Tells the dispatcher to end its attempts, as Ctrl-C does.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
        self.interrupter.interrupt();
    }

    /// Whether the dispatcher says that it has.
    pub fn has_ended_its_attempts(&self) -> bool {
        self.interrupter.is_done()
    }

    /// The services that it has.
    pub fn service_names(&self) -> Vec<&'static str> {
        self.services.iter().map(|service| service.name()).collect()
    }

    /// One pass of the named service.
    pub fn pass(&mut self, name: &str, now: Now) -> Result<()> {
        let mut services = self.services.iter_mut();
        let service = services.find(|service| service.name() == name).unwrap();
        // The wait that it asks for depends on real time, so a seed must not go by it.
        service.run_once(now)?;
        Ok(())
    }

    /// Ends its threads where they stand.
    pub fn kill(&self, threads: &TurnTaker) {
        // An attempt's thread catches the unwinding that kills it. This keeps it from trying again.
        self.host.board.begin_closing();
        threads.kill_all();
    }
}
