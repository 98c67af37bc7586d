//! `heddle drain`: a cordon, and then a wait for the holders.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use heddle_crds::{NodeDevices, device_of};

use super::cluster::name_of;
use super::connection::duration;
use super::cordon::Cordon;
use super::node::devices_of;
use super::output::{counted, print, some_of};

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const HOLDERS_NAMED: usize = 4;

/// Cordons devices and waits until no container holds them. It ends no container
#[derive(clap::Args)]
pub struct Drain {
    /// How long to wait. The devices stay cordoned after it. 0 waits for ever
    #[arg(long, default_value = "0", value_name = "DURATION", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    cordon: Cordon,
}

impl Drain {
    pub async fn run(self) -> anyhow::Result<()> {
        let (connection, start) = (self.cordon.connection.connect().await?, Instant::now());
        let Some((mut node, devices)) = self.cordon.apply(&connection).await? else { return Ok(()) };
        let (api, name, mut shown) = (connection.api(), name_of(&node).to_owned(), String::new());
        while let Some(obstacle) = obstacle(&node, &devices)? {
            if obstacle != shown {
                print(&format!("{name}: waiting for {obstacle}\n"))?;
                shown = obstacle;
            }
            ensure!(start.elapsed() < self.timeout, "timed out waiting for {shown}; the devices stay cordoned");
            tokio::time::sleep(BETWEEN_LOOKS).await;
            match connection.ask(api.get_opt(&name)).await {
                Ok(latest) => node = latest.with_context(|| format!("the NodeDevices {name} has been deleted"))?,
                Err(error) => eprintln!("warning: {error}"),
            }
        }
        print(&format!("{name} drained\n"))
    }
}

/// What keeps `devices` from being drained, if anything.
fn obstacle(node: &NodeDevices, devices: &[String]) -> anyhow::Result<Option<String>> {
    for id in devices {
        ensure!(node.spec.cordons.iter().any(|it| device_of(&it.device) == id), "{id} has been uncordoned meanwhile");
    }
    // Until then the agent may still give a device away, and the holders that it lists may be old.
    if node.status.as_ref().map(|status| status.observed_generation) < node.metadata.generation {
        return Ok(Some("the agent to confirm the cordon".into()));
    }
    let ours = devices_of(node).filter(|found| devices.iter().any(|id| id == found.device.device_id()));
    let (mut held, mut holders) = (BTreeSet::new(), BTreeSet::new());
    for (id, holder) in ours.filter_map(|found| Some((&found.device.id, found.device.holder.as_ref()?))) {
        held.insert(device_of(id));
        let remark = if holder.lingering { ", finished but for some processes" } else { "" };
        holders.insert(format!("{} ({}{remark})", holder.container, holder.user));
    }
    let (all, holders) = (counted(devices.len(), "device"), some_of(&Vec::from_iter(holders), HOLDERS_NAMED));
    Ok((!held.is_empty()).then(|| format!("{} of {all}, held by {holders}", held.len())))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::operate::cluster::tests::{held, node};
    use crate::operate::cordon::edit;

    #[test]
    fn a_free_device_is_drained_only_once_the_agent_knows_of_the_cordon() {
        let (mut node, ours) = (node("n", json!([{"id": "a"}, held("b", "x")])), ["a".to_owned()]);
        assert!(obstacle(&node, &ours).is_err());
        (node.spec, node.metadata.generation) = (edit::cordon(&node, &ours, None).unwrap().spec, Some(2));
        assert_eq!(obstacle(&node, &ours).unwrap().unwrap(), "the agent to confirm the cordon");
        node.status.as_mut().unwrap().observed_generation = 2;
        assert_eq!(obstacle(&node, &ours).unwrap(), None);
    }
}
