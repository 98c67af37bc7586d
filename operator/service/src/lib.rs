//! What every long-running role shares: logs, probes, metrics and shutdown.

pub mod api;
pub mod events;
pub mod files;
mod http;
mod probes;
pub mod schema;
pub mod sockets;
pub mod watch;

use std::io;
use std::net::SocketAddr;

use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

pub use probes::Service;

/// The flags of every role.
#[derive(clap::Args, Clone, Debug)]
pub struct ServiceOptions {
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, env = "HEDDLE_LISTEN", default_value = "127.0.0.1:0", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// Which logs to write, as a level or a tracing filter
    #[arg(long, env = "HEDDLE_LOG", default_value = "info", value_name = "FILTER")]
    pub log: String,
}

/// Runs `work` until it ends or the process is asked to stop, with JSON logs on stderr and the probes served.
///
/// One thread is enough for every role, and keeps the resident size small.
pub fn run<E: From<io::Error>>(
    role: &'static str,
    options: &ServiceOptions,
    work: impl AsyncFnOnce(Service) -> Result<(), E>,
) -> Result<(), E> {
    let filter =
        EnvFilter::try_new(&options.log).map_err(|e| io::Error::other(format!("--log {}: {e}", options.log)))?;
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).with_writer(io::stderr).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let service = Service::start(role, options.listen).await?;
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut work = std::pin::pin!(work(service.clone()));
        tokio::select! {
            outcome = &mut work => return outcome,
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        match service.announce_stop() {
            Some(grace) => tokio::time::timeout(grace, work).await.unwrap_or(Ok(())),
            None => Ok(()),
        }
    });
    // A blocking task may be stuck in a driver, so do not wait for it.
    runtime.shutdown_background();
    outcome
}
