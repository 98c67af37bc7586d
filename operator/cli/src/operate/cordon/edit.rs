//! What a cordon or its end changes in a node's spec.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use heddle_core::near_miss;
use heddle_crds::{ClearedFault, Cordon, DeviceStatus, NodeDevices, NodeDevicesSpec, device_of};

use crate::operate::cluster::name_of;
use crate::operate::node::devices_of;

pub struct Edit {
    pub spec: NodeDevicesSpec,
    /// Each device's id, and what becomes of it.
    pub outcomes: Vec<(String, String)>,
}

pub fn cordon(node: &NodeDevices, named: &[String], reason: Option<&str>) -> anyhow::Result<Edit> {
    let mut edit = Edit { spec: node.spec.clone(), outcomes: Vec::new() };
    for id in chosen(node, named, [])? {
        let existing = edit.spec.cordons.iter_mut().find(|cordon| device_of(&cordon.device) == id);
        let outcome = if let Some(cordon) = existing {
            cordon.reason = reason.map(Into::into).or(cordon.reason.take());
            "already cordoned"
        } else {
            edit.spec.cordons.push(Cordon { device: id.into(), reason: reason.map(Into::into) });
            "cordoned"
        };
        edit.outcomes.push((id.into(), outcome.into()));
    }
    Ok(edit)
}

pub fn uncordon(node: &NodeDevices, named: &[String], clear_fault: bool) -> anyhow::Result<Edit> {
    let mut edit = Edit { spec: node.spec.clone(), outcomes: Vec::new() };
    let cordoned = BTreeSet::from_iter(node.spec.cordons.iter().map(|cordon| device_of(&cordon.device)));
    for id in chosen(node, named, cordoned.iter().copied())? {
        edit.spec.cordons.retain(|cordon| device_of(&cordon.device) != id);
        let device = devices_of(node).map(|found| found.device).find(|device| device.device_id() == id);
        let reason = device.and_then(|device| device.reason.as_deref()).unwrap_or_default();
        let rest = match device.and_then(|device| device.since.clone()) {
            Some(since) if clear_fault => {
                edit.spec.cleared_faults.retain(|cleared| device_of(&cleared.device) != id);
                edit.spec.cleared_faults.push(ClearedFault { device: id.into(), since });
                "; its fault is cleared".into()
            }
            Some(_) => format!("; it is still unhealthy, which --clear-fault may end: {reason}"),
            None if reason.starts_with(DeviceStatus::CORDONED_ON_HOST) => {
                "; the host's cordons file still names it".into()
            }
            None => String::new(),
        };
        let outcome = if cordoned.contains(id) { "uncordoned" } else { "was not cordoned" };
        edit.outcomes.push((id.into(), format!("{outcome}{rest}")));
    }
    Ok(edit)
}

/// The devices that `named` means. A share stands for its whole device.
fn chosen<'a>(
    node: &'a NodeDevices,
    named: &'a [String],
    also_known: impl IntoIterator<Item = &'a str>,
) -> anyhow::Result<BTreeSet<&'a str>> {
    let known: BTreeSet<_> = devices_of(node).map(|found| found.device.device_id()).chain(also_known).collect();
    ensure!(!known.is_empty(), "{} has no devices", name_of(node));
    let named: BTreeSet<_> = named.iter().map(|id| device_of(id)).collect();
    if let Some(unknown) = named.difference(&known).next() {
        bail!("{} has no device {unknown}{}", name_of(node), near_miss::hint(unknown, known.iter().copied()));
    }
    Ok(if named.is_empty() { known } else { named })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::operate::cluster::tests::node;

    #[test]
    fn a_shared_device_is_cordoned_once_and_keeps_its_reason() {
        let mut node = node("n", json!([{"id": "a#1"}, {"id": "a#2"}, {"id": "b"}]));
        node.spec = cordon(&node, &["a#2".into()], Some("fan")).unwrap().spec;
        let spec = cordon(&node, &[], None).unwrap().spec;
        assert_eq!(json!(spec.cordons), json!([{"device": "a", "reason": "fan"}, {"device": "b"}]));
    }

    #[test]
    fn a_fault_is_cleared_only_when_asked_and_by_its_own_date() {
        let since = "2026-01-01T00:00:00Z";
        let node = node("n", json!([{"id": "a", "healthy": false, "since": since}, {"id": "b"}]));
        assert_eq!(uncordon(&node, &[], false).unwrap().spec.cleared_faults, []);
        assert_eq!(
            json!(uncordon(&node, &[], true).unwrap().spec.cleared_faults),
            json!([{"device": "a", "since": since}])
        );
    }

    #[test]
    fn a_cordon_on_a_device_that_has_gone_can_be_removed() {
        let mut node = node("n", json!([{"id": "a"}]));
        node.spec.cordons.push(Cordon { device: "gone".into(), reason: None });
        assert_eq!(uncordon(&node, &["gone".into()], false).unwrap().spec.cordons, []);
    }
}
