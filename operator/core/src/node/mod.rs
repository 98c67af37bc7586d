//! One node's devices and their holders: everything that the agent decides.

mod access;
mod allocate;
mod grant;
mod health;
mod ledger;
mod offer;
mod reports;
mod status;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use heddle_crds::{DevicePluginSpec, NodeDevicesSpec, device_of};
use heddle_protocol::node_manager::Identity;
use heddle_protocol::{DeviceId, Inventory};
use serde::{Deserialize, Serialize};

pub use allocate::{Choice, Shortage, check_choice};
pub use ledger::{Holding, Trace};

use crate::catalog::Catalog;
use crate::pace::Pace;
use offer::Offer;
use reports::Reports;

/// Seconds since 1970.
pub type Seconds = i64;

/// What the agent keeps across restarts and reboots, so that it works without the API server.
#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct Memory {
    /// The kernel's boot id when this was written.
    pub boot: String,
    pub catalog: Catalog,
    pub labels: BTreeMap<String, String>,
    pub spec: NodeDevicesSpec,
    /// So that agents which restart together know how far to spread out.
    pub pace: Pace,
    plugins: BTreeMap<String, Reports>,
}

/// What the host's own files say about its devices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostClaims {
    /// Reasons, by device id.
    pub cordons: BTreeMap<String, String>,
    /// The Kubernetes resource under which the kubelet offers a device to pods, by the kubelet's id for it.
    pub kubelet: BTreeMap<String, String>,
}

/// A device has failed or recovered.
#[derive(Clone, Debug, PartialEq)]
pub struct Incident {
    pub device: DeviceId,
    pub resource: String,
    /// `None` for a recovery.
    pub fault: Option<String>,
    pub holders: Vec<Identity>,
}

#[derive(Debug, Default)]
pub struct Node {
    memory: Memory,
    host: HostClaims,
    /// The DevicePlugins whose discovery is connected.
    connected: BTreeSet<String>,
    holdings: BTreeMap<String, Holding>,
    offer: Offer,
    incidents: Vec<Incident>,
}

