//! Timing the same work over and over.

use std::time::{Duration, Instant};

use anyhow::Result;

/// How long each of `runs` calls takes. `work` gets the number of the run.
pub fn time_each<T>(runs: usize, mut work: impl FnMut(usize) -> Result<T>) -> Result<Vec<Duration>> {
    let time = |run| {
        let start = Instant::now();
        work(run).map(|_| start.elapsed())
    };
    (0..runs).map(time).collect()
}
