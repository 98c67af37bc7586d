//! A node's count of healthy devices, as a client that watches the store sees it change.

use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use anyhow::{Context, Result};
use futures::StreamExt;
use heddle_crds::NodeDevices;
use kube::runtime::{WatchStreamExt, watcher};

use crate::sandbox::{Kube, PATIENCE, runtime};

pub struct HealthyCounts(Receiver<(Instant, u32)>);

impl HealthyCounts {
    pub fn of(kube: &Kube, node: &str) -> Self {
        let (arrive, counts) = mpsc::channel();
        let only = watcher::Config::default().fields(&format!("metadata.name={node}"));
        let versions = watcher(kube.api::<NodeDevices>(), only).applied_objects();
        let healthy = versions.filter_map(async |node| Some(node.ok()?.status?.summary.healthy));
        runtime().spawn(
            healthy.take_while(move |&count| std::future::ready(arrive.send((Instant::now(), count)).is_ok())).count(),
        );
        Self(counts)
    }

    pub fn next(&self) -> Result<(Instant, u32)> {
        Ok(self.0.recv_timeout(PATIENCE)?)
    }

    /// When the count next became `healthy`.
    pub fn arrival(&self, healthy: u32) -> Result<Instant> {
        loop {
            let (at, count) = self.next().with_context(|| format!("waited for {healthy} healthy"))?;
            if count == healthy {
                return Ok(at);
            }
        }
    }
}
