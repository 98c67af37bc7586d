//! `NodeDevices`: one node's entry in the central allocation store.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::MAX_UNITS;

/// What an administrator asks of this node's devices.
#[derive(CustomResource, JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[kube(group = "heddle.dev", version = "v1alpha1", kind = "NodeDevices", plural = "nodedevices", namespaced)]
#[kube(status = "NodeDevicesStatus", derive = "PartialEq", shortname = "nd", category = "heddle")]
#[kube(doc = "The devices of the Kubernetes node of the same name, their health and their holders.")]
#[kube(printcolumn(name = "Devices", type_ = "integer", json_path = ".status.summary.devices"))]
#[kube(printcolumn(name = "Healthy", type_ = "integer", json_path = ".status.summary.healthy"))]
#[kube(printcolumn(name = "Held", type_ = "integer", json_path = ".status.summary.held"))]
#[kube(printcolumn(name = "Isolation", type_ = "string", json_path = ".status.isolation.level"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Holders", type_ = "string", json_path = ".status.summary.holders"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "NodeManager", type_ = "string", json_path = ".status.nodeManager.nodeId", priority = "1"))]
#[serde(rename_all = "camelCase")]
pub struct NodeDevicesSpec {
    /// Devices to give to no new container. Their holders keep them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_UNITS))]
    pub cordons: Vec<Cordon>,
    /// Faults that an administrator has dealt with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_UNITS))]
    pub cleared_faults: Vec<ClearedFault>,
}

/// Ends a device's latched fault or hold-down, or drops a missing device from the list. Later faults count as usual.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct ClearedFault {
    /// The device's id, as status shows it.
    pub device: String,
    /// When the fault began: the device's `since` in status.
    pub since: Time,
}

/// One device taken out of service.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Cordon {
    /// The device's id, as status shows it.
    pub device: String,
    /// Why, for whoever reads this next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What the node's agent last reported.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeDevicesStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// Ready, and Reconciling or Stalled while it is not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Totals over all resources.
    pub summary: NodeSummary,
    /// Whether containers are kept from devices that they do not hold.
    pub isolation: Isolation,
    /// The NodeManager that last connected to the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_manager: Option<NodeManagerStatus>,
    /// The devices, by the DevicePlugin that found them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plugins: Vec<PluginDevices>,
}

/// Totals over all resources.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(default)]
pub struct NodeSummary {
    /// How many devices the node has.
    pub devices: u32,
    /// How many of them are healthy.
    pub healthy: u32,
    /// How many of them have a holder.
    pub held: u32,
    /// The first few holders and their devices, on one line.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub holders: String,
}

/// Whether containers are kept from devices that they do not hold.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Isolation {
    /// Enforced if the kernel refuses them the devices; CountedOnly if they are only told which to use.
    pub level: IsolationLevel,
    /// How it is enforced, or why it is not.
    pub reason: String,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IsolationLevel {
    Enforced,
    #[default]
    CountedOnly,
}

/// A NodeManager, in its own words.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct NodeManagerStatus {
    /// The host and port by which the ResourceManager knows it.
    pub node_id: String,
    /// Whether it is connected to the agent now.
    pub connected: bool,
    /// How it assigns devices: Default, Linux or LinuxStock.
    pub executor: String,
    /// The revision of the rendered config that it started with.
    pub revision: String,
    /// The resource names that it started with. It cannot serve another until it restarts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    /// Its configured memory for containers, in MiB.
    pub memory_mb: i64,
    /// Its configured virtual cores for containers.
    pub vcores: i64,
}

/// What one DevicePlugin found on this node.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct PluginDevices {
    /// The DevicePlugin's name.
    pub name: String,
    /// The YARN resource type that these devices count toward.
    pub resource_name: String,
    /// When discovery fell silent. The devices are then as last seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_since: Option<Time>,
    /// What discovery says is wrong, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Why there is no device, if discovery can tell: NoHardware, or NoDriver for hardware that no driver serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absence: Option<Absence>,
    /// What else claims some of these devices, if anything: another DevicePlugin, or the kubelet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conflict: Option<String>,
    /// For sets of 2, 3 and more free devices: the best set's nanoseconds to move a megabyte between two members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub best_sets: Vec<u32>,
    /// For each device, shares aside, its link to each as `nvidia-smi topo -m` names it. Only for up to 16 devices.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
    /// The devices.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceStatus>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    NoHardware,
    NoDriver,
}

/// One device.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct DeviceStatus {
    /// The device's stable name, as a container sees it in HEDDLE_DEVICES.
    pub id: String,
    /// Whether the device works.
    pub healthy: bool,
    /// Whether the agent would give it to a container once it is free: healthy, not cordoned, and still declared.
    pub usable: bool,
    /// Why it is not usable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When it became unhealthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// The NUMA node that it is attached to, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub numa_node: Option<u32>,
    /// What discovery knows of it, such as its model.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, String>,
    /// The container that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
}

impl DeviceStatus {
    /// How `reason` starts for a cordon of either kind.
    pub const CORDONED: &str = "cordoned";
    /// How it starts for one in the host's cordons file.
    pub const CORDONED_ON_HOST: &str = "cordoned on the host";

    /// The id without the number of its share.
    pub fn device_id(&self) -> &str {
        device_of(&self.id)
    }
}

/// The device's own id, from that of one of its shares: `a` of `a#2`.
pub fn device_of(unit: &str) -> &str {
    unit.split_once('#').map_or(unit, |(device, _)| device)
}

/// A YARN container that holds a device.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Holder {
    /// The container's id.
    pub container: String,
    /// Its application's id.
    pub application: String,
    /// Who submitted the application.
    pub user: String,
    /// True when YARN has finished with the container but some of its processes still run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lingering: bool,
}
