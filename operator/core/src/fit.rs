//! How much room the cluster has for each profile, kept up one node at a time.

mod census;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use heddle_crds::ProfileFit;
use heddle_protocol::placement::{Amounts, MEMORY, VCORES};
use heddle_protocol::rm::{Limits, Resources};

pub use self::census::Census;
use crate::profiles::ProfileTable;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeRoom {
    /// The node's own size, with every installed device.
    pub whole: Resources,
    pub free: Resources,
}

/// A node's change costs one step for each distinct profile size, however many nodes there are.
#[derive(Debug, Default)]
pub struct Room {
    nodes: HashMap<String, NodeRoom>,
    /// The nodes of each whole size.
    shapes: BTreeMap<Resources, BTreeSet<String>>,
    limits: Limits,
    profiles: ProfileTable,
    /// For each size that the scheduler would give a profile: how many nodes could hold one, and how many fit now.
    sizes: BTreeMap<Resources, (u64, u64)>,
}

impl Room {
    /// True if the node's room has changed.
    pub fn set_node(&mut self, node: &str, room: Option<NodeRoom>) -> bool {
        if self.nodes.get(node) == room.as_ref() {
            return false;
        }
        let old = self.nodes.remove(node);
        let none = NodeRoom::default();
        let (before, after) = (old.as_ref().unwrap_or(&none), room.as_ref().unwrap_or(&none));
        let reshaped = before.whole != after.whole || old.is_some() != room.is_some();
        for (size, (nodes, now)) in &mut self.sizes {
            *now = *now + how_many(size, &after.free) - how_many(size, &before.free);
            if reshaped {
                *nodes = *nodes + how_many(size, &after.whole).min(1) - how_many(size, &before.whole).min(1);
            }
        }
        if reshaped {
            if self.shapes.get_mut(&before.whole).is_some_and(|nodes| nodes.remove(node) && nodes.is_empty()) {
                self.shapes.remove(&before.whole);
            }
            if room.is_some() {
                self.shapes.entry(after.whole.clone()).or_default().insert(node.into());
            }
        }
        self.nodes.extend(room.map(|room| (node.to_owned(), room)));
        true
    }

    pub fn set_profiles(&mut self, profiles: ProfileTable) {
        self.profiles = profiles;
        self.count_new_sizes();
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        self.count_new_sizes();
    }

    /// `known` are the resource types of the ResourceManager.
    pub fn fit(&self, profile: &str, known: &BTreeSet<String>) -> Option<ProfileFit> {
        let amounts = self.profiles.get(profile)?;
        let size = self.scheduled_size(amounts);
        let (nodes, now) = *self.sizes.get(&size)?;
        let asked = resources(amounts);
        let problem = if let Some(resource) = unknown_resource(amounts, known) {
            format!("is not served: the ResourceManager must restart to learn of {resource}")
        } else if nodes == 0 {
            match self.nearest(&size) {
                Some((node, whole)) => {
                    format!("can never fit: it needs {size}, and the largest node, {node}, has {whole}")
                }
                None => "cannot fit: the ResourceManager has no nodes".into(),
            }
        } else if !fits(&asked, &self.limits.maximum) {
            let Resources { memory_mb, vcores, .. } = self.limits.maximum;
            let devices = asked.devices.keys().map(|name| (name.clone(), self.limits.maximum.device(name)));
            let devices = devices.filter(|(name, most)| *most < asked.device(name)).collect();
            let maximum = Resources { memory_mb, vcores, devices };
            format!("can never fit: it needs {asked}, and the scheduler's maximum allocation is {maximum}")
        } else {
            let narrow = |count: u64| count.min(i32::MAX as u64) as u32;
            return Some(ProfileFit { nodes: narrow(nodes), fit_now: narrow(now), problem: None });
        };
        Some(ProfileFit { nodes: 0, fit_now: 0, problem: Some(problem) })
    }

    fn count_new_sizes(&mut self) {
        let sizes: BTreeSet<_> = self.profiles.values().map(|amounts| self.scheduled_size(amounts)).collect();
        self.sizes.retain(|size, _| sizes.contains(size));
        let mut alike: HashMap<&Resources, u64> = HashMap::new();
        for size in sizes {
            self.sizes.entry(size).or_insert_with_key(|size| {
                if alike.is_empty() {
                    self.nodes.values().for_each(|room| *alike.entry(&room.free).or_default() += 1);
                }
                let holders = self.shapes.iter().filter(|(whole, _)| fits(size, whole));
                let now = alike.iter().map(|(free, nodes)| how_many(size, free) * nodes).sum();
                (holders.map(|(_, nodes)| nodes.len() as u64).sum(), now)
            });
        }
    }

    /// As `ResourceCalculator.normalize` rounds a request.
    fn scheduled_size(&self, amounts: &Amounts) -> Resources {
        let Limits { minimum, step, maximum } = &self.limits;
        let round = |asked: u64, of: &dyn Fn(&Resources) -> u64| {
            asked.max(of(minimum)).next_multiple_of(of(step).max(1)).min(of(maximum)).max(asked)
        };
        let asked = resources(amounts);
        let device = |(name, count): (&String, &u64)| (name.clone(), round(*count, &|limit| limit.device(name)));
        Resources {
            memory_mb: round(asked.memory_mb, &|limit| limit.memory_mb),
            vcores: round(asked.vcores, &|limit| limit.vcores),
            devices: asked.devices.iter().map(device).collect(),
        }
    }

