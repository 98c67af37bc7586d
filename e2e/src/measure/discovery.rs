//! Discovery: how soon a fault is in the store, and what watching for one costs.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use heddle_crds::NodeDevices;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::store::HealthyCounts;
use super::usage::{cpu_time, resident_mebibytes};
use super::{Benchmark, Row, percentile};
use crate::hardware::{Gpus, Machine, plugin};
use crate::sandbox::Kube;
use crate::tools::go;
use crate::{Part, Sandbox};

pub const BENCHMARKS: &[Benchmark] = &[
    Benchmark::new("discovery-fault", fault_to_store).after(|| peer().map(drop)),
    Benchmark::new("discovery-idle", idle).after(|| peer().map(drop)),
];

const PEER: &str = "generic-device-plugin";
const NODE: &str = "node-1";
const TARGET: Duration = Duration::from_millis(50);
const SAMPLES: u32 = 100;
/// Keeps one sample's writes out of the next.
const PAUSE: Duration = Duration::from_millis(30);

fn peer() -> Result<std::path::PathBuf> {
    go::build(PEER, "github.com/squat/generic-device-plugin")
}

/// The peer, watching /dev/card* of `machine`. Heddle hosts it, so both report along the same path.
fn hosted_peer(machine: &Machine) -> Result<Value> {
    let device = json!({"name": "card", "groups": [{"paths": [{"path": machine.path("/dev/card*")}]}]});
    let directory = machine.path("/plugins");
    let command =
        json!([peer()?, "--plugin-directory", directory, "--listen=127.0.0.1:0", "--device", device.to_string()]);
    Ok(
        json!({"kubelet": {"command": command, "directory": directory, "resourceName": "devic.es/card", "probeAllocate": false}}),
    )
}

fn files() -> Value {
    json!({"files": {"paths": ["/dev/card*"]}})
}

