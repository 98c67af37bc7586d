use std::collections::{BTreeMap, BTreeSet};

use heddle_crds::limits::MAX_UNITS;
use heddle_crds::{NodeDevicesStatus, Strategy};
use heddle_protocol::node_manager::{DeviceRecord, KnownContainer};
use proptest::prelude::*;
use proptest::strategy::Strategy as _;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

const GPU: &str = "yarn.io/gpu";

fn from<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn spec(resource: &str, shares: u32) -> Value {
    json!({"resourceName": resource, "discovery": {"simulated": {"count": 1}}, "sharedBy": shares})
}

fn node(plugins: Value) -> Node {
    let mut node = Node::restore(Memory::default(), Vec::new(), "boot", 0);
    node.set_catalog(from(json!({ "plugins": plugins })), 0);
    node
}

fn device(id: &str, minor: u32) -> Value {
    json!({"id": id, "healthy": true, "nodes": [{"path": "/dev/x", "kind": "char", "major": 195, "minor": minor}]})
}

fn slice(id: &str, parent: &str, minor: u32) -> Value {
    let mut slice = device(id, minor);
    slice["parent"] = json!(parent);
    slice
}

fn report(node: &mut Node, plugin: &str, devices: &[Value], now: Seconds) {
    node.discovery_connected(plugin);
    node.discovery_reported(plugin, Ok(from(json!({ "devices": devices }))), now);
}

fn identity(container: &str) -> Identity {
    Identity { container: container.into(), ..Identity::default() }
}

fn assign(node: &mut Node, container: &str, resource: &str, count: usize) -> Result<String, Shortage> {
    let chosen = node.choose(resource, count, Strategy::Pack)?;
    node.assign(identity(container), &[(resource.into(), chosen)].into())?;
    Ok(node.environment(node.holding(container).unwrap())["HEDDLE_DEVICES"].clone())
}

fn status(node: &Node) -> NodeDevicesStatus {
    let mut status = NodeDevicesStatus::default();
    node.describe(&mut status, 0);
    status
}

fn usable(node: &Node) -> Vec<String> {
    status(node).plugins.into_iter().flat_map(|plugin| plugin.devices).filter(|d| d.usable).map(|d| d.id).collect()
}

#[test]
fn a_flapping_device_returns_after_a_quiet_spell() {
    let mut node = node(json!({"p": spec(GPU, 1)}));
    report(&mut node, "p", &[device("a", 0)], 0);
    for now in [10, 20, 30] {
        assert_eq!(usable(&node), ["a"]);
        report(&mut node, "p", &[], now);
        report(&mut node, "p", &[device("a", 0)], now + 1);
    }
    assert!(usable(&node).is_empty() && !node.refresh_is_due(629) && node.refresh_is_due(630));
    node.refresh(630);
    assert_eq!(usable(&node), ["a"]);
}

#[test]
fn a_reboot_lifts_a_latch_but_trusts_no_old_number() {
    let mut before = node(json!({"p": spec(GPU, 1)}));
    report(&mut before, "p", &[json!({"id": "a", "healthy": false, "fatal": true})], 0);
    report(&mut before, "p", &[device("a", 0)], 1);
    let mut restarted = Node::restore(before.memory().clone(), Vec::new(), "boot", 2);
    report(&mut restarted, "p", &[device("a", 0)], 3);
    assert!(usable(&restarted).is_empty());

    let mut rebooted = Node::restore(before.memory().clone(), Vec::new(), "next", 2);
    assert!(assign(&mut rebooted, "c", GPU, 1).unwrap_err().to_string().contains("since the host restarted"));
    report(&mut rebooted, "p", &[device("a", 1)], 3);
    assert_eq!(usable(&rebooted), ["a"]);
}

#[test]
fn slices_replace_their_parent_but_wait_for_its_holder() {
    let mut node = node(json!({"p": spec(GPU, 1)}));
    report(&mut node, "p", &[device("whole", 0)], 0);
    assign(&mut node, "c", GPU, 1).unwrap();
    report(&mut node, "p", &[slice("s1", "whole", 0), slice("s2", "whole", 0)], 1);
    assert!(usable(&node).is_empty());
    node.forget("c", 2);
    assert_eq!((usable(&node), status(&node).summary.devices), (vec!["s1".into(), "s2".into()], 2));
    assert_eq!((assign(&mut node, "d", GPU, 1), assign(&mut node, "e", GPU, 1)), (Ok("s1".into()), Ok("s2".into())));
}

