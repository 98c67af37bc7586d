//! A run in which all went well, and one flaw at a time in it.

use heddle_crds::{DeviceStatus, Holder, IsolationLevel, NodeDevicesStatus, NodeManagerStatus, PluginDevices};

use super::Rule::*;
use super::*;
use crate::chaos::cluster::{SPARE, SPARES_ON_A_NODE, VERSION, cards_plugin};
use crate::chaos::history::{CARDS, Card, Ending, History, Job, Listing, Look, Moment, Outage, Removal, Span};
use crate::chaos::schedule::Target;
use crate::driver::ContainerStatus;
use crate::hardware::RESOURCE;

fn look(at: Moment, told: &[usize], opens: &[usize]) -> Look {
    let told = told.iter().copied().map(Card::id).collect();
    Look { span: Span { from: at, until: at + 1 }, pid: 0, told, opens: opens.iter().copied().collect() }
}

/// It runs for 11 moments.
fn holder(started: Moment, cards: &[usize]) -> Job {
    let looks = vec![look(started + 1, cards, cards), look(started + 11, cards, cards)];
    Job { cards: cards.len(), started, looks, ..Job::default() }
}

fn exit(exit_status: i32) -> Option<ContainerStatus> {
    Some(ContainerStatus { state: "COMPLETE".into(), exit_status, diagnostics: String::new() })
}

/// The container `old` has had card0, and `new` has it now.
fn history() -> History {
    let old = Job { told_to_end: true, exit: exit(0), ..holder(100, &[0]) };
    History {
        jobs: [("old".into(), old), ("new".into(), holder(200, &[0]))].into(),
        bystanders: [("shell".into(), vec![look(100, &[], &Vec::from_iter(0..CARDS))])].into(),
        ..History::default()
    }
}

fn new(history: &mut History) -> &mut Job {
    history.jobs.get_mut("new").unwrap()
}

fn relist(history: &mut History, written: Moment, shown: Moment, change: fn(&mut [Card; CARDS])) {
    let mut cards = history.cards(0);
    change(&mut cards);
    history.listings[0].push(Listing { cards, written, shown: Some(shown) });
}

fn swap(cards: &mut [Card; CARDS]) {
    (cards[0].number, cards[1].number) = (1, 0);
}

fn kill(history: &mut History, target: Target, from: Moment, until: Moment) {
    history.outages.push(Outage { target, node: 0, paused: false, span: Span { from, until } });
}

fn rules(findings: Vec<Finding>) -> Vec<Rule> {
    findings.iter().map(|finding| finding.rule).collect()
}

fn broken_by(flaw: impl FnOnce(&mut History)) -> Vec<Rule> {
    let mut history = history();
    flaw(&mut history);
    rules(violations(&history))
}

#[test]
fn a_device_may_pass_to_another_container_only_after_the_last_look_of_the_first() {
    assert_eq!(broken_by(|_| ()), []);
    assert_eq!(broken_by(|it| *new(it) = holder(110, &[0])), [OneHolder]);
    assert_eq!(broken_by(|it| *new(it) = holder(110, &[1])), []);
    assert_eq!(broken_by(|it| *new(it) = Job { node: 1, ..holder(110, &[0]) }), []);
}

#[test]
fn a_container_opens_its_own_devices_and_no_other() {
    assert_eq!(broken_by(|it| new(it).looks[1] = look(211, &[0], &[0, 4])), [HonestStatus]);
    assert_eq!(broken_by(|it| new(it).looks[1] = look(211, &[0], &[])), [NoKill]);
    assert_eq!(broken_by(|it| new(it).cards = 2), [JobsWait]);
    assert_eq!(broken_by(|it| new(it).looks[1] = look(211, &[1], &[1])), [JobsWait]);
}

