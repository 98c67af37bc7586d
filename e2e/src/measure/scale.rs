//! A whole cluster of 50, 100 and 5,000 nodes: light agents and light NodeManagers, and one real node among them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use heddle_core::pace::DEFAULT_BUDGET;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use serde_json::{Map, Value, json};

use super::planner::{FULL_JIT, FaultyNode};
use super::usage::{cpu_time, resident_mebibytes};
use super::{Benchmark, Row, percentile};
use crate::driver::{Driver, Fleet};
use crate::sandbox::{NAMESPACE, Part, Process, Sandbox, manifest, wait_until, wait_within};
use crate::scale::traffic::{Rates, Traffic};
use crate::scale::{DEVICES, RESOURCE, Swarm, plugins};

pub const BENCHMARKS: &[Benchmark] = &[Benchmark::new("scale", scale)];

const NODES: usize = 5000;
/// The real node's DevicePlugin is the 200th.
const POOLS: usize = 199;
/// Heartbeats each second would leave the API server too little of a small machine.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(5);
/// Half of an agent's interval, so that it has news at every turn. More launches would cause no more writes.
const LAUNCH_PERIOD: Duration = Duration::from_secs(30);
const WINDOW: Duration = Duration::from_secs(10);
/// Several times an agent's interval at 5,000 nodes.
const LONG_PATIENCE: Duration = Duration::from_secs(600);

fn scale() -> Result<Vec<Row>> {
    let (mut rows, mut small) = (Vec::new(), None);
    for (nodes, name, mebibytes) in [(50, "50 nodes", 40.0), (100, "100 nodes", 40.0), (NODES, "5,000 nodes", 100.0)] {
        let cluster = Cluster::start(nodes)?;
        let first_peaks = cluster.each_role(Process::peak_mebibytes)?;
        let starts = cluster.each_role(|role| cluster.restart(role))?;
        let (changes, largest) = (cluster.cost_of_a_change()?, cluster.largest_object()?);
        let (small_changes, small_largest) = *small.get_or_insert((changes, largest));
        if nodes == NODES {
            rows.extend(cluster.under_load()?);
        }
        let peaks = cluster.each_role(Process::peak_mebibytes)?;
        for (at, role) in ["controller", "planner"].into_iter().enumerate() {
            let peak = first_peaks[at].max(peaks[at]);
            rows.extend([
                Row::mebibytes(&format!("{role}: peak resident memory, {name}"), peak).at_most(mebibytes),
                Row::time(&format!("{role}: start until ready, {name}"), starts[at]).at_most(Duration::from_secs(5)),
                Row::time(&format!("{role}: CPU for one node's change, {name}"), changes[at])
                    .at_most(small_changes[at] * 3 / 2),
            ]);
        }
        rows.push(Row::count(&format!("largest object in KiB, {name}"), largest).at_most(small_largest * 1.1));
    }
    Ok(rows)
}

/// 1,000 profiles, no two of a size, and hooks on every node.
fn policies() -> String {
    let profile =
        |n: usize| json!({"memory": format!("{}Mi", 1024 + 64 * n), "vcores": 1, "resources": {RESOURCE: n % 8}});
    let team = |team: usize| {
        let profiles: Map<_, _> = (team * 50..team * 50 + 50).map(|n| (format!("size-{n}"), profile(n))).collect();
        manifest("PlacementPolicy", &format!("team-{team}"), json!({"profiles": profiles}))
    };
    let hooks = manifest("PlacementPolicy", "hooks", json!({"nodePools": [{"hooks": [{"externalLoad": {}}]}]}));
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..20).map(team).chain([hooks]))}).to_string()
}

struct Cluster {
    nodes: usize,
    swarm: Swarm,
    fleet: Fleet,
    driver: Driver,
    real: FaultyNode,
    sandbox: Sandbox,
}

