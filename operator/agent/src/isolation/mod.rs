//! Keeping containers from the devices that they do not hold.
//!
//! The NodeManager is moved into a subtree of Heddle's own making, below the cgroup that it was in:
//!
//! ```text
//! <its cgroup>/heddle_1a2b3c4d/denied         the NodeManager, and so every container that it starts
//! <its cgroup>/heddle_1a2b3c4d/container_…    a holder, let through to its own devices
//! ```

mod bpf;
mod cgroup_v1;
mod cgroup_v2;
mod primer;
mod removal;
mod rules;
mod tree;
mod yarn;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use heddle_core::node::{Node, Trace};
use heddle_crds::{Isolation, IsolationLevel};
use heddle_protocol::node_manager::{Executor, Hello};
use heddle_service::files::naming;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use sha2::{Digest, Sha256};

use crate::Options;
use crate::processes::{self, Pid, Table};
use cgroup_v1::CgroupV1;
use cgroup_v2::CgroupV2;
use primer::Primer;
pub use removal::remove_all;
use rules::{Leaves, Numbers, Rules};
pub use tree::Move;
use tree::{Tree, Version};

pub const DEFAULT_CGROUP_ROOT: &str = "/sys/fs/cgroup";
const NAME_PREFIX: &str = "heddle_";
const DENIED_LEAF: &str = "denied";

/// The connected NodeManager.
pub struct NodeManager {
    /// `None` if it runs in a pid namespace that the agent cannot see.
    pub pid: Option<Pid>,
    uid: u32,
    executor: Executor,
    resources: Vec<String>,
    hierarchy: Option<String>,
    yarn_device_cgroups: bool,
    confined: bool,
    /// Why the rules do not cover all of its containers. `None` once they do.
    problem: Option<String>,
    hierarchy_problem: Option<String>,
}

impl NodeManager {
    pub fn new(hello: &Hello, pid: Option<Pid>, uid: u32) -> Self {
        Self {
            pid,
            uid,
            executor: hello.executor,
            resources: hello.resources.clone(),
            hierarchy: hello.cgroup_hierarchy.clone(),
            yarn_device_cgroups: hello.yarn_device_cgroups,
            confined: false,
            problem: Some("the NodeManager has not yet said which containers it runs".into()),
            hierarchy_problem: None,
        }
    }
}

pub struct Isolator {
    pub node_manager: Option<NodeManager>,
    root: PathBuf,
    /// The name of this agent's subtrees and programs.
    name: String,
    backend: Result<(Tree, Box<dyn Rules>), String>,
    primer: Option<Primer>,
    subtrees: BTreeSet<PathBuf>,
    /// What was last applied.
    denied: Numbers,
    /// Why that failed.
    failure: Option<String>,
}

impl Isolator {
    /// Takes over the rules that the last agent left.
    pub fn resume(options: &Options, node: &Node) -> Self {
        enter_host_cgroup_namespace();
        let hash = Sha256::digest(format!("{}/{}", options.namespace, options.node));
        let name = format!("{NAME_PREFIX}{}", &format!("{hash:x}")[..8]);
        let backend = backend(&options.cgroup_root, &name);
        let cgroups = backend.iter().flat_map(|(tree, _)| tree::walk(&tree.mount));
        let subtrees = cgroups.filter(|cgroup| cgroup.ends_with(&name)).collect();
        let primer = backend.as_ref().ok().map(|(tree, _)| Primer::start(tree.clone()));
        let root = options.cgroup_root.clone();
        let mut isolator =
            Self { node_manager: None, root, name, backend, primer, subtrees, denied: node.denied(), failure: None };
        isolator.reapply(node);
        isolator
    }

    /// Brings the kernel's rules into line with `node`.
    pub fn enforce(&mut self, node: &Node) {
        let denied = node.denied();
        if denied != self.denied {
            self.deny_in_stock_containers(node, &denied);
        }
        self.denied = denied;
        let Ok((tree, rules)) = &mut self.backend else { return };
        let mut leaves: Leaves = self.subtrees.iter().map(|own| (own.join(DENIED_LEAF), Numbers::new())).collect();
        for holding in node.holdings() {
            for trace in &holding.traces {
                let Trace::Cgroup(cgroup) = trace else { continue };
                let cgroup = self.root.join(cgroup);
                // On v1, YARN's own cgroups keep the rules that YARN gave them.
                let is_own = self.subtrees.iter().any(|own| cgroup.starts_with(own));
                if is_own || (tree.version == Version::V2 && cgroup.starts_with(&tree.mount)) {
                    leaves.insert(cgroup, node.granted(holding));
                }
            }
        }
        if let Err(error) = rules.apply(&self.denied, &leaves) {
            self.failure = Some(format!("cannot update the rules: {error}"));
        }
    }

