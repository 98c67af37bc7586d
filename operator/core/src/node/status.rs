//! The node's entry in the store.

use std::collections::BTreeMap;

use heddle_crds::conditions::{Progress, UNKNOWN_DEVICE, dated};
use heddle_crds::{Absence, DeviceStatus, Holder, NodeDevicesStatus, NodeSummary, PluginDevices, device_of};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::{Node, Seconds};
use crate::topology::links;

/// How many holders fit on the summary's one line.
const SUMMARISED: usize = 4;
/// The attributes and reasons of all of a node's devices. An object too large for etcd could report no fault.
const MAX_PROSE_BYTES: usize = 512 << 10;
/// What is left of a reason after that.
const BRIEF_BYTES: usize = 64;

impl Node {
    /// Fills in the devices, the summary and the conditions. The rest of `status` is the caller's.
    pub fn describe(&self, status: &mut NodeDevicesStatus, now: Seconds) {
        status.plugins = self.plugin_devices();
        limit_prose(&mut status.plugins);
        status.summary = summary(&status.plugins);
        let (progress, reason, message) = self.progress(status);
        let generation = Some(status.observed_generation);
        status.conditions = dated(progress.findings(reason, &message), &status.conditions, generation, &time(now));
    }

    fn plugin_devices(&self) -> Vec<PluginDevices> {
        let mut plugins = BTreeMap::new();
        for (name, reports) in &self.memory.plugins {
            let Some(spec) = &reports.spec else { continue };
            // One that only waits for its holders has no discovery, and needs none.
            let silent = reports.stale_since.filter(|_| self.memory.withdrawal(name).is_none());
            let own = self.offer.devices.iter().filter(|offered| offered.plugin == *name);
            let plugin = PluginDevices {
                name: name.clone(),
                resource_name: spec.resource_name.clone(),
                stale_since: silent.map(time),
                problem: silent.and(reports.problem.clone()).or_else(|| reports.common.note.clone()),
                absence: reports.common.absence.map(|absence| match absence {
                    heddle_protocol::Absence::NoHardware => Absence::NoHardware,
                    heddle_protocol::Absence::NoDriver => Absence::NoDriver,
                }),
                links: links::rows(&Vec::from_iter(own.map(|offered| &offered.device))),
                ..PluginDevices::default()
            };
            plugins.insert(name, plugin);
        }
        let holders = self.holders();
        let held = self.held_hardware(holders.held_devices());
        for (at, offered) in self.offer.devices.iter().enumerate() {
            let Some(plugin) = plugins.get_mut(&offered.plugin) else { continue };
            plugin.conflict = plugin.conflict.take().or_else(|| offered.conflict.clone());
            let twin = held.twin_of(at, offered).map(|twin| &self.offer.devices[twin]);
            let twin = twin.map(|twin| format!("a container holds it as {} of {}", twin.device.id, twin.resource));
            let reason = offered.objection().cloned().or(twin);
            let mut attributes = offered.device.attributes.clone();
            for (share, holding) in holders.units(at, offered) {
                plugin.devices.push(DeviceStatus {
                    id: offered.unit_id(share),
                    healthy: offered.fault.is_none(),
                    usable: reason.is_none(),
                    reason: reason.clone(),
                    since: offered.since.map(time),
                    numa_node: offered.device.numa_node,
                    // A shared device's attributes stand once.
                    attributes: std::mem::take(&mut attributes),
                    holder: holding.map(|holding| Holder {
                        container: holding.identity.container.clone(),
                        application: holding.identity.application.clone(),
                        user: holding.identity.user.clone(),
                        lingering: holding.finished,
                    }),
                });
            }
        }
        for (resource, pool) in &self.offer.pools {
            let first = pool.members.first().and_then(|&at| plugins.get_mut(&self.offer.devices[at].plugin));
            first
                .into_iter()
                .for_each(|plugin| plugin.best_sets = pool.topology.best_sets(&self.free_places(resource)));
        }
        plugins.into_values().collect()
    }

    fn progress(&self, status: &NodeDevicesStatus) -> (Progress, &'static str, String) {
        let mut devices = status.plugins.iter().flat_map(|plugin| &plugin.devices);
        let is_listed = |id: &str| self.offer.devices.iter().any(|offered| offered.device.id.as_str() == device_of(id));
        let mut cordoned = self.memory.spec.cordons.iter().map(|cordon| &cordon.device).chain(self.host.cordons.keys());
        if let Some(conflict) = status.plugins.iter().find_map(|plugin| plugin.conflict.clone()) {
            (Progress::Stalled, "Conflict", conflict)
        } else if let Some(plugin) = status.plugins.iter().find(|plugin| plugin.stale_since.is_some()) {
            let problem = plugin.problem.as_deref().unwrap_or_default();
            (Progress::Reconciling, "DiscoveryStale", format!("DevicePlugin {}: {problem}", plugin.name))
        } else if let Some(device) = devices.find(|device| !device.healthy) {
            let reason = device.reason.as_deref().unwrap_or_default();
            (Progress::Stalled, "DeviceUnhealthy", format!("{}: {reason}", device.id))
        } else if let Some(id) = cordoned.find(|id| !is_listed(id)) {
            (Progress::Stalled, UNKNOWN_DEVICE, format!("a cordon names {id}, which is not a device of this node"))
        } else if status.summary.devices > 0 && status.node_manager.is_none() {
            let message = "every device is healthy, and only observed: no NodeManager has ever connected to the agent";
            (Progress::Ready, "Observing", message.into())
        } else if status.summary.devices > 0 && !status.node_manager.as_ref().is_some_and(|nm| nm.connected) {
            (Progress::Reconciling, "NoNodeManager", "no NodeManager is connected to the agent".into())
        } else {
            (Progress::Ready, "Healthy", "every device is healthy".into())
        }
    }
}

fn limit_prose(plugins: &mut [PluginDevices]) {
    let mut used = 0;
    for device in plugins.iter_mut().flat_map(|plugin| &mut plugin.devices) {
        used += device.reason.as_ref().map_or(0, String::len);
        used +=
            device.attributes.iter().map(|(name, value)| name.len() + value.len() + r#""":"","#.len()).sum::<usize>();
        if used > MAX_PROSE_BYTES {
            device.attributes.clear();
            device.reason.iter_mut().for_each(|reason| reason.truncate(reason.floor_char_boundary(BRIEF_BYTES)));
        }
    }
}

fn summary(plugins: &[PluginDevices]) -> NodeSummary {
    let mut summary = NodeSummary::default();
    let mut held: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for device in plugins.iter().flat_map(|plugin| &plugin.devices) {
        summary.devices += 1;
        summary.healthy += u32::from(device.healthy);
        if let Some(holder) = &device.holder {
            summary.held += 1;
            held.entry(&holder.container).or_default().push(&device.id);
        }
    }
    let describe = |(container, ids): (&&str, &Vec<&str>)| match ids.len() {
        ..=SUMMARISED => format!("{container}={}", ids.join(",")),
        count => format!("{container}={count} devices"),
    };
    let mut holders: Vec<_> = held.iter().take(SUMMARISED).map(describe).collect();
    if held.len() > SUMMARISED {
        holders.push(format!("and {} more", held.len() - SUMMARISED));
    }
    NodeSummary { holders: holders.join(" "), ..summary }
}

fn time(seconds: Seconds) -> Time {
    Time(Timestamp::from_second(seconds).unwrap_or_default())
}