#[test]
fn the_holder_of_a_missing_device_loses_its_node_to_the_device_that_moves_there() {
    let mut node = node(json!({"p": spec(GPU, 1)}));
    report(&mut node, "p", &[device("a", 0), device("b", 1)], 0);
    assert_eq!(assign(&mut node, "c", GPU, 1), Ok("a".into()));
    report(&mut node, "p", &[device("b", 0)], 1);
    assert!(node.granted(node.holding("c").unwrap()).is_empty());
    assert_eq!((usable(&node), node.isolation_gap(None)), (vec!["b".into()], None));
    report(&mut node, "p", &[device("a", 1), device("b", 0)], 2);
    assert_eq!(Vec::from_iter(node.granted(node.holding("c").unwrap()).iter().map(|number| number.minor)), [1]);
}

#[test]
fn a_native_record_is_recognised_even_if_discovery_reports_later() {
    let mut node = node(json!({"p": spec(GPU, 1)}));
    let record = DeviceRecord { number: Some((195, 1)), ..DeviceRecord::default() };
    let devices = [(GPU.into(), vec![record])].into();
    node.adopt(&[KnownContainer { identity: identity("old"), devices, ..KnownContainer::default() }]);
    report(&mut node, "p", &[device("a", 1), device("b", 0)], 0);
    assert_eq!(assign(&mut node, "new", GPU, 1), Ok("b".into()));
    assert!(assign(&mut node, "third", GPU, 1).is_err());
}

#[test]
fn an_inventory_that_could_harm_other_containers_leaves_the_last_one_in_force() {
    let mut node = node(json!({"p": spec(GPU, 1)}));
    report(&mut node, "p", &[device("a", 0)], 0);
    let with_env = |name: &str| vec![json!({"id": "b", "healthy": true, "env": {name: "1"}})];
    let many = (0..=MAX_UNITS).map(|n| json!({"id": format!("d{n}"), "healthy": true})).collect();
    for (devices, problem) in [
        (with_env("PATH"), "belongs to YARN"),
        (with_env("A;reboot;B"), "not a shell name"),
        (vec![device("b", 1), device("b", 2)], "lists b twice"),
        (many, "more than a node may have"),
    ] {
        report(&mut node, "p", &devices, 1);
        assert!(status(&node).plugins[0].problem.as_ref().unwrap().contains(problem));
        assert_eq!(usable(&node), ["a"]);
    }
}

#[test]
fn a_wordy_inventory_still_fits_in_etcd() {
    let mut node = node(json!({"p": spec(GPU, 1)}));
    let (words, id) = ("w".repeat(512), |n| format!("GPU-{n:036}"));
    let wordy = |n| json!({"id": id(n), "healthy": false, "reason": words, "attributes": {"model": words}});
    report(&mut node, "p", &Vec::from_iter((0..MAX_UNITS).map(wordy)), 0);
    let status = status(&node);
    assert!(serde_json::to_vec(&status).unwrap().len() < 1400 << 10);
    let devices = &status.plugins[0].devices;
    assert_eq!((devices.len(), &devices[0].attributes["model"]), (MAX_UNITS, &words));
    assert!(devices.iter().all(|device| !device.healthy && device.reason.is_some()));
}

#[test]
fn dev_null_is_never_denied() {
    let mut node = node(json!({"p": spec(GPU, 1)}));
    let sink = json!({"path": "/dev/null", "kind": "char", "major": 1, "minor": 3});
    report(&mut node, "p", &[json!({"id": "null", "healthy": true, "nodes": [sink]}), device("a", 0)], 0);
    assert_eq!(node.denied().iter().map(|number| number.major).collect::<Vec<_>>(), [195]);
    assert!(node.isolation_gap(None).unwrap().starts_with("null has no device node"));
}

#[derive(Clone, Debug)]
enum Step {
    /// For each of six cards: 0 absent, 1 unhealthy, 2 fatal, and more healthy.
    Report(usize, Vec<u8>),
    Assign(usize, usize),
    Finish(usize),
    Forget(usize),
    Drain(usize, bool),
    Restart,
    Wait,
}

