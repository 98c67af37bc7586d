//! Rules in the `devices` controller.
//!
//! A child cannot undo its parent's denial, so the parent stays as it is and each sibling leaf has its own denials.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use heddle_protocol::{DeviceNumber, NodeKind};
use heddle_service::files::naming;

use super::rules::{Leaves, Numbers, Rules};

#[derive(Default)]
pub struct CgroupV1 {
    /// What is denied in each leaf, by inode: systemd may remove a leaf that is then made again.
    written: HashMap<u64, Numbers>,
    gap: Option<String>,
}

impl Rules for CgroupV1 {
    fn method(&self) -> &'static str {
        "the cgroup v1 devices controller"
    }

    fn apply(&mut self, denied: &Numbers, leaves: &Leaves) -> io::Result<()> {
        let mut present = HashSet::new();
        for (leaf, granted) in leaves {
            let Ok(inode) = fs::metadata(leaf).map(|metadata| metadata.ino()) else { continue };
            let wanted = denied - granted;
            // What an earlier agent denied cannot be read back.
            let before = self.written.remove(&inode);
            if before.as_ref() != Some(&wanted) {
                let denying = before.as_ref().map_or_else(|| wanted.clone(), |before| &wanted - before);
                write(&leaf.join("devices.deny"), &denying)?;
                write(
                    &leaf.join("devices.allow"),
                    &before.map_or_else(|| granted.clone(), |before| &before - &wanted),
                )?;
                if granted.is_empty() {
                    self.gap = still_allowed(leaf, &wanted)?;
                }
            }
            self.written.insert(inode, wanted);
            present.insert(inode);
        }
        self.written.retain(|inode, _| present.contains(inode));
        Ok(())
    }

    fn guard(&mut self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn gap(&self) -> Option<String> {
        self.gap.clone()
    }
}

fn rule(number: &DeviceNumber) -> String {
    let kind = if number.kind == NodeKind::Block { 'b' } else { 'c' };
    format!("{kind} {}:{} rwm", number.major, number.minor)
}

fn write(path: &Path, numbers: &Numbers) -> io::Result<()> {
    let write = || {
        let mut file = File::options().write(true).open(path)?;
        for number in numbers {
            match file.write_all(rule(number).as_bytes()) {
                // The kernel refuses to allow what an ancestor denies, and that denial stands.
                Err(error) if error.raw_os_error() == Some(libc::EPERM) && path.ends_with("devices.allow") => {}
                outcome => outcome?,
            }
        }
        Ok(())
    };
    write().map_err(naming(path))
}

/// Where a cgroup lists what it allows, a denial removes only an exact entry, and a wildcard goes on allowing.
fn still_allowed(leaf: &Path, denied: &Numbers) -> io::Result<Option<String>> {
    let list = fs::read_to_string(leaf.join("devices.list"))?;
    let covers = |entry: &str, rule: &str| {
        let (entry, rule): (Vec<_>, Vec<_>) = (entry.split([' ', ':']).collect(), rule.split([' ', ':']).collect());
        entry.last().is_some_and(|access| access.contains(['r', 'w']))
            && entry.iter().zip(rule).take(3).all(|(own, wanted)| *own == "*" || *own == wanted)
    };
    let wildcard = list.lines().find(|entry| denied.iter().any(|number| covers(entry, &rule(number))));
    Ok(wildcard.map(|entry| format!("the NodeManager's cgroup allows `{entry}`, which cgroup v1 cannot narrow")))
}
