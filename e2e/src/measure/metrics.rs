//! How long each role takes to answer /metrics, on a usual node and on very large ones.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::timing::time_each;
use super::{Benchmark, Row, percentile};
use crate::driver::{Ask, Fleet, Submission};
use crate::hardware::{Machine, RESOURCE, plugin};
use crate::sandbox::{Part, Process, Sandbox};

pub const BENCHMARKS: &[Benchmark] =
    &[Benchmark::new("metrics-node", node), Benchmark::new("metrics-cluster", cluster)];

const SAMPLES: usize = 100;
const TARGET: Duration = Duration::from_millis(50);

/// From connecting until the whole body is read.
fn scrapes(what: &str, role: &Process) -> Result<Row> {
    let samples = time_each(SAMPLES, |_| role.get("/metrics"))?;
    Ok(Row::time(&format!("/metrics of {what}, p99"), percentile(&samples, 99)).at_most(TARGET))
}

fn wait_for(role: &Process, metric: &str, labels: &[(&str, &str)], value: usize) -> Result<()> {
    role.wait_until(&format!("to show {metric}"), || Ok(role.metric(metric, labels)? == Some(value as f64)))
}

/// The most series that a node can have: every device has every reading, and is held and idle.
fn node() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (count, name) in [(8, "8"), (1024, "1,024")] {
        let readings = json!({
            "utilization": 0, "memoryUsedBytes": 1e9, "memoryTotalBytes": 8e10,
            "temperatureCelsius": 41, "powerWatts": 63.5, "uncorrectedErrors": 0,
        });
        let devices = (0..count).map(|number| json!({"id": format!("card-{number:036}"), "readings": readings}));
        let listing = Machine::new()?.write("/listing", json!({"devices": Vec::from_iter(devices)}).to_string())?;
        let exec = json!({"exec": {"command": ["sh", "-c", "cat \"$0\"", listing]}});
        let sandbox = Sandbox::full().manifest(&plugin("cards", &exec)).start()?;
        let (driver, agent) = (sandbox.driver()?, sandbox.node(1).agent()?);
        driver.wait_for_capacity("node-1", RESOURCE, count)?;
        driver.application()?.launch(&Ask::of(RESOURCE, count), "exec sleep 600")?;
        wait_for(&agent, "heddle_node_devices", &[("state", "held")], count as usize)?;
        rows.push(scrapes(&format!("the agent, {name} devices"), &agent)?);
        rows.push(scrapes(&format!("discovery, {name} devices"), &sandbox.node(1).discovery("cards")?)?);
    }
    Ok(rows)
}

/// The nodes heartbeat throughout, and each user has an application that holds a device.
fn cluster() -> Result<Vec<Row>> {
    const NODES: usize = 5000;
    const USERS: usize = 50;
    let sandbox = Sandbox::of(&[Part::ApiServer, Part::Controller, Part::Planner, Part::ResourceManager])
        .manifest(&plugin("cards", &json!({"simulated": {"count": 8}})))
        .start()?;
    let (driver, planner, controller) = (sandbox.driver()?, sandbox.planner()?, sandbox.controller()?);
    let fleet = Fleet::new(NODES, RESOURCE, 8);
    fleet.create_node_devices(sandbox.kube(), "cards")?;
    fleet.start(&driver)?;
    wait_for(&planner, "heddle_cluster_devices", &[("state", "installed")], NODES * 8)?;
    wait_for(&controller, "heddle_controller_devices", &[("state", "found")], NODES * 8)?;
    for user in 0..USERS {
        let submission = Submission { user: format!("user-{user}"), heartbeat_ms: 1000, ..Submission::default() };
        driver.submit(&submission)?.ask(&Ask::of(RESOURCE, 1))?;
    }
    wait_for(&planner, "heddle_allocated_devices", &[], USERS)?;
    Ok(vec![
        scrapes("the planner, 5,000 nodes and 50 users", &planner)?,
        scrapes("the controller, 5,000 nodes", &controller)?,
    ])
}
