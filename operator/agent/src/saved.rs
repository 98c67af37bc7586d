//! What the agent keeps on disk.
//!
//! The state directory holds what outlives a reboot. Latched faults end with one, so a second copy of the
//! agent's memory in the run directory keeps them when the state directory's disk is full or its file is damaged.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use heddle_core::node::{Memory, Node};
use heddle_protocol::node_manager::STOCK_FILE;
use heddle_service::files::{self, Durability};
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::agent::Agent;

pub const MEMORY_FILE: &str = "agent.json";
const FORMAT: u32 = 1;
const MAX_BYTES: usize = 64 << 20;
const RETRY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dated<T> {
    /// When it was so. The two copies are written side by side, so the later file need not have the later content.
    as_of: Option<SystemTime>,
    #[serde(flatten)]
    content: T,
}

/// The later of the two copies. A damaged one is set aside.
pub fn read_memory(options: &Options) -> io::Result<Memory> {
    files::create_public_dir(&options.state_dir)?;
    read_latest(&[&options.state_dir, &options.run_dir])
}

fn read_latest(dirs: &[&Path]) -> io::Result<Memory> {
    let mut copies = Vec::new();
    for path in dirs.iter().map(|dir| dir.join(MEMORY_FILE)) {
        if let Some(Dated { as_of, content }) = read(&path)? {
            copies.push((as_of.map_or_else(|| path.metadata()?.modified(), Ok)?, content));
        }
    }
    Ok(copies.into_iter().max_by_key(|(as_of, _)| *as_of).map(|(_, memory)| memory).unwrap_or_default())
}

pub fn read<T: for<'a> Deserialize<'a>>(path: &Path) -> io::Result<Option<T>> {
    let bytes = match files::read(path, MAX_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => return set_aside(path, error),
        other => other?,
    };
    match serde_json::from_slice::<Versioned<serde_json::Value>>(&bytes) {
        Ok(Versioned { format, .. }) if format > FORMAT => {
            let problem = format!("a later release wrote this, in format {format}; this one reads format {FORMAT}");
            Err(files::naming(path)(io::Error::other(problem)))
        }
        parsed => parsed
            .and_then(|versioned| serde_json::from_value(versioned.content))
            .map(Some)
            .or_else(|error| set_aside(path, error)),
    }
}

fn set_aside<T>(path: &Path, error: impl std::fmt::Display) -> io::Result<Option<T>> {
    let aside = path.with_extension("damaged");
    tracing::error!(file = %path.display(), kept_as = %aside.display(), %error, "a state file is damaged");
    fs::rename(path, aside).map(|()| None)
}

pub fn encode(content: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Versioned { format: FORMAT, content }).expect("state has only string keys")
}

/// Rewrites each file whenever it would differ. A disk that hangs or is full holds up no other file.
pub async fn keep_up(agent: &Agent) {
    let Options { run_dir, state_dir, .. } = &agent.options;
    let memory = |node: &Node| node.memory().clone();
    tokio::join!(
        keep_file(agent, run_dir.join(MEMORY_FILE), Durability::Unsynced, memory),
        keep_file(agent, state_dir.join(MEMORY_FILE), Durability::Synced, memory),
        keep_file(agent, state_dir.join(STOCK_FILE), Durability::Synced, Node::stock),
    );
}

async fn keep_file<T>(agent: &Agent, path: PathBuf, durability: Durability, content_of: impl Fn(&Node) -> T)
where
    T: Serialize + PartialEq,
{
    let mut changed = agent.signals.offer_changed.subscribe();
    let mut written = None;
    loop {
        let content = content_of(&agent.node.borrow());
        if written.as_ref() != Some(&content) {
            let (path, bytes) = (path.clone(), encode(&Dated { as_of: Some(SystemTime::now()), content: &content }));
            let write = move || files::replace(&path, &bytes, durability);
            let outcome = match durability {
                // At once, so that the store never shows a fault that a crash could lose.
                Durability::Unsynced => write(),
                Durability::Synced => tokio::task::spawn_blocking(write).await.map_err(io::Error::from).flatten(),
            };
            if let Err(error) = outcome {
                tracing::error!(%error, "cannot save the agent's state");
                tokio::time::sleep(RETRY).await;
                continue;
            }
            written = Some(content);
        }
        let _ = changed.changed().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_state_file_is_set_aside() {
        let dir = tempfile::tempdir().unwrap();
        let whole = encode(&Memory::default());
        fs::write(dir.path().join(MEMORY_FILE), &whole[..whole.len() / 2]).unwrap();
        assert_eq!(read_latest(&[dir.path()]).unwrap(), Memory::default());
        assert_eq!(fs::read(dir.path().join("agent.damaged")).unwrap(), &whole[..whole.len() / 2]);
    }

    #[test]
    fn the_later_whole_copy_is_read_and_one_with_no_date_is_as_old_as_its_file() {
        let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let write = |dir: usize, boot: &str, seconds: Option<u64>| {
            let as_of = seconds.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
            let content = serde_json::json!({ "boot": boot });
            let bytes = if as_of.is_some() { encode(&Dated { as_of, content }) } else { encode(&content) };
            fs::write(dirs[dir].path().join(MEMORY_FILE), bytes).unwrap();
        };
        let boot = || read_latest(&[dirs[0].path(), dirs[1].path()]).unwrap().boot;
        write(1, "in memory", Some(2));
        write(0, "on a full disk", Some(1));
        assert_eq!(boot(), "in memory");
        write(0, "by an earlier release", None);
        assert_eq!(boot(), "by an earlier release");
        fs::write(dirs[0].path().join(MEMORY_FILE), "{").unwrap();
        assert_eq!(boot(), "in memory");
    }

    #[test]
    fn state_from_a_later_release_is_refused_and_left_as_it_is() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(MEMORY_FILE), r#"{"format": 2, "plugins": []}"#).unwrap();
        assert!(read_latest(&[dir.path()]).unwrap_err().to_string().contains("in format 2"));
        assert!(dir.path().join(MEMORY_FILE).exists());
    }
}
