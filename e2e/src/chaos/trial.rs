//! A cluster with jobs on it, and the calm points at which it is judged.

use std::fs;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::checker::{self, Findings};
use super::cluster::Cluster;
use super::footprint::all_below;
use super::history::{CARDS, FRAIL_CARDS, NODES, now};
use super::schedule::{Fault, Kind};
use super::stopwatch::{Lap, Stopwatch};
use super::workload::{Pace, Workload};
use crate::driver::Ask;
use crate::hardware::{RESOURCE, Sight};
use crate::isolation::cgroups;
use crate::sandbox::{PATIENCE, locked, path, wait_for, wait_until};

const STEP: Duration = Duration::from_millis(100);
const STORE_POLL: Duration = Duration::from_millis(500);

/// How a calm point was reached.
struct Calm {
    after: Lap,
    /// What was the last to be wrong.
    last: Option<anyhow::Error>,
}

pub struct Trial<'a> {
    pub cluster: &'a Cluster,
    workload: Mutex<Workload<'a>>,
    pace: Mutex<Pace>,
    /// Why the workload has stopped.
    breakdown: Mutex<Option<anyhow::Error>>,
}

impl Cluster {
    /// Runs `story` while jobs come and go, each living for up to `longest_life`.
    pub fn with_jobs<T>(
        &self,
        seed: u64,
        longest_life: Duration,
        story: impl FnOnce(&Trial) -> Result<T>,
    ) -> Result<T> {
        let workload = Mutex::new(Workload::new(self, seed, longest_life));
        let trial = &Trial { cluster: self, workload, pace: Mutex::new(Pace::Steady), breakdown: Mutex::default() };
        std::thread::scope(|scope| {
            let ((_working, work_ends), (_watching, watch_ends)) = (mpsc::channel(), mpsc::channel());
            scope.spawn(move || {
                let step = || {
                    let pace = *locked(&trial.pace);
                    locked(&trial.workload).step(pace)
                };
                trial.note(repeat(STEP, &work_ends, step).context("the jobs have broken down"));
            });
            // The sooner a listing is seen in the store, the stricter the checker can be.
            let watch = || {
                (0..NODES).for_each(|node| drop(self.store(node)));
                self.gather_looks()
            };
            scope.spawn(move || trial.note(repeat(STORE_POLL, &watch_ends, watch).context("watching has broken down")));
            let outcome = trial.warm_up().context("before the first fault").and_then(|()| story(trial));
            // A failure keeps the logs, and so this with them.
            outcome.inspect_err(|_| drop(fs::write(path("logs/history.txt"), format!("{:#?}", self.history()))))
        })
    }
}

/// Until the other end of `ends` is dropped.
fn repeat(pause: Duration, ends: &Receiver<()>, mut work: impl FnMut() -> Result<()>) -> Result<()> {
    while ends.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        work()?;
    }
    Ok(())
}

