//! `heddle plan`: the planner's placement, on a scenario file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;
use heddle_core::placement::scenario::Scenario;
use heddle_core::placement::{AlgorithmName, Decisions, Request};
use heddle_protocol::placement::{Amounts, MEMORY, VCORES};
use serde::Serialize;

use crate::input;
use crate::table::table;

/// A request's row names this many of its nodes.
const NODES_LISTED: usize = 6;
const BAR_WIDTH: u64 = 8;

/// Shows where containers would go, and why some would not
#[derive(clap::Args)]
pub struct Plan {
    /// YAML or JSON with nodes and requests, or - for standard input
    #[arg(short, long, value_name = "SCENARIO")]
    filename: PathBuf,
    /// ranked or first-fit
    #[arg(long, default_value_t, value_name = "NAME")]
    algorithm: AlgorithmName,
    /// Print for programs instead of people
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

#[derive(Serialize)]
struct Answer<'a> {
    placed: Vec<Placed<'a>>,
    rejected: Vec<Rejected<'a>>,
}

#[derive(Serialize)]
struct Placed<'a> {
    request: usize,
    node: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<&'a String>,
}

#[derive(Serialize)]
struct Rejected<'a> {
    request: usize,
    count: u32,
    reason: String,
    never: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<&'a String>,
}

impl Plan {
    pub fn run(self) -> anyhow::Result<()> {
        let read = || anyhow::Ok(Scenario::parse(&input::read(&self.filename)?)?);
        let scenario = read().with_context(|| self.filename.display().to_string())?;
        let mut algorithm = self.algorithm.build();
        algorithm.start(&scenario.nodes);
        let mut decisions = Decisions::of(&mut *algorithm, &scenario.requests);
        decisions.rejected.sort_by_key(|&(request, ..)| request);

        let mut out = BufWriter::new(io::stdout().lock());
        if self.output.is_some() {
            // `main` knows a closed pipe only as an I/O error.
            serde_json::to_writer(&mut out, &answer(&scenario, &decisions)).map_err(io::Error::from)?;
        } else {
            out.write_all(table(&request_rows(&scenario, &decisions)).as_bytes())?;
            writeln!(out)?;
            out.write_all(table(&node_rows(&scenario, &decisions)).as_bytes())?;
            let rejected: u32 = decisions.rejected.iter().map(|(_, count, _)| count).sum();
            write!(out, "\n{} placed, {rejected} not placed", decisions.placed.len())?;
            for (request, count, why) in &decisions.rejected {
                write!(out, "\n  request {}: {count} {why}", scenario.positions[*request])?;
            }
        }
        writeln!(out)?;
        Ok(out.flush()?)
    }
}

fn answer<'a>(scenario: &'a Scenario, decisions: &'a Decisions) -> Answer<'a> {
    let positions = &scenario.positions;
    // The entries of one placementSpec share a position, so their tags tell them apart.
    let tag = |at: usize| {
        let shared = positions.get(at + 1) == Some(&positions[at]) || positions[..at].last() == Some(&positions[at]);
        scenario.requests[at].tags.first().filter(|_| shared)
    };
    let placed = decisions.placed.iter().map(|(at, node)| Placed { request: positions[*at], node, tag: tag(*at) });
    let rejected = decisions.rejected.iter().map(|&(at, count, ref why)| Rejected {
        request: positions[at],
        count,
        reason: why.to_string(),
        never: why.never,
        tag: tag(at),
    });
    Answer { placed: placed.collect(), rejected: rejected.collect() }
}

fn request_rows(scenario: &Scenario, decisions: &Decisions) -> Vec<Vec<String>> {
    let mut nodes = vec![BTreeMap::<&str, u32>::new(); scenario.requests.len()];
    decisions.placed.iter().for_each(|(request, node)| *nodes[*request].entry(node).or_default() += 1);
    let row = |((request, position), nodes): ((&Request, &usize), BTreeMap<&str, u32>)| {
        let name =
            |(node, count): (&&str, &u32)| if *count > 1 { format!("{node} ×{count}") } else { node.to_string() };
        let more = (nodes.len() > NODES_LISTED).then(|| format!("and {} more", nodes.len() - NODES_LISTED));
        let listed: Vec<_> = nodes.iter().take(NODES_LISTED).map(name).chain(more).collect();
        let placed = format!("{}/{}", nodes.values().sum::<u32>(), request.count);
        vec![position.to_string(), request.application.clone(), request.tags.join(","), placed, listed.join(", ")]
    };
    let header = ["REQUEST", "APPLICATION", "TAG", "PLACED", "NODES"].map(String::from).to_vec();
    [header].into_iter().chain(scenario.requests.iter().zip(&scenario.positions).zip(nodes).map(row)).collect()
}

fn node_rows(scenario: &Scenario, decisions: &Decisions) -> Vec<Vec<String>> {
    let mut free: HashMap<&str, Amounts> = scenario.nodes.iter().map(|node| (&*node.name, node.free.clone())).collect();
    for (request, node) in &decisions.placed {
        let size = &scenario.requests[*request].size;
        for (resource, left) in free.get_mut(node.as_str()).into_iter().flatten() {
            *left -= size.get(resource).unwrap_or(&0);
        }
    }
    let devices: BTreeSet<_> =
        scenario.nodes.iter().flat_map(|node| node.capacity.keys()).map(String::as_str).collect();
    let devices = devices.into_iter().filter(|name| ![MEMORY, VCORES].contains(name));
    let resources: Vec<_> = [MEMORY, VCORES].into_iter().chain(devices).collect();

    let header = ["NODE", "RACK", "MEMORY", "VCORES"].iter().chain(&resources[2..]).map(|name| name.to_string());
    let rows = scenario.nodes.iter().map(|node| {
        let bars = resources.iter().map(|&resource| match node.capacity.get(resource) {
            Some(&total) if total > 0 => bar(resource, total - free[&*node.name][resource], total),
            _ => "-".to_owned(),
        });
        [node.name.clone(), node.rack.clone()].into_iter().chain(bars).collect()
    });
    [header.collect()].into_iter().chain(rows).collect()
}

fn bar(resource: &str, used: u64, total: u64) -> String {
    let width = BAR_WIDTH.min(total);
    // Only a full node fills its bar, and only an empty one leaves it blank.
    let filled = (used * width / total).max(used.min(1));
    let picture = "█".repeat(filled as usize) + &"░".repeat((width - filled) as usize);
    match resource {
        MEMORY if used.is_multiple_of(1024) && total.is_multiple_of(1024) => {
            format!("{picture} {}/{}Gi", used >> 10, total >> 10)
        }
        MEMORY => format!("{picture} {used}/{total}Mi"),
        _ => format!("{picture} {used}/{total}"),
    }
}
