//! A file for each holder. Holdings end with a reboot, so they live in the run directory and cost a launch no fsync.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use heddle_core::node::{Holding, Node};
use heddle_service::files::{self, Durability};

use crate::isolation::file_name;
use crate::saved::{encode, read};

pub const HOLDINGS_DIR: &str = "holdings";

pub struct HoldingFiles {
    dir: PathBuf,
    written: BTreeMap<String, Holding>,
}

impl HoldingFiles {
    pub fn open(run_dir: &Path) -> io::Result<(Self, Vec<Holding>)> {
        let dir = run_dir.join(HOLDINGS_DIR);
        files::create_public_dir(&dir)?;
        let mut holdings: Vec<Holding> = Vec::new();
        for entry in fs::read_dir(&dir)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                holdings.extend(read(&path)?);
            }
        }
        let written = holdings.iter().map(|holding| (holding.identity.container.clone(), holding.clone())).collect();
        Ok((Self { dir, written }, holdings))
    }

    /// Writes what has changed. What fails is tried again at the next change.
    pub fn save(&mut self, node: &Node) {
        for container in node.holdings().map(|holding| &holding.identity.container) {
            if let Err(error) = self.ensure_saved(node, container) {
                tracing::error!(container, %error, "cannot record a holder");
            }
        }
        let dir = &self.dir;
        self.written.retain(|container, _| {
            let held = node.holding(container).is_some();
            if !held {
                let _ = fs::remove_file(dir.join(format!("{container}.json")));
            }
            held
        });
    }

    pub fn ensure_saved(&mut self, node: &Node, container: &str) -> io::Result<()> {
        let unsaved = node.holding(container).filter(|&holding| self.written.get(container) != Some(holding));
        if let Some(holding) = unsaved {
            let path = self.dir.join(format!("{}.json", file_name(container)?));
            files::replace(&path, &encode(holding), Durability::Unsynced)?;
            self.written.insert(container.into(), holding.clone());
        }
        Ok(())
    }
}
