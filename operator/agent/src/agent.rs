//! The state that the agent's tasks share, and the one way to change it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use heddle_core::node::{Node, Seconds};
use heddle_crds::NodeManagerStatus;
use heddle_service::Service;
use k8s_openapi::jiff::Timestamp;

use crate::Options;
use crate::discovery::Vendor;
use crate::holding_files::HoldingFiles;
use crate::host::HostFiles;
use crate::idle::Idleness;
use crate::isolation::Isolator;
use crate::job_map::JobMap;
use crate::metrics::Metrics;
use crate::saved;
pub use crate::signals::Haste;
use crate::signals::Signals;

pub struct Agent {
    pub options: Options,
    pub metrics: Metrics,
    pub idleness: RefCell<Idleness>,
    pub job_map: RefCell<JobMap>,
    pub node: RefCell<Node>,
    pub isolator: RefCell<Isolator>,
    pub holding_files: RefCell<HoldingFiles>,
    /// The connected discoveries, by DevicePlugin.
    pub vendors: RefCell<HashMap<String, Rc<Vendor>>>,
    /// True while a NodeManager has the socket.
    pub node_manager_present: Cell<bool>,
    /// What the last NodeManager said of itself. It is `connected` from its snapshot on.
    pub node_manager: RefCell<Option<NodeManagerStatus>>,
    pub signals: Signals,
    host_files: RefCell<HostFiles>,
}

pub fn now() -> Seconds {
    Timestamp::now().as_second()
}

impl Agent {
    pub fn restore(options: Options, service: &Service) -> io::Result<Self> {
        let boot = procfs::sys::kernel::random::boot_id().map_err(io::Error::other)?;
        let (holding_files, holdings) = HoldingFiles::open(&options.run_dir)?;
        let node = Node::restore(saved::read_memory(&options)?, holdings, &boot, now());
        let agent = Self {
            metrics: Metrics::new(service),
            idleness: RefCell::new(Idleness::new(service)),
            job_map: RefCell::new(JobMap::open(&options.run_dir)),
            isolator: RefCell::new(Isolator::resume(&options, &node)),
            node: RefCell::new(node),
            holding_files: RefCell::new(holding_files),
            vendors: RefCell::default(),
            node_manager_present: Cell::new(false),
            node_manager: RefCell::default(),
            signals: Signals::default(),
            host_files: RefCell::new(HostFiles::new(&options)),
            options,
        };
        agent.tick();
        Ok(agent)
    }

    /// Changes the node, and brings the kernel's rules and the holding files into line before anything else runs.
    pub fn change<T>(&self, haste: Haste, change: impl FnOnce(&mut Node) -> T) -> T {
        self.record(haste, |node| {
            let outcome = change(node);
            self.isolator.borrow_mut().enforce(node);
            outcome
        })
    }

    /// [`Self::change`], for what touches no rule: a holder is in none before it has a cgroup, and stays until forgotten.
    pub fn record<T>(&self, haste: Haste, change: impl FnOnce(&mut Node) -> T) -> T {
        let mut node = self.node.borrow_mut();
        let outcome = change(&mut node);
        self.holding_files.borrow_mut().save(&node);
        self.signals.changed(&mut node, haste);
        outcome
    }

    pub fn announce(&self, haste: Haste) {
        self.signals.announce(haste);
    }

    pub fn node_manager_is_synced(&self) -> bool {
        self.node_manager.borrow().as_ref().is_some_and(|node_manager| node_manager.connected)
    }

    pub fn tick(&self) {
        let claims = self.host_files.borrow_mut().changed_claims();
        if let Some(claims) = claims {
            self.change(Haste::AtOnce, |node| node.set_host_claims(claims, now()));
        }
        if self.node.borrow().refresh_is_due(now()) {
            self.change(Haste::AtOnce, |node| node.refresh(now()));
        }
        if self.isolator.borrow_mut().retry(&self.node.borrow()) {
            self.announce(Haste::Soon);
        }
        self.reap(Haste::AtOnce);
    }

    /// Frees the devices of the containers that are over and have no process left.
    ///
    /// With no NodeManager to say so, a container that has started is over when its processes are. If it is
    /// relaunched later, the NodeManager's snapshot claims its devices again before any are given out.
    pub fn reap(&self, haste: Haste) {
        let unattended = !self.node_manager_is_synced();
        let gone: Vec<_> = {
            let (node, mut isolator) = (self.node.borrow(), self.isolator.borrow_mut());
            let over = node.holdings().filter(|holding| holding.finished || (unattended && !holding.traces.is_empty()));
            let gone = over.filter(|holding| holding.traces.iter().all(|trace| isolator.retire(trace)));
            gone.map(|holding| holding.identity.container.clone()).collect()
        };
        for container in gone {
            tracing::info!(container, "its devices are free");
            crate::admission::close_gates(self, &container);
            if self.change(haste, |node| node.forget(&container, now())) {
                self.announce(Haste::AtOnce);
            }
        }
    }
}
