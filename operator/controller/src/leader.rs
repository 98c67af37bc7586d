//! One term of leadership: the watches, and the loops that they feed.

use std::collections::{BTreeSet, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::{Stream, StreamExt, TryStreamExt, future};
use heddle_core::catalog::CONFIG_MAP;
use heddle_core::pace::Pace;
use heddle_crds::{DevicePlugin, PlacementPolicy};
use heddle_service::watch::Watchable;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::runtime::{Controller, WatchStreamExt};
use kube::{Api, Client, Resource, ResourceExt};
use tokio::sync::watch;

use crate::context::Context;
use crate::daemon_set::MANAGED_BY_LABEL;
use crate::inventory::{Inventory, NodeReport};
use crate::metrics::Metrics;
use crate::packed::Packer;
use crate::publisher::Publisher;
use crate::{Error, NAME, Options, plugin, policy};

/// However busy the nodes are, a status is recounted at most this often.
const RECOUNT_INTERVAL: Duration = Duration::from_millis(500);
/// Small pages keep the memory for listing a large cluster small.
const NODES_PER_PAGE: u32 = 200;
const DAEMON_SETS_PER_PAGE: u32 = 20;
const PLUGINS_PER_PAGE: u32 = 5;
/// One policy of the size that etcd allows can take 25 MiB while it is read.
const POLICIES_PER_PAGE: u32 = 2;
const CONCURRENT_RECONCILES: u16 = 4;

/// Runs until it is dropped.
pub async fn lead(client: Client, options: Options, metrics: Metrics) {
    let namespace = options.namespace.clone();
    let edited = watch::Sender::new(());
    let mut plugins = Kind::watch::<DevicePlugin>(&client, &namespace, PLUGINS_PER_PAGE, &metrics, &edited);
    let policies = Kind::watch::<PlacementPolicy>(&client, &namespace, POLICIES_PER_PAGE, &metrics, &edited);
    let live_daemon_sets = Writer::default();
    let cx = Arc::new(Context {
        pace: watch::Sender::new(Pace { budget: options.write_budget, ..Pace::default() }),
        last_recount: Instant::now().into(),
        options,
        metrics: metrics.clone(),
        plugins: plugins.api.clone(),
        policies: policies.api.clone(),
        daemon_sets: Api::namespaced(client.clone(), &namespace),
        live_daemon_sets: live_daemon_sets.as_reader(),
        publication: watch::Sender::default(),
        inventory: watch::Sender::default(),
        memories: Default::default(),
    });

    let ours = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={NAME}")).page_size(DAEMON_SETS_PER_PAGE);
    let daemon_sets = events(cx.daemon_sets.clone(), ours, "DaemonSet", &metrics)
        // A changed spec shows in the generation.
        .modify(|live| (live.metadata.managed_fields, live.spec) = (None, None))
        .reflect(live_daemon_sets);
    plugins.controller = plugins.controller.owns_stream(daemon_sets.touched_objects());
    let (recounted, to_reconcile) = mpsc::unbounded();
    plugins.controller = plugins.controller.reconcile_on(to_reconcile);
    let config_maps = Api::namespaced(client.clone(), &namespace);
    let by_name = watcher::Config::default().fields(&format!("metadata.name={CONFIG_MAP}"));
    let config_map = events(config_maps.clone(), by_name, "ConfigMap", &metrics);
    let paged = watcher::Config::default().page_size(NODES_PER_PAGE);
    let nodes = events(Api::namespaced(client, &namespace), paged, "NodeDevices", &metrics);

    let stores = [plugins.controller.store(), policies.controller.store()];
    let triggers = [plugins.trigger.clone(), policies.trigger.clone()];
    tokio::join!(
        Publisher::new(config_maps, &cx, stores.clone(), triggers).run(config_map, edited.subscribe()),
        follow_nodes(nodes, &cx, plugins.trigger.clone()),
        recount(&cx, &stores, recounted, edited.subscribe()),
        plugins.run(cx.clone(), |object, cx| async move {
            cx.metrics.observe("DevicePlugin", &object.name_any(), plugin::reconcile(&object, &cx)).await
        }),
        policies.run(cx.clone(), |object, cx| async move {
            cx.metrics.observe("PlacementPolicy", &object.name_any(), policy::reconcile(&object, &cx)).await
        }),
    );
}

/// One kind of custom resource.
struct Kind {
    api: Api<DynamicObject>,
    controller: Controller<DynamicObject>,
    /// Reconciles every object of the kind.
    trigger: mpsc::Sender<()>,
}

impl Kind {
    fn watch<K: Resource<DynamicType = ()>>(
        client: &Client,
        namespace: &str,
        page_size: u32,
        metrics: &Metrics,
        edited: &watch::Sender<()>,
    ) -> Self {
        let resource = ApiResource::erase::<K>(&());
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
        let writer = Writer::new(resource.clone());
        let (store, edited) = (writer.as_reader(), edited.clone());
        let mut packer = Packer::default();
        let objects = events(api.clone(), watcher::Config::default().page_size(page_size), &resource.kind, metrics)
            .map_ok(move |event| packer.pack(event))
            .reflect(writer)
            .inspect(move |_| edited.send_replace(()))
            .applied_objects();
        let (trigger, triggered) = mpsc::channel(0);
        let controller = Controller::for_stream_with(objects, store, resource)
            .with_config(controller::Config::default().concurrency(CONCURRENT_RECONCILES))
            .reconcile_all_on(triggered);
        Self { api, controller, trigger }
    }

    async fn run<F>(self, cx: Arc<Context>, reconcile: impl FnMut(Arc<DynamicObject>, Arc<Context>) -> F)
    where
        F: Future<Output = Result<Action, Error>> + Send + 'static,
    {
        self.controller.run(reconcile, |_, error, _| error.retry(), cx).for_each(|_| future::ready(())).await;
    }
}

/// A watch whose failures are counted.
fn events<K: Watchable>(
    api: Api<K>,
    config: watcher::Config,
    kind: &str,
    metrics: &Metrics,
) -> impl Stream<Item = watcher::Result<Event<K>>> + Send + use<K> {
    let failures = metrics.watch_errors.with_label_values(&[kind]);
    heddle_service::watch::events(api, config).inspect_err(move |_| failures.inc())
}

async fn follow_nodes(
    events: impl Stream<Item = watcher::Result<Event<NodeReport>>>,
    cx: &Context,
    all_plugins: mpsc::Sender<()>,
) {
    let mut all_plugins = [all_plugins];
    let mut events = pin!(events);
    let mut listed = Inventory::default();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed = Inventory::default(),
            Ok(Event::InitApply(node)) => drop(listed.record(&node)),
            Ok(Event::InitDone) => {
                cx.inventory.send_replace(Some(std::mem::take(&mut listed)));
                reconcile_all(&mut all_plugins);
            }
            Ok(Event::Apply(node)) => {
                cx.inventory.send_if_modified(|known| known.as_mut().is_some_and(|known| known.record(&node)));
            }
            Ok(Event::Delete(node)) => cx.inventory.send_modify(|known| known.iter_mut().for_each(|k| k.forget(&node))),
            Err(_) => {}
        }
    }
}

