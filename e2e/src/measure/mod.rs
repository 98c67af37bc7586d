//! `cargo measure`: the benchmarks.

mod harness;
mod plots;
mod row;
mod store;
mod timing;
pub mod usage;

mod choosing;
mod controller;
mod demo;
mod discovery;
mod engine;
mod memory;
mod metrics;
mod node_manager;
mod offline;
mod operate;
mod placing;
mod planner;
mod scale;
mod stranding;

pub use harness::{Benchmark, Measure};
pub use row::{Row, percentile};

fn benchmarks() -> Vec<Benchmark> {
    let modules: &[&[Benchmark]] = &[
        // One line for each module.
        controller::BENCHMARKS,
        demo::BENCHMARKS,
        discovery::BENCHMARKS,
        choosing::BENCHMARKS,
        engine::BENCHMARKS,
        memory::BENCHMARKS,
        metrics::BENCHMARKS,
        placing::BENCHMARKS,
        stranding::BENCHMARKS,
        offline::BENCHMARKS,
        operate::BENCHMARKS,
        planner::BENCHMARKS,
        scale::BENCHMARKS,
        node_manager::BENCHMARKS,
    ];
    modules.concat()
}
