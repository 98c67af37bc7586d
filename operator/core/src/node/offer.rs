//! Which devices may go to a container, and why the others may not.

use std::collections::{BTreeMap, HashMap};

use heddle_crds::{DeviceStatus, device_of};
use heddle_protocol::{Device, DeviceId, DeviceNumber};

use super::{HostClaims, Memory, Seconds};
use crate::topology::Topology;

#[derive(Debug, Default)]
pub(super) struct Offer {
    pub devices: Vec<Offered>,
    pub pools: BTreeMap<String, Pool>,
}

/// The devices of one resource.
#[derive(Debug, Default)]
pub(super) struct Pool {
    /// Indexes into [`Offer::devices`], in the order that `topology` knows them.
    pub members: Vec<usize>,
    pub topology: Topology,
    /// The DevicePlugin whose vendor chooses among them.
    pub chooser: Option<String>,
    by_id: HashMap<DeviceId, usize>,
}

#[derive(Debug)]
pub(super) struct Offered {
    pub plugin: String,
    pub resource: String,
    pub device: Device,
    pub marks: Vec<Mark>,
    pub shares: u32,
    /// False if it is missing, or its numbers date from before a reboot.
    pub present: bool,
    pub fault: Option<String>,
    pub since: Option<Seconds>,
    /// Who else claims it.
    pub conflict: Option<String>,
    /// What else keeps it from containers.
    pub withheld: Option<String>,
}

/// Something by which two listings can be told to be the same hardware.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Name(String),
    Node(DeviceNumber),
}

#[derive(Debug)]
pub(super) struct Mark {
    pub key: Key,
    /// Slices of one parent have its name, node and address in common.
    pub common: bool,
}

/// Finds the listing that already has a device's hardware.
#[derive(Default)]
pub(super) struct Hardware<'a>(HashMap<&'a Key, Vec<(usize, bool)>>);

impl<'a> Hardware<'a> {
    pub fn add(&mut self, at: usize, offered: &'a Offered) {
        for mark in &offered.marks {
            self.0.entry(&mark.key).or_default().push((at, mark.common));
        }
    }

    pub fn twin_of(&self, at: usize, offered: &Offered) -> Option<usize> {
        offered.marks.iter().find_map(|mark| {
            let clashes = |(other, common): &&(usize, bool)| *other != at && !(*common && mark.common);
            self.0.get(&mark.key)?.iter().find(clashes).map(|(other, _)| *other)
        })
    }
}

impl Offered {
    /// Why no new container may have it.
    pub fn objection(&self) -> Option<&String> {
        self.fault.as_ref().or(self.conflict.as_ref()).or(self.withheld.as_ref())
    }

    /// The id of one share, as status and the NodeManager know it.
    pub fn unit_id(&self, share: u32) -> String {
        if self.shares == 1 && share == 1 { self.device.id.to_string() } else { format!("{}#{share}", self.device.id) }
    }
}

