//! The node agent: picks and isolates devices for the NodeManager, and reports to the store.

mod admission;
mod agent;
mod assign;
mod discovery;
mod holding_files;
mod host;
mod idle;
mod isolation;
mod job_map;
mod metrics;
mod node_manager;
mod processes;
mod purge;
mod saved;
mod signals;
mod sockets;
pub mod store;

use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use heddle_protocol::{DEFAULT_RUN_DIR, DEFAULT_STATE_DIR};
use heddle_service::Service;
use tokio::task::LocalSet;
use tokio::time::MissedTickBehavior;

use agent::Agent;
pub use isolation::{DEFAULT_CGROUP_ROOT, remove_all};
pub use purge::purge;
pub use signals::{Haste, Signals};

/// How often the agent looks at what sends no event: leftover processes, the host's files and hold-downs.
const TICK: Duration = Duration::from_millis(250);

#[derive(clap::Args, Clone, Debug)]
pub struct Options {
    /// Heddle's namespace
    #[arg(short, long, env = "HEDDLE_NAMESPACE")]
    pub namespace: String,
    /// This host's name as a Kubernetes node
    #[arg(long, value_name = "NAME")]
    pub node: String,
    /// The user that the NodeManager runs as: a number, or a name in the host's /etc/passwd
    #[arg(long, default_value = "yarn", value_name = "USER")]
    pub nm_user: String,
    /// Where the host's /sys/fs/cgroup is mounted
    #[arg(long, default_value = DEFAULT_CGROUP_ROOT, value_name = "DIR")]
    pub cgroup_root: PathBuf,
    /// Where to keep sockets, and what ends with a reboot
    #[arg(long, default_value = DEFAULT_RUN_DIR, value_name = "DIR")]
    pub run_dir: PathBuf,
    /// Where to keep what outlives a reboot
    #[arg(long, default_value = DEFAULT_STATE_DIR, value_name = "DIR")]
    pub state_dir: PathBuf,
    /// The kubelet's root directory, which tells what it offers to pods
    #[arg(long, default_value = "/proc/1/root/var/lib/kubelet", value_name = "DIR")]
    pub kubelet_dir: PathBuf,
}

/// Serves the NodeManager and discovery for ever. The API server may be down at any time, also now.
pub async fn run(options: Options, service: Service) -> io::Result<()> {
    let _only_agent = sockets::lock(&options.run_dir)?;
    let client = heddle_service::api::connect().await?;
    let agent = Rc::new(Agent::restore(options, &service)?);
    let from_discovery = sockets::listen(&agent.options.run_dir.join(heddle_protocol::discovery::SOCKET))?;
    let from_node_manager = sockets::listen(&agent.options.run_dir.join(heddle_protocol::node_manager::SOCKET))?;
    service.set_ready();
    let work = async {
        tokio::join!(
            sockets::serve(from_discovery, &agent, discovery::serve),
            sockets::serve(from_node_manager, &agent, node_manager::serve),
            store::run(&*agent, client, &agent.options.namespace, &agent.options.node),
            saved::keep_up(&agent),
            tick(&agent),
        )
    };
    LocalSet::new().run_until(work).await;
    Ok(())
}

async fn tick(agent: &Agent) {
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        agent.tick();
    }
}
