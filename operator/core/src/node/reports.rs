//! What one DevicePlugin's discovery has said on this node.

use std::collections::{BTreeSet, HashMap, HashSet};

use heddle_crds::DevicePluginSpec;
use heddle_crds::limits::MAX_UNITS;
use heddle_protocol::{DeviceId, Inventory};
use serde::{Deserialize, Serialize};

use super::Seconds;
use super::health::Tracked;

/// Containers with no devices get the vendors' variables empty, which these could not survive.
const RESERVED_VARIABLES: [&str; 9] =
    ["BASH_ENV", "CLASSPATH", "CONTAINER_ID", "HOME", "JAVA_HOME", "LOGNAME", "PATH", "PWD", "USER"];
const RESERVED_PREFIXES: [&str; 7] = ["HADOOP_", "HEDDLE_", "LD_", "LOCAL_", "LOG_DIRS", "NM_", "YARN_"];

#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Reports {
    /// The order in which DevicePlugins first reported here. The earlier one keeps a device that both find.
    pub rank: u64,
    /// The last known spec, which outlives the DevicePlugin while its devices have holders.
    pub spec: Option<DevicePluginSpec>,
    pub devices: Vec<Tracked>,
    /// The last inventory, less its devices.
    pub common: Inventory,
    /// False from a reboot, which may renumber the devices, to the next inventory.
    pub confirmed: bool,
    pub stale_since: Option<Seconds>,
    pub problem: Option<String>,
}

impl Reports {
    pub fn new(rank: u64) -> Self {
        Self { rank, ..Self::default() }
    }

    pub fn shares(&self) -> u32 {
        self.spec.as_ref().and_then(|spec| spec.shared_by).unwrap_or(1).max(1)
    }

    /// Why the devices cannot be offered as often as the spec asks.
    pub fn excess(&self, devices: usize) -> Option<String> {
        let shares = self.shares();
        (devices * shares as usize > MAX_UNITS)
            .then(|| format!("{devices} devices, each shared by {shares}, are more than a node may have ({MAX_UNITS})"))
    }

    pub fn follow(&mut self, spec: &DevicePluginSpec) {
        if self.spec.as_ref() == Some(spec) {
            return;
        }
        if self.spec.replace(spec.clone()).is_some_and(|old| old.discovery != spec.discovery) {
            self.devices.iter_mut().for_each(|device| device.expendable = true);
        }
    }

    pub fn take(&mut self, report: Result<Inventory, String>, now: Seconds) {
        match report.and_then(|inventory| self.checked(inventory)) {
            Ok(inventory) => self.take_inventory(inventory, now),
            Err(problem) => {
                self.stale_since.get_or_insert(now);
                self.problem = Some(problem);
            }
        }
    }

    pub fn fall_silent(&mut self, now: Seconds) {
        self.stale_since.get_or_insert(now);
        self.problem.get_or_insert_with(|| "discovery is not connected to the agent".into());
    }

    pub fn resume(&mut self, rebooted: bool, now: Seconds) {
        self.fall_silent(now);
        if rebooted {
            self.confirmed = false;
            self.devices.iter_mut().for_each(Tracked::rebooted);
        }
    }

    pub fn clear(&mut self, device: &str, since: Seconds) -> Option<DeviceId> {
        let tracked = self.devices.iter_mut().find(|tracked| tracked.report.id.as_str() == device)?;
        tracked.clear(since).then(|| tracked.report.id.clone())
    }

    /// Lets time pass, and forgets the missing devices that nobody holds or expects back.
    pub fn tidy(&mut self, held: &BTreeSet<DeviceId>, now: Seconds) {
        let mut room = MAX_UNITS / self.shares() as usize;
        self.devices.retain_mut(|device| {
            device.settle(now);
            let expected = !device.expendable && room > 0;
            room = room.saturating_sub(1);
            !device.missing || expected || held.contains(&device.report.id)
        });
    }

    fn checked(&self, inventory: Inventory) -> Result<Inventory, String> {
        self.excess(inventory.devices.len()).map_or(Ok(()), Err)?;
        let mut seen = HashSet::new();
        for device in &inventory.devices {
            if !seen.insert(&device.id) {
                return Err(format!("discovery lists {} twice", device.id));
            }
            if let Some(name) = device.env.keys().find(|name| !is_vendor_variable(name)) {
                return Err(format!("{} sets {name:?}, which is not a shell name or belongs to YARN", device.id));
            }
        }
        Ok(inventory)
    }

    fn take_inventory(&mut self, mut inventory: Inventory, now: Seconds) {
        let hold_down = self.spec.as_ref().and_then(|spec| spec.hold_down).unwrap_or_default();
        let order: Vec<_> = self.devices.iter().map(|device| device.report.id.clone()).collect();
        let mut known: HashMap<_, _> = order.iter().zip(std::mem::take(&mut self.devices)).collect();
        let (mut hardware, mut moved_to) = (HashSet::new(), HashSet::new());
        for report in std::mem::take(&mut inventory.devices) {
            let is_new = !known.contains_key(&report.id);
            if is_new || known[&report.id].missing {
                hardware.insert(report.parent.as_ref().unwrap_or(&report.id).clone());
            }
            self.devices.push(match known.remove(&report.id) {
                Some(mut device) => {
                    let numbers = report.nodes.iter().map(|node| node.number);
                    moved_to.extend(numbers.filter(|&new| device.report.nodes.iter().all(|old| old.number != new)));
                    device.observe(Some(report), hold_down, now);
                    device
                }
                None => Tracked::new(report, hold_down, now),
            });
        }
        for mut device in order.iter().filter_map(|id| known.remove(id)) {
            device.observe(None, hold_down, now);
            // A node that another known device has moved to is that one's. A new id there may be this device renamed.
            device.report.nodes.retain(|node| !moved_to.contains(&node.number));
            // The same hardware has come up cut another way, as when MIG is switched on.
            device.expendable |= hardware.contains(device.report.parent.as_ref().unwrap_or(&device.report.id));
            self.devices.push(device);
        }
        (self.common, self.confirmed, self.stale_since, self.problem) = (inventory, true, None, None);
    }
}

/// YARN writes a variable's name into a shell script unescaped.
fn is_vendor_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED_VARIABLES.contains(&name)
        && !RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
