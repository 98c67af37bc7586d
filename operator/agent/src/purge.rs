//! Deleting what Heddle keeps on a host.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use heddle_protocol::node_manager::STOCK_FILE;
use heddle_service::files::naming;

use crate::holding_files::HOLDINGS_DIR;
use crate::host::CORDONS_FILE;
use crate::job_map::JOBS_DIR;
use crate::saved::MEMORY_FILE;
use crate::sockets::{self, LOCK_FILE};

const DAMAGED_FILE: &str = "agent.damaged";
/// Named one by one, because a mistyped flag may lead to a folder that is not Heddle's.
const IN_RUN_DIR: &[&str] =
    &["discovery", "nodemanager", "planner", JOBS_DIR, HOLDINGS_DIR, DAMAGED_FILE, MEMORY_FILE, LOCK_FILE];
const IN_STATE_DIR: &[&str] = &["config", DAMAGED_FILE, STOCK_FILE, CORDONS_FILE, MEMORY_FILE];

/// Deletes an agent's files and its two folders. Returns the folders that had to stay.
pub fn purge(run_dir: &Path, state_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let _no_agent = run_dir.join(LOCK_FILE).exists().then(|| sockets::lock(run_dir)).transpose()?;
    // Each proof goes last, so that an interrupted run can be repeated.
    for (folder, proof, names) in [(state_dir, MEMORY_FILE, IN_STATE_DIR), (run_dir, LOCK_FILE, IN_RUN_DIR)] {
        if folder.join(proof).exists() {
            names.iter().try_for_each(|name| remove(&folder.join(name)))?;
        }
    }
    let stays = |folder: &&Path| fs::remove_dir(folder).is_err_and(|error| error.kind() != ErrorKind::NotFound);
    Ok([state_dir, run_dir].into_iter().filter(stays).map(PathBuf::from).collect())
}

fn remove(path: &Path) -> io::Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(naming(path)(error)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stopped_agents_own_files_go() -> io::Result<()> {
        let host = tempfile::tempdir()?;
        let [run, state, other] = ["run", "state", "other"].map(|name| host.path().join(name));
        [&state, &other].iter().try_for_each(|folder| fs::create_dir_all(folder.join("config")))?;
        [MEMORY_FILE, "notes"].iter().try_for_each(|name| fs::write(state.join(name), ""))?;

        let running = sockets::lock(&run)?;
        assert!(purge(&run, &state).unwrap_err().to_string().contains("agent is using"));
        assert!(state.join(MEMORY_FILE).exists());
        drop(running);

        assert_eq!(purge(&run, &state)?, [state.as_path()]);
        assert!(!run.exists() && !state.join("config").exists() && state.join("notes").exists());
        assert_eq!(purge(&run, &other)?, [other.as_path()]);
        assert!(other.join("config").exists());
        Ok(())
    }
}
