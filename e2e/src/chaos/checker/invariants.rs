//! What must hold at every moment, however many faults overlap.

use std::collections::BTreeMap;

use super::{Finding, Rule};
use crate::chaos::history::{CARDS, Card, Ending, History, Job, Listing, Look, Moment, Span};
use crate::chaos::schedule::Target;
use crate::driver::ContainerStatus;

/// YARN's status for a container whose launch its NodeManager's death cut short.
const LOST: i32 = 154;
/// For one that it had given out on a node whose next NodeManager came back with no application.
const ABORTED: i32 = -100;
/// What it says of one that the next NodeManager launched before it had finished recovering it.
const LAUNCHED_EARLY: &str = "is at NEW";

pub fn violations(history: &History) -> Vec<Finding> {
    let job_rules = [has_what_it_asked_for, was_given_usable_cards, opens_only_its_own, opens_its_own, ends_well];
    let mut found = Vec::new();
    for (id, job) in &history.jobs {
        let broken = job_rules.iter().filter_map(|rule| rule(history, job));
        found.extend(broken.map(|(rule, what)| rule.broken_by(format!("{id} on node-{} {what}", job.node + 1))));
    }
    let run_rules =
        [devices_have_one_holder, solitary_jobs_are_apart, requests_wait, bystanders_open_all, removals_wait];
    found.extend(run_rules.iter().flat_map(|rule| rule(history)));
    found
}

type Broken = Option<(Rule, String)>;

fn has_what_it_asked_for(_: &History, job: &Job) -> Broken {
    let (first, asked) = (job.looks.first()?, job.cards + job.spares);
    let odd = job.looks.iter().find(|look| look.told.len() != asked || look.told != first.told)?;
    Some((Rule::JobsWait, format!("asked for {asked} devices, and was told {:?}, then {:?}", first.told, odd.told)))
}

fn was_given_usable_cards(history: &History, job: &Job) -> Broken {
    let first = job.looks.first()?;
    let listings = history.listings_during(job.node, Span { from: job.started, until: first.span.from });
    let place = places(first).find(|&place| listings.iter().all(|listing| !listing.cards[place].is_usable()))?;
    Some((Rule::MistakesStaySmall, format!("was given {}, which was {:?}", Card::id(place), listings[0].cards[place])))
}

fn opens_only_its_own(history: &History, job: &Job) -> Broken {
    job.looks.iter().find_map(|look| {
        let listings = history.listings_during(job.node, look.span);
        let is_anothers = |number: usize, listing: &Listing| {
            let place = listing.cards.iter().position(|card| card.number == number && !card.missing);
            place.is_some_and(|place| !look.told.contains(&Card::id(place)))
        };
        let number = look.opens.iter().find(|&&number| listings.iter().all(|it| is_anothers(number, it)))?;
        let excused = look.told.is_empty() && may_be_unconfined(history, job.node, look.span.from);
        (!excused).then(|| (Rule::HonestStatus, format!("could open d{number}, which was not its own: {look:?}")))
    })
}

/// A NodeManager that starts while its agent is away is confined only once that is back.
fn may_be_unconfined(history: &History, node: usize, at: Moment) -> bool {
    let alone = |start: Span| history.outages_of(Target::Agent, node).any(|agent| agent.span.touches(start));
    restarts_since_calm(history, node, at).any(alone)
}

/// The outages of a node's NodeManager that ended its process.
fn restarts(history: &History, node: usize) -> impl Iterator<Item = Span> {
    history.outages_of(Target::NodeManager, node).filter(|outage| !outage.paused).map(|outage| outage.span)
}

/// Those from the last calm point before `at` until then.
fn restarts_since_calm(history: &History, node: usize, at: Moment) -> impl Iterator<Item = Span> {
    let settled = move |span: &Span| history.calm_points.iter().any(|calm| (span.until..at).contains(calm));
    restarts(history, node).filter(move |span| span.from <= at && !settled(span))
}

fn opens_its_own(history: &History, job: &Job) -> Broken {
    job.looks.iter().find_map(|look| {
        let listings = history.listings_during(job.node, look.span);
        let shut_out = |&place: &usize| {
            let number = listings[0].cards[place].number;
            let steady = listings.iter().map(|it| it.cards[place]).all(|card| card.number == number && !card.missing);
            steady && !look.opens.contains(&number)
        };
        Some((Rule::NoKill, format!("could not open its own {}: {look:?}", Card::id(places(look).find(shut_out)?))))
    })
}

