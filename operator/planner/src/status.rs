//! Writes the planner's share of each status, and only where it differs from what is stored.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use futures::StreamExt;
use heddle_core::pace::Pace;
use heddle_crds::conditions::{self, Finding};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use crate::NAME;
use crate::store::{self, Change};

/// The status fields that are the planner's, over all kinds.
const FIELDS: [&str; 3] = ["restarts", "profiles", "hookedNodes"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    pub fields: BTreeMap<&'static str, Value>,
    pub findings: Vec<Finding>,
}

/// By object name.
pub type Shares = BTreeMap<String, Share>;

/// Keeps the objects of one kind in step with the shares that it is given. Dropping it stops the writes.
pub struct StatusWriter {
    wanted: watch::Sender<Shares>,
    task: JoinHandle<()>,
}

impl StatusWriter {
    pub fn start<K: Resource<DynamicType = ()>>(
        client: Client,
        namespace: &str,
        shares: Shares,
        pace: watch::Receiver<Pace>,
    ) -> Self {
        let kind = ApiResource::erase::<K>(&());
        let (wanted, latest) = watch::channel(shares);
        Self {
            wanted,
            task: tokio::spawn(keep_in_step(Api::namespaced_with(client, namespace, &kind), kind, latest, pace)),
        }
    }

    pub fn set(&self, shares: Shares) {
        self.wanted.send_if_modified(|wanted| std::mem::replace(wanted, shares) != *wanted);
    }
}

impl Drop for StatusWriter {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_in_step(
    api: Api<DynamicObject>,
    kind: ApiResource,
    mut wanted: watch::Receiver<Shares>,
    pace: watch::Receiver<Pace>,
) {
    let mut changes = store::follow(api.clone());
    let mut stored: BTreeMap<String, Own> = BTreeMap::new();
    let (mut due, mut recounts) = (BTreeSet::new(), VecDeque::new());
    let mut turn = Instant::now();
    loop {
        let (name, is_turn) = tokio::select! {
            biased;
            Some(change) = changes.next() => {
                match change {
                    Change::Set(name, Some(object)) => {
                        stored.insert(name.clone(), Own::of(&object.data["status"]));
                        due.insert(name);
                    }
                    Change::Set(name, None) => drop(stored.remove(&name)),
                    Change::Listed | Change::Lost => {}
                }
                continue;
            }
            Ok(()) = wanted.changed() => {
                due.extend(stored.keys().cloned());
                continue;
            }
            () = std::future::ready(()), if !due.is_empty() => (due.pop_first(), false),
            () = sleep_until(turn), if !recounts.is_empty() => (recounts.pop_front(), true),
        };
        let Some((name, before)) = name.and_then(|name| stored.get(&name).map(|before| (name, before))) else {
            continue;
        };
        let after = before.with(wanted.borrow().get(&name).unwrap_or(&Share::default()));
        if after == *before {
            continue;
        }
        if !is_turn && !after.is_news_after(before) {
            if !recounts.contains(&name) {
                recounts.push_back(name);
            }
            continue;
        }
        if is_turn {
            turn = Instant::now() + pace.borrow().recount_interval();
        }
        if write(&api, &kind, &name, &after).await {
            stored.insert(name, after);
        } else {
            recounts.retain(|waiting| *waiting != name);
            recounts.push_back(name);
        }
    }
}

/// The planner's part of one status.
#[derive(Serialize, PartialEq)]
struct Own {
    #[serde(flatten)]
    fields: BTreeMap<&'static str, Value>,
    /// In the order of their types.
    conditions: Vec<Condition>,
}

impl Own {
    fn new(fields: BTreeMap<&'static str, Value>, mut conditions: Vec<Condition>) -> Self {
        conditions.sort_by(|a, b| a.type_.cmp(&b.type_));
        Self { fields, conditions }
    }

    fn of(status: &Value) -> Self {
        let fields = FIELDS.into_iter().filter_map(|name| Some((name, status.get(name)?.clone()))).collect();
        Self::new(fields, conditions::among(status, &conditions::OF_PLANNER))
    }

    fn with(&self, share: &Share) -> Self {
        let now = Time(Timestamp::now());
        Self::new(share.fields.clone(), conditions::dated(share.findings.clone(), &self.conditions, None, &now))
    }

    /// A condition that comes or goes is news. Other counts and other words can wait.
    fn is_news_after(&self, before: &Self) -> bool {
        !self.conditions.iter().map(|it| &it.type_).eq(before.conditions.iter().map(|it| &it.type_))
    }
}

/// False, after a pause, if the write failed.
async fn write(api: &Api<DynamicObject>, kind: &ApiResource, name: &str, own: &Own) -> bool {
    let patch = Patch::Apply(json!({"apiVersion": kind.api_version, "kind": kind.kind, "status": own}));
    let error = match api.patch_status(name, &PatchParams::apply(NAME).force(), &patch).await {
        Ok(object) if Own::of(&object.data["status"]).fields == own.fields => return true,
        // An older CRD has the API server drop fields in silence.
        Ok(_) => "the CRDs lack a field of this release".into(),
        Err(error) => error.to_string(),
    };
    tracing::warn!(kind = kind.kind, name, error, "cannot write status");
    tokio::time::sleep(heddle_service::watch::RETRY * 2).await;
    false
}
