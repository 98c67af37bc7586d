//! Writing NodeDevices.status: a change of health at once, anything else in the node's turn, and nothing when idle.

use std::time::{Duration, Instant};

use heddle_core::pace::Urgency;
use heddle_crds::{NodeDevices, NodeDevicesSpec, NodeDevicesStatus, NodeManagerStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::json;
use tokio::time::{sleep, sleep_until, timeout};

use super::follow::Source;
use super::inputs::version;
use super::{Error, FIELD_MANAGER, RETRY, Store, Subject};
use crate::agent::now;

/// How long a restarted agent gives its peers to connect again, so that a restart alone changes nothing in the store.
const SETTLE: Duration = Duration::from_secs(2);
/// Lets a launch finish before its report is built. A turn's write is as late, so that it follows the turn's reads.
const HOLDERS_DELAY: Duration = Duration::from_millis(100);
/// However small the cluster, only a change of health follows a write sooner.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(100);

/// When the next write may go.
struct Schedule {
    last_write: Instant,
    /// The turn that it will use up.
    turn: Option<Instant>,
    /// After a failure: how long the pause is, and when it ends.
    pause: Option<(Duration, Instant)>,
}

impl<S: Subject> Store<'_, S> {
    pub(super) async fn report(&self) {
        let signals = self.subject.signals();
        let (mut offer_changed, mut pace_changed) = (signals.offer_changed.subscribe(), self.turns.subscribe());
        let awaits_discovery = || self.subject.node().awaits_discovery();
        if awaits_discovery() {
            let settled = |(): &()| !awaits_discovery() && self.subject.node_manager().is_some_and(|nm| nm.connected);
            let _ = timeout(SETTLE, offer_changed.wait_for(settled)).await;
        }
        let mut schedule = Schedule { last_write: Instant::now() - LEAST_INTERVAL, turn: None, pause: None };
        loop {
            offer_changed.mark_unchanged();
            let status = self.status();
            self.subject.show(&status);
            let due = self.urgency(&status).map(|urgency| self.due(urgency, &mut schedule));
            if due.is_some_and(|due| due <= Instant::now()) {
                self.attempt(status, &mut schedule).await;
                continue;
            }
            if due.is_none() {
                schedule.turn.take_if(|turn| *turn < Instant::now());
            }
            tokio::select! {
                _ = offer_changed.changed() => {}
                _ = pace_changed.changed() => schedule.turn = None,
                () = async { signals.holders_changed.notified().await; sleep(HOLDERS_DELAY).await } => {}
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {}
            }
        }
    }

    /// `None` if there is nothing to write, or too little is known yet.
    fn urgency(&self, status: &NodeDevicesStatus) -> Option<Urgency> {
        match self.own.borrow().as_ref()? {
            Some(own) => Urgency::of(own.status.as_ref(), status),
            None => self.node_uid.borrow().is_some().then_some(Urgency::Health),
        }
    }

    fn due(&self, urgency: Urgency, schedule: &mut Schedule) -> Instant {
        let now = Instant::now();
        let rested = now.max(schedule.last_write + LEAST_INTERVAL);
        let turn = *schedule.turn.get_or_insert_with(|| self.book(rested));
        let due = match urgency {
            Urgency::Health => now,
            Urgency::Capacity if self.turns.borrow().may_use_early(turn, rested) => rested,
            Urgency::Capacity | Urgency::Routine => turn + HOLDERS_DELAY,
        };
        schedule.pause.map_or(due, |(_, end)| due.max(end))
    }

    async fn attempt(&self, status: NodeDevicesStatus, schedule: &mut Schedule) {
        let outcome = self.write(status).await;
        self.subject.wrote(outcome.is_ok());
        schedule.turn = None;
        match outcome {
            Ok(()) => (schedule.last_write, schedule.pause) = (Instant::now(), None),
            Err(error) => {
                tracing::warn!(%error, "cannot write NodeDevices");
                // Even faults slow down, so that a server which has too many of them can catch up.
                let longest = RETRY.max(self.turns.borrow().interval() / 4);
                let pause = schedule.pause.map_or(FIRST_RETRY, |(last, _)| longest.min(last * 2));
                schedule.pause = Some((pause, Instant::now() + pause.mul_f64(rand::random_range(0.5..1.5))));
            }
        }
    }

    async fn write(&self, status: NodeDevicesStatus) -> Result<(), Error> {
        let exists = matches!(*self.own.borrow(), Some(Some(_)));
        if !exists {
            let object = new_object(self.name, self.node_uid.borrow().clone().flatten());
            let created = match self.answered(self.api.create(&PostParams::default(), &object)).await {
                Err(Error::Api(kube::Error::Api(status))) if status.is_already_exists() => {
                    self.answered(self.api.get(self.name)).await
                }
                outcome => outcome,
            };
            return created.map(|own| self.take_own(Some(own), Source::Watch));
        }
        // An apply would cost the API server a fifth more, because it parses the body as YAML.
        let replacement = serde_json::from_value(json!([{"op": "add", "path": "/status", "value": status}]));
        let patch = Patch::<()>::Json(replacement.expect("the patch's shape is fixed"));
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let written = match self.answered(self.api.patch_status(self.name, &params, &patch)).await {
            Err(Error::Api(kube::Error::Api(status))) if status.is_not_found() => {
                // The watch may be waiting for its turn.
                self.take_own(None, Source::Watch);
                return Err(kube::Error::Api(status).into());
            }
            outcome => outcome?,
        };
        self.own.send_modify(|own| {
            let own = own.iter_mut().flatten().find(|own| own.uid() == written.uid());
            if let Some(own) = own.filter(|own| version(own) <= version(&written)) {
                // Not the answer's status: under an older CRD that lacks fields, it would be written for ever.
                (own.status, own.metadata.resource_version) = (Some(status), written.resource_version());
            }
        });
        Ok(())
    }

    fn status(&self) -> NodeDevicesStatus {
        let own = self.own.borrow();
        let stored = own.as_ref().and_then(Option::as_ref);
        let before = stored.and_then(|own| own.status.as_ref());
        let departed = || Some(NodeManagerStatus { connected: false, ..before?.node_manager.clone()? });
        let mut status = NodeDevicesStatus {
            observed_generation: stored.and_then(|own| own.metadata.generation).unwrap_or_default(),
            conditions: before.map(|before| before.conditions.clone()).unwrap_or_default(),
            isolation: self.subject.isolation(),
            node_manager: self.subject.node_manager().or_else(departed),
            ..NodeDevicesStatus::default()
        };
        self.subject.node().describe(&mut status, now());
        status
    }
}

/// It goes when its Node does.
fn new_object(name: &str, node_uid: Option<String>) -> NodeDevices {
    let owner = |uid| OwnerReference {
        api_version: "v1".into(),
        kind: "Node".into(),
        name: name.into(),
        uid,
        ..Default::default()
    };
    let mut object = NodeDevices::new(name, NodeDevicesSpec::default());
    object.metadata.owner_references = node_uid.map(|uid| vec![owner(uid)]);
    object
}