fn steps() -> impl proptest::strategy::Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        3 => (0..2usize, prop::collection::vec(0..12u8, 6)).prop_map(|(plugin, cards)| Step::Report(plugin, cards)),
        5 => (0..2usize, 1..4usize).prop_map(|(plugin, count)| Step::Assign(plugin, count)),
        1 => (0..8usize).prop_map(Step::Finish),
        2 => (0..8usize).prop_map(Step::Forget),
        1 => (0..2usize, any::<bool>()).prop_map(|(plugin, draining)| Step::Drain(plugin, draining)),
        1 => Just(Step::Restart),
        1 => Just(Step::Wait),
    ];
    prop::collection::vec(step, 1..60)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    /// Two DevicePlugins find the same six cards under different names, and the second shares each by two.
    #[test]
    fn no_card_is_given_out_twice_or_while_it_is_unwell(steps in steps()) {
        let (plugins, resources) = (["p", "q"], [GPU, "example.com/shared"]);
        let mut node = node(json!({"p": spec(resources[0], 1), "q": spec(resources[1], 2)}));
        let mut last_reports = [vec![0; 6], vec![0; 6]];
        let mut held: BTreeMap<String, (usize, Vec<u32>)> = BTreeMap::new();
        let mut now = 0;
        for (serial, step) in steps.into_iter().enumerate() {
            let nth = |n: usize| held.keys().nth(n).cloned().unwrap_or_default();
            match step {
                Step::Report(plugin, cards) => {
                    let listed = (0..).zip(&cards).filter(|(_, state)| **state > 0).map(|(minor, &state)| {
                        let mut card = device(&format!("{}{minor}", plugins[plugin]), minor);
                        (card["healthy"], card["fatal"]) = (json!(state > 2), json!(state == 2));
                        card
                    });
                    report(&mut node, plugins[plugin], &listed.collect::<Vec<_>>(), now);
                    last_reports[plugin] = cards;
                }
                Step::Assign(plugin, count) => {
                    let container = format!("c{serial}");
                    let is_free = |d: &&heddle_crds::DeviceStatus| d.usable && d.holder.is_none();
                    let shown = status(&node).plugins.into_iter().find(|shown| shown.name == plugins[plugin]);
                    let free = shown.map_or(0, |shown| shown.devices.iter().filter(is_free).count());
                    let outcome = assign(&mut node, &container, resources[plugin], count);
                    prop_assert_eq!(outcome.is_ok(), count <= free, "the store and the allocator disagree");
                    if let Some(holding) = node.holding(&container) {
                        let minors: Vec<_> = node.devices_of(holding).map(|(_, o)| o.device.nodes[0].number.minor).collect();
                        prop_assert_eq!(minors.len(), count);
                        prop_assert!(minors.iter().all(|&minor| last_reports[plugin][minor as usize] > 2));
                        prop_assert!(!node.memory().catalog.draining.contains(plugins[plugin]));
                        held.insert(container, (plugin, minors));
                    }
                }
                Step::Finish(n) => node.finish(&nth(n)),
                Step::Forget(n) => {
                    node.forget(&nth(n), now);
                    held.remove(&nth(n));
                }
                Step::Drain(plugin, draining) => {
                    let mut catalog = node.memory().catalog.clone();
                    catalog.draining = draining.then(|| plugins[plugin].to_string()).into_iter().collect();
                    node.set_catalog(catalog, now);
                }
                Step::Restart => {
                    let (memory, holdings) = (json!(node.memory()), json!(node.holdings().collect::<Vec<_>>()));
                    node = Node::restore(from(memory), from(holdings), "boot", now);
                }
                Step::Wait => {
                    now += 400;
                    node.refresh(now);
                }
            }
            for minor in 0..6 {
                let shares = held.values().flat_map(|(plugin, minors)| minors.iter().filter(|&&m| m == minor).map(move |_| *plugin));
                let shares: Vec<_> = shares.collect();
                prop_assert!(matches!(shares[..], [] | [_] | [1, 1]), "card {} is held through {:?}", minor, shares);
            }
            for (container, (_, minors)) in &held {
                let granted = node.granted(node.holding(container).unwrap());
                prop_assert!(granted.is_subset(&node.denied()));
                prop_assert_eq!(granted.iter().map(|n| n.minor).collect::<BTreeSet<_>>(), minors.iter().copied().collect());
            }
            prop_assert_eq!(status(&node).summary.held as usize, held.values().map(|(_, minors)| minors.len()).sum::<usize>());
        }
    }
}
