//! What one NodeDevices says of its devices and its NodeManager.

use heddle_crds::{Cordon, DeviceStatus, NodeDevices, NodeManagerStatus, PluginDevices, device_of};

use super::cluster::name_of;

/// One device, and where it is.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub node: &'a str,
    pub plugin: &'a PluginDevices,
    pub device: &'a DeviceStatus,
    cordons: &'a [Cordon],
}

pub fn devices_of(object: &NodeDevices) -> impl Iterator<Item = Located<'_>> {
    let (node, plugins) = (name_of(object), object.status.iter().flat_map(|status| &status.plugins));
    let cordons = &object.spec.cordons;
    plugins.flat_map(move |plugin| plugin.devices.iter().map(move |device| Located { node, plugin, device, cordons }))
}

/// The node's NodeManager, while it is connected to the agent.
pub fn manager_of(object: &NodeDevices) -> Option<&NodeManagerStatus> {
    object.status.as_ref()?.node_manager.as_ref().filter(|manager| manager.connected)
}

impl Located<'_> {
    pub fn is_free(&self) -> bool {
        self.device.usable && self.device.holder.is_none()
    }

    /// Only the agent's reason tells of a cordon on the host, and only the spec of one on a device that has a fault.
    pub fn is_cordoned(&self) -> bool {
        let in_spec = || self.cordons.iter().any(|cordon| device_of(&cordon.device) == self.device.device_id());
        self.device.reason.as_ref().is_some_and(|reason| reason.starts_with(DeviceStatus::CORDONED) || in_spec())
    }
}
