//! What the reconcilers of one term of leadership share.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use heddle_core::pace::Pace;
use k8s_openapi::api::apps::v1::DaemonSet;
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::reflector::Store;
use tokio::sync::watch;

use crate::Options;
use crate::inventory::Inventory;
use crate::metrics::Metrics;
use crate::plugin::Memory;
use crate::publication::Publication;

pub struct Context {
    pub options: Options,
    pub metrics: Metrics,
    /// Custom resources are watched untyped, so that one which cannot be read fails alone.
    pub plugins: Api<DynamicObject>,
    pub policies: Api<DynamicObject>,
    pub daemon_sets: Api<DaemonSet>,
    /// Without their specs.
    pub live_daemon_sets: Store<DaemonSet>,
    pub publication: watch::Sender<Publication>,
    /// `None` until every node has been listed: before that, no holder means nothing.
    pub inventory: watch::Sender<Option<Inventory>>,
    /// The pace to publish.
    pub pace: watch::Sender<Pace>,
    /// When the last turn that was given to a change of counts comes.
    pub last_recount: Mutex<Instant>,
    /// By the DevicePlugin's uid.
    pub memories: Mutex<HashMap<String, Memory>>,
}

impl Context {
    /// The next free turn for a write that only brings counts up to date.
    pub fn book_recount(&self) -> Instant {
        let mut last = self.last_recount.lock().unwrap_or_else(PoisonError::into_inner);
        *last = Instant::now().max(*last + self.pace.borrow().recount_interval());
        *last
    }

    pub fn with_memories<T>(&self, work: impl FnOnce(&mut HashMap<String, Memory>) -> T) -> T {
        work(&mut self.memories.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
