//! The resources that each ResourceManager of an HA pair started with.
//!
//! Only the active RM's planner writes status, so this ConfigMap is how it learns that a standby needs a restart.

use std::collections::{BTreeMap, BTreeSet};

use heddle_protocol::rm::Hello;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::NAME;

pub const CONFIG_MAP: &str = "heddle-resource-managers";

/// By HA id.
pub type Roster = BTreeMap<String, BTreeSet<String>>;

pub fn read(config: Option<ConfigMap>) -> Roster {
    let entries = config.and_then(|config| config.data).unwrap_or_default().into_iter();
    entries.map(|(id, resources)| (id, resources.split_whitespace().map(String::from).collect())).collect()
}

pub async fn sign(api: Api<ConfigMap>, rm: Hello) {
    let resources = Vec::from_iter(rm.resources).join(" ");
    let entry =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP}, "data": {&rm.id: resources}});
    let manager = PatchParams::apply(&format!("{NAME}-{}", rm.id)).force();
    if let Err(error) = api.patch(CONFIG_MAP, &manager, &Patch::Apply(entry)).await {
        tracing::warn!(%error, "cannot write the ConfigMap {CONFIG_MAP}");
        tokio::time::sleep(heddle_service::watch::RETRY * 5).await;
    }
}