impl Offer {
    pub fn of(memory: &Memory, host: &HostClaims) -> Self {
        let mut plugins: Vec<_> = memory.plugins.iter().map(|(name, r)| (memory.withdrawal(name), name, r)).collect();
        plugins.sort_by_key(|(withdrawal, _, reports)| (withdrawal.is_some(), reports.rank));
        let cordons = cordons(memory, host);
        let mut offer = Self::default();
        let mut contenders = Vec::new();
        let mut first_of_resource = HashMap::new();
        for (withdrawal, name, reports) in plugins {
            let Some(resource) = reports.spec.as_ref().map(|spec| &spec.resource_name) else { continue };
            let pool = offer.pools.entry(resource.clone()).or_default();
            let mut rival = None;
            if withdrawal.is_none() && !reports.devices.is_empty() {
                let first = *first_of_resource.entry(resource).or_insert(name);
                if first == name {
                    pool.chooser = reports.common.chooses.then(|| name.clone());
                } else if reports.common.chooses || pool.chooser.is_some() {
                    let why = "a vendor's scheduler cannot choose among another's devices";
                    rival = Some(format!("DevicePlugins {first} and {name} both offer {resource} here, and {why}"));
                }
            }
            let excess = reports.excess(reports.devices.iter().filter(|tracked| !tracked.missing).count());
            let unconfirmed = (!reports.confirmed).then(|| "not yet seen since the host restarted".to_string());
            let shares = if excess.is_some() { 1 } else { reports.shares() };
            let withheld = withdrawal.clone().or(excess).or(unconfirmed);
            for tracked in &reports.devices {
                let (at, id) = (offer.devices.len(), &tracked.report.id);
                let present = reports.confirmed && !tracked.missing;
                if present && withdrawal.is_none() && rival.is_none() {
                    contenders.push(at);
                }
                pool.members.push(at);
                let listed = pool.by_id.entry(id.clone()).or_insert(at);
                // A holder belongs with the listing that is offered, not with an earlier one that is missing.
                if present && withdrawal.is_none() && offer.devices.get(*listed).is_some_and(|old| !old.present) {
                    *listed = at;
                }
                offer.devices.push(Offered {
                    plugin: name.clone(),
                    resource: resource.clone(),
                    device: tracked.report.clone(),
                    marks: marks(&tracked.report),
                    shares,
                    present,
                    fault: tracked.fault(),
                    since: tracked.since,
                    conflict: rival.clone(),
                    withheld: withheld.clone().or_else(|| cordons.get(id.as_str()).cloned()),
                });
            }
        }
        for (at, conflict) in offer.conflicts(&contenders, host) {
            offer.devices[at].conflict = Some(conflict);
        }
        for pool in offer.pools.values_mut() {
            let devices: Vec<_> = pool.members.iter().map(|&at| offer.devices[at].device.clone()).collect();
            pool.topology = Topology::of(&devices);
        }
        offer
    }

    pub fn find(&self, resource: &str, id: &DeviceId) -> Option<(usize, &Offered)> {
        let at = *self.pools.get(resource)?.by_id.get(id)?;
        Some((at, &self.devices[at]))
    }

    /// The contenders that lose their hardware to the kubelet or to an earlier contender, each with the reason.
    fn conflicts(&self, contenders: &[usize], host: &HostClaims) -> Vec<(usize, String)> {
        let kubelet: HashMap<_, _> = host.kubelet.iter().map(|(id, resource)| (name_key(id), resource)).collect();
        let mut owned = Hardware::default();
        let mut conflicts = Vec::new();
        for &at in contenders {
            let offered = &self.devices[at];
            let ours = || format!("DevicePlugin {} finds {}", offered.plugin, offered.device.id);
            if let Some(resource) = offered.marks.iter().find_map(|mark| kubelet.get(&mark.key)) {
                conflicts.push((at, format!("{}, which the kubelet also offers to pods as {resource}", ours())));
            } else if let Some(owner) = owned.twin_of(at, offered).map(|owner| &self.devices[owner]) {
                let theirs = format!("DevicePlugin {} already offers as {}", owner.plugin, owner.device.id);
                conflicts.push((at, format!("{}, which {theirs}", ours())));
            } else {
                owned.add(at, offered);
            }
        }
        conflicts
    }
}

fn cordons<'a>(memory: &'a Memory, host: &'a HostClaims) -> HashMap<&'a str, String> {
    let by_spec = memory
        .spec
        .cordons
        .iter()
        .map(|c| (&c.device, DeviceStatus::CORDONED, c.reason.as_deref().unwrap_or_default()));
    let on_host = host.cordons.iter().map(|(device, reason)| (device, DeviceStatus::CORDONED_ON_HOST, reason.as_str()));
    let describe = |(device, how, reason): (&'a String, &str, &str)| {
        (device_of(device), if reason.is_empty() { how.into() } else { format!("{how}: {reason}") })
    };
    on_host.chain(by_spec).map(describe).collect()
}

/// Bus addresses and UUIDs are written in either case, but paths are not.
fn name_key(name: &str) -> Key {
    Key::Name(if name.starts_with('/') { name.into() } else { name.to_ascii_lowercase() })
}

fn marks(device: &Device) -> Vec<Mark> {
    let names = device.parent.iter().map(DeviceId::as_str).chain(device.bus_id.as_deref()).map(name_key);
    let hardware = names.chain(device.nodes.iter().map(|node| Key::Node(node.number)));
    let own = Mark { key: name_key(device.id.as_str()), common: false };
    hardware.map(|key| Mark { key, common: device.parent.is_some() }).chain([own]).collect()
}
