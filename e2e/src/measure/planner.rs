//! The planner: how soon the ResourceManager follows a fault or a profile, and what that costs a large cluster.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use heddle_core::hadoop::resourcemanager::{CALCULATOR, DOMINANT_CALCULATOR};
use serde_json::{Map, json};
use tempfile::TempDir;

use super::store::HealthyCounts;
use super::usage::cpu_time;
use super::{Benchmark, Row, percentile};
use crate::driver::{Fleet, Resources};
use crate::sandbox::{Daemon, Options, PATIENCE, Part, Process, RM_PORTS, Sandbox, manifest, path, wait_until};
use crate::scale::RESOURCE as GPU;

pub const BENCHMARKS: &[Benchmark] = &[
    Benchmark::new("planner-fault", fault),
    Benchmark::new("planner-profile", profile),
    Benchmark::new("planner-heartbeats", || heartbeats(false)),
    Benchmark::new("planner-heartbeats-hooked", || heartbeats(true)),
];

const SAMPLES: usize = 200;
const NODES: usize = 5000;
pub(super) const FULL_JIT: &str = "-XX:TieredStopAtLevel=4 -Xms1g";

/// An RM, its planner and the controller. Any nodes are light ones.
fn centre() -> Options {
    let plugin =
        manifest("DevicePlugin", "gpus", json!({"resourceName": GPU, "discovery": {"simulated": {"count": 8}}}));
    Sandbox::of(&[Part::ApiServer, Part::Controller, Part::Planner, Part::ResourceManager])
        .manifest(&plugin.to_string())
}

/// A policy with `count` profiles, no two of a size.
fn profiles(count: usize, mebibytes: usize) -> String {
    let profile = |n| json!({"memory": format!("{}Mi", mebibytes + 64 * n), "vcores": 1, "resources": {GPU: n % 8}});
    let profiles: Map<_, _> = (0..count).map(|n| (format!("size-{n}"), profile(n))).collect();
    manifest("PlacementPolicy", "sizes", json!({"profiles": profiles})).to_string()
}