impl Cluster {
    fn start(nodes: usize) -> Result<Self> {
        let real = FaultyNode::new()?;
        let options = real.sandbox().manifest(&plugins(POOLS)).manifest(&policies());
        // The sandbox's own setting would let the server's heap grow to five times what 15,000 watches need.
        let options = options.env(Part::ApiServer, "GOGC", "100");
        let sandbox = options.env(Part::ResourceManager, "_JAVA_OPTIONS", FULL_JIT).start()?;
        let (driver, fleet) = (sandbox.driver()?, Fleet::new(nodes, RESOURCE, DEVICES as i64));
        let swarm = Swarm::start(sandbox.kube(), nodes, POOLS)?;
        Fleet { period: Duration::ZERO, ..fleet.clone() }.beat(&driver, 2)?;
        wait_until("every agent to know the pace", || swarm.are_paced_for(nodes))?;
        let cluster = Self { nodes, swarm, fleet, driver, real, sandbox };
        cluster.wait_for_quiet().map(|()| cluster)
    }

    fn wait_for_quiet(&self) -> Result<()> {
        let requests = || Traffic::now(self.sandbox.kube()).map(|traffic| traffic.reads + traffic.writes);
        wait_within(LONG_PATIENCE, "the requests to stop", || {
            let before = requests()?;
            std::thread::sleep(Duration::from_secs(4));
            Ok((requests()? == before).then_some(()))
        })
    }

    fn each_role<T>(&self, measure: impl Fn(&Process) -> Result<T>) -> Result<[T; 2]> {
        Ok([measure(&self.sandbox.controller()?)?, measure(&self.sandbox.planner()?)?])
    }

    /// Until it is ready, and has counted every node.
    fn restart(&self, role: &Process) -> Result<Duration> {
        role.stop()?;
        let start = Instant::now();
        role.start()?;
        role.wait_until_ready()?;
        role.wait_until("to count every node", || {
            let counted = role.metric("heddle_controller_nodes", &[("state", "reporting")])?;
            Ok(counted.or(role.metric("heddle_planner_nodes", &[])?) == Some(self.nodes as f64 + 1.0))
        })?;
        Ok(start.elapsed())
    }

    /// 1,000 faults and recoveries, a hundred a second, on the first 50 nodes.
    fn cost_of_a_change(&self) -> Result<[Duration; 2]> {
        const CHANGES: u32 = 1000;
        self.wait_for_quiet()?;
        let used = || self.each_role(|role| cpu_time(role.pid()?));
        let (start, before) = (Instant::now(), used()?);
        for change in 0..CHANGES {
            std::thread::sleep((Duration::from_millis(10) * change).saturating_sub(start.elapsed()));
            self.swarm.fail(change as usize % 50, 1 - change as usize / 50 % 2)?;
        }
        self.driver.wait_for_capacity(&Fleet::host(49), RESOURCE, DEVICES as i64)?;
        let after = used()?;
        Ok([0, 1].map(|role| (after[role] - before[role]) / CHANGES))
    }

    /// As JSON, over everything that Heddle writes.
    fn largest_object(&self) -> Result<f64> {
        let groups = [
            ("api/v1", &["configmaps"][..]),
            ("apis/apps/v1", &["daemonsets"]),
            ("apis/heddle.dev/v1alpha1", &["deviceplugins", "placementpolicies", "nodedevices"]),
        ];
        let mut largest = 0;
        for (group, kind) in groups.iter().flat_map(|(group, kinds)| kinds.iter().map(move |kind| (group, kind))) {
            let list = self.sandbox.kube().raw(&format!("/{group}/namespaces/{NAMESPACE}/{kind}"))?;
            let list: Value = serde_json::from_str(&list)?;
            let sizes = list["items"].as_array().into_iter().flatten().map(|object| object.to_string().len());
            largest = sizes.fold(largest, usize::max);
        }
        Ok(largest as f64 / 1024.0)
    }