    /// Tries again if the rules are out of date. True if they no longer are.
    pub fn retry(&mut self, node: &Node) -> bool {
        self.failure.is_some() && self.reapply(node)
    }

    pub fn rules_are_current(&self) -> io::Result<()> {
        self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }

    /// Confines a NodeManager, unless YARN's device framework isolates for it.
    pub fn take_in(&mut self, mut node_manager: NodeManager, node: &Node) {
        if node_manager.executor != Executor::LinuxStock {
            match self.confine(node_manager.pid, node) {
                Ok(()) => node_manager.confined = true,
                Err(error) => {
                    tracing::warn!(%error, "devices are counted but not isolated");
                    node_manager.problem = Some(error.to_string());
                }
            }
        }
        self.node_manager = Some(node_manager);
    }

    pub fn confined_node_manager(&self) -> Option<Pid> {
        self.node_manager.as_ref().filter(|node_manager| node_manager.confined)?.pid
    }

    /// Gets the kernel ready for a holder that is about to start.
    pub fn expect_a_holder(&self) {
        self.primer.iter().filter(|_| self.confined_node_manager().is_some()).for_each(Primer::expect_a_move);
    }

    pub fn node_manager_has_strayed(&self) -> bool {
        self.confined_node_manager().is_some_and(|pid| !self.confines(pid))
    }

    /// Takes the outcome of moving what the NodeManager started before it was confined.
    pub fn caught_up(&mut self, outcome: io::Result<()>) {
        if let Some(node_manager) = &mut self.node_manager {
            node_manager.problem = outcome.err().map(|error| format!("cannot confine a running container: {error}"));
        }
    }

    pub fn confines(&self, pid: Pid) -> bool {
        self.cgroup_of(pid).is_ok_and(|cgroup| self.subtree_around(&cgroup).is_some())
    }

    /// Makes a leaf for `pid`, beside its own or else below its cgroup. The path is relative to the root.
    pub fn make_leaf(&mut self, pid: Pid, name: &str, node: &Node) -> io::Result<PathBuf> {
        let cgroup = self.cgroup_of(pid)?;
        let subtree = match self.subtree_around(&cgroup) {
            Some(subtree) => subtree,
            None if tree::processes(&cgroup).contains(&pid) => cgroup.join(&self.name),
            None => return Err(io::Error::other(format!("process {pid} is not in {}", cgroup.display()))),
        };
        let leaf = subtree.join(file_name(name)?);
        fs::create_dir_all(&leaf).map_err(naming(&leaf))?;
        if !cgroup.starts_with(&subtree) {
            self.subtrees.insert(subtree);
            self.reapply(node);
        }
        Ok(leaf.strip_prefix(&self.root).unwrap_or(&leaf).into())
    }

    /// The moves that bring `pids` into `leaf`.
    pub fn moves(&self, pids: &[Pid], leaf: &Path) -> Vec<Move> {
        let to = self.root.join(leaf);
        let elsewhere = pids.iter().filter(|&&pid| self.cgroup_of(pid).is_ok_and(|cgroup| !cgroup.starts_with(&to)));
        elsewhere.map(|&pid| Move { pid, to: to.clone() }).collect()
    }

    /// The moves that deny the devices to those of `pids` that no rule covers yet.
    pub fn prepare_denial(&mut self, pids: &[Pid], node: &Node) -> io::Result<Vec<Move>> {
        let yarns = self.yarn_hierarchy();
        let mut moves = Vec::new();
        for &pid in pids {
            let Ok(cgroup) = self.cgroup_of(pid) else { continue };
            if self.subtree_around(&cgroup).is_some() || yarns.as_ref().is_some_and(|yarns| cgroup.starts_with(yarns)) {
                continue;
            }
            match self.make_leaf(pid, DENIED_LEAF, node) {
                Ok(leaf) => moves.push(Move { pid, to: self.root.join(leaf) }),
                Err(_) if processes::is_ending(pid) => {}
                Err(error) => return Err(error),
            }
        }
        self.rules_are_current().map(|()| moves)
    }