/// The time from `start` until `holds`, which is polled each millisecond.
fn time_until(start: Instant, mut holds: impl FnMut() -> Result<bool>) -> Result<Duration> {
    while !holds()? {
        ensure!(start.elapsed() < PATIENCE, "the ResourceManager never followed");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(start.elapsed())
}

/// The node heartbeats only every 10 s.
fn fault() -> Result<Vec<Row>> {
    let node = FaultyNode::new()?;
    let slow = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";
    node.time_faults(&node.sandbox().site(Daemon::Rm, slow, "10000").start()?, "")
}

/// A real node whose eight devices are files in a folder.
pub(super) struct FaultyNode(TempDir);

impl FaultyNode {
    pub fn new() -> Result<Self> {
        let node = Self(tempfile::tempdir()?);
        (0..8).try_for_each(|number| fs::write(node.device(number), ""))?;
        Ok(node)
    }

    fn device(&self, number: usize) -> PathBuf {
        self.0.path().join((number % 8).to_string())
    }

    pub fn sandbox(&self) -> Options {
        let spec = json!({
            "resourceName": GPU, "nodeSelector": {"kubernetes.io/hostname": "node-1"},
            "holdDown": {"seconds": 0}, "discovery": {"files": {"paths": [self.0.path().join("*")]}},
        });
        Sandbox::full().manifest(&manifest("DevicePlugin", "gpus", spec).to_string())
    }

    /// From the removal of a device's file until the scheduler has one fewer.
    pub fn time_faults(&self, sandbox: &Sandbox, heading: &str) -> Result<Vec<Row>> {
        // The scheduler has no such node for a moment during each update.
        let has = |count| Ok(sandbox.scheduled("node-1:8041", GPU).is_ok_and(|counted| counted == count));
        let stored = HealthyCounts::of(sandbox.kube(), "node-1");
        let (mut whole, mut after_the_store) = (Vec::new(), Vec::new());
        for number in 0..SAMPLES {
            stored.arrival(8)?;
            wait_until("every device", || has(8))?;
            // Faults are not back to back with recoveries.
            std::thread::sleep(Duration::from_millis(100));
            let start = Instant::now();
            fs::remove_file(self.device(number))?;
            // Polling any sooner would take the cores from a slow API server.
            let until_stored = stored.arrival(7)? - start;
            let taken = time_until(start, || has(7))?;
            whole.push(taken);
            after_the_store.push(taken - until_stored);
            fs::write(self.device(number), "")?;
        }
        let row = |from: &str, samples: &[Duration], percent| {
            let what = format!("{heading}{from} to the scheduler's lower count, p{percent}");
            Row::time(&what, percentile(samples, percent))
        };
        let (published, target) = (Duration::from_millis(165), Duration::from_millis(80));
        Ok(vec![
            row("device fault", &whole, 50),
            row("device fault", &whole, 99).peer("NVSentinel, as published", published).at_most(target),
            row("stored fault", &after_the_store, 99),
        ])
    }
}

/// From before kubectl is started until `YarnClient.getResourceProfiles` has the new size.
fn profile() -> Result<Vec<Row>> {
    let sandbox = centre().start()?;
    let driver = sandbox.driver()?;
    driver.profiles()?;
    let sample = |number: usize| {
        let (policy, start) = (profiles(10, 1024 + number), Instant::now());
        sandbox.kube().apply(&policy)?;
        let is_new = |size: &Resources| size["memory-mb"] == 1024 + number as i64;
        time_until(start, || Ok(driver.profiles()?.get("size-0").is_some_and(is_new)))
    };
    let samples = (0..SAMPLES).map(sample).collect::<Result<Vec<_>>>()?;
    Ok(vec![
        Row::time("kubectl apply of a profile to a client seeing it, p50", percentile(&samples, 50)),
        Row::time("kubectl apply of a profile to a client seeing it, p99", percentile(&samples, 99))
            .at_most(Duration::from_millis(250)),
    ])
}

/// The processor time of a whole RM for each heartbeat. Heddle's RM and a stock one take turns, a second at a time.
fn heartbeats(hooked: bool) -> Result<Vec<Row>> {
    const TURNS: u32 = 25;
    let mut options = centre()
        .env(Part::ResourceManager, "_JAVA_OPTIONS", FULL_JIT)
        .site(Daemon::Rm, "yarn.resource-types", GPU)
        .site(Daemon::Rm, CALCULATOR, DOMINANT_CALCULATOR);
    if hooked {
        let pools = json!({"nodePools": [{"hooks": [{"externalLoad": {}}]}]});
        options = options.manifest(&manifest("PlacementPolicy", "hooks", pools).to_string());
    }
    let sandbox = options.start()?;
    let (driver, fleet) = (sandbox.driver()?, Fleet::new(NODES, GPU, 8));
    let sides = [(sandbox.rm()?, fleet.clone()), start_stock_rm(&sandbox, &fleet)?];
    fleet.create_node_devices(sandbox.kube(), "gpus")?;
    for (_, fleet) in sides.iter().cycle().take(8) {
        Fleet { period: Duration::ZERO, ..fleet.clone() }.beat(&driver, 12)?;
    }
    let updates = || sides[0].0.log().matches("Update resource on node").count();
    let (updates_before, mut costs) = (updates(), [Vec::new(), Vec::new()]);
    for _ in 0..TURNS {
        for ((rm, fleet), costs) in sides.iter().zip(&mut costs) {
            let before = cpu_time(rm.pid()?)?;
            fleet.beat(&driver, 1)?;
            costs.push(cpu_time(rm.pid()?)?.saturating_sub(before) / NODES as u32);
        }
    }
    let [heddle, stock] = costs.map(|costs| percentile(&costs, 50));
    let which = if hooked { "5,000 nodes with hooks" } else { "5,000 nodes" };
    let cost = Row::time(&format!("RM CPU for each heartbeat, {which}"), heddle).peer("stock YARN", stock);
    Ok(vec![
        if hooked { cost } else { cost.times_better(1.0 / 1.02) },
        Row::count(&format!("scheduler updates for unchanged nodes, {which}"), (updates() - updates_before) as f64)
            .at_most(0.0),
    ])
}

/// An RM on the site's own files, without Heddle's, and the same nodes for it.
fn start_stock_rm(sandbox: &Sandbox, fleet: &Fleet) -> Result<(Process, Fleet)> {
    let mut java = sandbox.java(&path("rm/site"));
    java.env("_JAVA_OPTIONS", FULL_JIT).arg("org.apache.hadoop.yarn.server.resourcemanager.ResourceManager");
    for (name, port) in RM_PORTS {
        java.arg("-D").arg(format!("yarn.resourcemanager.{name}=localhost:{}", port + 10_000));
    }
    let (rm, tracker) = (sandbox.spawn("stock-rm", java)?, "localhost:18031");
    rm.wait_until("to listen", || Ok(TcpStream::connect(tracker).is_ok()))?;
    Ok((rm, Fleet { tracker: tracker.into(), ..fleet.clone() }))
}
