//! Watches on the Kubernetes API, as plain changes by name.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use futures::stream::{self, BoxStream, StreamExt};
use heddle_core::catalog::{CATALOG_FILE, Catalog};
use heddle_service::watch::{RETRY, Watchable, events};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::{self, Event};
use kube::{Api, ResourceExt};
use tokio::sync::watch;

/// Bounds the memory that a list of every node takes.
const PAGE_SIZE: u32 = 200;

pub enum Change<K> {
    /// The object of this name as it is now, or `None` if it has gone.
    Set(String, Option<K>),
    /// Every object has been passed on at least once.
    Listed,
    /// The API server did not answer. The watch tries again.
    Lost,
}

pub type Changes<K> = BoxStream<'static, Change<K>>;

/// Every object of `api`.
pub fn follow<K: Watchable>(api: Api<K>) -> Changes<K> {
    follow_some(api, watcher::Config::default().page_size(PAGE_SIZE))
}

pub fn follow_one<K: Watchable>(api: Api<K>, name: &str) -> Changes<K> {
    follow_some(api, watcher::Config::default().fields(&format!("metadata.name={name}")))
}

/// Keeps only names, which is enough to tell what a new list lacks.
fn follow_some<K: Watchable>(api: Api<K>, config: watcher::Config) -> Changes<K> {
    let (mut known, mut unconfirmed) = (HashSet::new(), HashSet::new());
    let translate = move |event: watcher::Result<Event<K>>| match event {
        Ok(Event::Init) => {
            unconfirmed.clone_from(&known);
            Vec::new()
        }
        Ok(Event::InitApply(object) | Event::Apply(object)) => {
            unconfirmed.remove(&object.name_any());
            known.insert(object.name_any());
            vec![Change::Set(object.name_any(), Some(object))]
        }
        Ok(Event::Delete(object)) => {
            known.remove(&object.name_any());
            vec![Change::Set(object.name_any(), None)]
        }
        Ok(Event::InitDone) => {
            known.retain(|name| !unconfirmed.contains(name));
            let gone = std::mem::take(&mut unconfirmed).into_iter().map(|name| Change::Set(name, None));
            gone.chain([Change::Listed]).collect()
        }
        Err(_) => vec![Change::Lost],
    };
    events(api, config).map(translate).flat_map(stream::iter).boxed()
}

pub fn read_catalog(config: &ConfigMap) -> Option<Catalog> {
    let text = config.data.as_ref()?.get(CATALOG_FILE)?;
    serde_json::from_str(text).inspect_err(|error| tracing::error!(%error, "cannot read {CATALOG_FILE}")).ok()
}

/// Copies the latest fragments that it is sent to the state directory, off the planner's thread.
pub fn mirror(state_dir: PathBuf) -> watch::Sender<BTreeMap<String, String>> {
    let (sender, mut latest) = watch::channel(BTreeMap::new());
    tokio::spawn(async move {
        while latest.changed().await.is_ok() {
            let (state_dir, fragments) = (state_dir.clone(), latest.borrow_and_update().clone());
            let write = move || heddle_service::files::mirror_fragments(&state_dir, &fragments);
            if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
                tracing::error!(%error, "cannot copy the rendered config to the state directory");
                tokio::time::sleep(RETRY * 10).await;
                latest.mark_changed();
            }
        }
    });
    sender
}