/// Lists the first eight cards. Its own processor time is the vendor's, and is not counted.
fn executable() -> Value {
    let device = |number| json!({"id": format!("card-{number}"), "nodes": [format!("/dev/card{number}")]});
    let listing = json!({"devices": Vec::from_iter((0..8).map(device))});
    json!({"exec": {"command": ["sh", "-c", r#"echo "$0""#, listing.to_string()]}})
}

fn card(machine: &Machine, number: u32) -> Result<()> {
    machine.node(&format!("/dev/card{number}"), 240, number)
}

fn with_cards(count: u32) -> Result<Machine> {
    let machine = Machine::new()?;
    (0..count).try_for_each(|number| card(&machine, number)).map(|()| machine)
}

fn start(machine: &Machine, discovery: &Value) -> Result<Sandbox> {
    Sandbox::roles().args(Part::Discovery, &[&machine.flag()]).manifest(&plugin("cards", discovery)).start()
}

/// How long each of a series of faults takes to arrive, when each is mended before the next.
fn delays(
    counts: &HealthyCounts,
    devices: u32,
    fail: impl Fn(u32) -> Result<()>,
    mend: impl Fn(u32) -> Result<()>,
) -> Result<Vec<Duration>> {
    counts.arrival(devices)?;
    let sample = |round: u32| {
        sleep(PAUSE);
        let (device, start) = (round * 7 % devices, Instant::now());
        fail(device)?;
        let delay = counts.arrival(devices - 1)? - start;
        mend(device)?;
        counts.arrival(devices).map(|_| delay)
    };
    (0..SAMPLES).map(sample).collect()
}

/// The same for a patch of one number in a copy of the node's object, which no writer could better.
fn least_delays(kube: &Kube, devices: u32) -> Result<Vec<Duration>> {
    let (api, status, name) = (kube.api::<NodeDevices>(), kube.get::<NodeDevices>(NODE)?.status, "copy");
    let patch = |status: Value| {
        let patch = Patch::Merge(json!({"status": status}));
        kube.call(api.patch_status(name, &PatchParams::default(), &patch)).map(drop)
    };
    kube.call(api.create(&PostParams::default(), &NodeDevices::new(name, Default::default())))?;
    patch(json!(status))?;
    let count = |healthy: u32| patch(json!({"summary": {"healthy": healthy}}));
    delays(&HealthyCounts::of(kube, name), devices, |_| count(devices - 1), |_| count(devices))
}

/// Heddle's delays, and those of the API server alone.
fn vanishing(devices: u32) -> Result<[Vec<Duration>; 2]> {
    let machine = with_cards(devices)?;
    let sandbox = start(&machine, &files())?;
    let counts = HealthyCounts::of(sandbox.kube(), NODE);
    let remove = |number| machine.remove(&format!("/dev/card{number}"));
    Ok([delays(&counts, devices, remove, |number| card(&machine, number))?, least_delays(sandbox.kube(), devices)?])
}

/// Each XID is mended by a reset, which the driver shows by ceasing to ask for one.
fn xids() -> Result<Vec<Duration>> {
    const RECOVERY_ACTION_CHANGED: u32 = 154;
    let gpus = Gpus::new(8)?;
    let sandbox = start(&gpus.machine, &json!({"nvidia": {}}))?;
    let reset = |index| {
        ["1", "0"].into_iter().try_for_each(|action| {
            gpus.set(index, "recovery-action", action)?;
            gpus.xid(index, RECOVERY_ACTION_CHANGED).map(|()| sleep(PAUSE * 2))
        })
    };
    delays(&HealthyCounts::of(sandbox.kube(), NODE), 8, |index| gpus.xid(index, 119), reset)
}

/// The peer scans every 5 s, so the nodes vanish at even steps through one such period.
fn peers_delays() -> Result<Vec<Duration>> {
    const DEVICES: u32 = 20;
    let machine = with_cards(DEVICES)?;
    let sandbox = start(&machine, &hosted_peer(&machine)?)?;
    let counts = HealthyCounts::of(sandbox.kube(), NODE);
    counts.arrival(DEVICES)?;
    let remove = |number| {
        sleep(Duration::from_secs(5) / DEVICES);
        machine.remove(&format!("/dev/card{number}")).map(|()| Instant::now())
    };
    let removals = (0..DEVICES).map(remove).collect::<Result<Vec<_>>>()?;
    let mut delays = Vec::new();
    while delays.len() < removals.len() {
        let (at, healthy) = counts.next()?;
        let seen = removals.iter().take((DEVICES - healthy) as usize).skip(delays.len());
        delays.extend(seen.map(|&removed| at - removed));
    }
    Ok(delays)
}

/// From just before the fault until another client's watch has the NodeDevices that shows it.
fn fault_to_store() -> Result<Vec<Row>> {
    let ([few, _], xid, [many, least], peer) = (vanishing(8)?, xids()?, vanishing(1024)?, peers_delays()?);
    let row = |what: &str, delays: &[Duration], percent| {
        Row::time(&format!("{what} to store, p{percent}"), percentile(delays, percent))
    };
    Ok(vec![
        row("vanished node", &few, 50).peer(PEER, percentile(&peer, 50)).times_better(2.0),
        row("vanished node", &few, 99).peer(PEER, percentile(&peer, 99)).at_most(TARGET),
        row("XID", &xid, 50),
        row("XID", &xid, 99).at_most(TARGET),
        row("vanished node among 1,024", &many, 50),
        row("vanished node among 1,024", &many, 99).at_most(TARGET),
        row("a bare patch of one number among 1,024", &least, 50),
        row("a bare patch of one number among 1,024", &least, 99),
    ])
}

/// Each adapter for one minute, which is the longest time between two routine scans.
fn idle() -> Result<Vec<Row>> {
    const WINDOW: Duration = Duration::from_secs(61);
    let (few, many, gpus, for_peer) = (with_cards(8)?, with_cards(1024)?, Gpus::new(8)?, with_cards(8)?);
    let mut probes = Vec::new();
    for (what, machine, discovery, devices) in [
        ("8 files", &few, files(), 8),
        ("1,024 files", &many, files(), 1024),
        ("8 GPUs", &gpus.machine, json!({"nvidia": {}}), 8),
        ("8 PCI functions", &gpus.machine, json!({"pci": {"vendor": "10de"}}), 8),
        ("8 devices of an executable", &few, executable(), 8),
        ("hosting a kubelet plugin", &for_peer, hosted_peer(&for_peer)?, 8),
    ] {
        let mut probe = machine.probe(&discovery)?;
        probe.inventory(what, |found| found.devices.len() == devices)?;
        probe.process.get("/metrics")?;
        probes.push((what, probe));
    }
    let host = probes[probes.len() - 1].1.process.pid()?;
    let peer: u32 = fs::read_to_string(format!("/proc/{host}/task/{host}/children"))?.trim().parse()?;
    let pids = probes.iter().map(|(_, probe)| probe.process.pid()).chain([Ok(peer)]).collect::<Result<Vec<_>>>()?;
    let times = || pids.iter().map(|&pid| cpu_time(pid)).collect::<Result<Vec<_>>>();
    let before = times()?;
    sleep(WINDOW);
    let used: Vec<_> = times()?.into_iter().zip(before).map(|(after, before)| after - before).collect();

    let mut rows = Vec::new();
    for (at, (what, _)) in probes.iter().enumerate() {
        let cpu = Row::time(&format!("{what}: CPU in 61 s"), used[at]).at_most(WINDOW / 1000);
        let memory = Row::mebibytes(&format!("{what}: resident memory"), resident_mebibytes(pids[at])?).at_most(10.0);
        rows.extend(match at {
            0 => [cpu.peer(PEER, used[probes.len()]), memory.peer(PEER, resident_mebibytes(peer)?)],
            _ => [cpu, memory],
        });
    }
    Ok(rows)
}