impl Node {
    /// Takes up where the last agent stopped. No process, and no latched fault, outlives a reboot.
    pub fn restore(mut memory: Memory, mut holdings: Vec<Holding>, boot: &str, now: Seconds) -> Self {
        let rebooted = memory.boot != boot;
        memory.boot = boot.into();
        for reports in memory.plugins.values_mut() {
            reports.resume(rebooted, now);
        }
        holdings.retain(|holding| holding.boot == boot);
        let holdings = holdings.into_iter().map(|holding| (holding.identity.container.clone(), holding)).collect();
        let mut node = Self { memory, holdings, ..Self::default() };
        node.refresh(now);
        node.incidents.clear();
        node
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn set_catalog(&mut self, catalog: Catalog, now: Seconds) {
        self.memory.catalog = catalog;
        self.refresh(now);
    }

    pub fn set_pace(&mut self, pace: Pace) {
        self.memory.pace = pace;
    }

    pub fn set_labels(&mut self, labels: BTreeMap<String, String>, now: Seconds) {
        self.memory.labels = labels;
        self.refresh(now);
    }

    pub fn set_host_claims(&mut self, host: HostClaims, now: Seconds) {
        self.host = host;
        self.refresh(now);
    }

    /// Returns the DevicePlugin and device of each fault that `spec` newly clears, for discovery to forget too.
    pub fn set_spec(&mut self, spec: NodeDevicesSpec, now: Seconds) -> Vec<(String, DeviceId)> {
        let mut cleared = Vec::new();
        for fault in &spec.cleared_faults {
            for (name, reports) in &mut self.memory.plugins {
                let device = reports.clear(device_of(&fault.device), fault.since.0.as_second());
                cleared.extend(device.map(|device| (name.clone(), device)));
            }
        }
        self.memory.spec = spec;
        self.refresh(now);
        cleared
    }

    /// False if this DevicePlugin's discovery is connected already.
    pub fn discovery_connected(&mut self, plugin: &str) -> bool {
        self.connected.insert(plugin.into())
    }

    pub fn discovery_reported(&mut self, plugin: &str, report: Result<Inventory, String>, now: Seconds) {
        let youngest = self.memory.plugins.values().map(|reports| reports.rank).max().unwrap_or(0);
        let reports = self.memory.plugins.entry(plugin.into()).or_insert_with(|| Reports::new(youngest + 1));
        if let Some(spec) = self.memory.catalog.plugins.get(plugin) {
            reports.follow(spec);
        }
        reports.take(report, now);
        self.refresh(now);
    }

    pub fn discovery_disconnected(&mut self, plugin: &str, now: Seconds) {
        self.connected.remove(plugin);
        if let Some(reports) = self.memory.plugins.get_mut(plugin) {
            reports.fall_silent(now);
        }
        self.refresh(now);
    }

    /// True until every DevicePlugin that selects this node has reported to this agent.
    pub fn awaits_discovery(&self) -> bool {
        let mut expected =
            self.memory.catalog.plugins.iter().filter(|(name, _)| self.memory.withdrawal(name).is_none());
        expected.any(|(name, _)| !self.connected.contains(name) || !self.memory.plugins.contains_key(name))
    }

    /// True if a hold-down has run out, so that [`Self::refresh`] would change something.
    pub fn refresh_is_due(&self, now: Seconds) -> bool {
        self.memory.plugins.values().flat_map(|reports| &reports.devices).any(|device| device.hold_down_is_over(now))
    }

    /// The failures and recoveries since the last call.
    pub fn take_incidents(&mut self) -> Vec<Incident> {
        std::mem::take(&mut self.incidents)
    }

    /// Works out afresh what is on offer.
    pub fn refresh(&mut self, now: Seconds) {
        let held: BTreeSet<_> = self.holdings.values().flat_map(Holding::device_ids).cloned().collect();
        let Memory { catalog, plugins, .. } = &mut self.memory;
        for (name, reports) in plugins.iter_mut() {
            if let Some(spec) = catalog.plugins.get(name) {
                reports.follow(spec);
            }
            reports.tidy(&held, now);
        }
        let gone = |name: &String, reports: &Reports| {
            let in_use = reports.devices.iter().any(|device| held.contains(&device.report.id));
            !self.connected.contains(name) && !in_use && self.memory.selected_spec(name).is_none()
        };
        let gone: Vec<_> = self.memory.plugins.iter().filter(|(n, r)| gone(n, r)).map(|(n, _)| n.clone()).collect();
        self.memory.plugins.retain(|name, _| !gone.contains(name));

        let before = std::mem::replace(&mut self.offer, Offer::of(&self.memory, &self.host));
        for holding in self.holdings.values_mut() {
            holding.resolve(&self.offer);
        }
        let holders = self.holders();
        let mut incidents = Vec::new();
        for (at, offered) in self.offer.devices.iter().enumerate().filter(|(_, offered)| offered.conflict.is_none()) {
            let was_faulty =
                before.find(&offered.resource, &offered.device.id).is_some_and(|(_, old)| old.fault.is_some());
            if was_faulty != offered.fault.is_some() {
                incidents.push(Incident {
                    device: offered.device.id.clone(),
                    resource: offered.resource.clone(),
                    fault: offered.fault.clone(),
                    holders: holders.of(at).iter().map(|(_, holding)| holding.identity.clone()).collect(),
                });
            }
        }
        self.incidents.extend(incidents);
    }
}

impl Memory {
    /// The DevicePlugin's spec, if it exists and selects this node.
    fn selected_spec(&self, plugin: &str) -> Option<&DevicePluginSpec> {
        let selects = |spec: &&DevicePluginSpec| spec.node_selector.iter().all(|(k, v)| self.labels.get(k) == Some(v));
        self.catalog.plugins.get(plugin).filter(selects)
    }

    /// Why this DevicePlugin offers nothing here, if so.
    fn withdrawal(&self, plugin: &str) -> Option<String> {
        if self.catalog.draining.contains(plugin) || !self.catalog.plugins.contains_key(plugin) {
            return Some(format!("DevicePlugin {plugin} is being deleted"));
        }
        self.selected_spec(plugin).is_none().then(|| format!("DevicePlugin {plugin} does not select this node"))
    }
}