#[test]
fn a_change_of_the_devices_binds_once_the_store_has_shown_it() {
    assert_eq!(broken_by(|it| relist(it, 205, 215, swap)), []);
    assert_eq!(broken_by(|it| relist(it, 205, 206, swap)), [HonestStatus, NoKill]);
    assert_eq!(broken_by(|it| relist(it, 150, 205, |cards| cards[0].failing = true)), []);
    assert_eq!(broken_by(|it| relist(it, 150, 160, |cards| cards[0].failing = true)), [MistakesStaySmall]);
}

#[test]
fn only_a_node_manager_that_started_without_its_agent_may_leave_a_plain_container_unconfined() {
    let unconfined = |agent_back: Moment, calm: Moment| {
        broken_by(|it| {
            *new(it) = Job { looks: vec![look(200, &[], &[3])], ..holder(199, &[]) };
            kill(it, Target::NodeManager, 170, 180);
            kill(it, Target::Agent, 160, agent_back);
            it.calm_points.push(calm);
        })
    };
    assert_eq!(unconfined(190, 300), []);
    assert_eq!(unconfined(165, 300), [HonestStatus]);
    assert_eq!(unconfined(190, 195), [HonestStatus]);
}

#[test]
fn a_container_ends_when_told_unless_its_node_manager_died_during_the_launch() {
    let lost_with = |target| {
        broken_by(|it| {
            *new(it) = Job { looks: Vec::new(), exit: exit(154), ..holder(200, &[0]) };
            kill(it, target, 201, 300);
        })
    };
    assert_eq!(broken_by(|it| new(it).exit = exit(137)), [NoKill]);
    assert_eq!(lost_with(Target::Agent), [JobsWait]);
    assert_eq!(lost_with(Target::NodeManager), []);
    let aborted = |calm| {
        broken_by(|it| {
            new(it).exit = exit(-100);
            kill(it, Target::NodeManager, 150, 190);
            it.calm_points.push(calm);
        })
    };
    assert_eq!((aborted(140), aborted(195)), (vec![], vec![NoKill]));
}

#[test]
fn only_a_container_that_its_node_manager_recovered_may_lose_its_retry() {
    let failed = |ending: Ending, status: i32, from: Moment, paused: bool| {
        broken_by(|it| {
            *new(it) = Job { ending, told_to_end: true, exit: exit(status), ..holder(200, &[0]) };
            kill(it, Target::NodeManager, from, from + 3);
            it.outages[0].paused = paused;
        })
    };
    assert_eq!(failed(Ending::Relaunch, 1, 205, false), []);
    assert_eq!(failed(Ending::Relaunch, 154, 205, false), []);
    assert_eq!(failed(Ending::Relaunch, 1, 199, false), [], "recovered before it first ran");
    assert_eq!(failed(Ending::Relaunch, 1, 150, false), [NoKill], "started after the restart");
    assert_eq!(failed(Ending::Relaunch, 1, 205, true), [NoKill], "a pause recovers nothing");
    assert_eq!(failed(Ending::Relaunch, 137, 205, false), [NoKill]);
    assert_eq!(failed(Ending::Exit, 1, 205, false), [NoKill]);
}

#[test]
fn requests_bystanders_removals_and_constraints_are_watched_too() {
    assert_eq!(broken_by(|it| it.largest_request = CARDS as i64 - 1), [JobsWait]);
    assert_eq!(broken_by(|it| it.refusals.push("too large".into())), [JobsWait]);
    let denied = vec![look(100, &[], &[0])];
    assert_eq!(broken_by(|it| _ = it.bystanders.insert("script".into(), denied)), [OnlyContainersLoseAccess]);
    let removed = |at, still_declared| {
        broken_by(|it| {
            (new(it).cards, new(it).spares) = (0, 1);
            it.removals.push(Removal { at, still_declared, still_offered: 0 });
        })
    };
    assert_eq!((removed(300, true), removed(205, true)), (vec![], vec![SafeRemoval]));
    assert_eq!(removed(300, false), [SafeRemoval]);
    let side_by_side = |it: &mut History| {
        *new(it) = holder(105, &[1]);
        it.jobs.values_mut().for_each(|job| job.solitary = true);
    };
    assert_eq!(broken_by(side_by_side), [Placement]);
}