    /// Every node heartbeats, and starts and ends containers.
    fn under_load(&self) -> Result<Vec<Row>> {
        let (kube, server) = (self.sandbox.kube(), self.sandbox.process("kube-apiserver")?);
        let budget = f64::from(DEFAULT_BUDGET.get());
        let (before, written) = (Traffic::now(kube)?, self.swarm.writes()?);
        let server_time = cpu_time(server.pid()?)?;
        Fleet { period: HEARTBEAT_PERIOD, ..self.fleet.clone() }.start(&self.driver)?;
        self.swarm.keep_busy(LAUNCH_PERIOD)?;
        // The 50 that have just had faults are some turns in debt.
        let all_have_written = || Ok(self.swarm.writes()?.iter().zip(&written).skip(50).all(|(now, then)| now > then));
        let (busy, round) = self.rates_until(before, |_| all_have_written())?;
        let server_cores = (cpu_time(server.pid()?)? - server_time).as_secs_f64() / round.as_secs_f64();
        let mut rows = vec![
            Row::peak("5,000 busy nodes: writes a second, busiest 10 s", busy.writes).at_most(budget),
            Row::time("5,000 busy nodes: until each has written its holders", round),
            Row::count("5,000 busy nodes: the API server's cores", server_cores),
            Row::mebibytes("5,000 busy nodes: the API server's memory", resident_mebibytes(server.pid()?)?),
        ];
        rows.extend(self.time_faults("5,000 busy nodes: ")?);

        let mut comeback = |what: &str, before| {
            let (rates, taken) = self.rates_until(before, |traffic| Ok(traffic.watches > self.nodes as f64 + 2.0))?;
            rows.extend([
                Row::peak(&format!("{what}: writes a second, busiest 10 s"), rates.writes).at_most(budget),
                // A returning agent lists three objects, and may fetch the config.
                Row::peak(&format!("{what}: reads a second, busiest 10 s"), rates.reads).at_most(budget * 4.0),
                Row::time(&format!("{what}: until every agent is back"), taken),
            ]);
            anyhow::Ok(())
        };
        let before = Traffic::now(kube)?;
        self.swarm.restart()?;
        comeback("all agents restart", before)?;
        server.restart()?;
        // Its counts begin now, and it takes requests for many seconds before it is ready.
        let before = Traffic { at: Instant::now(), writes: 0.0, reads: 0.0, watches: 0.0 };
        server.wait_until("to be ready", || kube.raw("/readyz").map(|_| true))?;
        comeback("the API server restarts", before)?;
        Ok(rows)
    }

    /// Beside them, the least that any writer waits: for a patch of a tiny object that nobody watches.
    fn time_faults(&self, heading: &str) -> Result<Vec<Row>> {
        let (kube, done) = (self.sandbox.kube(), AtomicBool::new(false));
        let (api, params) = (kube.api::<ConfigMap>(), PatchParams::default());
        kube.kubectl(&["create", "configmap", "bare"])?;
        let bare_write = |number: u32| {
            std::thread::sleep(Duration::from_millis(150));
            let (patch, start) = (Patch::Merge(json!({"data": {"number": number.to_string()}})), Instant::now());
            kube.call(api.patch("bare", &params, &patch)).map(|_| start.elapsed())
        };
        std::thread::scope(|scope| {
            let numbers = (0..).take_while(|_| !done.load(Ordering::Relaxed));
            let bare = scope.spawn(|| numbers.map(bare_write).collect::<Result<Vec<_>>>());
            let faults = self.real.time_faults(&self.sandbox, heading);
            done.store(true, Ordering::Relaxed);
            let bare = bare.join().map_err(|_| anyhow!("the bare writer panicked"))??;
            let row = |percent| Row::time(&format!("{heading}a bare write, p{percent}"), percentile(&bare, percent));
            Ok(faults?.into_iter().chain([50, 99].map(row)).collect())
        })
    }

    fn rates_until(&self, from: Traffic, done: impl Fn(&Traffic) -> Result<bool>) -> Result<(Rates, Duration)> {
        let rates = Rates::until(self.sandbox.kube(), from, WINDOW, |traffic| {
            ensure!(from.at.elapsed() < LONG_PATIENCE, "the agents never caught up: {traffic:?}");
            done(traffic)
        })?;
        Ok((rates, from.at.elapsed()))
    }
}