    /// True if no process is left there. A cgroup of Heddle's is then removed, so that none can enter it either.
    pub fn retire(&mut self, trace: &Trace) -> bool {
        match trace {
            Trace::Session(leader) => Table::read().family(leader.cast_signed()).is_empty(),
            Trace::Cgroup(cgroup) if self.subtree_around(cgroup).is_some() => tree::remove(&self.root.join(cgroup)),
            Trace::Cgroup(cgroup) => tree::is_empty(&self.root.join(cgroup)),
        }
    }

    pub fn verdict(&self, node: &Node) -> Isolation {
        match self.method(node) {
            Ok(method) => Isolation { level: IsolationLevel::Enforced, reason: format!("by {method}") },
            Err(reason) => Isolation { level: IsolationLevel::CountedOnly, reason },
        }
    }

    fn method(&self, node: &Node) -> Result<&'static str, String> {
        let node_manager = self.node_manager.as_ref().ok_or("no NodeManager is connected to the agent")?;
        if node_manager.executor == Executor::LinuxStock {
            return node.isolation_gap(Some(&node_manager.resources)).map_or(Ok("YARN's device framework"), Err);
        }
        let (_, rules) = self.backend.as_ref().map_err(String::clone)?;
        let gap = node_manager.problem.clone().or_else(|| self.failure.clone()).or_else(|| rules.gap());
        gap.or_else(|| self.yarn_gap()).or_else(|| node.isolation_gap(None)).map_or(Ok(rules.method()), Err)
    }

    fn confine(&mut self, pid: Option<Pid>, node: &Node) -> io::Result<()> {
        let pid = pid.ok_or_else(|| io::Error::other("the agent cannot see the NodeManager: give its pod hostPID"))?;
        // What earlier NodeManagers, started from other cgroups, have left empty.
        self.subtrees.retain(|own| !(tree::is_empty(own) && tree::remove(own)));
        let leaf = self.make_leaf(pid, DENIED_LEAF, node)?;
        self.rules_are_current()?;
        self.moves(&[pid], &leaf).iter().try_for_each(Move::run)
    }

    /// Applies the rules, and then makes sure that they guard every subtree. True if all went well.
    fn reapply(&mut self, node: &Node) -> bool {
        self.failure = None;
        self.subtrees.retain(|subtree| subtree.exists());
        self.enforce(node);
        if let (Ok((_, rules)), None) = (&mut self.backend, &self.failure) {
            let guarded = self.subtrees.iter().try_for_each(|subtree| rules.guard(subtree));
            self.failure = guarded.err().map(|error| format!("cannot attach the rules: {error}"));
        }
        self.failure.is_none()
    }

    fn cgroup_of(&self, pid: Pid) -> io::Result<PathBuf> {
        self.backend.as_ref().map_err(|why| io::Error::other(why.clone()))?.0.cgroup_of(pid)
    }

    fn subtree_around(&self, cgroup: &Path) -> Option<PathBuf> {
        cgroup.ancestors().find(|ancestor| ancestor.ends_with(&self.name)).map(Path::to_path_buf)
    }
}

/// v2 is preferred even on a hybrid host: YARN may move containers about in the v1 controllers.
fn backend(root: &Path, name: &str) -> Result<(Tree, Box<dyn Rules>), String> {
    let mut problem = format!("neither cgroup v2 nor the v1 devices controller is mounted at {}", root.display());
    for tree in Tree::all(root) {
        if let Err(error) = rustix::fs::access(&tree.mount, rustix::fs::Access::WRITE_OK) {
            problem = format!("the agent may not change {}: {error}", tree.mount.display());
            continue;
        }
        match tree.version {
            Version::V1 => return Ok((tree, Box::new(CgroupV1::default()))),
            Version::V2 => match CgroupV2::load(name) {
                Ok(rules) => return Ok((tree, Box::new(rules))),
                Err(error) => problem = format!("the agent cannot load a device program: {error}"),
            },
        }
    }
    Err(problem)
}

/// /proc names a process's cgroup relative to the reader's namespace, and a pod may have one of its own.
fn enter_host_cgroup_namespace() {
    if let Ok(namespace) = File::open("/proc/1/ns/cgroup") {
        let _ = move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::ControlGroup));
    }
}

fn is_own_name(name: &str) -> bool {
    name.strip_prefix(NAME_PREFIX).is_some_and(|hash| hash.len() == 8 && hash.chars().all(|c| c.is_ascii_hexdigit()))
}

/// A container's id, once it is known to be safe as the name of a file or a cgroup.
pub fn file_name(container: &str) -> io::Result<&str> {
    let plain = !container.is_empty() && container.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain { Ok(container) } else { Err(io::Error::other(format!("{container:?} is not a container's id"))) }
}