/// What all should say of the first node of [`history`].
fn view() -> NodeView {
    let card = |place| DeviceStatus {
        id: Card::id(place),
        healthy: true,
        usable: true,
        attributes: [(VERSION.into(), "0".into())].into(),
        holder: (place == 0).then(|| Holder { container: "new".into(), ..Holder::default() }),
        ..DeviceStatus::default()
    };
    let cards = PluginDevices { name: cards_plugin(0), devices: (0..CARDS).map(card).collect(), ..Default::default() };
    let node_manager = Some(NodeManagerStatus { connected: true, ..NodeManagerStatus::default() });
    let mut store = NodeDevicesStatus { plugins: vec![cards], node_manager, ..NodeDevicesStatus::default() };
    store.isolation.level = IsolationLevel::Enforced;
    NodeView {
        alive: ["new".into()].into(),
        store,
        at_node_manager: [("new".into(), "RUNNING".into())].into(),
        capacity: [(RESOURCE.into(), CARDS as i64), (SPARE.into(), SPARES_ON_A_NODE as i64)].into(),
        used: [(RESOURCE.into(), 1), (SPARE.into(), 0)].into(),
    }
}

fn disputed_by(flaw: impl FnOnce(&mut History, &mut NodeView)) -> Vec<Rule> {
    let (mut history, mut node) = (history(), view());
    flaw(&mut history, &mut node);
    rules(disagreements(&history, &View { nodes: vec![node], profile: None }))
}

#[test]
fn the_store_the_node_manager_and_the_resource_manager_are_each_held_to_the_containers() {
    assert_eq!(disputed_by(|_, _| ()), []);
    assert_eq!(disputed_by(|_, it| it.store.plugins[0].devices[0].holder = None), [Agreement]);
    assert_eq!(disputed_by(|_, it| it.store.plugins[0].devices[1].holder = Some(Holder::default())), [Agreement]);
    assert_eq!(disputed_by(|_, it| it.store.isolation.level = IsolationLevel::CountedOnly), [Agreement]);
    assert_eq!(disputed_by(|_, it| _ = it.at_node_manager.insert("gone".into(), "RUNNING".into())), [Agreement]);
    assert_eq!(disputed_by(|_, it| _ = it.capacity.insert(RESOURCE.into(), 5)), [Agreement]);
    assert_eq!(disputed_by(|_, it| _ = it.used.insert(RESOURCE.into(), 2)), [Agreement]);
    assert_eq!(disputed_by(|history, _| history.profile.good.push(Some(1024))), [MistakesStaySmall]);
}

#[test]
fn a_failed_device_is_shown_and_is_counted_only_while_it_is_held() {
    let failed = |place: usize, shown: bool| {
        disputed_by(|history, view| {
            history.listings[0][0].cards[place].latched = true;
            let device = &mut view.store.plugins[0].devices[place];
            (device.healthy, device.usable) = (!shown, !shown);
        })
    };
    assert_eq!((failed(0, true), failed(0, false)), (vec![], vec![HonestStatus]));
    assert_eq!(failed(1, true), [Agreement]);
}

#[test]
fn a_request_may_wait_only_while_some_container_runs() {
    assert_eq!(disputed_by(|history, _| history.waiting = 1), []);
    let idle_with = |waiting| {
        disputed_by(|history, view| {
            (history.waiting, view.store.plugins[0].devices[0].holder) = (waiting, None);
            (view.alive, view.at_node_manager) = Default::default();
            view.used.insert(RESOURCE.into(), 0);
        })
    };
    assert_eq!((idle_with(0), idle_with(1)), (vec![], vec![Agreement]));
}
