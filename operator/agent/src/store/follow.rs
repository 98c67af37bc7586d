//! Watching one object. kube's own watcher comes straight back when the server closes a watch, as it closes every
//! agent's when it stops, loses etcd or has a CRD changed. This one comes back in the node's turn.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use heddle_service::watch::Watchable;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use tokio::time::timeout;

use super::{Error, REQUEST_DEADLINE, RETRY, Store};

/// When the server is asked to end a watch, which is then renewed at once.
const WATCH_SECONDS: u32 = 290;

/// Where a version of an object came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    List,
    Watch,
}

impl<S> Store<'_, S> {
    /// Passes on each version of the object called `name`, or `None` while there is none.
    pub(super) async fn follow<K: Watchable<DynamicType = ()>>(
        &self,
        api: Api<K>,
        name: &str,
        mut take: impl FnMut(Option<K>, Source),
    ) {
        let only = format!("metadata.name={name}");
        loop {
            let Err(error) = self.list_and_watch(&api, &only, &mut take).await;
            tracing::warn!(kind = %K::kind(&()), name, %error, "cannot watch; carrying on with what is known");
            self.turn_after(RETRY).await;
        }
    }

    async fn list_and_watch<K: Watchable>(
        &self,
        api: &Api<K>,
        only: &str,
        take: &mut impl FnMut(Option<K>, Source),
    ) -> Result<std::convert::Infallible, Error> {
        let dialling = self.dialling.lock().await;
        let mut listed = self.answered(api.list(&ListParams::default().fields(only))).await?;
        drop(dialling);
        take(listed.items.pop(), Source::List);
        let mut version = listed.metadata.resource_version.unwrap_or_default();
        let (params, term) = (WatchParams::default().fields(only), Duration::from_secs(WATCH_SECONDS.into()));
        let params = params.timeout(WATCH_SECONDS);
        loop {
            let began = Instant::now();
            let mut events = pin!(self.answered(api.watch(&params, &version.clone())).await?);
            while let Some(event) = timeout(term + REQUEST_DEADLINE, events.try_next()).await?? {
                match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                        version = object.resource_version().unwrap_or_default();
                        take(Some(object), Source::Watch);
                    }
                    WatchEvent::Deleted(object) => {
                        version = object.resource_version().unwrap_or_default();
                        take(None, Source::Watch);
                    }
                    WatchEvent::Bookmark(bookmark) => version = bookmark.metadata.resource_version,
                    WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
                }
            }
            if began.elapsed() + REQUEST_DEADLINE < term {
                return Err(Error::WatchEnded);
            }
        }
    }
}