impl Trial<'_> {
    /// Keeps the first failure of a thread that runs beside the story.
    fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            locked(&self.breakdown).get_or_insert(error);
        }
    }

    /// Inflicts each round on the running jobs, and returns how long all then took to agree.
    ///
    /// It prints the rounds, and what was wrong for longer than `limit`.
    pub fn endure(&self, rounds: impl Iterator<Item = Vec<Fault>>, limit: Duration) -> Result<Vec<Lap>> {
        let mut laps = Vec::new();
        for (number, round) in (1..).zip(rounds) {
            let faults: String = round.iter().map(|fault| format!("\n  {fault}")).collect();
            println!("round {number}, at moment {}:{faults}", now());
            *locked(&self.pace) = Pace::Busy;
            let inflicted = self.cluster.inflict(&round);
            let calm = self.check().and(inflicted).and_then(|()| self.calm());
            let calm = calm.with_context(|| format!("in round {number}:{faults}\n"))?;
            println!("  all agreed after {}", calm.after);
            if let Some(last) = calm.last.filter(|_| calm.after.took > limit) {
                println!("  which is late. Just before, {last:#}");
            }
            laps.push(calm.after);
        }
        Ok(laps)
    }

    /// How many containers have got as far as running.
    pub fn launches(&self) -> usize {
        self.cluster.history().jobs.values().filter(|job| !job.looks.is_empty()).count()
    }

    /// A JVM's first launch is slow, which would pass for a slow recovery. And the first faults should find jobs running.
    fn warm_up(&self) -> Result<()> {
        self.calm()?;
        *locked(&self.pace) = Pace::Busy;
        wait_until("a container to end on each node", || {
            let history = self.cluster.history();
            Ok((0..NODES).all(|node| history.jobs.values().any(|job| job.node == node && job.exit.is_some())))
        })?;
        self.calm().map(drop)
    }

    /// Holds the jobs as they are until all agree on them, and then checks the whole run so far.
    fn calm(&self) -> Result<Calm> {
        *locked(&self.pace) = Pace::Steady;
        let (stopwatch, mut last) = (Stopwatch::start(), None);
        let agreed = wait_for("all to agree", || {
            let agreed = self.cluster.view().and_then(|view| {
                Findings::none(checker::disagreements(&self.cluster.history(), &view))?;
                Ok(view.profile)
            });
            // Asking with no pause would take the CPU from those who are to agree.
            Ok(agreed.map_err(|error| last = Some(error)).inspect_err(|()| std::thread::sleep(STEP)).ok())
        });
        let after = stopwatch.lap();
        self.check()?;
        let Ok(profile) = agreed else {
            return Err(last.context("nothing was looked at")?.context(format!("no agreement in {PATIENCE:?}")));
        };
        let mut history = self.cluster.history();
        history.profile.good = vec![profile];
        history.calm_points.push(now());
        Ok(Calm { after, last })
    }

    /// Holds the whole run so far to the invariants.
    pub fn check(&self) -> Result<()> {
        self.cluster.gather_looks()?;
        Findings::none(checker::violations(&self.cluster.history()))?;
        locked(&self.breakdown).take().map_or(Ok(()), Err)
    }

    /// Mends every card, lets every job end, and requires that nothing of them is left.
    pub fn drain(&self) -> Result<()> {
        let mends = (0..NODES).flat_map(|node| (0..FRAIL_CARDS).map(move |card| Fault::on(Kind::Mend, node, card)));
        *locked(&self.pace) = Pace::Draining;
        self.cluster.inflict(&mends.collect::<Vec<_>>())?;
        let drained = wait_until("every job to be served and to end", || {
            let unfinished = locked(&self.workload).unfinished();
            ensure!(unfinished.is_empty(), "these are left: {unfinished:#?}");
            Ok(true)
        });
        self.check().and(drained)?;
        self.calm()?;
        wait_until("the containers' files and cgroups to go", || {
            let run_dirs = self.cluster.sandbox.nodes.iter().map(|node| node.run_dir());
            let mut left: Vec<_> = run_dirs.chain([cgroups::ROOT.into()]).flat_map(|root| all_below(&root)).collect();
            left.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("container_")));
            ensure!(left.is_empty(), "these are left: {left:?}");
            Ok(true)
        })
    }

    /// [`Self::drain`], after which one container must be able to have all of each node's cards.
    pub fn conclude(&self) -> Result<()> {
        self.drain()?;
        let Cluster { sandbox, driver, nodes, .. } = self.cluster;
        let application = driver.application()?;
        for node in &sandbox.nodes {
            let all = application.launch(&Ask::of(RESOURCE, CARDS as i64).on(&node.name), nodes.watcher().as_str())?;
            let seen = Sight::parse(&all.wait_for_lines(1)?[0])?;
            ensure!(seen.opens.split(',').count() == CARDS, "the last container on {} saw {seen:?}", node.name);
        }
        application.finish()?;
        let history = self.cluster.history();
        ensure!(history.bystanders.len() == 2, "the bystanders that looked were {:?}", history.bystanders.keys());
        ensure!(history.jobs.values().any(|job| !job.looks.is_empty()), "no container ran");
        Ok(())
    }
}