    /// The node that has the greatest share of what it is shortest of.
    fn nearest(&self, size: &Resources) -> Option<(&String, &Resources)> {
        let share =
            |whole: &Resources| pairs(size, whole).map(|(need, has)| has as f64 / need as f64).fold(1.0, f64::min);
        let (whole, nodes) = self.shapes.iter().max_by(|a, b| share(a.0).total_cmp(&share(b.0)))?;
        Some((nodes.first()?, whole))
    }
}

/// A resource that a profile asks for and the ResourceManager does not know. Served anyway, it would lose its devices.
pub fn unknown_resource(profile: &Amounts, known: &BTreeSet<String>) -> Option<String> {
    resources(profile).devices.into_keys().find(|resource| !known.contains(resource))
}

fn resources(amounts: &Amounts) -> Resources {
    let mut devices = amounts.clone();
    let mut take = |name| devices.remove(name).unwrap_or(0);
    let (memory_mb, vcores) = (take(MEMORY), take(VCORES));
    devices.retain(|_, count| *count > 0);
    Resources { memory_mb, vcores, devices }
}

/// What a container needs and what a node has, for each type that it needs.
fn pairs<'a>(size: &'a Resources, node: &'a Resources) -> impl Iterator<Item = (u64, u64)> + 'a {
    let devices = size.devices.iter().map(|(name, count)| (*count, node.device(name)));
    [(size.memory_mb, node.memory_mb), (size.vcores, node.vcores)].into_iter().chain(devices).filter(|pair| pair.0 > 0)
}

fn fits(size: &Resources, node: &Resources) -> bool {
    how_many(size, node) > 0
}

fn how_many(size: &Resources, node: &Resources) -> u64 {
    pairs(size, node).map(|(need, has)| has / need).min().unwrap_or(0).min(u32::MAX.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn size(memory_mb: u64, gpus: u64) -> Resources {
        Resources { devices: [("gpu".into(), gpus)].into(), ..Resources::new(memory_mb, 64) }
    }

    fn limits() -> Limits {
        Limits { minimum: Resources::new(1024, 1), step: Resources::new(1024, 1), maximum: size(16384, u64::MAX) }
    }

    fn profile(memory_mb: u64, gpus: u64) -> ProfileTable {
        [("p".into(), [("memory-mb".into(), memory_mb), ("vcores".into(), 1), ("gpu".into(), gpus)].into())].into()
    }

    fn fit(memory_mb: u64, gpus: u64, known: &str) -> ProfileFit {
        let mut room = Room::default();
        room.set_limits(limits());
        room.set_profiles(profile(memory_mb, gpus));
        room.set_node("big:1", Some(NodeRoom { whole: size(65536, 0), free: size(4096, 0) }));
        room.set_node("gpu:1", Some(NodeRoom { whole: size(8192, 8), free: size(8192, 7) }));
        room.fit("p", &[known.into()].into()).unwrap()
    }

    #[test]
    fn a_profile_that_waits_for_a_failed_device_could_still_fit() {
        assert_eq!(fit(1024, 8, "gpu"), ProfileFit { nodes: 1, fit_now: 0, problem: None });
    }

    #[test]
    fn sizes_are_rounded_as_the_scheduler_rounds_them() {
        assert_eq!(fit(1025, 0, "gpu"), ProfileFit { nodes: 2, fit_now: 6, problem: None });
    }

    #[test]
    fn a_profile_that_can_never_fit_says_why() {
        let problem = |fit: ProfileFit| fit.problem.unwrap();
        assert!(problem(fit(1024, 9, "gpu")).ends_with("the largest node, gpu:1, has 8192 MiB, 64 vcores, 8 gpu"));
        assert!(problem(fit(32768, 0, "gpu")).ends_with("maximum allocation is 16384 MiB, 64 vcores"));
        assert!(problem(fit(1024, 1, "fpga")).ends_with("must restart to learn of gpu"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn counting_change_by_change_agrees_with_counting_afresh(
            changes in prop::collection::vec((0..5u8, prop::option::of((0..4u64, 0..4u64, 0..4u64))), 0..30),
            gpus in 0..3u64,
        ) {
            let (mut running, mut afresh) = (Room::default(), Room::default());
            running.set_limits(limits());
            running.set_profiles(profile(2048, gpus));
            for (node, room) in changes {
                let room = room.map(|(memory, gpus, used)| {
                    let whole = size(memory * 2048, gpus);
                    NodeRoom { free: whole.minus(&Resources::new(used * 1024, 0)), whole }
                });
                running.set_node(&node.to_string(), room.clone());
                afresh.set_node(&node.to_string(), room);
            }
            afresh.set_limits(limits());
            afresh.set_profiles(profile(2048, gpus));
            let known = ["gpu".into()].into();
            prop_assert_eq!(running.fit("p", &known), afresh.fit("p", &known));
        }
    }
}