fn ends_well(history: &History, job: &Job) -> Broken {
    let exit = job.exit.as_ref()?;
    let as_told = job.told_to_end && (exit.exit_status == 0 || job.ending == Ending::Stop);
    // Stock YARN loses these too.
    let excuses = [launch_was_cut_short, was_aborted_after_a_restart, retry_was_dropped];
    let excused = excuses.iter().any(|excuse| excuse(history, job, exit));
    let rule = if job.looks.is_empty() { Rule::JobsWait } else { Rule::NoKill };
    (!as_told && !excused).then(|| (rule, format!("ended unasked: {exit:?}")))
}

fn launch_was_cut_short(history: &History, job: &Job, exit: &ContainerStatus) -> bool {
    let launching = Span { from: job.started, until: job.life().map_or(Moment::MAX, |life| life.from) };
    (exit.exit_status == LOST || exit.diagnostics.contains(LAUNCHED_EARLY))
        && restarts(history, job.node).any(|restart| restart.touches(launching))
}

fn was_aborted_after_a_restart(history: &History, job: &Job, exit: &ContainerStatus) -> bool {
    exit.exit_status == ABORTED && restarts_since_calm(history, job.node, job.started).next().is_some()
}

/// ContainerImpl gives a recovered container no retries, unless it has used one already.
fn retry_was_dropped(history: &History, job: &Job, exit: &ContainerStatus) -> bool {
    let wants_retry = job.told_to_end && job.ending == Ending::Relaunch && !job.looks.is_empty();
    let was_recovered = restarts(history, job.node).any(|restart| job.started <= restart.until);
    matches!(exit.exit_status, LOST | 1) && wants_retry && was_recovered
}

fn devices_have_one_holder(history: &History) -> Vec<Finding> {
    let devices = |job: &Job| Vec::from_iter(job.looks.first().into_iter().flat_map(|look| look.told.clone()));
    overlaps(history, Rule::OneHolder, devices)
}

fn solitary_jobs_are_apart(history: &History) -> Vec<Finding> {
    let tag = |job: &Job| Vec::from_iter(job.solitary.then(|| format!("the solitary tag of {}", job.application)));
    overlaps(history, Rule::Placement, tag)
}

/// Finds containers that ran on one node at one time, and both had one of the things that `of` names.
fn overlaps(history: &History, rule: Rule, of: impl Fn(&Job) -> Vec<String>) -> Vec<Finding> {
    let mut lives: Vec<_> = history.jobs.iter().filter_map(|(id, job)| Some((job.life()?, id, job))).collect();
    lives.sort_by_key(|(life, ..)| life.from);
    let (mut last_to_end, mut found) = (BTreeMap::new(), Vec::new());
    for (life, id, job) in lives {
        for thing in of(job) {
            let (until, other) = last_to_end.entry((job.node, thing.clone())).or_insert((0, id));
            if life.from < *until {
                found.push(rule.broken_by(format!("{other} and {id} both had {thing} on node-{}", job.node + 1)));
            }
            (*until, *other) = (*until, *other).max((life.until, id));
        }
    }
    found
}

fn requests_wait(history: &History) -> Vec<Finding> {
    let shrunk = (history.largest_request < CARDS as i64)
        .then(|| format!("the ResourceManager accepted no more than {} of {CARDS} cards", history.largest_request));
    let refused = history.refusals.first().map(|refusal| format!("the ResourceManager refused a request: {refusal}"));
    shrunk.into_iter().chain(refused).map(|evidence| Rule::JobsWait.broken_by(evidence)).collect()
}

fn bystanders_open_all(history: &History) -> Vec<Finding> {
    let denied = |(who, looks): (&String, &Vec<Look>)| {
        let look = looks.iter().find(|look| look.opens.len() < CARDS)?;
        Some(Rule::OnlyContainersLoseAccess.broken_by(format!("the {who} was denied a device: {look:?}")))
    };
    history.bystanders.iter().filter_map(denied).collect()
}

fn removals_wait(history: &History) -> Vec<Finding> {
    let mut found = Vec::new();
    for removal in &history.removals {
        let holds =
            |job: &Job| job.spares > 0 && job.life().is_some_and(|it| it.from < removal.at && removal.at < it.until);
        let holders = history.jobs.iter().filter(|(_, job)| holds(job));
        found.extend(holders.map(|(id, _)| format!("a deleted DevicePlugin did not wait for {id}")));
        if removal.still_offered > 0 || !removal.still_declared {
            found.push(format!("a deleted DevicePlugin must leave its name and no offer: {removal:?}"));
        }
    }
    found.into_iter().map(|evidence| Rule::SafeRemoval.broken_by(evidence)).collect()
}

/// The places of the cards that a container was told of.
fn places(look: &Look) -> impl Iterator<Item = usize> {
    (0..CARDS).filter(|&place| look.told.contains(&Card::id(place)))
}
