//! The watch of a central role. There are few of those, so unlike an agent they can retry briskly.

use std::fmt::Debug;
use std::time::Duration;

use futures::{Stream, StreamExt};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

pub const RETRY: Duration = Duration::from_secs(1);

pub trait Watchable: Resource + Clone + DeserializeOwned + Debug + Send + 'static {}
impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Watchable for K {}

/// Goes on for ever. Each failure is passed on after a pause, and the first of a series is logged.
pub fn events<K: Watchable>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = watcher::Result<Event<K>>> {
    let (url, mut failing) = (api.resource_url().to_owned(), false);
    watcher(api, config).then(move |event| {
        match &event {
            // This comes before each attempt to list.
            Ok(Event::Init) => {}
            Ok(_) => failing = false,
            Err(_) if failing => {}
            Err(error) => {
                failing = true;
                tracing::warn!(url, %error, "cannot watch; carrying on with what is known");
            }
        }
        async move {
            if event.is_err() {
                tokio::time::sleep(RETRY).await;
            }
            event
        }
    })
}
