//! The controller: how soon it publishes, and what an idle cluster writes.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::StreamExt;
use heddle_core::catalog::CONFIG_MAP;
use heddle_crds::limits::MAX_PROFILES;
use heddle_crds::{DevicePlugin, PlacementPolicy};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Map, Value, json};

use super::timing::time_each;
use super::{Benchmark, Row, percentile};
use crate::driver::Ask;
use crate::sandbox::{PATIENCE, manifest, runtime};
use crate::scale::traffic::Traffic;
use crate::{Part, Sandbox};

pub const BENCHMARKS: &[Benchmark] =
    &[Benchmark::new("controller-publish", publish), Benchmark::new("controller-idle", idle)];

const RESOURCE: &str = "example.com/card";
const DEVICES: usize = 8;

fn plugin() -> String {
    let spec = json!({"resourceName": RESOURCE, "discovery": {"simulated": {"count": DEVICES}}});
    manifest("DevicePlugin", "cards", spec).to_string()
}

fn policy(profiles: usize, mebibytes: usize) -> Value {
    let profile = json!({"memory": format!("{mebibytes}Mi"), "vcores": 1, "resources": {RESOURCE: 1}});
    let profiles: Map<_, _> = (0..profiles).map(|number| (format!("size-{number}"), profile.clone())).collect();
    manifest("PlacementPolicy", "sizes", json!({"profiles": profiles}))
}

/// From before the edit is sent until another client's watch has the ConfigMap that holds it.
fn publish() -> Result<Vec<Row>> {
    let sandbox = Sandbox::api_only().with(Part::Controller).manifest(&plugin()).start()?;
    let kube = sandbox.kube();
    let (arrive, arrivals) = mpsc::channel();
    let by_name = watcher::Config::default().fields(&format!("metadata.name={CONFIG_MAP}"));
    runtime().spawn(watcher(kube.api::<ConfigMap>(), by_name).applied_objects().for_each(move |version| {
        let _ = arrive.send((Instant::now(), version));
        std::future::ready(())
    }));
    let mut mebibytes = 1024;
    let mut median = |profiles, edit: &dyn Fn(&Value) -> Result<()>| {
        let sample = |_| {
            mebibytes += 1;
            let (policy, mark) = (policy(profiles, mebibytes), format!("{mebibytes}Mi"));
            let start = Instant::now();
            edit(&policy)?;
            let accepted = start.elapsed();
            let arrived = loop {
                let (arrived, version) = arrivals.recv_timeout(PATIENCE)?;
                if version?.data.iter().flatten().any(|(_, text)| text.contains(&mark)) {
                    break arrived;
                }
            };
            sandbox.wait_for_controller().map(|()| (arrived - start, (arrived - start).saturating_sub(accepted)))
        };
        let (whole, ours): (Vec<_>, Vec<_>) = (0..31).map(sample).collect::<Result<_>>()?;
        anyhow::Ok((percentile(&whole, 50), percentile(&ours, 50)))
    };
    let by_kubectl = |policy: &Value| kube.apply(&policy.to_string()).map(drop);
    let by_client = |policy: &Value| {
        let force = PatchParams::apply("measure").force();
        kube.call(kube.api::<PlacementPolicy>().patch("sizes", &force, &Patch::Apply(policy))).map(drop)
    };
    let server_side = |policy: &Value| {
        kube.kubectl_given(&["apply", "--server-side", "--force-conflicts", "-f", "-"], &policy.to_string()).map(drop)
    };
    let target = Duration::from_millis(100);
    let mut rows = vec![
        // Most of this passes before kubectl sends anything: it starts, and parses the cluster's whole OpenAPI.
        Row::time("start of kubectl apply to ConfigMap, p50", median(5, &by_kubectl)?.0).at_most(target),
        Row::time("start of kubectl apply --server-side to ConfigMap, p50", median(5, &server_side)?.0).at_most(target),
        Row::time("API request to ConfigMap, p50", median(5, &by_client)?.0).at_most(target),
    ];
    let (whole, ours) = median(MAX_PROFILES, &by_client)?;
    rows.push(Row::time("API request to ConfigMap, 1,000 profiles, p50", whole));
    rows.push(Row::time("API server's answer to ConfigMap, 1,000 profiles, p50", ours).at_most(target));
    sandbox.controller()?.stop()?;
    // Or the 1,000 profiles would stay in it.
    kube.kubectl(&["delete", "placementpolicy/sizes"])?;
    let alone = time_each(31, |run| by_kubectl(&policy(5, 1024 + run)))?;
    rows.push(Row::time("kubectl apply with no controller, p50", percentile(&alone, 50)));
    Ok(rows)
}

/// The API server's own count of write requests, refused and empty ones included, while a container holds devices.
fn idle() -> Result<Vec<Row>> {
    const SETTLE: Duration = Duration::from_secs(5);
    const WINDOW: Duration = Duration::from_secs(60);
    let sandbox = Sandbox::full().manifest(&plugin()).manifest(&policy(5, 1024).to_string()).start()?;
    let (kube, driver) = (sandbox.kube(), sandbox.driver()?);
    driver.wait_for_capacity("node-1", RESOURCE, 8)?;
    let app = driver.application()?;
    app.launch(&Ask::of(RESOURCE, 2), "exec sleep 600")?;
    kube.wait_for("cards", "to be held", |cards: &DevicePlugin| cards.status.as_ref().is_some_and(|it| it.held == 2))?;
    let writes = || Traffic::now(kube).map(|traffic| traffic.writes);
    std::thread::sleep(SETTLE);
    let before = writes()?;
    std::thread::sleep(WINDOW);
    Ok(vec![Row::count("API writes in an idle minute, but for leases", writes()? - before).at_most(0.0)])
}
