//! A mounted cgroup hierarchy.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use heddle_service::files::naming;
use procfs::process::Process;

use crate::processes::Pid;

const PROCESSES: &str = "cgroup.procs";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// The `devices` controller.
    V1,
    V2,
}

#[derive(Clone, Debug)]
pub struct Tree {
    pub version: Version,
    pub mount: PathBuf,
}

impl Tree {
    /// The hierarchies that can restrict devices, v2 first: a hybrid host has both.
    pub fn all(root: &Path) -> Vec<Self> {
        let candidates = [
            (Version::V2, root.to_path_buf(), "cgroup.controllers"),
            (Version::V2, root.join("unified"), "cgroup.controllers"),
            (Version::V1, root.join("devices"), "devices.list"),
        ];
        let mounted = candidates.into_iter().filter(|(_, mount, proof)| mount.join(proof).exists());
        mounted.map(|(version, mount, _)| Self { version, mount }).collect()
    }

    pub fn cgroup_of(&self, pid: Pid) -> io::Result<PathBuf> {
        let cgroups = Process::new(pid).and_then(|process| process.cgroups()).map_err(io::Error::other)?;
        let own = cgroups.into_iter().find(|cgroup| match self.version {
            Version::V1 => cgroup.controllers.iter().any(|controller| controller == "devices"),
            Version::V2 => cgroup.hierarchy == 0,
        });
        let outside = || io::Error::other(format!("process {pid} is outside the agent's cgroup namespace"));
        own.and_then(|own| self.below(&own.pathname)).ok_or_else(outside)
    }

    /// `None` for a path that would lead out of the hierarchy.
    pub fn below(&self, path: &str) -> Option<PathBuf> {
        let path = Path::new(path.trim_matches('/'));
        let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        plain.then(|| self.mount.join(path).components().collect())
    }
}

pub fn children(cgroup: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(cgroup).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}

/// `cgroup` and all below it, each after its children.
pub fn walk(cgroup: &Path) -> Vec<PathBuf> {
    children(cgroup).iter().flat_map(|child| walk(child)).chain([cgroup.into()]).collect()
}

pub fn processes(cgroup: &Path) -> Vec<Pid> {
    let listed = fs::read_to_string(cgroup.join(PROCESSES)).unwrap_or_default();
    listed.lines().filter_map(|line| line.parse().ok()).collect()
}

/// True if no process is in `cgroup` or below it.
pub fn is_empty(cgroup: &Path) -> bool {
    walk(cgroup).iter().all(|cgroup| processes(cgroup).is_empty())
}

/// Removes a cgroup, which the kernel allows only once it has no process. True if it is gone.
pub fn remove(cgroup: &Path) -> bool {
    walk(cgroup).iter().all(|dir| fs::remove_dir(dir).map_or_else(|e| e.kind() == io::ErrorKind::NotFound, |()| true))
}

/// One process, on its way into a cgroup.
pub struct Move {
    pub pid: Pid,
    pub to: PathBuf,
}

impl Move {
    /// A process that has ended meanwhile is no error.
    pub fn run(&self) -> io::Result<()> {
        let path = self.to.join(PROCESSES);
        match fs::write(&path, self.pid.to_string()) {
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => Ok(()),
            outcome => outcome.map_err(naming(&path)),
        }
    }
}