/// Brings statuses and gauges up to date after a change, at a bounded rate.
async fn recount(
    cx: &Context,
    [plugins, policies]: &[Store<DynamicObject>; 2],
    recounted: mpsc::UnboundedSender<ObjectRef<DynamicObject>>,
    mut edited: watch::Receiver<()>,
) {
    let mut inventory = cx.inventory.subscribe();
    inventory.mark_changed();
    loop {
        tokio::select! {
            _ = inventory.changed() => edited.mark_unchanged(),
            _ = edited.changed() => {}
        }
        let plugins = plugins.state();
        cx.metrics.count_objects("DevicePlugin", &plugins);
        cx.metrics.count_objects("PlacementPolicy", &policies.state());
        if let Some(inventory) = &*inventory.borrow_and_update() {
            cx.metrics.count_devices(&plugins, inventory);
            cx.pace.send_if_modified(|pace| std::mem::replace(pace, pace.for_nodes(inventory.node_count())) != *pace);
        }
        let uids: HashSet<_> = plugins.iter().filter_map(|plugin| plugin.uid()).collect();
        cx.with_memories(|memories| memories.retain(|uid, _| uids.contains(uid)));
        let mut changed = BTreeSet::new();
        cx.inventory.send_if_modified(|inventory| {
            changed = inventory.as_mut().map(Inventory::take_changed).unwrap_or_default();
            false
        });
        for plugin in plugins.iter().filter(|plugin| changed.contains(&plugin.name_any())) {
            let _ = recounted.unbounded_send(ObjectRef::from_obj_with(plugin, ApiResource::erase::<DevicePlugin>(&())));
        }
        tokio::time::sleep(RECOUNT_INTERVAL).await;
    }
}

pub fn reconcile_all(triggers: &mut [mpsc::Sender<()>]) {
    // A full channel already holds the same request.
    triggers.iter_mut().for_each(|trigger| drop(trigger.try_send(())));
}
